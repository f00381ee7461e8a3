//! Objects that make Pods in a way that `explain` cannot read.

use super::{explain, stream};
use crate::support::{Object, pod, yaml};

#[test]
fn those_that_probably_make_pods_are_named_beside_those_that_are_read() {
    let objects = [
        "{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainJob, spec: {runtimeRef: {name: a}}}",
        "{apiVersion: monitoring.coreos.com/v1, kind: Prometheus, spec: {}}",
        "{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, spec: {instances: 3}}",
        "{apiVersion: example.com/v1, kind: Cache, spec: {shards: [{tolerations: []}]}}",
        // These make none, or are read.
        "{apiVersion: example.com/v1, kind: Task, spec: {replicas: 1, pod: {spec: {containers: []}}}}",
        "{apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor, spec: {selector: {}}}",
        "{apiVersion: kyverno.io/v1, kind: Policy, spec: {rules: [{nodeSelector: {a: b}}]}}",
        "{apiVersion: kueue.x-k8s.io/v1beta1, kind: ResourceFlavor, spec: {tolerations: []}}",
        "{apiVersion: v1, kind: ConfigMap, data: {image: a}}",
    ];
    let mut objects = objects.map(|object| yaml(object).named("main")).to_vec();
    objects.push(pod("apps", "web"));
    let named = ["TrainJob", "Prometheus", "Cluster", "Cache"].map(|kind| {
        format!("{kind}/main probably makes Pods, but has no pod template, so they are not judged")
    });
    assert_eq!(explain("[]", stream(&objects), &[]).exits(0).warnings(), named);
}
