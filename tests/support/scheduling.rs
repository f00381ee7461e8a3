//! Nodes, namespaces and workloads, and where the real scheduler puts their Pods.

use serde_json::{Value, json};

use super::{Cluster, Object, Process, eventually, tool, wait_until, yaml};

/// The namespace label that opts in, and admits Pods while podplacer is down.
pub const ENABLED: &str = "podplacer.io/placement=enabled";
/// The namespace label that opts in, and refuses Pods while podplacer is down.
pub const REQUIRED: &str = "podplacer.io/placement=required";

impl Cluster {
    /// A Linux node, unless `labels` (`a=b,c=d`) say otherwise. A taint is `key=value:Effect`.
    pub fn add_node(&self, name: &str, labels: &str, taints: &[&str]) -> Value {
        self.add_node_with_cpus(64, name, labels, taints)
    }

    /// Of the nodes that fit, the scheduler prefers the one with most room, in whole percent. It
    /// counts a tenth of a CPU for each Pod, so empty nodes of 10 CPUs or more tie.
    pub fn add_node_with_cpus(
        &self,
        cpus: u32,
        name: &str,
        labels: &str,
        taints: &[&str],
    ) -> Value {
        let taints = taints.iter().map(|taint| {
            let (pair, effect) = taint.split_once(':').expect("a taint has an effect");
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            json!({"key": key, "value": value, "effect": effect})
        });
        let node = json!({
            "apiVersion": "v1",
            "kind": "Node",
            "spec": {"taints": taints.collect::<Vec<_>>()},
            "status": {"capacity": {"cpu": cpus, "memory": format!("{}Gi", 2 * cpus), "pods": 10_000}},
        });
        let defaults = format!("kubernetes.io/hostname={name},kubernetes.io/os=linux");
        let node = node.named(name).labelled(&defaults).labelled(labels);
        self.api.create(&node)
    }

    /// The pools that `deploy/policies` name, beside two larger nodes that attract whatever has
    /// not been placed: no Pod reaches its pool by luck.
    pub fn add_example_nodes(&self) {
        self.add_node_with_cpus(1024, "windows", "kubernetes.io/os=windows,pool=system", &[]);
        self.add_node_with_cpus(8, "general", "", &[]);
        self.add_node_with_cpus(1, "system", "pool=system", &[]);
        self.add_node_with_cpus(1, "cache", "pool=cache,disk=ssd", &[]);
        let fleet = ["dedicated=fleet:NoSchedule"];
        self.add_node_with_cpus(4, "fleet", "deploy-here=true", &fleet);
        self.add_node_with_cpus(1, "fleet-ssd", "deploy-here=true,disk=ssd,shard=shard1", &fleet);
        for pool in ["shard1", "builds", "gpu", "spot", "webhooks"] {
            let taint = format!("dedicated={pool}:NoSchedule");
            self.add_node_with_cpus(1, pool, &format!("pool={pool}"), &[&taint]);
        }
    }

    /// Has the API server serve Karpenter's NodePools, under a definition that checks nothing.
    pub fn serve_node_pools(&self) {
        self.api.create(&yaml(
        "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: nodepools.karpenter.sh}
spec:
  group: karpenter.sh
  scope: Cluster
  names: {kind: NodePool, plural: nodepools}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}",
    ));
        wait_until("the kind is served", || {
            self.api.find("/apis/karpenter.sh/v1/nodepools").is_some()
        });
    }

    /// A namespace that can take Pods at once. `labels` are `a=b,c=d`, such as [`REQUIRED`].
    pub fn add_namespace(&self, name: &str, labels: &str) -> Value {
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace"});
        let namespace = self.api.apply(&namespace.named(name).labelled(labels));
        self.add_service_account(name, "default");
        namespace
    }

    pub fn add_service_account(&self, namespace: &str, name: &str) {
        let account = json!({"apiVersion": "v1", "kind": "ServiceAccount"});
        let reply = self.api.try_create(&account.named(name).within(namespace));
        assert!(reply.is_success() || reply.status == 409, "{reply:?}");
    }

    /// Creates a Pod, or a workload that makes Pods, with the service account that it names.
    #[track_caller]
    pub fn add_workload(&self, workload: &Value) -> Value {
        match workload.template().text("/spec/serviceAccountName") {
            "" => {}
            account => self.add_service_account(workload.namespace(), account),
        }
        let stored = self.api.create(workload);
        if stored["kind"] == "CronJob" {
            // Overdue, it starts a Job now and not on the minute.
            let overdue = json!({"status": {"lastScheduleTime": "2020-01-01T00:00:00Z"}});
            self.api.patch(&format!("{}/status", stored.path()), &overdue);
        }
        stored
    }

    /// The object as admission would leave it. Nothing is stored.
    #[track_caller]
    pub fn admits(&self, object: &Value) -> Value {
        self.api.dry_run(object).accepted()
    }

    /// Runs more of Kubernetes' controllers, such as `statefulset,disruption`, until it is dropped.
    #[must_use]
    pub fn also_run(&self, controllers: &str) -> Process {
        let mut manager = tool("kube-controller-manager");
        manager.arg("--kubeconfig").arg(&self.kubeconfig).args(["--controllers", controllers]);
        Process::spawn(manager.args(["--secure-port=0", "--leader-elect=false"]))
    }

    /// A volume that only the nodes of `zone` reach, set aside for one claim.
    pub fn add_volume(&self, namespace: &str, claim: &str, zone: &str) {
        let name = format!("{namespace}-{claim}");
        let in_zone =
            json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": [zone]}]});
        let volume = json!({"apiVersion": "v1", "kind": "PersistentVolume", "spec": {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "csi": {"driver": "disks.example.com", "volumeHandle": name},
            "claimRef": {"namespace": namespace, "name": claim},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
        }});
        self.api.create(&volume.named(&name));
    }

    /// Does once what kubelets would: ends the Pods that are being deleted, and starts the others.
    pub fn play_kubelets(&self, namespace: &str) {
        for pod in self.pods_in(namespace) {
            let path = format!("/api/v1/namespaces/{namespace}/pods/{}", pod.name());
            if !pod.text("/metadata/deletionTimestamp").is_empty() {
                let same = json!({"uid": pod["metadata"]["uid"]});
                let options = json!({"gracePeriodSeconds": 0, "preconditions": same});
                self.api.send("DELETE", &path, "application/json", &options);
            } else if !pod.text("/spec/nodeName").is_empty() && pod["status"]["phase"] == "Pending"
            {
                let since = "2020-01-01T00:00:00Z";
                let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": since});
                let status = json!({"status": {"phase": "Running", "conditions": [ready]}});
                self.api.try_patch(&format!("{path}/status"), &status);
            }
        }
    }

    pub fn pods_in(&self, namespace: &str) -> Vec<Value> {
        self.api.list(&format!("/api/v1/namespaces/{namespace}/pods"))
    }

    /// The Pods that a stored workload has now, through its ReplicaSets or Jobs.
    pub fn pods_of(&self, workload: &Value) -> Vec<Value> {
        let namespace = workload.namespace();
        let between = match workload.text("/kind") {
            "Pod" => return vec![self.api.get(&workload.path())],
            "Deployment" => format!("/apis/apps/v1/namespaces/{namespace}/replicasets"),
            "CronJob" => format!("/apis/batch/v1/namespaces/{namespace}/jobs"),
            _ => return owned_by(workload, self.pods_in(namespace)),
        };
        let owners = owned_by(workload, self.api.list(&between));
        owners.iter().flat_map(|owner| self.pods_of(owner)).collect()
    }

    /// A stored workload's first Pod, once the scheduler has bound it.
    #[track_caller]
    pub fn scheduled_pod_of(&self, workload: &Value) -> Value {
        eventually(&format!("{} has a Pod on a node", workload.path()), || {
            let mut pods = self.pods_of(workload).into_iter();
            pods.find(|pod| !pod.text("/spec/nodeName").is_empty())
        })
    }

    /// Creates a workload, and returns its first Pod once the scheduler has bound it.
    #[track_caller]
    pub fn schedule(&self, workload: &Value) -> Value {
        self.scheduled_pod_of(&self.add_workload(workload))
    }

    /// Creates a workload, and returns the node that the scheduler picks for its first Pod.
    #[track_caller]
    pub fn lands_on(&self, workload: &Value) -> String {
        self.schedule(workload).text("/spec/nodeName").into()
    }
}

fn owned_by(owner: &Value, mut objects: Vec<Value>) -> Vec<Value> {
    let uid = owner.text("/metadata/uid");
    objects.retain(|object| object.text("/metadata/ownerReferences/0/uid") == uid);
    objects
}
