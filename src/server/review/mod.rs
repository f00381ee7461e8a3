//! Answers the API server's reviews of workloads and of policy ConfigMaps.

pub mod body;
mod decide;
pub mod mutate;
pub mod preview;
pub mod rejection;
mod state;
pub mod validate;

pub use state::{PolicyFilter, State};
