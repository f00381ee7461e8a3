//! The warnings that the API server gives of reservations, from a generated policy.

use serde_json::{Value, json};

use super::{
    MORE_RESERVATIONS, assert_no_warning, assert_one_warning, each_kind, marked, tolerating,
    wait_for_warning, warnings,
};
use crate::support::{
    Cluster, Object, Ran, Release, code_block_under, deployment, pod, runtime_class, stateful_set,
    stdout_of, wait_until, yaml,
};

const BY_THE_API_SERVER: &str = "with binding 'podplacer-reservations-warn': the Pods of";

pub fn every_namespace_is_warned_once(cluster: &Cluster) {
    for namespace in ["plain", "shop"] {
        let refusal =
            cluster.api.dry_run(&tolerating(pod(namespace, "web"), "dedicated")).refused();
        let (_, reason) = refusal.split_once("denied request: ").expect("a policy refused it");
        for workload in each_kind(namespace) {
            let start = format!("{BY_THE_API_SERVER} {} web will", workload.text("/kind"));
            let claiming = |key| tolerating(workload.clone(), key);
            assert_one_warning(
                cluster,
                &claiming("dedicated"),
                &format!("{start} be refused: {reason}"),
            );
            let audited = format!("{start} get a warning: audit: reservation trial");
            assert_one_warning(cluster, &claiming("trial"), &audited);
            assert_no_warning(cluster, &claiming("free"));
        }
        let pinned = deployment(namespace, "web").with_pod_spec(yaml("nodeName: one"));
        let all = warnings(cluster, &pinned);
        assert_eq!(all.len(), 3, "one for each reservation: {all:?}");
        assert!(all.iter().all(|warning| warning.contains("may not set nodeName")), "{all:?}");
    }
    let allowed = yaml("tolerations: [{key: dedicated, value: shop}]");
    assert_no_warning(cluster, &deployment("shop", "web").with_pod_spec(allowed));
    for namespace in ["west", "kube-system"] {
        assert_no_warning(cluster, &tolerating(deployment(namespace, "web"), "dedicated"));
    }

    let stored = cluster.api.create(&tolerating(stateful_set("plain", "kept"), "dedicated"));
    let count = |edit: &Value| cluster.api.try_patch(&stored.path(), edit).warnings.len();
    assert_eq!(count(&yaml("spec: {replicas: 2}")), 0);
    assert_eq!(count(&marked(json!({}), "edited")), 1);
    cluster.api.delete(&stored.path());
}

/// The administrator's group may have this toleration, but the controller that makes the Pods may not.
pub fn a_toleration_that_a_rule_removes_gives_no_warning(cluster: &Cluster) {
    let legacy = |namespace| tolerating(deployment(namespace, "web"), "legacy");
    assert_no_warning(cluster, &marked(legacy("shop"), "tidy"));
    let untidy = "podplacer: the Pods of Deployment web will be refused: reservation legacy";
    assert_one_warning(cluster, &legacy("shop"), untidy);
    // No rule reaches these Pods.
    for unplaced in [legacy("plain"), legacy("shop").with(json!({"kind": "DaemonSet"}))] {
        assert_one_warning(cluster, &marked(unplaced, "tidy"), BY_THE_API_SERVER);
    }
}

pub fn a_runtime_classs_toleration_is_warned_of(cluster: &Cluster) {
    let scheduling = "scheduling: {tolerations: [{key: dedicated, value: vm}]}";
    cluster.api.create(&runtime_class("vm", scheduling));
    for workload in each_kind("shop") {
        let words = "will be refused: reservation pools: namespace shop may not have the toleration dedicated=vm";
        wait_for_warning(cluster, &workload.with_pod_spec(yaml("runtimeClassName: vm")), words);
    }
}

pub fn a_rollout_needs_no_warnings_and_they_catch_up(release: &Release) {
    let cluster = release.cluster;
    let role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/podplacer-reservations";
    let rules = cluster.api.get(role)["rules"].take();
    cluster.api.patch(role, &json!({"rules": yaml(&rules.to_string().replace("-warn", "-other"))}));
    release.apply_policy("more", &format!("{MORE_RESERVATIONS}  - {{name: late, taint: late}}"));
    let current =
        |feature| release.count("generated_policy_current", &format!("feature={feature}"));
    release.replica().wait_for_log(|line| line["message"] == "warnings not updated");
    wait_until("the edit is enforced", || {
        !cluster.api.dry_run(&tolerating(pod("plain", "web"), "late")).is_success()
            && current("reservations") == 1
    });
    assert_eq!(current("warnings"), 0);

    cluster.api.patch(role, &json!({"rules": rules}));
    wait_for_warning(cluster, &tolerating(deployment("plain", "web"), "late"), "reservation late");
    wait_until("the warnings are current", || current("warnings") == 1);
}

pub fn the_off_switch_ends_the_warnings_and_an_export_has_them(cluster: &Cluster) {
    let claiming = tolerating(deployment("plain", "web"), "legacy");
    assert_one_warning(cluster, &claiming, "will be refused: reservation legacy");
    let switch = code_block_under("docs/operations.md", "Turn it off", "sh");
    stdout_of(&mut cluster.kubectl(&switch.split_whitespace().skip(1).collect::<Vec<_>>()));
    let policy = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies/podplacer-reservations-warn";
    wait_until("the warnings end", || {
        let binding = policy.replace("policies", "policybindings");
        cluster.api.find(policy).or(cluster.api.find(&binding)).is_none()
            && warnings(cluster, &claiming).is_empty()
    });

    let exported = Ran::with_files("export policy.yaml", &[("policy.yaml", MORE_RESERVATIONS)]);
    let mut apply = cluster.kubectl(&["apply", "--server-side", "--force-conflicts", "-f", "-"]);
    Ran::with_input(&mut apply, exported.exits(0).stdout).exits(0);
    wait_for_warning(cluster, &claiming, "will be refused: reservation legacy");
}
