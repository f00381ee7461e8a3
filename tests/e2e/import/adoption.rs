//! Forty teams move from a MutatingAdmissionPolicy to the imported policy.

use serde_json::{Value, json};

use super::mutator::{self, MUTATED};
use super::{agent, enforced, first_pod_of, import, opt_in, path_of, placement, run};
use crate::support::{
    Cluster, FALLBACK_API, Object, Release, cron_job, deployment, eventually, pod, yaml,
};

const TEAMS: usize = 40;

#[test]
#[ignore = "needs a control plane: make test"]
fn forty_teams_become_one_rule() {
    let cluster = &Cluster::start_with(&FALLBACK_API);
    let team = "namespaceObject.metadata.labels['team']";
    let placing = mutator::select_pool("true", team).into_iter();
    let old =
        mutator::install(cluster, placing.chain([mutator::tolerate("true", "dedicated", team)]));
    let Running { deployments, agent, pinned, idle } = populate(cluster);
    let before: Vec<_> = deployments.iter().map(|web| cluster.scheduled_pod_of(web)).collect();

    let imported = import(cluster, "");
    let policy = &imported.stdout;
    let rules = "
- name: by-team
  nodeSelector: {pool: $(namespace.labels.team)}
  tolerations: [{key: dedicated, value: $(namespace.labels.team), effect: NoSchedule}]";
    let reservations = "
- name: capacity
  taint: capacity
  mode: audit
  allow: [{value: spot, namespace: team-0}, {value: '*', namespace: [cni, logging, support]}]
- name: dedicated
  taint: dedicated
  mode: audit
  allow: [{value: $(namespace.labels.team)}, {value: '*', namespace: [cni, logging, support]}]";
    let expected = json!({"version": 1, "rules": yaml(rules), "reservations": yaml(reservations)});
    assert_eq!((yaml(policy), imported.stderr.as_str()), (expected, ""), "{policy}");
    assert_eq!(import(cluster, "").stdout, *policy);
    run(cluster, "check --cluster --strict policy.yaml", policy).exits(0);
    run(cluster, "check --cluster --strict policy.yaml", &enforced(policy)).exits(0);

    let podplacer = Release::running(cluster, &yaml("reservations: {enabled: true}"));
    podplacer.apply_policy("imported", &enforced(policy));
    opt_in(cluster, policy);
    run(cluster, "check --cluster --strict policy.yaml", &enforced(policy)).exits(0);
    cluster.api.delete(&old.path());
    mutator::wait_for_mark(cluster, "team-0", "");
    for intrusion in [
        "tolerations: [{key: dedicated, value: t2}]",
        "tolerations: [{key: capacity, value: spot}]",
        "tolerations: [{operator: Exists}]",
        "nodeName: node-2",
    ] {
        let intruder = pod("team-1", "intruder").with_pod_spec(yaml(intrusion));
        let refusal = eventually("the intruder is refused", || {
            Some(cluster.api.dry_run(&intruder)).filter(|reply| !reply.is_success())
        });
        assert!(refusal.refused().contains("namespace team-1 may not"));
    }

    for pod in &before {
        cluster.api.delete(&path_of(pod));
    }
    for (web, before) in deployments.iter().zip(&before) {
        let after = cluster.scheduled_pod_of(web);
        assert_eq!((placement(&after), after.applied_rules()), (placement(before), "by-team"));
        assert_eq!(after["spec"]["nodeName"], before["spec"]["nodeName"]);
    }
    let gone = first_pod_of(cluster, &agent);
    cluster.api.delete(&path_of(&gone));
    assert_ne!(first_pod_of(cluster, &agent).name(), gone.name());
    cluster.admits(&pinned.named("again"));
    let next_run = pod("team-0", "report").with(json!({"spec": idle.template()["spec"]}));
    let tolerated = cluster.admits(&next_run).added_tolerations();
    assert_eq!(tolerated, ["capacity=spot", "dedicated=t0:NoSchedule"]);

    // The Pods that podplacer has placed give the same policy again.
    assert_eq!(yaml(&import(cluster, "").stdout), yaml(policy));
}

/// The workloads, as they were sent or stored.
struct Running {
    deployments: Vec<Value>,
    agent: Value,
    pinned: Value,
    idle: Value,
}

fn populate(cluster: &Cluster) -> Running {
    for team in 0..TEAMS {
        let taint = format!("dedicated=t{team}:NoSchedule");
        cluster.add_node(&format!("node-{team}"), &format!("pool=t{team}"), &[&taint]);
        cluster.add_namespace(&format!("team-{team}"), &format!("team=t{team},{MUTATED}=on"));
    }
    cluster.add_node("leaving", "agents=yes", &["ToBeDeletedByClusterAutoscaler=1:NoSchedule"]);
    let spot =
        "spec: {template: {spec: {taints: [{key: capacity, value: spot, effect: NoSchedule}]}}}";
    cluster.serve_node_pools();
    cluster.api.create(
        &yaml("{apiVersion: karpenter.sh/v1, kind: NodePool}").named("spot").with(yaml(spot)),
    );
    mutator::wait_for_mark(cluster, &format!("team-{}", TEAMS - 1), "on");

    let deployments =
        (0..TEAMS).map(|team| cluster.api.create(&deployment(&format!("team-{team}"), "web")));
    let deployments = deployments.collect();
    // One agent has a Pod, and the other has no node to run on yet.
    let [running_agent, _] = [("cni", "yes"), ("logging", "later")].map(|(namespace, nodes)| {
        cluster.add_namespace(namespace, "");
        let selector = json!({"nodeSelector": {"agents": nodes}});
        cluster.api.create(&agent(namespace, "agent").with_pod_spec(selector))
    });
    first_pod_of(cluster, &running_agent);
    cluster.add_namespace("support", "");
    let pinned = pod("support", "debugger").with_pod_spec(yaml("nodeName: node-3"));
    cluster.api.create(&pinned);
    let idle = cron_job("team-0", "report").with(yaml("spec: {suspend: true}"));
    let idle = cluster
        .api
        .create(&idle.with_pod_spec(yaml("tolerations: [{key: capacity, value: spot}]")));
    Running { deployments, agent: running_agent, pinned, idle }
}
