//! The alert rules: valid, each seen to fire, documented, and built on metrics that exist.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{of_kind, render};
use crate::support::{Object, Release, Scratch, pod, read, repo, stdout_of, tool, yaml};

const RULES: &str = "deploy/helm/podplacer/alerts.yaml";

/// For each alert: a series, the samples (one a minute) that raise it, and those that do not.
const CASES: &str = r#"
PodplacerDown: [podplacer_policy_rules, 3 stale, '0x30']
PodplacerRefusingPods:
  ['apiserver_admission_webhook_rejection_count{name="required.podplacer.io",error_type="calling_webhook_error"}', 0+1x30, 4x30]
PodplacerBypassed: ['apiserver_admission_webhook_fail_open_count{name="enabled.podplacer.io"}', 0+1x30, 4x30]
PodplacerPolicyInvalid: ['podplacer_policy_valid{policy="builds"}', '0x30', 0x20 1x10]
PodplacerPolicyStoreErrors: [podplacer_policy_store_errors_total, 0+1x30, 0x18 1x12]
PodplacerReplicasDisagree: ['podplacer_policy_info{hash="other"}', 1x30, 1x5 stale]
PodplacerCertificateExpiring: [podplacer_certificate_expiry_timestamp_seconds, 500000x30, 700000x30]
PodplacerCertificateErrors: [podplacer_certificate_errors_total, 0+1x30, 0x18 1x12]
PodplacerWatchUnhealthy: ['podplacer_watch_healthy{watch="secret"}', '0x30', 1x25 0x5]
PodplacerLookupsFailing: ['podplacer_lookups_total{resource="owner",result="error"}', 0+1x30, 0x25 1x5]
PodplacerInheritedDeploymentMissing: ['podplacer_inherited_deployment_missing{deployment="a/b"}', 1x30, '0x30']
PodplacerClassMissing: ['podplacer_missing_classes_total{kind="RuntimeClass"}', 0x20 1x10, 4x30]
PodplacerReservationsStale: ['podplacer_generated_policy_current{feature="reservations"}', '0x30', 1x27 0x3]
PodplacerFallbackStale: ['podplacer_generated_policy_current{feature="fallback"}', '0x30', 1x27 0x3]
PodplacerDrift: ['podplacer_drifted_pods{pod_namespace="shop"}', 2x30, 2x10 stale]
PodplacerDriftUncounted: [podplacer_drift_count_healthy, '0x30', 0x5 1x25]
PodplacerRejectingRequests: ['podplacer_requests_rejected_total{reason="busy"}', 0+1x30, 0x25 1x5]
PodplacerSlow: ['podplacer_review_duration_seconds_bucket{le="0.1"}', 0+90x30, 0+100x30]
"#;

/// What a healthy replica exports beside the series under test.
const HEALTHY: [(&str, &str); 4] = [
    ("podplacer_policy_rules", "3x30"),
    (r#"podplacer_policy_info{hash="current"}"#, "1x30"),
    (r#"podplacer_review_duration_seconds_bucket{le="2.5"}"#, "0+100x30"),
    (r#"podplacer_review_duration_seconds_bucket{le="+Inf"}"#, "0+100x30"),
];

/// A promtool test that, after half an hour of these samples, exactly `firing` fire.
fn promtool_case(series: &str, samples: &str, firing: &[&str]) -> Value {
    let healthy = HEALTHY.into_iter().filter(|(name, _)| *name != series);
    // With no fast bucket at all, the quantile would be a guess within the slow one.
    let fast = r#"podplacer_review_duration_seconds_bucket{le="0.1"}"#;
    let input = (healthy.chain((series != fast).then_some((fast, "0+100x30"))))
        .chain([(series, samples)])
        .map(|(series, values)| json!({"series": series, "values": values}));
    let expected =
        firing.iter().map(|name| json!({"labels": format!("{{alertname={name:?}}}"), "value": 1}));
    json!({
        "interval": "1m",
        "input_series": input.collect::<Vec<_>>(),
        "promql_expr_test": [{
            "expr": r#"count by (alertname) (ALERTS{alertstate="firing"})"#,
            "eval_time": "30m",
            "exp_samples": expected.collect::<Vec<_>>(),
        }],
    })
}

#[test]
#[ignore = "needs promtool: make test"]
fn each_alert_fires_on_its_own_fault_and_only_then() {
    stdout_of(tool("promtool").args(["check", "rules"]).arg(repo(RULES)));

    let (rules, cases) = (yaml(&read(RULES)), yaml(CASES));
    let docs = read("docs/operations.md");
    let mut tests = Vec::new();
    for name in rules.items("/groups/0/rules").iter().map(|rule| rule.text("/alert")) {
        assert!(docs.contains(&format!("| `{name}` |")), "{name} is not documented");
        let case = cases.get(name).unwrap_or_else(|| panic!("{name} has no case"));
        tests.push(promtool_case(case.text("/0"), case.text("/1"), &[name]));
        tests.push(promtool_case(case.text("/0"), case.text("/2"), &[]));
    }
    assert_eq!(tests.len(), 2 * cases.as_object().unwrap().len());

    let scratch = Scratch::new();
    let file = json!({"rule_files": [repo(RULES)], "tests": tests});
    stdout_of(
        tool("promtool").args(["test", "rules"]).arg(scratch.write("tests.yaml", file.to_string())),
    );
}

#[test]
#[ignore = "needs Helm: make test"]
fn the_chart_ships_the_same_rules() {
    let objects = render(&json!({"monitoring": {"alerts": true}}));
    assert_eq!(of_kind(&objects, "PrometheusRule")["spec"], yaml(&read(RULES)));
}

/// A misspelt metric would make an alert that never fires.
pub fn alerts_and_docs_name_only_real_metrics(release: &Release) {
    // The metrics of a rule appear once it has had a conflict, or an audit difference. A dry
    // run counts for no rule, so the Pod is really created.
    let audit = json!({"name": "trial", "mode": "audit", "nodeSelector": {"disk": "ssd"}});
    release.apply_policy("audit", &json!({"version": 1, "rules": [audit]}).to_string());
    let conflicting =
        pod("probe", "counted").with_pod_spec(json!({"nodeSelector": {"pool": "own"}}));
    release.cluster.api.create(&conflicting);

    let exported = release.replica().metrics().0;
    let text = read(RULES) + &read("docs/operations.md");
    let names: BTreeSet<_> = (text.split(|c: char| !c.is_ascii_lowercase() && c != '_'))
        .filter(|word| word.starts_with("podplacer_"))
        // This release has no reservations. Their own test reads it.
        .filter(|word| *word != "podplacer_generated_policy_current")
        // Nor does it count drift.
        .filter(|word| !word.starts_with("podplacer_drift"))
        .collect();
    assert!(names.len() > 10, "{names:?}");
    for name in names {
        let family = name.trim_end_matches("_bucket").trim_end_matches("_total");
        assert!(exported.contains(&format!("# TYPE {family} ")), "{name} is not in:\n{exported}");
    }
}
