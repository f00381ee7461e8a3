//! Whether evicting one Pod is safe, by all that was read just before.

use std::sync::Arc;

use super::outcome::Misplacement;
use super::{JudgedPod, Reason, Set};
use crate::engine::analysis::drift::{Nodes, Volume};

pub struct Case {
    pub pod: JudgedPod,
    pub set: Set,
    pub nodes: Arc<Nodes>,
    /// The error is what is wrong with one of its claims.
    pub volumes: Result<Vec<Volume>, Reason>,
    /// Its replacement, as admission left it in a dry run. Only this shows that podplacer is up, is
    /// called for the namespace, and has the policy that we have read.
    pub new_pod: Result<JudgedPod, Reason>,
    /// The answer to a dry run of its eviction.
    pub eviction: Result<(), Reason>,
}

impl Case {
    /// Reasons that will stay come before those that may pass, so that nobody waits in vain.
    pub(super) fn check(&self, max_unavailable: usize) -> Result<(), Reason> {
        self.check_destination()?;
        self.set.would_replace(&self.pod.live)?;
        let ready = self.set.pods.iter().filter(|it| it.live.is_ready).count();
        let wanted = self.set.replicas();
        if self.pod.live.is_ready && wanted.saturating_sub(ready) >= max_unavailable {
            return Err(Reason::Unavailable { ready, wanted });
        }
        self.eviction.clone()
    }

    fn check_destination(&self) -> Result<(), Reason> {
        let Self { pod, nodes, .. } = self;
        let node = pod.live.node.as_ref().and_then(|name| nodes.get(name));
        if node.is_some_and(|node| node.fits(&pod.wanted)) {
            return Err(Reason::NodeFits);
        } else if pod.live.is_gated {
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
        if nodes.fitting(&new.wanted, volumes).any(|node| node.fits(&pod.wanted)) {
            Ok(())
        } else if volumes.is_empty() {
            Err(Reason::NoNode)
        } else {
            Err(Reason::NoNodeForVolumes(volumes.iter().map(Volume::to_string).collect()))
        }
    }
}
