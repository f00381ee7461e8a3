//! `/preview` admits whatever it is sent, and never patches it.

use serde_json::{Value, json};

use crate::support::{Object, Webhook, deployment, pod, policy, review, yaml};

#[test]
fn a_template_that_cannot_be_judged_is_admitted_as_it_is() {
    let webhook =
        Webhook::serving(policy("- {name: r, nodeSelector: {pool: a}, onConflict: deny}"));
    let warnings = |object: &Value| {
        let answer = webhook.ask("/preview", &review(object));
        assert_eq!((&answer["allowed"], &answer["patch"]), (&json!(true), &Value::Null));
        answer.items("/warnings").to_vec()
    };
    let conflict = yaml("nodeSelector: {pool: b}");
    let refused = deployment("shop", "web").with_pod_spec(conflict.clone());
    assert!(warnings(&refused)[0].text("").contains("Deployment web will be refused: rule r"));
    for unjudged in [
        pod("shop", "web").with_pod_spec(conflict),
        refused.clone().with(json!({"spec": null})),
        refused.clone().with(json!({"spec": {"template": [1]}})),
        refused.clone().with(json!({"spec": {"template": {"metadata": 1, "spec": "text"}}})),
        refused.clone().with(json!({"metadata": {"annotations": {"a": "x".repeat(1 << 20)}}})),
    ] {
        assert_eq!(warnings(&unjudged).len(), 0);
    }
    let crowded = refused.with_pod_spec(json!({"tolerations": vec![json!({}); 10_001]}));
    assert!(warnings(&crowded)[0].text("").contains("cannot be placed"));
    assert_eq!(webhook.metrics().count("decisions_total", ""), 0);
}
