//! Questions about a policy, answered as data for a command to print.

pub mod lint;
pub mod opt_in;
