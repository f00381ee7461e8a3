//! Karpenter's NodePools among the manifests. The cases follow Karpenter's scheduler.

use serde_json::{Value, json};

use super::{assert_shows, explain, report, stream, text};
use crate::support::{Object, pod, required_affinity, yaml};

fn pool(fields: &str) -> Value {
    let pool = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool"});
    pool.named("spot").with(yaml(fields))
}

fn fits(pool: &Value, spec: Value) -> bool {
    let report = report("[]", &[pod("apps", "web").with_pod_spec(spec), pool.clone()]);
    report["schedulable"].as_bool().expect("a NodePool counts as a node")
}

fn requiring() -> Value {
    pool(
        "
spec:
  template:
    metadata: {labels: {team: shop}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: topology.kubernetes.io/zone, operator: In, values: [a, b], minValues: 2}
        - {key: kubernetes.io/arch, operator: NotIn, values: [arm64]}
        - {key: tenant, operator: Exists}
        - {key: legacy, operator: DoesNotExist}
        - {key: generation, operator: Gte, values: ['5']}
        - {key: generation, operator: Lt, values: ['8']}",
    )
}

#[test]
fn a_selector_must_suit_its_labels_and_requirements() {
    for (selector, expected) in [
        ("{karpenter.sh/nodepool: spot, team: shop}", true),
        ("{karpenter.sh/nodepool: other}", false),
        ("{team: bank}", false),
        ("{topology.kubernetes.io/zone: b}", true),
        ("{topology.kubernetes.io/zone: c}", false),
        ("{failure-domain.beta.kubernetes.io/zone: b}", true),
        ("{beta.kubernetes.io/arch: arm64}", false),
        ("{tenant: anyone}", true),
        ("{legacy: 'yes'}", false),
        ("{generation: '4'}", false),
        ("{generation: '5'}", true),
        ("{generation: '8'}", false),
        // Only a well-known label may be one that the pool does not mention.
        ("{karpenter.sh/capacity-type: spot, node.kubernetes.io/instance-type: m5.large}", true),
        ("{karpenter.k8s.aws/instance-family: m5}", true),
        ("{karpenter.k8s.aws/ec2nodeclass: other}", false),
        ("{disk: ssd}", false),
        ("{kubernetes.io/hostname: one}", false),
    ] {
        assert_eq!(
            fits(&requiring(), json!({"nodeSelector": yaml(selector)})),
            expected,
            "{selector}"
        );
    }
}

#[test]
fn one_node_must_suit_the_selector_and_a_whole_term() {
    let zone = |operator| format!("{{key: topology.kubernetes.io/zone, operator: {operator}}}");
    let (in_a, in_b) = (zone("In, values: [a]"), zone("In, values: [b, c]"));
    for (terms, expected) in [
        (&[&*in_a][..], true),
        (&[&in_b], false),
        (&[&in_b, &in_a], true),
        (
            &[
                "{key: tenant, operator: In, values: [a]}, {key: tenant, operator: NotIn, values: [a]}",
            ],
            false,
        ),
        (
            &["{key: disk, operator: NotIn, values: [ssd]}, {key: legacy, operator: DoesNotExist}"],
            true,
        ),
        (&["{key: disk, operator: Exists}"], false),
        (&["{key: karpenter.sh/nodepool, operator: DoesNotExist}"], false),
        (&["{key: generation, operator: Gt, values: ['6']}"], true),
        (&["{key: generation, operator: Gt, values: ['7']}"], false),
    ] {
        let selector = json!({"topology.kubernetes.io/zone": "a"});
        let spec = json!({"nodeSelector": selector, "affinity": required_affinity(terms)});
        assert_eq!(fits(&requiring(), spec), expected, "{terms:?}");
    }
}

#[test]
fn taints_count_and_startup_taints_do_not() {
    let tainted = |list: &str, effect: &str| {
        pool(&format!(
            "spec: {{template: {{spec: {{{list}: [{{key: spot, effect: {effect}}}]}}}}}}"
        ))
    };
    assert!(!fits(&tainted("taints", "NoSchedule"), json!({})));
    assert!(fits(&tainted("taints", "NoSchedule"), yaml("tolerations: [{key: spot}]")));
    assert!(fits(&tainted("taints", "PreferNoSchedule"), json!({})));
    assert!(fits(&tainted("startupTaints", "NoSchedule"), json!({})));
}

#[test]
fn a_pool_that_makes_no_node_does_not_count() {
    for (fields, cause) in [
        ("status: {conditions: [{type: Ready, status: 'True'}]}", None),
        ("status: {conditions: [{type: Ready, status: 'False'}]}", Some("its Ready condition")),
        ("{spec: {limits: {cpu: 100}}, status: {resources: {cpu: '96'}}}", None),
        (
            "{spec: {limits: {memory: 1Ti}}, status: {resources: {memory: 1024Gi}}}",
            Some("its limit on memory"),
        ),
        ("spec: {limits: {cpu: 0}}", Some("its limit on cpu")),
        ("spec: {limits: {nvidia.com/gpu: 0}}", None),
        ("spec: {replicas: 2}", Some("its fixed number of replicas")),
        ("metadata: {deletionTimestamp: '2020-01-01T00:00:00Z'}", Some("its deletion")),
    ] {
        let objects = stream(&[pod("apps", "web"), pool(fields)]);
        let ran =
            explain("[]", objects, &["--fail-on=unschedulable"]).exits(cause.is_some().into());
        let error = cause.map(|cause| {
            format!("error: Pod apps/web: no node fits: the closest, NodePool spot, is ruled out by {cause}\n")
        });
        assert_eq!(ran.stderr, error.unwrap_or_default());
    }
}

#[test]
fn the_output_tells_a_pool_from_a_node_of_the_same_name() {
    let node = json!({"apiVersion": "v1", "kind": "Node"}).named("spot");
    let objects = [pod("apps", "web"), pool("{}"), node.labelled("karpenter.sh/nodepool=spot")];
    assert_shows(
        &text("[]", &objects),
        &["Nodes: 1 of 1 fit", "✓ spot", "✓ fits NodePool spot (1 node now)"],
    );
    assert_eq!(
        report("[]", &objects)["nodes"],
        yaml(
            "{fit: [spot], ruledOut: [], nodePools: [{name: spot, nodes: 1, fits: true, by: []}]}"
        )
    );
}
