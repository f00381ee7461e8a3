//! What the demo and the tests of the fallback share.

use serde_json::Value;

use super::{Cluster, Object, Release, wait_until};

/// What Kubernetes 1.34 needs to offer a `MutatingAdmissionPolicy`.
pub const FALLBACK_API: [&str; 2] = [
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
];
pub const FALLBACK: &str =
    "/apis/admissionregistration.k8s.io/v1beta1/mutatingadmissionpolicies/podplacer-fallback";

impl Cluster {
    /// Waits until the stored fallback has `text` in it. The API server acts on it a moment later.
    #[track_caller]
    pub fn wait_for_fallback_with(&self, text: &str) {
        wait_until(&format!("the fallback has {text:?}"), || {
            self.api.find(FALLBACK).is_some_and(|stored| stored.to_string().contains(text))
        });
    }

    /// Waits until `workload` would be admitted, with these rules applied.
    #[track_caller]
    pub fn wait_until_placed_by(&self, workload: &Value, rules: &str) {
        wait_until(&format!("a workload is placed by {rules:?}"), || {
            let reply = self.api.dry_run(workload);
            reply.is_success() && reply.body.applied_rules() == rules
        });
    }
}

impl Release<'_> {
    /// `kill -9` for every replica.
    pub fn go_down(&self) {
        self.replicas().iter().for_each(|replica| replica.kill());
    }
}
