//! Reads the volumes of one Pod just before its eviction, to see whether a new Pod would get them.

use k8s_openapi::api::core::v1 as api;
use kube::api::ListParams;

use crate::cluster::read::{ClaimOrVolume, UNFINISHED, parse};
use crate::cluster::{Cluster, Error};
use crate::engine::analysis::drift::evict::Reason;
use crate::engine::analysis::drift::{LivePod, Volume};
use crate::engine::text::Text;

impl Cluster {
    /// Reads the volumes of `pod` as they are now. The inner error says why a new Pod might not get
    /// them.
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
            let Some(claim) =
                stored(claim)?.filter(|claim| claim.metadata.deletion_timestamp.is_none())
            else {
                return Ok(Err(Reason::ClaimGoing(name.clone())));
            };
            if claim.spec.volume_name.is_empty() {
                continue;
            }
            let volume = self.read::<api::PersistentVolume>(None, &claim.spec.volume_name).await?;
            let Some(ClaimOrVolume { spec, .. }) = stored(volume)? else {
                volumes.push(Volume { claim: name.clone(), affinity: None });
                continue;
            };
            if !spec.access_modes.iter().any(|mode| mode.ends_with("Many")) {
                exclusive.push(name);
            }
            let has_written = pod.node.is_some() && pod.storage.written_claims.contains(name);
            match (spec.node_affinity.required, spec.host_path) {
                (affinity @ Some(_), _) => volumes.push(Volume { claim: name.clone(), affinity }),
                (None, Some(host)) if has_written => return Ok(Err(Reason::HostPath(host.path))),
                (None, _) => {}
            }
        }
        Ok(self.other_user(pod, &exclusive).await?.map_or(Ok(volumes), Err))
    }

    /// Finds another Pod that would keep one of `claims` attached to the node that `pod` is to
    /// leave.
    async fn other_user(&self, pod: &LivePod, claims: &[&Text]) -> Result<Option<Reason>, Error> {
        let Some(node) = pod.node.as_ref().filter(|_| !claims.is_empty()) else { return Ok(None) };
        let params = ListParams::default().fields(&format!("{UNFINISHED},spec.nodeName={node}"));
        let mut pages = self.list::<api::Pod>(Some(&pod.namespace), params);
        while let Some(page) = pages.next_raw().await? {
            for json in page {
                let other: LivePod = parse("a Pod", json.get())?;
                let shared = other.storage.claims.iter().find(|claim| claims.contains(claim));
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

fn stored(json: Option<String>) -> Result<Option<ClaimOrVolume>, Error> {
    json.map(|json| parse("a claim or volume", &json)).transpose()
}
