//! Anyone who can reach the webhook's port can send it a review. It tells them nothing of a
//! namespace that has not opted in.

use serde_json::json;

use crate::support::{
    Cluster, ENABLED, Object, Proxy, Webhook, deployment, job, patched, pod, policy, review,
    wait_until, yaml,
};

const RULES: &str = "
- {name: copies, match: {name: by-namespace}, annotations: {copy: $(namespace.annotations.secret)}}
- {name: warns, match: {podSelector: app}, nodeSelector: {pool: $(namespace.annotations.secret)}}
- {name: owned, match: {name: by-owner, owner: {selector: secret=true}}, nodeSelector: {pool: a}}";

#[test]
#[ignore = "needs a control plane: make test"]
fn a_review_tells_nothing_of_a_namespace_that_has_not_opted_in() {
    let cluster = Cluster::start();
    let vault = cluster.add_namespace("vault", "");
    cluster.api.patch(&vault.path(), &yaml("metadata: {annotations: {secret: s3cret}}"));
    let owner = cluster.api.create(&job("vault", "owner").labelled("secret=true"));
    let network = Proxy::to(cluster.address);
    let administrator = yaml(&std::fs::read_to_string(&cluster.kubeconfig).unwrap());
    let token = administrator.text("/users/0/user/token");
    let kubeconfig = cluster.write_kubeconfig(network.address, token, "default-home");
    let webhook = Webhook::serving_with(policy(RULES), |command| {
        command.env("KUBECONFIG", &kubeconfig).arg("--log-level=debug");
    });
    let pods =
        |namespace| [pod(namespace, "by-namespace"), pod(namespace, "by-owner").owned_by(&owner)];
    let ask = |pod| webhook.ask("/mutate", &review(&pod));
    let preview = |namespace| {
        let conflicting =
            deployment(namespace, "web").with_pod_spec(yaml("nodeSelector: {pool: b}"));
        webhook.ask("/preview", &review(&conflicting))
    };

    for namespace in ["vault", "absent", "vault/../../secrets", "vault?watch=1", ""] {
        for answer in pods(namespace).map(ask).into_iter().chain([preview(namespace)]) {
            assert_eq!(answer.with(json!({"uid": null})), json!({"allowed": true}), "{namespace}");
        }
    }
    ask(pod("vault", "by-owner").owned_by(&owner.clone().named("../../secrets/a")));
    wait_until("all are logged", || webhook.output().matches(r#""decision""#).count() == 11);
    let calls: Vec<_> = webhook.log().iter().map(|line| line.text("/uri").to_owned()).collect();
    assert!(calls.iter().any(|uri| uri.ends_with("/namespaces/absent")), "{calls:?}");
    assert!(
        !calls.iter().any(|uri| uri.contains("secrets") || uri.contains("vault?")),
        "{calls:?}"
    );

    // The watch is cut off in silence, so only a live read can know that the namespace has opted in.
    network.drop_silently();
    cluster.add_namespace("vault", ENABLED);
    let [by_namespace, by_owner] = pods("vault");
    // A look-up on a connection that was cut off fails, and the next one opens another.
    wait_until("a new connection is used", || {
        webhook.connect().post("/mutate", review(&by_namespace).to_string().as_bytes()).status
            == 200
    });
    let placed = patched(&by_namespace, &ask(by_namespace.clone()));
    assert_eq!(placed.text("/metadata/annotations/copy"), "s3cret");
    assert_eq!(webhook.admit(&by_owner).applied_rules(), "owned");
    assert!(preview("vault").text("/warnings/0").contains("pool=s3cret"));
}
