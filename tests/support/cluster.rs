//! etcd, kube-apiserver, kube-controller-manager and kube-scheduler, on loopback.
//!
//! Each cluster takes a number N. Its Services are in 127.77.N.0/24, so the API server reaches a
//! webhook through the shipped registration, and its processes listen in 127.78.N.0/24. With
//! addresses of their own, clusters run side by side on fixed ports.

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener},
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Mutex,
        atomic::{AtomicU8, Ordering},
    },
};

use rcgen::KeyPair;
use serde_json::json;

use super::{Api, Certificate, Process, Scratch, cleanup::lock, repo, tool, wait_until};

const CLAIM_PORT: u16 = 20_000;
const ETCD_PORT: u16 = 22_379;
const ETCD_PEER_PORT: u16 = 22_380;
const API_PORT: u16 = 26_443;
const SERVER_NAME: &str = "kubernetes";
const CONTROLLERS: &str =
    "job,cronjob,deployment,replicaset,daemonset,serviceaccount,namespace,garbagecollector";

pub struct Cluster {
    /// An administrator's client.
    pub api: Api,
    /// Where the API server listens.
    pub address: SocketAddr,
    /// An administrator's kubeconfig.
    pub kubeconfig: PathBuf,
    number: u8,
    next_host: AtomicU8,
    api_server_flags: Vec<String>,
    // Dropped in this order: the processes, then their files, then the claim on their addresses.
    controllers: Vec<Process>,
    api_server: Mutex<Option<Process>>,
    etcd: Process,
    pub files: Scratch,
    _claim: TcpListener,
}

impl Cluster {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    pub fn start_with(api_server_flags: &[&str]) -> Self {
        Self::start_with_etcd(&[], api_server_flags)
    }

    pub fn start_with_etcd(etcd_flags: &[&str], api_server_flags: &[&str]) -> Self {
        let (number, claim) = claim_addresses();
        let address = SocketAddr::from((host(number, 1), API_PORT));
        let files = Scratch::new();

        let certificate = Certificate::for_names(&[SERVER_NAME]);
        certificate.write_to(&files);
        let signer = KeyPair::generate().expect("a key for service account tokens");
        files.write("signer.key", signer.serialize_pem());
        files.write("signer.pub", signer.public_key_pem());
        let token = random_token();
        files.write("tokens.csv", format!("{token},admin,admin,system:masters"));

        let mut cluster = Self {
            api: Api::new(address, SERVER_NAME, &certificate.pem, Some(&token)),
            address,
            kubeconfig: PathBuf::new(),
            number,
            next_host: AtomicU8::new(2),
            api_server_flags: api_server_flags.iter().map(ToString::to_string).collect(),
            controllers: Vec::new(),
            api_server: Mutex::new(None),
            etcd: start_etcd(host(number, 1), files.path(), etcd_flags),
            files,
            _claim: claim,
        };
        cluster.kubeconfig = cluster.write_kubeconfig(address, &token, "default");
        cluster.start_api_server();
        cluster.controllers = vec![
            cluster.start_controller("kube-controller-manager", &["--controllers", CONTROLLERS]),
            cluster.start_controller("kube-scheduler", &[]),
        ];
        wait_until("the controllers are at work", || {
            cluster.controllers.iter().for_each(Process::assert_running);
            let account = "/api/v1/namespaces/default/serviceaccounts/default";
            cluster.api.find(account).is_some()
        });
        cluster
    }

    /// Leaves only etcd and the API server.
    pub fn stop_controllers(&mut self) {
        self.controllers.clear();
    }

    /// Whether it is the Kubernetes of `make test-oldest`.
    pub fn is_1_30(&self) -> bool {
        self.api.get("/version")["minor"] == "30"
    }

    /// `kill -9`. What etcd holds is kept.
    pub fn stop_api_server(&self) {
        lock(&self.api_server).take();
    }

    pub fn start_api_server(&self) {
        let ip = self.address.ip();
        let process = Process::spawn(
            tool("kube-apiserver")
                .current_dir(self.files.path())
                .arg(format!("--etcd-servers=http://{ip}:{ETCD_PORT}"))
                .arg(format!("--bind-address={ip}"))
                .arg(format!("--secure-port={API_PORT}"))
                .arg(format!("--service-cluster-ip-range=127.77.{}.0/24", self.number))
                .args([
                    "--advertise-address=127.0.0.1",
                    "--endpoint-reconciler-type=none",
                    "--tls-cert-file=tls.crt",
                    "--tls-private-key-file=tls.key",
                    "--token-auth-file=tokens.csv",
                    "--authorization-mode=RBAC",
                    "--service-account-issuer=https://kubernetes.default.svc",
                    "--service-account-key-file=signer.pub",
                    "--service-account-signing-key-file=signer.key",
                    // It would taint every Node as not ready, and no kubelet is there to clear that.
                    "--disable-admission-plugins=TaintNodesByCondition",
                ])
                .args(&self.api_server_flags),
        );
        wait_until("the API server is ready", || {
            self.etcd.assert_running();
            process.assert_running();
            let reply = self.api.try_send("GET", "/readyz", "text/plain", Vec::new());
            reply.is_ok_and(|reply| reply.is_success())
        });
        *lock(&self.api_server) = Some(process);
    }

    fn start_controller(&self, program: &str, arguments: &[&str]) -> Process {
        Process::spawn(
            tool(program)
                .arg("--kubeconfig")
                .arg(&self.kubeconfig)
                .args(["--secure-port=0", "--leader-elect=false"])
                .args(["--kube-api-qps=500", "--kube-api-burst=500"])
                .args(arguments),
        )
    }

    /// A loopback address that nothing has used yet.
    pub fn new_pod_ip(&self) -> Ipv4Addr {
        host(self.number, self.next_host.fetch_add(1, Ordering::Relaxed))
    }

    /// `server` is [`Self::address`], or a proxy in front of it.
    pub fn write_kubeconfig(&self, server: SocketAddr, token: &str, namespace: &str) -> PathBuf {
        let cluster = json!({
            "server": format!("https://{server}"),
            "tls-server-name": SERVER_NAME,
            "certificate-authority": self.files.path().join("tls.crt"),
        });
        let context = json!({"cluster": "test", "user": "test", "namespace": namespace});
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
        });
        let name = format!("kubeconfig-{}", random_token());
        self.files.write(&name, kubeconfig.to_string())
    }

    pub fn token_of(&self, namespace: &str, service_account: &str) -> String {
        let path =
            format!("/api/v1/namespaces/{namespace}/serviceaccounts/{service_account}/token");
        let reply = self.api.post(&path, &json!({"spec": {}})).accepted();
        reply["status"]["token"].as_str().expect("a token").into()
    }

    /// kubectl as an administrator, run from the checkout's root.
    pub fn kubectl(&self, arguments: &[&str]) -> Command {
        self.as_administrator(tool("kubectl"), arguments)
    }

    /// Helm as an administrator, run from the checkout's root.
    pub fn helm(&self, arguments: &[&str]) -> Command {
        self.as_administrator(tool("helm"), arguments)
    }

    fn as_administrator(&self, mut command: Command, arguments: &[&str]) -> Command {
        command
            .args(arguments)
            .current_dir(repo(""))
            .env("HOME", self.files.path())
            .env("KUBECONFIG", &self.kubeconfig);
        command
    }
}

fn host(cluster: u8, host: u8) -> Ipv4Addr {
    Ipv4Addr::new(127, 78, cluster, host)
}

/// A listening socket is a lock that holds across processes, and that the kernel releases.
fn claim_addresses() -> (u8, TcpListener) {
    let claim = |number| {
        let bind = |port| TcpListener::bind((host(number, 1), port)).ok();
        let claim = bind(CLAIM_PORT)?;
        // A run that was itself killed with SIGKILL may have left its servers behind.
        bind(ETCD_PORT).and(bind(API_PORT)).map(|_| (number, claim))
    };
    (0..=u8::MAX).find_map(claim).expect("a free loopback range")
}

fn start_etcd(ip: Ipv4Addr, directory: &Path, flags: &[&str]) -> Process {
    let clients = format!("http://{ip}:{ETCD_PORT}");
    let peers = format!("http://{ip}:{ETCD_PEER_PORT}");
    Process::spawn(
        tool("etcd")
            .current_dir(directory)
            // etcd 3.4 starts on Arm only when asked to.
            .env("ETCD_UNSUPPORTED_ARCH", "arm64")
            .args(["--data-dir=etcd", "--unsafe-no-fsync"])
            .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
            .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
            .arg(format!("--initial-cluster=default={peers}"))
            .args(flags),
    )
}

fn random_token() -> String {
    let mut bytes = [0; 16];
    aws_lc_rs::rand::fill(&mut bytes).expect("random bytes");
    format!("{:x}", u128::from_le_bytes(bytes))
}

impl Drop for Cluster {
    /// Go follows the cause of a crash with every stack, so the end of the log does not show it.
    fn drop(&mut self) {
        if let Some(crashed) = lock(&self.api_server).as_ref().filter(|server| !server.is_running())
        {
            let log = crashed.output();
            let is_cause =
                |line: &&str| line.starts_with("fatal error") || line.starts_with("panic");
            let cause: Vec<_> = log.lines().skip_while(|line| !is_cause(line)).take(40).collect();
            eprintln!("the API server has ended:\n{}", cause.join("\n"));
        }
    }
}
