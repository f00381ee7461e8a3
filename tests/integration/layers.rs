//! `tests/layers.sh` passes a tree that keeps the order, and names each fault planted in it.

use std::process::Command;

use crate::support::{Ran, Scratch, repo};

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
    ("engine/policy/load.rs", "use super::{super::yaml, file};\npub(crate) fn f(path: &str) {}"),
    ("engine/properties/mod.rs", "use crate::engine::{analysis, cel, text};"),
    (
        "engine/json.rs",
        "// tokio::spawn\n/* std::fs /* async */\nkube::Api */ fn f<'a>(_: &'a str) {}",
    ),
    (
        "engine/yaml/mod.rs",
        "const A: (&str, &str) = (\"\\\" crate::cli\n.await\", r#\"\" std::io\"#);",
    ),
];

/// A file, its text, and what the lint says of the text's last line.
#[rustfmt::skip]
const FAULTS: &[(&str, &str, &str)] = &[
    ("engine/a.rs", "use tokio::sync::Mutex;", "the engine must not use tokio"),
    ("engine/a.rs", "use tokio_util::task;", "the engine must not use tokio_util"),
    ("engine/a.rs", "use kube as client;", "the engine must not use kube"),
    ("engine/a.rs", "extern crate hyper;", "the engine must not use hyper"),
    ("engine/a.rs", "use {serde::Serialize, axum::Router};", "the engine must not use axum"),
    ("engine/a.rs", "fn f(_: ::kube::Client) {}", "the engine must not use kube"),
    ("engine/a.rs", "#[tokio::test]", "the engine must not use tokio"),
    ("engine/a.rs", "pub async fn f() {}", "the engine must not use async"),
    ("engine/a.rs", "let a = b\n    .await;", "the engine must not use await"),
    ("engine/a.rs", "use std::fs;", "the engine must not use std::fs"),
    ("engine/a.rs", "use std::{fmt, net::{self}};", "the engine must not use std::net"),
    (
        "engine/a.rs",
        "use std::{\n    fmt::{self, Write},\n    io};",
        "the engine must not use std::io",
    ),
    ("engine/a.rs", "return ::std::env::args();", "the engine must not use std::env"),
    ("engine/a.rs", "let a = ('\"', std::process::id());", "the engine must not use std::process"),
    ("engine/a.rs", "f(\"//\", std::thread::current());", "the engine must not use std::thread"),
    ("engine/a.rs", "use std::path::Path as Name;", "the engine must not use std::path"),
    ("engine/a.rs", "use std::os::unix::fs::symlink;", "the engine must not use std::os"),
    ("engine/a.rs", "use std::*;", "a glob or alias of std hides what is used"),
    ("engine/a.rs", "use std::{self as s};", "a glob or alias of std hides what is used"),
    ("engine/properties/a.rs", "use std::fs;", "the engine must not use std::fs"),
    ("server/a.rs", "use crate::cli::flags;", "server must not import cli"),
    ("cluster/a.rs", "use crate::{engine::text, server::State};", "cluster must not import server"),
    ("cluster/mod.rs", "use super::offline;", "cluster must not import offline"),
    ("offline/a/b.rs", "use super::super::super::cluster;", "offline must not import cluster"),
    ("runtime/a.rs", "fn f() { crate::offline::read() }", "runtime must not import offline"),
    ("runtime/a.rs", "use crate::run;", "runtime must not import the crate's root"),
    ("runtime/a.rs", "use crate::*;", "a glob or alias of crate hides what is used"),
    ("runtime/a.rs", "use crate as root;", "a glob or alias of crate hides what is used"),
    ("engine/a.rs", "use crate::runtime::metrics;", "engine must not import runtime"),
    ("engine/properties/a.rs", "use crate::offline;", "engine must not import offline"),
    ("engine/a.rs", "use super::yaml::Source;", "engine/a must not import engine/yaml"),
    (
        "engine/a.rs",
        "mod tests {\n    use super::super::yaml; }",
        "engine/a must not import engine/yaml",
    ),
    (
        "engine/a.rs",
        "mod tests { fn f() {} }\nuse super::yaml;",
        "engine/a must not import engine/yaml",
    ),
    (
        "engine/yaml/a.rs",
        "use super::{super::kubernetes, B};",
        "engine/yaml must not import engine/kubernetes",
    ),
    (
        "engine/kubernetes/mod.rs",
        "use super::fields;",
        "engine/kubernetes must not import engine/fields",
    ),
    (
        "engine/fields/a.rs",
        "use crate::{\n    engine::{text,\n    policy::Rule}};",
        "engine/fields must not import engine/policy",
    ),
    (
        "engine/policy/a.rs",
        "pub use crate::engine::placement::*;",
        "engine/policy must not import engine/placement",
    ),
    (
        "engine/placement/a.rs",
        "use crate::engine::analysis as a;",
        "engine/placement must not import engine/analysis",
    ),
    (
        "engine/cel/a.rs",
        "use crate::engine::analysis;",
        "engine/cel must not import engine/analysis",
    ),
    (
        "engine/analysis/a.rs",
        "use crate::engine::properties;",
        "engine/analysis must not import engine/properties",
    ),
    (
        "engine/yaml/a.rs",
        "use crate::engine;",
        "a glob or alias of crate::engine hides what is used",
    ),
    ("engine/mod.rs", "pub use policy::Rule;", "engine/mod must not import engine/policy"),
    ("engine/a.rs", "#[serde(with = \"super::yaml\")]", "engine/a must not import engine/yaml"),
    ("extra/mod.rs", "", "extra has no place in the order in tests/layers.sh"),
    ("engine/extra/mod.rs", "", "engine/extra has no place in the order in tests/layers.sh"),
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
fn each_fault_is_named_with_its_file_and_line() {
    for &(file, text, reason) in FAULTS {
        let ran = lint(SOUND.into_iter().chain([(file, text)]));
        let expected = format!("src/{file}:{}: {reason}\n", text.split('\n').count());
        assert_eq!((ran.status, ran.stdout), (1, expected), "{text}\n{}", ran.stderr);
    }
}

#[test]
fn a_tree_without_sources_does_not_pass() {
    assert_ne!(lint([]).status, 0);
}
