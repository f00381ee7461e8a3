//! One Pod, from its eviction until its replacement is ready.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use super::outcome::{Misplacement, Replacement};
use super::{Left, PodName, Reason, Set};
use crate::engine::analysis::drift::LivePod;
use crate::engine::kubernetes::OwnerRef;
use crate::engine::text::Text;

pub struct Flight {
    pub pod: PodName,
    pub node: Option<Text>,
    pub uid: Text,
    pub set: OwnerRef,
    /// The UIDs of the set's Pods from before. None of them is a replacement.
    pub elders: Arc<HashSet<Text>>,
    pub started: Duration,
    /// What it waits for.
    pub state: Reason,
    replacement: Option<Text>,
    ready_since: Option<Duration>,
}

pub enum Sighting {
    /// The eviction that was not confirmed has not happened.
    NotEvicted,
    Underway(Reason),
    Misplaced(Reason),
    /// `None` if its owner no longer wants one.
    Replaced(Option<Replacement>),
}

impl Flight {
    pub fn new(pod: LivePod, set: OwnerRef, elders: Arc<HashSet<Text>>, started: Duration) -> Self {
        Self {
            pod: PodName { namespace: pod.namespace, name: pod.name },
            node: pod.node,
            uid: pod.uid,
            set,
            elders,
            started,
            state: Reason::Unconfirmed("no answer was awaited, so it may have happened".into()),
            replacement: None,
            ready_since: None,
        }
    }

    pub fn give_up(self) -> Left {
        Left { evicted: self.is_confirmed(), pod: self.pod, reason: self.state }
    }

    fn is_confirmed(&self) -> bool {
        !matches!(self.state, Reason::Unconfirmed(_))
    }

    /// A replacement that is ready in time may take its owner's `minReadySeconds` beyond that.
    pub fn is_overdue(&self, now: Duration, timeout: Duration) -> bool {
        self.ready_since.is_none() && now >= self.started + timeout
    }

    pub fn lose_sight(&mut self, cause: String) -> Sighting {
        self.ready_since = None;
        let is_confirmed = self.is_confirmed();
        Sighting::Underway(if is_confirmed {
            Reason::ReplacementUnknown(cause)
        } else {
            Reason::Unconfirmed(cause)
        })
    }

    /// `taken` holds the UIDs of the Pods that count as a replacement already.
    pub fn sight(&mut self, set: &Set, taken: &mut HashSet<Text>, now: Duration) -> Sighting {
        let ready_since = self.ready_since.take();
        if !self.is_confirmed() && set.pods.iter().any(|it| it.live.uid == self.uid) {
            return Sighting::NotEvicted;
        }
        let keeps_name = set.ordinal(&self.pod.name).is_some();
        let is_free = |pod: &LivePod| {
            if keeps_name {
                pod.name == self.pod.name && pod.uid != self.uid
            } else {
                !self.elders.contains(&pod.uid) && !taken.contains(&pod.uid)
            }
        };
        let known = set.pods.iter().find(|it| Some(&it.live.uid) == self.replacement.as_ref());
        let Some(new) = known.or_else(|| set.pods.iter().find(|it| is_free(&it.live))) else {
            return if set.wants(&self.pod.name, set.pods.len()) {
                Sighting::Underway(Reason::NoReplacement)
            } else {
                Sighting::Replaced(None)
            };
        };
        self.replacement = Some(new.live.uid.clone());
        taken.insert(new.live.uid.clone());

        let name = new.live.name.clone();
        if let Some(difference) = new.difference.clone() {
            let misplacement = Misplacement(difference.into());
            return Sighting::Misplaced(Reason::ReplacementMisplaced(name, misplacement));
        }
        let Some(node) = new.live.node.clone() else {
            return Sighting::Underway(Reason::ReplacementPending(name));
        };
        self.ready_since = new.live.is_ready.then(|| known.and(ready_since).unwrap_or(now));
        if self.ready_since.is_some_and(|since| now >= since + set.min_ready()) {
            Sighting::Replaced(Some(Replacement { name, node }))
        } else {
            Sighting::Underway(Reason::ReplacementUnready(name))
        }
    }
}
