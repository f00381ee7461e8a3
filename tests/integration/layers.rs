//! The lints that guard the architecture pass sound code, and name each fault planted in it.

use std::process::Command;

use crate::support::{Ran, Scratch, read, repo};

/// Imports that run the right way, and text that only looks as if it did not.
const SOUND: [(&str, &str); 10] = [
    ("lib.rs", "mod cli;\npub use cli::run;"),
    ("cli/mod.rs", "use crate::{cluster::Lookups, engine::{text, yaml}, server};\nuse std::fs;"),
    (
        "server/tls/mod.rs",
        "use super::super::cluster::Store;\nasync fn run() { tokio::run().await }",
    ),
    ("engine/mod.rs", "pub mod policy;\npub mod text;"),
    ("engine/text.rs", "use std::{fmt, str};\nmod tests {\n    use super::*;\n}\nuse super::json;"),
    ("engine/cel/mod.rs", "use crate::engine::{fields::Field, placement::{self, Record}};"),
    ("engine/policy/load.rs", "use super::{super::yaml, file};\nuse crate::engine::policy::Rule;"),
    ("engine/policy/file/rule.rs", "use super::placement::Term;"),
    ("engine/properties/mod.rs", "use crate::engine::{analysis, cel, text};"),
    ("engine/json.rs", "// tokio::spawn\n/// See crate::cli.\nfn f() {}"),
];

/// A file, its text, and the end of what `tests/layers.sh` says that the file must not use.
const FAULTS: &[(&str, &str, &str)] = &[
    ("engine/a.rs", "use tokio::sync::Mutex;", "tokio::"),
    ("engine/a.rs", "use {serde::Serialize, axum::Router};", "axum::"),
    ("engine/a.rs", "fn f(_: ::kube::Client) {}", "kube::"),
    ("engine/a.rs", "fn f() { tracing::info!(\"a\") }", "tracing::"),
    ("engine/a.rs", "pub async fn f() {}", "async fn"),
    ("server/a.rs", "use crate::cli::flags;", "cli"),
    ("cluster/a.rs", "use crate::{engine::text, server::State};", "server"),
    ("cluster/mod.rs", "use super::offline;", "offline"),
    ("offline/a/b.rs", "use super::super::super::cluster;", "cluster"),
    ("runtime/a.rs", "fn f() { crate::offline::read() }", "offline"),
    ("engine/a.rs", "use crate::runtime::metrics;", "runtime"),
    ("engine/properties/a.rs", "use crate::offline;", "offline"),
    ("engine/a.rs", "use super::yaml::Source;", "yaml"),
    ("engine/a.rs", "mod tests {\n    use super::super::yaml; }", "yaml"),
    ("engine/a.rs", "#[serde(with = \"super::yaml\")]", "yaml"),
    ("engine/kubernetes/mod.rs", "use super::fields;", "fields"),
    ("engine/fields/a.rs", "use crate::{\n    engine::{text,\n    policy::Rule}};", "policy"),
    ("engine/policy/a.rs", "pub use crate::engine::placement::*;", "placement"),
    ("engine/placement/a.rs", "use crate::engine::analysis as a;", "analysis"),
    ("engine/cel/a.rs", "use crate::engine::analysis;", "analysis"),
    ("engine/analysis/a.rs", "use crate::engine::properties;", "properties"),
];

fn lint(files: impl IntoIterator<Item = (&'static str, &'static str)>) -> Ran {
    let tree = Scratch::new();
    for (file, text) in files {
        tree.write(&format!("src/{file}"), format!("{text}\n"));
    }
    Ran::from(Command::new(repo("tests/layers.sh")).arg(tree.path()))
}

#[test]
fn imports_that_keep_the_order_pass() {
    assert_eq!(lint(SOUND).exits(0).stdout, "");
}

#[test]
fn each_fault_is_named_with_its_file() {
    for &(file, text, used) in FAULTS {
        let said = lint(SOUND.into_iter().chain([(file, text)])).exits(1).stdout;
        let is_named = said.starts_with(&format!("src/{file} must not use "));
        assert!(is_named && said.trim_end().ends_with(used), "{text}\n{said}");
        assert_eq!(said.lines().count(), 1, "{said}");
    }
}

#[test]
fn a_new_folder_needs_a_place_in_the_order() {
    for file in ["extra/mod.rs", "engine/extra/mod.rs"] {
        let said = lint(SOUND.into_iter().chain([(file, "")])).exits(1).stdout;
        assert!(said.contains("extra has no place"), "{said}");
    }
}

#[test]
fn a_tree_without_sources_does_not_pass() {
    assert_ne!(lint([]).status, 0);
}

#[test]
#[ignore = "needs Clippy: make test"]
fn clippy_keeps_io_and_clocks_out_of_the_engine() {
    let engine = read("src/engine/mod.rs");
    let attributes = engine.split("\npub mod").next().expect("a first part");
    let clippy = |code: &str| {
        let scratch = Scratch::new();
        let file =
            scratch.write("engine.rs", format!("{attributes}\npub fn f() {{ _ = {code}; }}"));
        // Only the engine's own attribute may turn the lints on, as in the real crate.
        let arguments = ["--edition=2024", "--crate-type=lib", "--emit=metadata", "-Aclippy::all"];
        let mut command = Command::new("clippy-driver");
        command.env("CLIPPY_CONF_DIR", repo("")).args(arguments).arg("--out-dir");
        Ran::from(command.arg(scratch.path()).arg(file))
    };
    clippy("std::time::Duration::from_secs(1)").exits(0);
    for code in [
        "println!()",
        "std::time::SystemTime::now()",
        "std::fs::read(\"a\")",
        "std::path::Path::new(\"a\").exists()",
        "std::net::TcpStream::connect(\"a\")",
        "std::env::var(\"A\")",
        "std::process::Command::new(\"a\")",
        "std::thread::spawn(|| ())",
    ] {
        assert!(clippy(code).exits(1).stderr.contains("use of a disallowed"), "{code}");
    }
}
