//! Kinds with several pod templates, and the owners that their Pods will have.

use serde_json::{Value, json};

use super::{assert_shows, explain, stream, text};
use crate::support::{Object, yaml};

fn template(image: &str) -> Value {
    json!({"spec": {"containers": [{"name": "main", "image": image}]}})
}

fn object(api_version: &str, kind: &str, spec: &Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "spec": spec}).named("learn")
}

fn ray_cluster_spec() -> Value {
    let group = |name| json!({"groupName": name, "template": template(name)});
    json!({"headGroupSpec": {"template": template("head")}, "workerGroupSpecs": [group("cpu"), group("gpu")]})
}

fn ray_job() -> Value {
    let spec =
        json!({"rayClusterSpec": ray_cluster_spec(), "submitterPodTemplate": template("submit")});
    object("ray.io/v1", "RayJob", &spec)
}

fn job_set() -> Value {
    let part = |name| {
        let job =
            json!({"metadata": {"labels": {"of": name}}, "spec": {"template": template(name)}});
        json!({"name": name, "template": job})
    };
    object(
        "jobset.x-k8s.io/v1alpha2",
        "JobSet",
        &json!({"replicatedJobs": [part("load"), part("fit")]}),
    )
}

/// One field of each workload's report, under one rule with this `match`.
fn each(matcher: &str, object: &Value, pointer: &str) -> Value {
    let rules = format!("[{{name: a, match: {{{matcher}}}, nodeSelector: {{pool: a}}}}]");
    let all = explain(&rules, object.to_string(), &["-ojson"]).exits(0).json();
    all.items("/workloads").iter().map(|report| report.pointer(pointer).cloned()).collect()
}

#[test]
fn each_template_is_named_judged_and_placed_by_itself() {
    let cluster = object("ray.io/v1", "RayCluster", &ray_cluster_spec());
    let names = [
        "spec.headGroupSpec.template",
        "spec.workerGroupSpecs[cpu].template",
        "spec.workerGroupSpecs[gpu].template",
    ];
    assert_eq!(each("image: gpu", &cluster, "/template"), json!(names));
    let title = "RayCluster default/learn, spec.workerGroupSpecs[gpu].template";
    assert_shows(
        &text("[]", std::slice::from_ref(&cluster)),
        &[title, "", "Owners", "RayCluster/learn"],
    );

    let rules = "[{name: a, match: {component: worker}, nodeSelector: {pool: $(shard)}}]";
    let printed = explain(rules, stream(&[cluster]), &["-oyaml"]).exits(0).stdout;
    let placed = yaml(&printed);
    assert_eq!(placed["spec"]["headGroupSpec"]["template"], template("head"));
    let groups = placed.items("/spec/workerGroupSpecs").iter();
    let pools: Vec<_> =
        groups.map(|group| group.text("/template/spec/nodeSelector/pool")).collect();
    assert_eq!(pools, ["cpu", "gpu"]);
    assert_eq!(explain(rules, &printed, &["-oyaml"]).stdout, printed);
}

#[test]
fn an_item_without_a_name_of_its_own_goes_by_its_index() {
    let task = |name: Value| json!({"name": name, "pod": template("x")});
    let spec = json!({
        "tasks": [task("twin".into()), task("twin".into()), task(Value::Null), task("a/b~c".into())],
        "a/b": {"templates": [[template("x")]]},
        "nodeSets": [{"podTemplate": {"spec": {"hostNetwork": false}}}],
    });
    let farm = object("acme.example/v1", "Farm", &spec);
    let names = [
        "spec.tasks[0].pod",
        "spec.tasks[1].pod",
        "spec.tasks[2].pod",
        "spec.tasks[a/b~c].pod",
        "spec.a/b.templates[0][0]",
        "spec.nodeSets[0].podTemplate",
    ];
    assert_eq!(each("", &farm, "/template"), json!(names));
    let printed = explain("[{name: a, schedulerName: s}]", farm.to_string(), &["-oyaml"]).stdout;
    assert_eq!(printed.matches("schedulerName: s").count(), names.len(), "{printed}");
}

#[test]
fn rules_see_what_the_controller_will_give_each_pod() {
    let service = json!({"rayClusterConfig": ray_cluster_spec()});
    let service = object("ray.io/v1", "RayService", &service);
    for (object, matcher, applies) in [
        (&ray_job(), "owner: {kind: RayCluster, name: learn-*}", &[true, true, true, false][..]),
        (&ray_job(), "owner: {kind: RayJob}", &[false, false, false, true]),
        (&ray_job(), "controller: ray, component: head", &[true, false, false, false]),
        (&ray_job(), "name: learn-*-gpu-worker-", &[false, false, true, false]),
        (&service, "owner: {kind: RayService}", &[false, false, false]),
        (&service, "controller: ray, shard: cpu", &[false, true, false]),
        (&job_set(), "controller: jobset, run: learn, shard: fit", &[false, true]),
        (&job_set(), "owner: {kind: JobSet, name: learn}", &[true, true]),
        (&job_set(), "owner: {kind: Job, name: learn-load-0, selector: of=load}", &[true, false]),
        (&job_set(), "name: learn-fit-0-0-, podSelector: job-name=learn-fit-0", &[false, true]),
    ] {
        assert_eq!(each(matcher, object, "/rules/0/applies"), json!(applies), "{matcher}");
    }
}

#[test]
fn an_owner_chain_that_is_a_guess_or_a_surprise_says_so() {
    let farm = object("acme.example/v1", "Farm", &json!({"template": template("x")}));
    assert_eq!(each("", &farm, "/owners"), yaml("[{chain: [Farm/learn], guessed: true}]"));
    let shown = "Farm/learn a guess: this kind's controller is not known";
    assert_shows(&text("[]", std::slice::from_ref(&farm)), &["Owners", shown]);
    let by_owner = "owner: {kind: Farm}";
    assert!(
        each(by_owner, &farm, "/warnings/0").text("/0").starts_with("the owner chain is a guess")
    );
    assert_eq!(each("", &farm, "/warnings"), json!([[]]), "no rule looks at owners");

    let surprise = "its Pods belong to RayCluster/learn-?????, so `owner` does not see the RayJob";
    assert_eq!(
        each(by_owner, &ray_job(), "/warnings/0"),
        json!([surprise, surprise, surprise, null])
    );
    assert_eq!(each(by_owner, &job_set(), "/warnings"), json!([[], []]));
    let known = yaml("{chain: [Job/learn-load-0, JobSet/learn], guessed: false}");
    assert_eq!(each("", &job_set(), "/owners")[0], known);
}

#[test]
fn one_denied_template_is_a_finding() {
    let rules = "[{name: a, match: {shard: fit}, schedulerName: s, onConflict: deny}]";
    let mut job_set = job_set();
    job_set["spec"]["replicatedJobs"][1]["template"]["spec"]["template"]["spec"]["schedulerName"] =
        "own".into();
    let ran = explain(rules, job_set.to_string(), &["-oyaml"]).exits(1);
    assert!(ran.stderr.contains("replicatedJobs[fit].template.spec.template: denied"), "{ran:?}");
}

#[test]
fn a_schemas_default_is_no_template() {
    let schema =
        json!({"openAPIV3Schema": {"properties": {"podTemplate": {"default": template("x")}}}});
    let spec = json!({"versions": [{"name": "v1", "schema": schema}]});
    let definition = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &spec);
    let ran = explain("[{name: a, schedulerName: s}]", definition.to_string(), &["-oyaml"]);
    assert_eq!(yaml(&ran.exits(0).stdout), definition);
}

#[test]
fn what_only_looks_like_a_template_is_named_and_left_as_it_is() {
    for odd in ["spec: {tolerations: $(params.all)}", "metadata: $(params.all)"] {
        let steps = json!({"steps": [template("x").with(yaml(odd)), template("x")]});
        let pipe = object("acme.example/v1", "Pipe", &steps);
        let ran = explain("[{name: a, schedulerName: s}]", pipe.to_string(), &["-oyaml"]).exits(0);
        let [warning] = ran.warnings()[..] else { panic!("{ran:?}") };
        assert!(warning.contains("Pipe/learn") && warning.contains("spec.steps[0] is not judged"));
        let placed = &yaml(&ran.stdout)["spec"]["steps"];
        assert_eq!((&placed[0], placed.text("/1/spec/schedulerName")), (&steps["steps"][0], "s"));
    }
}
