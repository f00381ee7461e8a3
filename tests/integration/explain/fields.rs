//! Variables, priority, spread, Pod affinity, annotations and `remove`: in each format, and under audit.

use serde_json::{Value, json};

use super::{assert_shows, explain, report, stream, text};
use crate::support::{Object, pod, yaml};

/// A rule's field, the line that it gives, and what it gives the Pod.
const ADDITIONS: [(&str, &str, &str); 6] = [
    (
        "nodeSelector: {pool: $(namespace.labels.team)}",
        "nodeSelector pool=red",
        "nodeSelector: {pool: red}",
    ),
    ("priorityClassName: high", "priorityClassName high", "priorityClassName: high"),
    ("annotations: {of: $(labels.app)}", "annotation of=web", "annotations: {of: web}"),
    (
        "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]",
        "spread by zone of Pods {app=web} (maxSkew 1, DoNotSchedule, nodeTaintsPolicy Honor)",
        "topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, nodeTaintsPolicy: Honor, labelSelector: {matchLabels: {app: web}}}]",
    ),
    (
        "affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 5, podAffinityTerm: {topologyKey: zone, labelSelector: {}}}]}}",
        "preferred podAffinity by zone of Pods {} (weight 5)",
        "affinity: {podAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 5, podAffinityTerm: {topologyKey: zone, labelSelector: {}}}]}}",
    ),
    (
        "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host}]}}",
        "required podAntiAffinity by host of Pods {app=web}",
        "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: host, labelSelector: {matchLabels: {app: web}}}]}}",
    ),
];

fn web_with(spec: &str) -> [Value; 2] {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace"}).named("apps");
    let namespace = namespace.labelled("podplacer.io/placement=enabled,team=red");
    [pod("apps", "web").labelled("app=web").with_pod_spec(yaml(spec)), namespace]
}

/// The first object, as `-o yaml` prints it.
fn placed(rules: &str, objects: &[Value]) -> Value {
    let printed = explain(rules, stream(objects), &["-o", "yaml"]).exits(0).stdout;
    serde_saphyr::from_multiple(&printed).expect("it prints YAML").remove(0)
}

#[test]
fn each_addition_shows_in_each_format() {
    for (field, line, result) in ADDITIONS {
        let (rules, web, result) =
            (format!("- {{name: a, {field}}}"), web_with("{}"), yaml(result));
        assert_shows(&text(&rules, &web), &[&format!("+ {line} rule a")]);

        let report = report(&rules, &web);
        let name = field.split_once(':').unwrap().0;
        let value = json!({"field": name, "value": line, "status": "added", "rules": ["a"], "reason": "rule a"});
        assert_eq!((&report["values"], &report["placement"]), (&json!([value]), &result));

        let placed = placed(&rules, &web);
        match name {
            "annotations" => assert_eq!(placed["metadata"][name]["of"], result[name]["of"]),
            _ => assert_eq!(placed["spec"][name], result[name]),
        }
    }
}

#[test]
fn under_audit_each_addition_is_only_told_of() {
    for (field, line, _) in ADDITIONS {
        let (rules, web) = (format!("- {{name: a, mode: audit, {field}}}"), web_with("{}"));
        assert_eq!(
            report(&rules, &web)["warnings"],
            json!([format!("audit: rule a would set {line}")])
        );
        assert_eq!(placed(&rules, &web), web[0]);
    }
}

#[test]
fn what_is_removed_is_shown_with_its_rule() {
    let web = web_with("{nodeSelector: {old: a, disk: ssd}, tolerations: [{key: old, value: a}]}");
    let rule = |mode| {
        format!("- {{name: a, mode: {mode}, remove: {{nodeSelector: o*, tolerations: o*}}}}")
    };
    let enforced = rule("enforce");
    for line in ["- nodeSelector old=a", "- toleration old=a"] {
        assert_shows(&text(&enforced, &web), &[&format!("{line} the workload, removed by rule a")]);
    }
    assert_eq!(report(&enforced, &web)["placement"], yaml("nodeSelector: {disk: ssd}"));
    let spec = placed(&enforced, &web);
    assert_eq!((spec.node_selector(), spec.tolerations()), (&yaml("disk: ssd"), &[][..]));

    let would = "audit: rule a would drop nodeSelector old=a, toleration old=a";
    assert_eq!(report(&rule("audit"), &web)["warnings"], json!([would]));
}

#[test]
fn a_rule_says_which_variable_or_condition_keeps_it_out() {
    let web = web_with("{nodeSelector: {disk: ssd}, priorityClassName: low}");
    for (fields, reason) in [
        ("schedulerName: $(labels.app)-$(labels.tier)", "$(labels.tier) is not set"),
        ("schedulerName: $(namespace.annotations.s)", "$(namespace.annotations.s) is not set"),
        ("schedulerName: $(shard)", "$(shard) is not set"),
        ("skip: true, match: {name: db-*}", "wants name db-*, found web"),
        ("skip: true, match: {annotations: {a: b}}", "wants annotations a=b, found none"),
        (
            "skip: true, match: {nodeSelector: disk=hdd}",
            "wants nodeSelector disk=hdd, found disk=ssd",
        ),
        ("skip: true, match: {selectsNodes: false}", "wants selectsNodes false, found true"),
        ("skip: true, match: {hostNetwork: true}", "wants hostNetwork true, found false"),
        ("skip: true, match: {priorityClassName: high}", "wants priorityClassName high, found low"),
        ("skip: true, except: [{name: db}, {name: web}]", "excepts name web"),
    ] {
        let rules = format!("- {{name: a, {fields}}}");
        assert_shows(&text(&rules, &web), &[&format!("✗ a {reason}")]);
        assert_eq!(report(&rules, &web)["rules"][0]["reason"], reason);
    }
}

#[test]
fn a_value_that_a_strict_rule_cannot_use_is_a_refusal_unless_it_is_audited() {
    let [web, _] = web_with("{}");
    let web = [web.labelled("class=High")];
    let rule = |mode| {
        format!("- {{name: a, mode: {mode}, onConflict: deny, priorityClassName: $(labels.class)}}")
    };
    let cause = "rule a cannot place this workload: `$(labels.class)` gives `High`, which is not a valid name";

    let refused = report(&rule("enforce"), &web);
    assert_eq!([&refused["outcome"], &refused["reason"]], ["denied", cause]);
    let audited = report(&rule("audit"), &web);
    assert_eq!(audited["outcome"], "unchanged");
    assert_eq!(
        audited["warnings"],
        json!([format!("audit: rule a would deny this workload: {cause}")])
    );
}
