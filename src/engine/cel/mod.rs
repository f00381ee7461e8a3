//! Translates a policy into admission policies in CEL, which the API server carries out by itself.

mod capacity;
mod claims;
mod fallback;
mod load;
mod program;
mod reservations;
mod syntax;
mod warnings;

use serde_json::{Value, json};

pub use capacity::fit_together;
pub use fallback::{ClusterSnapshot, Fallback, MUTATING_POLICY, VERSIONS, fallback, no_fallback};
pub use load::{Enforcement, load};
pub use program::TooLarge;
pub use reservations::{audit_name, auditing, enforcing, names_in, reservations, sets_in};
pub use warnings::{RemovableTaints, warning, warning_name};

use crate::engine::kubernetes::LabelSelector;

pub const GROUP: &str = "admissionregistration.k8s.io";
/// The version and the kind of the policies that are generated from reservations.
pub const VALIDATING_POLICY: (&str, &str) = ("v1", "ValidatingAdmissionPolicy");

/// The name of an installation's generated admission policy, and the namespaces in which it
/// applies.
#[derive(Clone, Default, PartialEq)]
pub struct AdmissionTarget {
    pub name: String,
    pub namespaces: LabelSelector,
}

/// An admission policy, and the binding that puts it in force.
pub type Bound = [Value; 2];

/// The `matchConstraints` for these `operations` on Pods and Jobs in `namespaces`.
fn workloads_in(namespaces: &LabelSelector, operations: &[&str]) -> Value {
    constraints(namespaces, operations, &[("", "pods"), ("batch", "jobs")])
}

/// The `matchConstraints` for these `operations` on `resources`, each with its group. Every default
/// is written out, so that the API server stores the spec exactly as it was generated.
fn constraints(
    namespaces: &LabelSelector,
    operations: &[&str],
    resources: &[(&str, &str)],
) -> Value {
    let rule = |(group, resource): &(&str, &str)| {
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
        "resourceRules": resources.iter().map(rule).collect::<Value>(),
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
