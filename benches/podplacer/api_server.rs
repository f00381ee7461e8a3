//! What podplacer adds to a Pod's creation, against a MutatingAdmissionPolicy making the same patch,
//! and what reservations and the fallback add to that.

use std::time::Instant;

use serde_json::{Map, Value, json};

use crate::report::{Rounds, at_most, interleaved, note};
use crate::support::{
    Cluster, FALLBACK_API, Object, REQUIRED, Release, deployment, pod, policy, wait_until,
};
use crate::work::{self, Keyed};

/// Each has a namespace of that name, with the label `subject`.
const SUBJECTS: [&str; 7] =
    ["bare", "cel", "matching-cel", "inline-cel", "webhook", "reserving", "fallback"];

pub fn run() {
    let cluster = Cluster::start_with(&FALLBACK_API);
    let pods = SUBJECTS.map(|name| {
        cluster.add_namespace(name, &format!("{REQUIRED},subject={name}"));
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
    let registration = podplacer.object("MutatingWebhookConfiguration");
    install_cel_policies(&cluster, registration.items("/webhooks/0/matchConditions"));
    wait_until_all_do_the_same_job(&cluster, &pods[1..]);
    // A reservation refuses a Pod that names its node, so it is not among these.
    for pod in &pods[2..5] {
        assert_exemptions_hold(&cluster, pod);
    }

    let time = |pod: &Value| {
        let millis = (0..60).map(|_| {
            let started = Instant::now();
            cluster.api.dry_run(pod).accepted();
            started.elapsed().as_secs_f64() * 1000.0
        });
        Rounds(millis.collect()).median()
    };
    let [bare, cel, matching_cel, inline_cel, webhook, reserving, guarded] =
        interleaved(21, &pods, time);
    note("Milliseconds for a bare dry-run creation", format_args!("{:.2}", bare.median()));
    let added = |what: &str, with: &Rounds, without: &Rounds| {
        let added = with.minus(without);
        note(format_args!("  added by {what}"), &added);
        added
    };
    let cel = added("a CEL policy", &cel, &bare);
    let matching_cel = added("that policy with podplacer's matchConditions", &matching_cel, &bare);
    let inline_cel = added("that policy with them inside its mutation", &inline_cel, &bare);
    let ours = added("podplacer", &webhook, &bare);
    added("reservations, on top of podplacer", &reserving, &webhook);
    added("the fallback, on top of podplacer", &guarded, &webhook);
    at_most("podplacer against the policy with matchConditions", &ours.over(&matching_cel), 1.0);
    at_most("podplacer against the policy with them inside", &ours.over(&inline_cel), 1.0);
    note("podplacer against the policy without them", ours.over(&cel));

    fallback.go_down();
    let [first, .., last] = &pods;
    work::assert_placed(&cluster.admits(last));
    let [bare, alone] = interleaved(21, &[first, last], |pod| time(pod));
    added("the fallback, while podplacer is down", &alone, &bare);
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
        cluster.admits(&pod("fallback", "probe"));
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

/// One without podplacer's `conditions`, and one for each of the two ways to write them.
fn install_cel_policies(cluster: &Cluster, conditions: &[Value]) {
    let table: Map<_, _> = (0..100).map(|n| (format!("b{n}"), n.to_string().into())).collect();
    let table = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": table});
    cluster.api.apply(&table.named("pools").within("default"));
    let objects = |subject| -> [Value; 2] {
        let text = include_str!("cel-policy.yaml").replace("SUBJECT", subject);
        let objects: Vec<_> = serde_saphyr::from_multiple(&text).expect("it is YAML");
        objects.try_into().expect("a policy and its binding")
    };
    let [plain, mut matching, mut inline] = ["cel", "matching-cel", "inline-cel"].map(objects);
    matching[0]["spec"]["matchConditions"] = conditions.into();
    let tests: Vec<_> = conditions.iter().map(|condition| condition.text("/expression")).collect();
    let patch = &mut inline[0]["spec"]["mutations"][0]["jsonPatch"]["expression"];
    *patch = format!("({}) ? {} : []", tests.join(") && ("), patch.text("")).into();
    for object in [plain, matching, inline].as_flattened() {
        cluster.api.create(object);
    }
}
