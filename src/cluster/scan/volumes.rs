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
}

#[derive(Default, Deserialize)]
struct NodeAffinity {
    required: Option<Arc<Required>>,
}

/// The node affinity of each bound volume that has one, by its claim's namespace and name.
#[derive(Default)]
pub struct Volumes(HashMap<(Text, Text), Arc<Required>>);

impl Volumes {
    pub async fn list(cluster: &Cluster, survey: &Survey) -> Result<Self, Error> {
        // Thousands of volumes usually share a handful of zones.
        let (mut by_name, mut affinities) = (HashMap::new(), HashSet::new());
        let mut pages = cluster.list::<api::PersistentVolume>(None, ListParams::default());
        while let Some(page) = pages.next_raw().await? {
            for json in page {
                let Stored { metadata, spec } = parse("a volume", json.get())?;
                let Some(affinity) = spec.node_affinity.required else { continue };
                let shared = affinities.get(&affinity).cloned().unwrap_or(affinity);
                affinities.insert(Arc::clone(&shared));
                by_name.insert(metadata.name, shared);
            }
        }
        let mut by_claim = HashMap::new();
        for namespace in survey.scopes() {
            let mut pages =
                cluster.list::<api::PersistentVolumeClaim>(namespace, ListParams::default());
            while let Some(page) = pages.next_raw().await? {
                for json in page {
                    let Stored { metadata, spec } = parse("a claim", json.get())?;
                    let affinity = by_name.get(&spec.volume_name).cloned();
                    by_claim.extend(affinity.map(|it| ((metadata.namespace, metadata.name), it)));
                }
            }
        }
        Ok(Self(by_claim))
    }

    pub fn of(&self, pod: &LivePod) -> Vec<Volume> {
        let bound = pod.claims.iter().filter_map(|claim| {
            let affinity = self.0.get(&(pod.namespace.clone(), claim.clone()))?;
            Some(Volume { claim: claim.clone(), affinity: Arc::clone(affinity) })
        });
        bound.collect()
    }
}

impl Cluster {
    /// One Pod's volumes as they are now, or else why a new Pod might not get them.
    pub(super) async fn volumes_of(&self, pod: &LivePod) -> Result<Vec<Volume>, Reason> {
        let unknown = |error: Error| Reason::VolumesUnknown(error.to_string());
        let (mut volumes, mut exclusive) = (Vec::new(), Vec::new());
        for name in &pod.claims {
            let claim = self.read::<api::PersistentVolumeClaim>(Some(&pod.namespace), name).await;
            let claim = claim.and_then(stored).map_err(unknown)?;
            // A deleted claim lives on only for as long as a Pod uses it.
            let claim = claim.filter(|it| it.metadata.deletion_timestamp.is_none());
            let claim = claim.ok_or_else(|| Reason::ClaimGoing(name.clone()))?;
            let volume = self.read::<api::PersistentVolume>(None, &claim.spec.volume_name).await;
            let Some(Stored { spec, .. }) = volume.and_then(stored).map_err(unknown)? else {
                continue;
            };
            if !spec.access_modes.iter().any(|mode| mode.ends_with("Many")) {
                exclusive.push(name);
            }
            let affinity = spec.node_affinity.required;
            volumes.extend(affinity.map(|affinity| Volume { claim: name.clone(), affinity }));
        }
        self.other_user(pod, &exclusive).await.map_err(unknown)?.map_or(Ok(volumes), Err)
    }

    /// A Pod that would keep one of `claims` attached to the node that `pod` is to leave.
    async fn other_user(&self, pod: &LivePod, claims: &[&Text]) -> Result<Option<Reason>, Error> {
        let Some(node) = pod.node.as_ref().filter(|_| !claims.is_empty()) else { return Ok(None) };
        let params = ListParams::default().fields(&format!("{UNFINISHED},spec.nodeName={node}"));
        let mut pages = self.list::<api::Pod>(Some(&pod.namespace), params);
        while let Some(page) = pages.next_raw().await? {
            for json in page {
                let other: LivePod = parse("a Pod", json.get())?;
                let shared = other.claims.iter().find(|it| claims.contains(it));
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
