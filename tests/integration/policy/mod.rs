//! Reading a policy.

mod aliases;
mod every_mistake;
mod mistakes;
mod spellings;
