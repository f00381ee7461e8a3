//! Whether evicting one Pod is safe, by all that was read just before.

use std::sync::Arc;

use super::outcome::Misplacement;
use super::{JudgedPod, PodName, Reason, Set};
use crate::engine::analysis::drift::{LivePod, Nodes, Obstacle, Volume};

pub struct Case {
    pub pod: JudgedPod,
    pub set: Set,
    /// All of them, or only its own and one that it could go to.
    pub nodes: Arc<Nodes>,
    /// The error is what is wrong with one of its claims.
    pub volumes: Result<Vec<Volume>, Reason>,
    /// Its replacement, as admission left it in a dry run. Only this shows that podplacer is up, is
    /// called for the namespace, and has the policy that we have read.
    pub new_pod: Result<JudgedPod, Reason>,
    /// A Pod that is placed as the replacement would be, and that the scheduler has no room for.
    pub unschedulable: Option<PodName>,
    /// The answer to a dry run of its eviction.
    pub eviction: Result<(), Reason>,
}

impl Case {
    /// Reasons that will stay come before those that may pass, so that nobody waits in vain.
    pub(super) fn check(
        &self,
        max_unavailable: usize,
        is_ready: impl Fn(&LivePod) -> bool,
    ) -> Result<(), Reason> {
        let pod = &self.pod.live;
        self.check_destination()?;
        // A Pod without a node has no data there, and no place to lose.
        if let Some(path) = pod.node.as_ref().and(pod.storage.host_path.as_ref()) {
            return Err(Reason::HostPath(path.clone()));
        }
        self.set.would_replace(pod, &is_ready)?;
        let ready = self.set.wanted_pods().filter(|it| is_ready(it)).count();
        let wanted = self.set.replicas();
        if pod.is_ready && wanted.saturating_sub(ready) >= max_unavailable {
            return Err(Reason::Unavailable { ready, wanted });
        }
        if let Some(other) = pod.node.as_ref().and(self.unschedulable.as_ref()) {
            return Err(Reason::PoolFull(other.clone()));
        }
        self.eviction.clone()
    }

    fn check_destination(&self) -> Result<(), Reason> {
        let Self { pod, nodes, .. } = self;
        let node = pod.live.node.as_ref().and_then(|name| nodes.get(name));
        if node.is_some_and(|node| node.fits(&pod.wanted)) {
            return Err(Reason::NodeFits);
        } else if pod.live.obstacle == Some(Obstacle::Gated) {
            return Err(Reason::Gated);
        } else if let Some(denial) = pod.difference.as_ref().and_then(|it| it.denial.clone()) {
            return Err(Reason::NewPodRefused(denial));
        }

        let new = self.new_pod.as_ref().map_err(Reason::clone)?;
        if new.live.node.is_some() {
            return Err(Reason::NewPodPinned);
        } else if let Some(difference) = new.difference.clone() {
            return Err(Reason::NewPodMisplaced(Misplacement(difference.into())));
        } else if node.is_some_and(|node| node.fits(&new.wanted)) {
            // A rule may match a label that the Pod has gained while it ran.
            return Err(Reason::NewPodReturns);
        }

        let volumes = self.volumes.as_ref().map_err(Reason::clone)?;
        if nodes.destination(&pod.wanted, &new.wanted, volumes).is_some() {
            Ok(())
        } else if volumes.is_empty() {
            Err(Reason::NoNode)
        } else {
            Err(Reason::NoNodeForVolumes(volumes.iter().map(Volume::to_string).collect()))
        }
    }
}
