//! An API server whose default tolerations are not of 300 s.

use serde_json::{Value, json};

use super::{NAMESPACE, Rig, pod_with, unwarned};
use crate::support::Object;

/// podplacer's commands spell them as the API server does.
pub const FLAGS: [&str; 2] =
    ["--default-not-ready-toleration-seconds=60", "--default-unreachable-toleration-seconds=90"];

pub fn chart_values() -> Value {
    json!({"defaultTolerationSeconds": {"notReady": 60, "unreachable": 90}})
}

pub fn run(rig: &Rig) {
    let lasting = |taint| {
        format!(
            "{{key: node.kubernetes.io/{taint}, operator: Exists, effect: NoExecute, tolerationSeconds: 900}}"
        )
    };
    let before = rig.api.create(&pod_with("{}").named("before"));
    rig.load_rule(
        "deny",
        &format!("tolerations: [{}, {}]", lasting("not-ready"), lasting("unreachable")),
    );
    let placed = unwarned(rig.api.try_create(&pod_with("{}").named("placed")));
    let seconds: Vec<_> = placed.tolerations().iter().map(|it| &it["tolerationSeconds"]).collect();
    assert_eq!(seconds, [900, 900]);

    // Without the flags, a command takes the defaults for the Pod's own choice.
    let flags = FLAGS.join(" ");
    let outcome = |pod: &str, flags: &str| {
        let report = rig.run(&format!("explain pod/{pod} -n {NAMESPACE} -o json {flags}")).json();
        report.text("/workloads/0/outcome").to_owned()
    };
    assert_eq!([outcome("before", &flags), outcome("before", "")], ["patched", "denied"]);

    rig.api.delete(&before.path());
    let report = rig.run(&format!("drift -o json {flags}")).exits(0).json();
    assert_eq!([&report["podsChecked"], &report["podsDrifted"]], [1, 0]);
    assert!(rig.run("drift -o json").exits(1).json()["groups"][0]["denial"].is_string());
}
