//! Questions about a policy, answered as data for a command to print.

mod conclusion;
pub mod drift;
pub mod explain;
pub mod import;
pub mod lint;
pub mod opt_in;
pub mod platform;
pub mod renewal;
pub mod status;

pub use conclusion::Conclusion;
