//! The plain manifests say what the chart says.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::{objects_from, render};
use crate::support::{Object, Scratch, read, repo, stdout_of, tool};

#[test]
#[ignore = "needs Helm: make test"]
fn the_generated_files_have_not_drifted() {
    let scratch = Scratch::new();
    let out = format!("OUT={}", scratch.path().display());
    stdout_of(Command::new("make").args(["manifests", &out]).current_dir(repo("")));
    for file in ["deploy/manifests/podplacer.yaml", "certs/cert-manager.yaml"] {
        let fresh = fs::read_to_string(scratch.path().join(file)).unwrap();
        assert!(fresh == read(file), "{file} is stale: run `make manifests`");
    }
}

#[test]
#[ignore = "needs Helm: make test"]
fn each_kustomization_equals_the_chart() {
    let sorted = |mut objects: Vec<Value>| {
        objects.retain(|object| object["kind"] != "Namespace");
        objects.sort_by_key(Object::path);
        objects
    };
    for (directory, cert_manager) in [("deploy/manifests", false), ("certs", true)] {
        let built = sorted(objects_from(tool("kubectl").arg("kustomize").arg(repo(directory))));
        let rendered = sorted(render(&json!({"tls": {"certManager": cert_manager}})));
        assert_eq!(built.len(), rendered.len(), "{directory}");
        for (built, rendered) in built.iter().zip(&rendered) {
            assert_eq!(built, rendered, "{directory}");
        }
    }
}
