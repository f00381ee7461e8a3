//! Priority, spread, Pod affinity, annotations and `remove`.

use serde_json::{Value, json};

use super::records::updated;
use super::{job_with, pod_with, under};
use crate::support::{Object, Ran, Webhook, policy, yaml};

const ZONES: &str = "topologyKey: zone, whenUnsatisfiable: ScheduleAnyway";

fn rule(fields: &str) -> Webhook {
    under(&format!("- {{name: r, {fields}}}"))
}

fn spread(constraints: &[&str]) -> String {
    format!("topologySpreadConstraints: [{{{}}}]", constraints.join("}, {"))
}

fn apart(terms: &str) -> String {
    format!(
        "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{terms}]}}}}"
    )
}

fn annotated(object: Value, annotations: &str) -> Value {
    object.with(json!({"metadata": {"annotations": yaml(annotations)}}))
}

#[test]
fn a_new_priority_class_leaves_its_values_for_kubernetes_to_work_out() {
    let own = || pod_with("{priorityClassName: low, priority: 1, preemptionPolicy: Never}");
    rule("priorityClassName: high").given(own()).is_left_alone().with_warning(
        "rule r does not set priorityClassName high, because the workload has priorityClassName low",
    );
    let webhook = rule("priorityClassName: high, onConflict: override");
    let placed = webhook
        .given(own())
        .gets("{priorityClassName: high, priority: null, preemptionPolicy: null}")
        .after();
    let stored = placed.with_pod_spec(yaml("priority: 9"));
    webhook.given(stored.clone()).is_left_alone();
    under("[]").given(stored.clone()).gets("{priorityClassName: low, priority: null}");
    assert_eq!(updated(&webhook, &stored, &own()), stored);
}

#[test]
fn a_spread_constraint_takes_the_slot_of_its_key_and_manner() {
    let (one, two) = (
        format!("{ZONES}, maxSkew: 1, labelSelector: {{}}"),
        format!("{ZONES}, maxSkew: 2, labelSelector: {{}}"),
    );
    let hard = one.replace("ScheduleAnyway", "DoNotSchedule, nodeTaintsPolicy: Honor");
    let rules = |later: &str| {
        under(&format!("- {{name: a, {}}}\n- {{name: b, {later}}}", spread(&[&one, &hard])))
    };
    rules(&spread(&[&two])).given(pod_with("{}")).gets(&spread(&[&hard, &two]));
    rules("replace: [topologySpreadConstraints]").given(pod_with("{}")).is_left_alone();

    let own = || pod_with(&spread(&[&one, &hard]));
    rule(&spread(&[&one])).given(own()).is_left_alone().without_warning();
    rule(&spread(&[&two])).given(own()).is_left_alone().with_warning(
        "rule r does not set spread by zone of Pods {} (maxSkew 2, ScheduleAnyway), because the workload has spread by zone of Pods {} (maxSkew 1, ScheduleAnyway)",
    );
    rule(&format!("onConflict: override, {}", spread(&[&two])))
        .given(own())
        .gets(&spread(&[&two, &hard]));
}

#[test]
fn a_term_with_no_selector_means_the_siblings() {
    let webhook = rule(&format!("schedulerName: s, {}", apart("{topologyKey: host}")));
    let own = "statefulset.kubernetes.io/pod-name=db-0,apps.kubernetes.io/pod-index=0,batch.kubernetes.io/job-completion-index=0";
    let among = |labels: &str| {
        format!(
            "{{schedulerName: s, {}}}",
            apart(&format!("{{topologyKey: host, labelSelector: {{matchLabels: {labels}}}}}"))
        )
    };
    webhook.given(pod_with("{}").labelled(own).labelled("app=db")).gets(&among("{app: db}"));
    webhook.given(pod_with("{}").labelled(own)).gets("schedulerName: s").without_warning();
    webhook
        .given(job_with("{}"))
        .gets(&among("{job-name: once, batch.kubernetes.io/job-name: once}"));
    let unnamed = job_with("{}").with(json!({"metadata": {"name": null, "generateName": "once-"}}));
    webhook.given(unnamed).gets("schedulerName: s");
}

#[test]
fn a_pods_labels_are_not_multiplied_by_the_terms_for_its_siblings() {
    let terms: Vec<_> = (0..256).map(|n| format!("{{topologyKey: k{n}}}")).collect();
    let labels: Vec<_> = (0..1000).map(|n| format!("k{n}=v")).collect();
    rule(&format!("schedulerName: s, {}", apart(&terms.join(", "))))
        .given(pod_with("{}").labelled(&labels.join(",")))
        .gets("schedulerName: s")
        .with_warning("rule r sets no term for the Pod's siblings: the Pod has too many labels");
}

#[test]
fn pod_affinity_terms_are_appended_each_once() {
    let (a, b) = ("{topologyKey: a, labelSelector: {}}", "{topologyKey: b, labelSelector: {}}");
    let rules =
        |later: &str| under(&format!("- {{name: x, {}}}\n- {{name: y, {later}}}", apart(b)));
    rules(&apart(&format!("{a}, {b}")))
        .given(pod_with(&apart(a)))
        .gets(&apart(&format!("{a}, {b}")));
    for field in ["affinity", "podAntiAffinity", "affinity.podAntiAffinity"] {
        rules(&format!("replace: [{field}]")).given(pod_with("{}")).is_left_alone();
    }
    rules("replace: [nodeAffinity, podAffinity]").given(pod_with("{}")).gets(&apart(b));
    rule(&apart(a))
        .given(pod_with(&apart(a).replace("podAntiAffinity", "podAffinity")))
        .with_warning("the Pod cannot be scheduled: no node can satisfy both it and rule r");
}

#[test]
fn a_term_that_kubernetes_has_rewritten_is_still_ours() {
    let sent = "{topologyKey: a, matchLabelKeys: [app], labelSelector: {}}";
    let rewritten =
        sent.replace("{}", "{matchExpressions: [{key: app, operator: In, values: [web]}]}");
    let (webhook, manifest) = (rule(&apart(sent)), pod_with("{}").labelled("app=web"));
    let stored = webhook.admit(&manifest).with_pod_spec(yaml(&apart(&rewritten)));
    // A copy would be rewritten once more, and then refused for naming the key twice.
    webhook.given(stored.clone()).gets(&apart(sent));
    assert_eq!(under("[]").admit(&stored), manifest);
    assert_eq!(updated(&webhook, &stored, &manifest), stored);
}

#[test]
fn a_term_whose_keys_kubernetes_has_dropped_is_still_ours() {
    let [bare, other] =
        ["a", "b"].map(|key| format!("{{topologyKey: {key}, labelSelector: {{}}}}"));
    let keyed = |term: &str| term.replace("{}", "{}, mismatchLabelKeys: [app]");
    let webhook = rule(&apart(&keyed(&bare)));
    for own in [&bare, &other] {
        let manifest = pod_with(&apart(own));
        let whole = webhook.admit(&manifest);
        let stored = whole.clone().with_pod_spec(yaml(&apart(&format!("{own}, {bare}"))));
        assert_eq!(webhook.admit(&stored), whole);
        for stored in [&stored, &whole] {
            assert_eq!(under("[]").admit(stored), manifest);
            assert_eq!(&updated(&webhook, stored, &manifest), stored);
        }
    }

    // Where Kubernetes keeps keys, to add or remove some is an edit, which it must get to see.
    let stored = webhook.admit(&pod_with(&apart(&bare)));
    for terms in [keyed(&bare), format!("{bare}, {bare}")] {
        let edited = stored.clone().with_pod_spec(yaml(&apart(&terms)));
        assert_eq!(updated(&webhook, &stored, &edited), edited);
    }

    // The workload's own keys stay as sent, since a newer Kubernetes must see them as an edit.
    let manifest = pod_with(&apart(&keyed(&other)));
    let with =
        |own| webhook.admit(&manifest).with_pod_spec(yaml(&apart(&format!("{own}, {bare}"))));
    assert_eq!(updated(&webhook, &with(other.clone()), &manifest), with(keyed(&other)));
}

#[test]
fn an_overridden_constraint_survives_a_client_that_merges_its_fields() {
    let (own, ours) = (
        format!("{ZONES}, maxSkew: 1, labelSelector: {{matchLabels: {{a: b}}}}"),
        format!(
            "{ZONES}, maxSkew: 2, nodeTaintsPolicy: Honor, labelSelector: {{matchLabels: {{c: d}}}}"
        ),
    );
    let webhook = rule(&format!("onConflict: override, {}", spread(&[&ours])));
    let stored = webhook.admit(&job_with(&spread(&[&own])));
    let after = |constraint: &str| {
        updated(&webhook, &stored, &stored.clone().with_pod_spec(yaml(&spread(&[constraint]))))
    };
    let by_field = format!("{own}, nodeTaintsPolicy: Honor");
    for sent in [&own, &by_field, &by_field.replace("a: b", "a: b, c: d")] {
        assert_eq!(after(sent), stored, "{sent}");
    }
    assert_ne!(after(&own.replace("maxSkew: 1", "maxSkew: 5")), stored);
}

#[test]
fn annotations_layer_and_conflict_by_key() {
    let rules = |manner| {
        under(&format!(
            "- {{name: a, annotations: {{x: a, y/z: a}}}}\n- {{name: b, annotations: {{x: b}}, onConflict: {manner}}}"
        ))
    };
    let values = |pod: Value| {
        ["x", "y~1z"].map(|key| pod.text(&format!("/metadata/annotations/{key}")).to_owned())
    };
    let own = || annotated(pod_with("{}"), "x: own");
    assert_eq!(values(rules("keep").given(pod_with("{}")).after()), ["b", "a"]);
    assert_eq!(values(rules("keep").given(own()).after()), ["own", "a"]);
    rules("deny")
        .given(own())
        .is_denied("rule b insists on annotation x=b, but the workload has annotation x=own");
    let overridden = rules("override").given(own()).after();
    assert_eq!(under("[]").admit(&overridden), own());

    let full = annotated(pod_with("{}"), &format!("n: {}", "x".repeat((256 << 10) - 2)));
    assert!(
        rules("keep")
            .given(full)
            .is_left_alone()
            .response
            .text("/warnings/0")
            .contains("too large")
    );
}

#[test]
fn an_annotation_can_be_taken_off_a_pod_and_not_off_a_running_jobs_template() {
    let webhook = rule("annotations: {x: ours}");
    let (manifest, off) = (pod_with("{}"), json!({"metadata": {"annotations": {"x": null}}}));
    let stored = webhook.admit(&manifest);
    assert_eq!(updated(&webhook, &stored, &manifest), stored);
    assert_eq!(
        updated(&webhook, &stored, &stored.clone().with(off.clone())),
        stored.clone().with(off.clone())
    );
    let job = webhook.admit(&job_with("{}"));
    assert_eq!(updated(&webhook, &job, &job.clone().with(json!({"spec": {"template": off}}))), job);
}

#[test]
fn removed_entries_go_before_the_merge_and_come_back_with_the_rule_gone() {
    let default = "{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}";
    let own = pod_with(&format!(
        "{{nodeSelector: {{pool: own, role/a: '', disk: ssd}}, tolerations: [{{key: a}}, {default}, {{operator: Exists}}]}}"
    ));
    let removing = "onConflict: deny, remove: {nodeSelector: [pool, role/*], tolerations: '*'}, nodeSelector: {pool: ours}, tolerations: [{key: b}]";
    let webhook = rule(removing);
    let case = webhook.given(own.clone());
    case.gets(&format!(
        "{{nodeSelector: {{pool: ours, disk: ssd}}, tolerations: [{default}, {{key: b}}]}}"
    ))
    .without_warning();
    assert_eq!(under("[]").admit(&case.after()), own);
    assert_eq!(updated(&webhook, &case.after(), &own), case.after());
    under("- {name: a, remove: {nodeSelector: disk}}\n- {name: b, replace: [remove]}")
        .given(own)
        .is_left_alone();
}

#[test]
fn remove_takes_only_what_can_match_a_key() {
    for (keys, message) in [
        ("pool=web", "`pool=web` can match no key"),
        ("'!pool'", "`!pool` can match no key"),
        ("''", "can match no key"),
        ("{pool: web}", "expected a name or a list of names"),
    ] {
        let rules = policy(&format!("- {{name: r, remove: {{nodeSelector: {keys}}}}}"));
        let errors = Ran::with_files("check -", &[("-", rules)]).exits(1).stderr;
        assert!(errors.contains(message), "{errors}");
    }
}

#[test]
fn the_new_match_fields_look_at_the_workloads_own() {
    let matches = |condition: &str, workload: Value| {
        let rules = format!(
            "- {{name: all, nodeSelector: {{ours: x}}, annotations: {{ours: x}}, priorityClassName: ours}}\n- {{name: r, match: {{{condition}}}, schedulerName: s}}"
        );
        under(&rules).given(workload).after().applied_rules() == "all,r"
    };
    let plain = || pod_with("{}");
    let generated = plain().with(json!({"metadata": {"name": null, "generateName": "web-1-"}}));
    let image = |name: &str| pod_with(&format!("containers: [{{name: c, image: '{name}'}}]"));
    for (condition, matching, other) in [
        ("name: web", plain(), generated.clone()),
        ("name: web-1-", generated, plain()),
        ("name: once-", job_with("{}"), job_with("{}").named("twice")),
        (
            "annotations: {a: 'x, *', b: ''}",
            annotated(plain(), "{a: 'x, y', b: ''}"),
            annotated(plain(), "a: 'x, y'"),
        ),
        ("annotations: {ours: '*'}", annotated(plain(), "ours: y"), plain()),
        ("nodeSelector: '!ours'", plain(), pod_with("nodeSelector: {ours: x}")),
        (
            "selectsNodes: false",
            pod_with("nodeSelector: {kubernetes.io/arch: arm64}"),
            pod_with(&super::affinity::requiring("[[zone Exists]]")),
        ),
        ("selectsNodes: true", pod_with("nodeSelector: {disk: ssd}"), plain()),
        ("priorityClassName: '*'", pod_with("priorityClassName: own"), plain()),
        ("hostNetwork: true", pod_with("hostNetwork: true"), plain()),
        ("hostNetwork: false", plain(), pod_with("hostNetwork: true")),
        ("image: docker.io/library/mysql:5.7", image("mysql:5.7"), image("quay.io/mysql:5.7")),
        ("image: docker.io/*", image("bitnami/redis"), image("localhost:5000/redis")),
        ("image: '*library*'", image("docker.io/library/mysql"), image("mysql")),
    ] {
        assert!(matches(condition, matching) && !matches(condition, other), "{condition}");
    }
}

#[test]
fn any_entry_of_except_leaves_a_workload_out() {
    let webhook =
        rule("except: [{namespace: other}, {name: tmp-*, hostNetwork: false}], schedulerName: s");
    webhook.given(pod_with("{}").within("other")).is_left_alone();
    webhook.given(pod_with("{}").named("tmp-1")).is_left_alone();
    webhook.given(pod_with("hostNetwork: true").named("tmp-1")).gets("schedulerName: s");
}
