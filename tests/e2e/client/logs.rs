//! `--log-level debug` shows the libraries' lines, and no secret.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::site::{self, answer};
use super::{Laptop, look_up};
use crate::support::{
    Certificate, Cluster, Object, Release, deployment, job, pod, policy, scenarios, wait_until,
};

const RULES: &str =
    "- {name: a, match: {owner: {selector: a=b}}, inheritFrom: {deployment: default/controller}}";

fn containers_with_secrets() -> Value {
    let env = [json!({"name": "PASSWORD", "value": "s3cret-variable"})];
    json!({"containers": [{"name": "main", "image": "a", "args": ["--key=s3cret-argument"], "env": env}]})
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_debug_log_has_the_libraries_lines_and_no_secret() {
    let cluster = Cluster::start();
    scenarios![
        a_replica_logs_its_calls_but_not_what_they_carry(&cluster),
        an_answer_that_cannot_be_parsed_is_not_logged(&cluster),
    ];
}

fn a_replica_logs_its_calls_but_not_what_they_carry(cluster: &Cluster) {
    let with_secrets = |object: Value| object.with_pod_spec(containers_with_secrets());
    cluster.api.create(&with_secrets(deployment("default", "controller")));
    let release = Release::running(cluster, &json!({"logLevel": "debug", "policy": policy(RULES)}));
    let owner = cluster.api.create(&with_secrets(job("probe", "owner").labelled("a=b")));
    cluster.admits(&with_secrets(pod("probe", "last").owned_by(&owner)));

    let replica = release.replica();
    replica.wait_for_log(|line| line["workload"] == "Pod/last");
    for target in ["kube_client::", "rustls::client", "rustls::server"] {
        replica.wait_for_log(|line| line.text("/target").starts_with(target));
    }
    replica.wait_for_log(|line| line.text("/uri").contains("/secrets/") && line["status"] == 200);

    let log = replica.output();
    assert_eq!(log.lines().count(), log.lines().filter(|line| line.starts_with('{')).count());
    let secret = cluster.api.get("/api/v1/namespaces/podplacer-system/secrets/podplacer-tls");
    // A service account's token is a JWT, which starts so.
    let mut secrets = ["s3cret", "eyJhbGci", "Bearer", "PRIVATE KEY"].map(String::from).to_vec();
    for stored in
        secret["data"].as_object().expect("it has data").values().map(|entry| entry.text(""))
    {
        let pem = BASE64_STANDARD.decode(stored).expect("a Secret holds base64");
        let pem = String::from_utf8(pem).expect("PEM is text");
        secrets.extend(
            [&stored[40..80], pem.lines().nth(1).expect("PEM has a body")].map(String::from),
        );
    }
    for secret in secrets {
        assert_eq!(log.lines().find(|line| line.contains(&secret)), None);
    }
}

/// kube logs the whole of an answer that it cannot parse, as a warning.
fn an_answer_that_cannot_be_parsed_is_not_logged(cluster: &Cluster) {
    // The token is sent only over TLS.
    let pair = Certificate::for_names(&["kubernetes"]);
    let front = site::serve(Some(&pair), |_| {
        answer(200, "", &json!({"spec": containers_with_secrets(), "metadata": 1}))
    });
    for level in ["debug", "info"] {
        let laptop = Laptop::new(cluster).with_server(front, &pair);
        let laptop = laptop.with_variable("PODPLACER_LOG_LEVEL", level);
        let webhook = laptop.webhook();
        assert!(look_up(&webhook, "web") >= 500);
        wait_until("the review is logged", || webhook.output().contains("cannot look up"));

        let log = webhook.output();
        assert!(!log.contains("s3cret") && !log.contains(&laptop.token()), "{log}");
        assert_eq!(log.contains("\"target\""), level == "debug", "{log}");
    }
}
