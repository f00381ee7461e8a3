//! Properties of a placement that hold for every policy and every workload.

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::generate::{self, KEYS, VALUES, merged};
use crate::engine::fields::{APPLIED, RULES, Setting, Update, patch};
use crate::engine::kubernetes::{
    Class, Facts, Kind, Node, PREFERRED, REQUIRED, Scheduling, Workload,
};
use crate::engine::placement::{Decision, Options, decide};
use crate::engine::policy::{self, Policy};
use crate::engine::yaml::Source;

const PLACED: [&str; 7] = [
    "nodeSelector",
    "tolerations",
    "schedulerName",
    "runtimeClassName",
    "overhead",
    "priorityClassName",
    "topologySpreadConstraints",
];

fn load(policy: &Value) -> Policy {
    let loaded = policy::load("test", &Source::new("test", policy.to_string().as_bytes()));
    loaded
        .expect("generated policies are valid")
        .into_iter()
        .map(|loaded| loaded.document)
        .collect()
}

fn as_workload<T>(object: &Value, look: impl FnOnce(&Workload) -> T) -> T {
    let kind = if object["kind"] == "Job" { Kind::Job } else { Kind::Pod };
    let (text, namespace) = (object.to_string(), object["metadata"]["namespace"].as_str());
    let view = serde_json::from_str(&text).expect("generated workloads are readable");
    look(&Workload::new(kind, namespace.unwrap_or_default(), view, &text).expect("and have a spec"))
}

fn decided<'p>(policy: &'p Policy, object: &Value, options: Options) -> Decision<'p> {
    as_workload(object, |workload| decide(policy, workload, &Facts::default(), options))
        .expect("no look-up")
}

fn admit(policy: &Policy, object: &Value) -> Value {
    let placed = decided(policy, object, Options::default()).placed;
    let mut after = object.clone();
    as_workload(object, |workload| patch(workload, &placed))
        .apply(&mut after)
        .expect("the patch applies");
    assert_eq!(scheduling(&after), placed, "the patch gives what was decided");
    after
}

fn scheduling(object: &Value) -> Scheduling {
    as_workload(object, |workload| workload.scheduling.clone())
}

fn template(object: &mut Value) -> &mut Value {
    if object["kind"] == "Job" { &mut object["spec"]["template"] } else { object }
}

/// The object without what podplacer may change.
fn the_rest(mut object: Value) -> Value {
    let pod = template(&mut object);
    let terms = json!({REQUIRED: null, PREFERRED: null});
    let ours = json!({
        "metadata": {"annotations": {RULES: null, APPLIED: null, "note": null, "other": null}},
        "spec": {"affinity": {"nodeAffinity": null, "podAffinity": terms, "podAntiAffinity": null}},
    });
    json_patch::merge(pod, &ours);
    for field in PLACED {
        pod["spec"][field] = Value::Null;
    }
    object
}

/// Every combination of two labels, each with any value or none, under two names.
fn all_nodes() -> impl Iterator<Item = (&'static str, Value)> {
    let values = || VALUES.map(Value::from).into_iter().chain([Value::Null]);
    let labels = values().flat_map(move |a| values().map(move |b| json!({KEYS[0]: a, KEYS[1]: b})));
    labels.flat_map(|labels| ["a", "b"].map(|name| (name, merged(json!({}), &labels))))
}

/// Whether the scheduler would let a Pod with `spec` onto the node with this `name` and `labels`.
/// This works on plain JSON, so that it shares no code with what is tested.
fn fits(spec: &Value, name: &str, labels: &Value) -> bool {
    let entries = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let holds = |requirement: &Value, actual: &Value| {
        let values = entries(&requirement["values"]);
        match requirement["operator"].as_str() {
            Some("In") => values.contains(actual),
            Some("NotIn") => !values.contains(actual),
            Some("Exists") => !actual.is_null(),
            Some("DoesNotExist") => actual.is_null(),
            Some("Gt") => !actual.is_null() && actual.as_str() > values[0].as_str(),
            _ => !actual.is_null() && actual.as_str() < values[0].as_str(),
        }
    };
    let term_holds = |term: &Value| {
        let label =
            |requirement: &Value| labels[requirement["key"].as_str().unwrap_or_default()].clone();
        entries(&term["matchExpressions"])
            .iter()
            .all(|requirement| holds(requirement, &label(requirement)))
            && entries(&term["matchFields"])
                .iter()
                .all(|requirement| holds(requirement, &name.into()))
    };
    let required =
        &spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    spec["nodeSelector"].as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
        && (required.is_null() || entries(&required["nodeSelectorTerms"]).iter().any(term_holds))
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn the_result_is_valid_and_nothing_else_changes(policy in generate::policy(), before in generate::workload()) {
        let mut after = admit(&load(&policy), &before);
        prop_assert_eq!(the_rest(after.clone()), the_rest(before.clone()));

        // The policy's own checks are the API server's, so the result must pass as a rule.
        let mut as_rule = template(&mut after)["spec"].clone();
        json_patch::merge(&mut as_rule, &json!({"containers": null, "os": null, "overhead": null, "hostNetwork": null}));
        as_rule = merged(as_rule, &json!({"affinity": {"podAffinity": {"novel": null}}}));
        load(&generate::policy_of(vec![as_rule]));
        let removes = policy.to_string().contains(r#""remove":"#);
        prop_assert!(removes || scheduling(&after).tolerations.len() >= scheduling(&before).tolerations.len());
    }

    #[test]
    fn a_second_pass_is_empty(policy in generate::policy(), before in generate::workload()) {
        let policy = load(&policy);
        let once = admit(&policy, &before);
        let again = decided(&policy, &once, Options::default()).placed;
        prop_assert!(as_workload(&once, |workload| patch(workload, &again)).is_empty());
    }

    #[test]
    fn undoing_the_record_restores_the_original(policy in generate::policy(), before in generate::workload()) {
        let undo = load(&json!({"version": 1, "rules": [{"name": "undo", "patchJobs": true}]}));
        prop_assert_eq!(admit(&undo, &admit(&load(&policy), &before)), before);
    }

    #[test]
    fn an_earlier_policy_leaves_no_trace(old in generate::policy(), new in generate::policy(), before in generate::workload()) {
        let (old, new) = (load(&old), load(&new));
        let direct = decided(&new, &before, Options::default());
        let later = decided(&new, &admit(&old, &before), Options::default());
        prop_assert_eq!(direct.denial().map(ToString::to_string), later.denial().map(ToString::to_string));
        let pods_only = before["kind"] == "Job" && direct.selection.applying.is_empty();
        if direct.denial().is_none() && !pods_only {
            prop_assert_eq!(Setting::only_in(&direct.placed, &later.placed), []);
            prop_assert_eq!(Setting::only_in(&later.placed, &direct.placed), []);
            prop_assert_eq!(direct.placed.annotations, later.placed.annotations);
        }
    }

    #[test]
    fn applying_the_manifest_again_changes_nothing(policy in generate::policy(), manifest in generate::workload()) {
        let stored = admit(&load(&policy), &manifest);
        for update in [&manifest, &stored] {
            let restored = as_workload(&stored, |old| as_workload(update, |new| Some(patch(new, &Update::mend(old, new, &Class::Trusted)?.result))));
            let mut updated = update.clone();
            restored.unwrap_or_default().apply(&mut updated).unwrap();
            prop_assert_eq!(&updated, &stored);
        }
    }

    #[test]
    fn the_index_agrees_with_a_scan_of_every_rule(policies in vec(generate::policy(), 4), workload in generate::workload()) {
        let rules = policies.iter().flat_map(|policy| policy["rules"].as_array().unwrap().clone());
        let whole = generate::policy_of(rules.collect());
        let policy = load(&whole);
        let [indexed, scanned] = [false, true].map(|trace| decided(&policy, &workload, Options { trace, ..Options::default() }));
        prop_assert_eq!(scanned.selection.verdicts.len(), policy.rules().count());
        let names = |decision: &Decision| decision.selection.rules().map(|rule| rule.name.clone()).collect::<Vec<_>>();
        prop_assert_eq!(names(&indexed), names(&scanned));
        prop_assert_eq!(&indexed.placed, &scanned.placed);

        // Every other document defines a controller that nothing matches, and so has an index of its own.
        let split = whole["rules"].as_array().unwrap().iter().enumerate().flat_map(|(place, rule)| {
            let unused = json!({"name": "unused", "components": [{"name": "a", "match": {"name": "none"}}]});
            load(&json!({"version": 1, "rules": [rule], "controllers": vec![unused; place % 2]})).documents().to_vec()
        });
        prop_assert_eq!(decided(&split.collect(), &workload, Options::default()).placed, scanned.placed);
    }

    #[test]
    fn without_a_conflict_a_node_fits_exactly_when_it_fits_the_workload_and_the_rules(
        rules in vec(generate::placement(&KEYS[..2]), 1..3),
        own in generate::placement(&KEYS[..2]),
    ) {
        let (policy, pod) = (load(&generate::policy_of(rules.clone())), json!({"spec": own}));
        prop_assume!(scheduling(&pod).pinned_to().is_none());
        let (decision, after) = (decided(&policy, &pod, Options::default()), admit(&policy, &pod));
        let about_nodes = |setting: &Setting| setting.constraint().is_some();
        let clash = decision.conflicts.iter().any(|conflict| about_nodes(&conflict.wanted))
            || decision.layers.lost.iter().any(|(lost, _)| {
                about_nodes(&lost.setting) && decision.layers.won.iter().all(|won| won.setting != lost.setting)
            });
        for (name, labels) in all_nodes() {
            let fits_all = rules.iter().chain([&own]).all(|spec| fits(spec, name, &labels));
            let fits_result = fits(&after["spec"], name, &labels);
            // A clash is only ever reported where no node could have suited everyone.
            prop_assert!(if clash { !fits_all } else { fits_all == fits_result }, "{name} {labels}");

            let node: Node = serde_json::from_value(json!({"metadata": {"name": name, "labels": labels}})).unwrap();
            prop_assert_eq!(node.fits(&decision.placed), fits_result);
        }
    }
}
