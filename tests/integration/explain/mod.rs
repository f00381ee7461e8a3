//! `podplacer explain` on manifests. What needs a cluster is in `tests/e2e/explain`.

mod classes;
mod fields;
mod input;
mod kinds;
mod node_pools;
mod nodes;
mod reasons;
mod shipwright;
mod size;
mod stored;
mod templates;
mod unread;

use serde_json::Value;

use crate::support::{Ran, Scratch, binary, policy, run_console_examples};

/// `rules` is a YAML list, and `manifests` come on standard input.
fn explain(rules: &str, manifests: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    let files = Scratch::new();
    files.write("policy.yaml", policy(rules));
    let mut command = binary();
    command.current_dir(files.path()).args(["explain", "--policy=policy.yaml", "-f", "-"]);
    Ran::with_input(command.args(flags), manifests)
}

fn stream(objects: &[Value]) -> String {
    objects.iter().map(Value::to_string).collect::<Vec<_>>().join("\n---\n")
}

/// What `-o json` says of the first workload.
fn report(rules: &str, objects: &[Value]) -> Value {
    explain(rules, stream(objects), &["-o", "json"]).json()["workloads"][0].take()
}

/// The text, with each run of spaces as one.
fn text(rules: &str, objects: &[Value]) -> Vec<String> {
    let page = explain(rules, stream(objects), &[]).stdout;
    page.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[track_caller]
fn assert_shows(text: &[String], lines: &[&str]) {
    assert!(
        text.windows(lines.len()).any(|window| window == lines),
        "{lines:#?} in\n{}",
        text.join("\n")
    );
}

#[test]
fn the_manual_shows_real_output() {
    run_console_examples("docs/commands/explain.md");
}
