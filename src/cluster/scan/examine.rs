//! Reads all that bears on evicting one Pod, afresh: the scan may be hours old by its turn.

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::core::v1::Pod;
use kube::Resource;
use kube::api::{GetParams, ListParams};
use kube::core::Request;

use super::{Scope, parse, workload};
use crate::cluster::{Cluster, Error, Lookups, call, patient_deadline};
use crate::engine::analysis::drift::evict::{
    Case, Examined, JudgedPod, LiveOwner, PodName, Reason, Set,
};
use crate::engine::analysis::drift::{LivePod, Nodes};
use crate::engine::kubernetes::{Facts, OwnerRef, Syntax};
use crate::engine::policy::Policy;

pub const UNFINISHED: &str = "status.phase!=Succeeded,status.phase!=Failed";
/// A large cluster's nodes are too many to list for each Pod that is only left or held.
const NODES_LIFETIME: Duration = Duration::from_secs(5);

pub struct Examiner<'a> {
    cluster: &'a Cluster,
    policy: &'a Policy,
    scope: &'a Scope,
    lookups: Lookups,
    nodes: Option<(Instant, Arc<Nodes>)>,
}

impl<'a> Examiner<'a> {
    pub fn new(cluster: &'a Cluster, policy: &'a Policy, scope: &'a Scope) -> Self {
        Self {
            cluster,
            policy,
            scope,
            lookups: Lookups::new(cluster, &Arc::default()),
            nodes: None,
        }
    }

    pub fn forget_nodes(&mut self) {
        self.nodes = None;
    }

    pub async fn examine(&mut self, name: &PodName) -> Result<Examined, Error> {
        let (cluster, facts) = (self.cluster, &mut Facts::new(self.scope.default_tolerations));
        let Some(json) = cluster.read::<Pod>(Some(&name.namespace), &name.name).await? else {
            return Ok(Examined::Resolved);
        };
        let pod = self.judge(&json, facts).await?;
        if pod.live.is_ending || pod.difference.is_none() {
            return Ok(Examined::Resolved);
        }
        let Some(owner) = &pod.live.set else { return Ok(Examined::Held(Reason::NoSet)) };
        let Some(set) = self.set(&name.namespace, owner).await? else {
            return Ok(Examined::Held(Reason::NoSet));
        };
        if set.pods.iter().all(|it| it.live.uid != pod.live.uid) {
            return Ok(Examined::Held(Reason::Changed));
        }
        let new_pod = match cluster.try_pod(&name.namespace, &set.new_pod(&pod.live)).await? {
            Ok(json) => Ok(self.judge(&json, facts).await?),
            Err(refusal) => Err(Reason::NewPodRefused(refusal)),
        };
        Ok(Examined::Case(Box::new(Case {
            nodes: self.nodes().await?,
            volumes: cluster.volumes_of(&pod.live).await,
            eviction: cluster.try_eviction(name, &pod.live.uid).await?,
            pod,
            set,
            new_pod,
        })))
    }

    /// `None` if it, or its Deployment, is gone or being deleted.
    pub async fn set(&self, namespace: &str, reference: &OwnerRef) -> Result<Option<Set>, Error> {
        let Some(owner) = self.owner(namespace, reference).await? else { return Ok(None) };
        let mut deployment = None;
        if let Some(reference) = owner.deployment() {
            deployment = self.owner(namespace, reference).await?;
            if deployment.is_none() {
                return Ok(None);
            }
        }
        let params = ListParams::default().labels(&owner.selector().to_string()).fields(UNFINISHED);
        let mut pages = self.cluster.list::<Pod>(Some(namespace), params);
        let (mut pods, facts) = (Vec::new(), &mut Facts::new(self.scope.default_tolerations));
        while let Some(page) = pages.next_raw().await? {
            for json in page {
                let pod = self.judge(json.get(), facts).await?;
                let is_its = pod.live.set.as_ref().is_some_and(|it| it.uid == reference.uid);
                if is_its && !pod.live.is_ending {
                    pods.push(pod);
                }
            }
        }
        Ok(Some(Set { owner, deployment, pods }))
    }

    async fn owner(&self, namespace: &str, owner: &OwnerRef) -> Result<Option<LiveOwner>, Error> {
        let (cluster, namespace) = (self.cluster, Some(namespace));
        let json = match &*owner.kind {
            "Deployment" => cluster.read::<Deployment>(namespace, &owner.name).await?,
            "ReplicaSet" => cluster.read::<ReplicaSet>(namespace, &owner.name).await?,
            _ => cluster.read::<StatefulSet>(namespace, &owner.name).await?,
        };
        let found: Option<LiveOwner> = json.map(|json| parse("an owner", &json)).transpose()?;
        Ok(found.filter(|it| it.answers_to(owner)))
    }

    async fn judge(&self, json: &str, facts: &mut Facts) -> Result<JudgedPod, Error> {
        let live: LivePod = parse("a Pod", json)?;
        let (pod, options) = (workload(&live, json)?, self.scope.options());
        let decision = self.lookups.decide(self.policy, &pod, facts, options, patient_deadline());
        Ok(JudgedPod::new(live, &pod, &decision.await?))
    }

    async fn nodes(&mut self) -> Result<Arc<Nodes>, Error> {
        if let Some((read, nodes)) = &self.nodes
            && read.elapsed() < NODES_LIFETIME
        {
            return Ok(Arc::clone(nodes));
        }
        let nodes = Arc::new(self.cluster.nodes().await?.into());
        self.nodes = Some((Instant::now(), Arc::clone(&nodes)));
        Ok(nodes)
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
