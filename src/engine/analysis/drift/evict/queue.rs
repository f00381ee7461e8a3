//! The order in which Pods get their turn: an owner at a time.

use std::collections::VecDeque;

use super::{Left, PodName, Reason};
use crate::engine::analysis::drift::{DriftedPod, Group};

/// The Pods of each owner that has some.
#[derive(Default)]
pub struct Queue(pub(super) VecDeque<VecDeque<PodName>>);

impl Queue {
    /// Queues the drifted Pods, and returns beside the queue those that are left without a closer look.
    pub fn new(groups: &[Group]) -> (Self, Vec<Left>) {
        let (mut queue, mut left) = (Self::default(), Vec::new());
        for groups in groups.chunk_by(|a, b| a.namespace == b.namespace && a.owner == b.owner) {
            let mut pods: Vec<_> = groups.iter().flat_map(|group| &group.drifted.pods).collect();
            // Moving an unready Pod costs nothing, and may be what lets a ready one go.
            // An ordered StatefulSet needs its Pods by rising ordinal.
            pods.sort_by_key(|pod| (pod.is_ready, pod.name.len(), &pod.name));
            let mut turns = VecDeque::new();
            for drifted in pods {
                let pod =
                    PodName { namespace: groups[0].namespace.clone(), name: drifted.name.clone() };
                match plain_reason(drifted) {
                    Some(reason) => left.push(Left::untouched(pod, reason)),
                    None => turns.push_back(pod),
                }
            }
            queue.0.extend(Some(turns).filter(|turns| !turns.is_empty()));
        }
        (queue, left)
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(VecDeque::len).sum()
    }

    pub fn first(&self) -> Option<&PodName> {
        self.0.front()?.front()
    }

    pub fn take(&mut self) -> Option<PodName> {
        let pod = self.0.front_mut()?.pop_front();
        self.0.pop_front_if(|pods| pods.is_empty());
        pod
    }

    pub fn put_back(&mut self, pod: PodName) {
        self.0.push_back([pod].into());
    }

    /// Lets the other owners go before the first.
    pub fn defer(&mut self) {
        self.0.rotate_left(self.0.len().min(1));
    }
}

fn plain_reason(pod: &DriftedPod) -> Option<Reason> {
    if pod.node_fits == Some(true) {
        Some(Reason::NodeFits)
    } else {
        (!pod.has_set).then_some(Reason::NoSet)
    }
}
