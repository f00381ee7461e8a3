//! What the two routes answer, log and count.

use serde_json::{Value, json};

use super::{ordinary_review, to_pool};
use crate::support::{Object, Webhook, job, pod, policy, review};

#[test]
fn a_malformed_request_gets_a_400_with_the_cause_and_the_connection_goes_on() {
    let webhook = Webhook::serving(to_pool("a"));
    let edited = |patch| review(&pod("apps", "web")).with(patch).to_string().into_bytes();
    let cases = [
        (vec![], "EOF"),
        (b"{\"apiVersion\": secret".to_vec(), "line 1 column 16"),
        (vec![0xff], "not UTF-8"),
        (vec![b'['; 100_000], "not an AdmissionReview"),
        (edited(json!({"request": null})), "missing field `request`"),
        (edited(json!({"request": {"uid": null}})), "missing field `uid`"),
        (
            edited(json!({"apiVersion": "secret"})),
            "expected an AdmissionReview of admission.k8s.io/v1",
        ),
    ];
    let mut connection = webhook.connect();
    for (body, cause) in &cases {
        for path in ["/mutate", "/validate-policy"] {
            let answer = connection.post(path, body);
            assert!(
                answer.status == 400 && answer.body.contains(cause),
                "{cause}: {}",
                answer.body
            );
        }
    }
    assert_eq!(connection.post("/mutate?timeout=5s", &ordinary_review()).status, 200);
    assert_eq!(connection.post("/other", b"").status, 404);
    assert_eq!(webhook.metrics().count("requests_rejected_total", "reason=malformed"), 14);
    webhook.wait_for_log(|line| line["message"] == "decision");
    assert!(!webhook.output().contains("secret"));
}

#[test]
fn an_object_that_is_merely_invalid_is_left_for_the_api_server_to_refuse() {
    let webhook = Webhook::serving(to_pool("a"));
    for spec in [Value::Null, json!({"nodeSelector": 5})] {
        let object = json!({"apiVersion": "v1", "kind": "Pod", "spec": spec});
        let response = webhook.ask("/mutate", &review(&object));
        assert_eq!((&response["allowed"], &response["patch"]), (&json!(true), &Value::Null));
        assert!(response.text("/warnings/0").contains("cannot be read"));
    }
    let nulls =
        json!({"containers": null, "nodeSelector": null, "tolerations": null, "affinity": null});
    let object = json!({"apiVersion": "v1", "kind": "Pod", "metadata": null, "spec": nulls});
    assert_eq!(webhook.admit(&object).node_selector(), &json!({"pool": "a"}));
}

#[test]
fn only_the_creation_of_a_pod_or_job_is_placed() {
    let webhook = Webhook::serving(to_pool("a"));
    for (object, request) in [
        (pod("apps", "web"), json!({"operation": "DELETE"})),
        (pod("apps", "web"), json!({"subResource": "eviction"})),
        (job("apps", "web"), json!({"kind": {"group": "batch.volcano.sh"}})),
        (crate::support::deployment("apps", "web"), json!({})),
    ] {
        let response = webhook.ask("/mutate", &review(&object).with(json!({"request": request})));
        assert_eq!(response.with(json!({"uid": null})), json!({"allowed": true}));
    }
}

#[test]
fn a_decision_is_one_log_line_and_users_text_stays_text() {
    let webhook = Webhook::serving(to_pool("a"));
    let name = "web\n{\"level\":\"ERROR\"}";
    let object = pod("apps", name)
        .labelled("app=flux")
        .with_pod_spec(json!({"nodeSelector": {"pool": "x\ny"}}));
    let response = webhook.ask("/mutate", &review(&object));
    assert!(response.text("/warnings/0").ends_with("pool=x y"), "{response}");

    let line = webhook.wait_for_log(|line| line["message"] == "decision");
    let expected = json!({
        "level": "INFO", "message": "decision", "uid": response["uid"], "namespace": "apps",
        "workload": format!("Pod/{name}"), "identity": "flux-v1/flux", "rules": "a", "outcome": "unchanged",
    });
    assert_eq!(line.with(json!({"timestamp": null, "detail": null})), expected);
    assert_eq!(webhook.log().len(), webhook.output().lines().count());
}

#[test]
fn metrics_count_decisions_and_rules() {
    let webhook =
        Webhook::serving(policy("- {name: r, onConflict: deny, nodeSelector: {pool: a}}"));
    for spec in [
        json!({}),
        json!({"nodeName": "n"}),
        json!({"nodeSelector": {"pool": "a"}}),
        json!({"nodeSelector": {"pool": "b"}}),
    ] {
        webhook.ask("/mutate", &review(&pod("apps", "web").with_pod_spec(spec)));
    }
    let metrics = webhook.metrics();
    for outcome in ["patched", "skipped", "unchanged", "denied"] {
        assert_eq!(metrics.count("decisions_total", &format!("outcome={outcome}")), 1, "{outcome}");
    }
    assert_eq!(metrics.count("review_duration_seconds_count", ""), 4);
    assert_eq!(metrics.count("rule_applications_total", "policy=policy.yaml,rule=r"), 3);
    assert_eq!(metrics.count("rule_conflicts_total", "rule=r"), 1);
    assert_eq!(metrics.count("policy_rules", ""), 1);
    assert!(
        metrics.count("certificate_expiry_timestamp_seconds", "")
            > jiff::Timestamp::now().as_second()
    );
}

#[test]
fn validate_policy_refuses_an_invalid_edit_in_its_own_namespace() {
    let webhook = Webhook::serving_with(to_pool("a"), |command| {
        command.env("PODPLACER_NAMESPACE", "ours");
    });
    let holding = |data| {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data}).named("p").within("ours")
    };
    let refusal =
        |review: &Value| webhook.ask("/validate-policy", review).text("/status/message").to_owned();
    let invalid = holding(json!({"policy.yaml": "version: 1\nrulez: []"}));

    assert_eq!(refusal(&review(&holding(json!({"policy.yaml": to_pool("b")})))), "");
    assert!(refusal(&review(&invalid)).contains("--> p/policy.yaml:2:1"));
    assert!(refusal(&review(&holding(json!({"policy.yml": ""})))).contains("rename `policy.yml`"));
    assert_eq!(refusal(&review(&invalid.clone().within("theirs"))), "");
    let relabelled = json!({"request": {"operation": "UPDATE", "oldObject": invalid}});
    assert_eq!(refusal(&review(&invalid.labelled("a=b")).with(relabelled)), "");
}
