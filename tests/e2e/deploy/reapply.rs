//! Applying a placed Job or bare Pod again works, and a real edit is still the API server's to judge.

use std::process::Command;

use serde_json::{Value, json};

use super::{list_of, wait_for_pool};
use crate::support::{
    Cluster, Object, REQUIRED, Ran, Release, eventually, job, pod, required_affinity, scenarios,
    stdout_of, wait_until,
};

#[derive(Clone, Copy)]
struct Applier {
    program: &'static str,
    server_side: bool,
    /// Each works in a namespace of its own.
    namespace: &'static str,
}

const APPLIERS: [Applier; 3] = [
    Applier { program: "kubectl", server_side: false, namespace: "kubectl-client-side" },
    Applier { program: "kubectl", server_side: true, namespace: "kubectl-server-side" },
    Applier { program: "helm", server_side: false, namespace: "helm-client-side" },
];

impl Applier {
    fn command(self, cluster: &Cluster, objects: &[Value]) -> Command {
        let chart =
            cluster.files.write("app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
        let manifest = cluster.files.write("app/templates/all.yaml", list_of(objects));
        let mut command = if self.program == "helm" {
            let mut helm = cluster.helm(&["upgrade", "--install", "app"]);
            helm.arg(chart.with_file_name(""));
            helm
        } else {
            let mut kubectl = cluster.kubectl(&["apply", "--filename"]);
            kubectl.arg(manifest);
            kubectl
        };
        command.args(["--namespace", self.namespace]);
        // Helm 3 applies client-side, and has no flag for it.
        let is_helm_3 = || stdout_of(&mut cluster.helm(&["version", "--short"])).starts_with("v3");
        if self.server_side || self.program != "helm" || !is_helm_3() {
            command.arg(format!("--server-side={}", self.server_side));
        }
        command
    }

    /// A Job, a suspended Job and a bare Pod for each way in which a manifest can have the fields,
    /// or lack them.
    fn manifests(self) -> Vec<Value> {
        let cells = json!({
            "neither": {},
            "own-selector": {"nodeSelector": {"disk": "ssd"}},
            "overridden-selector": {"nodeSelector": {"pool": "own"}},
            "empty-selector": {"nodeSelector": {}},
            "null-selector": {"nodeSelector": null},
            "own-tolerations": {"tolerations": [{"key": "own", "operator": "Exists"}]},
            "empty-tolerations": {"tolerations": []},
            "null-tolerations": {"tolerations": null},
            "own-affinity": {"affinity": required_affinity(&["{key: rack, operator: Exists}"])},
        });
        let mut manifests = Vec::new();
        for (name, fields) in cells.as_object().expect("a map") {
            let suspended = job(self.namespace, &format!("suspended-{name}"));
            for (mut workload, spec) in [
                (job(self.namespace, name), "/spec/template/spec"),
                (suspended.with(json!({"spec": {"suspend": true}})), "/spec/template/spec"),
                (pod(self.namespace, name), "/spec"),
            ] {
                // A merge patch would drop the nulls.
                let spec =
                    workload.pointer_mut(spec).and_then(Value::as_object_mut).expect("a Pod spec");
                spec.extend(fields.as_object().expect("a map").clone());
                manifests.push(workload);
            }
        }
        manifests
    }

    /// What is stored of each manifest that podplacer had a hand in.
    fn placements(self, cluster: &Cluster) -> Vec<Value> {
        let placement = |manifest: &Value| {
            let stored = cluster.api.get(&manifest.path());
            let record = &stored.template()["metadata"]["annotations"]["podplacer.io/applied"];
            json!([stored.path(), stored["spec"], stored.applied_rules(), record])
        };
        self.manifests().iter().map(placement).collect()
    }

    /// The new label makes sure of an UPDATE, where a client would otherwise see nothing to send.
    fn applies_again(self, cluster: &Cluster, round: &str) {
        let before = self.placements(cluster);
        let labelled = self
            .manifests()
            .into_iter()
            .map(|manifest| manifest.labelled(&format!("round={round}")));
        for manifests in [self.manifests(), labelled.collect()] {
            stdout_of(&mut self.command(cluster, &manifests));
        }
        for (after, before) in self.placements(cluster).iter().zip(&before) {
            assert_eq!(after, before);
        }
    }

    fn cannot_edit_what_is_immutable(self, cluster: &Cluster) {
        let before = self.placements(cluster);
        let edits = json!({
            "neither": {"nodeSelector": {"pool": "edited"}},
            "own-selector": {"nodeSelector": {"disk": "edited"}},
            "overridden-selector": {"nodeSelector": {"pool": "edited"}},
            "empty-selector": {"nodeSelector": {"new": "edited"}},
            "own-tolerations": {"tolerations": [{"key": "edited", "operator": "Exists"}]},
            "own-affinity": {"affinity": required_affinity(&["{key: edited, operator: Exists}"])},
        });
        for kind in ["Job", "Pod"] {
            let mut manifests = self.manifests();
            for manifest in manifests.iter_mut().filter(|manifest| manifest["kind"] == kind) {
                if let Some(edit) = edits.get(manifest.name()) {
                    *manifest = manifest.clone().with_pod_spec(edit.clone());
                }
            }
            let error =
                Ran::from(&mut self.command(cluster, &manifests)).exits(1).stderr.replace('\\', "");
            for name in edits.as_object().expect("a map").keys() {
                let kind = if kind == "Job" { "Job.batch" } else { kind };
                assert!(
                    error.contains(&format!("{kind} \"{name}\" is invalid")),
                    "{}: {kind} {name}: {error}",
                    self.namespace
                );
            }
        }
        assert_eq!(self.placements(cluster), before);
    }
}

fn policy(pool: &str) -> String {
    let rule = json!({
        "name": pool,
        "onConflict": "override",
        "nodeSelector": {"pool": pool},
        "schedulerName": pool,
        "affinity": required_affinity(&[&format!("{{key: {pool}, operator: Exists}}")]),
        "tolerations": [
            {"key": "dedicated", "value": pool, "effect": "NoSchedule"},
            // On a Pod this replaces the toleration that Kubernetes gives it.
            {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 30},
        ],
    });
    json!({"version": 1, "rules": [rule]}).to_string()
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_placed_workload_can_be_applied_again() {
    let cluster = Cluster::start();
    let release = Release::running(&cluster, &json!({}));
    place_under_the_old_policy(&release, &APPLIERS);
    let suspended = job("probe", "suspended").with(json!({"spec": {"suspend": true}}));
    assert_eq!(cluster.api.apply(&suspended).node_selector()["pool"], "old");

    scenarios![
        apply_again_under_a_new_policy(&release, &APPLIERS),
        what_is_mutable_can_be_edited(&cluster),
        a_queue_adds_its_flavor_and_takes_it_away_again(&cluster),
        a_suspended_job_is_its_owners_to_edit(&cluster, &suspended),
        opting_out_does_not_break_it(&cluster),
        uninstalling_breaks_it_as_documented(&release),
    ];
}

#[test]
#[ignore = "needs a control plane: make test"]
fn helm_4_can_apply_it_again_server_side() {
    let cluster = Cluster::start();
    let release = Release::running(&cluster, &json!({}));
    let helm = [Applier { program: "helm", server_side: true, namespace: "helm-server-side" }];
    place_under_the_old_policy(&release, &helm);
    apply_again_under_a_new_policy(&release, &helm);
}

/// `docs/security.md` says so.
#[test]
#[ignore = "needs a control plane: make test"]
fn an_edit_is_not_held_to_a_deny_rule() {
    let cluster = Cluster::start();
    let release = Release::running(&cluster, &json!({}));
    let rule = json!({"name": "no-gpu", "match": {"nodeSelector": "pool=gpu"}, "nodeSelector": {"pool": "general"}, "onConflict": "deny"});
    release.apply_policy("guard", &json!({"version": 1, "rules": [rule]}).to_string());
    let gpu = json!({"nodeSelector": {"pool": "gpu"}});
    let assert_denied = |workload: &Value| {
        let refusal = cluster.api.dry_run(workload).refused();
        assert!(refusal.contains("rule no-gpu insists"), "{refusal}");
    };

    let gated = pod("probe", "gated").with_pod_spec(json!({"schedulingGates": [{"name": "a"}]}));
    let suspended = job("probe", "suspended").with(json!({"spec": {"suspend": true}}));
    let [_, edited_job] = [gated, suspended].map(|manifest| {
        let edit = manifest.clone().with_pod_spec(gpu.clone());
        assert_denied(&edit);
        cluster.api.apply(&manifest);
        let edited = cluster.api.apply(&edit);
        assert_eq!(edited.node_selector(), &gpu["nodeSelector"]);
        edited
    });
    assert_denied(&pod("probe", "of-the-job").with(edited_job.template().clone()));
}

fn place_under_the_old_policy(release: &Release, appliers: &[Applier]) {
    let cluster = release.cluster;
    release.apply_policy("pools", &policy("old"));
    for applier in appliers {
        cluster.add_namespace(applier.namespace, REQUIRED);
        stdout_of(&mut applier.command(cluster, &applier.manifests()));
        for manifest in applier.manifests() {
            assert_eq!(cluster.api.get(&manifest.path()).node_selector()["pool"], "old");
        }
        applier.applies_again(cluster, "same-policy");
    }
}

fn apply_again_under_a_new_policy(release: &Release, appliers: &[Applier]) {
    release.apply_policy("pools", &policy("new"));
    for applier in appliers {
        applier.applies_again(release.cluster, "new-policy");
        applier.cannot_edit_what_is_immutable(release.cluster);
    }
    assert!(release.count("decisions_total", "outcome=restored") > 0);
}

fn what_is_mutable_can_be_edited(cluster: &Cluster) {
    let manifest = pod("probe", "bare");
    let created = cluster.api.apply(&manifest);
    let extra = json!({"key": "extra", "operator": "Exists"});
    let edit = json!({"containers": [{"name": "main", "image": "registry.example/next"}], "tolerations": [extra]});
    let edited = cluster.api.apply(&manifest.with_pod_spec(edit.clone()));
    assert_eq!(edited.text("/spec/containers/0/image"), "registry.example/next");
    let kept = |toleration| edited.tolerations().contains(toleration);
    assert!(kept(&extra) && created.tolerations().iter().all(kept), "{edited}");

    // In a Job, the same is not.
    let manifest = job("probe", "running");
    cluster.api.apply(&manifest);
    let refusal = cluster.api.try_apply(&manifest.with_pod_spec(edit)).refused();
    assert!(refusal.contains("field is immutable"), "{refusal}");
}

fn a_queue_adds_its_flavor_and_takes_it_away_again(cluster: &Cluster) {
    let queued =
        cluster.api.create(&job("probe", "queued").with(json!({"spec": {"suspend": true}})));
    let edit = |flavor: Value, tolerations: &[Value]| {
        let spec = json!({"nodeSelector": {"flavor": flavor}, "tolerations": tolerations});
        let reply =
            cluster.api.try_patch(&queued.path(), &json!({"spec": {"template": {"spec": spec}}}));
        assert!(reply.warnings.is_empty(), "{:?}", reply.warnings);
        reply.accepted()
    };
    let tolerations = [queued.tolerations(), &[json!({"key": "spot"})]].concat();
    let admitted = edit("spot".into(), &tolerations);
    assert_eq!(admitted.node_selector(), &json!({"flavor": "spot", "pool": "new"}));
    assert_eq!(admitted.tolerations(), tolerations);
    assert_eq!(edit(Value::Null, queued.tolerations())["spec"], queued["spec"]);
}

/// A queue manager such as Kueue rewrites a suspended Job's selector, then starts it.
fn a_suspended_job_is_its_owners_to_edit(cluster: &Cluster, manifest: &Value) {
    let manifest = manifest.clone().with_pod_spec(json!({"nodeSelector": {"flavor": "spot"}}));
    let reply = cluster.api.try_apply(&manifest);
    assert!(reply.warnings.concat().contains("a queue will not see them"), "{:?}", reply.warnings);
    assert_eq!(reply.accepted().node_selector(), &json!({"flavor": "spot"}));

    let manifest = manifest.with(json!({"spec": {"suspend": false}}));
    let started = cluster.api.apply(&manifest);
    let pod = eventually("the Job has a Pod", || cluster.pods_of(&started).pop());
    assert_eq!(pod.node_selector(), &json!({"flavor": "spot", "pool": "new"}));
    assert!(pod.tolerations().iter().all(|toleration| toleration["value"] != "old"), "{pod}");

    wait_until("the Job has started", || {
        cluster.api.get(&started.path())["status"]["startTime"].is_string()
    });
    assert_eq!(cluster.api.apply(&manifest.labelled("again=true"))["spec"], started["spec"]);
}

fn opting_out_does_not_break_it(cluster: &Cluster) {
    let applier = APPLIERS[1];
    cluster.add_namespace(applier.namespace, "podplacer.io/placement=disabled");
    wait_for_pool(cluster, applier.namespace, "");
    applier.applies_again(cluster, "opted-out");

    // Without the label, only Jobs can be applied again.
    cluster.add_namespace(applier.namespace, "");
    let manifests = applier.manifests().into_iter().map(|manifest| manifest.labelled("round=last"));
    let (jobs, pods): (Vec<_>, Vec<_>) = manifests.partition(|manifest| manifest["kind"] == "Job");
    wait_until("podplacer is no longer asked about the Pods", || {
        let ran = Ran::from(&mut applier.command(cluster, &pods));
        ran.stderr.contains("pod updates may not change fields")
    });
    stdout_of(&mut applier.command(cluster, &jobs));
}

fn uninstalling_breaks_it_as_documented(release: &Release) {
    let api = &release.cluster.api;
    let manifest = job("probe", "outlives").with_pod_spec(json!({"nodeSelector": {"disk": "ssd"}}));
    api.apply(&manifest);
    release.uninstall();
    let refusal = eventually("the API server no longer calls podplacer", || {
        let reply = api.try_apply(&manifest);
        (!reply.is_success()).then(|| reply.refused())
    });
    assert!(refusal.contains("field is immutable"), "{refusal}");

    api.delete(&manifest.path());
    wait_until("it can be applied anew", || api.try_apply(&manifest).is_success());
}
