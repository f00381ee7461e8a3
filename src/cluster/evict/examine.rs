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
    Case, Examined, JudgedPod, LiveOwner, NewPod, Occupancy, Occupant, PodName, Reason, Set,
};
use crate::engine::analysis::drift::{LivePod, Nodes, Obstacle, Unschedulable, Volume};
use crate::engine::analysis::renewal::PodTemplate;
use crate::engine::kubernetes::{self, Facts, OwnerRef, Syntax};
use crate::engine::policy::Policy;

pub const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";
/// A large cluster's nodes are too many to list for each Pod that none of them fits.
const NODES_LIFETIME: Duration = Duration::from_secs(5);
/// So are its Pods, for each Pod. Between two counts, the evictor keeps track of its own moves.
const CENSUS_LIFETIME: Duration = Duration::from_secs(30);

pub struct Examiner<'a> {
    judge: Judge<'a>,
    pub sets: KnownSets,
    unschedulable: Unschedulable,
    nodes: Option<(Instant, Arc<Nodes>)>,
    last_census: Option<Instant>,
    /// A second census would undo the moves that a dry run has only imagined.
    is_dry_run: bool,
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
        is_dry_run: bool,
    ) -> Self {
        let judge =
            Judge { cluster, policy, scope, lookups: Lookups::new(cluster, &Arc::default()) };
        Self {
            judge,
            sets: KnownSets::default(),
            unschedulable,
            nodes: None,
            last_census: None,
            is_dry_run,
        }
    }

    pub async fn examine(&mut self, name: &PodName) -> Result<Examined, Error> {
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
        if set.pods.get(&name.name).is_none_or(|it| it.live.uid != pod.live.uid) {
            return Ok(Examined::Held(Reason::Changed));
        }
        let new_pod = match cluster.try_pod(&name.namespace, &set.new_pod(&pod.live)).await? {
            Ok(json) => Ok(self.judge.new_pod(&json, template.as_ref(), facts).await?),
            Err(refusal) => Err(refusal),
        };
        let new = new_pod.as_ref().map_or(&pod, |new| &new.judged);
        let volumes = cluster.volumes_of(&pod.live).await?;
        Ok(Examined::Case(Box::new(Case {
            census: self.census().await?,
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

    /// `None` while the last one is recent enough. The inner error is that we lack the right.
    async fn census(&mut self) -> Result<Option<Result<Occupancy, String>>, Error> {
        if self
            .last_census
            .is_some_and(|taken| self.is_dry_run || taken.elapsed() < CENSUS_LIFETIME)
        {
            return Ok(None);
        }
        let census = match self.judge.cluster.occupancy().await {
            Err(error) if error.is_forbidden() => Err(error.to_string()),
            read => Ok(read?),
        };
        (self.last_census, self.nodes) = (Some(Instant::now()), None);
        Ok(Some(census))
    }

    /// The last list serves while the Pod's own node, and one that it could go to, are unchanged.
    async fn nodes(
        &mut self,
        pod: &JudgedPod,
        new: &JudgedPod,
        volumes: &[Volume],
    ) -> Result<Arc<Nodes>, Error> {
        let cluster = self.judge.cluster;
        if let Some((read, listed)) = &self.nodes {
            let first = listed.destinations(&pod.wanted, &new.wanted, volumes).next();
            let destination = first.filter(|node| !node.is_pool()).map(|node| &node.name);
            let mut serves = destination.is_some() || read.elapsed() < NODES_LIFETIME;
            for name in destination.into_iter().chain(destination.and(pod.live.node.as_ref())) {
                let json = cluster.read::<Node>(None, name).await?;
                let now: Option<kubernetes::Node> =
                    json.map(|json| parse("a node", &json)).transpose()?;
                serves &= now.as_ref() == listed.get(name);
            }
            if serves {
                return Ok(Arc::clone(listed));
            }
        }
        // The scan has warned of NodePools that may not be listed.
        let nodes = Arc::new(cluster.nodes_and_pools(drop).await?.into());
        self.nodes = Some((Instant::now(), Arc::clone(&nodes)));
        Ok(nodes)
    }
}

impl Judge<'_> {
    pub fn facts(&self) -> Facts {
        Facts::new(self.scope.default_tolerations)
    }

    /// Without a `template`, all that podplacer did not give the Pod counts as its own.
    pub async fn pod(
        &self,
        json: &str,
        template: Option<&PodTemplate>,
        facts: &mut Facts,
    ) -> Result<JudgedPod, Error> {
        let live: LivePod = parse("a Pod", json)?;
        let pod = self.lookups.renew(workload(&live, json)?, template, facts).await?;
        let options = self.scope.options();
        let decision =
            self.lookups.decide(self.policy, &pod.new, facts, options, patient_deadline());
        Ok(JudgedPod::new(live, &pod, &decision.await?))
    }

    /// A new Pod has passed the mutators that run today, so it is judged with their values.
    async fn new_pod(
        &self,
        json: &str,
        template: Option<&PodTemplate>,
        facts: &mut Facts,
    ) -> Result<NewPod, Error> {
        let judged = self.pod(json, None, facts).await?;
        let against_template = self.pod(json, template, facts).await?.difference;
        Ok(NewPod {
            occupant: occupant(&judged.live, json)?,
            foreign: against_template.map(|difference| difference.foreign).unwrap_or_default(),
            judged,
        })
    }
}

fn occupant(live: &LivePod, json: &str) -> Result<Occupant, Error> {
    Ok(Occupant::new(&workload(live, json)?, parse("a Pod", json)?))
}

impl Cluster {
    /// A Pod that is being deleted is left out, since a replacement can wait for its room.
    async fn occupancy(&self) -> Result<Occupancy, Error> {
        let (mut occupancy, mut pages) = (Occupancy::default(), self.unfinished_pods(None));
        while let Some(page) = pages.next_raw().await? {
            for json in page {
                let live: LivePod = parse("a Pod", json.get())?;
                if let Some(node) = live.node.clone().filter(|_| !live.is_ending) {
                    occupancy.insert(live.uid.clone(), node, occupant(&live, json.get())?);
                }
            }
        }
        Ok(occupancy)
    }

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
