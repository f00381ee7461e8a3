//! The files that a user wrote for a release still mean the same.

use std::fs;

use serde_json::Value;

use super::{Released, entries_of};
use crate::support::{Ran, Scratch, binary, repo, tool, yaml};

#[test]
fn a_released_policy_loads_and_passes_its_tests() {
    for released in Released::all() {
        for (command, file) in [("check", "policy.yaml"), ("test", "policy.test.yaml")] {
            Ran::from(binary().args([command, file]).current_dir(released.path("written")))
                .exits(0);
        }
    }
}

#[test]
#[ignore = "needs helm: make test"]
fn every_released_chart_value_still_has_an_effect() {
    for file in
        Released::all().iter().flat_map(|released| entries_of(&released.path("written/values")))
    {
        let values = yaml(&fs::read_to_string(&file).expect("it is text"));
        let rendered = render(&values).exits(0).stdout;
        for (path, others) in each_left_out(&values) {
            assert!(render(&others).stdout != rendered, "{}: {path} is ignored", file.display());
        }
    }
}

fn render(values: &Value) -> Ran {
    let scratch = Scratch::new();
    let files = [scratch.write("values.json", values.to_string()), repo("deploy/helm/podplacer")];
    Ran::from(tool("helm").args(["template", "--values"]).args(files).env("HOME", scratch.path()))
}

/// The path of each value that is not a map, and `values` without it.
fn each_left_out(values: &Value) -> Vec<(String, Value)> {
    let mut variants = Vec::new();
    for (name, value) in values.as_object().into_iter().flatten() {
        for (path, rest) in each_left_out(value) {
            let mut others = values.clone();
            others[name] = rest;
            variants.push((format!(".{name}{path}"), others));
        }
        if !value.is_object() {
            let mut others = values.clone();
            others.as_object_mut().expect("it has fields").shift_remove(name);
            variants.push((format!(".{name}"), others));
        }
    }
    variants
}
