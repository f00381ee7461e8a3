//! All that was read just before one Pod's eviction, and where its replacement would go.

use std::sync::Arc;

use super::{JudgedPod, Occupancy, Occupant, PodName, Reason, Set};
use crate::engine::analysis::drift::{Nodes, Volume};
use crate::engine::kubernetes::Node;

pub struct Case {
    pub pod: JudgedPod,
    pub set: Set,
    pub nodes: Arc<Nodes>,
    /// What is on the nodes, if that has been read since the last case. The error is why it may not be.
    pub census: Option<Result<Occupancy, String>>,
    /// The volumes that tie the Pod to some nodes. The error is what is wrong with one of its claims.
    pub volumes: Result<Vec<Volume>, Reason>,
    /// A dry run of the replacement. Only that shows that podplacer is up, is called for the namespace,
    /// and has the policy that the command has read. The error is why admission refused it.
    pub new_pod: Result<NewPod, String>,
    /// A Pod that is placed as the replacement would be, and that the scheduler has no room for.
    pub unschedulable: Option<PodName>,
    /// The answer to a dry run of the Pod's eviction.
    pub eviction: Result<(), Reason>,
}

/// A Pod's replacement, as admission left it in a dry run.
#[derive(Default)]
pub struct NewPod {
    pub judged: JudgedPod,
    pub occupant: Occupant,
    /// The values that another mutator has given the replacement.
    pub foreign: Vec<String>,
}

impl Case {
    /// The node or NodePool that the replacement would go to, or why it would stay Pending. `None`
    /// if the new Pod or its volumes are not known.
    pub(super) fn destination(
        &self,
        occupancy: Result<&Occupancy, &String>,
    ) -> Option<Result<&Node, Reason>> {
        let (new, volumes) = (self.new_pod.as_ref().ok()?, self.volumes.as_ref().ok()?);
        let (pools, nodes): (Vec<_>, Vec<_>) = (self.nodes)
            .destinations(&self.pod.wanted, &new.judged.wanted, volumes)
            .partition(|node| node.is_pool());
        let seat = match occupancy {
            Ok(occupancy) => occupancy
                .seat(&self.pod.live, &new.occupant, &nodes, &self.nodes)
                .map(|seat| seat.map_err(Reason::Crowded)),
            Err(cause) => nodes.first().map(|_| Err(Reason::OccupancyUnknown(cause.clone()))),
        };
        let seat = seat.unwrap_or_else(|| Err(Reason::no_node(volumes)));
        Some(seat.or_else(|reason| pools.first().copied().ok_or(reason)))
    }
}
