//! A Helm release of the shipped chart. No kubelet or kube-proxy runs, so this plays both: it runs
//! the binary as the Deployment says, and routes the Service's address to the replicas that are ready.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::PathBuf,
    sync::{Arc, Mutex, Weak},
    thread,
    time::Duration,
};

use serde_json::{Value, json};

use super::{
    Cluster, Object, Proxy, REQUIRED, Server, Signal, binary, cleanup::lock, pod, stdout_of,
    wait_until,
};

const CHART: &str = "deploy/helm/podplacer";
/// In place of 443, which only root may listen on.
const SERVICE_PORT: u16 = 19_443;
const PROBE_PERIOD: Duration = Duration::from_millis(200);

#[derive(Default)]
struct Endpoints {
    replicas: Vec<Arc<Server>>,
    /// As of the last probe, so it lags behind the truth as a real cluster's does.
    ready: Vec<SocketAddr>,
}

pub struct Release<'a> {
    pub cluster: &'a Cluster,
    pub name: String,
    pub namespace: String,
    endpoints: Arc<Mutex<Endpoints>>,
    service: Option<Proxy>,
}

impl<'a> Release<'a> {
    /// The README's installation, with one replica that the API server already calls.
    pub fn running(cluster: &'a Cluster, values: &Value) -> Self {
        let release = Self::install(cluster, "podplacer", "podplacer-system", values);
        release.start_replica();
        cluster.add_namespace("probe", REQUIRED);
        release.wait_until_called_for("probe");
        release
    }

    /// `helm install`. No replica runs yet.
    pub fn install(cluster: &'a Cluster, name: &str, namespace: &str, values: &Value) -> Self {
        let mut release = Self::named(cluster, name, namespace);
        release.deploy(&["install", "--create-namespace"], values);
        release.service = Some(release.start_service());
        release
    }

    /// A release that someone else's `helm install` has made.
    pub fn installed(cluster: &'a Cluster, name: &str, namespace: &str) -> Self {
        let mut release = Self::named(cluster, name, namespace);
        release.service = Some(release.start_service());
        release
    }

    fn named(cluster: &'a Cluster, name: &str, namespace: &str) -> Self {
        let (name, namespace) = (name.into(), namespace.into());
        Self { cluster, name, namespace, endpoints: Arc::default(), service: None }
    }

    /// `helm upgrade`. Replacing the replicas is up to the caller.
    pub fn upgrade(&self, values: &Value) {
        self.deploy(&["upgrade"], values);
    }

    pub fn uninstall(&self) {
        self.helm(&["uninstall"], &[]);
    }

    fn deploy(&self, verb: &[&str], values: &Value) {
        // The stand-in for kube-proxy is quick, so the tests need not wait for a slow one.
        let defaults = json!({"service": {"port": SERVICE_PORT}, "shutdownDelay": "5s"});
        let values = defaults.with(values.clone());
        let file = format!("{}-values.json", self.name);
        let file = self.cluster.files.write(&file, values.to_string());
        self.helm(verb, &[CHART, &format!("--values={}", file.display())]);
    }

    fn helm(&self, verb: &[&str], arguments: &[&str]) -> String {
        let release = [&self.name, "--namespace", &self.namespace];
        stdout_of(self.cluster.helm(verb).args(release).args(arguments))
    }

    /// The release's first object of a kind, as it is stored now.
    pub fn object(&self, kind: &str) -> Value {
        let manifest = self.helm(&["get", "manifest"], &[]);
        let objects: Vec<Value> = serde_saphyr::from_multiple(&manifest).expect("Helm prints YAML");
        let object = objects.iter().find(|object| object["kind"] == kind);
        let object = object.unwrap_or_else(|| panic!("the chart has no {kind}"));
        self.cluster.api.get(&object.path())
    }

    fn start_service(&self) -> Proxy {
        let service = self.object("Service");
        let address =
            format!("{}:{}", service.text("/spec/clusterIP"), service["spec"]["ports"][0]["port"]);
        let probed = Arc::downgrade(&self.endpoints);
        thread::spawn(move || {
            while probe_readiness(&probed).is_some() {
                thread::sleep(PROBE_PERIOD);
            }
        });
        let endpoints = Arc::downgrade(&self.endpoints);
        let mut turn = 0_usize;
        Proxy::start(address.parse().expect("an IPv4 Service"), move || {
            let endpoints = endpoints.upgrade()?;
            let ready = &lock(&endpoints).ready;
            turn += 1;
            ready.get(turn.checked_rem(ready.len())?).copied()
        })
    }

    pub fn service_address(&self) -> SocketAddr {
        self.service.as_ref().expect("it is installed").address
    }

    /// A kubeconfig for the Deployment's service account. `server` is the API server or a proxy.
    pub fn kubeconfig_via(&self, server: SocketAddr) -> PathBuf {
        self.kubeconfig_of(&self.object("Deployment"), server)
    }

    fn kubeconfig_of(&self, deployment: &Value, server: SocketAddr) -> PathBuf {
        let account = deployment.template().text("/spec/serviceAccountName");
        let token = self.cluster.token_of(&self.namespace, account);
        self.cluster.write_kubeconfig(server, &token, &self.namespace)
    }

    /// Starts a replica, and waits until the Service routes to it.
    pub fn start_replica(&self) -> Arc<Server> {
        let replica = self.spawn_replica(|_| {});
        self.wait_until_routed_to(&replica);
        replica
    }

    /// Starts a replica under the Deployment's arguments, after `edit`. It may not be ready yet.
    pub fn spawn_replica(&self, edit: impl FnOnce(&mut Vec<String>)) -> Arc<Server> {
        let deployment = self.object("Deployment");
        let container = &deployment.template()["spec"]["containers"][0];
        // Any of the Deployment's Pods can stand for the replica's. Without controllers there is none.
        let pod = self.cluster.pods_of(&deployment).pop();
        let pod_name = pod.as_ref().map_or("none", Object::name);
        let (mut arguments, environment) =
            invocation(container, &self.namespace, pod_name, self.cluster.new_pod_ip());
        edit(&mut arguments);
        let kubeconfig = self.kubeconfig_of(&deployment, self.cluster.address);
        let replica = Arc::new(Server::start(
            binary().args(arguments).envs(environment).env("KUBECONFIG", kubeconfig),
        ));
        lock(&self.endpoints).replicas.push(Arc::clone(&replica));
        replica
    }

    #[track_caller]
    pub fn wait_until_routed_to(&self, replica: &Server) {
        wait_until("the Service routes to the replica", || {
            replica.assert_running();
            lock(&self.endpoints).ready.contains(&replica.webhook)
        });
    }

    /// Ends every replica in good order, with no shutdown delay.
    pub fn stop(&self) {
        for replica in self.replicas() {
            replica.signal(Signal::INT);
            assert!(replica.wait_for_exit().success());
        }
    }

    /// The replicas that are running, oldest first.
    pub fn replicas(&self) -> Vec<Arc<Server>> {
        let mut replicas = lock(&self.endpoints).replicas.clone();
        replicas.retain(|replica| replica.is_running());
        replicas
    }

    #[track_caller]
    pub fn replica(&self) -> Arc<Server> {
        self.replicas().into_iter().next().expect("a replica runs")
    }

    /// A counter, summed over the replicas.
    pub fn count(&self, name: &str, labels: &str) -> i64 {
        let replicas = self.replicas().into_iter();
        replicas.map(|replica| replica.metrics().count(name, labels)).sum()
    }

    /// The API server learns of a registration, and of its CA, a moment after they are stored.
    #[track_caller]
    pub fn wait_until_called_for(&self, namespace: &str) {
        let before = self.count("dry_runs_total", "");
        wait_until("the API server calls podplacer", || {
            self.cluster.api.dry_run(&pod(namespace, "probe"));
            self.count("dry_runs_total", "") > before
        });
    }

    /// A ConfigMap that the default `--watch-label-selector` picks.
    pub fn policy_config_map(&self, name: &str, policy: &str) -> Value {
        json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"policy.yaml": policy}})
            .named(name)
            .within(&self.namespace)
            .labelled("podplacer.io/policy=true")
    }

    /// Creates or edits a policy ConfigMap, and waits until it is in force on every replica.
    #[track_caller]
    pub fn apply_policy(&self, name: &str, policy: &str) {
        let config_map = self.policy_config_map(name, policy);
        let stored = self.cluster.api.find(&config_map.path());
        if stored.is_none_or(|stored| stored["data"] != config_map["data"]) {
            self.change_policy(|| drop(self.cluster.api.apply(&config_map)));
        }
    }

    #[track_caller]
    pub fn delete_policy(&self, name: &str) {
        let path = self.policy_config_map(name, "").path();
        self.change_policy(|| self.cluster.api.delete(&path));
    }

    /// Runs `change`, and waits until every replica has another policy than before.
    #[track_caller]
    pub fn change_policy(&self, change: impl FnOnce()) {
        let replicas = self.replicas();
        let hash = |replica: &Arc<Server>| replica.metrics().policy_hash();
        let before: Vec<_> = replicas.iter().map(hash).collect();
        change();
        for (replica, before) in replicas.iter().zip(before) {
            wait_until("the new policy is in force", || {
                hash(replica).is_some_and(|hash| Some(hash) != before)
            });
        }
    }
}

impl Drop for Release<'_> {
    fn drop(&mut self) {
        // The probing thread may hold a replica just now, and must not keep it alive.
        let replicas = std::mem::take(&mut lock(&self.endpoints).replicas);
        for replica in replicas {
            replica.kill();
        }
    }
}

/// `None` once the release has gone.
fn probe_readiness(endpoints: &Weak<Mutex<Endpoints>>) -> Option<()> {
    let endpoints = endpoints.upgrade()?;
    let replicas = lock(&endpoints).replicas.clone();
    let ready = replicas.iter().filter(|replica| replica.is_ready());
    let ready = ready.map(|replica| replica.webhook).collect();
    lock(&endpoints).ready = ready;
    Some(())
}

/// A container's arguments and environment, as the kubelet would work them out.
fn invocation(
    container: &Value,
    namespace: &str,
    pod_name: &str,
    ip: Ipv4Addr,
) -> (Vec<String>, Vec<(String, String)>) {
    let environment: Vec<_> = (container.items("/env").iter())
        .map(|variable| {
            let value = match variable.text("/valueFrom/fieldRef/fieldPath") {
                "" => variable.text("/value").into(),
                "status.podIP" => ip.to_string(),
                "metadata.namespace" => namespace.into(),
                "metadata.name" => pod_name.into(),
                field => panic!("the tests cannot supply {field}"),
            };
            (variable.text("/name").to_owned(), value)
        })
        .collect();
    let mut replacements: Vec<_> =
        (environment.iter()).map(|(name, value)| (format!("$({name})"), value.clone())).collect();
    // A Pod has its ports to itself, but here something may listen on 0.0.0.0:8080.
    for port in container.items("/ports").iter().map(|port| &port["containerPort"]) {
        if TcpListener::bind(format!("{ip}:{port}")).is_err() {
            replacements.push((format!("]:{port}"), "]:0".into()));
        }
    }
    let arguments = container.items("/args").iter().map(|argument| {
        let argument = argument.as_str().expect("arguments are strings").to_owned();
        replacements.iter().fold(argument, |text, (from, to)| text.replace(from, to))
    });
    (arguments.collect(), environment)
}
