//! The same namespaces and Pods through Kubernetes' PodNodeSelector and PodTolerationRestriction
//! plugins, and through podplacer under the policy of `docs/migrating.md`.
//!
//! `tests/fixtures/migration.yaml` has the cases. Each difference is a row of that page.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::support::{Cluster, Object, REQUIRED, Release, code_blocks, job, pod, read, yaml};

const GUIDE: &str = "docs/migrating.md";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    /// Without their `scheduler.alpha.kubernetes.io/` prefix.
    annotations: Map<String, Value>,
    #[serde(default)]
    job: bool,
    /// Merged into a plain Pod or Job.
    #[serde(default)]
    workload: Map<String, Value>,
    plugins: String,
    /// Absent where it does the same.
    podplacer: Option<String>,
}

/// What admission made of each case.
fn outcomes(cluster: &Cluster, cases: &[Case]) -> Vec<String> {
    let outcome = |(index, case): (usize, &Case)| {
        let name = format!("case-{index}");
        let annotations: Map<_, _> = (case.annotations.iter())
            .map(|(key, value)| (format!("scheduler.alpha.kubernetes.io/{key}"), value.clone()))
            .collect();
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"annotations": annotations}});
        cluster.api.create(&namespace.named(&name).labelled(REQUIRED));
        cluster.add_service_account(&name, "default");

        let workload = if case.job { job(&name, "job") } else { pod(&name, "pod") };
        let reply = cluster.api.dry_run(&workload.with(case.workload.clone().into()));
        if !reply.is_success() {
            let reason = reply.refused();
            assert!(!reason.contains("failed calling webhook"), "{reason}");
            return "refused".into();
        }
        let selector = reply.body.node_selector().as_object().into_iter().flatten();
        let mut parts: Vec<_> =
            selector.map(|(key, value)| format!("{key}={}", value.text(""))).collect();
        parts.extend(reply.body.added_tolerations().iter().map(|text| format!("tolerates {text}")));
        if !reply.warnings.is_empty() {
            parts.push("warned".into());
        }
        parts.join(", ")
    };
    cases.iter().enumerate().map(outcome).collect()
}

#[test]
#[ignore = "needs a control plane: make test"]
fn podplacer_differs_from_the_plugins_only_as_documented() {
    let cases = yaml(&read("tests/fixtures/migration.yaml"));
    let cases: Vec<Case> = serde_json::from_value(cases).unwrap();

    let plugins = "--enable-admission-plugins=PodNodeSelector,PodTolerationRestriction";
    let by_plugins = outcomes(&Cluster::start_with(&[plugins]), &cases);

    let cluster = Cluster::start();
    let podplacer = Release::running(&cluster, &json!({}));
    podplacer.apply_policy("migrated", &code_blocks(GUIDE, "yaml")[0]);
    let by_podplacer = outcomes(&cluster, &cases);

    let guide = read(GUIDE);
    let mut surprises = Vec::new();
    for ((case, plugins), podplacer) in cases.iter().zip(&by_plugins).zip(&by_podplacer) {
        let name = &case.name;
        if plugins != &case.plugins || podplacer != case.podplacer.as_ref().unwrap_or(plugins) {
            surprises.push(format!("{name}: plugins [{plugins}], podplacer [{podplacer}]"));
        }
        if (plugins != podplacer) != guide.contains(&format!("\n| {name} |")) {
            surprises.push(format!("{name}: {GUIDE} must have a row just when they differ"));
        }
    }
    assert!(surprises.is_empty(), "{surprises:#?}");
}
