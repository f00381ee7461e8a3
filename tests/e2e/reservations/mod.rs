//! Reservations, as the real API server enforces them.

mod drift;
mod edits;
mod exceptions;
mod limits;
mod platform;
mod property;
mod recipe;
mod refusals;
mod upkeep;

use serde_json::{Value, json};

use crate::support::{Cluster, Object, Ran, Release, eventually, pod, scenarios, wait_until, yaml};

const POOLS: &str = "
version: 1
reservations:
  - name: pools
    taint: dedicated
    allow:
      - {value: $(namespace.labels.team)}
      - {value: spot}
      - {value: '*', namespace: [monitoring, cattle-*]}
";

#[test]
#[ignore = "needs a control plane: make test"]
fn reserved_nodes_stay_reserved() {
    let cluster = Cluster::start();
    let release = reserving(&cluster);
    scenarios![
        refusals::hold_with_podplacer_up_and_down(&release),
        release.start_replica(),
        drift::finds_what_an_audited_reservation_would_refuse(&release),
        recipe::eighty_teams_each_get_their_own_nodes(&release),
    ];
}

#[test]
#[ignore = "needs a control plane: make test"]
fn the_generated_policies_follow_the_reservations() {
    let cluster = Cluster::start();
    cluster.add_namespace("shop", "team=shop");
    let release = Release::running(&cluster, &json!({}));
    scenarios![
        upkeep::they_need_the_chart_value(&release),
        upkeep::they_follow_edits_but_not_invalid_ones(&release),
        upkeep::what_is_deleted_or_edited_is_put_back(&release),
        upkeep::replicas_that_disagree_do_not_fight(&release),
        limits::what_fits_is_enforced_and_more_is_invalid(&release),
        limits::edits_under_load_leave_the_api_server_running(&release),
        upkeep::nothing_outlives_its_reason(&release),
    ];
}

fn enabled() -> Value {
    json!({"reservations": {"enabled": true}})
}

fn reserving(cluster: &Cluster) -> Release<'_> {
    Release::running(cluster, &enabled())
}

/// A Pod with these tolerations, which are YAML maps with commas between them.
fn tolerating(namespace: &str, tolerations: &str) -> Value {
    pod(namespace, "claimant").with_pod_spec(yaml(&format!("tolerations: [{tolerations}]")))
}

fn claiming(namespace: &str, value: &str) -> Value {
    tolerating(namespace, &format!("{{key: dedicated, value: '{value}'}}"))
}

/// The API server acts on an admission policy a moment after it is stored.
#[track_caller]
fn wait_for_refusal(cluster: &Cluster, workload: &Value, words: &str) -> String {
    eventually(&format!("a workload is refused with {words:?}"), || {
        let reply = cluster.api.dry_run(workload);
        (!reply.is_success()).then(|| reply.refused()).filter(|refusal| refusal.contains(words))
    })
}

#[track_caller]
fn wait_for_admission(cluster: &Cluster, workload: &Value) {
    wait_until("a workload is admitted", || cluster.api.dry_run(workload).is_success());
}

/// Runs a command as an administrator, beside a file `policy.yaml`.
fn run(cluster: &Cluster, line: &str, policy: &str) -> Ran {
    let kubeconfig = std::fs::read_to_string(&cluster.kubeconfig).expect("the cluster wrote it");
    Ran::with_files(line, &[("kubeconfig", &*kubeconfig), ("policy.yaml", policy)])
}

/// `podplacer export policy.yaml | kubectl apply -f -`.
#[track_caller]
fn export_and_apply(cluster: &Cluster, policy: &str) {
    let exported = run(cluster, "export policy.yaml", policy).exits(0);
    Ran::with_input(&mut cluster.kubectl(&["apply", "-f", "-"]), exported.stdout).exits(0);
}
