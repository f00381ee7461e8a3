//! Looking at a rollout before it starts.

use serde_json::json;

use super::{drift, on};
use crate::support::{Cluster, Ran, pod, policy};

pub fn a_rollout_is_previewed_before_any_label(cluster: &Cluster) {
    for namespace in ["later", "last"] {
        cluster.add_namespace(namespace, "");
        cluster.api.create(&on("general", pod(namespace, "app")));
    }
    let rules = policy(
        "
- {name: now, match: {namespaceSelector: podplacer.io/placement=enabled}, nodeSelector: {pool: db}}
- {name: trial, mode: audit, nodeSelector: {disk: ssd}}",
    );
    let run = |flags: &str| drift(cluster, &format!("--policy new.yaml {flags}"), &rules);

    let unlabelled = run("-n later").exits(0);
    assert!(unlabelled.warnings()[0].starts_with("namespace later has not opted in"));
    assert!(unlabelled.warnings()[1].ends_with("give --assume-opted-in"));
    run("-n absent").fails_with(&["namespace absent does not exist"]);

    let assumed = run("-n later --assume-opted-in -o json").exits(1);
    assert_eq!(assumed.stderr, "");
    assert_eq!(assumed.json()["podsChecked"], 1);
    assert_eq!(assumed.json()["groups"][0]["add"], json!(["nodeSelector pool=db"]));
    assert_eq!(run("-n later -n last --assume-opted-in -o json").json()["podsDrifted"], 2);
    let apart = run(
        "-n later -n last --assume-opted-in --namespace-selector kubernetes.io/metadata.name=later",
    );
    assert!(apart.warnings()[0].starts_with("namespace last does not match"), "{apart:?}");
    let excluded = run("-n kube-system --assume-opted-in").exits(0);
    assert_eq!(excluded.warnings()[0], "nothing in kube-system is ever placed");

    let audited = run("-n later --assume-opted-in --include-audit").exits(1).stdout;
    assert!(audited.contains("(rules now, trial)\n  + nodeSelector disk=ssd\n"), "{audited}");
    let steps = "apply the policy and enforce the audit rules and label the namespaces before";
    assert!(audited.contains(steps), "{audited}");
}

#[test]
fn a_preview_is_never_evicted_for() {
    let run =
        |flags: &str| Ran::with_files(&format!("drift {flags}"), &[("new.yaml", "version: 1")]);
    for preview in ["--policy new.yaml", "--assume-opted-in", "--include-audit"] {
        for moving in ["--evict", "--evict --dry-run", "--dry-run", "--timeout 1m"] {
            run(&format!("{preview} {moving}")).fails_with(&["cannot be used with"]);
        }
    }
    for flag in [
        "--dry-run",
        "--timeout 1m",
        "--max-unavailable 2",
        "--delete-emptydir-data",
        "--allow-downtime",
        "--ignore-opt-outs",
        "--expect-scale-up",
    ] {
        run(flag).fails_with(&["required", "--evict"]);
    }
    run("--evict --max-unavailable 0").fails_with(&["--max-unavailable"]);
    run("--evict --timeout 0s").fails_with(&["from 1s to 24h"]);
}
