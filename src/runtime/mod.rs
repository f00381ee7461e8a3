//! What the server and the cluster client both need from the process that they run in.

pub mod background;
mod log_writer;
pub mod logging;
pub mod metrics;
pub mod policy_edit;
