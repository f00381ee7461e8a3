//! One Pod, from its eviction until its replacement is ready.

use std::collections::HashSet;
use std::time::Duration;

use super::outcome::{Misplacement, Replacement};
use super::{JudgedPod, Left, Moved, Occupant, PodName, Reason, Set};
use crate::engine::analysis::drift::LivePod;
use crate::engine::kubernetes::OwnerRef;
use crate::engine::text::Text;

pub struct Flight {
    pub pod: PodName,
    pub uid: Text,
    /// The owner that is to replace the Pod: its set or, after a rollout has begun, its Deployment.
    pub owner: OwnerRef,
    pub lost: Vec<String>,
    /// What the flight waits for.
    pub state: Reason,
    /// Whether the owner has been read since the last pause.
    pub is_followed: bool,
    /// What the replacement takes up on its node.
    pub occupant: Occupant,
    /// The node that the replacement is likely to get. `None` if that does not exist yet.
    pub seat: Option<Text>,
    /// Nothing but `--expect-scale-up` says that the replacement will get a node.
    pub is_scout: bool,
    node: Option<Text>,
    deployment: Option<OwnerRef>,
    /// The UIDs of the set's Pods from before this eviction. None of them is its replacement.
    elders: HashSet<Text>,
    started: Duration,
    last_seen: Duration,
    /// The UID of the Pod that counts as the replacement.
    pub replacement: Option<Text>,
    ready_since: Option<Duration>,
}

/// How a flight stands, each time that its owner is read.
pub enum Sighting {
    /// The eviction that was not confirmed has not happened.
    NotEvicted,
    Underway(Reason),
    Misplaced(Reason),
    /// The replacement is ready, or `None` if the owner no longer wants one.
    Replaced(Option<Replacement>),
    /// The Pod's Deployment is whole again, with Pods of another ReplicaSet.
    RolledOut,
}

impl Flight {
    pub fn new(pod: LivePod, occupant: Occupant, set: &Set, started: Duration) -> Self {
        Self {
            lost: pod.lost().to_vec(),
            pod: PodName { namespace: pod.namespace, name: pod.name },
            uid: pod.uid,
            owner: pod.set.expect("a case has a set"),
            state: Reason::Unconfirmed("no answer was awaited, so it may have happened".into()),
            is_followed: false,
            occupant,
            seat: None,
            is_scout: false,
            node: pod.node,
            deployment: set.owner.deployment().cloned(),
            elders: set.pods.values().map(|elder| elder.live.uid.clone()).collect(),
            started,
            last_seen: started,
            replacement: None,
            ready_since: None,
        }
    }

    pub fn bound_for(self, seat: Option<Text>, is_scout: bool) -> Self {
        Self { seat, is_scout, ..self }
    }

    pub fn land(self, replacement: Option<Replacement>) -> Moved {
        Moved {
            pod: self.pod,
            node: self.node,
            replacement,
            node_pool: None,
            needs_scale_up: false,
            lost: self.lost,
        }
    }

    pub fn give_up(self) -> Left {
        Left { evicted: self.is_confirmed(), ..Left::untouched(self.pod, self.state) }
    }

    fn is_confirmed(&self) -> bool {
        !matches!(self.state, Reason::Unconfirmed(_))
    }

    /// Whether the flight has run out of time. A replacement that is ready in time may take its owner's
    /// `minReadySeconds` beyond that, for as long as it can be read.
    pub fn is_overdue(&self, now: Duration, timeout: Duration) -> bool {
        now >= timeout + if self.ready_since.is_some() { self.last_seen } else { self.started }
    }

    pub fn lose_sight(&self, cause: String) -> Sighting {
        Sighting::Underway(if self.is_confirmed() {
            Reason::ReplacementUnknown(cause)
        } else {
            Reason::Unconfirmed(cause)
        })
    }

    /// Picks a new Pod as the replacement, unless there is one. `taken` holds the UIDs of all replacements.
    pub fn claim(&mut self, set: &Set, taken: &mut HashSet<Text>) {
        if self.claimed(set).is_none() && !self.is_still_in(set) {
            let new = self.unclaimed(set, taken).next().map(|pod| pod.live.uid.clone());
            taken.extend(new.clone());
            (self.replacement, self.ready_since) = (new, None);
        }
    }

    /// Says how the flight stands, once all the set's flights have claimed. `set` is `None` if it is gone.
    pub fn sight(&mut self, set: Option<&Set>, taken: &HashSet<Text>, now: Duration) -> Sighting {
        self.last_seen = now;
        let ready_since = self.ready_since.take();
        let Some(set) = set else { return self.turn_to_deployment() };
        if self.owner.kind == "Deployment" {
            return match set.replicas() {
                0 => Sighting::Replaced(None),
                _ if set.owner.has_rolled_out() => Sighting::RolledOut,
                _ => Sighting::Underway(Reason::RolloutUnfinished),
            };
        } else if !self.is_confirmed() && self.is_still_in(set) {
            return Sighting::NotEvicted;
        }
        let Some(new) = self.claimed(set) else {
            return if self.is_still_in(set) || set.wants(&self.pod.name, set.pods.len()) {
                Sighting::Underway(Reason::NoReplacement)
            } else if set.is_superseded() {
                self.turn_to_deployment()
            } else {
                Sighting::Replaced(None)
            };
        };
        // Nothing tells a replacement from a Pod of a scale-up, so each of those must arrive too.
        let others = self.unclaimed(set, taken).try_for_each(|other| arrival(other).map(drop));
        let replacement = match (arrival(new), others) {
            (Ok(replacement), Ok(())) => replacement,
            (_, Err(reason @ Reason::ReplacementMisplaced(..)))
            | (Err(reason @ Reason::ReplacementMisplaced(..)), _) => {
                return Sighting::Misplaced(reason);
            }
            (Err(reason), _) | (_, Err(reason)) => return Sighting::Underway(reason),
        };
        if now >= *self.ready_since.insert(ready_since.unwrap_or(now)) + set.min_ready() {
            Sighting::Replaced(Some(replacement))
        } else {
            Sighting::Underway(Reason::ReplacementUnready(replacement.name))
        }
    }

    /// Follows the Deployment from now on, since the Pod's set makes no replacement.
    fn turn_to_deployment(&mut self) -> Sighting {
        let Some(deployment) = self.deployment.take() else { return Sighting::Replaced(None) };
        (self.owner, self.is_followed) = (deployment, false);
        Sighting::Underway(Reason::NoReplacement)
    }

    fn is_still_in(&self, set: &Set) -> bool {
        set.pods.get(&self.pod.name).is_some_and(|pod| pod.live.uid == self.uid)
    }

    fn claimed<'a>(&self, set: &'a Set) -> Option<&'a JudgedPod> {
        let uid = self.replacement.as_ref()?;
        set.pods.values().find(|pod| pod.live.uid == *uid)
    }

    /// The Pods that may be the replacement, and that no flight has claimed.
    fn unclaimed<'a>(
        &self,
        set: &'a Set,
        taken: &HashSet<Text>,
    ) -> impl Iterator<Item = &'a JudgedPod> {
        let keeps_name = set.ordinal(&self.pod.name).is_some();
        set.pods.values().filter(move |JudgedPod { live, .. }| {
            (!keeps_name || live.name == self.pod.name)
                && !self.elders.contains(&live.uid)
                && !taken.contains(&live.uid)
        })
    }
}

/// The replacement `new`, once it is rightly placed and ready. The error is what it still lacks.
fn arrival(new: &JudgedPod) -> Result<Replacement, Reason> {
    let name = new.live.name.clone();
    match (new.difference.clone(), new.live.node.clone()) {
        (Some(difference), _) => {
            Err(Reason::ReplacementMisplaced(name, Misplacement(difference.into())))
        }
        (None, None) => Err(Reason::ReplacementPending(name)),
        (None, Some(node)) if new.live.is_ready => Ok(Replacement { name, node }),
        (None, Some(_)) => Err(Reason::ReplacementUnready(name)),
    }
}
