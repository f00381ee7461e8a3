//! `inheritFrom.deployment`, and the rule that podplacer reads only what its policy needs. The API
//! server's audit log is the witness of what it read.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::support::{
    Cluster, Object, REQUIRED, Release, Scratch, deployment, example_policy, fixture, labels,
    policy, scenarios, wait_until,
};

const CONTROLLER: &str = "cattle-fleet-system/fleet-controller";

/// Every request of podplacer's service account.
struct AuditLog(Scratch);

impl AuditLog {
    fn start_cluster(&self) -> Cluster {
        let rules = self.0.write(
            "policy.yaml",
            "apiVersion: audit.k8s.io/v1
kind: Policy
rules: [{level: Metadata, users: ['system:serviceaccount:podplacer-system:podplacer']}]",
        );
        Cluster::start_with(&[
            &format!("--audit-policy-file={}", rules.display()),
            &format!("--audit-log-path={}/log", self.0.path().display()),
        ])
    }

    /// Each as `resource/namespace/name`, without the parts that the request left open.
    fn look_ups(&self) -> Vec<String> {
        let log = fs::read_to_string(self.0.path().join("log")).expect("the audit log exists");
        let events = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let targets = events.map(|event| {
            let parts =
                ["/resource", "/namespace", "/name"].map(|part| event["objectRef"].text(part));
            parts.join("/").trim_end_matches('/').to_owned()
        });
        let kinds = ["namespaces", "jobs", "replicasets", "deployments"];
        // A replica reads its own ReplicaSet, to tell the cluster's default tolerations from its own.
        let distinct: BTreeSet<_> = targets
            .filter(|target| kinds.iter().any(|kind| target.starts_with(kind)))
            .filter(|target| !target.starts_with("replicasets/podplacer-system/podplacer-"))
            .collect();
        distinct.into_iter().collect()
    }
}

#[test]
#[ignore = "needs a control plane: make test"]
fn git_jobs_go_wherever_the_controller_goes() {
    let audit = AuditLog(Scratch::new());
    let cluster = audit.start_cluster();
    cluster.add_node_with_cpus(1024, "anywhere", "", &[]);
    cluster.add_node_with_cpus(1, "here", "deploy-here=true", &[]);
    cluster.add_node_with_cpus(1, "there", "deploy-there=true", &["dedicated=fleet:NoSchedule"]);
    cluster.add_namespace("cattle-fleet-system", "");
    cluster.add_namespace("fleet-local", REQUIRED);
    let podplacer = Release::running(&cluster, &json!({}));

    scenarios![
        a_plain_policy_reads_nothing(&podplacer),
        assert_eq!(audit.look_ups(), [""; 0]),
        without_the_deployment_a_rule_gives_its_own_fields(&podplacer),
        jobs_follow_the_deployment_as_it_changes(&podplacer),
        assert_eq!(audit.look_ups(), [format!("deployments/{CONTROLLER}")]),
        the_watch_ends_with_its_policy(&podplacer),
    ];
}

fn the_watch_ends_with_its_policy(podplacer: &Release) {
    podplacer.delete_policy("fleet");
    wait_until("the watch has ended", || {
        let metrics = podplacer.replica().metrics();
        metrics.get("watch_healthy", &format!("watch=deployment/{CONTROLLER}")).is_none()
    });
}

fn a_plain_policy_reads_nothing(podplacer: &Release) {
    let cluster = podplacer.cluster;
    podplacer.apply_policy("fleet", &policy("[{name: all, nodeSelector: {deploy-here: 'true'}}]"));

    assert_eq!(cluster.lands_on(&fixture("fleet-git-job").named("plain")), "here");
    assert_eq!(cluster.lands_on(&deployment("fleet-local", "plain")), "here");
    assert_eq!(podplacer.count("lookups_total", ""), 0);
}

fn wait_until_missing_is(podplacer: &Release, missing: i64) {
    wait_until("the metric says whether the Deployment is missing", || {
        let metrics = podplacer.replica().metrics();
        metrics.get("inherited_deployment_missing", &format!("deployment={CONTROLLER}"))
            == Some(missing)
    });
}

fn without_the_deployment_a_rule_gives_its_own_fields(podplacer: &Release) {
    podplacer.apply_policy("fleet", &example_policy("fleet"));
    wait_until_missing_is(podplacer, 1);
    let reply = podplacer.cluster.api.dry_run(&fixture("fleet-git-job-sharded"));

    assert!(reply.warnings.concat().contains(CONTROLLER), "{reply:?}");
    assert_eq!(reply.accepted().node_selector(), &labels("kubernetes.io/os=linux,shard=shard1"));
}

fn jobs_follow_the_deployment_as_it_changes(podplacer: &Release) {
    podplacer.apply_policy("fleet", &example_policy("fleet"));
    let cluster = podplacer.cluster;
    let git_job = |name| fixture("fleet-git-job").named(name);
    let wait_until_jobs_get = |selector| {
        wait_until("Jobs follow the Deployment", || {
            cluster.admits(&git_job("probe")).node_selector() == &labels(selector)
        });
    };
    let controller =
        |spec| deployment("cattle-fleet-system", "fleet-controller").with_pod_spec(spec);
    assert_eq!(cluster.lands_on(&git_job("astray")), "anywhere");

    cluster.api.apply(&controller(json!({"nodeSelector": {"deploy-here": "true"}})));
    wait_until_jobs_get("kubernetes.io/os=linux,deploy-here=true");
    wait_until_missing_is(podplacer, 0);
    assert_eq!(cluster.lands_on(&git_job("first")), "here");

    let moved = cluster.api.apply(&controller(json!({
        "nodeSelector": {"deploy-there": "true"},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
    })));
    wait_until_jobs_get("kubernetes.io/os=linux,deploy-there=true");
    assert_eq!(cluster.lands_on(&git_job("second")), "there");

    cluster.api.delete(&moved.path());
    wait_until_jobs_get("kubernetes.io/os=linux");
    wait_until_missing_is(podplacer, 1);
}
