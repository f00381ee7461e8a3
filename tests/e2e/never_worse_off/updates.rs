//! Manifests that are applied twice, or that come back from a cluster.

use serde_json::{Value, json};

use super::classes::sandbox;
use super::generate::priority_class;
use super::{NAMESPACE, Rig, exported, pod_of, pod_with};
use crate::owners::idle_job;
use crate::support::{Object, job, labels, runtime_class, scenarios, yaml};

fn to_pool(pool: &str) -> String {
    let toleration = format!("{{key: dedicated, value: {pool}, effect: NoSchedule}}");
    format!("nodeSelector: {{pool: {pool}}}, tolerations: [{toleration}], schedulerName: {pool}")
}

pub fn run(rig: &Rig) {
    scenarios![
        an_operator_applies_its_pod_twice(rig),
        a_job_that_carries_an_older_record_applies_twice(rig),
        a_copy_applies_twice_however_its_rules_spell_an_operator(rig),
        a_pod_with_a_class_does_not_regain_the_tolerations_that_kubernetes_dropped(rig),
        a_copy_that_lacks_a_toleration_of_its_class_applies_twice(rig),
        a_copy_gets_back_two_tolerations_of_one_taint(rig),
        a_copy_that_the_first_release_gave_a_class_applies_twice(rig),
        a_copy_applies_twice_whatever_priority_spread_and_annotations_it_had(rig),
        a_restored_pod_keeps_what_its_owner_got_it(rig),
    ];
}

fn an_operator_applies_its_pod_twice(rig: &Rig) {
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount"});
    let owner = rig.api.create(&account.named("operator").within(NAMESPACE));
    let reviews = || rig.podplacer.count("decisions_total", "");
    for (name, spec) in [
        ("own-selector", "nodeSelector: {disk: ssd}"),
        ("own-toleration", "tolerations: [{key: own, operator: Exists}]"),
        ("neither", "{}"),
    ] {
        rig.load_rule("keep", &to_pool("old"));
        let manifest = pod_with(spec).named(name).owned_by(&owner);
        let created = rig.api.apply(&manifest);
        assert_eq!(created.node_selector()["pool"], "old");
        rig.load_rule("keep", &to_pool("new"));
        assert_eq!(rig.api.apply(&manifest.labelled("again=true"))["spec"], created["spec"]);

        let before = reviews();
        for ordinary in [
            "metadata: {labels: {ready: 'true'}, annotations: {seen: 'true'}}",
            "metadata: {finalizers: [example.com/hold]}",
            "metadata: {finalizers: null}",
            "spec: {activeDeadlineSeconds: 600}",
        ] {
            rig.api.patch(&created.path(), &yaml(ordinary));
        }
        assert_eq!(reviews(), before, "an ordinary update of {name} called the webhook");
    }
}

fn a_job_that_carries_an_older_record_applies_twice(rig: &Rig) {
    rig.load_rule("keep", &to_pool("old"));
    let own = yaml("nodeSelector: {disk: ssd}");
    let manifest = exported(&rig.cluster.admits(&job(NAMESPACE, "kept").with_pod_spec(own)));
    let manifest = manifest.with(json!({"metadata": {"labels": null}}));
    let skipping = "- {name: it, skip: true}".to_owned();
    let placing = format!("- {{name: it, {}}}", to_pool("new"));
    for (name, rules, selector) in
        [("moved", placing, "disk=ssd,pool=new"), ("freed", skipping, "disk=ssd")]
    {
        rig.load(&rules);
        let manifest = manifest.clone().named(name);
        let created = rig.api.apply(&manifest);
        assert_eq!(created.node_selector(), &labels(selector));
        assert_eq!(rig.api.apply(&manifest.labelled("again=true"))["spec"], created["spec"]);
    }
}

fn a_copy_applies_twice_however_its_rules_spell_an_operator(rig: &Rig) {
    rig.load_rule("keep", "tolerations: [{key: a}, {key: b}]");
    let copy = exported(&rig.cluster.admits(&pod_with("{}").named("respelt")));
    rig.load_rule(
        "keep",
        "tolerations: [{key: b, operator: Equal}, {key: a, operator: Equal}, {key: c}]",
    );
    let created = rig.api.apply(&copy);
    assert_eq!(rig.api.apply(&copy.labelled("again=true"))["spec"], created["spec"]);

    // Another policy's rule may have spelt it otherwise in the copy.
    let mut respelt = exported(&created);
    respelt["spec"]["tolerations"][4]["operator"] = "Equal".into();
    assert_eq!(rig.api.apply(&respelt)["spec"], created["spec"]);
}

/// From a Pod with a runtime class, it drops each toleration that another covers.
fn a_pod_with_a_class_does_not_regain_the_tolerations_that_kubernetes_dropped(rig: &Rig) {
    rig.api.create(&runtime_class("kata", "scheduling: {nodeSelector: {pool: kata}}"));
    rig.load_rule(
        "override",
        "runtimeClassName: kata, tolerations: [{key: drain, operator: Exists}]",
    );
    let brief =
        |value| format!("{{key: drain, value: {value}, effect: NoExecute, tolerationSeconds: 5}}");
    let manifest =
        pod_with(&format!("tolerations: [{}, {}]", brief("a"), brief("b"))).named("pruned");
    let created = rig.api.apply(&manifest);
    assert!(
        created.tolerations().iter().all(|toleration| toleration["tolerationSeconds"] != 5),
        "{created}"
    );
    assert_eq!(rig.api.apply(&manifest.labelled("again=true"))["spec"], created["spec"]);
}

/// A rule's wider one had made Kubernetes drop it.
fn a_copy_that_lacks_a_toleration_of_its_class_applies_twice(rig: &Rig) {
    rig.api
        .create(&runtime_class("gvisor", "scheduling: {tolerations: [{key: sandbox, value: a}]}"));
    rig.load_rule("keep", "tolerations: [{key: sandbox, operator: Exists}]");
    let copy =
        exported(&rig.cluster.admits(&pod_with("runtimeClassName: gvisor").named("lacking")));
    rig.load_rule("keep", "nodeSelector: {disk: ssd}");
    let created = rig.api.apply(&copy);
    assert_ne!(created.tolerations(), copy.tolerations());
    assert_eq!(rig.api.apply(&copy.labelled("again=true"))["spec"], created["spec"]);
}

fn a_copy_gets_back_two_tolerations_of_one_taint(rig: &Rig) {
    rig.api.create(&runtime_class("pruning", "scheduling: {}"));
    rig.load_rule(
        "keep",
        "runtimeClassName: pruning, tolerations: [{operator: Exists, effect: NoExecute}]",
    );
    let copy = exported(&rig.cluster.admits(&pod_with("{}").named("twofold")));
    let taint = "key: drain, value: a, effect: NoExecute";
    rig.load(&format!(
        "- {{name: it, tolerations: [{{{taint}, operator: Equal, tolerationSeconds: 10}}, {{{taint}}}]}}"
    ));
    let created = rig.api.apply(&copy);
    assert_eq!(
        created.tolerations().iter().filter(|toleration| toleration["key"] == "drain").count(),
        2
    );
    assert_eq!(rig.api.apply(&copy.labelled("again=true"))["spec"], created["spec"]);
}

/// Its record does not list what Kubernetes added for the class.
fn a_copy_that_the_first_release_gave_a_class_applies_twice(rig: &Rig) {
    rig.api.create(&sandbox("early", "10m"));
    let record = r#"{"version":1,"scalars":{"runtimeClassName":{"set":"early"}}}"#;
    let annotations = json!({"podplacer.io/rules": "it", "podplacer.io/applied": record});
    let pod =
        pod_with("runtimeClassName: early").with(json!({"metadata": {"annotations": annotations}}));
    rig.load_rule("keep", "nodeSelector: {disk: ssd}");
    let copy =
        exported(&rig.cluster.admits(&pod.within("default"))).within(NAMESPACE).named("early");
    let created = rig.api.apply(&copy);
    assert_eq!(created.node_selector(), &labels("disk=ssd"));
    assert!(
        created.tolerations().iter().all(|toleration| toleration["key"] != "sandbox"),
        "{created}"
    );
    assert_eq!(rig.api.apply(&copy.labelled("again=true"))["spec"], created["spec"]);
}

fn a_copy_applies_twice_whatever_priority_spread_and_annotations_it_had(rig: &Rig) {
    rig.api.create(&priority_class("high").with(json!({"value": 9, "preemptionPolicy": "Never"})));
    let spread = |fields| {
        let slot = "topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {}";
        format!("topologySpreadConstraints: [{{{slot}, {fields}}}]")
    };
    let (idle, high) = ("match: {namespace: other}, schedulerName: s", "priorityClassName: high");
    let changes = [
        (high, idle),
        (idle, high),
        (&spread("maxSkew: 2"), &spread("maxSkew: 1, minDomains: 2")),
        ("annotations: {note: a}", "schedulerName: default-scheduler"),
    ];
    for (number, (earlier, later)) in changes.into_iter().enumerate() {
        rig.load_rule("keep", earlier);
        let copies = [
            exported(&rig.cluster.admits(&pod_with("{}"))),
            exported(&rig.cluster.admits(&job(NAMESPACE, "job")))
                .with(json!({"metadata": {"labels": null}})),
        ];
        rig.load_rule("keep", later);
        for copy in copies.map(|copy| copy.named(&format!("changed-{number}"))) {
            let created = rig.api.apply(&copy);
            assert_eq!(rig.api.apply(&copy.labelled("again=true"))["spec"], created["spec"]);
        }
    }
}

fn a_restored_pod_keeps_what_its_owner_got_it(rig: &Rig) {
    let rules = |pool| {
        format!(
            "- {{name: nightly, match: {{owner: {{selector: nightly}}}}, nodeSelector: {{pool: {pool}}}}}"
        )
    };
    let owner = idle_job(rig.cluster, NAMESPACE, "report", "nightly=true");
    rig.load(&rules("old"));
    let restored = exported(&rig.cluster.admits(&pod_of(&owner)));
    assert_eq!(rig.cluster.admits(&restored).node_selector()["pool"], "old");

    rig.load(&rules("new"));
    assert_eq!(rig.cluster.admits(&restored).node_selector()["pool"], "new");
    assert_eq!(rig.cluster.admits(&pod_with("{}")).node_selector(), &Value::Null);
}
