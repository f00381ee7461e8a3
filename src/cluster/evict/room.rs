//! Reads what shows whether a new Pod would find room: the nodes, the Pods on them, and the Pods
//! that are already waiting for a node.

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{Node, Pod};

use super::judge::occupant;
use crate::cluster::read::parse;
use crate::cluster::{Cluster, Error};
use crate::engine::analysis::drift::evict::{JudgedPod, Occupancy, PodName};
use crate::engine::analysis::drift::{LivePod, Nodes, Obstacle, Unschedulable, Volume};
use crate::engine::kubernetes;

/// How long a list of nodes is trusted to show that no node fits. A large cluster has too many
/// nodes to list them again for each such Pod.
const NODES_LIFETIME: Duration = Duration::from_secs(5);
/// How long a census of the Pods on each node is used. A large cluster has too many Pods to list
/// them for each eviction, and the evictor tracks its own moves in between.
const CENSUS_LIFETIME: Duration = Duration::from_secs(30);

/// Reads a cluster's capacity, and remembers the costly lists between evictions.
pub struct Room<'a> {
    cluster: &'a Cluster,
    unschedulable: Unschedulable,
    nodes: Option<(Instant, Arc<Nodes>)>,
    last_census: Option<Instant>,
    /// A dry run takes only one census, since a second would undo the moves that the run has only
    /// imagined.
    is_dry_run: bool,
}

impl<'a> Room<'a> {
    pub fn new(cluster: &'a Cluster, unschedulable: Unschedulable, is_dry_run: bool) -> Self {
        Self { cluster, unschedulable, nodes: None, last_census: None, is_dry_run }
    }

    /// A Pod that wants the same nodes as `new`, that the scan found unschedulable, and that still
    /// is.
    pub async fn unschedulable_like(&mut self, new: &JudgedPod) -> Result<Option<PodName>, Error> {
        let found = self.unschedulable.pool_mut(&new.wanted);
        while let Some((name, uid)) = found.last() {
            let json = self.cluster.read::<Pod>(Some(&name.namespace), &name.name).await?;
            let pod: Option<LivePod> = json.map(|json| parse("a Pod", &json)).transpose()?;
            let same = pod.filter(|pod| pod.uid == *uid && !pod.is_ending);
            if same.is_some_and(|pod| pod.obstacle == Some(Obstacle::Unschedulable)) {
                return Ok(Some(name.clone()));
            }
            found.pop();
        }
        Ok(None)
    }

    /// Counts what the Pods on each node take up. `None` while the last census is recent enough.
    /// The inner error means that the user has no right to list all Pods.
    pub async fn census(&mut self) -> Result<Option<Result<Occupancy, String>>, Error> {
        if self
            .last_census
            .is_some_and(|taken| self.is_dry_run || taken.elapsed() < CENSUS_LIFETIME)
        {
            return Ok(None);
        }
        let census = match self.cluster.occupancy().await {
            Err(error) if error.is_forbidden() => Err(error.to_string()),
            read => Ok(read?),
        };
        (self.last_census, self.nodes) = (Some(Instant::now()), None);
        Ok(Some(census))
    }

    /// The cluster's nodes and NodePools. The last list is used again while the Pod's own node, and
    /// one node that the Pod could go to, are unchanged.
    pub async fn nodes(
        &mut self,
        pod: &JudgedPod,
        new: &JudgedPod,
        volumes: &[Volume],
    ) -> Result<Arc<Nodes>, Error> {
        let cluster = self.cluster;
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

impl Cluster {
    /// Lists what each Pod takes up on its node. A Pod that is being deleted is left out, since a
    /// replacement can wait for its room.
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
}
