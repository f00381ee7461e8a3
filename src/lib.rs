//! podplacer puts each controller, shard and build on the nodes meant for it.
//!
//! It is a program: its interface is the command line, and this library exports only [`run`].

mod facts;
mod identity;
mod labels;
mod patch;
mod placement;
mod policy;
mod scheduling;
mod text;
mod workload;
mod yaml;

pub fn run() {}
