//! All that was read just before one Pod's eviction, and where its replacement would go.

use std::sync::Arc;

use super::occupancy::seat_of;
use super::{JudgedPod, Occupancy, Occupant, PodName, Reason, Set};
use crate::engine::analysis::drift::{Nodes, Volume};
use crate::engine::kubernetes::Node;
use crate::engine::text::Text;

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
        let placed = &new.judged.wanted;
        let fitting = || self.nodes.destinations(&self.pod.wanted, placed, volumes);
        let seat = |occupancy: &Occupancy, candidates| {
            occupancy.seat(&self.pod.live, (&new.occupant, placed), candidates, &self.nodes)
        };
        let seat = match occupancy {
            Ok(occupancy) => {
                seat(occupancy, fitting().collect()).map(|seat| seat.map_err(Reason::Crowded))
            }
            // A NodePool's new node is empty, whatever the others hold.
            Err(cause) => fitting().next().map(|_| {
                seat(&Occupancy::default(), fitting().filter(|node| node.is_pool()).collect())
                    .and_then(Result::ok)
                    .ok_or_else(|| Reason::OccupancyUnknown(cause.clone()))
            }),
        };
        Some(seat.unwrap_or_else(|| Err(Reason::no_node(volumes))))
    }

    /// The destination of the last new Pod, if all of the set's Pods were stopped and then made
    /// again. `occupancy` ends as it was.
    pub(super) fn destination_after_restart(
        &self,
        occupancy: &mut Occupancy,
    ) -> Option<Result<&Node, Reason>> {
        let new = self.new_pod.as_ref().ok()?;
        let uids = self.set.pods.values().map(|pod| &pod.live.uid);
        let stopped: Vec<_> = uids.filter_map(|uid| Some((uid, occupancy.remove(uid)?))).collect();
        let bookings: Vec<Text> =
            (1..self.set.replicas()).map(|replica| format!("restarted {replica}").into()).collect();
        let mut destination = self.destination(Ok(occupancy));
        for booking in &bookings {
            let Some(Ok(node)) = destination else { break };
            occupancy.insert(booking.clone(), seat_of(node), new.occupant.clone());
            destination = self.destination(Ok(occupancy));
        }
        for booking in &bookings {
            occupancy.remove(booking);
        }
        for (uid, (node, occupant)) in stopped {
            occupancy.insert(uid.clone(), node, occupant);
        }
        destination
    }
}
