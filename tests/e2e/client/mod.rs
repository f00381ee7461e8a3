//! The cluster client: what kubectl can do with a kubeconfig, podplacer can.

mod certificates;
mod files;
mod kuberc;
mod logs;
mod oidc;
mod plain_http;
mod plugins;
mod proxies;
mod refreshes;
mod retries;
mod site;

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{
    Certificate, Cluster, Object, Ran, Scratch, Webhook, binary, pod, policy, review, scenarios,
    tool,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn kubeconfigs_are_read_as_kubectl_reads_them() {
    let pairs = certificates::Pairs::new();
    let cluster = pairs.start_trusting_cluster();
    scenarios![
        files::a_list_is_merged_and_may_name_missing_files(&cluster),
        files::a_token_file_may_end_in_a_newline(&cluster),
        files::a_token_file_wins_over_a_token(&cluster),
        files::an_empty_field_is_not_set(&cluster),
        files::base64_may_be_wrapped(&cluster, &pairs.v3),
        files::what_only_kubectl_overlooks_is_named(&cluster),
        files::a_server_without_a_scheme_gets_no_credential(&cluster),
        files::a_mistake_is_named_and_no_secret_is_quoted(&cluster),
        certificates::both_versions_log_in(&cluster, &pairs),
        certificates::a_server_with_an_authoritys_certificate_is_named(&cluster),
        proxies::the_environments_is_used_unless_the_server_is_exempt(&cluster),
        proxies::the_kubeconfigs_is_always_used(&cluster),
        proxies::a_failure_names_the_proxy_but_not_its_password(&cluster),
        plain_http::no_token_or_password_is_sent(&cluster),
        plain_http::no_plugin_runs(&cluster),
        plain_http::impersonation_still_holds(&cluster),
    ];
}

#[test]
#[ignore = "needs a control plane: make test"]
fn credential_plugins_run_as_under_kubectl() {
    let pairs = certificates::Pairs::new();
    let cluster = pairs.start_trusting_cluster();
    scenarios![
        plugins::one_runs_once(&cluster, &pairs.v3),
        plugins::it_runs_again_for_a_credential_that_has_ended(&cluster),
        plugins::an_empty_token_does_not_replace_it(&cluster),
        plugins::a_command_waits_for_a_slow_second_run(&cluster),
        plugins::a_failure_names_it_but_not_its_secrets(&cluster),
        kuberc::a_plugin_runs_unless_the_policy_forbids_it(&cluster),
        kuberc::the_policy_concerns_only_plugins(&cluster),
        kuberc::the_file_is_read_however_it_was_saved(&cluster),
        kuberc::the_environment_names_the_file_or_turns_it_off(&cluster),
        kuberc::the_allowlist_is_compared_by_path(&cluster),
        kuberc::a_kubeconfigs_own_path_does_not_choose_the_program(&cluster),
        kuberc::the_gcp_provider_runs_no_program(&cluster),
    ];
}

#[test]
#[ignore = "needs a control plane: make test"]
fn oidc_tokens_are_refreshed_as_kubectl_refreshes_them() {
    let pairs = certificates::Pairs::new();
    let cluster = pairs.start_trusting_cluster();
    let id_token = oidc::administrators_id_token(&cluster);
    scenarios![
        oidc::an_expired_token_is_refreshed_and_stored(&cluster, &id_token),
        oidc::a_refusal_leaves_the_kubeconfig_alone(&cluster),
        oidc::it_goes_with_a_v1_certificate(&cluster, &id_token, &pairs.v1),
        refreshes::a_command_waits_for_a_slow_one(&cluster, &id_token),
        refreshes::one_outlives_the_review_that_began_it(&cluster, &id_token),
        refreshes::kubectls_is_taken_up(&cluster, &id_token),
        refreshes::one_is_stored_in_a_utf_16_kubeconfig(&cluster, &id_token),
        refreshes::none_is_made_without_the_lock(&cluster, &id_token),
        refreshes::a_full_disk_leaves_the_kubeconfig_whole(&cluster, &id_token),
    ];
}

/// A home directory, with a kubeconfig that starts as the administrator's.
struct Laptop {
    home: Scratch,
    kubeconfig: Value,
    variables: Vec<(&'static str, String)>,
}

impl Laptop {
    fn new(cluster: &Cluster) -> Self {
        let text = fs::read_to_string(&cluster.kubeconfig).expect("the cluster wrote it");
        let kubeconfig = serde_json::from_str(&text).expect("it is JSON");
        Self { home: Scratch::new(), kubeconfig, variables: Vec::new() }.saved()
    }

    fn saved(self) -> Self {
        self.home.write(".kube/config", self.kubeconfig.to_string());
        self
    }

    fn path(&self) -> PathBuf {
        self.home.path().join(".kube/config")
    }

    fn token(&self) -> String {
        self.kubeconfig.text("/users/0/user/token").into()
    }

    fn with_user(mut self, user: Value) -> Self {
        self.kubeconfig["users"][0]["user"] = user;
        self.saved()
    }

    fn with_cluster(mut self, changes: Value) -> Self {
        let cluster = &mut self.kubeconfig["clusters"][0]["cluster"];
        *cluster = cluster.take().with(changes);
        self.saved()
    }

    /// Points the kubeconfig at another HTTPS server, which presents `pair`.
    fn with_server(self, address: SocketAddr, pair: &Certificate) -> Self {
        self.with_cluster(json!({
            "server": format!("https://{address}"),
            "certificate-authority": null,
            "certificate-authority-data": base64(&pair.pem),
        }))
    }

    fn with_variable(mut self, name: &'static str, value: &str) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    fn at_home(&self, mut command: Command) -> Command {
        command.current_dir(self.home.path()).env("HOME", self.home.path());
        command.envs(self.variables.clone());
        command
    }

    /// Runs a podplacer command that makes several calls, with its policy on standard input.
    fn podplacer(&self) -> Ran {
        let mut drift = self.at_home(binary());
        let rules = policy("- {name: a, skip: true}");
        Ran::with_input(drift.args(["drift", "--policy=-", "-o=json"]), rules)
    }

    /// Starts a webhook that calls the cluster only for [`look_up`].
    fn webhook(&self) -> Webhook {
        let rules = policy("- {name: a, runtimeClassName: absent}");
        Webhook::serving_with(rules, |command| {
            command.arg("--kubeconfig").arg(self.path()).env("HOME", self.home.path());
            command.envs(self.variables.clone());
        })
    }

    fn kubectl(&self) -> Ran {
        Ran::from(self.at_home(tool("kubectl")).args(["get", "--raw=/api/v1/nodes"]))
    }

    #[track_caller]
    fn both_work(&self) {
        self.podplacer().exits(0);
        self.kubectl().exits(0);
    }

    #[track_caller]
    fn fails_with(&self, words: &[&str], secret: &str) {
        let ran = self.podplacer();
        ran.fails_with(words);
        assert!(!ran.stderr.contains(secret), "{}", ran.stderr);
    }
}

/// The HTTP status of a review that has to look up a class. A class is the one fact that a webhook
/// does not start to watch before a look-up has worked.
fn look_up(webhook: &Webhook, pod_name: &str) -> u16 {
    let review = review(&pod("default", pod_name)).to_string();
    webhook.connect().post("/mutate", review.as_bytes()).status
}

fn user_with(pair: &Certificate) -> Value {
    json!({"client-certificate-data": base64(&pair.pem), "client-key-data": base64(&pair.key_pem)})
}

fn base64(bytes: impl AsRef<[u8]>) -> String {
    base64::Engine::encode(&base64::prelude::BASE64_STANDARD, bytes)
}
