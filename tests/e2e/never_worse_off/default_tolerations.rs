//! An API server whose default tolerations are not of 300 s.

use serde_json::json;

use super::{NAMESPACE, Rig, pod_with, unwarned};
use crate::support::{Cluster, Object, Release, pod, policy, yaml};

/// podplacer's commands spell them as the API server does.
pub const FLAGS: [&str; 2] =
    ["--default-not-ready-toleration-seconds=60", "--default-unreachable-toleration-seconds=90"];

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
    let seconds: Vec<_> =
        placed.tolerations().iter().map(|toleration| &toleration["tolerationSeconds"]).collect();
    assert_eq!(seconds, [900, 900]);

    // A command learns the seconds too. Told others, it takes the defaults for the Pod's own choice.
    let wrong = "--default-not-ready-toleration-seconds=300";
    let outcome = |pod: &str, flags: &str| {
        let report = rig.run(&format!("explain pod/{pod} -n {NAMESPACE} -o json {flags}")).json();
        report.text("/workloads/0/outcome").to_owned()
    };
    assert_eq!([outcome("before", ""), outcome("before", wrong)], ["patched", "denied"]);

    rig.api.delete(&before.path());
    let report = rig.run("drift -o json").exits(0).json();
    assert_eq!([&report["podsChecked"], &report["podsDrifted"]], [1, 0]);
    let report = rig.run(&format!("drift -o json {wrong}")).exits(1).json();
    assert!(report["groups"][0]["denial"].is_string());
}

#[test]
#[ignore = "needs a control plane: make test"]
fn a_value_overrides_what_is_learnt_and_podplacers_own_toleration_teaches_nothing() {
    let cluster = Cluster::start_with(&FLAGS);
    let lasting = |taint, seconds| {
        let rest = "operator: Exists, effect: NoExecute";
        format!("{{key: node.kubernetes.io/{taint}, {rest}, tolerationSeconds: {seconds}}}")
    };
    let tolerations = [lasting("not-ready", 900), lasting("unreachable", 900)].join(", ");
    let values = json!({
        "policy": policy(&format!("- {{name: r, onConflict: deny, tolerations: [{tolerations}]}}")),
        "defaultTolerationSeconds": {"notReady": 10},
        "tolerations": [yaml(&lasting("unreachable", 20))],
    });
    let _release = Release::running(&cluster, &values);
    for (not_ready, unreachable, are_defaults) in
        [(10, 300, true), (60, 300, false), (10, 20, false)]
    {
        let own = [lasting("not-ready", not_ready), lasting("unreachable", unreachable)].join(", ");
        let pod = pod("probe", "p").with_pod_spec(yaml(&format!("tolerations: [{own}]")));
        assert_eq!(cluster.api.dry_run(&pod).is_success(), are_defaults, "{own}");
    }
}
