//! The most that the fallback may hold is within what the API server takes, and within CEL's budget.

use std::time::Instant;

use serde_json::{Value, json};

use super::{assert_unanswered, claiming_to_be_settled, enabled, wait_until_current};
use crate::support::{Cluster, FALLBACK, FALLBACK_API, Object, REQUIRED, Release, pod, wait_until};

/// `count` rules, each with a pool of its own.
fn pools(count: usize, matching: impl Fn(usize) -> Value) -> String {
    let rules = (0..count).map(|n| {
        let pool = format!("pool-{n}");
        json!({
            "name": format!("r{n}"),
            "match": matching(n),
            "nodeSelector": {"pool": pool},
            "tolerations": [{"key": "dedicated", "value": pool, "effect": "NoSchedule"}],
        })
    });
    json!({"version": 1, "rules": rules.collect::<Value>()}).to_string()
}

fn exact(n: usize) -> Value {
    json!({"controller": "shipwright", "build": format!("b{n}-x")})
}

fn glob(n: usize) -> Value {
    json!({"controller": "shipwright", "build": format!("b{n}-*")})
}

fn build(n: usize) -> Value {
    pod("shop", "p")
        .labelled(&format!("buildrun.shipwright.io/name=r,build.shipwright.io/name=b{n}-x"))
}

pub fn tables_hold_thousands_of_rules(release: &Release) {
    let cluster = release.cluster;
    for (count, matching) in [(400, glob as fn(usize) -> Value), (1000, exact), (4000, exact)] {
        let (start, last) = (Instant::now(), format!("r{}", count - 1));
        release.apply_policy("rules", &pools(count, matching));
        cluster.wait_for_fallback_with(&format!("rule:{last} "));
        release.go_down();
        cluster.wait_until_placed_by(&build(count - 1), &last);
        println!("{count} rules were in force after {:?}", start.elapsed());
        assert_eq!(cluster.admits(&build(0)).node_selector()["pool"], "pool-0");
        assert_eq!(cluster.admits(&build(count)).applied_rules(), "");
        release.start_replica();
    }
}

pub fn past_a_limit_there_is_none(release: &Release) {
    let cluster = release.cluster;
    for (policy, limit) in [(pools(4001, exact), "4000 rules"), (pools(401, glob), "400 tests")] {
        release.apply_policy("rules", &policy);
        release.replica().wait_for_log(|line| line.text("/error").contains(limit));
        wait_until_current(release, 0);
        assert!(cluster.api.get(FALLBACK)["spec"]["variables"].is_null());
    }
    cluster.wait_until_placed_by(&build(400), "r400");

    release.go_down();
    wait_until("the label decides", || !cluster.api.dry_run(&build(0)).is_success());
    assert_unanswered(cluster, &claiming_to_be_settled(build(0)));
    release.start_replica();
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_version_that_cannot_be_stored_takes_the_stale_one_with_it() {
    // That is room for the ConfigMap of 400 rules, but not for their CEL.
    let cluster = Cluster::start_with_etcd(&["--max-request-bytes=90000"], &FALLBACK_API);
    cluster.add_namespace("shop", REQUIRED);
    let release = Release::running(&cluster, &enabled());
    let store_one_rule = || {
        release.apply_policy("rules", &pools(1, glob));
        cluster.wait_for_fallback_with("rule:r0 ");
        wait_until_current(&release, 1);
    };
    store_one_rule();

    release.apply_policy("rules", &pools(400, glob));
    let line = release.replica().wait_for_log(|line| line.text("/error").contains("out of date"));
    assert!(line.text("/error").contains("too large"), "{line}");
    wait_until_current(&release, 0);
    assert!(cluster.api.get(FALLBACK)["spec"]["variables"].is_null());
    cluster.wait_until_placed_by(&build(399), "r399");
    store_one_rule();
}
