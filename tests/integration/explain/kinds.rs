//! Which Pod each kind is taken for, and the manifests as a stand-in for the cluster.

use serde_json::{Value, json};

use super::{explain, report, stream};
use crate::support::{ENABLED, Object, cron_job, deployment, job, labels, pod, yaml};

fn placed(rules: &str, objects: &[Value]) -> Vec<Value> {
    let ran = explain(rules, stream(objects), &["-o", "yaml"]);
    serde_saphyr::from_multiple(&ran.exits(0).stdout).expect("YAML documents")
}

fn of_kind(api_version: &str, kind: &str) -> Value {
    deployment("apps", "web").with(json!({"apiVersion": api_version, "kind": kind}))
}

#[test]
fn a_template_is_judged_with_the_owners_and_labels_that_its_pod_will_have() {
    let job_labels = json!({"spec": {"jobTemplate": {"metadata": {"labels": {"team": "a"}}}}});
    for (object, matcher) in [
        (deployment("apps", "web"), "owner: {kind: Deployment, name: web}"),
        (deployment("apps", "web"), "owner: {kind: ReplicaSet, name: web-*, selector: app=web}"),
        (of_kind("apps/v1", "StatefulSet"), "podSelector: apps.kubernetes.io/pod-index=0"),
        (of_kind("acme.example/v1", "Job"), "owner: {kind: Job}, podSelector: '!job-name'"),
        (job("apps", "once").labelled("team=a"), "owner: {selector: team=a}"),
        (job("apps", "once"), "podSelector: 'job-name=once'"),
        (cron_job("apps", "often"), "owner: {kind: CronJob, name: often}"),
        (cron_job("apps", "often").with(job_labels), "owner: {kind: Job, selector: team=a}"),
    ] {
        let rules = format!("[{{name: a, match: {{{matcher}}}, nodeSelector: {{pool: a}}}}]");
        let after = placed(&rules, &[object.clone(), pod("apps", "bare")]);
        assert_eq!(after[1], pod("apps", "bare"), "{matcher}");
        assert_eq!(after[0].applied_rules(), "a", "{matcher}");
        assert_eq!(after[0].node_selector(), &labels("pool=a"));
        assert_eq!(after[0]["metadata"], object["metadata"]);
        assert_eq!(placed(&rules, &after), after, "a second pass changes nothing");
    }
}

#[test]
fn a_template_is_found_wherever_its_kind_keeps_it() {
    let template = json!({"spec": {"containers": [{"name": "main"}]}});
    for (api_version, kind, pointer, matcher) in [
        ("v1", "PodTemplate", "/template", "except: {owner: {kind: '*'}}"),
        (
            "keda.sh/v1alpha1",
            "ScaledJob",
            "/spec/jobTargetRef/template",
            "match: {owner: {kind: Job}}",
        ),
        (
            "keda.sh/v1alpha1",
            "ScaledJob",
            "/spec/jobTargetRef/template",
            "match: {owner: {name: web}}",
        ),
        ("acme.example/v1", "Farm", "/spec/workers/podTemplate", "match: {owner: {kind: Farm}}"),
    ] {
        let body = pointer.rsplit('/').filter(|key| !key.is_empty());
        let body = body.fold(template.clone(), |inner, key| json!({key: inner}));
        let object = body.with(json!({"apiVersion": api_version, "kind": kind})).named("web");
        let rules = format!("[{{name: a, {matcher}, nodeSelector: {{pool: a}}}}]");
        let after = &placed(&rules, &[object])[0];
        assert_eq!(after.text(&format!("{pointer}/spec/nodeSelector/pool")), "a", "{after}");
    }
}

#[test]
fn a_job_that_is_not_patched_still_shows_where_its_pods_go() {
    let rules = "[{name: a, nodeSelector: {pool: a}, patchJobs: false}]";
    let job = [job("apps", "once")];
    assert_eq!(placed(rules, &job), job);
    let report = report(rules, &job);
    assert_eq!(report["placement"], yaml("nodeSelector: {pool: a}"));
    assert_eq!(report["reason"], "only this Job's Pods are placed");
}

#[test]
fn other_kinds_and_daemon_sets_pass_through() {
    let objects = [
        json!({"apiVersion": "v1", "kind": "Service", "spec": {"ports": [{"port": 80}]}}),
        json!({"apiVersion": "build.openshift.io/v1", "kind": "Build", "spec": {}}),
        json!({"apiVersion": "acme.example/v1", "kind": "Mail", "spec": {"template": "Hello"}}),
        json!({"apiVersion": "acme.example/v1", "kind": "Policy", "rules": [job("", "pattern")]}),
        json!({"apiVersion": "acme.example/v1", "kind": "AllowList", "spec": {}}),
        of_kind("apps/v1", "DaemonSet"),
    ];
    assert_eq!(placed("[{name: a, nodeSelector: {pool: a}}]", &objects), objects);
}

#[test]
fn the_namespace_flag_is_for_objects_that_name_none() {
    let nowhere = pod("", "a").with(json!({"metadata": {"namespace": null}}));
    let input = stream(&[nowhere, pod("apps", "b")]);
    for (flags, expected) in [(&["-ojson"][..], "default"), (&["-oJSON", "-n", "ci"], "ci")] {
        let all = explain("[]", &input, flags).json();
        assert_eq!(all["workloads"][0]["namespace"], expected);
        assert_eq!(all["workloads"][1]["namespace"], "apps");
    }
}

#[test]
fn look_ups_are_answered_from_the_manifests_or_reported_missing() {
    let rules = "
- {name: team, match: {namespaceSelector: team=a}, inheritFrom: {namespaceAnnotations: true}}
- {name: owned, match: {owner: {kind: CronJob}}, inheritFrom: {deployment: ops/lead}}
- {name: named, match: {namespaceSelector: kubernetes.io/metadata.name=apps}, schedulerName: s}";
    let annotation = json!({"scheduler.alpha.kubernetes.io/node-selector": "zone=b"});
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace"}).named("apps");
    let namespace = namespace
        .labelled(&format!("team=a,{ENABLED}"))
        .with(json!({"metadata": {"annotations": annotation}}));
    let uid = json!({"metadata": {"uid": "1"}});
    let owner =
        job("apps", "often-1").owned_by(&cron_job("apps", "often").with(uid.clone())).with(uid);
    let lead = deployment("ops", "lead").with_pod_spec(json!({"nodeSelector": {"pool": "ops"}}));
    let objects = [pod("apps", "web").owned_by(&owner), owner, namespace, lead];

    let complete = report(rules, &objects);
    let expected = yaml("{nodeSelector: {zone: b, pool: ops}, schedulerName: s}");
    assert_eq!((&complete["placement"], &complete["warnings"]), (&expected, &json!([])));

    for (position, name) in
        [(1, "Job apps/often-1"), (2, "Namespace apps"), (3, "Deployment ops/lead")]
    {
        let mut fewer = objects.to_vec();
        fewer.remove(position);
        let report = report(rules, &fewer);
        let [warning] = report.items("/warnings") else { panic!("{report}") };
        assert!(warning.text("").starts_with(&format!("{name} is not among the manifests")));
        assert_eq!(report["placement"]["schedulerName"], "s");
    }
}
