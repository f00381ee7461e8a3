//! Moves drifted Pods by evicting them. This is the step function: it is told what came of the last
//! step and what time it is, and names the next.

mod case;
mod flight;
mod ledger;
mod outcome;
mod queue;
mod set;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

pub use case::Case;
pub use ledger::{News, Progress};
pub use outcome::{Eviction, Left, Moved, PodName, Reason, Stop};
pub use set::{JudgedPod, LiveOwner, Set};

use super::Group;
use crate::engine::kubernetes::OwnerRef;
use crate::engine::text::Text;
use flight::{Flight, Sighting};
use ledger::Ledger;
use queue::Queue;

#[derive(Clone, Copy)]
pub struct Limits {
    pub max_unavailable: usize,
    pub timeout: Duration,
    pub is_dry_run: bool,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Examine(PodName),
    /// Only if it still has this UID.
    Evict(PodName, Text),
    /// Reads this set, of that Pod's namespace.
    Follow(PodName, OwnerRef),
    Pause,
}

pub enum Event {
    /// Also the first.
    Paused,
    Examined(Examined),
    /// With [`Reason::Unconfirmed`], it may have been evicted all the same.
    Answered(Result<(), Reason>),
    /// `None` if the set is gone. The error is why it could not be read.
    Followed(Result<Option<Box<Set>>, String>),
    /// The last step was given up. If that was an eviction, it may have happened.
    Stopped(Stop),
}

pub enum Examined {
    /// It is gone, on its way out, or placed rightly by now.
    Resolved,
    /// There is no case to judge.
    Held(Reason),
    Case(Box<Case>),
}

pub struct Evictor {
    limits: Limits,
    queue: Queue,
    flights: Vec<Flight>,
    /// How many of the flights have been followed since the last pause.
    followed: usize,
    /// A Pod has had to wait, so no other is examined before the next pause.
    must_pause: bool,
    /// Since when Pods have had to wait, with none moving.
    stuck_since: Option<Duration>,
    /// The UIDs of the replacements, or in a dry run of the Pods that would have one by now.
    taken: HashSet<Text>,
    ledger: Ledger,
}

impl Evictor {
    pub fn new(groups: &[Group], limits: Limits) -> Self {
        let (queue, left) = Queue::new(groups);
        Self::of(queue, left, limits)
    }

    fn of(queue: Queue, left: Vec<Left>, limits: Limits) -> Self {
        let eviction = Eviction { dry_run: limits.is_dry_run, left, ..Eviction::default() };
        Self {
            limits,
            ledger: Ledger::new(eviction, queue.len()),
            queue,
            flights: Vec::new(),
            followed: 0,
            must_pause: false,
            stuck_since: None,
            taken: HashSet::new(),
        }
    }

    /// `now` is the time since the start. `None` is the end.
    pub fn step(&mut self, event: Event, now: Duration) -> Option<Step> {
        match event {
            Event::Paused => (self.followed, self.must_pause) = (0, false),
            Event::Examined(Examined::Resolved) => {
                self.ledger.conclude(self.queue.take()?, News::Resolved)
            }
            Event::Examined(Examined::Held(reason)) => self.hold(reason, now),
            Event::Examined(Examined::Case(case)) => {
                if let Some(eviction) = self.examined(*case, now) {
                    return Some(eviction);
                }
            }
            Event::Answered(answer) => self.answered(answer, now),
            Event::Followed(set) => self.followed(set, now),
            Event::Stopped(stop) => {
                self.ledger.stop(stop);
                return None;
            }
        }
        if let Some(flight) = self.flights.get(self.followed) {
            return Some(Step::Follow(flight.pod.clone(), flight.set.clone()));
        }
        let has_room = self.flights.len() < self.limits.max_unavailable && !self.must_pause;
        match self.queue.first().filter(|_| !self.ledger.is_stopped()) {
            Some(pod) if has_room => Some(Step::Examine(pod.clone())),
            None if self.flights.is_empty() => None,
            _ => Some(Step::Pause),
        }
    }

    /// What there is to tell since it was last asked.
    pub fn progress(&mut self) -> Vec<Progress> {
        std::mem::take(&mut self.ledger.untold)
    }

    pub fn finish(mut self) -> Eviction {
        for flight in self.flights {
            self.ledger.left(flight.give_up());
        }
        self.ledger.close(std::iter::from_fn(|| self.queue.take()))
    }

    fn examined(&mut self, mut case: Case, now: Duration) -> Option<Step> {
        if self.limits.is_dry_run {
            for pod in &mut case.set.pods {
                pod.live.is_ready |= self.taken.contains(&pod.live.uid);
            }
        }
        if let Err(reason) = case.check(self.limits.max_unavailable) {
            self.hold(reason, now);
            return None;
        }
        let pod = case.pod.live;
        if self.limits.is_dry_run {
            let name = self.queue.take()?;
            self.taken.insert(pod.uid);
            self.ledger.moved(Moved { pod: name, node: pod.node, replacement: None });
            return None;
        }
        // Flights of one set share their elders, so that either may take either new Pod.
        let set = pod.set.clone().expect("a case has a set");
        let elders = match self.flights.iter().find(|it| it.set == set) {
            Some(flight) => Arc::clone(&flight.elders),
            None => Arc::new(case.set.pods.into_iter().map(|it| it.live.uid).collect()),
        };
        let flight = Flight::new(pod, set, elders, now);
        let eviction = Step::Evict(flight.pod.clone(), flight.uid.clone());
        self.queue.take();
        self.flights.push(flight);
        Some(eviction)
    }

    fn answered(&mut self, answer: Result<(), Reason>, now: Duration) {
        let mut flight = self.flights.pop().expect("an eviction has a flight");
        match answer {
            Ok(()) => {
                flight.state = Reason::NoReplacement;
                self.ledger.tell(flight.pod.clone(), News::Evicted);
            }
            Err(doubt @ Reason::Unconfirmed(_)) => flight.state = doubt,
            Err(reason) => return self.recall(flight.pod, reason, now),
        }
        self.flights.push(flight);
    }

    fn followed(&mut self, set: Result<Option<Box<Set>>, String>, now: Duration) {
        let mut flight = self.flights.remove(self.followed);
        let sighting = match set {
            Ok(Some(set)) => flight.sight(&set, &mut self.taken, now),
            Ok(None) => Sighting::Replaced(None),
            Err(cause) => flight.lose_sight(cause),
        };
        let (stop, reason) = match sighting {
            Sighting::NotEvicted => return self.recall(flight.pod, flight.state, now),
            Sighting::Replaced(replacement) => {
                self.stuck_since = None;
                return self.ledger.moved(Moved {
                    pod: flight.pod,
                    node: flight.node,
                    replacement,
                });
            }
            Sighting::Misplaced(reason) => (Stop::Misplaced, reason),
            Sighting::Underway(reason) if flight.is_overdue(now, self.limits.timeout) => {
                (Stop::TimedOut, reason)
            }
            Sighting::Underway(reason) => {
                self.ledger.waits(&flight.pod, &reason);
                flight.state = reason;
                self.flights.insert(self.followed, flight);
                self.followed += 1;
                return;
            }
        };
        self.ledger.stop(stop);
        flight.state = reason;
        self.ledger.left(flight.give_up());
    }

    /// The first in the queue cannot go now.
    fn hold(&mut self, reason: Reason, now: Duration) {
        let pod = self.queue.first().expect("it was examined").clone();
        if self.waits_for(&pod, &reason, now) {
            self.queue.defer();
        } else {
            self.queue.take();
            self.ledger.left(Left { pod, evicted: false, reason });
        }
    }

    /// Its eviction has not happened.
    fn recall(&mut self, pod: PodName, reason: Reason, now: Duration) {
        if self.waits_for(&pod, &reason, now) {
            self.queue.put_back(pod);
        } else {
            self.ledger.left(Left { pod, evicted: false, reason });
        }
    }

    /// All Pods share one timeout, or a budget that never opens would cost one for each of its Pods.
    fn waits_for(&mut self, pod: &PodName, reason: &Reason, now: Duration) -> bool {
        if self.limits.is_dry_run || !reason.may_pass() {
            return false;
        }
        let since = *self.stuck_since.get_or_insert(now);
        if self.flights.is_empty() && now >= since + self.limits.timeout {
            return false;
        }
        self.ledger.waits(pod, reason);
        self.must_pause = true;
        true
    }
}
