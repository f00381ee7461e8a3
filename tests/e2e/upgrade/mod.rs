//! What each release stored is still read, and what it offered is still offered.
//!
//! A release is a folder in `tests/fixtures/released`. Its `written` files are a user's, made by
//! hand. Its `stored` objects and `offered` lists are what [`capture`] got from those files with
//! that release's binary and chart, on a real control plane. None of them is ever edited.

mod capture;
mod lists;
mod secret;
mod stored;
mod written;

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use crate::support::{Cluster, Object, REQUIRED, Release, read, repo, yaml};

const HOME: &str = "podplacer-system";
const SECRET: &str = "/api/v1/namespaces/podplacer-system/secrets/podplacer-tls";

/// The folder of one release.
struct Released(PathBuf);

impl Released {
    fn all() -> Vec<Self> {
        let folders = entries_of(&repo("tests/fixtures/released")).into_iter();
        folders.map(Self).collect()
    }

    fn version(&self) -> String {
        self.0.file_name().expect("it has a name").display().to_string()
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.join(file)
    }

    fn text(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).expect(file)
    }

    fn stored(&self, name: &str) -> Value {
        serde_json::from_str(&self.text(&format!("stored/{name}.json"))).expect("it is JSON")
    }

    /// The Job and the bare Pod, as their user wrote them.
    fn manifests(&self) -> [Value; 2] {
        let list = yaml(&self.text("written/workloads.yaml"));
        [list["items"][0].clone(), list["items"][1].clone()]
    }
}

fn entries_of(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).expect("the folder exists");
    let paths: Vec<_> = entries.map(|entry| entry.expect("it can be listed").path()).collect();
    assert!(!paths.is_empty(), "{} is empty", folder.display());
    paths
}

/// A cluster with what the written workloads and policy refer to.
fn cluster() -> Cluster {
    let cluster = Cluster::start();
    cluster.add_namespace("ci", REQUIRED);
    let class = |name: &str| {
        json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": name}).named(name)
    };
    cluster.api.create(&class("gvisor"));
    cluster.api.create(&class("kata").with(json!({"overhead": {"podFixed": {"cpu": "250m"}}})));
    for (name, value) in [("own", 10), ("builds", 20)] {
        let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"});
        cluster.api.create(&class.named(name).with(json!({"value": value})));
    }
    cluster
}

/// With what a policy needs to be valid, and what adds metrics.
fn install(cluster: &Cluster) -> Release<'_> {
    let on = json!({"enabled": true});
    Release::running(cluster, &json!({"reservations": on, "drift": on}))
}

#[test]
#[ignore = "needs a control plane: make test"]
fn what_a_release_offered_is_still_offered() {
    for released in Released::all() {
        let current = capture::run(&released);
        let mut lost = Vec::new();
        for list in entries_of(&released.path("offered")) {
            let file = format!("offered/{}", list.file_name().expect("it has a name").display());
            let (then, now) = (released.text(&file), current.text(&file));
            assert!(!then.is_empty(), "{file} is empty");
            let missing = then.lines().filter(|line| !now.lines().any(|kept| kept == *line));
            let missing = missing.filter(|line| !is_retired(line, &read("CHANGELOG.md")));
            lost.extend(missing.map(|line| format!("{file}: {line}")));
        }
        assert!(lost.is_empty(), "lost since {}:\n{}", released.version(), lost.join("\n"));
    }
}

/// Whether the changelog has an upgrade step for the flag, value, metric or field that `line` offers.
fn is_retired(line: &str, changelog: &str) -> bool {
    let is_name = |word: &&str| word.starts_with(['-', '.']) || word.starts_with("podplacer_");
    let name = line.split([' ', '{']).find(is_name);
    name.is_some_and(|name| {
        changelog.contains(&format!("- Removed `{}`: ", name.trim_start_matches('.')))
    })
}

#[test]
fn a_name_may_go_only_with_its_upgrade_step() {
    let changelog = "- Removed `--old`: use `--new`.\n- Removed `tls.old`: leave it out.";
    assert!(is_retired("drift --old default 1", changelog) && is_retired(".tls.old", changelog));
    assert!(!is_retired("drift --new", changelog) && !is_retired(".tls", changelog));
}
