//! End-to-end tests: the shipped chart and the built binary, on a real control plane.
//!
//! `make test` runs them; plain `cargo test` lists them as ignored. A control plane takes seconds
//! to start, so each test takes one through several scenarios, a function each.
//! `scenarios!` runs them all, even after one has failed.

#[path = "../support/mod.rs"]
mod support;

mod check;
mod client;
mod config_maps;
mod demo;
mod deploy;
mod developers;
mod drift;
mod explain;
mod expressions;
mod failed_look_ups;
mod fallback;
mod import;
mod inheritance;
mod language;
mod migration;
mod never_worse_off;
mod owners;
mod plugin;
mod recipes;
mod reservations;
mod scenarios;
mod secrecy;
mod status;
mod tools;
mod upgrade;
mod workloads;
