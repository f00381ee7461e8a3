//! Admission policies that podplacer generates and keeps current.
//!
//! The chart makes a ClusterRole for each feature. It grants the rights, says which namespaces the
//! feature holds in, and owns the generated policies. So all replicas agree on those, and Kubernetes
//! deletes the policies with the role, whether podplacer is running or not.

mod grant;
mod kept;
mod offered;
mod step;
mod watched;

use std::sync::Arc;

use kube::api::GroupVersionKind;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{Cluster, Error};
use crate::engine::cel::{AdmissionTarget, GROUP};
use crate::runtime::metrics::Metrics;
pub use grant::Grant;
use grant::{OwningObject, Wanted};
use kept::Kept;
use watched::Watched;

const NAMESPACES: &str = "podplacer.io/namespaces";

/// The generated admission policies of one feature, and the ClusterRole that owns them.
pub struct Generated {
    name: String,
    role: Watched,
    /// The generated objects, with each policy followed by its binding.
    objects: Vec<Kept>,
    changed: Arc<Notify>,
}

/// The ClusterRole and the generated objects, as one reading of the cluster found them.
pub struct StoredObjects {
    /// The ClusterRole. `None` if it is missing or is being deleted.
    pub role: Option<Value>,
    /// The generated objects, with each policy followed by its binding. `None` for one that is
    /// missing.
    pub objects: Vec<Option<Value>>,
}

impl Generated {
    /// Starts to watch the ClusterRole `name`, and the admission policies of `kind` called
    /// `policies`, with their bindings.
    pub fn new(
        cluster: &Cluster,
        name: &str,
        (version, kind): (&str, &str),
        policies: &[String],
        metrics: &Arc<Metrics>,
    ) -> Self {
        let changed = Arc::default();
        let watched = |group, version, kind: &str, name| {
            Watched::new(
                cluster,
                &GroupVersionKind::gvk(group, version, kind),
                name,
                metrics,
                &changed,
            )
        };
        let kinds = [kind.to_owned(), format!("{kind}Binding")];
        let objects = policies
            .iter()
            .flat_map(|name| kinds.iter().map(|kind| watched(GROUP, version, kind, name)));
        let objects = objects.map(Kept::new).collect();
        let role = watched("rbac.authorization.k8s.io", "v1", "ClusterRole", name);
        Self { name: name.to_owned(), role, objects, changed }
    }

    /// Returns when the role or an object may have changed.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    pub fn failed_writes(&self) -> u32 {
        self.objects.iter().map(|kept| kept.failed_writes).sum()
    }

    pub async fn read(&self) -> Result<StoredObjects, Error> {
        let role = self.role.read().await?;
        let mut objects = Vec::new();
        for kept in &self.objects {
            objects.push(kept.object.read().await?);
        }
        Ok(StoredObjects {
            role: role.filter(|role| role["metadata"]["deletionTimestamp"].is_null()),
            objects,
        })
    }

    /// Reads the grant from the stored ClusterRole. A role that is missing or malformed is an
    /// error.
    pub fn grant(&self, stored: &StoredObjects) -> Result<Grant, Error> {
        let unusable = |cause: String| Error::new(format!("use ClusterRole {}", self.name), cause);
        let role = stored.role.as_ref().ok_or_else(|| unusable("it does not exist".into()))?;
        let namespaces = role["metadata"]["annotations"][NAMESPACES].as_str().unwrap_or_default();
        let namespaces = serde_json::from_str(namespaces).map_err(|error| {
            unusable(format!("its annotation {NAMESPACES} is no LabelSelector: {error}"))
        })?;
        Ok(Grant {
            target: AdmissionTarget { name: self.name.clone(), namespaces },
            role: OwningObject::of(role),
        })
    }

    /// Removes the ClusterRole's owner references, since Argo CD prunes nothing that has an owner.
    /// Returns whether the role had any.
    pub async fn disown_role(&self, stored: &StoredObjects) -> Result<bool, Error> {
        let is_owned =
            stored.role.iter().any(|role| role["metadata"]["ownerReferences"].is_array());
        if is_owned {
            self.role.amend(&json!({"metadata": {"ownerReferences": null}})).await?;
        }
        Ok(is_owned)
    }

    /// Makes the cluster hold `wanted`, which is in the order of [`StoredObjects::objects`]. A
    /// write fails if `stored` is out of date. Returns false if another replica's version of some
    /// object was left in place.
    pub async fn keep(
        &mut self,
        wanted: impl IntoIterator<Item = Wanted>,
        stored: &StoredObjects,
    ) -> Result<bool, Error> {
        let mut work: Vec<_> = self.objects.iter_mut().zip(wanted).zip(&stored.objects).collect();
        // Deletions come last, so that a reservation which moves between policies is always in one
        // of them.
        work.sort_by_key(|((_, wanted), _)| wanted.0.is_none());
        for ((kept, wanted), stored) in work {
            kept.reconcile(wanted, stored.as_ref()).await?;
        }
        Ok(self.objects.iter().all(|kept| kept.deferring_since.is_none()))
    }
}

impl StoredObjects {
    /// Whether `object` came from `podplacer export`, and not from a replica.
    pub fn is_exported(object: &Value) -> bool {
        step::is_exported(object)
    }

    /// Whether a replica wrote `object`, and nobody has edited it since.
    pub fn is_intact(object: &Value) -> bool {
        step::is_intact(object)
    }
}
