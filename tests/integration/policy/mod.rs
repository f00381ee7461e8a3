//! Reading a policy.

mod mistakes;
mod spellings;
