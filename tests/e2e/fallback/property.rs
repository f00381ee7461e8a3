//! Exact, or nothing. Two clusters get the same random policies and workloads, and only one has the
//! fallback. In each, a request can ask for an outage of its own.

use serde_json::{Value, json};

use super::{enabled, generate};
use crate::support::{
    Cluster, ENABLED, FALLBACK_API, Object, REQUIRED, Release, Reply, Seeded, deployment, pod,
    required_affinity, runtime_class, wait_until, yaml,
};

const CASES: u32 = 14;
const WORKLOADS_IN_A_CASE: usize = 30;
const NAMESPACES: &[&str] = &["n1", "n2", "n3", "lenient1", "lenient2"];
const RESERVATIONS: &str =
    "{version: 1, reservations: [{name: pools, taint: reserved, allow: [{value: a}]}]}";

#[derive(Debug, Default)]
struct Tally {
    /// The workloads in `required` namespaces that podplacer admits.
    admissible: u32,
    settled: u32,
    /// Those among the settled that have a record, and the Pods of Jobs among those.
    placed: u32,
    placed_from_jobs: u32,
}

#[test]
#[ignore = "needs a control plane: make test"]
fn the_fallback_gives_the_engines_result_or_nothing() {
    let clusters = [(); 2].map(|()| {
        let mut cluster =
            Cluster::start_with(&[&FALLBACK_API[..], &["--allow-privileged"]].concat());
        cluster.stop_controllers();
        cluster
    });
    let plain = install(&clusters[0], json!({}));
    let guarded = install(&clusters[1], enabled());

    let (mut random, mut tally) = (Seeded::new(CASES), Tally::default());
    let mut leftovers = Vec::new();
    for case in 0..random.cases() {
        let documents =
            ["first", "second"].map(|name| (name, valid_document(&mut random, &plain, case)));
        put_in_force(&documents, case, [&plain, &guarded]);
        let context = json!(documents).to_string();
        // Those that the last policy placed come back with their records.
        for workload in std::mem::take(&mut leftovers) {
            compare(&workload, &clusters, &context, &mut Tally::default());
        }
        for _ in 0..WORKLOADS_IN_A_CASE {
            let workload = random.draw(&generate::workload(NAMESPACES));
            let Some(placed) = compare(&workload, &clusters, &context, &mut tally) else {
                continue;
            };
            if workload["kind"] == "Job" {
                let (pod, before) = (pod_of(&placed), tally.placed);
                compare(&pod, &clusters, &context, &mut tally);
                tally.placed_from_jobs += tally.placed - before;
                leftovers.push(pod);
            }
        }
    }

    println!("{tally:?}");
    assert!(tally.settled * 10 >= tally.admissible * 6, "{tally:?}");
    assert!(tally.placed * 10 >= tally.admissible * 3, "{tally:?}");
    assert!(tally.placed_from_jobs >= random.cases(), "{tally:?}");
    assert_same_log_and_metrics([&plain, &guarded]);
    let metrics = clusters[1].api.get("/metrics");
    let checks = metrics
        .text("")
        .lines()
        .filter(|line| line.starts_with("apiserver_mutating_admission_policy_check_total"));
    assert!(matches!(checks.collect::<Vec<_>>()[..], [only] if only.contains("no_error")));
}

/// Returns the workload as podplacer places it, if it is admitted.
fn compare(
    workload: &Value,
    clusters: &[Cluster; 2],
    policy: &str,
    tally: &mut Tally,
) -> Option<Value> {
    let [plain, guarded] = clusters.each_ref().map(|cluster| cluster.api.dry_run(workload));
    let context = format!("\n{policy}\n{workload}\n");
    assert_eq!(placement(&guarded), placement(&plain), "with podplacer up {context}");
    assert_eq!(guarded.warnings, plain.warnings, "{context}");

    let alone = in_an_outage(&clusters[1], workload);
    let is_exact = placement(&alone) == placement(&plain);
    if !is_exact {
        let untouched = in_an_outage(&clusters[0], workload);
        assert_eq!(
            placement(&alone),
            placement(&untouched),
            "podplacer gives {:?} {context}",
            placement(&plain)
        );
    }
    let is_exempt = !workload.template()["spec"]["nodeName"].is_null();
    if plain.is_success() && !workload.namespace().starts_with("lenient") && !is_exempt {
        tally.admissible += 1;
        tally.settled += u32::from(is_exact);
        tally.placed += u32::from(is_exact && !alone.body.applied_rules().is_empty());
    }
    plain.is_success().then_some(plain.body)
}

/// All that podplacer may change, or why the workload was refused.
fn placement(reply: &Reply) -> Result<Value, String> {
    if !reply.is_success() {
        let message = reply.body.text("/message");
        // What comes before that may be a name that Kubernetes made up.
        return Err(message
            .split_once(": ")
            .map_or(message, |halves| halves.1)
            .split("Post ")
            .take(1)
            .collect());
    }
    let template = reply.body.template();
    let fields = [
        "nodeSelector",
        "tolerations",
        "schedulerName",
        "affinity",
        "priorityClassName",
        "runtimeClassName",
    ];
    Ok(json!([
        template["metadata"]["annotations"],
        reply.body["metadata"]["annotations"],
        reply.body["status"]["conditions"],
        fields.map(|field| &template["spec"][field]),
    ]))
}

fn in_an_outage(cluster: &Cluster, workload: &Value) -> Reply {
    cluster.api.post(&format!("{}?dryRun=All&fieldManager=outage", workload.collection()), workload)
}

/// As the Job controller would create it.
fn pod_of(job: &Value) -> Value {
    let index = if job["spec"]["completionMode"] == "Indexed" { "0-" } else { "" };
    let names =
        json!({"metadata": {"name": null, "generateName": format!("{}-{index}", job.name())}});
    pod(job.namespace(), "").with(job.template().clone()).with(names).owned_by(job)
}

fn install(cluster: &Cluster, values: Value) -> Release<'_> {
    let namespaces = [
        ("team=a", "pool: a"),
        ("team=b", "{pool: b, scheduler.alpha.kubernetes.io/node-selector: disk=ssd}"),
        ("other=a", "pool: not a value"),
        ("team=a", "pool: b"),
        ("other=a", "{}"),
    ];
    for (name, (labels, annotations)) in NAMESPACES.iter().zip(namespaces) {
        let opt_in = if name.starts_with("lenient") { ENABLED } else { REQUIRED };
        let stored = cluster.add_namespace(name, &format!("{opt_in},{labels}"));
        cluster.api.patch(&stored.path(), &json!({"metadata": {"annotations": yaml(annotations)}}));
        for account in ["git-sync", "source-controller"] {
            cluster.add_service_account(name, account);
        }
    }
    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1});
    let placed = yaml(
        "{nodeSelector: {pool: c, kubernetes.io/os: linux}, \
         tolerations: [{key: dedicated, operator: Equal, value: a, effect: NoSchedule}, {key: b}, {key: b}]}",
    );
    let affinity = json!({"affinity": required_affinity(&["{key: zone, operator: Exists}"])});
    for object in [
        class.clone().named("high"),
        class.named("usual").with(json!({"globalDefault": true})),
        runtime_class("sandbox", "scheduling: {nodeSelector: {pool: b}}"),
        deployment("default", "plain").with_pod_spec(placed.clone()),
        deployment("default", "choosy").with_pod_spec(placed).with_pod_spec(affinity),
    ] {
        cluster.api.create(&object);
    }
    let values = values.with(json!({"reservations": {"enabled": true}, "policy": RESERVATIONS}));
    let release = Release::running(cluster, &values);
    allow_outages(&release);
    let claim = pod("n1", "probe").with_pod_spec(yaml("tolerations: [{key: reserved, value: b}]"));
    wait_until("the reservation is in force", || !cluster.api.dry_run(&claim).is_success());
    release
}

/// Sends the requests of the field manager `outage` to a copy of the registration that nobody answers.
fn allow_outages(release: &Release) {
    let (api, stored) = (&release.cluster.api, release.object("MutatingWebhookConfiguration"));
    let only_if = |sign: &str, client: Value| {
        let expression = format!("request.options.?fieldManager.orValue('') {sign} 'outage'");
        let webhooks = stored.items("/webhooks").iter().map(|webhook| {
            let test = json!({"name": "outage", "expression": expression});
            let conditions = [webhook.items("/matchConditions"), &[test]].concat();
            webhook.clone().with(json!({"matchConditions": conditions, "clientConfig": client}))
        });
        json!({"webhooks": webhooks.collect::<Value>()})
    };
    api.patch(&stored.path(), &only_if("!=", json!({})));
    let nobody =
        json!({"service": null, "url": format!("https://{}:9", release.cluster.new_pod_ip())});
    let copy = json!({"apiVersion": stored["apiVersion"], "kind": stored["kind"]}).named("outage");
    api.create(&copy.with(only_if("==", nobody)));
    let unsettled = pod("n1", "probe").with_pod_spec(yaml("runtimeClassName: sandbox"));
    wait_until("there are outages", || !in_an_outage(release.cluster, &unsettled).is_success());
}

/// Its first rule shows when it is in force.
fn valid_document(random: &mut Seeded, release: &Release, case: u32) -> String {
    loop {
        let mut document = random.draw(&generate::document());
        let probe = json!({"name": format!("case-{case}"), "match": {"name": "probe"}, "nodeSelector": {"probe": "a"}});
        document["rules"].as_array_mut().expect("it has rules").insert(0, probe);
        for rule in &mut document["rules"].as_array_mut().expect("it has rules")[1..] {
            let except = [rule["except"].take(), json!({"name": "probe"})];
            rule["except"] = except.into_iter().filter(|matcher| !matcher.is_null()).collect();
        }
        let config_map = release.policy_config_map("trial", &document.to_string());
        if release.cluster.api.dry_run(&config_map).is_success() {
            return document.to_string();
        }
    }
}

fn put_in_force(documents: &[(&str, String)], case: u32, releases: [&Release; 2]) {
    for release in releases {
        for (name, document) in documents {
            release.apply_policy(name, document);
        }
    }
    wait_until("the fallback is in force", || {
        let reply = in_an_outage(releases[1].cluster, &pod("n1", "probe"));
        reply.body.applied_rules() == format!("case-{case},case-{case}")
    });
}

fn assert_same_log_and_metrics(releases: [&Release; 2]) {
    for release in releases {
        release.cluster.api.dry_run(&pod("probe", "last"));
        release.replica().wait_for_log(|line| line["workload"] == "Pod/last");
    }
    let [plain, guarded] = releases.map(|release| {
        let lines = release.replica().log().into_iter();
        let lines =
            lines.filter(|line| line["message"] == "decision" && line["workload"] != "Pod/probe");
        let fields = ["namespace", "workload", "identity", "rules", "outcome", "detail"];
        lines.map(|line| fields.map(|field| line[field].clone())).collect::<Vec<_>>()
    });
    assert!(plain.len() > WORKLOADS_IN_A_CASE);
    plain.iter().zip(&guarded).for_each(|(plain, guarded)| assert_eq!(guarded, plain));
    assert_eq!(guarded.len(), plain.len());
    for outcome in ["patched", "skipped", "denied"] {
        let [plain, guarded] =
            releases.map(|metrics| metrics.count("dry_runs_total", &format!("outcome={outcome}")));
        assert_eq!(guarded, plain, "{outcome}");
    }
}
