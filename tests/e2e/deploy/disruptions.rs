//! No Pod fails through upgrades, restarts and policy edits.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    MUTATING, VALIDATING, certificates, pool_policy, traffic::no_pod_fails, wait_for_pool,
};
use crate::support::{Cluster, Object, Release, Signal, eventually, pod, scenarios, wait_until};

const EDITS: usize = 200;
/// The ConfigMap of the chart's `policy` value.
const POLICY: &str = "podplacer-policy";

#[test]
#[ignore = "needs a control plane: make test"]
fn no_pod_fails_through_upgrades_and_edits() {
    let cluster = Cluster::start();
    let release = Release::running(&cluster, &json!({"policy": pool_policy("old")}));
    release.start_replica();

    let in_old_pool = |selector: &Value| selector["pool"] == "old";
    scenarios![
        no_pod_fails(&cluster, "a rolling replacement", in_old_pool, || {
            roll(&release);
        }),
        no_pod_fails(&cluster, "a CA replaced by hand", in_old_pool, || {
            certificates::replace_the_ca_as_documented(&release);
        }),
        helm_upgrade(&release),
        policy_edits(&release),
        a_restart_onto_an_invalid_edit(&release),
    ];
}

/// As the Deployment's strategy has it: one more, then one fewer.
fn roll(release: &Release) {
    let old = release.replicas();
    assert_eq!(old.len(), 2);
    for replica in &old {
        release.start_replica();
        replica.signal(Signal::TERM);
    }
    assert!(old.iter().all(|replica| replica.wait_for_exit().success()));
}

fn helm_upgrade(release: &Release) {
    let cluster = release.cluster;
    let webhooks = || cluster.api.get(&format!("{MUTATING}/podplacer"))["webhooks"].clone();
    let before = webhooks();
    let in_either_pool = |selector: &Value| selector["pool"] == "old" || selector["pool"] == "new";
    no_pod_fails(cluster, "helm upgrade", in_either_pool, || {
        let values = json!({"policy": pool_policy("new"), "image": {"tag": "next"}});
        release.change_policy(|| release.upgrade(&values));
        roll(release);
    });
    assert_eq!(webhooks(), before);
    wait_for_pool(cluster, "probe", "new");
}

/// Every fifth is invalid, and so is the last.
fn is_valid(edit: usize) -> bool {
    !edit.is_multiple_of(5)
}

/// Two rules that agree, so that a mix of versions shows. An invalid one has a valid first rule.
fn version(edit: usize) -> String {
    let field = if is_valid(edit) { "nodeSelector" } else { "nodeSelecter" };
    format!(
        "version: 1\nrules:\n\
         - {{name: first, nodeSelector: {{first: '{edit}'}}}}\n\
         - {{name: second, {field}: {{second: '{edit}'}}}}\n"
    )
}

/// The edit that a Pod's selector comes from, if it is all of one.
fn whole_version(selector: &Value) -> Option<usize> {
    let edit = selector.text("/first");
    (*selector == json!({"first": edit, "second": edit})).then(|| edit.parse().ok())?
}

fn policy_edits(release: &Release) {
    let cluster = release.cluster;
    let edit = |number| cluster.api.try_apply(&release.policy_config_map(POLICY, &version(number)));
    // Invalid edits get through only when validation does not happen.
    cluster.api.delete(&format!("{VALIDATING}/podplacer"));
    wait_until("validation has stopped", || edit(0).is_success());
    release.apply_policy(POLICY, &version(1));

    let of_a_valid_version = |selector: &Value| whole_version(selector).is_some_and(is_valid);
    let selectors = no_pod_fails(cluster, "200 policy edits", of_a_valid_version, || {
        for number in 1..=EDITS {
            edit(number).accepted();
        }
        wait_until_all_hold_the_last_good_version(release);
    });
    let seen: BTreeSet<_> = selectors.iter().filter_map(whole_version).collect();
    assert_eq!((seen.first(), seen.last()), (Some(&1), Some(&(EDITS - 1))));
}

fn wait_until_all_hold_the_last_good_version(release: &Release) {
    wait_until("the replicas agree, and know of the invalid edit", || {
        let scrapes: Vec<_> = release.replicas().iter().map(|replica| replica.metrics()).collect();
        let probe = release.cluster.api.dry_run(&pod("probe", "probe")).accepted();
        whole_version(probe.node_selector()) == Some(EDITS - 1)
            && scrapes.iter().all(|scrape| {
                scrape.get("policy_valid", &format!("policy={POLICY}")) == Some(0)
                    && scrape.policy_hash() == scrapes[0].policy_hash()
            })
    });
}

fn a_restart_onto_an_invalid_edit(release: &Release) {
    let api = &release.cluster.api;
    let event = eventually("the invalid edit has an Event", || {
        let mut events = api.list("/api/v1/namespaces/podplacer-system/events").into_iter();
        events.find(|event| event["reason"] == "InvalidPolicy")
    });
    assert_eq!((event.text("/type"), event.text("/involvedObject/name")), ("Warning", POLICY));
    assert!(event.text("/message").contains("nodeSelecter"), "{event}");

    let last_good = |selector: &Value| whole_version(selector) == Some(EDITS - 1);
    no_pod_fails(release.cluster, "a restart onto an invalid edit", last_good, || roll(release));
    wait_until_all_hold_the_last_good_version(release);

    let policy = api.get(&release.policy_config_map(POLICY, "").path());
    let kept =
        format!("{}/podplacer-last-good-{}", policy.collection(), policy.text("/metadata/uid"));
    assert!(api.find(&kept).is_some());
    release.delete_policy(POLICY);
    wait_for_pool(release.cluster, "probe", "");
    wait_until("its last good version has gone with it", || api.find(&kept).is_none());
}
