//! What an outage does to a Job that was placed before its pool was renamed. `docs/fallback.md`
//! describes it.

use serde_json::json;

use super::{assert_unanswered, enabled};
use crate::support::{
    Cluster, ENABLED, FALLBACK_API, Object, REQUIRED, Release, job, pod, wait_until,
};

fn pool_called(name: &str) -> String {
    let toleration = json!({"key": "dedicated", "value": name, "effect": "NoSchedule"});
    let rule = json!({"name": name, "nodeSelector": {"pool": name}, "tolerations": [toleration]});
    let reservation = json!({"name": "pools", "taint": "dedicated", "allow": [{"value": name}]});
    json!({"version": 1, "rules": [rule], "reservations": [reservation]}).to_string()
}

#[test]
#[ignore = "needs a control plane: make test"]
fn the_pods_of_a_job_from_before_a_rename_wait_for_podplacer() {
    let cluster = Cluster::start_with(&FALLBACK_API);
    let values = enabled().with(json!({"reservations": {"enabled": true}}));
    let release = Release::running(&cluster, &values);
    release.apply_policy("pools", &pool_called("old"));
    let [lenient, required] =
        [("lenient", ENABLED), ("shop", REQUIRED)].map(|(namespace, label)| {
            cluster.add_namespace(namespace, label);
            cluster.wait_until_placed_by(&pod(namespace, "probe"), "old");
            let suspended = job(namespace, "queued").with(json!({"spec": {"suspend": true}}));
            pod(namespace, "queued").with(cluster.api.create(&suspended).template().clone())
        });
    release.apply_policy("pools", &pool_called("new"));
    cluster.wait_for_fallback_with("rule:new");
    let intruder = pod("default", "p").with_pod_spec(json!({"tolerations": lenient.tolerations()}));
    wait_until("the old value is withdrawn", || !cluster.api.dry_run(&intruder).is_success());

    release.go_down();
    cluster.wait_until_placed_by(&pod("lenient", "probe"), "new");
    let refusal = cluster.api.dry_run(&lenient).refused();
    assert!(refusal.contains("may not have the toleration dedicated=old"), "{refusal}");
    assert_unanswered(&cluster, &required);

    release.start_replica();
    for pod in [lenient, required] {
        cluster.wait_until_placed_by(&pod, "new");
    }
}
