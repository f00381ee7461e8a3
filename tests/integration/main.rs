//! Tests of the built binary that need nothing but Rust.

#[path = "../support/mod.rs"]
mod support;

mod placement;
mod policy;
mod serve;
