//! podplacer puts each controller, shard and build on the nodes meant for it.
//!
//! It is a program: its interface is the command line, and this library exports only [`run`].
//! `docs/architecture.md` is the map of what lies behind that.

mod admission;
mod background;
mod cli;
mod cluster;
mod facts;
mod files;
mod identity;
mod json;
mod labels;
mod latch;
mod logging;
mod manifests;
mod metrics;
mod patch;
mod placement;
mod policy;
#[cfg(test)]
mod properties;
mod scheduling;
mod server;
mod text;
mod tls;
mod workload;
mod yaml;

pub use cli::run;
