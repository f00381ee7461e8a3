//! Small tools that several parts of the server share.

pub mod files;
pub mod latch;
pub mod tasks;
pub mod upkeep;
