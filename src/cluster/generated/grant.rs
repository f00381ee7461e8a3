//! Where a feature holds, and which objects own its generated policies.

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::Api;
use serde_json::{Value, json};

use super::step::sealed;
use crate::cluster::{Cluster, Error, call};
use crate::engine::cel::{AdmissionTarget, Bound};
use crate::engine::kubernetes::Selector;

/// What a feature's ClusterRole says: where the feature holds, and what owns its policies.
pub struct Grant {
    pub target: AdmissionTarget,
    pub(super) role: OwningObject,
}

/// An owner reference. Kubernetes deletes a generated object together with its owner.
pub struct OwningObject(Value);

/// A generated object as a replica wants it stored. `None` if the object should not exist.
#[derive(PartialEq)]
pub struct Wanted(pub(super) Option<Value>);

impl Grant {
    /// The wanted form of a policy and its binding, which are both deleted with the role.
    pub fn owning(&self, bound: Option<Bound>) -> [Wanted; 2] {
        self.sharing(bound, Some(&self.role))
    }

    /// The wanted form of a policy that is deleted with the role, and of a binding that is deleted
    /// with `binding_owner`. Without that owner, no binding is wanted. Either deletion ends the
    /// policy's effect. One object could not have both owners, since Kubernetes would then wait
    /// until both had gone.
    pub fn sharing(
        &self,
        bound: Option<Bound>,
        binding_owner: Option<&OwningObject>,
    ) -> [Wanted; 2] {
        let Some([policy, binding]) = bound else { return [Wanted(None), Wanted(None)] };
        let binding = binding_owner.map(|owner| sealed(binding, &owner.0));
        [Wanted(Some(sealed(policy, &self.role.0))), Wanted(binding)]
    }

    /// Selects the namespaces that the feature holds in.
    pub fn share(&self) -> Selector {
        self.target.namespaces.clone().into()
    }
}

impl OwningObject {
    pub(super) fn of(object: &Value) -> Self {
        let (kind, metadata) = (&object["kind"], &object["metadata"]);
        let (name, uid) = (&metadata["name"], &metadata["uid"]);
        Self(json!({"apiVersion": object["apiVersion"], "kind": kind, "name": name, "uid": uid}))
    }
}

impl Cluster {
    /// An owner reference to the `MutatingWebhookConfiguration` `name`.
    pub async fn registration_as_owner(&self, name: &str) -> Result<OwningObject, Error> {
        let api = Api::<MutatingWebhookConfiguration>::all(self.client.clone());
        let registration = call(format!("read MutatingWebhookConfiguration {name}"), api.get(name));
        Ok(OwningObject::of(&json!(registration.await?)))
    }
}
