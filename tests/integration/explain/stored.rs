//! A Pod that was saved from a cluster, with its owner or without.

use serde_json::json;

use super::report;
use crate::support::{Object, pod, stateful_set, yaml};

#[test]
fn its_own_values_are_those_of_its_owners_template() {
    let rules =
        "[{name: a, match: {container: sidecar}, nodeSelector: {pool: new}, onConflict: deny}]";
    let owner = stateful_set("apps", "db").with(json!({"metadata": {"uid": "1"}}));
    let mutated = yaml("{nodeSelector: {pool: old}, containers: [{name: sidecar}]}");
    let running = pod("apps", "db-0")
        .with(json!({"metadata": {"uid": "2"}}))
        .owned_by(&owner)
        .with_pod_spec(mutated);

    let with_owner = report(rules, &[running.clone(), owner.clone()]);
    assert_eq!(with_owner["outcome"], "patched");
    assert_eq!(with_owner["placement"], json!({"nodeSelector": {"pool": "new"}}));

    let namesake = owner.clone().with(json!({"metadata": {"uid": "3"}}));
    assert_eq!(report(rules, &[running.clone(), namesake])["outcome"], "denied");

    // The mutator has given it just what the rule asks for.
    let same = running.with_pod_spec(yaml("nodeSelector: {pool: new}"));
    assert_eq!(report(rules, &[same, owner])["outcome"], "unchanged");
}
