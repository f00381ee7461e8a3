//! kuberc's credential plugin policy. kubectl has that policy only from 1.35, so the pinned kubectl
//! is asked only which program a kubeconfig's command names.

use std::fs;

use serde_json::{Value, json};

use super::Laptop;
use super::plugins::{has_run, install, issue, with_plugin};
use crate::support::Cluster;

const DENY_ALL: &str = "credentialPluginPolicy: DenyAll";

/// A laptop with a working plugin at `~/.kube/login`, and another at `~/bin/login` on its `PATH`.
fn laptop_with(cluster: &Cluster, exec: Value, preferences: &str) -> Laptop {
    let laptop = with_plugin(cluster, exec);
    issue(&laptop, &json!({"token": Laptop::new(cluster).token()}));
    install(&laptop, "bin/login");
    let home = laptop.home.path().display().to_string();
    laptop.home.write(".kube/kuberc", kuberc(&preferences.replace('~', &home)));
    laptop.with_variable("PATH", &format!("{home}/bin"))
}

fn kuberc(preferences: &str) -> String {
    format!("apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n{preferences}\n")
}

fn allowing(entry: &str) -> String {
    format!("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{{{entry}}}]")
}

#[track_caller]
fn assert_forbidden(laptop: &Laptop, reason: &str) {
    laptop.podplacer().fails_with(&["may not run", reason]);
    assert!(!has_run(laptop));
}

pub fn a_plugin_runs_unless_the_policy_forbids_it(cluster: &Cluster) {
    for preferences in
        ["", "credentialPluginPolicy: AllowAll", "aliases: [{name: a, command: get}]"]
    {
        laptop_with(cluster, json!({}), preferences).both_work();
    }
    for (preferences, reason) in [
        (DENY_ALL, r#"kuberc has the credentialPluginPolicy "DenyAll""#),
        ("credentialPluginPolicy: denyall", r#"has the credentialPluginPolicy "denyall""#),
        ("credentialPluginPolicy: Allowlist", "does not list it"),
        ("credentialPluginAllowlist: [{command: ~/.kube/login}]", "not the policy Allowlist"),
        (&format!("---\n{}", kuberc(DENY_ALL)), "DenyAll"),
        (&allowing("comand: login"), "kuberc is malformed"),
        ("credentialPluginPolicy: [", "kuberc is malformed"),
    ] {
        assert_forbidden(&laptop_with(cluster, json!({}), preferences), reason);
    }
}

pub fn the_policy_concerns_only_plugins(cluster: &Cluster) {
    let laptop = Laptop::new(cluster);
    laptop.home.write(".kube/kuberc", kuberc(DENY_ALL));
    laptop.podplacer().exits(0);
}

pub fn the_file_is_read_however_it_was_saved(cluster: &Cluster) {
    let laptop = laptop_with(cluster, json!({}), "");
    let text = format!("\u{feff}{}", kuberc(DENY_ALL).replace('\n', "\r\n"));
    let utf_16 = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.into_bytes(), utf_16] {
        laptop.home.write(".kube/kuberc", bytes);
        assert_forbidden(&laptop, "DenyAll");
    }
    for text in ["", "# Nothing yet.\n"] {
        laptop.home.write(".kube/kuberc", text);
        laptop.both_work();
    }
}

pub fn the_environment_names_the_file_or_turns_it_off(cluster: &Cluster) {
    let denying = || laptop_with(cluster, json!({}), DENY_ALL);
    denying().with_variable("KUBERC", "off").podplacer().exits(0);
    denying().with_variable("KUBECTL_KUBERC", "false").podplacer().exits(0);
    assert_forbidden(&denying().with_variable("KUBERC", ""), "DenyAll");

    let laptop = denying().with_variable("KUBERC", "other");
    assert_forbidden(&laptop, "other cannot be read");
    laptop.home.write("other", kuberc(""));
    laptop.both_work();
}

pub fn the_allowlist_is_compared_by_path(cluster: &Cluster) {
    for (command, entry, is_allowed) in [
        ("login", "command: login", true),
        ("login", "name: login", true),
        ("login", "command: ~/bin/login", true),
        ("../bin/login", "command: login", true),
        ("../bin/login", "command: ~/bin/login", true),
        ("./login", "command: ~/.kube/login", true),
        ("./login", "command: login", false),
        ("./login", "command: .kube/login", false),
        ("login", "command: ~/.kube/login", false),
        ("absent", "command: login", false),
    ] {
        println!("{command} under {entry}");
        let laptop = laptop_with(cluster, json!({"command": command}), &allowing(entry));
        let laptop = laptop.with_variable("KUBECONFIG", ".kube/config");
        if is_allowed {
            laptop.podplacer().exits(0);
        } else {
            assert_forbidden(&laptop, "does not list it in credentialPluginAllowlist");
        }
    }
}

pub fn a_kubeconfigs_own_path_does_not_choose_the_program(cluster: &Cluster) {
    let exec = json!({"command": "login", "env": [{"name": "PATH", "value": ".kube"}]});
    let laptop = laptop_with(cluster, exec, &allowing("command: login"));
    laptop.home.write(".kube/login", "#!/bin/sh\nexit 9\n");
    laptop.both_work();

    install(&laptop, ".kube/login");
    fs::remove_file(laptop.home.path().join("bin/login")).expect("it is our file");
    laptop.podplacer().fails_with(&["`login` is not installed"]);
    assert_ne!(laptop.kubectl().status, 0);
}

pub fn the_gcp_provider_runs_no_program(cluster: &Cluster) {
    let provider = json!({"name": "gcp", "config": {"cmd-path": ".kube/login"}});
    let laptop = laptop_with(cluster, json!({}), "").with_user(json!({"auth-provider": provider}));
    laptop.podplacer().fails_with(&[r#"auth-provider "gcp" is not supported"#]);
    assert_ne!(laptop.kubectl().status, 0);
    assert!(!has_run(&laptop));
}
