//! Answers the API server's reviews of workloads and of policy ConfigMaps.

pub mod body;
pub mod mutate;
pub mod rejection;
mod state;
pub mod validate;

pub use state::{PolicyFilter, State};
