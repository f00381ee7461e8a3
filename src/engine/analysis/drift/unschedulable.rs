//! Pods that some node fits, and that the scheduler has found no place for all the same. Their pool
//! is probably full, so a Pod that is sent after them would be stranded too.

use std::collections::HashMap;
use std::sync::Arc;

use super::LivePod;
use super::evict::PodName;
use crate::engine::kubernetes::{Labels, Required, Scheduling};
use crate::engine::text::Text;

/// Each with its UID, by the node selector and required affinity that pick its pool.
#[derive(Default)]
pub struct Unschedulable(HashMap<Pool, Vec<(PodName, Text)>>);

type Pool = (Labels, Option<Arc<Required>>);

impl Unschedulable {
    pub(super) fn add(&mut self, pod: &LivePod, placed: &Scheduling) {
        let name = PodName { namespace: pod.namespace.clone(), name: pod.name.clone() };
        self.pool_mut(placed).push((name, pod.uid.clone()));
    }

    pub fn pool_mut(&mut self, pod: &Scheduling) -> &mut Vec<(PodName, Text)> {
        self.0.entry((pod.node_selector.clone(), pod.required.clone())).or_default()
    }
}
