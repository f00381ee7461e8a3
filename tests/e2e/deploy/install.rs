//! Each way to install, on the real API server.

use std::fs;

use serde_json::{Value, json};

use super::{MUTATING, follow_the_docs, pool_in, pool_policy, privileges, wait_for_pool};
use crate::support::{
    Certificate, Cluster, Object, REQUIRED, Ran, Release, Scratch, code_block_under,
    example_policy, read, repo, required_affinity, scenarios, stdout_of, wait_until,
};

const INVALID: &str = "version: 1\nrules:\n  - name: builds\n    nodeSelecter: {pool: builds}\n";

#[test]
#[ignore = "needs a control plane: make test"]
fn the_chart_installs_with_least_privilege() {
    let cluster = Cluster::start();
    let taint = ["dedicated=infra:NoSchedule"];
    cluster.add_node("infra-1", "pool=infra", &taint);
    cluster.add_node("infra-2", "pool=infra", &taint);
    cluster.add_node("infra-arm", "pool=infra,arch=arm", &taint);
    cluster.add_node("infra-windows", "pool=infra,kubernetes.io/os=windows", &taint);
    cluster.add_node("general", "", &[]);
    cluster.add_namespace("podplacer-system", "pod-security.kubernetes.io/enforce=restricted");

    let values = json!({
        "policy": pool_policy("first"),
        "namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "DoesNotExist"}]},
        "nodeSelector": {"pool": "infra"},
        "networkPolicy": {"enabled": true, "adminFrom": [{"podSelector": {}}], "egress": [{}]},
        "tolerations": [{"key": "dedicated", "value": "infra"}],
        "affinity": required_affinity(&["{key: arch, operator: DoesNotExist}"]),
    });
    let release = Release::running(&cluster, &values);

    scenarios![
        privileges::its_pods_are_restricted_and_spread(&release),
        privileges::it_has_the_documented_rights_and_no_others(&release),
        privileges::it_reaches_no_other_secret_or_registration(&release),
        privileges::it_can_change_only_the_ca_bundle(&release, "podplacer"),
        an_invalid_policy_is_refused_when_applied(&release),
        a_second_installation_takes_its_share_with_a_mounted_pair(&cluster),
    ];
}

fn an_invalid_policy_is_refused_when_applied(release: &Release) {
    let (cluster, api) = (release.cluster, &release.cluster.api);
    let invalid = release.policy_config_map("typo", INVALID);
    wait_until("the API server asks for validation", || !api.dry_run(&invalid).is_success());

    let file = cluster.files.write("typo.json", invalid.to_string());
    let refusal = Ran::from(cluster.kubectl(&["apply", "-f"]).arg(file)).exits(1).stderr;
    let checked = Ran::with_files("check typo.yaml", &[("typo.yaml", INVALID)]).exits(1).stderr;
    let headline = checked.lines().next().expect("check names the fault");
    assert!(headline.contains("nodeSelecter"), "{checked}");
    assert!(refusal.contains(headline) && refusal.contains("nodeSelector"), "{refusal}");

    let edit = invalid.clone().named("podplacer-policy");
    assert!(api.try_apply(&edit).refused().contains("nodeSelecter"));
    assert_eq!(pool_in(cluster, "probe").as_deref(), Some("first"));

    // None of these is a policy, so none is judged.
    api.dry_run(&invalid.clone().within("default")).accepted();
    api.dry_run(&invalid.with(json!({"metadata": {"labels": null}}))).accepted();
    let retired =
        json!({"metadata": {"labels": {"podplacer.io/policy": null}}, "data": edit["data"]});
    api.patch(&format!("{}?dryRun=All", edit.path()), &retired);
}

fn a_second_installation_takes_its_share_with_a_mounted_pair(cluster: &Cluster) {
    let pair = Certificate::for_names(&["podplacer-blue.blue.svc"]);
    let mount = Scratch::new();
    pair.write_to(&mount);
    let values = json!({
        "policy": pool_policy("blue"),
        "watchLabelSelector": "team=blue,kind=policy",
        "namespaceSelector": {"matchLabels": {"team": "blue"}},
        "tls": {"existingSecret": "mine", "caBundle": pair.pem},
    });
    let blue = Release::install(cluster, "podplacer-blue", "blue", &values);
    let replica = blue.spawn_replica(|arguments| {
        for argument in arguments {
            *argument = argument.replace("=/tls/", &format!("={}/", mount.path().display()));
        }
    });
    blue.wait_until_routed_to(&replica);

    cluster.add_namespace("blue-jobs", &format!("{REQUIRED},team=blue"));
    wait_for_pool(cluster, "blue-jobs", "blue");
    assert_eq!(pool_in(cluster, "probe").as_deref(), Some("first"));

    let not_its_label = blue.policy_config_map("typo", INVALID);
    let its_label = not_its_label.clone().labelled("team=blue,kind=policy");
    wait_until("the API server asks it too", || !cluster.api.dry_run(&its_label).is_success());
    cluster.api.dry_run(&not_its_label).accepted();
    assert!(cluster.api.dry_run(&its_label).refused().contains("nodeSelecter"));

    let rights = privileges::rights_in(&blue, "blue");
    let for_issuing = |right: &String| right.starts_with("secrets") || right.contains("webhook");
    assert!(!rights.is_empty() && !rights.iter().any(for_issuing), "{rights:?}");

    // With the second one down, its share is refused: the first does not serve it.
    replica.kill();
    assert_eq!(pool_in(cluster, "blue-jobs"), None);
    assert_eq!(pool_in(cluster, "probe").as_deref(), Some("first"));
}

#[test]
#[ignore = "needs a control plane: make test"]
fn each_of_two_installations_has_its_own_guard() {
    let cluster = Cluster::start();
    let releases = ["red", "blue"].map(|name| Release::install(&cluster, name, name, &json!({})));
    for release in &releases {
        release.start_replica();
        privileges::it_can_change_only_the_ca_bundle(
            release,
            &format!("podplacer-{}", release.name),
        );
    }
    releases[0].uninstall();
    privileges::it_can_change_only_the_ca_bundle(&releases[1], "podplacer-blue");
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_replica_with_no_valid_policy_is_not_ready() {
    let cluster = Cluster::start();
    cluster.add_namespace("strict", REQUIRED);
    let values = json!({"policy": INVALID});
    let release = Release::install(&cluster, "podplacer", "podplacer-system", &values);
    let replica = release.spawn_replica(|_| {});
    replica.wait_for_log(|line| line["message"] == "invalid policy");
    wait_until("the registration has its CA", || {
        !release
            .object("MutatingWebhookConfiguration")
            .text("/webhooks/0/clientConfig/caBundle")
            .is_empty()
    });
    assert!(!replica.is_ready());
    assert_eq!(pool_in(&cluster, "strict"), None);

    release.upgrade(&json!({"policy": pool_policy("a")}));
    wait_for_pool(&cluster, "strict", "a");
    let warnings = || {
        let mut lines = replica.log();
        lines.retain(|line| line["message"] == "no policy in force");
        lines
            .iter()
            .map(|line| format!("{} {}", line.text("/level"), line.text("/outcome")))
            .collect::<Vec<_>>()
    };
    assert_eq!(warnings(), [] as [String; 0]);

    // The last valid policy goes, and leaves one that never was.
    cluster.api.delete(&release.object("ValidatingWebhookConfiguration").path());
    wait_until("a typo is stored", || {
        cluster.api.try_apply(&release.policy_config_map("typo", INVALID)).is_success()
    });
    cluster.api.delete(&release.policy_config_map("podplacer-policy", "").path());
    assert_eq!(pool_in(&cluster, "strict").as_deref(), Some("a"));
    wait_until("the replica is not ready", || !replica.is_ready());
    assert_eq!(pool_in(&cluster, "strict"), None);
    cluster.api.delete(&release.policy_config_map("typo", "").path());
    wait_for_pool(&cluster, "strict", "");
    wait_until("the log says so", || warnings().len() == 2);
    assert_eq!(warnings(), ["WARN no review is answered", "WARN nothing is placed"]);
}

#[test]
#[ignore = "needs a control plane: make test"]
fn the_installation_guide_works() {
    let cluster = Cluster::start();
    cluster.add_node("general", "", &[]);
    let stored_policy = |name: &str| {
        let path = format!("/api/v1/namespaces/podplacer-system/configmaps/{name}");
        let config_map = cluster.api.get(&path);
        assert_eq!(config_map["metadata"]["labels"]["podplacer.io/policy"], "true");
        config_map.text("/data/policy.yaml").to_owned()
    };
    let image = concat!("registry.example/podplacer:", env!("CARGO_PKG_VERSION"));
    let has_the_image = |pod: &Value| pod.text("/spec/containers/0/image") == image;
    let wait_for_pods = |count| {
        wait_until("the Deployment has its Pods", || {
            cluster.play_kubelets("podplacer-system");
            let pods = cluster.pods_in("podplacer-system");
            pods.len() == count && pods.iter().all(has_the_image)
        });
    };

    follow_the_docs(&cluster, "install", "With Helm");
    assert_eq!(stored_policy("podplacer-policy"), example_policy("shipwright"));
    wait_for_pods(2);
    follow_the_docs(&cluster, "operations", "Upgrades");
    assert_eq!(stored_policy("podplacer-policy"), example_policy("shipwright"));
    let upgraded =
        cluster.api.get("/apis/apps/v1/namespaces/podplacer-system/deployments/podplacer");
    assert_eq!(
        upgraded.template().text("/spec/containers/0/image"),
        "registry.example/podplacer:NEW"
    );
    follow_the_docs(&cluster, "install", "Uninstall");
    assert_eq!(cluster.api.list(MUTATING), [] as [Value; 0]);
    wait_for_pods(0);

    let checkout = Scratch::new();
    for file in fs::read_dir(repo("deploy/manifests")).unwrap() {
        let path = format!("deploy/manifests/{}", file.unwrap().file_name().display());
        checkout.write(&path, read(&path));
    }
    let kustomization = code_block_under("docs/install.md", "With kubectl", "yaml");
    checkout.write("my-cluster/kustomization.yaml", kustomization);
    let apply =
        || stdout_of(cluster.kubectl(&["apply", "-k", "my-cluster"]).current_dir(checkout.path()));
    apply();
    wait_for_pods(2);
    follow_the_docs(&cluster, "install", "With kubectl");
    assert_eq!(stored_policy("builds"), example_policy("shipwright"));

    // Applying the manifests again leaves the caBundle that podplacer has set by then.
    let (registration, bundle) =
        (format!("{MUTATING}/podplacer"), "/webhooks/1/clientConfig/caBundle");
    let set_bundle = json!([{"op": "add", "path": bundle, "value": "Q0E="}]);
    (cluster.api.send("PATCH", &registration, "application/json-patch+json", &set_bundle))
        .accepted();
    apply();
    assert_eq!(cluster.api.get(&registration).text(bundle), "Q0E=");

    cluster.add_namespace("ci", "");
    follow_the_docs(&cluster, "install", "Opt a namespace in");
    let labels = &cluster.api.get("/api/v1/namespaces/ci")["metadata"]["labels"];
    assert_eq!(labels["podplacer.io/placement"], "enabled");

    follow_the_docs(&cluster, "install", "Two installations");
    let blue = cluster.api.get(&format!("{MUTATING}/podplacer-blue"));
    assert_eq!(blue["webhooks"][0]["namespaceSelector"]["matchLabels"], json!({"team": "blue"}));
}
