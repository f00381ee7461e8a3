//! What podplacer leaves alone, and how each placement field fares with the real API server,
//! controllers and scheduler.

use serde_json::{Value, json};

use crate::support::{
    Cluster, Object, REQUIRED, Release, eventually, fixture, job, labels, pod, policy,
    required_affinity, scenarios, yaml,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn workloads_get_what_the_policy_says_and_no_more() {
    let cluster = Cluster::start();
    cluster.add_example_nodes();
    cluster.add_namespace("apps", REQUIRED);
    let podplacer = Release::running(&cluster, &json!({}));

    let everything_to_builds = "
- name: all
  nodeSelector: {kubernetes.io/os: linux, pool: builds}
  tolerations: [{key: dedicated, value: builds, effect: NoSchedule}]";
    podplacer.apply_policy("policy", &policy(everything_to_builds));
    scenarios![
        assert_eq!(cluster.lands_on(&pod("apps", "ordinary")), "builds"),
        some_pods_are_never_touched(&cluster),
        a_cron_job_s_pod_is_placed_once(&cluster),
        an_invalid_pod_is_for_the_api_server_to_refuse(&cluster),
        a_queued_job_follows_the_policy_of_the_day(&podplacer),
        affinity_narrows_the_workload_s_own(&podplacer),
        preferred_affinity_sways_the_scheduler(&podplacer),
        a_scheduler_name_hands_the_pod_over(&podplacer),
        a_runtime_class_brings_its_nodes_and_overhead(&podplacer),
    ];
}

#[track_caller]
fn assert_untouched(pod: &Value, own_selector: &Value) {
    assert_eq!(pod.node_selector(), own_selector, "{}", pod.name());
    assert_eq!(pod["metadata"].get("annotations"), None, "{}", pod.name());
    assert!(pod.tolerations().iter().all(|toleration| toleration["key"] != "dedicated"));
}

fn some_pods_are_never_touched(cluster: &Cluster) {
    cluster.add_namespace("unlabelled", "");
    for workload in [pod("unlabelled", "pod"), job("unlabelled", "job")] {
        let pod = cluster.schedule(&workload);
        assert_untouched(&pod, &Value::Null);
        assert_eq!(pod["spec"]["nodeName"], "windows");
    }

    let windows = cluster.schedule(&fixture("windows-pod"));
    assert_untouched(&windows, &labels("kubernetes.io/os=windows"));
    assert_eq!(windows["spec"]["nodeName"], "windows");

    let nodes = cluster.api.list("/api/v1/nodes").len();
    let daemon_set = cluster.add_workload(&fixture("daemon-set"));
    let agents = eventually("every node has an agent", || {
        let mut agents = cluster.pods_of(&daemon_set);
        agents.retain(|agent| agent["spec"]["nodeName"].is_string());
        (agents.len() == nodes).then_some(agents)
    });
    for agent in &agents {
        assert_untouched(agent, &Value::Null);
    }
}

fn a_cron_job_s_pod_is_placed_once(cluster: &Cluster) {
    let pod = cluster.schedule(&fixture("cron-job"));
    let job = cluster.api.get(&job("apps", pod.text("/metadata/ownerReferences/0/name")).path());

    assert_eq!(pod["spec"]["nodeName"], "builds");
    assert_eq!(job.added_tolerations(), ["dedicated=builds:NoSchedule"]);
    assert_eq!(pod.added_tolerations(), ["dedicated=builds:NoSchedule"]);
}

fn an_invalid_pod_is_for_the_api_server_to_refuse(cluster: &Cluster) {
    for (spec, field) in [
        (json!({"containers": null}), "spec.containers"),
        (
            json!({"tolerations": [{"key": "a", "operator": "Near"}]}),
            "spec.tolerations[0].operator",
        ),
    ] {
        let reply = cluster.api.dry_run(&pod("apps", "invalid").with_pod_spec(spec));
        assert_eq!(reply.status, 422, "{reply:?}");
        assert!(reply.refused().contains(field));
    }
}

fn a_queued_job_follows_the_policy_of_the_day(podplacer: &Release) {
    let cluster = podplacer.cluster;
    let before = json!([{
        "name": "before",
        "nodeSelector": {"pool": "builds"},
        "tolerations": [{"key": "dedicated", "value": "builds", "effect": "NoSchedule"}],
        "affinity": required_affinity(&["{key: disk, operator: DoesNotExist}"]),
        "schedulerName": "batch",
    }]);
    podplacer.apply_policy("policy", &policy(&before.to_string()));
    let queued =
        cluster.add_workload(&job("apps", "queued").with(json!({"spec": {"suspend": true}})));
    assert_eq!(queued.template()["spec"]["schedulerName"], "batch");
    assert_eq!(queued.template()["spec"]["affinity"], before[0]["affinity"]);

    podplacer.apply_policy("policy", &policy("[{name: after, nodeSelector: {pool: cache}}]"));
    cluster.api.patch(&queued.path(), &json!({"spec": {"suspend": false}}));

    let pod = cluster.scheduled_pod_of(&queued);
    assert_eq!(pod["spec"]["nodeName"], "cache");
    assert_eq!(pod.applied_rules(), "after");
    assert_eq!(pod.added_tolerations(), [""; 0]);
    assert_eq!(pod["spec"].get("affinity"), None);
}

fn affinity_narrows_the_workload_s_own(podplacer: &Release) {
    let affinity = required_affinity(&[
        "{key: kubernetes.io/hostname, operator: In, values: [general, cache]}",
    ]);
    let rules = json!([{"name": "narrow", "affinity": affinity}]);
    podplacer.apply_policy("policy", &policy(&rules.to_string()));

    // Alone, the rule would lead to `general`, and the workload's own terms to `windows`.
    let own = json!({"affinity": required_affinity(&["{key: pool, operator: Exists}"])});
    for workload in [pod("apps", "narrowed"), job("apps", "narrowed")] {
        let pod = podplacer.cluster.schedule(&workload.with_pod_spec(own.clone()));
        assert_eq!(pod["spec"]["nodeName"], "cache");
        let terms = "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";
        assert_eq!(pod.items(terms).len(), 1);
        assert_eq!(pod.items(terms)[0].items("/matchExpressions").len(), 2);
    }
}

fn preferred_affinity_sways_the_scheduler(podplacer: &Release) {
    let rules = "
- name: prefer-ssd
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution:
        - {weight: 100, preference: {matchExpressions: [{key: disk, operator: In, values: [ssd]}]}}";
    podplacer.apply_policy("policy", &policy(rules));

    let pod = podplacer.cluster.schedule(&job("apps", "swayed"));
    assert_eq!(pod["spec"]["nodeName"], "cache");
    assert_eq!(pod["spec"]["affinity"], yaml(rules)[0]["affinity"]);
}

fn a_scheduler_name_hands_the_pod_over(podplacer: &Release) {
    let cluster = podplacer.cluster;
    let rules = "[{name: batch, match: {podSelector: queue}, schedulerName: batch}]";
    podplacer.apply_policy("policy", &policy(rules));

    let handed_over = cluster.add_workload(&pod("apps", "handed-over").labelled("queue=a"));
    cluster.schedule(&pod("apps", "behind-it"));

    let spec = &cluster.api.get(&handed_over.path())["spec"];
    assert_eq!((spec.text("/schedulerName"), spec.get("nodeName")), ("batch", None));
}

fn a_runtime_class_brings_its_nodes_and_overhead(podplacer: &Release) {
    let cluster = podplacer.cluster;
    let class = |name, memory| {
        json!({
            "apiVersion": "node.k8s.io/v1",
            "kind": "RuntimeClass",
            "metadata": {"name": name},
            "handler": name,
            "overhead": {"podFixed": {"memory": memory}},
        })
    };
    let on_ssd = json!({"scheduling": {"nodeSelector": {"disk": "ssd"}}});
    cluster.api.create(&class("sandbox", "20Mi").with(on_ssd));
    cluster.api.create(&class("light", "1Mi"));
    let rules = "[{name: sandbox, runtimeClassName: sandbox, onConflict: override}]";
    podplacer.apply_policy("policy", &policy(rules));

    let plain = cluster.add_workload(&job("apps", "sandboxed"));
    let light = json!({"runtimeClassName": "light"});
    let with_its_own = cluster.add_workload(&job("apps", "overridden").with_pod_spec(light));
    assert_eq!(
        [&plain, &with_its_own].map(Object::applied_rules),
        ["", ""],
        "only Pods are placed"
    );

    for workload in [plain, with_its_own, cluster.add_workload(&pod("apps", "sandboxed"))] {
        let pod = cluster.scheduled_pod_of(&workload);
        assert_eq!(pod["spec"]["runtimeClassName"], "sandbox");
        assert_eq!(pod["spec"]["overhead"], json!({"memory": "20Mi"}));
        assert_eq!(pod["spec"]["nodeName"], "cache");
    }
}
