//! The most that a policy may hold is within what the API server takes, and within CEL's budget.

use std::thread;

use serde_json::{Value, json};

use super::upkeep::generated;
use super::{POOLS, claiming, wait_for_refusal};
use crate::support::{Object, Release, pod};

fn reserving(reservations: impl Iterator<Item = Value>) -> String {
    json!({"version": 1, "reservations": reservations.collect::<Value>()}).to_string()
}

/// An entry with every kind of condition, which gives the namespace `shop` one more glob.
fn entry(number: usize) -> Value {
    json!({
        "value": format!("$(namespace.labels.team)-{number}-*"),
        "namespace": ["sho*", format!("team-{number}")],
        "namespaceSelector": "team in (shop,bank)",
    })
}

pub fn what_fits_is_enforced_and_more_is_invalid(release: &Release) {
    let cluster = release.cluster;
    let with =
        |tolerations: Value| pod("shop", "p").with_pod_spec(json!({"tolerations": tolerations}));
    let entries = |count| {
        let allow: Value = (0..count).map(entry).collect();
        reserving([json!({"name": "wide", "taint": "dedicated", "allow": allow})].into_iter())
    };
    let each_its_own = |count| {
        reserving((0..count).map(
            |n| json!({"name": format!("r{n}"), "taint": format!("t{n}"), "allow": [entry(n)]}),
        ))
    };

    release.apply_policy("pools", &entries(400));
    wait_for_refusal(cluster, &claiming("shop", "bank"), "reservation wide");
    let last = (390..400).map(|n| json!({"key": "dedicated", "value": format!("shop-{n}-x")}));
    cluster.admits(&with(last.collect()));

    release.apply_policy("pools", &each_its_own(200));
    wait_for_refusal(cluster, &with(json!([{"key": "t199", "value": "x"}])), "reservation r199");
    let all = (0..200).map(|n| json!({"key": format!("t{n}"), "value": format!("shop-{n}-x")}));
    cluster.admits(&with(all.collect()));

    let specs =
        || generated(cluster).iter().map(|object| object["spec"].clone()).collect::<Vec<_>>();
    let before = specs();
    for (name, policy, limit) in [
        ("pools", entries(401), "400 values"),
        ("pools", each_its_own(201), "200 reservations"),
        ("one-more", POOLS.to_owned(), "200 reservations"),
    ] {
        let refusal = cluster.api.try_apply(&release.policy_config_map(name, &policy)).refused();
        assert!(refusal.contains(&format!("over the limit of {limit}")), "{refusal}");
    }
    assert_eq!(specs(), before);
}

/// An API server of Kubernetes 1.30 can crash if it compiles one policy while another reads its variables.
pub fn edits_under_load_leave_the_api_server_running(release: &Release) {
    let cluster = release.cluster;
    let edit = || {
        for round in 0..6 {
            let named = |n| json!({"name": format!("e{round}-{n}"), "taint": format!("t{n}")});
            release.apply_policy("pools", &reserving((0..200).map(named)));
            let claim = json!({"tolerations": [{"key": "t0", "value": "x"}]});
            let claim = pod("shop", "p").with_pod_spec(claim);
            wait_for_refusal(cluster, &claim, &format!("reservation e{round}-0"));
        }
    };
    thread::scope(|scope| {
        let editor = scope.spawn(edit);
        while !editor.is_finished() {
            cluster.admits(&pod("shop", "p"));
        }
    });
}
