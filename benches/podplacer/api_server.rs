//! What podplacer adds to a Pod's creation, against a MutatingAdmissionPolicy making the same patch,
//! and what reservations and the fallback add to that.

use serde_json::{Map, Value, json};

use crate::report::{Rounds, at_most, medians, millis, note};
use crate::support::{
    Cluster, ENABLED, FALLBACK_API, Object, REQUIRED, Release, deployment, pod, policy, wait_until,
};
use crate::work::{self, Keyed};

const ROUNDS: usize = 7;
/// For each namespace, in each round.
const REQUESTS: usize = 250;

/// Each namespace's name, its opt-in label, and its label `subject`, which says who places its Pods.
const NAMESPACES: [(&str, &str, &str); 7] = [
    ("bare", REQUIRED, "nobody"),
    ("peer", REQUIRED, "peer"),
    ("enabled", ENABLED, "webhook"),
    ("required", REQUIRED, "webhook"),
    ("enabled-fallback", ENABLED, "fallback"),
    ("required-fallback", REQUIRED, "fallback"),
    ("reserving", REQUIRED, "reserving"),
];

pub fn run() {
    let mut cluster = Cluster::start_with(&FALLBACK_API);
    cluster.stop_controllers();
    let pods = NAMESPACES.map(|(name, opt_in, subject)| {
        cluster.add_namespace(name, &format!("{opt_in},subject={subject}"));
        work::pod(1).within(name)
    });
    let (rules, on) = (work::rules(100, Keyed::Build), json!({"enabled": true}));
    let pools: Vec<_> = (0..100).map(|n| format!("b{n}")).collect();
    let reservation = json!({"name": "pools", "taint": "dedicated", "allow": [{"value": pools}]});
    let reserved = format!("{rules}reservations: [{reservation}]");
    let installations = [
        ("webhook", json!({"policy": rules})),
        ("reserving", json!({"policy": reserved, "reservations": on})),
        ("fallback", json!({"policy": rules, "fallback": on})),
    ];
    let [podplacer, _reserving, fallback] =
        installations.map(|(subject, values)| install_podplacer(&cluster, subject, values));
    install_peer(&cluster);
    wait_until_all_do_the_same_job(&cluster, &pods[1..]);
    // A reservation refuses a Pod that names its node, so it is not among these.
    for pod in &pods[1..6] {
        assert_exemptions_hold(&cluster, pod);
    }

    let time = |pod: &Value| millis(|| cluster.admits(pod));
    let [bare, peer, enabled, required, enabled_fallback, required_fallback, reserving] =
        medians(ROUNDS, REQUESTS, &pods, time);
    note("Milliseconds for a bare dry-run creation", &bare);
    let peer = peer.minus(&bare);
    note("Milliseconds added by the peer", &peer);
    for (what, with, target) in [
        ("podplacer, enabled", &enabled, 1.0),
        ("podplacer, required", &required, 1.0),
        ("podplacer and the fallback, enabled", &enabled_fallback, 2.0),
        ("podplacer and the fallback, required", &required_fallback, 2.0),
    ] {
        let added = with.minus(&bare);
        note(format_args!("Milliseconds added by {what}"), &added);
        at_most("  against the peer's", &added.over(&peer), target);
    }
    note("Milliseconds that a reservation adds to podplacer's", reserving.minus(&required));

    fallback.go_down();
    let [bare, .., settled, _] = &pods;
    work::assert_placed(&cluster.admits(settled));
    let [bare, alone] = medians(ROUNDS, REQUESTS / 2, &[bare, settled], |pod| time(pod));
    note("Milliseconds added by the fallback in an outage, required", alone.minus(&bare));
    time_edits(&podplacer);
}

fn wait_until_all_do_the_same_job(cluster: &Cluster, pods: &[Value]) {
    let placed = pods.iter().map(|pod| {
        cluster.wait_until_placed_by(pod, work::RULE);
        let placed = cluster.admits(pod);
        work::assert_placed(&placed);
        placed["metadata"]["annotations"].clone()
    });
    assert!(placed.collect::<Vec<_>>().windows(2).all(|pair| pair[0] == pair[1]));

    let claim = json!({"tolerations": [{"key": "dedicated", "value": "other"}]});
    let claim = pod("reserving", "probe").with_pod_spec(claim);
    wait_until("the reservation holds", || !cluster.api.dry_run(&claim).is_success());
    wait_until("the fallback runs", || {
        cluster.admits(&pod("required-fallback", "probe"));
        cluster.api.get("/metrics").text("").contains(r#"policy="podplacer-fallback-fallback""#)
    });
}

/// Kubernetes refuses a mirror Pod that has no `nodeName`, so those two are tried together.
fn assert_exemptions_hold(cluster: &Cluster, placed: &Value) {
    let labels = json!({"metadata": {"labels": placed["metadata"]["labels"]}});
    let pod = pod(placed.namespace(), "exempt").with(labels);
    let daemon_set =
        json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"uid": "1"}});
    let on_node = pod.clone().with_pod_spec(json!({"nodeName": "node"}));
    let mirror = json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "1"}}});
    for exempt in [pod.owned_by(&daemon_set.named("agent")), on_node.clone().with(mirror), on_node]
    {
        assert!(cluster.admits(&exempt).node_selector().is_null(), "{exempt}");
    }
}

/// From the start of an edit until a Pod is created that follows it.
fn time_edits(podplacer: &Release) {
    let api = &podplacer.cluster.api;
    let follows = |what: &str, edit: &dyn Fn(&str)| {
        let delays = (0..21).map(|round| {
            let value = format!("{what}-{round}");
            millis(|| {
                edit(&value);
                wait_until("Pods follow", || {
                    api.dry_run(&pod("required", "probe")).body.node_selector()["edit"] == value
                });
            })
        });
        at_most(
            format_args!("Milliseconds until Pods follow an edited {what}"),
            &Rounds(delays.collect()),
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
fn install_podplacer<'a>(cluster: &'a Cluster, subject: &str, values: Value) -> Release<'a> {
    const PORT: u16 = 19_444;
    let share = json!({"namespaceSelector": {"matchLabels": {"subject": subject}}});
    let release = Release::install(cluster, subject, &format!("{subject}-system"), &share);
    release.upgrade(&values.with(share).with(json!({"service": {"port": PORT}})));
    let listen = format!("--listen={}:{PORT}", release.service_address().ip());
    let replica = release.spawn_replica(|arguments| {
        arguments.retain(|argument| !argument.starts_with("--listen="));
        arguments.push(listen);
    });
    replica.wait_until_ready();
    release
}

fn install_peer(cluster: &Cluster) {
    let table: Map<_, _> = (0..100).map(|n| (format!("b{n}"), format!("r{n}").into())).collect();
    let text = include_str!("cel-policy.yaml")
        .replace("TABLE", &Value::from(table).to_string())
        .replace("BUILD", "string(object.metadata.labels['build.shipwright.io/name'])");
    for object in serde_saphyr::from_multiple::<Value>(&text).expect("it is YAML") {
        cluster.api.create(&object);
    }
}
