//! `make demo`: where a real scheduler puts each controller's workloads: without podplacer,
//! with it, and while it is down. It also shows an intruder refused, and `podplacer status`.

#[path = "../support/mod.rs"]
mod support;

use std::io::{self, Write};

use serde_json::Value;
use support::{
    Cluster, FALLBACK_API, Object, REQUIRED, Ran, Release, binary, eventually, example_policy,
    fixture, pod, yaml,
};

const POLICIES: [&str; 5] = ["fleet", "flux", "flux-v1", "shipwright", "knative"];

const RESERVATION: &str = "version: 1
reservations:
  - name: gpus
    taint: dedicated=gpu
    allow: [{value: gpu, namespace: builds}]
";

/// What to call it, and its fixture.
const WORKLOADS: [(&str, &str); 10] = [
    ("Fleet git Job", "fleet-git-job"),
    ("Fleet git Job, shard1", "fleet-git-job-sharded"),
    ("Flux v1", "flux-v1"),
    ("Flux v1 memcached", "flux-v1-memcached"),
    ("source-watcher", "source-watcher"),
    ("source-watcher, shard1", "source-watcher-shard"),
    ("Shipwright build", "shipwright-build"),
    ("Shipwright model build", "shipwright-model-build"),
    ("Knative operator", "knative-operator"),
    ("Knative webhook", "knative-webhook"),
];

fn main() -> io::Result<()> {
    eprintln!(
        "Starting etcd, kube-apiserver, kube-controller-manager and kube-scheduler on loopback"
    );
    let cluster = Cluster::start_with(&FALLBACK_API);
    cluster.add_example_nodes();
    cluster.add_namespace("cattle-fleet-system", "");
    let controller_node = cluster.lands_on(&fixture("fleet-controller"));

    eprintln!("Creating workloads without podplacer");
    let without = schedule_workloads(&cluster, "without");

    eprintln!("Installing the chart and deploy/policies, and creating the same workloads again");
    let values = "{replicas: 1, fallback: {enabled: true}, reservations: {enabled: true}}";
    let podplacer = Release::running(&cluster, &yaml(values));
    podplacer.apply_policy("reservations", RESERVATION);
    for name in POLICIES {
        podplacer.apply_policy(name, &example_policy(name));
    }
    let with = schedule_workloads(&cluster, "with");

    eprintln!("Sending an intruder to the GPU node, and asking for the status");
    let status = eventually("podplacer is healthy", || {
        let ran = Ran::from(binary().arg("status").env("KUBECONFIG", &cluster.kubeconfig));
        (ran.status == 0).then_some(ran.stdout)
    });
    let claim = yaml("{nodeSelector: {pool: gpu}, tolerations: [{key: dedicated, value: gpu}]}");
    let refusal =
        cluster.api.try_create(&pod("default", "intruder").with_pod_spec(claim)).refused();

    eprintln!("Killing podplacer, and creating them once more");
    cluster.wait_for_fallback_with("rule:knative-operator");
    podplacer.go_down();
    let operator = pod("probe", "operator").labelled("name=knative-operator");
    cluster.wait_until_placed_by(&operator, "knative-operator");
    let down = schedule_workloads(&cluster, "down");

    let mut table = row("WORKLOAD", ["NODE WITHOUT", "NODE WITH", "WHILE DOWN"], "RULES");
    for (place, (title, _)) in WORKLOADS.iter().enumerate() {
        let nodes = [&without, &with, &down].map(|pods| pods[place].text("/spec/nodeName"));
        table += &row(title, nodes, with[place].applied_rules());
    }
    write!(
        io::stdout(),
        "\n{table}
Fleet's controller runs on the node \"{controller_node}\", and its Jobs now follow it.
While podplacer is down, the API server places them by the policy that podplacer generated.
Left to itself, the scheduler picks the largest node that fits: \"windows\", then \"general\".

The GPU node is reserved for builds. A Pod in another namespace that tolerates its taint is refused:

  {refusal}

Before podplacer was killed, `podplacer status` said:

{status}"
    )
}

/// Returns each workload's Pod as it was bound.
fn schedule_workloads(cluster: &Cluster, round: &str) -> [Value; WORKLOADS.len()] {
    WORKLOADS.map(|(_, name)| {
        let workload = fixture(name);
        let name = format!("{}-{round}", workload.name());
        cluster.add_namespace(workload.namespace(), REQUIRED);
        cluster.schedule(&workload.named(&name))
    })
}

fn row(workload: &str, [without, with, down]: [&str; 3], rules: &str) -> String {
    format!("{workload:<25}{without:<15}{with:<12}{down:<13}{rules}\n")
}
