//! Tests of the built binary that need nothing but Rust.

#[path = "../support/mod.rs"]
mod support;

mod check;
mod explain;
mod fallback;
mod import;
mod layers;
mod manual;
mod migrating;
mod pipelines;
mod placement;
mod policy;
mod recipes;
mod reservations;
mod schema;
mod serve;
mod streams;
mod test_command;
