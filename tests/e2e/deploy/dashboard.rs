//! The Grafana dashboard: each query parses, and finds series that are really exported.

use serde_json::{Value, json};

use super::{of_kind, pool_in, render};
use crate::support::{
    Cluster, ENABLED, Object, Release, Scratch, pod, policy, read, stdout_of, tool, wait_until,
};

const DASHBOARD: &str = "deploy/helm/podplacer/dashboard.json";

/// Between them, these rules give a series to every metric that has none at first.
const RULES: &str = "
- {name: pool, nodeSelector: {pool: a}, inheritFrom: {deployment: default/absent}}
- {name: trial, mode: audit, nodeSelector: {disk: ssd}}";

/// The panels' queries, with Grafana's variables filled in.
fn queries() -> Vec<String> {
    let dashboard: Value = serde_json::from_str(&read(DASHBOARD)).expect("it is JSON");
    let targets = dashboard.items("/panels").iter().flat_map(|panel| panel.items("/targets"));
    let variable = dashboard.text("/templating/list/1/query");
    let (series, label) =
        (variable.strip_prefix("label_values(").and_then(|rest| rest.strip_suffix(')')))
            .and_then(|arguments| arguments.split_once(", "))
            .expect("the variable lists a label's values");
    targets
        .map(|target| target.text("/expr"))
        .map(|query| query.replace("$namespace", "home").replace("$__rate_interval", "5m"))
        .chain([format!("{series}{{{label}='home'}}")])
        .collect()
}

/// What podplacer and the API server export, with the labels that Prometheus would add.
fn exported_series() -> Vec<String> {
    let cluster = Cluster::start();
    cluster.add_namespace("lenient", ENABLED);
    cluster.api.create(&pod("lenient", "early"));
    let on = json!({"enabled": true});
    let values = json!({"policy": policy(RULES), "reservations": on, "drift": on});
    let release = Release::running(&cluster, &values);
    let conflicting = pod("probe", "probe").with_pod_spec(json!({"nodeSelector": {"pool": "own"}}));
    cluster.api.create(&conflicting);
    wait_until("drift is counted", || release.count("drifted_pods", "") > 0);
    let own = release.replica().metrics().0;

    release.replica().kill();
    let of_the_api_server = || cluster.api.get("/metrics").text("").to_owned();
    wait_until("the API server has counted failed calls", || {
        assert_eq!(pool_in(&cluster, "probe"), None);
        pool_in(&cluster, "lenient");
        of_the_api_server().contains("fail_open_count{")
    });

    let theirs = of_the_api_server();
    let theirs = theirs.lines().filter(|line| line.starts_with("apiserver_admission_webhook_"));
    (own.lines().filter(|line| !line.starts_with('#')).chain(theirs))
        .map(|line| line.rsplit_once(' ').expect("a series has a value").0)
        .map(|series| series.split_once('{').unwrap_or((series, "}")))
        .map(|(name, labels)| format!(r#"{name}{{namespace="home",pod="a",{labels}"#))
        .collect()
}

#[test]
#[ignore = "needs a control plane: make test"]
fn every_query_parses_and_finds_real_series() {
    let (queries, series) = (queries(), exported_series());
    assert!(queries.len() > 20, "{queries:?}");
    let input: Vec<_> =
        series.iter().map(|name| json!({"series": name, "values": "0+1x10"})).collect();
    // `absent` gives a sample when a query finds nothing, which fails the test.
    let checks: Vec<_> = (queries.iter())
        .map(|query| json!({"expr": format!("absent({query})"), "eval_time": "10m", "exp_samples": []}))
        .collect();
    let test = json!({"interval": "1m", "input_series": input, "promql_expr_test": checks});
    let scratch = Scratch::new();
    let file = scratch.write("tests.yaml", json!({"tests": [test]}).to_string());
    stdout_of(tool("promtool").args(["test", "rules"]).arg(file));
}

#[test]
#[ignore = "needs Helm: make test"]
fn the_chart_ships_the_same_dashboard() {
    let objects = render(&json!({"monitoring": {"dashboard": true}}));
    assert_eq!(of_kind(&objects, "ConfigMap").text("/data/podplacer.json"), read(DASHBOARD));
}
