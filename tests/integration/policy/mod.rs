//! Reading a policy.

mod aliases;
mod mistakes;
mod spellings;
