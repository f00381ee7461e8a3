//! A dry run is true. Over random workloads, nodes and policy changes, the real run moves just the
//! Pods that the dry run names, the real scheduler places each replacement, and no other Pod is touched.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;

use proptest::bool::weighted;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use super::rig::{Rig, annotated, apart_from, recreated, requesting, times, with_scratch};
use crate::support::{
    Cluster, Object, REQUIRED, Seeded, deployment, pod, policy, stateful_set, wait_until,
};

/// Each case has a namespace and nodes of its own, so this many can run side by side.
const AT_ONCE: usize = 8;
const POOLS: usize = 3;
const FLAGS: [&str; 3] = ["--allow-downtime", "--delete-emptydir-data", "--ignore-opt-outs"];

#[derive(Clone, Debug)]
struct Pool {
    /// The CPUs of each node.
    nodes: Vec<u32>,
    is_tainted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trait {
    Stateful,
    Recreated,
    Apart,
    Scratch,
    OptedOut,
}

#[derive(Clone, Debug)]
struct App {
    replicas: usize,
    cpu: &'static str,
    traits: Vec<Trait>,
    /// Its pool before the change. `None` is a rule that no node satisfies, so its Pods are Pending.
    from: Option<usize>,
    to: usize,
    /// Whether its new rule tolerates that pool's taint.
    tolerates: bool,
}

#[derive(Debug)]
struct Case {
    /// The first is roomy, and is where the Pods start.
    pools: Vec<Pool>,
    apps: Vec<App>,
    flags: Vec<&'static str>,
}

/// A pool that can fill up has one node. Among several, which Pods still fit depends on the
/// scheduler's choices, and those are partly random.
fn pool() -> impl Strategy<Value = Pool> {
    let nodes = prop_oneof![vec(Just(64), 1..=3), vec(1..=4_u32, 1), vec(Just(64), 0..=2)];
    (nodes, weighted(0.3)).prop_map(|(nodes, is_tainted)| Pool { nodes, is_tainted })
}

fn app() -> impl Strategy<Value = App> {
    use Trait::{Apart, OptedOut, Recreated, Scratch, Stateful};
    let chances =
        [(Stateful, 0.3), (Recreated, 0.2), (Apart, 0.35), (Scratch, 0.2), (OptedOut, 0.2)];
    let traits =
        chances.map(|(each, chance)| weighted(chance).prop_map(move |has| has.then_some(each)));
    let to = prop_oneof![1 => Just(0), 8 => 1..POOLS];
    (1..=3_usize, select(&["0", "500m", "1", "2"][..]), traits, weighted(0.9), to, weighted(0.85))
        .prop_map(|(replicas, cpu, traits, runs, to, tolerates)| App {
            replicas,
            cpu,
            traits: traits.into_iter().flatten().collect(),
            from: (runs || traits.contains(&Some(Stateful))).then_some(0),
            to,
            tolerates,
        })
}

fn case() -> impl Strategy<Value = Case> {
    (vec(pool(), POOLS - 1), vec(app(), 3..=5), subsequence(&FLAGS[..], 0..=3)).prop_map(
        |(mut pools, apps, flags)| {
            pools.insert(0, Pool { nodes: vec![64; 3], is_tainted: false });
            Case { pools, apps, flags }
        },
    )
}

#[test]
#[ignore = "needs a control plane: make test"]
fn the_real_run_does_just_what_the_dry_run_says() {
    let cluster = Cluster::start();
    let _controllers = cluster.also_run("statefulset");
    let (rig, mut seeded) = (Rig::new(&cluster), Seeded::new(16));
    let cases: Vec<_> =
        (0..seeded.cases()).map(|n| (format!("case-{n}"), seeded.draw(&case()))).collect();

    let mut evictions = Vec::new();
    for batch in cases.chunks(AT_ONCE) {
        let all_rules = |rules_of: fn(&Case, &str) -> String| {
            policy(
                &batch
                    .iter()
                    .map(|(namespace, case)| rules_of(case, namespace))
                    .collect::<String>(),
            )
        };
        rig.podplacer.apply_policy("cases", &all_rules(Case::rules_before));
        for (namespace, case) in batch {
            case.create(&cluster, namespace);
        }
        for (namespace, case) in batch {
            case.wait_until_settled(&rig, namespace);
        }
        rig.podplacer.apply_policy("cases", &all_rules(Case::rules_after));
        thread::scope(|scope| {
            let runs =
                batch.iter().map(|(namespace, case)| scope.spawn(|| case.evict(&rig, namespace)));
            let runs: Vec<_> = runs.collect();
            evictions.extend(runs.into_iter().map(|run| run.join().expect("the case holds")));
        });
    }

    let all = |list| evictions.iter().flat_map(move |eviction: &Value| eviction.items(list));
    let (moved, left) = (all("/moved").count(), all("/left").count());
    println!("{moved} Pods moved, and {left} left");
    assert!(moved >= 2 * cases.len(), "only {moved} Pods were moved");
    for words in ["lack room", "anti-affinity", "no node fits", "Recreate"].iter().chain(&FLAGS) {
        assert!(
            all("/left").any(|pod| pod.text("/reason").contains(words)),
            "no Pod was left for {words}"
        );
    }
}

impl Case {
    fn rules(&self, namespace: &str, pool_of: fn(&App) -> Option<usize>) -> String {
        let rules = self.apps.iter().enumerate().map(|(n, app)| {
            let pool = pool_of(app).map_or("none".to_owned(), |pool| format!("{namespace}-{pool}"));
            let tolerations = if app.tolerates {
                json!([{"key": "dedicated", "value": pool}])
            } else {
                json!([])
            };
            let rule = json!({
                "name": format!("{namespace}-{n}"),
                "match": {"namespace": namespace, "podSelector": format!("app=app{n}")},
                "nodeSelector": {"pool": pool},
                "tolerations": tolerations,
            });
            format!("- {rule}\n")
        });
        rules.collect()
    }

    fn rules_before(&self, namespace: &str) -> String {
        self.rules(namespace, |app| app.from)
    }

    fn rules_after(&self, namespace: &str) -> String {
        self.rules(namespace, |app| Some(app.to))
    }

    fn create(&self, cluster: &Cluster, namespace: &str) {
        cluster.add_namespace(namespace, REQUIRED);
        for (number, pool) in self.pools.iter().enumerate() {
            let name = format!("{namespace}-{number}");
            let taint = format!("dedicated={name}:NoSchedule");
            let taints = Vec::from_iter(pool.is_tainted.then_some(&*taint));
            for (n, cpus) in pool.nodes.iter().enumerate() {
                cluster.add_node_with_cpus(
                    *cpus,
                    &format!("{name}-{n}"),
                    &format!("pool={name}"),
                    &taints,
                );
            }
        }
        wait_until("podplacer is called for the namespace", || {
            !cluster
                .admits(&pod(namespace, "probe").labelled("app=app0"))
                .applied_rules()
                .is_empty()
        });
        for (n, app) in self.apps.iter().enumerate() {
            cluster.api.create(&app.workload(namespace, &format!("app{n}")));
        }
    }

    fn wait_until_settled(&self, rig: &Rig, namespace: &str) {
        let running = self.apps.iter().filter(|app| app.from.is_some());
        rig.wait_until_running(namespace, running.map(|app| app.replicas).sum());
        let all: usize = self.apps.iter().map(|app| app.replicas).sum();
        wait_until("every Pod exists", || rig.uids(namespace).len() == all);
    }

    /// Returns the report of the real run.
    fn evict(&self, rig: &Rig, namespace: &str) -> Value {
        let pods = || -> BTreeMap<_, _> {
            let live = rig
                .cluster
                .pods_in(namespace)
                .into_iter()
                .filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
            live.map(|pod| (pod.text("/metadata/uid").to_owned(), pod)).collect()
        };
        let run = |mode: &str| {
            let flags = format!("{} {mode} --timeout 30s -o json", self.flags.join(" "));
            rig.evict(namespace, &flags).json()["eviction"].take()
        };
        let names = |eviction: &Value| -> BTreeSet<_> {
            eviction.items("/moved").iter().map(|pod| pod.text("/name").to_owned()).collect()
        };
        let before = pods();
        let dry = run("--dry-run");
        assert!(pods().keys().eq(before.keys()), "the dry run has touched a Pod: {self:?}");
        let (real, after) = (run(""), pods());
        let context = format!("{self:?}\ndry: {dry}\nreal: {real}");

        assert_eq!((names(&real), &real["stopped"]), (names(&dry), &Value::Null), "{context}");
        let gone: Vec<_> = before
            .iter()
            .filter(|(uid, _)| !after.contains_key(*uid))
            .map(|(_, pod)| pod)
            .collect();
        assert_eq!(
            gone.iter().map(|pod| pod.name().to_owned()).collect::<BTreeSet<_>>(),
            names(&dry),
            "{context}"
        );
        assert_eq!(after.len(), before.len(), "{context}");
        for (_, new) in after.iter().filter(|(uid, _)| !before.contains_key(*uid)) {
            let pool = format!("{namespace}-{}-", self.app_of(new).to);
            assert!(new.text("/spec/nodeName").starts_with(&pool), "{}: {context}", new.name());
        }
        for old in gone {
            assert!(self.may_move(self.app_of(old)), "{}: {context}", old.name());
        }
        real
    }

    fn app_of(&self, pod: &Value) -> &App {
        let number = pod.text("/metadata/labels/app").trim_start_matches("app");
        &self.apps[number.parse::<usize>().expect("an app's number")]
    }

    /// What the manual's table says, apart from where the Pod would go.
    fn may_move(&self, app: &App) -> bool {
        let needs = [app.replicas == 1, app.has(Trait::Scratch), app.has(Trait::OptedOut)];
        let is_waived =
            FLAGS.iter().zip(needs).all(|(flag, needs)| !needs || self.flags.contains(flag));
        (is_waived || app.from.is_none())
            && (app.has(Trait::Stateful) || !app.has(Trait::Recreated))
    }
}

impl App {
    fn has(&self, wanted: Trait) -> bool {
        self.traits.contains(&wanted)
    }

    fn workload(&self, namespace: &str, name: &str) -> Value {
        let plain = if self.has(Trait::Stateful) { stateful_set } else { deployment };
        let plain = times(self.replicas, requesting(self.cpu, plain(namespace, name)));
        self.traits.iter().fold(plain, |workload, each| match each {
            Trait::Recreated if !self.has(Trait::Stateful) => recreated(workload),
            Trait::Apart => apart_from(name, "kubernetes.io/hostname", workload),
            Trait::Scratch => with_scratch(workload),
            Trait::OptedOut => annotated("karpenter.sh/do-not-disrupt", "true", workload),
            Trait::Stateful | Trait::Recreated => workload,
        })
    }
}
