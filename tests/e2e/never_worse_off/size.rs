//! A patch never takes a Pod past what etcd stores. A dry run does not reach etcd, so these Pods
//! are really created.

use serde_json::{Value, json};

use super::{NAMESPACE, Rig, pod_with, warned};
use crate::support::{Object, required_affinity, scenarios};

pub fn run(rig: &Rig) {
    let terms: Vec<_> =
        (0..16).map(|n| format!("{{key: zone, operator: In, values: [z{n}]}}")).collect();
    let affinity = required_affinity(&terms.iter().map(String::as_str).collect::<Vec<_>>());
    rig.load_rule("keep", &format!("nodeSelector: {{pool: web}}, affinity: {affinity}"));
    scenarios![
        an_affinity_that_would_outgrow_etcd_is_left_out(rig),
        a_pod_that_only_just_fits_still_does(rig),
    ];
}

fn an_affinity_that_would_outgrow_etcd_is_left_out(rig: &Rig) {
    let values: Vec<_> = (0..3000).map(|n| format!("node-{n:058}")).collect();
    let own = required_affinity(&[
        &json!({"key": "rack", "operator": "In", "values": values}).to_string()
    ]);
    let pod = pod_with("{}").named("wide").with_pod_spec(json!({"affinity": own}));
    let placed = warned(rig.api.try_create(&pod), "too large to store");
    assert_eq!(placed.node_selector()["pool"], "web");
    assert!(placed["spec"]["affinity"] == own, "its affinity has changed");
}

fn a_pod_that_only_just_fits_still_does(rig: &Rig) {
    let padded = |bytes: usize| {
        let container = json!({"name": "main", "image": "app", "args": ["x".repeat(bytes)]});
        pod_with("{}")
            .named(&format!("of-{bytes}"))
            .with_pod_spec(json!({"containers": [container]}))
    };
    // Its name is as long as the other's, so that the same Pod takes the same room in both.
    rig.cluster.add_namespace("bare", "");
    let (mut fits, mut too_large) = ((3 << 19) - 4096, 3 << 19);
    while too_large - fits > 16 {
        let bytes = usize::midpoint(fits, too_large);
        if rig.api.try_create(&padded(bytes).within("bare")).is_success() {
            fits = bytes;
        } else {
            too_large = bytes;
        }
    }

    let create = |spare: usize| rig.api.try_create(&padded(fits - spare).within(NAMESPACE));
    assert_eq!(warned(create(0), "too large to store").node_selector(), &Value::Null);
    // Somewhere among these, first the selector fits, then the affinity, then the record.
    for spare in [8_000, 9_000, 10_000, 11_000, 12_000] {
        create(spare).accepted();
    }
    assert_eq!(create(32_000).accepted().applied_rules(), "it");
}
