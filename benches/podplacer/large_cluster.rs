//! The server's caches, `drift` and `import cluster`, on a cluster of 5,000 namespaces, 20,000 Jobs
//! and 10,000 Pods.

use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::report::{Rounds, at_most, interleaved, mib, note, peak_kib};
use crate::support::{
    Cluster, ENABLED, Object, Process, Webhook, binary, deployment, in_parallel, job, patched, pod,
    policy, stdout_of, yaml,
};
use crate::work;

const NAMESPACES: usize = 5000;
const JOBS: usize = 20_000;
const PODS: usize = 10_000;
const NODES: usize = 100;
const PODS_PER_JOB: usize = 2;

/// It needs the namespace and the owner of every Pod.
const RULES: &str = "
- name: nightly
  match: {namespaceSelector: tier=batch, owner: {selector: schedule=nightly}}
  nodeSelector: {pool: spot}";

pub fn run() {
    let cluster = quiet_cluster();
    let jobs = populate(&cluster, JOBS);
    let template = work::pod(1);
    let pod_of = |job: &Value, n: usize| {
        template.clone().named(&format!("pod-{n}")).within(job.namespace()).owned_by(job)
    };

    let webhook = Webhook::serving_with(policy(RULES), |command| {
        command.env("KUBECONFIG", &cluster.kubeconfig);
    });
    in_parallel(JOBS / 100, |batch| {
        let mut connection = webhook.connect();
        for job in &jobs[batch * 100..][..100] {
            let pod = pod_of(job, 0);
            let reply = connection.post("/mutate", &work::review(&pod)).body;
            let review: Value = serde_json::from_str(&reply).expect("it was decided");
            assert_eq!(patched(&pod, &review["response"]).applied_rules(), "nightly");
        }
    });
    note(
        "Owners looked up",
        webhook.metrics().count("lookups_total", "resource=owner,result=found"),
    );
    at_most(
        "Peak MiB with 5,000 namespaces and 20,000 owners",
        &mib(webhook.memory_kib("VmHWM")),
        48.0,
    );

    in_parallel(NODES, |n| drop(cluster.add_node(&format!("node-{n}"), "", &[])));
    in_parallel(PODS, |n| {
        let on_node = json!({"nodeName": format!("node-{}", n % NODES)});
        cluster.api.create(&pod_of(&jobs[n / PODS_PER_JOB], n).with_pod_spec(on_node));
    });
    drift(&cluster, "a selector for every Pod", "- {name: all, nodeSelector: {pool: spot}}");
    let drift_kib = drift(&cluster, "rules that look up every owner", RULES);
    count(&cluster, drift_kib, &work::review(&pod_of(&jobs[0], 0)));
    evict(&cluster);
}

/// `import cluster` against `drift`, where a mutator has given each namespace a pool of its own. No
/// Pod has drifted from the imported policy, which is the least that `drift` can have to do.
pub fn import() {
    let cluster = quiet_cluster();
    let jobs = populate(&cluster, PODS / PODS_PER_JOB);
    in_parallel(NODES, |n| {
        let taint = format!("dedicated=t{n}:NoSchedule");
        cluster.add_node(&format!("node-{n}"), &format!("pool=t{n}"), &[&taint]);
    });
    let template = work::pod(1);
    in_parallel(PODS, |n| {
        let job = &jobs[n / PODS_PER_JOB];
        let team = job.namespace().replace("team-", "t");
        let toleration = json!({"key": "dedicated", "value": team, "effect": "NoSchedule"});
        let placed = json!({"nodeSelector": {"pool": team}, "tolerations": [toleration]});
        let pod = template.clone().named(&format!("pod-{n}")).within(job.namespace());
        let pod = cluster.api.create(&pod.owned_by(job).with_pod_spec(placed));
        let binding = json!({"target": {"name": format!("node-{}", n % NODES)}});
        cluster.api.post(&format!("{}/binding", pod.path()), &binding.named(pod.name())).accepted();
    });

    let command = |arguments: &[&str]| {
        let mut command = binary();
        command.args(arguments).env("KUBECONFIG", &cluster.kubeconfig);
        command.current_dir(cluster.files.path());
        command
    };
    let imported = stdout_of(&mut command(&["import", "cluster"]));
    assert_eq!(yaml(&imported).items("/rules").len(), 1, "{imported}");
    cluster.files.write("imported.yaml", imported);

    let subjects = [&["import", "cluster"][..], &["drift", "--policy", "imported.yaml"]];
    let mut peaks = [0, 0];
    let [importing, drifting] = interleaved(3, &[0, 1], |&subject: &usize| {
        let process = Process::spawn(&mut command(subjects[subject]));
        peaks[subject] = peaks[subject].max(peak_kib(|| process.try_memory_kib("VmHWM")));
        let seconds = f64::from(process.cpu_ticks()) / 100.0;
        assert_ne!(process.wait_for_exit().code(), Some(2), "{}", process.last_lines(5));
        seconds
    });
    note("CPU seconds for drift over 10,000 Pods", &drifting);
    at_most("  import cluster, as a share of that", &importing.over(&drifting), 1.0);
    let [importing, drifting] = peaks.map(mib);
    note("Peak MiB for drift", &drifting);
    at_most("  import cluster, as a share of that", &importing.over(&drifting), 1.0);
}

fn quiet_cluster() -> Cluster {
    let mut cluster = Cluster::start_with(&["--disable-admission-plugins=ServiceAccount"]);
    // They would only compete for the CPU, making service accounts and Pods.
    cluster.stop_controllers();
    cluster
}

/// Makes the namespaces, and `count` Jobs in them. Returns the Jobs as stored.
fn populate(cluster: &Cluster, count: usize) -> Vec<Value> {
    in_parallel(NAMESPACES, |n| {
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace"}).named(&format!("team-{n}"));
        cluster.api.create(
            &namespace.labelled(&format!("{ENABLED},tier=batch,team=t{n},cost-centre=c{n}")),
        );
    });
    let jobs = Mutex::new(Vec::new());
    in_parallel(count, |n| {
        let job = job(&format!("team-{}", n % NAMESPACES), &format!("job-{n}"));
        let stored =
            cluster.api.create(&job.labelled("schedule=nightly,app.kubernetes.io/name=report"));
        jobs.lock().expect("no thread panicked").push(stored);
    });
    jobs.into_inner().expect("no thread panicked")
}

/// Every Pod has drifted, which is the most that there can be to remember. Returns the peak KiB.
fn drift(cluster: &Cluster, what: &str, rules: &str) -> u64 {
    let policy = cluster.files.write("drift.yaml", policy(rules));
    let (mut seconds, mut peak) = (Vec::new(), 0);
    for _ in 0..3 {
        let started = Instant::now();
        let mut command = binary();
        let process = Process::spawn(
            command
                .arg("drift")
                .arg("--policy")
                .arg(&policy)
                .env("KUBECONFIG", &cluster.kubeconfig),
        );
        peak = peak.max(peak_kib(|| process.try_memory_kib("VmHWM")));
        assert_eq!(process.wait_for_exit().code(), Some(1));
        seconds.push(started.elapsed().as_secs_f64());
        assert!(
            process.output().contains(&format!("{PODS} of {PODS}")),
            "{}",
            process.last_lines(5)
        );
    }
    at_most(
        format_args!("Seconds for drift over 10,000 Pods, with {what}"),
        &Rounds(seconds),
        10.0,
    );
    at_most("  peak MiB", &mib(peak), 64.0);
    peak
}

/// One Pod that could be evicted is enough to make it count what is on every node.
fn evict(cluster: &Cluster) {
    cluster.add_namespace("podplacer-system", "");
    let rules = policy("- {name: all, nodeSelector: {pool: spot}}");
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "data": {"policy.yaml": rules}});
    cluster
        .api
        .create(&map.named("all").within("podplacer-system").labelled("podplacer.io/policy=true"));
    let set = cluster.api.create(&deployment("team-0", "web").with(json!({"kind": "ReplicaSet"})));
    cluster.api.create(&pod("team-0", "web-1").labelled("app=web").owned_by(&set));

    let mut command = binary();
    command.args(["drift", "--evict", "--dry-run"]).env("KUBECONFIG", &cluster.kubeconfig);
    let process = Process::spawn(&mut command);
    let peak = peak_kib(|| process.try_memory_kib("VmHWM"));
    assert_eq!(process.wait_for_exit().code(), Some(1));
    assert!(process.output().contains("[1/1] team-0/web-1 left"), "{}", process.last_lines(5));
    at_most("Peak MiB for a dry run of --evict in that cluster", &mib(peak), 64.0);
}

/// What counting drift costs a replica, beside one that does not count.
fn count(cluster: &Cluster, drift_kib: u64, review: &[u8]) {
    let replicas = [None, Some(("PODPLACER_DRIFT_INTERVAL", "1s"))].map(|counting| {
        Webhook::serving_with(policy(RULES), |command| {
            command.env("KUBECONFIG", &cluster.kubeconfig).env("PODPLACER_LOG_LEVEL", "debug");
            command.envs(counting);
        })
    });
    let mut connections = replicas.each_ref().map(Webhook::connect);
    let mut milliseconds = [const { Rounds(Vec::new()) }; 2];
    let counts_ended = || replicas[1].output().matches("counted\"").count();
    while counts_ended() < 3 {
        for side in (0..2).cycle().take(200) {
            let started = Instant::now();
            assert_eq!(connections[side].post("/mutate", review).status, 200);
            milliseconds[side].0.push(started.elapsed().as_secs_f64() * 1000.0);
            thread::sleep(Duration::from_millis(10));
        }
    }
    let counted = replicas[1].metrics().count("drifted_pods", "");
    assert_eq!(counted.try_into(), Ok(PODS), "{}", replicas[1].last_lines(5));

    let [idle, counting] = replicas.each_ref().map(|replica| replica.memory_kib("VmHWM"));
    let limit = mib(drift_kib).median();
    at_most(
        "Peak MiB that three counts of that drift add to a replica",
        &mib(counting.saturating_sub(idle)),
        limit,
    );
    note("  peak MiB of that replica", format_args!("{:.2}", mib(counting).median()));
    for percent in [50, 99] {
        let [idle, counting] = milliseconds.each_ref().map(|rounds| rounds.percentile(percent));
        note(
            format_args!("  ms for a review, at the {percent}th percentile"),
            format_args!("{counting:.2}, and {idle:.2} without counting"),
        );
    }
}
