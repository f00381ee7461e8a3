//! The one list of reasons to leave a Pod where it is, each with the flag that lifts it.

use std::collections::HashSet;

use super::outcome::Misplacement;
use super::{Case, Limits, NewPod, Occupancy, Reason, Waiver};
use crate::engine::analysis::drift::storage::Storage;
use crate::engine::analysis::drift::{LivePod, Obstacle};
use crate::engine::kubernetes::Node;
use crate::engine::text::Text;

type Check = fn(&Hearing) -> Option<Reason>;

const HOLDS: [(Check, Option<Waiver>); 15] = [
    (is_gated, None),
    (new_pod_would_not_move, None),
    (volumes_cannot_follow, None),
    (has_host_path, None),
    (shares_a_device, None),
    (would_not_be_replaced, None),
    (must_not_overlap, None),
    (has_opted_out, Some(Waiver::OptOuts)),
    (has_scratch_data, Some(Waiver::DataLoss)),
    (has_nowhere_to_go, Some(Waiver::ScaleUp)),
    (has_unready_siblings, None),
    (is_only_ready_replica, Some(Waiver::Downtime)),
    (follows_an_unschedulable_pod, None),
    (follows_a_scout, None),
    (is_not_evictable, None),
];

/// One Pod's case, with what the run knows beyond it.
pub struct Hearing<'a> {
    pub case: &'a Case,
    pub limits: &'a Limits,
    /// What the nodes hold. The error is why their Pods may not be listed.
    pub occupancy: Result<&'a Occupancy, &'a String>,
    /// Where the new Pod would go. Under `strategy: Recreate`, that is the last Pod of a restart.
    pub destination: Option<Result<&'a Node, Reason>>,
    /// The UIDs of the Pods that a dry run has moved, and whose replacements would be ready by now.
    pub moved: Option<&'a HashSet<Text>>,
    /// Whether some replacements are on their way.
    pub has_flights: bool,
    /// Whether one of those replacements waits for a node that may never come.
    pub has_scout: bool,
}

impl Hearing<'_> {
    /// Whether the Pod may go. If not, gives the reasons that are hardest to lift. So nobody waits in
    /// vain, or adds a flag in vain, and one run names all the flags that a Pod needs.
    pub fn verdict(&self) -> Result<(), Reason> {
        if self.node().is_some_and(|node| node.fits(&self.case.pod.wanted)) {
            return Err(Reason::NodeFits);
        }
        let holding = HOLDS.iter().filter_map(|(check, waiver)| match waiver {
            Some(waiver) if self.limits.waivers.contains(waiver) => None,
            Some(waiver) => Some(Reason::Unless(check(self)?.into(), *waiver)),
            None => check(self),
        });
        let mut reasons: Vec<_> = holding.collect();
        let hardness = |reason: &Reason| match reason {
            _ if reason.may_pass() => 0,
            Reason::Unless(..) => 1,
            _ => 2,
        };
        let hardest = reasons.iter().map(hardness).max();
        reasons.retain(|reason| Some(hardness(reason)) == hardest);
        match reasons.len() {
            0 => Ok(()),
            1 => Err(reasons.remove(0)),
            _ => Err(Reason::Several(reasons)),
        }
    }

    fn pod(&self) -> &LivePod {
        &self.case.pod.live
    }

    /// The Pod, if it has a node. One without has no data, no work and no place to lose.
    fn scheduled(&self) -> Option<&LivePod> {
        self.pod().node.is_some().then_some(self.pod())
    }

    fn node(&self) -> Option<&Node> {
        self.case.nodes.get(self.pod().node.as_ref()?)
    }

    fn is_ready(&self, pod: &LivePod) -> bool {
        pod.is_ready || self.moved.is_some_and(|moved| moved.contains(&pod.uid))
    }

    fn ready_replicas(&self) -> usize {
        self.case.set.wanted_pods().filter(|pod| self.is_ready(pod)).count()
    }
}

fn is_gated(hearing: &Hearing) -> Option<Reason> {
    (hearing.pod().obstacle == Some(Obstacle::Gated)).then_some(Reason::Gated)
}

fn new_pod_would_not_move(hearing: &Hearing) -> Option<Reason> {
    let Case { pod, new_pod, .. } = hearing.case;
    let denial = pod.difference.as_ref().and_then(|difference| difference.denial.as_ref());
    let NewPod { judged: new, foreign, .. } = match (denial, new_pod) {
        (Some(refusal), _) | (_, Err(refusal)) => {
            return Some(Reason::NewPodRefused(refusal.clone()));
        }
        (None, Ok(new)) => new,
    };
    let is_overruled =
        |(key, value)| new.wanted.node_selector.get(key).is_some_and(|got| got != value);
    let may_return = hearing.node().is_some_and(|node| node.fits(&new.wanted));
    if new.live.node.is_some() {
        Some(Reason::NewPodPinned)
    } else if let Some(difference) = new.difference.clone() {
        Some(Reason::NewPodMisplaced(Misplacement(difference.into())))
    } else if !foreign.is_empty()
        && (may_return || pod.wanted.node_selector.iter().any(is_overruled))
    {
        Some(Reason::NewPodMutated(foreign.clone()))
    } else {
        // A rule may match a label that the Pod has gained while it ran.
        may_return.then_some(Reason::NewPodReturns)
    }
}

fn volumes_cannot_follow(hearing: &Hearing) -> Option<Reason> {
    match &hearing.case.volumes {
        Err(reason) => Some(reason.clone()),
        // No new node would reach a missing volume either.
        Ok(volumes) => {
            volumes.iter().any(|volume| volume.affinity.is_none()).then(|| Reason::no_node(volumes))
        }
    }
}

fn has_host_path(hearing: &Hearing) -> Option<Reason> {
    hearing.scheduled()?.storage.host_path.clone().map(Reason::HostPath)
}

/// A ResourceClaim stays on its node for as long as any Pod there uses it.
fn shares_a_device(hearing: &Hearing) -> Option<Reason> {
    let (pod, new) = (hearing.pod(), hearing.case.new_pod.as_ref().ok()?);
    let is_left_behind = |node: &Text| match &pod.node {
        Some(own) => own == node,
        None => hearing.case.nodes.get(node).is_none_or(|node| !node.fits(&new.judged.wanted)),
    };
    let sharing = match hearing.occupancy {
        Ok(occupancy) => occupancy.sharing_devices(pod, &new.occupant),
        Err(_) if new.occupant.device_claims.is_empty() => return None,
        Err(cause) => return Some(Reason::OccupancyUnknown(cause.clone())),
    };
    let (claim, user, _) = sharing.filter(|(.., node)| is_left_behind(node)).min()?;
    Some(Reason::DeviceShared { claim: claim.clone(), user: user.clone() })
}

fn would_not_be_replaced(hearing: &Hearing) -> Option<Reason> {
    hearing.case.set.would_replace(hearing.pod(), |pod| hearing.is_ready(pod)).err()
}

/// A ReplicaSet starts the new Pod while the old one stops, whatever its Deployment's strategy.
fn must_not_overlap(hearing: &Hearing) -> Option<Reason> {
    let (pod, deployment) = (hearing.pod(), hearing.case.set.recreating_deployment()?);
    // A restart takes all of its Pods down, so it is offered only if they would come back whole.
    let Storage { host_path, scratch, .. } = &pod.storage;
    let danger = hearing
        .destination
        .clone()?
        .err()
        .or_else(|| host_path.clone().map(Reason::HostPath))
        .or_else(|| (!scratch.is_empty()).then(|| Reason::Scratch(scratch.clone())));
    let heeds_opt_outs = !hearing.limits.waivers.contains(&Waiver::OptOuts);
    let danger = danger
        .or_else(|| new_pod_would_not_move(hearing))
        .or_else(|| hearing.case.unschedulable.clone().map(Reason::PoolFull))
        .or_else(|| has_opted_out(hearing).filter(|_| heeds_opt_outs));
    if let Some(danger) = danger {
        return Some(Reason::MustNotOverlap(danger.into()));
    }
    let (kubectl, namespace) = (&hearing.limits.kubectl, &pod.namespace);
    Some(Reason::NeedsRestart(format!(
        "{kubectl} -n {namespace} rollout restart deployment/{deployment}"
    )))
}

fn has_opted_out(hearing: &Hearing) -> Option<Reason> {
    hearing.scheduled()?.opt_out.clone().map(Reason::OptedOut)
}

fn has_scratch_data(hearing: &Hearing) -> Option<Reason> {
    let lost = hearing.pod().lost();
    (!lost.is_empty()).then(|| Reason::Scratch(lost.to_vec()))
}

fn has_nowhere_to_go(hearing: &Hearing) -> Option<Reason> {
    match hearing.destination.clone()?.err()? {
        // Until a replacement has arrived, the node that it takes is only a guess.
        Reason::Crowded(_) if hearing.has_flights => Some(Reason::RoomUnsettled),
        reason => Some(reason),
    }
}

fn has_unready_siblings(hearing: &Hearing) -> Option<Reason> {
    let (ready, wanted) = (hearing.ready_replicas(), hearing.case.set.replicas());
    (hearing.pod().is_ready && wanted.saturating_sub(ready) >= hearing.limits.max_unavailable)
        .then_some(Reason::Unavailable { ready, wanted })
}

fn is_only_ready_replica(hearing: &Hearing) -> Option<Reason> {
    (hearing.scheduled()?.is_ready && hearing.ready_replicas() <= 1)
        .then(|| Reason::OnlyReadyReplica { has_siblings: hearing.case.set.replicas() > 1 })
}

fn follows_an_unschedulable_pod(hearing: &Hearing) -> Option<Reason> {
    hearing.scheduled().and(hearing.case.unschedulable.clone()).map(Reason::PoolFull)
}

/// One Pod finds out whether a node comes, however many may be on their way at once.
fn follows_a_scout(hearing: &Hearing) -> Option<Reason> {
    (hearing.has_scout && matches!(hearing.destination, Some(Err(_)))).then_some(Reason::AwaitsNode)
}

fn is_not_evictable(hearing: &Hearing) -> Option<Reason> {
    hearing.case.eviction.clone().err()
}
