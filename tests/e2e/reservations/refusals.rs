//! Each way onto another team's nodes, from namespaces that have opted in and that have not.

use serde_json::{Value, json};

use super::{POOLS, claiming, tolerating, wait_for_refusal};
use crate::support::{
    Cluster, ENABLED, Object, Ran, Release, deployment, eventually, job, pod, policy, scenarios,
    yaml,
};

const TENANTS: [&str; 2] = ["opted-in", "opted-out"];
const REFUSAL: &str = "reservation pools: namespace";

pub fn hold_with_podplacer_up_and_down(release: &Release) {
    let cluster = release.cluster;
    cluster.add_node("bank-1", "pool=bank", &["dedicated=bank:NoSchedule"]);
    cluster.add_namespace("opted-in", &format!("team=shop,{ENABLED}"));
    cluster.add_namespace("opted-out", "team=shop");
    cluster.add_namespace("cattle-system", "");
    for namespace in ["kube-system", &release.namespace] {
        cluster.add_service_account(namespace, "default");
    }
    for (namespace, round) in TENANTS.iter().flat_map(|tenant| [(tenant, "up"), (tenant, "down")]) {
        cluster.api.create(&claiming(namespace, "bank").named(&format!("old-{round}")));
    }
    release.apply_policy("pools", POOLS);
    for namespace in TENANTS {
        wait_for_refusal(cluster, &claiming(namespace, "bank"), REFUSAL);
    }
    posing_as_a_controller_gains_nothing(release);

    for round in ["up", "down"] {
        for namespace in TENANTS {
            scenarios![
                every_claim_is_refused(cluster, namespace),
                what_is_allowed_passes(release, namespace),
                a_daemon_set_gets_no_pod(cluster, namespace, round),
                an_update_may_add_nothing_reserved(cluster, namespace, round),
                a_kubelet_may_mirror_a_pod(cluster, namespace),
            ];
        }
        release.replicas().iter().for_each(|replica| replica.kill());
    }
}

fn on_node(namespace: &str) -> Value {
    pod(namespace, "bound").with_pod_spec(json!({"nodeName": "bank-1"}))
}

fn mirror(namespace: &str) -> Value {
    on_node(namespace).with(yaml("metadata: {annotations: {kubernetes.io/config.mirror: x}}"))
}

fn every_claim_is_refused(cluster: &Cluster, namespace: &str) {
    let owner = yaml("{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: made-up, uid: u}}");
    let in_job = yaml("tolerations: [{key: dedicated, value: bank}]");
    for (workload, claim) in [
        (claiming(namespace, "bank"), "have the toleration dedicated=bank"),
        (job(namespace, "batch").with_pod_spec(in_job), "have the toleration dedicated=bank"),
        (
            tolerating(
                namespace,
                "{key: dedicated, value: shop, effect: NoSchedule}, {key: dedicated, operator: Exists}",
            ),
            "have the toleration dedicated=*",
        ),
        (tolerating(namespace, "{operator: Exists}"), "have the toleration *"),
        (on_node(namespace), "set nodeName"),
        (mirror(namespace), "set nodeName"),
        (on_node(namespace).owned_by(&owner), "set nodeName"),
    ] {
        let refusal = cluster.api.dry_run(&workload).refused();
        let reason = format!(
            "{REFUSAL} {namespace} may not {claim}. The values of dedicated that it may have: [shop, spot]"
        );
        assert!(refusal.ends_with(&reason), "{refusal}");
    }
}

fn what_is_allowed_passes(release: &Release, namespace: &str) {
    let cluster = release.cluster;
    assert_eq!(cluster.admits(&pod(namespace, "plain")).tolerations().len(), 2);
    cluster.admits(&claiming(namespace, "shop"));
    cluster.admits(&claiming(namespace, "spot"));
    cluster.admits(&tolerating(namespace, "{key: other, operator: Exists}"));
    for trusted in ["cattle-system", "kube-system", &release.namespace] {
        cluster.admits(&on_node(trusted).with_pod_spec(yaml("tolerations: [{operator: Exists}]")));
    }
}

fn a_daemon_set_gets_no_pod(cluster: &Cluster, namespace: &str, name: &str) {
    let agent = deployment(namespace, name).with(json!({"kind": "DaemonSet"}));
    let agent = cluster.api.create(&agent.with_pod_spec(yaml("tolerations: [{operator: Exists}]")));
    let events =
        format!("/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.name={name}");
    eventually("the DaemonSet's Pod is refused", || {
        cluster.api.list(&events).into_iter().find(|event| event.text("/message").contains(REFUSAL))
    });
    assert_eq!(cluster.pods_of(&agent), [] as [Value; 0]);
    cluster.api.delete(&agent.path());
}

fn an_update_may_add_nothing_reserved(cluster: &Cluster, namespace: &str, round: &str) {
    let add = |workload: &Value, toleration: &str| {
        let mut tolerations = workload.tolerations().to_vec();
        tolerations.push(yaml(toleration));
        let mut changes = json!({"spec": {"tolerations": tolerations}});
        if workload["kind"] == "Job" {
            changes = json!({"spec": {"template": changes}});
        }
        cluster.api.try_patch(&workload.path(), &changes)
    };
    let suspended = job(namespace, round).with(json!({"spec": {"suspend": true}}));
    for workload in [pod(namespace, round), suspended] {
        let stored = cluster.api.create(&workload);
        assert!(add(&stored, "{key: dedicated, value: bank}").refused().contains(REFUSAL));
        add(&stored, "{key: dedicated, value: spot}").accepted();
        cluster.api.delete(&stored.path());
    }

    let old = pod(namespace, &format!("old-{round}")).path();
    let labelled = cluster.api.patch(&old, &json!({"metadata": {"labels": {"a": "b"}}}));
    add(&labelled, "{key: other, operator: Exists}").accepted();
    cluster.api.delete(&old);
}

fn a_kubelet_may_mirror_a_pod(cluster: &Cluster, namespace: &str) {
    let create = |workload: Value| {
        // The last group stands in for the Node authorizer.
        let user =
            ["--as=system:node:bank-1", "--as-group=system:nodes", "--as-group=system:masters"];
        let mut kubectl =
            cluster.kubectl(&["create", "--dry-run=server", "--validate=false", "-f", "-"]);
        Ran::with_input(kubectl.args(user), workload.to_string())
    };
    create(mirror(namespace)).exits(0);
    assert!(create(on_node(namespace)).exits(1).stderr.contains(REFUSAL));
}

fn posing_as_a_controller_gains_nothing(release: &Release) {
    let cluster = release.cluster;
    let rule = |on_conflict| {
        policy(&format!(
            "- {{name: fleet, match: {{podSelector: app=fleet-agent}}, onConflict: {on_conflict},
                 nodeSelector: {{pool: fleet}}, tolerations: [{{key: dedicated, value: fleet}}]}}"
        ))
    };
    let impostor = pod("opted-in", "impostor").labelled("app=fleet-agent");
    release.apply_policy("fleet", &rule("keep"));
    let reply = cluster.api.dry_run(&impostor);
    assert!(
        reply.warnings[0].contains("rule fleet does not apply: reservation pools"),
        "{reply:?}"
    );
    let admitted = reply.accepted();
    assert_eq!((admitted.node_selector(), admitted.added_tolerations()), (&Value::Null, vec![]));

    release.apply_policy("fleet", &rule("deny"));
    assert!(cluster.api.dry_run(&impostor).refused().contains("rule fleet cannot place"));
    release.delete_policy("fleet");
}
