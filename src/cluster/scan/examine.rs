//! Reads all that bears on evicting one Pod, afresh: the scan may be hours old by its turn.

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::Resource;
use kube::api::GetParams;
use kube::core::Request;

use super::siblings::KnownSets;
use super::{Scope, parse, workload};
use crate::cluster::{Cluster, Error, Lookups, call, patient_deadline};
use crate::engine::analysis::drift::evict::{
    Case, Examined, JudgedPod, LiveOwner, PodName, Reason, Set,
};
use crate::engine::analysis::drift::{LivePod, Nodes, Obstacle, Unschedulable, Volume};
use crate::engine::kubernetes::{Facts, OwnerRef, Syntax};
use crate::engine::policy::Policy;

pub const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";
/// A large cluster's nodes are too many to list for each Pod that none of them fits.
const NODES_LIFETIME: Duration = Duration::from_secs(5);

pub struct Examiner<'a> {
    judge: Judge<'a>,
    pub sets: KnownSets,
    unschedulable: Unschedulable,
    nodes: Option<(Instant, Arc<Nodes>)>,
}

pub struct Judge<'a> {
    pub cluster: &'a Cluster,
    policy: &'a Policy,
    scope: &'a Scope,
    lookups: Lookups,
}

impl<'a> Examiner<'a> {
    pub fn new(
        cluster: &'a Cluster,
        policy: &'a Policy,
        scope: &'a Scope,
        unschedulable: Unschedulable,
    ) -> Self {
        let judge =
            Judge { cluster, policy, scope, lookups: Lookups::new(cluster, &Arc::default()) };
        Self { judge, sets: KnownSets::default(), unschedulable, nodes: None }
    }

    pub async fn examine(&mut self, name: &PodName) -> Result<Examined, Error> {
        let (cluster, facts) = (self.judge.cluster, &mut self.judge.facts());
        let Some(json) = cluster.read::<Pod>(Some(&name.namespace), &name.name).await? else {
            return Ok(Examined::Resolved);
        };
        let pod = self.judge.pod(&json, facts).await?;
        if pod.live.is_ending || pod.difference.is_none() {
            return Ok(Examined::Resolved);
        }
        let Some(owner) = &pod.live.set else { return Ok(Examined::Held(Reason::NoSet)) };
        let Some(set) = self.set(&name.namespace, owner).await? else {
            return Ok(Examined::Held(Reason::NoSet));
        };
        if set.pods.get(&name.name).is_none_or(|it| it.live.uid != pod.live.uid) {
            return Ok(Examined::Held(Reason::Changed));
        }
        let new_pod = match cluster.try_pod(&name.namespace, &set.new_pod(&pod.live)).await? {
            Ok(json) => Ok(self.judge.pod(&json, facts).await?),
            Err(refusal) => Err(Reason::NewPodRefused(refusal)),
        };
        let (new, volumes) =
            (new_pod.as_ref().unwrap_or(&pod), cluster.volumes_of(&pod.live).await?);
        Ok(Examined::Case(Box::new(Case {
            nodes: self.nodes(&pod, new, volumes.as_deref().unwrap_or_default()).await?,
            unschedulable: self.unschedulable_like(new).await?,
            eviction: cluster.try_eviction(name, &pod.live.uid).await?,
            volumes,
            pod,
            set,
            new_pod,
        })))
    }

    /// `None` if it, or its Deployment, is gone or being deleted. A Deployment has no Pods of its own.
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
        Ok(found.filter(|it| it.answers_to(owner)))
    }

    /// One of those that the scan found unschedulable, and that still is.
    async fn unschedulable_like(&mut self, new: &JudgedPod) -> Result<Option<PodName>, Error> {
        let found = self.unschedulable.pool_mut(&new.wanted);
        while let Some((name, uid)) = found.last() {
            let json = self.judge.cluster.read::<Pod>(Some(&name.namespace), &name.name).await?;
            let pod: Option<LivePod> = json.map(|json| parse("a Pod", &json)).transpose()?;
            let same = pod.filter(|it| it.uid == *uid && !it.is_ending);
            if same.is_some_and(|it| it.obstacle == Some(Obstacle::Unschedulable)) {
                return Ok(Some(name.clone()));
            }
            found.pop();
        }
        Ok(None)
    }

    /// While the last list names a node that `pod` can still go to, only that and its own are read.
    async fn nodes(
        &mut self,
        pod: &JudgedPod,
        new: &JudgedPod,
        volumes: &[Volume],
    ) -> Result<Arc<Nodes>, Error> {
        let cluster = self.judge.cluster;
        if let Some((read, listed)) = &self.nodes {
            if let Some(destination) = listed.destination(&pod.wanted, &new.wanted, volumes) {
                let mut both = Vec::new();
                for name in pod.live.node.iter().chain([&destination.name]) {
                    if let Some(json) = cluster.read::<Node>(None, name).await? {
                        both.push(parse("a node", &json)?);
                    }
                }
                let both = Nodes::from(both);
                if both.destination(&pod.wanted, &new.wanted, volumes).is_some() {
                    return Ok(both.into());
                }
            } else if read.elapsed() < NODES_LIFETIME {
                return Ok(Arc::clone(listed));
            }
        }
        let nodes = Arc::new(cluster.nodes().await?.into());
        self.nodes = Some((Instant::now(), Arc::clone(&nodes)));
        Ok(nodes)
    }
}

impl Judge<'_> {
    pub fn facts(&self) -> Facts {
        Facts::new(self.scope.default_tolerations)
    }

    pub async fn pod(&self, json: &str, facts: &mut Facts) -> Result<JudgedPod, Error> {
        let live: LivePod = parse("a Pod", json)?;
        let (pod, options) = (workload(&live, json)?, self.scope.options());
        let decision = self.lookups.decide(self.policy, &pod, facts, options, patient_deadline());
        Ok(JudgedPod::new(live, &pod, &decision.await?))
    }
}

impl Cluster {
    pub(super) async fn send(
        &self,
        request: Result<hyper::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> kube::Result<String> {
        self.client.request_text(request.map_err(kube::Error::BuildRequest)?).await
    }

    /// One object as JSON, or `None` if there is none.
    pub(super) async fn read<K: Resource<DynamicType = ()>>(
        &self,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<Option<String>, Error> {
        // The name may come from whoever wrote the Pod, and goes into a URL.
        if !Syntax::DnsSubdomain.allows(name) {
            return Ok(None);
        }
        let request = Request::new(K::url_path(&(), namespace)).get(name, &GetParams::default());
        match call(format!("get {} {name}", K::kind(&())), self.send(request)).await {
            Err(error) if error.is_not_found() => Ok(None),
            found => found.map(Some),
        }
    }
}
