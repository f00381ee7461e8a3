//! Credential plugins.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Laptop, look_up};
use crate::support::{Certificate, Cluster, Object, yaml};

const API: &str = "client.authentication.k8s.io/v1";

/// A plugin that notes what it is given, and prints the file `credential`.
const PLUGIN: &str = r#"#!/bin/sh
read -r input
echo "{argument: '$1', variable: '$TEAM', input: '$input', info: $(printf %s "$KUBERNETES_EXEC_INFO")}" >>"$HOME/runs"
[ -n "$PAUSE" ] && [ "$(wc -l <"$HOME/runs")" -eq 2 ] && sleep "$PAUSE"
echo "Visit the login page" >&2
/bin/cat "$HOME/credential"
exit "${STATUS:-0}"
"#;

pub fn with_plugin(cluster: &Cluster, changes: Value) -> Laptop {
    let exec = json!({
        "apiVersion": API,
        "command": "./login",
        "args": ["first"],
        "env": [{"name": "TEAM", "value": "blue"}],
        "interactiveMode": "IfAvailable",
        "provideClusterInfo": true,
    });
    let laptop = Laptop::new(cluster).with_user(json!({"exec": exec.with(changes)}));
    install(&laptop, ".kube/login");
    laptop
}

pub fn install(laptop: &Laptop, path: &str) {
    let plugin = laptop.home.write(path, PLUGIN);
    fs::set_permissions(plugin, fs::Permissions::from_mode(0o755)).expect("it is our file");
}

pub fn issue(laptop: &Laptop, status: &Value) {
    let credential = json!({"apiVersion": API, "kind": "ExecCredential", "status": status});
    laptop.home.write("credential", credential.to_string());
}

pub fn has_run(laptop: &Laptop) -> bool {
    laptop.home.path().join("runs").exists()
}

fn runs(laptop: &Laptop) -> Vec<Value> {
    let text = fs::read_to_string(laptop.home.path().join("runs")).expect("it has run");
    text.lines().map(yaml).collect()
}

fn in_seconds(seconds: i64) -> String {
    format!("{:.0}", Timestamp::now() + SignedDuration::from_secs(seconds))
}

pub fn one_runs_once(cluster: &Cluster, pair: &Certificate) {
    let token = Laptop::new(cluster).token();
    for status in [
        json!({"token": token}),
        json!({"token": token, "clientCertificateData": null, "clientKeyData": null}),
        json!({"token": null, "clientCertificateData": pair.pem, "clientKeyData": pair.key_pem}),
        json!({"token": token, "expirationTimestamp": in_seconds(3600)}),
        json!({"clientCertificateData": pair.pem, "clientKeyData": pair.key_pem}),
    ] {
        let laptop = with_plugin(cluster, json!({}));
        issue(&laptop, &status);
        assert!(laptop.podplacer().exits(0).stderr.contains("Visit the login page"));
        assert_eq!(runs(&laptop).len(), 1);

        laptop.kubectl().exits(0);
        let [ours, kubectls] = &runs(&laptop)[..] else { panic!("kubectl runs it once") };
        assert_eq!(ours["variable"], "blue");
        assert_eq!(ours["info"]["spec"]["cluster"]["tls-server-name"], "kubernetes");
        let without_null = json!({"info": {"spec": {"cluster": {"config": null}}}});
        assert_eq!(*ours, kubectls.clone().with(without_null));
    }
}

pub fn it_runs_again_for_a_credential_that_has_ended(cluster: &Cluster) {
    let (laptop, token) = (with_plugin(cluster, json!({})), Laptop::new(cluster).token());
    issue(&laptop, &json!({"token": "old", "expirationTimestamp": in_seconds(-1)}));
    let webhook = laptop.webhook();
    let look_up = |pod_name| look_up(&webhook, pod_name);

    let before = runs(&laptop).len();
    issue(&laptop, &json!({"token": "revoked"}));
    assert_ne!(look_up("first"), 200);
    assert_eq!(runs(&laptop).len(), before + 1, "the first had expired");

    issue(&laptop, &json!({"token": token}));
    assert_eq!([look_up("second"), look_up("third")], [200; 2]);
    assert_eq!(runs(&laptop).len(), before + 2, "the second was refused");
}

pub fn an_empty_token_does_not_replace_it(cluster: &Cluster) {
    let mut laptop = with_plugin(cluster, json!({}));
    issue(&laptop, &json!({"token": Laptop::new(cluster).token()}));
    laptop.kubeconfig["users"][0]["user"]["token"] = "".into();
    laptop.saved().both_work();
}

/// The plugin's second run takes longer than a call may.
pub fn a_command_waits_for_a_slow_second_run(cluster: &Cluster) {
    let laptop = with_plugin(cluster, json!({})).with_variable("PAUSE", "11");
    let laptop = laptop.with_variable("PATH", "/usr/bin:/bin");
    let token = Laptop::new(cluster).token();
    issue(&laptop, &json!({"token": token, "expirationTimestamp": in_seconds(-1)}));
    laptop.podplacer().exits(0);
    assert!(runs(&laptop).len() >= 2);
}

pub fn a_failure_names_it_but_not_its_secrets(cluster: &Cluster) {
    let missing = json!({"command": "company-login", "args": ["s3cret"], "installHint": "Get it from\n  IT."});
    let laptop = with_plugin(cluster, missing).with_variable("PATH", "empty");
    laptop.fails_with(&["`company-login` is not installed. Get it from IT."], "s3cret");

    let laptop = with_plugin(cluster, json!({})).with_variable("STATUS", "3");
    issue(&laptop, &json!({"token": "s3cret"}));
    laptop.fails_with(&["login` failed with exit status: 3"], "s3cret");

    let laptop = with_plugin(cluster, json!({}));
    issue(&laptop, &json!("s3cret"));
    laptop.fails_with(&["login` printed no ExecCredential"], "s3cret");

    let laptop = with_plugin(cluster, json!({"interactiveMode": "Always"}));
    laptop.podplacer().fails_with(&["login` needs a terminal"]);
}
