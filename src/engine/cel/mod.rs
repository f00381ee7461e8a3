//! Translates a policy into admission policies in CEL, which the API server carries out by itself.

mod capacity;
mod claims;
mod fallback;
mod load;
mod program;
mod reservations;
mod syntax;

use serde_json::{Value, json};

pub use capacity::fit_together;
pub use fallback::{ClusterSnapshot, Fallback, MUTATING_POLICY, VERSIONS, fallback, no_fallback};
pub use load::{Enforcement, load};
pub use program::TooLarge;
pub use reservations::{audit_name, auditing, enforcing, names_in, reservations, sets_in};

use crate::engine::kubernetes::LabelSelector;

pub const GROUP: &str = "admissionregistration.k8s.io";

/// The name of an installation's generated admission policy, and the namespaces in which it
/// applies.
#[derive(Clone, Default, PartialEq)]
pub struct AdmissionTarget {
    pub name: String,
    pub namespaces: LabelSelector,
}

/// An admission policy, and the binding that puts it in force.
pub type Bound = [Value; 2];

/// The `matchConstraints` for these `operations` on Pods and Jobs in `namespaces`. Every default is
/// written out, so that the API server stores the spec exactly as it was generated.
fn workloads_in(namespaces: &LabelSelector, operations: &[&str]) -> Value {
    let rule = |group, resource| {
        json!({
            "apiGroups": [group],
            "apiVersions": ["v1"],
            "operations": operations,
            "resources": [resource],
            "scope": "*",
        })
    };
    json!({
        "matchPolicy": "Equivalent",
        "namespaceSelector": namespaces,
        "objectSelector": {},
        "resourceRules": [rule("", "pods"), rule("batch", "jobs")],
    })
}

fn object(version: &str, kind: &str, name: &str, spec: &Value) -> Value {
    json!({
        "apiVersion": format!("{GROUP}/{version}"),
        "kind": kind,
        "metadata": {"name": name, "labels": {"app.kubernetes.io/managed-by": "podplacer"}},
        "spec": spec,
    })
}
