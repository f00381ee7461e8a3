//! Tolerations that open no reserved node, and entries for a group, on a cluster like EKS or GKE.

use serde_json::{Value, json};

use super::{claiming, enabled, run, tolerating, wait_for_refusal};
use crate::support::{Cluster, ENABLED, Object, Ran, Release, pod, yaml};

const POLICY: &str = "
version: 1
rules:
  - name: gpu
    match: {resource: nvidia.com/gpu}
    tolerations: [{key: nvidia.com/gpu, value: present, effect: NoSchedule}]
reservations:
  - name: gpus
    taint: nvidia.com/gpu
    allow: [{value: present, namespace: lab}, {value: '*', group: platform-admins}]
  - name: db
    taint: dedicated=database
    allow: [{value: data*, namespace: lab}, {value: '*', group: platform-admins}]
";

fn requesting(namespace: &str, gpus: &str) -> Value {
    let container = json!({"name": "main", "image": "train", "resources": {"limits": {"nvidia.com/gpu": gpus}}});
    pod(namespace, "train").with_pod_spec(json!({"containers": [container]}))
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_toleration_is_refused_only_if_it_opens_a_reserved_node() {
    let cluster = Cluster::start_with(&["--enable-admission-plugins=ExtendedResourceToleration"]);
    cluster.add_namespace("lab", ENABLED);
    cluster.add_namespace("shop", ENABLED);
    let release = Release::running(&cluster, &enabled().with(json!({"policy": POLICY})));
    release.wait_until_called_for("lab");
    wait_for_refusal(&cluster, &claiming("shop", "database"), "reservation db");

    let any_gpu = |rest| format!("{{key: nvidia.com/gpu, operator: Exists, {rest}}}");
    let with_own = |toleration: &str| json!({"tolerations": [yaml(toleration)]});
    let many = |count| vec!["{key: dedicated, value: database}"; count].join(",");
    for (workload, is_admitted) in [
        (requesting("lab", "1"), true),
        (requesting("shop", "1"), false),
        (requesting("lab", "1").with_pod_spec(with_own(&any_gpu("effect: NoSchedule"))), true),
        (requesting("lab", "1").with_pod_spec(with_own(&any_gpu("effect: NoExecute"))), false),
        (requesting("lab", "0").with_pod_spec(with_own(&any_gpu("effect: NoSchedule"))), false),
        (tolerating("lab", &any_gpu("effect: NoSchedule")), false),
        (tolerating("shop", &any_gpu("effect: PreferNoSchedule")), true),
        (tolerating("shop", "{operator: Exists, effect: PreferNoSchedule}"), true),
        (claiming("shop", "cache"), true),
        (claiming("lab", "database"), true),
        (tolerating("lab", "{key: dedicated, operator: Exists}"), true),
        (tolerating("shop", "{key: dedicated, operator: Exists}"), false),
        (tolerating("lab", "{operator: Exists}"), false),
        (tolerating("lab", &many(100)), true),
        (tolerating("lab", &many(101)), false),
    ] {
        let reply = cluster.api.dry_run(&workload);
        assert_eq!(reply.is_success(), is_admitted, "{workload}: {reply:?}");
        let files = [("policy.yaml", POLICY.to_owned()), ("pod.json", workload.to_string())];
        let explained = Ran::with_files("explain --policy policy.yaml -f pod.json -o json", &files);
        let report = explained.exits((!is_admitted).into()).json();
        if !is_admitted {
            let refusal = reply.refused();
            let (_, reason) = refusal.split_once("denied request: ").unwrap();
            assert!(report.text("/workloads/0/reason").contains(reason), "{reason}: {report}");
        }
    }

    let debugger = pod("shop", "node-debugger")
        .with_pod_spec(yaml("{nodeName: gpu, tolerations: [{operator: Exists}]}"));
    let create_as = |group: &str| {
        let mut kubectl =
            cluster.kubectl(&["create", "--dry-run=server", "--validate=false", "-f", "-"]);
        kubectl.args(["--as=someone", "--as-group=system:masters", &format!("--as-group={group}")]);
        Ran::with_input(&mut kubectl, debugger.to_string())
    };
    create_as("platform-admins").exits(0);
    assert!(create_as("platform").exits(1).stderr.contains("reservation gpus"));

    let two_values =
        POLICY.replace("{value: present, namespace", "{value: [present, a100], namespace");
    let warnings = run(&cluster, "check policy.yaml", &two_values).exits(0).warnings().join("\n");
    assert!(warnings.contains("will refuse the Pods that request `nvidia.com/gpu`"), "{warnings}");
    cluster.api.apply(&release.policy_config_map("podplacer-policy", &two_values));
    wait_for_refusal(&cluster, &requesting("lab", "1"), "[present, a100]");
}
