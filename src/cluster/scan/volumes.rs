//! The nodes that a Pod's claims tie it to. As the scheduler does, it goes from claim to volume.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use k8s_openapi::api::core::v1 as api;
use kube::api::ListParams;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::examine::UNFINISHED;
use super::{Cluster, Error, Survey, parse};
use crate::engine::analysis::drift::evict::Reason;
use crate::engine::analysis::drift::{LivePod, Volume};
use crate::engine::kubernetes::Required;
use crate::engine::text::Text;

/// A claim or a volume.
#[derive(Deserialize)]
struct Stored {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: Text,
    name: Text,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    volume_name: Text,
    access_modes: Vec<Text>,
    node_affinity: NodeAffinity,
    host_path: Option<HostPath>,
}

#[derive(Deserialize)]
struct HostPath {
    path: Text,
}

#[derive(Default, Deserialize)]
struct NodeAffinity {
    required: Option<Arc<Required>>,
}

/// What ties a claim's data to some nodes.
#[derive(Clone)]
enum Tie {
    /// As in [`Volume::affinity`].
    Affinity(Option<Arc<Required>>),
    /// The scheduler does not know of this tie, so the data would stay behind.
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
                    let Stored { metadata, spec } = parse("a claim", json.get())?;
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
                let Stored { metadata, spec } = parse("a volume", json.get())?;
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

    /// The volumes that hold `pod` to some nodes. A host path behind a claim is noted in the Pod.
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

impl Cluster {
    /// One Pod's volumes as they are now, or else why a new Pod might not get them.
    pub(super) async fn volumes_of(
        &self,
        pod: &LivePod,
    ) -> Result<Result<Vec<Volume>, Reason>, Error> {
        match self.read_volumes(pod).await {
            Err(error) if error.is_forbidden() => {
                Ok(Err(Reason::VolumesUnknown(error.to_string())))
            }
            read => read,
        }
    }

    async fn read_volumes(&self, pod: &LivePod) -> Result<Result<Vec<Volume>, Reason>, Error> {
        let (mut volumes, mut exclusive) = (Vec::new(), Vec::new());
        for name in &pod.storage.claims {
            let claim = self.read::<api::PersistentVolumeClaim>(Some(&pod.namespace), name).await?;
            // A deleted claim lives on only for as long as a Pod uses it.
            let Some(claim) = stored(claim)?.filter(|it| it.metadata.deletion_timestamp.is_none())
            else {
                return Ok(Err(Reason::ClaimGoing(name.clone())));
            };
            if claim.spec.volume_name.is_empty() {
                continue;
            }
            let volume = self.read::<api::PersistentVolume>(None, &claim.spec.volume_name).await?;
            let Some(Stored { spec, .. }) = stored(volume)? else {
                volumes.push(Volume { claim: name.clone(), affinity: None });
                continue;
            };
            if !spec.access_modes.iter().any(|mode| mode.ends_with("Many")) {
                exclusive.push(name);
            }
            let has_written = pod.node.is_some() && pod.storage.written_claims.contains(name);
            match (spec.node_affinity.required, spec.host_path) {
                (affinity @ Some(_), _) => volumes.push(Volume { claim: name.clone(), affinity }),
                (None, Some(it)) if has_written => return Ok(Err(Reason::HostPath(it.path))),
                (None, _) => {}
            }
        }
        Ok(self.other_user(pod, &exclusive).await?.map_or(Ok(volumes), Err))
    }

    /// A Pod that would keep one of `claims` attached to the node that `pod` is to leave.
    async fn other_user(&self, pod: &LivePod, claims: &[&Text]) -> Result<Option<Reason>, Error> {
        let Some(node) = pod.node.as_ref().filter(|_| !claims.is_empty()) else { return Ok(None) };
        let params = ListParams::default().fields(&format!("{UNFINISHED},spec.nodeName={node}"));
        let mut pages = self.list::<api::Pod>(Some(&pod.namespace), params);
        while let Some(page) = pages.next_raw().await? {
            for json in page {
                let other: LivePod = parse("a Pod", json.get())?;
                let shared = other.storage.claims.iter().find(|it| claims.contains(it));
                if let Some(claim) = shared.filter(|_| other.uid != pod.uid) {
                    return Ok(Some(Reason::ClaimShared {
                        claim: claim.clone(),
                        user: other.name,
                    }));
                }
            }
        }
        Ok(None)
    }
}

fn stored(json: Option<String>) -> Result<Option<Stored>, Error> {
    json.map(|json| parse("a claim or volume", &json)).transpose()
}
