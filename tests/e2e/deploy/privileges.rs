//! What the chart's Pods and service account may do, as the real API server judges it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{MUTATING, VALIDATING};
use crate::support::{Api, Object, Release, eventually, pod, read, wait_until};

fn as_podplacer(release: &Release) -> Api {
    let cluster = release.cluster;
    let ca =
        std::fs::read_to_string(cluster.files.path().join("tls.crt")).expect("the cluster's CA");
    let token = cluster.token_of(&release.namespace, release.object("ServiceAccount").name());
    Api::new(cluster.address, "kubernetes", &ca, Some(&token))
}

/// Each `resource verb name` that the service account has in a namespace.
pub fn rights_in(release: &Release, namespace: &str) -> BTreeSet<String> {
    let path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews";
    let review = as_podplacer(release).post(path, &json!({"spec": {"namespace": namespace}}));
    let mut rights = BTreeSet::new();
    for rule in review.accepted().items("/status/resourceRules") {
        let names: Vec<_> = rule.items("/resourceNames").iter().map(|name| name.text("")).collect();
        for resource in rule.items("/resources").iter().map(|resource| resource.text("")) {
            let right = |verb: &Value| format!("{resource} {} {}", verb.text(""), names.join(","));
            rights.extend(rule.items("/verbs").iter().map(right));
        }
    }
    // Every client may ask about itself.
    rights.retain(|right| !right.starts_with("selfsubject"));
    rights
}

pub fn it_has_the_documented_rights_and_no_others(release: &Release) {
    let (mut at_home, mut elsewhere) = (BTreeSet::new(), BTreeSet::new());
    for row in read("docs/security.md")
        .replace('`', "")
        .lines()
        .filter(|line| line.starts_with("| "))
        .skip(1)
    {
        let cells: Vec<_> = row.split('|').map(str::trim).collect();
        let (resource, scope) = (cells[1], cells[2]);
        let name = scope.strip_suffix(" only").unwrap_or_default();
        let rights = cells[3].split(", ").map(|verb| format!("{resource} {verb} {name}"));
        at_home.extend(rights.clone());
        if scope == "the cluster" || resource.ends_with("configurations") {
            elsewhere.extend(rights);
        }
    }
    assert_eq!(rights_in(release, &release.namespace), at_home);
    assert_eq!(rights_in(release, "default"), elsewhere);
}

pub fn it_reaches_no_other_secret_or_registration(release: &Release) {
    let podplacer = as_podplacer(release);
    let secret = json!({"apiVersion": "v1", "kind": "Secret"}).within(&release.namespace);
    let other = release.cluster.api.create(&secret.clone().named("other"));
    let get = |path: &str| podplacer.send("GET", path, "application/json", &Value::Null);

    assert_eq!(get(&secret.clone().named("podplacer-tls").path()).status, 200);
    for reply in [
        get(&other.path()),
        get(&other.collection()),
        podplacer.try_create(&secret.clone().named("new")),
        podplacer.try_apply(&secret.named("new")),
        podplacer.try_patch(&format!("{MUTATING}/other"), &json!({})),
        podplacer.try_patch(&format!("{VALIDATING}/other"), &json!({})),
    ] {
        assert_eq!(reply.status, 403, "{reply:?}");
    }
}

/// The namespace enforces `restricted`; only the nodes `infra-*` suit the chart's values.
pub fn its_pods_are_restricted_and_spread(release: &Release) {
    let cluster = release.cluster;
    let ordinary = cluster.api.dry_run(&pod(&release.namespace, "ordinary")).refused();
    assert!(ordinary.contains("violates PodSecurity \"restricted"), "{ordinary}");

    let deployment = release.object("Deployment");
    let mut nodes = eventually("both replicas have a node", || {
        let nodes: Vec<_> = (cluster.pods_of(&deployment).iter())
            .map(|pod| pod.text("/spec/nodeName").to_owned())
            .filter(|node| !node.is_empty())
            .collect();
        (nodes.len() == 2).then_some(nodes)
    });
    nodes.sort();
    assert_eq!(nodes, ["infra-1", "infra-2"]);

    let labels = &deployment.template()["metadata"]["labels"];
    assert_eq!(&release.object("Service")["spec"]["selector"], labels);
    assert_eq!(&release.object("NetworkPolicy")["spec"]["podSelector"]["matchLabels"], labels);
    assert_eq!(&release.object("PodDisruptionBudget")["spec"]["selector"]["matchLabels"], labels);
}

/// RBAC lets it patch `registration`, and the chart's admission policy keeps that to `caBundle`.
pub fn it_can_change_only_the_ca_bundle(release: &Release, registration: &str) {
    let podplacer = as_podplacer(release);
    let secrets = json!([{"operations": ["*"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"]}]);
    let owner = json!([{"apiVersion": "v1", "kind": "Node", "name": "gone", "uid": "1"}]);
    let set = |path: &str, value: Value| json!([{"op": "add", "path": path, "value": value}]);
    for collection in [MUTATING, VALIDATING] {
        let path = format!("{collection}/{registration}?dryRun=All");
        let send =
            |patch: &Value| podplacer.send("PATCH", &path, "application/json-patch+json", patch);
        let mut second =
            release.cluster.api.get(&format!("{collection}/{registration}"))["webhooks"][0].take();
        second["name"] = "second.podplacer.io".into();
        wait_until("the guard is in force", || {
            !send(&set("/webhooks/0/rules", secrets.clone())).is_success()
        });
        for patch in [
            set("/webhooks/0/rules", secrets.clone()),
            set("/webhooks/0/namespaceSelector", json!({})),
            set("/webhooks/0/clientConfig/service/name", json!("other")),
            set("/webhooks/0/clientConfig", json!({"url": "https://127.0.0.1:1"})),
            set("/webhooks/-", second),
            set("/metadata/annotations/a", json!("b")),
            set("/metadata/finalizers", json!(["test.example/hold"])),
            set("/metadata/ownerReferences", owner.clone()),
            json!([{"op": "remove", "path": "/webhooks/0/objectSelector"}]),
            json!([{"op": "remove", "path": "/webhooks/0"}]),
        ] {
            assert!(send(&patch).refused().contains("only the caBundle"), "{patch}");
            release
                .cluster
                .api
                .send("PATCH", &path, "application/json-patch+json", &patch)
                .accepted();
        }
        send(&set("/webhooks/0/clientConfig/caBundle", json!("Q0E="))).accepted();
    }
}
