//! Over random clusters: with the imported policy enforced and the old mutator gone, every
//! workload's next Pod is admitted and placed as its running Pod is, and an intruder is refused.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::mutator::{self, MUTATED, Mutation, add};
use super::{agent, enforced, first_pod_of, import, opt_in, path_of, placement, run, successor};
use crate::support::{
    Cluster, FALLBACK_API, Object, Release, Seeded, deployment, job, pod, required_affinity,
    runtime_class, stateful_set, wait_until, yaml,
};

const CASES: u32 = 3;
const NAMESPACES: usize = 12;
const TEAMS: &[&str] = &["a", "b", "c", "d"];
/// What the imported policies must have between them, each in at least a third of the cases.
const COVERED: [&str; 12] = [
    "nodeSelector:",
    "tolerations:",
    "requiredDuring",
    "preferredDuring",
    "priorityClassName:",
    "runtimeClassName:",
    "schedulerName:",
    "$(namespace.labels.team)",
    "onConflict: override",
    "owner:",
    "replace:",
    "value: \"*\"",
];

/// The old mutator. A namespace's annotations, which the import does not read, say what it gives.
fn mutations() -> Vec<Mutation> {
    let given = |key: &str| format!("namespaceObject.metadata.annotations['{key}']");
    let asks = |key: &str| {
        format!(
            "'{key}' in namespaceObject.metadata.annotations && !object.metadata.?labels.?exempt.hasValue()"
        )
    };
    let unless = |key: &str, own: &str| format!("{} && !object.spec.{own}.hasValue()", asks(key));
    let term = |key: &str| {
        let values = format!("'values': dyn([{}])", given(key));
        format!(
            "{{'matchExpressions': [{{'key': dyn('{key}'), 'operator': dyn('In'), {values}}}]}}"
        )
    };
    let affinity = |key: &str, list: &str, value: &str| {
        let value = format!(
            "{{'nodeAffinity': {{'{list}DuringSchedulingIgnoredDuringExecution': {value}}}}}"
        );
        (unless(key, "?affinity"), add("/spec/affinity", &value))
    };
    let priority = ["priority", "preemptionPolicy"]
        .map(|key| format!("JSONPatch{{op: 'remove', path: '/spec/{key}'}}"));
    let priority =
        format!("{}, {}", add("/spec/priorityClassName", &given("priority")), priority.join(", "));
    let has_scheduler =
        format!("{} && object.spec.schedulerName == 'default-scheduler'", asks("scheduler"));
    let mut all = vec![
        mutator::tolerate(&asks("taint"), "dedicated", &given("taint")),
        mutator::tolerate("object.metadata.?labels.?spot.hasValue()", "capacity", "'spot'"),
        affinity("zone", "required", &format!("{{'nodeSelectorTerms': [{}]}}", term("zone"))),
        affinity(
            "disk",
            "preferred",
            &format!("[{{'weight': dyn(5), 'preference': dyn({})}}]", term("disk")),
        ),
        (unless("priority", "?priorityClassName"), priority),
        (unless("runtime", "?runtimeClassName"), add("/spec/runtimeClassName", &given("runtime"))),
        (has_scheduler, add("/spec/schedulerName", &given("scheduler"))),
    ];
    all.extend(mutator::select_pool(&unless("pool", "?nodeSelector.?pool"), &given("pool")));
    all.extend(mutator::select_pool(&asks("forced"), &given("forced")));
    all
}

/// A namespace's labels and annotations, as a merge patch that also clears the last case's.
fn namespace_metadata() -> impl Strategy<Value = Value> {
    let some = |chance, values: &'static [&'static str]| weighted(chance, select(values));
    let pools = (
        some(0.8, TEAMS),
        select(&["team", "team", "team", "forced", "forced", "shared", "none"][..]),
    );
    let affinity = (some(0.3, &["east", "west"]), some(0.3, &["ssd"]));
    let names =
        (some(0.3, &["high", "low"]), some(0.25, &["sandbox", "plain"]), some(0.25, &["batch"]));
    (pools, affinity, names).prop_map(|((team, how), (zone, disk), (priority, runtime, scheduler))| {
        let pool = if how == "shared" { Some("d") } else { team.filter(|_| how != "none") };
        json!({"labels": {"team": team}, "annotations": {
            "pool": pool, "taint": pool, "forced": pool.filter(|_| how == "forced"),
            "zone": zone, "disk": disk, "priority": priority, "runtime": runtime, "scheduler": scheduler,
        }})
    })
}

fn workload() -> impl Strategy<Value = Value> {
    let own = select(vec![
        yaml("nodeSelector: {pool: a}"),
        yaml("nodeSelector: {pool: b}"),
        yaml("nodeSelector: {pool: c}"),
        yaml("nodeSelector: {pool: d}"),
        yaml("nodeSelector: {kubernetes.io/os: linux}"),
        yaml("tolerations: [{key: dedicated, value: b, effect: NoSchedule}]"),
        yaml("tolerations: [{key: capacity, operator: Exists}]"),
        yaml("tolerations: [{operator: Exists}]"),
        json!({"affinity": required_affinity(&["{key: zone, operator: Exists}"])}),
        yaml("priorityClassName: low"),
        yaml("runtimeClassName: sandbox"),
        yaml("schedulerName: own"),
    ]);
    let kind = select(vec![deployment as fn(&str, &str) -> Value, deployment, stateful_set, job]);
    (kind, vec(own, 0..4), weighted(0.2, select(&["exempt", "spot"][..]))).prop_map(
        |(kind, own, label)| {
            let labels: Value = label.iter().map(|label| (*label, "yes")).collect();
            let workload = own.into_iter().fold(kind("", "app"), Object::with_pod_spec);
            workload.with(json!({"spec": {"template": {"metadata": {"labels": labels}}}}))
        },
    )
}

#[test]
#[ignore = "needs a control plane: make test"]
fn next_pods_are_placed_as_before_in_random_clusters() {
    let cluster = &Cluster::start_with(&FALLBACK_API);
    let _controllers = cluster.also_run("statefulset");
    furnish(cluster);
    let podplacer = Release::running(cluster, &yaml("reservations: {enabled: true}"));
    let intruder =
        pod("default", "intruder").with_pod_spec(yaml("tolerations: [{key: dedicated, value: a}]"));
    let (mut seeded, mut covered) =
        (Seeded::new(CASES), BTreeMap::from(COVERED.map(|text| (text, 0))));

    for case in 0..seeded.cases() {
        let workloads = populate(cluster, &mut seeded, &format!("case-{case}"));
        let running: Vec<_> =
            workloads.iter().map(|workload| first_pod_of(cluster, workload)).collect();
        let imported = import(cluster, "");
        let (policy, told) =
            (&imported.stdout, format!("case {case}:\n{}{}", imported.stderr, imported.stdout));
        assert_eq!(import(cluster, "").stdout, *policy);
        for (text, count) in &mut covered {
            *count += u32::from(policy.contains(text));
        }
        assert!(!told.contains("no rule gives") && !told.contains("would have"), "{told}");
        let checked = run(cluster, "check --cluster policy.yaml", &enforced(policy)).exits(0);
        assert!(
            checked.warnings().iter().all(|warning| told.contains(warning)),
            "{checked:?}{told}"
        );

        podplacer.apply_policy("imported", &enforced(policy));
        opt_in(cluster, policy);
        relabel(cluster, &json!({MUTATED: null}), "");
        wait_until("the intruder is refused", || !cluster.api.dry_run(&intruder).is_success());
        for (workload, running) in workloads.iter().zip(&running) {
            // A DaemonSet's controller adds to the template, so its Pod is sent again as it is.
            let source = if workload["kind"] == "DaemonSet" { running } else { workload };
            let next = cluster.admits(&successor(source, running));
            assert_eq!(placement(&next), placement(running), "{} in {told}", workload.path());
        }

        podplacer.apply_policy("imported", "version: 1");
        for workload in &workloads {
            cluster.api.delete(&workload.path());
        }
        wait_until("the reservations are lifted", || cluster.api.dry_run(&intruder).is_success());
        // No kubelet confirms that a deleted Pod has ended, and a scan passes over such a Pod.
        wait_until("the Pods are deleted", || {
            let is_deleted = |pod: Value| !pod.text("/metadata/deletionTimestamp").is_empty();
            running.iter().all(|pod| cluster.api.find(&path_of(pod)).is_none_or(is_deleted))
        });
    }
    assert!(covered.values().all(|count| 3 * count >= seeded.cases()), "{covered:?}");
}

fn furnish(cluster: &Cluster) {
    mutator::install(cluster, mutations());
    for (team, zone) in TEAMS.iter().flat_map(|team| [(team, "east"), (team, "west")]) {
        let labels = format!("pool={team},zone={zone},sandbox=yes");
        cluster.add_node(
            &format!("{team}-{zone}"),
            &labels,
            &[&format!("dedicated={team}:NoSchedule")],
        );
    }
    cluster.add_node("spot", "agents=yes", &["capacity=spot:NoSchedule", "sandbox:NoSchedule"]);
    for (name, value) in [("high", 100), ("low", 1)] {
        let class =
            json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": value});
        cluster.api.create(&class.named(name));
    }
    let sandbox = "scheduling: {nodeSelector: {sandbox: 'yes'}, tolerations: [{key: sandbox, effect: NoSchedule}]}";
    cluster.api.create(&runtime_class("sandbox", sandbox));
    cluster.api.create(&runtime_class("plain", "{}"));
    for namespace in namespaces().chain(["agents".into()]) {
        cluster.add_namespace(&namespace, "");
    }
}

fn namespaces() -> impl Iterator<Item = String> {
    (0..NAMESPACES).map(|number| format!("n{number}"))
}

/// Patches the labels of all random namespaces, and waits until the API server acts on that.
fn relabel(cluster: &Cluster, labels: &Value, mark: &str) {
    for namespace in namespaces() {
        cluster.api.patch(
            &format!("/api/v1/namespaces/{namespace}"),
            &json!({"metadata": {"labels": labels}}),
        );
    }
    namespaces().for_each(|namespace| mutator::wait_for_mark(cluster, &namespace, mark));
}

/// Makes a random cluster under the old mutator. Returns its workloads as they are stored.
fn populate(cluster: &Cluster, seeded: &mut Seeded, case: &str) -> Vec<Value> {
    for namespace in namespaces() {
        let metadata = seeded.draw(&namespace_metadata());
        let mut patch = json!({"metadata": metadata});
        patch["metadata"]["annotations"]["case"] = case.into();
        cluster.api.patch(&format!("/api/v1/namespaces/{namespace}"), &patch);
    }
    relabel(cluster, &json!({MUTATED: case, "podplacer.io/placement": null}), case);
    let mut all = vec![agent("agents", case).with_pod_spec(yaml("nodeSelector: {agents: 'yes'}"))];
    for namespace in namespaces() {
        for (number, workload) in seeded.draw(&vec(workload(), 1..4)).into_iter().enumerate() {
            let name = format!("{case}-{number}");
            let own = json!({"app": name});
            let selector = (workload["kind"] != "Job").then(|| json!({"matchLabels": own}));
            let spec = json!({"selector": selector, "template": {"metadata": {"labels": own}}});
            all.push(workload.named(&name).within(&namespace).with(json!({"spec": spec})));
        }
    }
    all.iter().map(|workload| cluster.api.create(workload)).collect()
}
