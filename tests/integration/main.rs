//! Tests of the built binary that need nothing but Rust.

#[path = "../support/mod.rs"]
mod support;

mod explain;
mod placement;
mod policy;
mod serve;
mod test_command;
