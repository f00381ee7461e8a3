//! The memory of `explain` where its output is the product of two large inputs.

use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};

use crate::report::{at_most, mib, note, peak_kib};
use crate::support::{Object, Scratch, binary, deployment, policy};

pub fn run() {
    let node = |n| {
        let taint =
            json!({"key": "dedicated", "value": format!("team-{n}"), "effect": "NoSchedule"});
        json!({"apiVersion": "v1", "kind": "Node", "spec": {"taints": [taint]}})
            .named(&format!("node-{n}"))
    };
    let apps = |count| (0..count).map(|n| deployment("apps", &format!("app-{n}")));
    let rule = |n| {
        format!(
            "- {{name: r{n}, match: {{podSelector: app=app-{n}}}, nodeSelector: {{pool: p{n}}}}}\n"
        )
    };

    let on_nodes = apps(3000).chain((0..3000).map(node));
    measure("3,000 Deployments on 3,000 tainted nodes", &rule(0), on_nodes, "text");
    let rules: String = (0..2000).map(rule).collect();
    measure("2,000 Deployments under 2,000 rules, as JSON", &rules, apps(2000), "json");
}

fn measure(what: &str, rules: &str, objects: impl Iterator<Item = Value>, format: &str) {
    let files = Scratch::new();
    let manifests: Vec<_> = objects.map(|object| object.to_string()).collect();
    let mut command = binary();
    command
        .args(["explain", "-o", format, "--policy"])
        .arg(files.write("policy.yaml", policy(rules)));
    command.arg("-f").arg(files.write("objects.yaml", manifests.join("\n---\n")));

    let started = Instant::now();
    let mut child = command.stdout(Stdio::null()).spawn().expect("it starts");
    let peak = peak_kib(|| {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).ok()?;
        status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
    });
    assert!(child.wait().expect("it ends").success());
    at_most(format_args!("Peak MiB for {what}"), &mib(peak), 380.0);
    note("  seconds", started.elapsed().as_secs());
}
