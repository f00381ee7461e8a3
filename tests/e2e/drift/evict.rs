//! How `--evict` paces itself, and when it stops.

use serde_json::{Value, json};

use super::drift;
use super::rig::{Rig, times, wait_for};
use crate::support::{
    Cluster, Object, Signal, deployment, pod, scenarios, stateful_set, wait_until, yaml,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn pods_are_moved_at_a_safe_pace() {
    let cluster = Cluster::start();
    let _controllers = cluster.also_run("statefulset,disruption");
    let rig = Rig::new(&cluster).allowing_downtime();

    scenarios![
        each_pod_waits_for_the_last_replacement(&rig, "one", 1, ""),
        each_pod_waits_for_the_last_replacement(&rig, "two", 2, "--max-unavailable 2"),
        a_budget_holds_and_others_go_ahead(&rig),
        a_successor_of_the_same_name_is_spared(&rig),
        an_unready_replacement_stops_it(&rig),
        ctrl_c_stops_it_with_a_report(&rig),
        a_scale_down_ends_the_wait(&rig),
        a_rollout_that_is_stuck_on_a_pending_pod_is_freed(&rig),
        the_manuals_roles_are_needed_and_enough(&rig),
        an_outage_stops_it_and_then_keeps_it_from_starting(&rig),
    ];
}

pub fn budget(namespace: &str, app: &str, min_available: usize) -> Value {
    let spec = json!({"minAvailable": min_available, "selector": {"matchLabels": {"app": app}}});
    let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": spec});
    budget.named(app).within(namespace)
}

fn add_budget(rig: &Rig, budget: &Value) {
    rig.cluster.api.create(budget);
    wait_until("the budget is worked out", || {
        rig.cluster.api.get(&budget.path())["status"]["observedGeneration"] == 1
    });
}

fn each_pod_waits_for_the_last_replacement(
    rig: &Rig,
    namespace: &str,
    at_once: usize,
    flags: &str,
) {
    rig.misplace(&[times(3, deployment(namespace, "web"))]);
    let before = rig.uids(namespace);
    assert!(
        rig.evict(namespace, "--dry-run").exits(0).stdout.ends_with("move 3 Pods, and leave 0.\n")
    );
    assert_eq!(rig.uids(namespace), before);

    let run = rig.start_evicting(namespace, flags);
    wait_for(&run, at_once, "is not ready yet");
    assert_eq!(rig.uids(namespace).intersection(&before).count(), 3 - at_once);
    assert_eq!(rig.finish(namespace, &run), Some(0), "{}", run.output());
    assert_eq!(run.output().matches(" to new-a, as web-").count(), 3, "{}", run.output());
    assert!(rig.evict(namespace, "").exits(0).stdout.starts_with("No drift among 3 Pods"));
}

fn a_budget_holds_and_others_go_ahead(rig: &Rig) {
    let bare_set = deployment("budget", "web").with(json!({"kind": "ReplicaSet"}));
    rig.misplace(&[times(2, deployment("budget", "api")), bare_set]);
    let budget = budget("budget", "api", 2);
    add_budget(rig, &budget);
    let tried = rig.evict("budget", "--dry-run").exits(1).stdout;
    assert!(tried.ends_with("may move 2 more after a wait, and would leave 0.\n"), "{tried}");
    let text = rig.evict("budget", "--timeout 8s").exits(1).stdout;
    let blocked = "its eviction is blocked: The disruption budget api needs 2 healthy pods";
    assert_eq!(text.matches(blocked).count(), 2, "{text}");
    assert!(text.starts_with("moved budget/web-"), "{text}");

    let run = rig.start_evicting("budget", "");
    wait_for(&run, 1, blocked);
    rig.cluster.api.patch(&budget.path(), &json!({"spec": {"minAvailable": 1}}));
    assert_eq!(rig.finish("budget", &run), Some(0), "{}", run.output());
}

fn a_successor_of_the_same_name_is_spared(rig: &Rig) {
    rig.misplace(&[stateful_set("namesake", "db")]);
    add_budget(rig, &budget("namesake", "db", 1));
    let run = rig.start_evicting("namesake", "");
    wait_for(&run, 1, "its eviction is blocked");
    run.signal(Signal::STOP);
    rig.cluster.api.delete(&pod("namesake", "db-0").path());
    rig.wait_until_running("namesake", 1);
    let successor = rig.uids("namesake");
    rig.cluster.api.delete(&budget("namesake", "db", 1).path());
    run.signal(Signal::CONT);
    assert_eq!(rig.finish("namesake", &run), Some(0), "{}", run.output());
    assert!(run.output().contains("namesake/db-0 needs no move any more"), "{}", run.output());
    assert_eq!(rig.uids("namesake"), successor);
}

fn an_unready_replacement_stops_it(rig: &Rig) {
    rig.misplace(&[deployment("unready", "api"), deployment("unready", "web")]);
    let before = rig.uids("unready");
    let report = drift(rig.cluster, "-n unready --evict --allow-downtime --timeout 2s -o json", "")
        .exits(1)
        .json();
    assert_eq!(report["eviction"]["stopped"], "timedOut");
    let [untried, evicted] = report.items("/eviction/left") else { panic!("{report}") };
    assert_eq!(untried["reason"], "the run stopped before its turn");
    assert!(evicted["evicted"] == true && evicted.text("/reason").contains("replacement"));
    assert_eq!(rig.uids("unready").intersection(&before).count(), 1);
}

fn ctrl_c_stops_it_with_a_report(rig: &Rig) {
    rig.misplace(&[times(2, deployment("halted", "web"))]);
    let (before, run) = (rig.uids("halted"), rig.start_evicting("halted", ""));
    wait_for(&run, 1, "is not ready yet");
    run.signal(Signal::INT);
    assert_eq!(run.wait_for_exit().code(), Some(1));
    let text = run.output();
    assert!(text.contains("\nevicted halted/web-"), "{text}");
    assert!(text.ends_with("Stopped because it was interrupted: moved 0 Pods, and left 2.\n"));
    assert_eq!(rig.uids("halted").intersection(&before).count(), 1);

    // A second run does not take the last ready Pod.
    rig.assert_leaves("halted", "only 1 of its owner's 2 Pods are ready");
    rig.evict("halted", "").exits(0);
}

fn a_scale_down_ends_the_wait(rig: &Rig) {
    rig.misplace(&[deployment("shrunk", "web")]);
    let run = rig.start_evicting("shrunk", "");
    wait_for(&run, 1, "is not ready yet");
    rig.kubectl("shrunk", "scale deployment/web --replicas=0");
    assert_eq!(run.wait_for_exit().code(), Some(0));
    assert!(run.output().contains("its owner no longer wants another"), "{}", run.output());
}

fn a_rollout_that_is_stuck_on_a_pending_pod_is_freed(rig: &Rig) {
    rig.misplace(&[deployment("stuck", "web")]);
    rig.assign("stuck", "typo");
    rig.kubectl("stuck", "rollout restart deployment/web");
    wait_until("there is a new Pod", || rig.uids("stuck").len() == 2);
    rig.assign("stuck", "old");
    assert!(rig.evict("stuck", "--dry-run").exits(0).stdout.contains("Pending: 1 Pod"));
    let text = rig.evict("stuck", "").exits(0).stdout;
    assert!(text.contains(" from Pending to old-") && !text.contains("Pending:"), "{text}");
}

fn the_manuals_roles_are_needed_and_enough(rig: &Rig) {
    rig.misplace(&[stateful_set("rights", "db"), deployment("rights", "web")]);
    let run = |flags| rig.drift_as("rights", flags);
    rig.grant("rights", "Permissions", |_| {});
    rig.grant("rights", "Permissions to evict", |rules| rules[0]["resources"] = json!(["pods"]));
    wait_until("the roles are in force", || run("--evict").stderr.contains("pods/eviction"));
    assert!(
        run("--evict").exits(2).stdout.contains("Stopped because a call to the API server failed")
    );
    assert!(run("--evict --dry-run").exits(2).stdout.contains("Dry run stopped because a call"));

    rig.grant("rights", "Permissions to evict", |_| {});
    wait_until("the role is in force", || run("--evict --dry-run").status == 0);
    the_real_eviction_names_the_uid(rig);
}

/// An admission policy that refuses only real evictions shows what they carry.
fn the_real_eviction_names_the_uid(rig: &Rig) {
    let policy = yaml(
        "
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: witness}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}]
  validations:
    - {expression: \"request.name != 'absent'\", message: in force}
    - {expression: request.dryRun, messageExpression: \"'uid ' + object.deleteOptions.preconditions.uid\"}",
    );
    let spec = yaml(
        "{policyName: witness, validationActions: [Deny], matchConstraints: null, validations: null}",
    );
    let binding =
        policy.clone().with(json!({"kind": "ValidatingAdmissionPolicyBinding", "spec": spec}));
    rig.cluster.api.create(&policy);
    rig.cluster.api.create(&binding);
    let is_in_force = || {
        let path = format!("{}/eviction", pod("rights", "absent").path());
        let reply = rig.cluster.api.post(&path, &json!({}).named("absent"));
        reply.refused().contains("in force")
    };
    wait_until("the policy is in force", is_in_force);
    let text = rig.drift_as("rights", "--evict").exits(1).stdout;
    assert!(rig.uids("rights").iter().all(|uid| text.contains(&format!("uid {uid}"))), "{text}");
    rig.cluster.api.delete(&binding.path());
    wait_until("the policy is lifted", || !is_in_force());
}

fn an_outage_stops_it_and_then_keeps_it_from_starting(rig: &Rig) {
    rig.misplace(&[times(2, stateful_set("outage", "db"))]);
    rig.misplace(&[deployment("down", "web")]);
    let run = rig.start_evicting("outage", "");
    // A StatefulSet makes the next Pod only when the kubelet has ended the last.
    wait_for(&run, 1, "it has no replacement yet");
    rig.podplacer.replica().kill();
    assert_eq!(rig.finish("outage", &run), Some(1));
    let text = run.output();
    for words in [
        "left outage/db-1: the run stopped before its turn",
        "its replacement db-0 is not placed as the policy says: it lacks nodeSelector pool=new",
        "Stopped because a replacement was not placed",
    ] {
        assert!(text.contains(words), "{text}");
    }

    rig.assert_leaves("down", "Is podplacer running");
    rig.kubectl("down", "label namespace down podplacer.io/placement=required --overwrite");
    wait_until("Pods are refused", || !rig.cluster.api.dry_run(&pod("down", "probe")).is_success());
    rig.assert_leaves("down", "failed calling webhook");
}
