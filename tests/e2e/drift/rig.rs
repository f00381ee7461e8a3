//! Two pools in two zones, and a policy by which a namespace's label picks its pool.

use std::collections::BTreeSet;
use std::{fs, thread};

use serde_json::{Value, json};

use super::{PAGE, drift};
use crate::support::{
    Cluster, ENABLED, Object, Process, Ran, Release, binary, code_block_under, pod, policy,
    stdout_of, wait_until, yaml,
};

pub struct Rig<'a> {
    pub cluster: &'a Cluster,
    pub podplacer: Release<'a>,
    /// Every eviction gets these flags.
    waivers: &'static str,
}

impl<'a> Rig<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self::with_values(cluster, &json!({}))
    }

    /// `values` are the chart's. The new pool has no node in zone b.
    pub fn with_values(cluster: &'a Cluster, values: &Value) -> Self {
        cluster.add_node("old-a", "pool=old,zone=a", &[]);
        cluster.add_node("old-b", "pool=old,zone=b", &[]);
        cluster.add_node("new-a", "pool=new,zone=a", &[]);
        let podplacer = Release::running(cluster, values);
        let rule = "- {name: pools, nodeSelector: {pool: $(namespace.labels.pool)}}";
        podplacer.apply_policy("pools", &policy(rule));
        Self { cluster, podplacer, waivers: "" }
    }

    /// For tests whose workloads have one replica, which keeps them quick.
    pub fn allowing_downtime(self) -> Self {
        Self { waivers: "--allow-downtime", ..self }
    }

    /// Returns once new Pods of the namespace are sent to `pool`.
    pub fn assign(&self, namespace: &str, pool: &str) {
        self.cluster.add_namespace(namespace, &format!("{ENABLED},pool={pool}"));
        wait_until("podplacer knows the namespace's pool", || {
            self.cluster.admits(&pod(namespace, "probe")).node_selector()["pool"] == pool
        });
    }

    /// Runs workloads of one namespace in the old pool, and then assigns it the new one.
    pub fn misplace(&self, workloads: &[Value]) {
        let namespace = workloads[0].namespace();
        self.assign(namespace, "old");
        for workload in workloads {
            self.cluster.add_workload(workload);
        }
        let replicas =
            workloads.iter().map(|workload| workload["spec"]["replicas"].as_u64().unwrap_or(1));
        self.wait_until_running(namespace, replicas.sum::<u64>().try_into().expect("a few"));
        self.assign(namespace, "new");
    }

    pub fn wait_until_running(&self, namespace: &str, count: usize) {
        wait_until("the Pods run", || {
            self.cluster.play_kubelets(namespace);
            let pods = self.cluster.pods_in(namespace);
            pods.iter().filter(|pod| pod["status"]["phase"] == "Running").count() == count
        });
    }

    /// Of the Pods that are not being deleted.
    pub fn uids(&self, namespace: &str) -> BTreeSet<String> {
        let pods = self.cluster.pods_in(namespace);
        let live = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        live.map(|pod| pod.text("/metadata/uid").to_owned()).collect()
    }

    /// Runs `drift --evict` to its end, while the namespace's kubelets work.
    pub fn evict(&self, namespace: &str, flags: &str) -> Ran {
        let flags = format!("-n {namespace} --evict {} {flags}", self.waivers);
        thread::scope(|scope| {
            let run = scope.spawn(|| drift(self.cluster, &flags, ""));
            wait_until("drift ends", || {
                self.cluster.play_kubelets(namespace);
                run.is_finished()
            });
            run.join().expect("it has run")
        })
    }

    /// Starts `drift --evict`, and leaves the kubelets' part to the caller.
    pub fn start_evicting(&self, namespace: &str, flags: &str) -> Process {
        let mut command = binary();
        command.args(["drift", "--evict", "-n", namespace]).args(flags.split_whitespace());
        command.args(self.waivers.split_whitespace());
        Process::spawn(command.env("KUBECONFIG", &self.cluster.kubeconfig))
    }

    /// Plays the kubelets until `run` ends, and returns its exit status.
    pub fn finish(&self, namespace: &str, run: &Process) -> Option<i32> {
        wait_until("drift ends", || {
            self.cluster.play_kubelets(namespace);
            !run.is_running()
        });
        run.wait_for_exit().code()
    }

    /// `--evict` leaves every Pod of the namespace where it is, each for a reason with these words.
    #[track_caller]
    pub fn assert_leaves(&self, namespace: &str, words: &str) {
        let before = self.uids(namespace);
        let flags = format!("-n {namespace} --evict {} --timeout 1s -o json", self.waivers);
        let eviction = drift(self.cluster, &flags, "").exits(1).json()["eviction"].take();
        let left = eviction.items("/left");
        assert!(
            !left.is_empty() && left.iter().all(|pod| pod.text("/reason").contains(words)),
            "{eviction}"
        );
        assert_eq!(self.uids(namespace), before, "{eviction}");
    }

    /// Runs `podplacer drift` as the namespace's default account.
    pub fn drift_as(&self, namespace: &str, flags: &str) -> Ran {
        let token = self.cluster.token_of(namespace, "default");
        let path = self.cluster.write_kubeconfig(self.cluster.address, &token, namespace);
        let files = [("kubeconfig", fs::read(path).expect("just written"))];
        let waivers = if flags.contains("--evict") { self.waivers } else { "" };
        Ran::with_files(&format!("drift -n {namespace} {flags} {waivers}"), &files)
    }

    /// Gives that account the role under a heading of the manual, after `edit`, and the policy.
    pub fn grant(&self, namespace: &str, heading: &str, edit: impl FnOnce(&mut Vec<Value>)) {
        let mut role = yaml(&code_block_under(PAGE, heading, "yaml"));
        let rules = role["rules"].as_array_mut().expect("a role has rules");
        rules.push(yaml("{apiGroups: [''], resources: [configmaps], verbs: [get, list]}"));
        edit(rules);
        let name = format!("{}-{namespace}", role.name());
        self.cluster.api.apply(&role.named(&name));
        let binding = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": "default"}],
        });
        self.cluster.api.apply(&binding.named(&name));
    }

    pub fn kubectl(&self, namespace: &str, line: &str) {
        stdout_of(self.cluster.kubectl(&["-n", namespace]).args(line.split(' ')));
    }
}

pub fn times(replicas: usize, workload: Value) -> Value {
    workload.with(json!({"spec": {"replicas": replicas}}))
}

/// Waits until `run` has printed `words` this many times.
#[track_caller]
pub fn wait_for(run: &Process, count: usize, words: &str) {
    wait_until(words, || {
        let was_running = run.is_running();
        let has_said = run.output().matches(words).count() >= count;
        assert!(has_said || was_running, "no {words:?} in:\n{}", run.output());
        has_said
    });
}

pub fn requesting(cpu: &str, workload: Value) -> Value {
    let container = json!({"name": "a", "image": "a", "resources": {"requests": {"cpu": cpu}}});
    workload.with_pod_spec(json!({"containers": [container]}))
}

pub fn annotated(key: &str, value: &str, workload: Value) -> Value {
    workload.with(json!({"spec": {"template": {"metadata": {"annotations": {key: value}}}}}))
}

/// Its Pods must not share a `key` with those of `app`.
pub fn apart_from(app: &str, key: &str, workload: Value) -> Value {
    let term = json!({"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}});
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
    workload.with_pod_spec(json!({"affinity": {"podAntiAffinity": required}}))
}

pub fn with_scratch(workload: Value) -> Value {
    workload.with_pod_spec(yaml("volumes: [{name: cache, emptyDir: {}}]"))
}

pub fn recreated(deployment: Value) -> Value {
    deployment.with(yaml("spec: {strategy: {type: Recreate}}"))
}
