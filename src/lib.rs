//! podplacer puts each controller, shard and build on the nodes meant for it.
//!
//! It is a program: its interface is the command line, and this library exports only [`run`].
//! `docs/architecture.md` is the map of what lies behind that.

mod cli;
mod cluster;
mod engine;
mod offline;
mod runtime;
mod server;

pub use cli::run;
