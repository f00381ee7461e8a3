//! When podplacer cannot learn a fact, it says so with a 5xx, and the namespace's label decides.
//! It never guesses.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::{
    owners::idle_job,
    support::{
        Cluster, ENABLED, Object, Proxy, REQUIRED, Release, Scratch, deployment, in_parallel,
        labels, pod, policy, scenarios, wait_until,
    },
};

const PLAIN: &str = "[{name: plain, nodeSelector: {policy: plain}}]";

/// One rule for each kind of look-up, which a Pod asks for by its `needs` label.
const LOOKING_UP: &str = "
- {name: base, nodeSelector: {policy: looking-up}}
- {name: owner, match: {podSelector: needs=owner, owner: {selector: tier=a}}, nodeSelector: {found: owner}}
- {name: namespace, match: {podSelector: needs=namespace, namespaceSelector: tier=a}, nodeSelector: {found: namespace}}
- {name: deployment, match: {podSelector: needs=deployment}, inheritFrom: {deployment: default/controller}}";

const FACTS: [&str; 3] = ["owner", "namespace", "deployment"];

/// podplacer behind a proxy to the API server. Its policy is a file, which a stall cannot hold up.
struct Rig<'a> {
    podplacer: Release<'a>,
    cluster: &'a Cluster,
    network: Proxy,
    files: Scratch,
}

impl<'a> Rig<'a> {
    fn start(cluster: &'a Cluster) -> Self {
        let podplacer = Release::install(cluster, "podplacer", "podplacer-system", &json!({}));
        let network = Proxy::to(cluster.address);
        let files = Scratch::new();
        let file = files.write("policy.yaml", policy(PLAIN));
        let kubeconfig = podplacer.kubeconfig_via(network.address);
        let replica = podplacer.spawn_replica(|arguments| {
            arguments.retain(|argument| !argument.starts_with("--watch-label-selector"));
            arguments.push(format!("--policy={}", file.display()));
            arguments.push(format!("--kubeconfig={}", kubeconfig.display()));
        });
        podplacer.wait_until_routed_to(&replica);
        podplacer.wait_until_called_for("required");
        Self { podplacer, cluster, network, files }
    }

    fn load(&self, rules: &str) {
        self.podplacer.change_policy(|| drop(self.files.write("policy.yaml", policy(rules))));
    }

    fn errors(&self, fact: &str) -> i64 {
        self.podplacer.count("lookups_total", &format!("resource={fact},result=error"))
    }

    /// A Pod with a new owner, so that no cached one can answer for it.
    fn pod_needing(&self, fact: &str, namespace: &str, owner: &str) -> Value {
        let owner = idle_job(self.cluster, namespace, &format!("{owner}-{fact}"), "tier=a");
        pod(namespace, "pod").owned_by(&owner).labelled(&format!("needs={fact}"))
    }

    /// podplacer's own 5xx must arrive, and not the API server's timeout.
    fn assert_fails_without_guessing(&self, fact: &str, owner: &str) {
        let errors = self.errors(fact);
        let refusal =
            self.cluster.api.dry_run(&self.pod_needing(fact, "required", owner)).refused();
        assert!(refusal.contains("an error on the server"), "{refusal}");
        assert!(self.errors(fact) > errors, "the failed {fact} look-up is not counted");

        let admitted = self.cluster.admits(&self.pod_needing(fact, "enabled", owner));
        assert_eq!(admitted.node_selector(), &Value::Null);

        let needing_nothing = self.cluster.admits(&pod("required", "pod"));
        assert_eq!(needing_nothing.node_selector(), &labels("policy=looking-up"));
    }

    fn assert_recovers(&self, fact: &str, owner: &str) {
        let pod = self.pod_needing(fact, "required", owner);
        wait_until("look-ups work again", || self.cluster.api.dry_run(&pod).is_success());
        assert_eq!(self.cluster.admits(&pod).node_selector(), &with_fact(fact));
    }
}

fn with_fact(fact: &str) -> Value {
    labels(&format!("policy=looking-up,found={fact}"))
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_missing_fact_is_never_guessed() {
    let cluster = Cluster::start();
    cluster.add_namespace("required", &format!("{REQUIRED},tier=a"));
    cluster.add_namespace("enabled", &format!("{ENABLED},tier=a"));
    let selector = json!({"nodeSelector": {"found": "deployment"}});
    cluster.api.create(&deployment("default", "controller").with_pod_spec(selector));
    let rig = Rig::start(&cluster);

    scenarios![
        while_the_api_server_hangs_new_caches_stay_empty(&rig),
        a_forbidden_look_up_fails_until_it_is_allowed(&rig),
        no_pod_sees_a_half_filled_cache_during_a_reload(&rig),
    ];
}

fn while_the_api_server_hangs_new_caches_stay_empty(rig: &Rig) {
    rig.network.stall();
    rig.load(LOOKING_UP);
    in_parallel(FACTS.len(), |index| {
        rig.assert_fails_without_guessing(FACTS[index], "stalled");
    });

    let gave_up = |line: &Value| line.text("/error").starts_with("cannot list: no answer");
    rig.podplacer.replica().wait_for_log(gave_up);

    rig.network.resume();
    for fact in FACTS {
        rig.assert_recovers(fact, "resumed");
    }
}

fn a_forbidden_look_up_fails_until_it_is_allowed(rig: &Rig) {
    let api = &rig.cluster.api;
    rig.load(PLAIN);
    let role = rig.podplacer.object("ClusterRole");
    let mut rules = role.items("/rules").to_vec();
    rules.retain(|rule| rule["apiGroups"][0] == "admissionregistration.k8s.io");
    api.patch(&role.path(), &json!({"rules": rules}));
    let may_get_jobs = json!({"spec": {
        "user": "system:serviceaccount:podplacer-system:podplacer",
        "resourceAttributes": {"verb": "get", "group": "batch", "resource": "jobs"},
    }});
    wait_until("the permissions are gone", || {
        let review = api.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &may_get_jobs);
        review.accepted()["status"]["allowed"] == false
    });

    rig.load(LOOKING_UP);
    for fact in FACTS {
        rig.assert_fails_without_guessing(fact, "forbidden");
    }
    assert_eq!(rig.podplacer.replica().metrics().get("watch_healthy", "watch=namespaces"), Some(0));

    api.patch(&role.path(), &json!({"rules": role["rules"]}));
    for fact in FACTS {
        rig.assert_recovers(fact, "allowed");
    }
}

fn no_pod_sees_a_half_filled_cache_during_a_reload(rig: &Rig) {
    let namespaces = 100;
    let namespace = |index: usize| format!("team-{}", index % namespaces);
    in_parallel(namespaces, |index| {
        rig.cluster.add_namespace(&namespace(index), &format!("{REQUIRED},tier=a"));
    });
    rig.load(PLAIN);

    let reloaded = AtomicBool::new(false);
    let create_pods = |fact: &str| {
        let mut seen_after = 0;
        for index in 0..20_000 {
            let is_after = reloaded.load(Ordering::SeqCst);
            let pod = pod(&namespace(index), "pod").labelled(&format!("needs={fact}"));
            let pod = rig.cluster.admits(&pod);
            if is_after || pod.node_selector() != &labels("policy=plain") {
                assert_eq!(pod.node_selector(), &with_fact(fact));
            }
            seen_after += usize::from(is_after);
            if seen_after == namespaces {
                return;
            }
        }
        panic!("the reload never came");
    };
    std::thread::scope(|scope| {
        scope.spawn(|| create_pods("namespace"));
        scope.spawn(|| create_pods("deployment"));
        rig.load(LOOKING_UP);
        reloaded.store(true, Ordering::SeqCst);
    });
}
