//! Runs this build on a release's written files, and keeps what it stores and offers.
//!
//! The result is in `target/tmp/released/VERSION`, in the form that a release commits.

use std::{fs, path::Path};

use serde_json::{Value, json};

use super::{HOME, Released, SECRET, cluster, install, lists, secret};
use crate::support::{
    Cluster, Object, Ran, Release, binary, deployment, eventually, pod, policy, stdout_of,
};

/// Under it the Job's Pod is refused, and the bare Pod belongs on another node.
const PROPOSED_RULES: &str = "
- {name: moved, nodeSelector: {pool: moved}, onConflict: override}
- {name: refused, match: {owner: {kind: Job}}, nodeSelector: {pool: none}, onConflict: deny}";

pub fn run(released: &Released) -> Released {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("released").join(released.version());
    // An earlier run may have left one.
    let _ = fs::remove_dir_all(&folder);
    let current = Released(folder);
    let cluster = cluster();
    cluster.add_node("builds", "pool=builds,disk=ssd,zone=a", &["dedicated=builds:NoSchedule"]);
    cluster.add_node("general", "", &[]);
    let podplacer = install(&cluster);
    podplacer.apply_policy("pools", &released.text("written/policy.yaml"));
    let workloads = released.path("written/workloads.yaml");
    stdout_of(cluster.kubectl(&["apply", "--filename"]).arg(workloads));

    for (name, object) in stored_objects(&podplacer, released) {
        write(&current, &format!("stored/{name}.json"), &format!("{object:#}\n"));
    }
    let mut export = binary();
    export.args(["export", "--no-rules", "policy.yaml"]).current_dir(released.path("written"));
    write(&current, "stored/reservations.yaml", &stdout_of(&mut export));
    let lists = [
        ("commands", lists::commands()),
        ("values", lists::chart_values()),
        ("metrics", lists::metrics(&podplacer.replica().metrics())),
        ("status", lists::json_fields(&[status(&cluster)])),
        ("explain", lists::json_fields(&explanations(&cluster, released))),
        ("drift", lists::json_fields(&[drift(&cluster)])),
        ("check", lists::json_fields(&[offline(released, "check")])),
        ("test", lists::json_fields(&[offline(released, "test")])),
    ];
    for (name, lines) in lists {
        let text: String = lines.into_iter().map(|line| line + "\n").collect();
        write(&current, &format!("offered/{name}.txt"), &text);
    }
    current
}

fn write(release: &Released, file: &str, text: &str) {
    let path = release.path(file);
    fs::create_dir_all(path.parent().expect("it is in a folder")).expect("a folder in target");
    fs::write(path, text).expect("a file in target");
}

fn stored_objects(podplacer: &Release, released: &Released) -> [(&'static str, Value); 6] {
    let cluster = podplacer.cluster;
    let [job, bare] = released.manifests().map(|manifest| cluster.api.get(&manifest.path()));
    let job_pod = eventually("the Job has a Pod", || cluster.pods_of(&job).pop());
    let config_maps = format!("/api/v1/namespaces/{HOME}/configmaps");
    let copy = eventually("the last good version is stored", || {
        let mut all = cluster.api.list(&config_maps).into_iter();
        all.find(|copy| copy.text("/metadata/ownerReferences/0/name") == "pools")
    });
    let objects = [
        ("job", job),
        ("job-pod", cluster.api.get(&pod("ci", job_pod.name()).path())),
        ("bare-pod", bare),
        ("policy", cluster.api.get(&format!("{config_maps}/pools"))),
        ("last-good", cluster.api.get(&format!("{config_maps}/{}", copy.name()))),
        ("secret", secret::layout_of(&cluster.api.get(SECRET))),
    ];
    // Kubernetes writes these two afresh when an object is put back.
    let unkept = json!({"metadata": {"managedFields": null}, "status": null});
    objects.map(|(name, object)| (name, object.with(unkept.clone())))
}

/// Each field has a value in at least one of these.
fn explanations(cluster: &Cluster, released: &Released) -> [Value; 3] {
    let binding = json!({"metadata": {"name": "bare"}, "target": {"name": "builds"}});
    cluster.api.post("/api/v1/namespaces/ci/pods/bare/binding", &binding).accepted();
    let files = [
        ("policy.yaml", released.text("written/policy.yaml")),
        ("workloads.yaml", released.text("written/workloads.yaml")),
    ];
    [
        Ran::with_files("explain -o json --policy policy.yaml -f workloads.yaml", &files).exits(0),
        ask(cluster, "explain -o json -n ci pod/bare").exits(0),
        ask(cluster, "explain -o json -n ci job/build --policy proposed.yaml").exits(1),
    ]
    .map(|ran| ran.json())
}

fn status(cluster: &Cluster) -> Value {
    eventually("podplacer is healthy", || {
        let ran = ask(cluster, "status -o json --usage");
        (ran.status == 0).then(|| ran.json())
    })
}

fn drift(cluster: &Cluster) -> Value {
    // Only a workload that can safely be restarted gets a command.
    cluster.add_node("moved", "pool=moved", &[]);
    cluster.api.create(&deployment("ci", "web"));
    let is_of_web = |pod: &Value| pod.name().starts_with("web-");
    eventually("the Deployment has a Pod", || cluster.pods_in("ci").into_iter().find(is_of_web));
    ask(cluster, "drift -o json --policy proposed.yaml").exits(1).json()
}

fn offline(released: &Released, command: &str) -> Value {
    Ran::from(binary().args([command, "-o", "json"]).arg(released.path("written"))).exits(0).json()
}

fn ask(cluster: &Cluster, line: &str) -> Ran {
    cluster.files.write("proposed.yaml", policy(PROPOSED_RULES));
    let mut command = binary();
    command.args(line.split(' ')).env("KUBECONFIG", &cluster.kubeconfig);
    Ran::from(command.current_dir(cluster.files.path()))
}
