//! Reads afresh everything that bears on evicting one Pod, since the scan may be hours old when the
//! Pod's turn comes.

use std::sync::Arc;

use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::core::v1::Pod;

use super::judge::Judge;
use super::room::Room;
use super::siblings::KnownSets;
use crate::cluster::read::parse;
use crate::cluster::{Cluster, Error, ScanScope};
use crate::engine::analysis::drift::evict::{
    Case, Examined, LiveOwner, Occupancy, PodName, Reason, Set,
};
use crate::engine::analysis::drift::{LivePod, Unschedulable};
use crate::engine::kubernetes::OwnerRef;
use crate::engine::policy::Policy;

/// Gathers what the evictor needs to know about each Pod.
pub struct Examiner<'a> {
    judge: Judge<'a>,
    pub sets: KnownSets,
    room: Room<'a>,
    /// The census that no case has yet carried to the evictor.
    census: Option<Result<Occupancy, String>>,
}

impl<'a> Examiner<'a> {
    pub fn new(
        cluster: &'a Cluster,
        policy: &'a Policy,
        scope: &'a ScanScope,
        unschedulable: Unschedulable,
        is_dry_run: bool,
    ) -> Self {
        Self {
            judge: Judge::new(cluster, policy, scope),
            sets: KnownSets::default(),
            room: Room::new(cluster, unschedulable, is_dry_run),
            census: None,
        }
    }

    /// Gathers the case for evicting the Pod `name`, unless the Pod no longer drifts or cannot be
    /// moved.
    pub async fn examine(&mut self, name: &PodName) -> Result<Examined, Error> {
        // The census is slow, so it comes first, and all else is fresh at the eviction.
        if let Some(census) = self.room.census().await? {
            self.census = Some(census);
        }
        let (cluster, facts) = (self.judge.cluster, &mut self.judge.facts());
        let Some(json) = cluster.read::<Pod>(Some(&name.namespace), &name.name).await? else {
            return Ok(Examined::Resolved);
        };
        let live: LivePod = parse("a Pod", &json)?;
        if live.is_ending {
            return Ok(Examined::Resolved);
        }
        let Some(owner) = &live.set else { return Ok(Examined::Held(Reason::NoSet)) };
        let Some(set) = self.set(&name.namespace, owner).await? else {
            return Ok(Examined::Held(Reason::NoSet));
        };
        let template = set.template();
        let pod = self.judge.pod(&json, template.as_ref(), facts).await?;
        if pod.difference.is_none() {
            return Ok(Examined::Resolved);
        }
        if set.pods.get(&name.name).is_none_or(|sibling| sibling.live.uid != pod.live.uid) {
            return Ok(Examined::Held(Reason::Changed));
        }
        let new_pod = match cluster.try_pod(&name.namespace, &set.new_pod(&pod.live)).await? {
            Ok(json) => Ok(self.judge.new_pod(&json, template.as_ref(), facts).await?),
            Err(refusal) => Err(refusal),
        };
        let new = new_pod.as_ref().map_or(&pod, |new| &new.judged);
        let volumes = cluster.volumes_of(&pod.live).await?;
        Ok(Examined::Case(Box::new(Case {
            census: self.census.take(),
            nodes: self.room.nodes(&pod, new, volumes.as_deref().unwrap_or_default()).await?,
            unschedulable: self.room.unschedulable_like(new).await?,
            eviction: cluster.try_eviction(name, &pod.live.uid).await?,
            volumes,
            pod,
            set,
            new_pod,
        })))
    }

    /// Reads the ReplicaSet, StatefulSet or Deployment that `reference` names, with its Pods. A
    /// Deployment has no Pods of its own. `None` if the set or its Deployment is gone or being
    /// deleted.
    pub async fn set(
        &mut self,
        namespace: &str,
        reference: &OwnerRef,
    ) -> Result<Option<Set>, Error> {
        let Some(owner) = self.owner(namespace, reference).await? else { return Ok(None) };
        let (mut deployment, mut pods) = (None, Arc::default());
        if let Some(reference) = owner.deployment() {
            deployment = self.owner(namespace, reference).await?;
            if deployment.is_none() {
                return Ok(None);
            }
        }
        if reference.kind != "Deployment" {
            pods = self.sets.pods(&self.judge, namespace, (reference, &owner)).await?;
        }
        Ok(Some(Set { owner, deployment, pods }))
    }

    async fn owner(&self, namespace: &str, owner: &OwnerRef) -> Result<Option<LiveOwner>, Error> {
        let (cluster, namespace) = (self.judge.cluster, Some(namespace));
        let json = match &*owner.kind {
            "Deployment" => cluster.read::<Deployment>(namespace, &owner.name).await?,
            "ReplicaSet" => cluster.read::<ReplicaSet>(namespace, &owner.name).await?,
            _ => cluster.read::<StatefulSet>(namespace, &owner.name).await?,
        };
        let found: Option<LiveOwner> = json.map(|json| parse("an owner", &json)).transpose()?;
        Ok(found.filter(|found| found.answers_to(owner)))
    }
}
