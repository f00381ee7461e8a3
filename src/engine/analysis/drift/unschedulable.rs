//! Pods that the scheduler has found no place for, though their placement is not at fault. Their
//! pool is full or does not grow, so a Pod that is sent after them would be stranded too.

use std::collections::HashMap;
use std::sync::Arc;

use super::evict::PodName;
use super::{LivePod, Nodes, Obstacle, Volume};
use crate::engine::kubernetes::{Labels, Required, Scheduling};
use crate::engine::text::Text;

/// The unschedulable Pods with their UIDs, by the node selector and required affinity that pick their pool.
#[derive(Default)]
pub struct Unschedulable(HashMap<Pool, Vec<(PodName, Text)>>);

type Pool = (Labels, Option<Arc<Required>>);

impl Unschedulable {
    pub(super) fn note(
        &mut self,
        pod: &LivePod,
        placed: &Scheduling,
        volumes: &[Volume],
        nodes: &Nodes,
    ) {
        // A Pod that its own tolerations or volumes keep out says nothing about its pool.
        if pod.obstacle == Some(Obstacle::Unschedulable)
            && (nodes.any_fits(placed, volumes) || !nodes.any_is_selected_by(placed))
        {
            let name = PodName { namespace: pod.namespace.clone(), name: pod.name.clone() };
            self.pool_mut(placed).push((name, pod.uid.clone()));
        }
    }

    pub fn pool_mut(&mut self, pod: &Scheduling) -> &mut Vec<(PodName, Text)> {
        self.0.entry((pod.node_selector.clone(), pod.required.clone())).or_default()
    }
}
