//! `remove` for tolerations with no key and for spread constraints.

use super::*;

const ZONES: &str = "{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {a: b}}}";
const RACKS: &str = "{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {a: b}}}";

fn spread(constraints: &[&str]) -> String {
    format!("topologySpreadConstraints: [{}]", constraints.join(", "))
}

#[test]
fn the_empty_pattern_removes_only_tolerations_with_no_key() {
    under("- {name: r, remove: {tolerations: ['']}}")
        .given(pod_with("tolerations: [{operator: Exists}, {key: a, operator: Exists}]"))
        .gets("tolerations: [{key: a, operator: Exists}]");
}

#[test]
fn a_removed_spread_constraint_comes_back_without_the_rule() {
    let case = under("- {name: r, remove: {topologySpreadConstraints: z*}}")
        .given(pod_with(&spread(&[ZONES, RACKS])));
    case.gets(&spread(&[RACKS]));
    under("- {name: r, match: {namespace: other}, skip: true}")
        .given(case.after())
        .gets(&spread(&[ZONES, RACKS]));
}

#[test]
fn a_job_whose_spread_constraint_was_removed_applies_again() {
    let soft = ZONES.replace("DoNotSchedule", "ScheduleAnyway");
    for added in [vec![], vec![soft.as_str()]] {
        let webhook = under(&format!(
            "- {{name: r, remove: {{topologySpreadConstraints: zone}}, {}}}",
            spread(&added)
        ));
        let manifest = job_with(&spread(&[ZONES, RACKS]));
        let stored =
            webhook.given(manifest.clone()).gets(&spread(&[&[RACKS], &added[..]].concat())).after();
        let update = review(&manifest)
            .with(json!({"request": {"operation": "UPDATE", "oldObject": stored}}));
        assert_eq!(
            patched(&manifest, &webhook.ask("/mutate", &update)).template(),
            stored.template()
        );
    }
}
