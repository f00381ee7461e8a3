//! Follows each page of `docs/recipes`, and asserts the node that the real scheduler then picks.

use serde_json::{Value, json};

use crate::support::{
    Cluster, Object, Release, code_blocks, example_policy, fixture, job, labels, pod, scenarios,
    stdout_of, yaml,
};

#[test]
#[ignore = "needs a control plane: make test"]
fn each_controller_lands_on_its_own_nodes() {
    let cluster = Cluster::start();
    cluster.add_example_nodes();
    let podplacer = Release::running(&cluster, &json!({}));

    scenarios![
        fleet_jobs_follow_the_controller_and_their_shard(&podplacer),
        flux_v1_stays_off_windows(&podplacer),
        a_flux_shard_gets_its_own_pool(&podplacer),
        a_shipwright_run_beats_its_build_which_beats_the_controller(&podplacer),
        what_a_build_run_set_itself_is_kept(&cluster),
        knative_s_operator_and_webhook_part_ways(&podplacer),
        empty_knative_values_add_nothing(&podplacer),
        a_tekton_task_joins_its_assistant(&podplacer),
        a_queued_job_runs_where_it_was_charged_for(&podplacer),
    ];
}

/// Runs the page's own commands for one example policy, which the page must show as it is.
pub fn follow_recipe(podplacer: &Release, page: &str, policy: &str, namespace: &str) {
    let page = format!("docs/recipes/{page}.md");
    let is_the_policy = |block: &String| yaml(block) == yaml(&example_policy(policy));
    assert!(
        code_blocks(&page, "yaml").iter().any(is_the_policy),
        "{page} differs from {policy}.yaml"
    );

    let file = format!("deploy/policies/{policy}.yaml");
    let commands = code_blocks(&page, "sh").into_iter().find(|block| block.contains(&file));
    podplacer.cluster.add_namespace(namespace, "");
    podplacer.change_policy(|| {
        for command in commands.expect("the page applies the policy").lines() {
            let words: Vec<_> = command.split_whitespace().collect();
            assert_eq!(words[0], "kubectl");
            stdout_of(&mut podplacer.cluster.kubectl(&words[1..]));
        }
    });
    podplacer.wait_until_called_for(namespace);
}

#[track_caller]
fn assert_placed(pod: &Value, node: &str, selector: &str) {
    assert_eq!(pod.node_selector(), &labels(selector), "{}", pod.name());
    assert_eq!(pod["spec"]["nodeName"], node, "{}", pod.name());
}

/// The values of the `dedicated` taint that a Pod tolerates.
fn dedicated_to(pod: &Value) -> Vec<&str> {
    let dedicated = pod.tolerations().iter().filter(|toleration| toleration["key"] == "dedicated");
    dedicated.map(|toleration| toleration.text("/value")).collect()
}

fn fleet_jobs_follow_the_controller_and_their_shard(podplacer: &Release) {
    let cluster = podplacer.cluster;
    cluster.add_namespace("cattle-fleet-system", "");
    cluster.add_workload(&fixture("fleet-controller"));
    follow_recipe(podplacer, "fleet", "fleet", "fleet-local");

    for (name, node, selector) in [
        ("fleet-git-job", "fleet", "kubernetes.io/os=linux,deploy-here=true"),
        (
            "fleet-git-job-sharded",
            "fleet-ssd",
            "kubernetes.io/os=linux,deploy-here=true,shard=shard1",
        ),
    ] {
        let sent = fixture(name);
        let job = cluster.add_workload(&sent);
        assert_eq!(job.node_selector(), &labels(selector));
        // Fleet's own stay as they came, the repeated one too, and only what is new is added.
        let (own, added) = job.tolerations().split_at(sent.tolerations().len());
        assert_eq!((own, added.len()), (sent.tolerations(), 1));

        let pod = cluster.scheduled_pod_of(&job);
        assert_placed(&pod, node, selector);
        assert!(pod.tolerations().starts_with(job.tolerations()));
        assert_eq!(dedicated_to(&pod), ["fleet"]);
        assert_eq!(pod.applied_rules(), job.applied_rules());
    }

    let decision = podplacer.replica().wait_for_log(|line| {
        line["message"] == "decision" && line["workload"].to_string().contains("shop-1a2b3")
    });
    assert_eq!(decision["namespace"], "fleet-local");
    assert_eq!(decision["outcome"], "patched");
    assert!(decision["identity"].to_string().contains("shard1"), "{decision}");
    assert!(decision["rules"].to_string().contains("fleet-shards"), "{decision}");
}

fn flux_v1_stays_off_windows(podplacer: &Release) {
    let cluster = podplacer.cluster;
    let deploy = |name: &str, round: &str| {
        cluster.schedule(&fixture(name).named(&format!("{name}-{round}")))
    };
    cluster.add_namespace("flux", "");
    assert_eq!(deploy("flux-v1", "unplaced")["spec"]["nodeName"], "windows");

    // One extra selector for flux and several for memcached. The Windows node has pool=system too.
    follow_recipe(podplacer, "flux", "flux-v1", "flux");
    let linux = "kubernetes.io/os=linux";
    assert_placed(&deploy("flux-v1", "one"), "system", &format!("{linux},pool=system"));
    let several = format!("{linux},pool=cache,disk=ssd");
    assert_placed(&deploy("flux-v1-memcached", "several"), "cache", &several);

    let mut policy = yaml(&example_policy("flux-v1"));
    policy["rules"][1]["match"]["component"] = "memcached".into();
    policy["rules"][2]["match"]["component"] = "flux".into();
    podplacer.apply_policy("flux-v1", &policy.to_string());
    assert_placed(&deploy("flux-v1", "several"), "cache", &several);
    assert_placed(&deploy("flux-v1-memcached", "one"), "system", &format!("{linux},pool=system"));

    policy["rules"] = json!([policy["rules"][0]]);
    podplacer.apply_policy("flux-v1", &policy.to_string());
    for name in ["flux-v1", "flux-v1-memcached"] {
        let pod = deploy(name, "none");
        assert_eq!(pod.node_selector(), &labels(linux));
        assert_ne!(pod["spec"]["nodeName"], "windows");
    }
}

fn a_flux_shard_gets_its_own_pool(podplacer: &Release) {
    follow_recipe(podplacer, "flux", "flux", "flux-system");

    let shard = podplacer.cluster.schedule(&fixture("source-watcher-shard"));
    assert_placed(&shard, "shard1", "kubernetes.io/os=linux,pool=shard1");

    let main = podplacer.cluster.schedule(&fixture("source-watcher"));
    assert_placed(&main, "system", "kubernetes.io/os=linux,pool=system");
    assert!(dedicated_to(&main).is_empty());
}

fn a_shipwright_run_beats_its_build_which_beats_the_controller(podplacer: &Release) {
    follow_recipe(podplacer, "shipwright", "shipwright", "builds");

    for (name, pool, rules) in [
        ("shipwright-build", "builds", "builds"),
        ("shipwright-model-build", "gpu", "builds,model-builds"),
        ("shipwright-nightly-run", "spot", "builds,model-builds,nightly-runs"),
        ("shipwright-inline-run", "builds", "builds"),
    ] {
        let pod = podplacer.cluster.schedule(&fixture(name));
        assert_placed(&pod, pool, &format!("pool={pool}"));
        assert_eq!(dedicated_to(&pod), [pool]);
        assert_eq!(pod.applied_rules(), rules);
    }
}

fn what_a_build_run_set_itself_is_kept(cluster: &Cluster) {
    let own = json!({
        "nodeSelector": {"pool": "gpu"},
        "tolerations": [{"key": "dedicated", "value": "gpu", "effect": "NoSchedule"}],
    });
    let reply =
        cluster.api.try_create(&fixture("shipwright-build").named("own").with_pod_spec(own));

    let warnings = reply.warnings.join("\n");
    assert!(["builds", "pool", "gpu"].iter().all(|word| warnings.contains(word)), "{warnings}");
    let pod = cluster.scheduled_pod_of(&reply.accepted());
    assert_placed(&pod, "gpu", "pool=gpu");
    assert_eq!(dedicated_to(&pod), ["gpu", "builds"]);
}

fn knative_s_operator_and_webhook_part_ways(podplacer: &Release) {
    follow_recipe(podplacer, "knative", "knative", "knative-operator");

    let operator = podplacer.cluster.schedule(&fixture("knative-operator"));
    assert_placed(&operator, "system", "kubernetes.io/os=linux,pool=system");
    let webhook = podplacer.cluster.schedule(&fixture("knative-webhook"));
    assert_placed(&webhook, "webhooks", "kubernetes.io/os=linux,pool=webhooks");
}

fn empty_knative_values_add_nothing(podplacer: &Release) {
    let cluster = podplacer.cluster;
    podplacer.apply_policy(
        "knative",
        "version: 1
rules:
  - name: operator
    match: {controller: knative-operator, component: operator}
    nodeSelector: {pool: cache}
    tolerations: []
    affinity: {}",
    );

    let operator = cluster.schedule(&fixture("knative-operator").named("empty-operator"));
    let webhook = cluster.schedule(&fixture("knative-webhook").named("empty-webhook"));
    assert_placed(&operator, "cache", "pool=cache");
    assert_eq!((webhook.node_selector(), webhook.applied_rules()), (&Value::Null, ""));
    for pod in [operator, webhook] {
        assert_eq!(pod["spec"].get("affinity"), None);
        assert_eq!(pod.added_tolerations(), [""; 0]);
    }
}

fn a_tekton_task_joins_its_assistant(podplacer: &Release) {
    let cluster = podplacer.cluster;
    follow_recipe(podplacer, "tekton", "tekton", "ci");

    for (pipeline, pool) in [("lint", "builds"), ("train-llm", "gpu")] {
        let of_run = format!("tekton.dev/pipeline={pipeline},tekton.dev/pipelineRun={pipeline}-1");
        let name = format!("affinity-assistant-{pipeline}");
        let instance = format!("app.kubernetes.io/instance={name}");
        let assistant = pod("ci", &name).labelled(&of_run).labelled(&instance);
        assert_placed(&cluster.schedule(&assistant), pool, &format!("pool={pool}"));

        let beside = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{
            "labelSelector": {"matchLabels": labels(&instance)},
            "topologyKey": "kubernetes.io/hostname",
        }]}});
        let task = pod("ci", pipeline)
            .labelled(&format!("{of_run},tekton.dev/taskRun={pipeline}-1-main"))
            .with(json!({"metadata": {"annotations": {"pipeline.tekton.dev/affinity-assistant": name}}}))
            .with_pod_spec(json!({"affinity": beside}));
        let reply = cluster.api.try_create(&task);
        assert_eq!(reply.warnings, [""; 0]);
        assert_placed(&cluster.scheduled_pod_of(&reply.accepted()), pool, &format!("pool={pool}"));
    }
}

fn a_queued_job_runs_where_it_was_charged_for(podplacer: &Release) {
    let cluster = podplacer.cluster;
    follow_recipe(podplacer, "kueue", "kueue", "research");
    let enqueue = |name| {
        let queued = job("research", name).labelled("kueue.x-k8s.io/queue-name=training");
        cluster.add_workload(&queued.with(json!({"spec": {"suspend": true}})))
    };
    // As Kueue does: it adds the flavor's labels and its own mark, and lets the Job run.
    let admit = |job: &Value| {
        let template = json!({
            "metadata": {"annotations": {"kueue.x-k8s.io/workload": job.name()}},
            "spec": {"nodeSelector": {"kubernetes.io/os": "linux"}},
        });
        cluster.api.patch(&job.path(), &json!({"spec": {"suspend": false, "template": template}}));
        assert_placed(&cluster.scheduled_pod_of(job), "gpu", "kubernetes.io/os=linux,pool=gpu");
    };

    let [first, second] = ["first", "second"].map(enqueue);
    assert_eq!((first.node_selector(), dedicated_to(&first)), (&labels("pool=gpu"), vec!["gpu"]));
    admit(&first);
    podplacer.apply_policy("kueue", &example_policy("kueue").replace("gpu", "spot"));
    admit(&second);
}
