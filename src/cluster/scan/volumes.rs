//! Finds the nodes that each Pod's claims tie it to, by following each claim to its volume as the
//! scheduler does.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1 as api;
use kube::api::ListParams;

use super::survey::Survey;
use crate::cluster::read::{ClaimOrVolume, parse};
use crate::cluster::{Cluster, Error};
use crate::engine::analysis::drift::{LivePod, Volume};
use crate::engine::kubernetes::Required;
use crate::engine::text::Text;

/// What ties a claim's data to some nodes.
#[derive(Clone)]
enum Tie {
    /// The nodes that can reach the volume, as in [`Volume::affinity`].
    Affinity(Option<Arc<Required>>),
    /// A directory on one node. The scheduler does not know of this tie, so the data would stay
    /// behind.
    HostPath(Text),
}

/// The claims that are tied to some nodes, by namespace and name.
#[derive(Default)]
pub struct Volumes(HashMap<(Text, Text), Tie>);

impl Volumes {
    pub async fn list(cluster: &Cluster, survey: &Survey) -> Result<Self, Error> {
        // Claims come first, or a volume that is made between the lists would seem to be missing.
        let mut claims = Vec::new();
        for namespace in survey.scopes() {
            let mut pages =
                cluster.list::<api::PersistentVolumeClaim>(namespace, ListParams::default());
            while let Some(page) = pages.next_raw().await? {
                for json in page {
                    let ClaimOrVolume { metadata, spec } = parse("a claim", json.get())?;
                    if !spec.volume_name.is_empty() {
                        claims.push(((metadata.namespace, metadata.name), spec.volume_name));
                    }
                }
            }
        }
        // Thousands of volumes usually share a handful of zones.
        let (mut by_name, mut affinities) = (HashMap::new(), HashSet::new());
        let mut pages = cluster.list::<api::PersistentVolume>(None, ListParams::default());
        while let Some(page) = pages.next_raw().await? {
            for json in page {
                let ClaimOrVolume { metadata, spec } = parse("a volume", json.get())?;
                let shared = spec.node_affinity.required.map(|affinity| {
                    let shared = affinities.get(&affinity).cloned().unwrap_or(affinity);
                    affinities.insert(Arc::clone(&shared));
                    Tie::Affinity(Some(shared))
                });
                let by_path = spec.host_path.map(|host_path| Tie::HostPath(host_path.path));
                by_name.insert(metadata.name, shared.or(by_path));
            }
        }
        let tied = claims.into_iter().filter_map(|(claim, volume)| {
            // No node fits a missing volume, and every node fits one without an affinity.
            let tie = by_name.get(&volume).cloned().unwrap_or(Some(Tie::Affinity(None)));
            Some((claim, tie?))
        });
        Ok(Self(tied.collect()))
    }

    /// The volumes that hold `pod` to some nodes. If a claim that the Pod writes to is backed by a
    /// host path, that path is noted in `pod`.
    pub fn of(&self, pod: &mut LivePod) -> Vec<Volume> {
        let mut bound = Vec::new();
        for claim in &pod.storage.claims {
            match self.0.get(&(pod.namespace.clone(), claim.clone())).cloned() {
                Some(Tie::Affinity(affinity)) => {
                    bound.push(Volume { claim: claim.clone(), affinity })
                }
                Some(Tie::HostPath(path)) if pod.storage.written_claims.contains(claim) => {
                    pod.storage.host_path.get_or_insert(path);
                }
                _ => {}
            }
        }
        bound
    }
}
