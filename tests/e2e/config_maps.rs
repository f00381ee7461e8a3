//! Which ConfigMaps make up the policy, and what happens as they change.

use std::net::TcpListener;

use serde_json::{Value, json};

use crate::support::{
    Cluster, Object, REQUIRED, Release, eventually, labels, pod, policy, scenarios, wait_until,
    yaml,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn the_policy_follows_its_config_maps() {
    let cluster = Cluster::start();
    cluster.add_namespace("apps", REQUIRED);
    let podplacer = Release::running(&cluster, &json!({}));

    scenarios![
        they_layer_in_name_order(&podplacer),
        an_edit_a_deletion_and_a_lost_label_take_effect(&podplacer),
        an_invalid_edit_leaves_the_last_good_policy(&podplacer),
        one_that_was_never_valid_adds_no_rules(&podplacer),
        a_deleted_copy_comes_back_and_a_broken_one_is_reported(&podplacer),
        a_copy_that_cannot_be_stored_is_counted_and_holds_nothing_up(&podplacer),
    ];
}

fn selecting(pairs: &str) -> String {
    policy(&json!([{"name": "all", "nodeSelector": labels(pairs)}]).to_string())
}

#[track_caller]
fn assert_pods_get(cluster: &Cluster, namespace: &str, selector: &str) {
    assert_eq!(cluster.admits(&pod(namespace, "pod")).node_selector(), &labels(selector));
}

fn they_layer_in_name_order(podplacer: &Release) {
    podplacer.apply_policy("20-team", &selecting("pool=team"));
    podplacer.apply_policy("10-base", &selecting("pool=base,zone=a"));
    assert_pods_get(podplacer.cluster, "apps", "pool=team,zone=a");
}

fn an_edit_a_deletion_and_a_lost_label_take_effect(podplacer: &Release) {
    let cluster = podplacer.cluster;
    podplacer.apply_policy("10-base", &selecting("pool=base,zone=a"));
    podplacer.apply_policy("20-team", &selecting("disk=ssd"));
    podplacer.apply_policy("30-extra", &selecting("zone=b"));
    assert_pods_get(cluster, "apps", "pool=base,zone=b,disk=ssd");

    podplacer.delete_policy("20-team");
    assert_pods_get(cluster, "apps", "pool=base,zone=b");

    let extra = podplacer.policy_config_map("30-extra", "").path();
    let unlabel = json!({"metadata": {"labels": null}});
    podplacer.change_policy(|| drop(cluster.api.patch(&extra, &unlabel)));
    assert_pods_get(cluster, "apps", "pool=base,zone=a");
}

/// Stores a policy with a misspelt field, as happens while `/validate-policy` cannot be reached.
fn store_invalid(podplacer: &Release, name: &str) {
    let text = policy("[{name: all, nodeSelectr: {pool: wrong}}]");
    let config_map = podplacer.policy_config_map(name, &text);
    wait_until("the invalid policy is stored", || {
        podplacer.cluster.api.try_apply(&config_map).is_success()
    });
    wait_until_validity_is(podplacer, name, 0);
}

fn wait_until_validity_is(podplacer: &Release, name: &str, valid: i64) {
    wait_until("the metric gives the policy's validity", || {
        podplacer.replica().metrics().get("policy_valid", &format!("policy={name}")) == Some(valid)
    });
}

fn event_about(cluster: &Cluster, name: &str) -> Value {
    eventually("an Event tells of it", || {
        let events = cluster.api.list("/api/v1/namespaces/podplacer-system/events");
        events.into_iter().find(|event| event["involvedObject"]["name"] == name)
    })
}

fn last_good_copy(cluster: &Cluster, name: &str) -> Value {
    eventually("the last good version is stored", || {
        let all = cluster.api.list("/api/v1/namespaces/podplacer-system/configmaps");
        let copy =
            all.into_iter().find(|copy| copy.text("/metadata/ownerReferences/0/name") == name)?;
        Some(copy.with(json!({"apiVersion": "v1", "kind": "ConfigMap"})))
    })
}

fn an_invalid_edit_leaves_the_last_good_policy(podplacer: &Release) {
    let cluster = podplacer.cluster;
    podplacer.apply_policy("10-base", &selecting("pool=base,zone=a"));
    cluster.api.delete(&podplacer.object("ValidatingWebhookConfiguration").path());
    store_invalid(podplacer, "10-base");

    assert_pods_get(cluster, "apps", "pool=base,zone=a");
    podplacer.replica().wait_for_log(|line| line.to_string().contains("nodeSelectr"));
    let event = event_about(cluster, "10-base");
    assert_eq!(event["reason"], "InvalidPolicy");
    assert!(event.text("/message").contains("nodeSelectr"), "{event}");

    let copy = last_good_copy(cluster, "10-base");
    cluster.api.delete(&copy.path());
    assert_eq!(last_good_copy(cluster, "10-base")["data"], copy["data"]);

    // The other ConfigMaps are not held up by it.
    podplacer.apply_policy("20-team", &selecting("disk=ssd"));
    assert_pods_get(cluster, "apps", "pool=base,zone=a,disk=ssd");

    podplacer.apply_policy("10-base", &selecting("pool=mended"));
    wait_until_validity_is(podplacer, "10-base", 1);
    assert_pods_get(cluster, "apps", "pool=mended,disk=ssd");
}

fn one_that_was_never_valid_adds_no_rules(podplacer: &Release) {
    podplacer.apply_policy("10-base", &selecting("pool=mended"));
    podplacer.apply_policy("20-team", &selecting("disk=ssd"));
    // It takes the name of a deleted one, whose last good version must not come back.
    podplacer.delete_policy("20-team");
    store_invalid(podplacer, "20-team");
    assert_pods_get(podplacer.cluster, "apps", "pool=mended");
}

fn a_deleted_copy_comes_back_and_a_broken_one_is_reported(podplacer: &Release) {
    let cluster = podplacer.cluster;
    podplacer.apply_policy("10-base", &selecting("pool=mended"));
    podplacer.apply_policy("30-copied", &selecting("zone=c"));
    let copy = last_good_copy(cluster, "30-copied");
    cluster.api.delete(&copy.path());
    assert_eq!(last_good_copy(cluster, "30-copied")["data"], copy["data"]);

    let broken = json!({
        "metadata": {"annotations": {"podplacer.io/resource-version": "99999999"}},
        "data": {"policy.yaml": "version: 2"},
    });
    cluster.api.patch(&copy.path(), &broken);
    store_invalid(podplacer, "30-copied");
    let message = "the last good version is invalid too";
    podplacer.replica().wait_for_log(|line| line["message"] == message);
    assert_pods_get(cluster, "apps", "pool=mended,zone=c");
}

/// Someone else's webhook first hangs on every copy, and then refuses them.
fn a_copy_that_cannot_be_stored_is_counted_and_holds_nothing_up(podplacer: &Release) {
    let cluster = podplacer.cluster;
    let silent = TcpListener::bind("127.0.0.1:0").expect("a free port");
    silent.set_nonblocking(true).expect("it is a socket");
    let address = silent.local_addr().expect("it is bound");
    cluster.api.create(&yaml(&format!(
        "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: silent}}
webhooks:
  - name: silent.test.example
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {{url: 'https://{address}'}}
    objectSelector: {{matchLabels: {{podplacer.io/last-good: 'true'}}}}
    rules: [{{operations: ['*'], apiGroups: [''], apiVersions: [v1], resources: [configmaps]}}]"
    )));

    let mut edits = 0;
    let hanging = eventually("a copy hangs", || {
        edits += 1;
        podplacer.apply_policy("40-unsaved", &selecting(&format!("zone=d{edits}")));
        silent.accept().ok()
    });
    podplacer.apply_policy("40-unsaved", &selecting("zone=e"));
    let errors = || podplacer.count("policy_store_errors_total", "");
    assert_eq!(errors(), 0, "the edit waited until the call had failed");

    drop((hanging, silent));
    wait_until("the failure is counted", || errors() > 0);
    store_invalid(podplacer, "40-unsaved");
    assert!(event_about(cluster, "40-unsaved").text("/message").contains("stays in force"));
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_damaged_copy_is_rewritten_and_a_newer_releases_is_not() {
    const REVISION: &str = "podplacer.io/resource-version";
    const CHECKSUM: &str = "podplacer.io/checksum";
    let cluster = Cluster::start();
    cluster.add_namespace("apps", REQUIRED);
    let podplacer = Release::running(&cluster, &json!({}));
    cluster.api.delete(&podplacer.object("ValidatingWebhookConfiguration").path());
    podplacer.apply_policy("base", &selecting("pool=good"));
    let good = last_good_copy(&cluster, "base");
    let annotated = |annotations: Value| json!({"metadata": {"annotations": annotations}});
    let holding = |text: &str| json!({"data": {"policy.yaml": text}});
    let is_mended = |damage: &Value| {
        cluster.api.patch(&good.path(), damage);
        wait_until(&format!("{damage} is undone"), || {
            let copy = cluster.api.get(&good.path());
            ["/data", "/metadata/annotations"]
                .iter()
                .all(|pointer| copy.pointer(pointer) == good.pointer(pointer))
        });
    };
    let restart = || {
        podplacer.replica().kill();
        podplacer.start_replica();
        podplacer.wait_until_called_for("apps");
    };
    let damages = [
        holding("{{{"),
        json!({"data": null}),
        holding(&selecting("pool=other")),
        holding(&selecting("pool=other")).with(annotated(json!({CHECKSUM: null}))),
        annotated(json!({REVISION: "garbled"})),
        annotated(json!({REVISION: "99999999"})),
        annotated(json!({REVISION: "99999999", CHECKSUM: null})),
    ];

    is_mended(&damages[0]);
    store_invalid(&podplacer, "base");
    // This replica never saw the good version itself.
    restart();
    for damage in &damages {
        is_mended(damage);
        assert_pods_get(&cluster, "apps", "pool=good");
    }

    // With nobody left to mend it, the rules in a damaged copy are better than none.
    podplacer.replica().kill();
    cluster.api.patch(&good.path(), &annotated(json!({REVISION: "garbled"})));
    podplacer.start_replica();
    podplacer.wait_until_called_for("apps");
    assert_pods_get(&cluster, "apps", "pool=good");

    let latest = cluster.api.get(&podplacer.policy_config_map("base", "").path());
    let newer = annotated(json!({REVISION: latest["metadata"]["resourceVersion"], CHECKSUM: null}));
    let newer = cluster.api.patch(&good.path(), &newer.with(json!({"data": latest["data"]})));
    for name in ["running", "restarted"] {
        podplacer
            .replica()
            .wait_for_log(|line| line["message"] == "the last good version is invalid too");
        // Copies are stored in name order, so this one shows that the other has had its turn.
        podplacer.apply_policy(name, &selecting("disk=ssd"));
        last_good_copy(&cluster, name);
        assert_eq!(cluster.api.get(&good.path()), newer);
        restart();
    }
}

#[test]
#[ignore = "needs a control plane: make test"]
fn two_installations_each_read_their_own_config_maps() {
    let cluster = Cluster::start();
    let teams = ["red", "blue"];
    let values = |team| -> Value {
        json!({
            "watchLabelSelector": format!("team={team}"),
            "namespaceSelector": {"matchLabels": {"team": team}},
            "policy": selecting(&format!("pool={team},{team}=true")),
        })
    };
    // They share a namespace, so only the selector keeps their ConfigMaps apart.
    let releases =
        teams.map(|team| Release::install(&cluster, team, "podplacer-system", &values(team)));
    cluster.api.create(&releases[0].policy_config_map("of-neither", &selecting("stray=true")));

    for (team, release) in teams.iter().zip(&releases) {
        cluster.add_node(team, &format!("pool={team},{team}=true"), &[]);
        cluster.add_namespace(team, &format!("{REQUIRED},team={team}"));
        release.start_replica();
        release.wait_until_called_for(team);
    }
    for team in teams {
        assert_pods_get(&cluster, team, &format!("pool={team},{team}=true"));
        assert_eq!(cluster.lands_on(&pod(team, "pod")), team);
    }
}
