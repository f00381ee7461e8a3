//! Node affinity. Terms are written short: `[[a In 1 2, b Exists], [c Gt 3]]`.

use serde_json::{Value, json};

use super::{pod_with, under};
use crate::support::Webhook;

fn term(requirements: &[String]) -> Value {
    let expressions =
        requirements.iter().map(
            |requirement| match requirement.split(' ').collect::<Vec<_>>()[..] {
                [key, operator] => json!({"key": key, "operator": operator}),
                [key, operator, ref values @ ..] => {
                    json!({"key": key, "operator": operator, "values": values})
                }
                _ => panic!("not a requirement: {requirement}"),
            },
        );
    if requirements.is_empty() {
        json!({})
    } else {
        json!({"matchExpressions": expressions.collect::<Vec<_>>()})
    }
}

/// An `affinity` field.
pub fn requiring(terms: &str) -> String {
    let terms: Vec<Vec<String>> = serde_saphyr::from_str(terms).expect("a list of lists");
    let terms: Vec<_> = terms.iter().map(|requirements| term(requirements)).collect();
    let required =
        json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}});
    format!("affinity: {}", json!({"nodeAffinity": required}))
}

fn rules(fields: &[&str]) -> Webhook {
    let rules = fields.iter().enumerate().map(|(n, fields)| format!("- {{name: r{n}, {fields}}}"));
    under(&rules.collect::<Vec<_>>().join("\n"))
}

#[test]
fn required_affinities_are_anded_by_cross_product() {
    rules(&[&requiring("[[c Exists], [d Exists]]")])
        .given(pod_with(&requiring("[[a Exists], [], [b Exists, d Exists]]")))
        .gets(&requiring("[[a Exists, c Exists], [a Exists, d Exists], [], [b Exists, d Exists]]"));
    rules(&[&requiring("[[a Exists]]"), &requiring("[[b Exists]]")])
        .given(pod_with("{}"))
        .gets(&requiring("[[a Exists, b Exists]]"));
}

#[test]
fn a_preference_is_added_once_and_pod_affinity_stays() {
    let preferred = "nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 5, preference: {matchExpressions: [{key: ssd, operator: Exists}]}}]}";
    let rule = format!("affinity: {{{preferred}}}");
    let webhook = rules(&[&rule, &rule]);
    webhook.given(pod_with(&rule)).is_left_alone();
    webhook
        .given(pod_with("affinity: {podAffinity: {x: 1}}"))
        .gets(&format!("affinity: {{podAffinity: {{x: 1}}, {preferred}}}"));
    rules(&[&rule, "replace: [affinity]"]).given(pod_with("{}")).is_left_alone();
}

#[test]
fn of_rules_that_contradict_each_other_the_earlier_gives_way() {
    let (in_a, in_b) = (requiring("[[zone In a]]"), requiring("[[zone In b]]"));
    let ends_as = |fields: &[&str], result: &str| {
        rules(fields).given(pod_with("{}")).gets(result).without_warning()
    };
    ends_as(&[&in_a, &in_b], &in_b);
    ends_as(&[&in_a, "nodeSelector: {zone: b}"], "nodeSelector: {zone: b}");
    ends_as(
        &["nodeSelector: {zone: b, disk: ssd}", &in_a],
        &format!("{{nodeSelector: {{disk: ssd}}, {in_a}}}"),
    );

    let either = requiring("[[zone In b], [disk In nvme]]");
    ends_as(
        &["nodeSelector: {zone: a, disk: ssd}", &either],
        &format!("{{nodeSelector: {{zone: a}}, {either}}}"),
    );

    let pairs = ["a b", "b c", "a c"].map(|zones| requiring(&format!("[[zone In {zones}]]")));
    ends_as(&[&pairs[0], &pairs[1], &pairs[2]], &requiring("[[zone In b c, zone In a c]]"));
}

#[test]
fn the_workloads_own_terms_are_never_removed() {
    let own = || pod_with(&requiring("[[zone In a]]"));
    let other = requiring("[[zone In b]]");
    rules(&[&other]).given(own()).is_left_alone().with_warning(
        "rule r0 does not set required affinity zone=b, because the workload has required affinity zone=a",
    );
    rules(&[&format!("onConflict: override, {other}")])
        .given(own())
        .gets(&requiring("[[zone In a, zone In b]]"));
    rules(&["onConflict: override, nodeSelector: {zone: b}"]).given(own()).gets("nodeSelector: {zone: b}").with_warning(
        "the Pod cannot be scheduled: rule r0 sets nodeSelector zone=b, but the workload has required affinity zone=a",
    );
    rules(&[&format!("onConflict: deny, {other}")])
        .given(pod_with("nodeSelector: {zone: a}"))
        .is_denied(
            "rule r0 insists on required affinity zone=b, but the workload has nodeSelector zone=a",
        );
}

#[test]
fn comparisons_never_conflict() {
    rules(&["onConflict: deny, nodeSelector: {cores: '2'}"])
        .given(pod_with(&requiring("[[cores Gt 8]]")))
        .gets("nodeSelector: {cores: '2'}");
}

#[test]
fn an_affinity_that_would_pass_256_terms_is_never_added() {
    let terms = |key: &str, count| {
        let terms: Vec<_> = (0..count).map(|n| format!("[{key} In v{n}]")).collect();
        requiring(&format!("[{}]", terms.join(",")))
    };
    let webhook = rules(&[&format!("onConflict: override, {}", terms("a-long-key", 16))]);
    webhook.given(pod_with(&terms("b", 16))).without_warning();
    let over = webhook.given(pod_with(&terms("b", 17)));
    let warning = over.is_left_alone().response["warnings"][0].as_str().unwrap();
    assert!(warning.contains("over 256 affinity terms"), "{warning}");
    assert_eq!(warning.chars().count(), 256);
}
