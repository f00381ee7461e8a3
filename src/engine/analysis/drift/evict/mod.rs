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
use std::time::Duration;

pub use case::Case;
pub use ledger::{News, Progress};
pub use outcome::{Eviction, Left, Moved, PodName, Reason, Stop};
pub use set::{JudgedPod, LiveOwner, Set, Siblings};

use super::{Group, LivePod};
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
    /// Reads this owner, of that Pod's namespace, for all of its flights.
    Follow(PodName, OwnerRef),
    Pause,
}

pub enum Event {
    /// Also the first.
    Paused,
    Examined(Examined),
    /// With [`Reason::Unconfirmed`], it may have been evicted all the same.
    Answered(Result<(), Reason>),
    /// `None` if the owner is gone. The error is why it could not be read.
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
            must_pause: false,
            stuck_since: None,
            taken: HashSet::new(),
        }
    }

    /// `now` is the time since the start. `None` is the end.
    pub fn step(&mut self, event: Event, now: Duration) -> Option<Step> {
        match event {
            Event::Paused => {
                self.must_pause = false;
                for flight in &mut self.flights {
                    flight.is_followed = false;
                }
            }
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
            Event::Followed(set) => self.followed(&set, now),
            Event::Stopped(stop) => {
                self.ledger.stop(stop);
                return None;
            }
        }
        if let Some(flight) = self.unfollowed() {
            return Some(Step::Follow(flight.pod.clone(), flight.owner.clone()));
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

    fn unfollowed(&self) -> Option<&Flight> {
        self.flights.iter().find(|it| !it.is_followed)
    }

    fn examined(&mut self, case: Case, now: Duration) -> Option<Step> {
        let Limits { max_unavailable, is_dry_run, .. } = self.limits;
        let is_ready =
            |pod: &LivePod| pod.is_ready || (is_dry_run && self.taken.contains(&pod.uid));
        if let Err(reason) = case.check(max_unavailable, is_ready) {
            self.hold(reason, now);
            return None;
        }
        let pod = case.pod.live;
        if is_dry_run {
            let (name, lost) = (self.queue.take()?, pod.lost().to_vec());
            self.taken.insert(pod.uid);
            self.ledger.moved(Moved { pod: name, node: pod.node, replacement: None, lost });
            return None;
        }
        let flight = Flight::new(pod, &case.set, now);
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
                self.ledger.tell(flight.pod.clone(), News::Evicted(flight.lost.clone()));
            }
            Err(doubt @ Reason::Unconfirmed(_)) => flight.state = doubt,
            Err(reason) => return self.recall(flight.pod, reason, now),
        }
        self.flights.push(flight);
    }

    fn followed(&mut self, set: &Result<Option<Box<Set>>, String>, now: Duration) {
        let owner = self.unfollowed().expect("it was followed").owner.clone();
        let mut flights: Vec<_> = self.flights.extract_if(.., |it| it.owner == owner).collect();
        if let Ok(Some(set)) = set {
            // The latest has the most elders, and so the least choice.
            flights.iter_mut().rev().for_each(|it| it.claim(set, &mut self.taken));
        }
        for mut flight in flights {
            flight.is_followed = true;
            let sighting = match set {
                Ok(set) => flight.sight(set.as_deref(), &self.taken, now),
                Err(cause) => flight.lose_sight(cause.clone()),
            };
            self.sighted(flight, sighting, now);
        }
    }

    fn sighted(&mut self, mut flight: Flight, sighting: Sighting, now: Duration) {
        let (stop, reason) = match sighting {
            Sighting::NotEvicted => return self.recall(flight.pod, flight.state, now),
            Sighting::Replaced(replacement) => {
                self.stuck_since = None;
                return self.ledger.moved(flight.land(replacement));
            }
            Sighting::RolledOut => {
                (self.stuck_since, flight.state) = (None, Reason::RolledOut);
                return self.ledger.left(flight.give_up());
            }
            Sighting::Misplaced(reason) => (Stop::Misplaced, reason),
            Sighting::Underway(reason) if flight.is_overdue(now, self.limits.timeout) => {
                (Stop::TimedOut, reason)
            }
            Sighting::Underway(reason) => {
                self.ledger.waits(&flight.pod, &reason);
                flight.state = reason;
                return self.flights.push(flight);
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
