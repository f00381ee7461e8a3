//! Admission policies that podplacer generates and keeps current.
//!
//! The chart makes a ClusterRole for each feature. It grants the rights, says which namespaces the
//! feature holds in, and owns the generated policies. So all replicas agree on those, and Kubernetes
//! deletes the policies with the role, whether podplacer is running or not.

mod offered;
mod step;
mod watched;

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use kube::Api;
use kube::api::GroupVersionKind;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::{Cluster, Error, call};
use crate::engine::cel::{Bound, GROUP, Target};
use crate::engine::kubernetes::{LabelSelector, Requirement, Selector};
use crate::runtime::metrics::Metrics;
use step::{Stance, Step, sealed, step};
use watched::Watched;

const NAMESPACES: &str = "podplacer.io/namespaces";
/// Another replica's object that still differs after this long was left by one that has gone.
const PATIENCE: Duration = Duration::from_mins(3);

pub struct Generated {
    name: String,
    role: Watched,
    /// Each policy, and then its binding.
    objects: Vec<Kept>,
    changed: Arc<Notify>,
}

/// The role and the objects, as one reading found them.
pub struct Stored {
    /// `None` also while it is being deleted.
    pub role: Option<Value>,
    /// Each policy, and then its binding.
    pub objects: Vec<Option<Value>>,
}

/// What a feature's ClusterRole says.
pub struct Grant {
    pub target: Target,
    role: Owner,
}

/// A reference to the object that another is deleted with.
pub struct Owner(Value);

/// An object as a replica wants it stored, or `None` for not at all.
#[derive(PartialEq)]
pub struct Wanted(Option<Value>);

struct Kept {
    object: Watched,
    /// What this replica wanted when it last saw the object so, or made it so.
    achieved: Option<Wanted>,
    deferring_since: Option<Instant>,
    /// In a row, and not counting races with another replica.
    failed_writes: u32,
}

impl Generated {
    /// `name` is the role's, and `policies` are the names of the policies of `kind` that it may own.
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
        let objects = objects
            .map(|object| Kept { object, achieved: None, deferring_since: None, failed_writes: 0 })
            .collect();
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

    pub async fn read(&self) -> Result<Stored, Error> {
        let role = self.role.read().await?;
        let mut objects = Vec::new();
        for kept in &self.objects {
            objects.push(kept.object.read().await?);
        }
        Ok(Stored {
            role: role.filter(|role| role["metadata"]["deletionTimestamp"].is_null()),
            objects,
        })
    }

    pub fn grant(&self, stored: &Stored) -> Result<Grant, Error> {
        let unusable = |cause: String| Error::new(format!("use ClusterRole {}", self.name), cause);
        let role = stored.role.as_ref().ok_or_else(|| unusable("it does not exist".into()))?;
        let namespaces = role["metadata"]["annotations"][NAMESPACES].as_str().unwrap_or_default();
        let namespaces = serde_json::from_str(namespaces).map_err(|error| {
            unusable(format!("its annotation {NAMESPACES} is no LabelSelector: {error}"))
        })?;
        Ok(Grant { target: Target { name: self.name.clone(), namespaces }, role: Owner::of(role) })
    }

    /// Takes away the role's owner, since Argo CD prunes nothing that is owned. Returns whether it had one.
    pub async fn disown_role(&self, stored: &Stored) -> Result<bool, Error> {
        let is_owned =
            stored.role.iter().any(|role| role["metadata"]["ownerReferences"].is_array());
        if is_owned {
            self.role.amend(&json!({"metadata": {"ownerReferences": null}})).await?;
        }
        Ok(is_owned)
    }

    /// Makes the cluster hold `wanted`, which is in the order of [`Stored::objects`]. A write fails
    /// if `stored` is out of date. Returns false if it has left an object as it is not wanted.
    pub async fn keep(
        &mut self,
        wanted: impl IntoIterator<Item = Wanted>,
        stored: &Stored,
    ) -> Result<bool, Error> {
        let mut work: Vec<_> = self.objects.iter_mut().zip(wanted).zip(&stored.objects).collect();
        // What moves from one policy to another is in the new one before it leaves the old.
        work.sort_by_key(|((_, wanted), _)| wanted.0.is_none());
        for ((kept, wanted), stored) in work {
            kept.reconcile(wanted, stored.as_ref()).await?;
        }
        Ok(self.objects.iter().all(|kept| kept.deferring_since.is_none()))
    }
}

impl Stored {
    /// Whether `object` came from `podplacer export`, and not from a replica.
    pub fn is_exported(object: &Value) -> bool {
        step::is_exported(object)
    }

    /// Whether a replica wrote `object`, and nobody has edited it since.
    pub fn is_intact(object: &Value) -> bool {
        step::is_intact(object)
    }
}

impl Grant {
    /// A policy and its binding, both to be deleted with the role.
    pub fn owning(&self, bound: Option<Bound>) -> [Wanted; 2] {
        self.sharing(bound, Some(&self.role))
    }

    /// A policy that is deleted with the role, and its binding, which needs `binding_owner` and is
    /// deleted with that. Either deletion ends the policy's effect. One object could not have both
    /// owners, since Kubernetes would then wait until both had gone.
    pub fn sharing(&self, bound: Option<Bound>, binding_owner: Option<&Owner>) -> [Wanted; 2] {
        let Some([policy, binding]) = bound else { return [Wanted(None), Wanted(None)] };
        let binding = binding_owner.map(|owner| sealed(binding, &owner.0));
        [Wanted(Some(sealed(policy, &self.role.0))), Wanted(binding)]
    }

    /// Selects the namespaces that the feature holds in.
    pub fn share(&self) -> Selector {
        let LabelSelector { match_labels, match_expressions } = self.target.namespaces.clone();
        let labels = match_labels.into_iter().map(|(key, value)| Requirement::equals(key, value));
        Selector(labels.chain(match_expressions).collect())
    }
}

impl Owner {
    fn of(object: &Value) -> Self {
        let (kind, metadata) = (&object["kind"], &object["metadata"]);
        let (name, uid) = (&metadata["name"], &metadata["uid"]);
        Self(json!({"apiVersion": object["apiVersion"], "kind": kind, "name": name, "uid": uid}))
    }
}

impl Cluster {
    pub async fn registration_as_owner(&self, name: &str) -> Result<Owner, Error> {
        let api = Api::<MutatingWebhookConfiguration>::all(self.client.clone());
        let registration = call(format!("read MutatingWebhookConfiguration {name}"), api.get(name));
        Ok(Owner::of(&json!(registration.await?)))
    }
}

impl Kept {
    async fn reconcile(&mut self, wanted: Wanted, stored: Option<&Value>) -> Result<(), Error> {
        let has_waited = self.deferring_since.is_some_and(|since| since.elapsed() > PATIENCE);
        let is_new = self.achieved.as_ref() != Some(&wanted);
        let stance = if has_waited || is_new { Stance::Insistent } else { Stance::Patient };
        let written = match (step(wanted.0.as_ref(), stored, stance), &wanted.0, stored) {
            (Step::Defer, ..) => {
                self.deferring_since.get_or_insert_with(Instant::now);
                return Ok(());
            }
            (Step::Create, Some(wanted), _) => self.object.create(wanted).await,
            (Step::Replace, Some(wanted), Some(stored)) => {
                self.object.replace(stored, wanted).await
            }
            (Step::Delete, _, Some(stored)) => self.object.delete(stored).await,
            _ => Ok(()),
        };
        let has_failed = written.as_ref().is_err_and(|error| !error.is_conflict());
        self.failed_writes = if has_failed { self.failed_writes.saturating_add(1) } else { 0 };
        written?;
        (self.achieved, self.deferring_since) = (Some(wanted), None);
        Ok(())
    }
}
