//! Trying a reservation before it is enforced.

use serde_json::json;

use super::{POOLS, claiming, run, wait_for_admission};
use crate::support::{Object, Release, code_block_under, pod, yaml};

pub fn finds_what_an_audited_reservation_would_refuse(release: &Release) {
    let cluster = release.cluster;
    cluster.add_namespace("audited", "team=shop");
    release.delete_policy("pools");
    wait_for_admission(cluster, &claiming("audited", "bank"));
    cluster.api.create(&pod("audited", "innocent"));
    cluster.api.create(&claiming("audited", "gpu").named("hopeful"));
    cluster.api.create(&pod("audited", "squatter").with_pod_spec(json!({"nodeName": "bank-1"})));

    let audit = format!("{POOLS}    mode: audit");
    let drift =
        "drift --policy policy.yaml --namespace-selector kubernetes.io/metadata.name=audited";
    let report = run(cluster, &format!("{drift} -o json"), &audit).exits(1).json();
    let documented =
        yaml(&code_block_under("docs/commands/drift.md", "JSON of reservations", "json"));
    assert_eq!(report["reservations"], documented["reservations"]);
    let text = run(cluster, drift, &audit).exits(1).stdout;
    for line in [
        "! a new Pod would be refused: reservation pools: namespace audited may not have",
        "squatter is on bank-1, which is reserved by dedicated=bank",
        "Reservations: of 3 Pods, 1 would be refused, and 1 on nodes that are not theirs.",
    ] {
        assert!(text.contains(line), "{text}");
    }
    run(cluster, drift, &audit.replace("monitoring", "audited")).exits(0);

    let check = |policy: &str| run(cluster, "check --cluster policy.yaml", policy).exits(0);
    assert_eq!(check(&format!("{POOLS}    acceptRefusals: audited")).stderr, "");
    assert_eq!(
        check(&format!("{POOLS}    acceptRefusals: audited").replace("dedicated", "dedicted"))
            .warnings(),
        ["reservation `pools` reserves nothing: no node has the taint `dedicted`"]
    );
}
