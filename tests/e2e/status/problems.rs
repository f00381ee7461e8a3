//! Each problem that `podplacer status` can report, brought about on a real control plane.

use rcgen::{CertificateParams, KeyPair};
use serde_json::json;

use super::{codes, command, reports, run};
use crate::support::{
    Cluster, FALLBACK_API, Object, REQUIRED, Ran, Release, Signal, policy, scenarios, stdout_of,
    wait_until,
};

const RULE: &str = "- {name: all, nodeSelector: {pool: a}}";
const INSTALLATION: (&str, &str) = ("podplacer", "podplacer-system");

#[test]
#[ignore = "needs a control plane: make test"]
fn each_problem_is_reported_until_it_is_mended() {
    let cluster = Cluster::start();
    reports(&cluster, &["not-installed"]);
    let values = json!({"replicas": 1, "reservations": {"enabled": true}});
    let podplacer = Release::install(&cluster, INSTALLATION.0, INSTALLATION.1, &values);

    an_invalid_first_policy_leaves_no_replica(&podplacer);
    scenarios![
        no_rules_matter_once_a_namespace_has_opted_in(&podplacer),
        an_invalid_edit_is_named_with_its_error(&podplacer),
        a_deleted_config_map_is_waited_out(&podplacer),
        replicas_disagree(&podplacer),
        a_replica_that_has_crashed_holds_up_an_edit_and_then_counts_as_gone(&podplacer),
        a_wrong_port_keeps_calls_from_getting_through(&podplacer),
        warnings_that_cannot_be_written_are_only_a_warning(&podplacer),
        the_off_switch_also_leaves_the_reservations_stale(&podplacer),
    ];
}

fn an_invalid_first_policy_leaves_no_replica(podplacer: &Release) {
    let cluster = podplacer.cluster;
    reports(cluster, &["no-replica"]);
    cluster.api.apply(&podplacer.policy_config_map("main", "version: 1\nrulez: []"));
    let report = reports(cluster, &["invalid-config-map", "no-replica"]);
    assert!(report.text("/problems/0/message").contains("main is invalid, so it adds no rules"));

    let replica = podplacer.spawn_replica(|_| {});
    wait_until("the replica reports", || {
        run(cluster, "status -o json").json().text("/replicas/0/invalid/0/error").contains("rulez")
    });
    assert!(run(cluster, "status").exits(1).stdout.contains("not ready  none"));
    cluster.api.apply(&podplacer.policy_config_map("main", &policy(RULE)));
    podplacer.wait_until_routed_to(&replica);
    assert_eq!(codes(&reports(cluster, &[]), "/warnings"), ["no-namespace"]);
}

fn no_rules_matter_once_a_namespace_has_opted_in(podplacer: &Release) {
    podplacer.apply_policy("main", "version: 1");
    reports(podplacer.cluster, &[]);
    podplacer.cluster.add_namespace("shop", REQUIRED);
    reports(podplacer.cluster, &["no-rules"]);
    podplacer.apply_policy("main", &policy(RULE));
}

fn an_invalid_edit_is_named_with_its_error(podplacer: &Release) {
    let cluster = podplacer.cluster;
    podplacer.stop();
    cluster.api.apply(&podplacer.policy_config_map("main", "version: 1\n\"\\e[2J\": []"));
    podplacer.start_replica();
    let report = reports(cluster, &["invalid-config-map"]);
    assert!(report.text("/problems/0/message").contains("its last good version holds"));
    assert_eq!(report.text("/configMaps/invalid/0/name"), "main");
    let mut coloured = command(cluster, &cluster.kubeconfig, "status");
    let printed = Ran::from(coloured.env("CLICOLOR_FORCE", "1")).exits(1).stdout;
    assert!(printed.contains("[2J") && !printed.contains("\u{1b}[2J"), "{printed}");
    cluster.api.apply(&podplacer.policy_config_map("main", &policy(RULE)));
}

fn a_deleted_config_map_is_waited_out(podplacer: &Release) {
    let (cluster, extra) = (podplacer.cluster, policy("- {name: extra, nodeSelector: {disk: a}}"));
    reports(cluster, &[]);
    podplacer.apply_policy("extra", &extra);
    cluster.api.delete(&podplacer.policy_config_map("extra", &extra).path());
    assert_eq!(run(cluster, "status -o json").exits(0).json()["replicas"][0]["policy"]["rules"], 1);
}

fn replicas_disagree(podplacer: &Release) {
    let odd = podplacer.spawn_replica(|arguments| {
        arguments.retain(|argument| !argument.starts_with("--watch-label-selector"));
        arguments.push("--watch-label-selector=other=true".into());
    });
    let report = reports(podplacer.cluster, &["replicas-disagree"]);
    assert!(report.text("/problems/0/message").contains(report.text("/configMaps/hash")));
    odd.signal(Signal::INT);
    odd.wait_for_exit();
    reports(podplacer.cluster, &[]);
}

fn a_replica_that_has_crashed_holds_up_an_edit_and_then_counts_as_gone(podplacer: &Release) {
    let cluster = podplacer.cluster;
    let edit = policy("- {name: all, nodeSelector: {pool: b}}");
    cluster.files.write("edit.yaml", &edit);
    podplacer.go_down();
    cluster.api.apply(&podplacer.policy_config_map("main", &edit));
    let report = run(cluster, "status -o json --wait-for edit.yaml --timeout 1s").exits(1).json();
    assert!(codes(&report, "/problems").contains(&"edit-under-way"), "{report}");
    assert_eq!(reports(cluster, &["no-replica"])["replicas"], json!([]));
    podplacer.start_replica();
}

fn a_wrong_port_keeps_calls_from_getting_through(podplacer: &Release) {
    let cluster = podplacer.cluster;
    let set_port = |kind: &str, port: u16| {
        let (registration, field) =
            (podplacer.object(kind), "/webhooks/0/clientConfig/service/port");
        let change = json!([{"op": "replace", "path": field, "value": port}]);
        cluster
            .api
            .send("PATCH", &registration.path(), "application/json-patch+json", &change)
            .accepted();
    };
    let kinds = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
    // First the two registrations differ, and then only a call can tell.
    for kind in kinds {
        set_port(kind, 1);
        wait_until("calls do not get through", || {
            let ran = run(cluster, "status -o json --wait-for edit.yaml --timeout 1s");
            codes(&ran.json(), "/problems") == ["unreachable"]
        });
    }
    for kind in kinds {
        set_port(kind, podplacer.service_address().port());
    }
    assert_eq!(reports(cluster, &[])["registration"]["reachesReplicas"], true);
    let stored = cluster.api.list("/api/v1/namespaces/podplacer-system/configmaps");
    assert!(stored.iter().all(|map| !map.name().starts_with("podplacer-status")));
}

fn warnings_that_cannot_be_written_are_only_a_warning(podplacer: &Release) {
    let cluster = podplacer.cluster;
    let path = "/apis/rbac.authorization.k8s.io/v1/clusterroles/podplacer-reservations";
    let mut rules = cluster.api.get(path)["rules"].take();
    rules[0]["resourceNames"] = json!(["podplacer-reservations", "podplacer-reservations-audit"]);
    cluster.api.patch(path, &json!({"rules": rules}));
    let reserving = format!("{}\nreservations: [{{name: gpus, taint: gpu}}]", policy(RULE));
    podplacer.apply_policy("main", &reserving);
    wait_until("the warnings are stale", || {
        codes(&reports(cluster, &[]), "/warnings") == ["warnings-stale"]
    });
}

fn the_off_switch_also_leaves_the_reservations_stale(podplacer: &Release) {
    let cluster = podplacer.cluster;
    stdout_of(&mut cluster.kubectl(&["delete", "clusterrole", "podplacer-reservations"]));
    let report = reports(cluster, &["reservations-stale"]);
    assert!(report.text("/problems/0/message").contains("podplacer-reservations"), "{report}");
    stdout_of(&mut cluster.kubectl(&["delete", "mutatingwebhookconfiguration", "podplacer"]));
    reports(cluster, &["turned-off", "reservations-stale"]);
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_certificate_near_its_end_is_reported_unless_it_is_renewed() {
    let cluster = Cluster::start();
    let values = json!({"tls": {"certLifetime": "1d"}});
    let podplacer = Release::install(&cluster, INSTALLATION.0, INSTALLATION.1, &values);
    podplacer.start_replica();
    assert_eq!(reports(&cluster, &[])["replicas"][0]["certificate"]["nearEnd"], false);

    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
    params.not_after = time::OffsetDateTime::now_utc() + time::Duration::days(6);
    let certificate = cluster.files.write("own.crt", params.self_signed(&key).unwrap().pem());
    let key = cluster.files.write("own.key", key.serialize_pem());
    podplacer.spawn_replica(|arguments| {
        let of_issuing = ["--tls-secret", "--service", "--webhook-config", "--cert-lifetime"];
        arguments.retain(|argument| !of_issuing.iter().any(|flag| argument.starts_with(flag)));
        arguments.push(format!("--tls-cert={}", certificate.display()));
        arguments.push(format!("--tls-key={}", key.display()));
    });
    wait_until("the certificate is reported", || {
        codes(&run(&cluster, "status -o json").json(), "/problems")
            .contains(&"certificate-expiring")
    });
}

mod fallback {
    use super::*;

    fn installed(cluster: &Cluster) -> Release<'_> {
        Release::running(cluster, &json!({"policy": policy(RULE), "fallback": {"enabled": true}}))
    }

    #[test]
    #[ignore = "needs a control plane: make test"]
    fn a_stored_fallback_whose_gate_is_off_is_a_problem() {
        let cluster = Cluster::start_with(&FALLBACK_API[1..]);
        let _podplacer = installed(&cluster);
        assert_eq!(reports(&cluster, &["fallback-gate-off"])["fallbackFeatureGate"], false);
    }

    #[test]
    #[ignore = "needs a control plane: make test"]
    fn a_fallback_is_current_until_its_role_is_gone() {
        let cluster = Cluster::start_with(&FALLBACK_API);
        let _podplacer = installed(&cluster);
        assert_eq!(reports(&cluster, &[])["fallbackFeatureGate"], true);

        // The replica's account may read the Leases, but not the API server's metrics.
        let token = cluster.token_of(INSTALLATION.1, INSTALLATION.0);
        let kubeconfig = cluster.write_kubeconfig(cluster.address, &token, INSTALLATION.1);
        let printed = Ran::from(&mut command(&cluster, &kubeconfig, "status")).stdout;
        assert!(printed.contains("current, and its feature gate is unknown"), "{printed}");

        stdout_of(&mut cluster.kubectl(&["delete", "clusterrole", "podplacer-fallback"]));
        reports(&cluster, &["fallback-stale"]);
    }
}
