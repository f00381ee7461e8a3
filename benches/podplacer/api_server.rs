//! What podplacer adds to a Pod's creation, against a MutatingAdmissionPolicy making the same patch.

use std::time::Instant;

use serde_json::{Map, Value, json};

use crate::report::{Rounds, at_most, interleaved, note};
use crate::support::{Cluster, Object, REQUIRED, Release, deployment, pod, policy, wait_until};
use crate::work::{self, Keyed};

pub fn run() {
    let cluster = Cluster::start_with(&[
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
    ]);
    let pods =
        [("bare", ""), ("cel", "placement=cel"), ("webhook", REQUIRED)].map(|(name, labels)| {
            cluster.add_namespace(name, labels);
            work::pod(1).within(name)
        });
    let podplacer = install_podplacer(&cluster);
    install_cel_policy(&cluster);

    let admitted = |pod| cluster.api.dry_run(pod).body;
    wait_until("both place the Pod", || {
        pods[1..].iter().all(|pod| admitted(pod).applied_rules() == work::RULE)
    });
    let [by_cel, by_podplacer] = [&pods[1], &pods[2]].map(admitted);
    work::assert_placed(&by_podplacer);
    for pointer in ["/metadata/annotations", "/spec/nodeSelector", "/spec/tolerations"] {
        assert_eq!(by_cel.pointer(pointer), by_podplacer.pointer(pointer));
    }

    let [bare, cel, webhook] = interleaved(21, &pods, |pod| {
        let millis = (0..100).map(|_| {
            let started = Instant::now();
            cluster.api.dry_run(pod).accepted();
            started.elapsed().as_secs_f64() * 1000.0
        });
        Rounds(millis.collect()).median()
    });
    let (cel, webhook) = (cel.minus(&bare), webhook.minus(&bare));
    note("Milliseconds for a bare dry-run creation", format_args!("{:.2}", bare.median()));
    note(
        "Milliseconds added by the CEL policy, and by podplacer",
        format_args!("{:.2}, {:.2}", cel.median(), webhook.median()),
    );
    at_most("Latency that podplacer adds, against the CEL policy's", &webhook.over(&cel), 1.0);
    time_edits(&podplacer);
}

/// From the start of an edit until a Pod is created that follows it.
fn time_edits(podplacer: &Release) {
    let api = &podplacer.cluster.api;
    let follows = |what: &str, edit: &dyn Fn(&str)| {
        let millis = (0..21).map(|round| {
            let (started, value) = (Instant::now(), format!("{what}-{round}"));
            edit(&value);
            wait_until("Pods follow", || {
                api.dry_run(&pod("webhook", "probe")).body.node_selector()["edit"] == value
            });
            started.elapsed().as_secs_f64() * 1000.0
        });
        at_most(
            format_args!("Milliseconds until Pods follow an edited {what}"),
            &Rounds(millis.collect()),
            1000.0,
        );
    };
    let store = |rule: &str| drop(api.apply(&podplacer.policy_config_map("edits", &policy(rule))));
    follows("ConfigMap", &|value| {
        store(&format!("- {{name: r, nodeSelector: {{edit: {value}}}}}"))
    });
    store("- {name: r, inheritFrom: {deployment: default/leader}}");
    follows("Deployment", &|value| {
        let leader = deployment("default", "leader").with(json!({"spec": {"replicas": 0}}));
        api.apply(&leader.with_pod_spec(json!({"nodeSelector": {"edit": value}})));
    });
}

/// The replica listens on the Service's address itself. The tests' proxy would add a hop that
/// kube-proxy, which only rewrites packets, does not.
fn install_podplacer(cluster: &Cluster) -> Release<'_> {
    const PORT: u16 = 19_444;
    let release = Release::install(cluster, "podplacer", "podplacer-system", &json!({}));
    release.upgrade(&json!({"service": {"port": PORT}, "policy": work::rules(100, Keyed::Build)}));
    let listen = format!("--listen={}:{PORT}", release.service_address().ip());
    let replica = release.spawn_replica(|arguments| {
        arguments.retain(|argument| !argument.starts_with("--listen="));
        arguments.push(listen);
    });
    replica.wait_until_ready();
    release
}

fn install_cel_policy(cluster: &Cluster) {
    let table: Map<_, _> = (0..100).map(|n| (format!("b{n}"), n.to_string().into())).collect();
    let table = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": table});
    cluster.api.create(&table.named("pools").within("default"));
    let objects: Vec<Value> =
        serde_saphyr::from_multiple(include_str!("cel-policy.yaml")).expect("it is YAML");
    for object in &objects {
        cluster.api.create(object);
    }
}
