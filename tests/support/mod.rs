//! A real control plane on loopback, and podplacer installed on it from the shipped chart.
//!
//! The tests, the demo and the benchmark all include this module by `#[path]`. Everything is
//! synchronous, panics with the cause when set-up fails, and stops what it started when dropped.
//!
//! ```ignore
//! let cluster = Cluster::start();
//! cluster.add_node("builds-1", "pool=builds", &["dedicated=builds:NoSchedule"]);
//! cluster.add_namespace("ci", REQUIRED);
//!
//! let podplacer = Release::running(&cluster, &json!({}));
//! podplacer.apply_policy("builds", &example_policy("shipwright"));
//!
//! assert_eq!(cluster.lands_on(&fixture("shipwright-build").within("ci")), "builds-1");
//! ```

#![allow(dead_code, unused_imports, unused_macros, reason = "each binary uses its own part")]

mod api;
mod cleanup;
mod cluster;
mod command;
mod fallback;
mod manual;
mod objects;
mod pki;
mod process;
mod proxy;
mod release;
mod scenarios;
mod scheduling;
mod seeded;
mod server;
mod tools;
mod wait;
mod webhook;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

pub(crate) use self::scenarios::scenarios;
pub use self::{
    api::{Api, Reply},
    cleanup::Scratch,
    cluster::Cluster,
    command::Ran,
    fallback::{FALLBACK, FALLBACK_API},
    manual::{code_block_under, code_blocks, run_console_example, run_console_examples},
    objects::{
        Object, cron_job, deployment, example_policy, fixture, job, labels, pod, policy,
        required_affinity, runtime_class, stateful_set, yaml,
    },
    pki::Certificate,
    process::{Process, Signal, stdout_of},
    proxy::Proxy,
    release::Release,
    scenarios::run_all,
    scheduling::{ENABLED, REQUIRED},
    seeded::Seeded,
    server::{Metrics, Server, binary, http_get},
    tools::tool,
    wait::{eventually, in_parallel, wait_until},
    webhook::{Connection, Webhook, patched, review},
};

/// Runs the API client, the proxies and the signal handler behind the synchronous interface.
static RUNTIME: LazyLock<tokio::runtime::Runtime> =
    LazyLock::new(|| tokio::runtime::Runtime::new().expect("a runtime starts"));

/// A path in the checkout.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The text of a file in the checkout.
pub fn read(path: &str) -> String {
    fs::read_to_string(repo(path)).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
}
