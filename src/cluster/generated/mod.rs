//! Admission policies that podplacer generates and keeps current.
//!
//! The chart makes a ClusterRole for each feature. It grants the rights, says which namespaces the
//! feature holds in, and owns the generated objects. So all replicas agree on those, and Kubernetes
//! deletes the objects with the role, whether podplacer is running or not.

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

/// What a feature's ClusterRole says.
#[derive(Clone, PartialEq)]
pub struct Grant {
    pub target: Target,
    owner: Value,
}

/// An object as a replica wants it stored, or `None` for not at all.
#[derive(PartialEq)]
struct Wish(Option<Value>);

struct Kept {
    object: Watched,
    /// What this replica wanted when it last saw the object so, or made it so.
    achieved: Option<Wish>,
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

    pub async fn grant(&self) -> Result<Grant, Error> {
        let unusable = |cause: String| Error::new(format!("use ClusterRole {}", self.name), cause);
        let role =
            self.role.read().await?.filter(|role| role["metadata"]["deletionTimestamp"].is_null());
        let role = role.ok_or_else(|| unusable("it does not exist".into()))?;
        let namespaces = role["metadata"]["annotations"][NAMESPACES].as_str().unwrap_or_default();
        let namespaces = serde_json::from_str(namespaces).map_err(|error| {
            unusable(format!("its annotation {NAMESPACES} is no LabelSelector: {error}"))
        })?;
        Ok(Grant {
            target: Target { name: self.name.clone(), namespaces },
            owner: reference_to(&role),
        })
    }

    /// Has the role deleted with a mutating registration, and so the objects too. They cannot name
    /// both as owners themselves, since Kubernetes would then wait until both had gone.
    pub async fn tie_role_to(&self, cluster: &Cluster, registration: &str) -> Result<(), Error> {
        let api = Api::<MutatingWebhookConfiguration>::all(cluster.client.clone());
        let action = format!("read MutatingWebhookConfiguration {registration}");
        let owners = json!([reference_to(&json!(call(action, api.get(registration)).await?))]);
        match self.role.read().await? {
            Some(role) if role["metadata"]["ownerReferences"] != owners => {
                self.role.amend(&json!({"metadata": {"ownerReferences": owners}})).await
            }
            _ => Ok(()),
        }
    }

    /// Makes the cluster hold `wanted`, which has an entry for each policy. `is_sure` says that this
    /// replica could read every policy document. Returns false if it has left an object as it is not wanted.
    pub async fn keep(
        &mut self,
        wanted: &[Option<Bound>],
        grant: &Grant,
        is_sure: bool,
    ) -> Result<bool, Error> {
        let wanted = wanted.iter().flat_map(|bound| {
            [0, 1].map(|part| Some(sealed(bound.as_ref()?[part].clone(), &grant.owner)))
        });
        let mut work: Vec<_> = self.objects.iter_mut().zip(wanted).collect();
        // What moves from one policy to another is in the new one before it leaves the old.
        work.sort_by_key(|(_, wanted)| wanted.is_none());
        for (kept, wanted) in work {
            kept.reconcile(Wish(wanted), is_sure).await?;
        }
        Ok(self.objects.iter().all(|kept| kept.deferring_since.is_none()))
    }
}

impl Kept {
    async fn reconcile(&mut self, wanted: Wish, is_sure: bool) -> Result<(), Error> {
        let stored = self.object.read().await?;
        let has_waited = self.deferring_since.is_some_and(|since| since.elapsed() > PATIENCE);
        let stance = if !is_sure {
            Stance::Unsure
        } else if has_waited || self.achieved.as_ref() != Some(&wanted) {
            Stance::Insistent
        } else {
            Stance::Patient
        };
        let written = match (step(wanted.0.as_ref(), stored.as_ref(), stance), &wanted.0, &stored) {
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

fn reference_to(owner: &Value) -> Value {
    let metadata = &owner["metadata"];
    json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"]})
}
