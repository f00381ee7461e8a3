//! `check` refuses what the API server would refuse in a Pod, and takes what it takes.

use serde_json::{Value, json};

use crate::support::{Cluster, Object, Ran, pod, read, yaml};

/// The fields of a rule that a line of the table stands for.
fn fields(line: &str) -> Value {
    let (place, value) = line.split_once(": ").expect("a place, and a value");
    let value = yaml(value);
    let term = || yaml("{topologyKey: zone, labelSelector: {}}");
    match place {
        "spread" => {
            let spread = term().with(yaml("{maxSkew: 1, whenUnsatisfiable: DoNotSchedule}"));
            json!({"topologySpreadConstraints": [spread.with(value)]})
        }
        "term" => {
            let terms =
                json!({"requiredDuringSchedulingIgnoredDuringExecution": [term().with(value)]});
            json!({"affinity": {"podAntiAffinity": terms}})
        }
        "preference" => {
            let preference = json!({"weight": 1, "podAffinityTerm": term()}).with(value);
            json!({"affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}}})
        }
        field => json!({field: value}),
    }
}

#[test]
#[ignore = "needs a control plane: make test"]
fn check_and_the_api_server_agree() {
    let mut cluster = Cluster::start();
    cluster.stop_controllers();
    let (table, mut disagreements) = (read("tests/fixtures/pod-values.txt"), Vec::new());
    for line in table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (verdict, case) = line.split_once(' ').expect("a verdict, and a case");
        let fields = fields(case.trim_start());
        let pod = pod("default", "web").labelled("app=web");
        let reply = cluster.api.dry_run(&match fields.get("annotations") {
            Some(_) => pod.with(json!({"metadata": fields})),
            None => pod.with_pod_spec(fields.clone()),
        });
        let policy = format!("version: 1\nrules:\n  - {}", fields.with(json!({"name": "a"})));
        let ran = Ran::with_files("check policy.yaml", &[("policy.yaml", policy)]);

        let shows_the_way =
            ["policy.yaml:3:", "help: "].iter().all(|words| ran.stderr.contains(words));
        let is_refused = ran.status == 1 && shows_the_way;
        let agree = match verdict {
            "refused" => !reply.is_success() && is_refused,
            "newly" => reply.is_success() == cluster.is_1_30() && is_refused,
            "taken" => reply.is_success() && ran.status == 0,
            _ => panic!("no such verdict: {line}"),
        };
        if !agree {
            let answer = reply.body.text("/message");
            disagreements.push(format!("{line}\nAPI server: {answer}\ncheck: {}", ran.stderr));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
