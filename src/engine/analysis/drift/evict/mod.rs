//! Moves drifted Pods by evicting them. [`Evictor`] does no I/O: it is told what came of the last
//! step and what time it is, and names the next.

mod case;
mod flight;
mod holds;
mod ledger;
mod occupancy;
mod outcome;
mod queue;
mod set;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::time::Duration;

pub use case::{Case, NewPod};
pub use ledger::{News, Progress};
pub use occupancy::{Occupancy, Occupant};
pub use outcome::{Eviction, Left, Moved, PodName, Reason, Stop, Waiver};
pub use set::{JudgedPod, LiveOwner, Set, Siblings};

use super::Group;
use crate::engine::kubernetes::{Node, OwnerRef};
use crate::engine::text::Text;
use flight::{Flight, Sighting};
use holds::Hearing;
use ledger::Ledger;
use queue::Queue;

#[derive(Clone)]
pub struct Limits {
    pub max_unavailable: usize,
    pub timeout: Duration,
    pub is_dry_run: bool,
    pub waivers: Vec<Waiver>,
    /// The start of a command line for the same cluster, for reasons that give a command.
    pub kubectl: String,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Examine(PodName),
    /// Evicts the Pod, but only if it still has this UID.
    Evict(PodName, Text),
    /// Reads this owner in that Pod's namespace, to see how the owner's evicted Pods are replaced.
    Follow(PodName, OwnerRef),
    Pause,
}

pub enum Event {
    /// A pause has ended. A run also starts with this event.
    Paused,
    Examined(Examined),
    /// The answer to an eviction. With [`Reason::Unconfirmed`], the Pod may have been evicted all the same.
    Answered(Result<(), Reason>),
    /// The owner that was followed, or `None` if it is gone. The error is why it could not be read.
    Followed(Result<Option<Box<Set>>, String>),
    /// The last step was given up. If that was an eviction, it may have happened.
    Stopped(Stop),
}

pub enum Examined {
    /// The Pod is gone, on its way out, or placed rightly by now.
    Resolved,
    /// The Pod stays, for a reason that needs no closer look.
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
    /// What the nodes held when last read, with the moves since. The error is why that is not known.
    occupancy: Result<Occupancy, String>,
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
            occupancy: Ok(Occupancy::default()),
        }
    }

    /// Returns the next step, or `None` at the end. `now` is the time since the start.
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

    pub fn is_dry_run(&self) -> bool {
        self.limits.is_dry_run
    }

    /// The lines of progress that have come up since the last call.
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
        self.flights.iter().find(|flight| !flight.is_followed)
    }

    fn examined(&mut self, mut case: Case, now: Duration) -> Option<Step> {
        if let Some(census) = case.census.take() {
            self.occupancy = census;
        }
        let destination = match self.hear(&case) {
            Ok(destination) => destination,
            Err(reason) => {
                self.hold(reason, now);
                return None;
            }
        };
        let seat = destination.map(occupancy::seat_of);
        let node_pool = destination.and_then(|node| case.nodes.pool_name(node));
        let is_scout = destination.is_none();
        let (pod, occupant) = (case.pod.live, case.new_pod.ok()?.occupant);
        let flight = Flight::new(pod, occupant, &case.set, now);
        self.queue.take();
        if self.limits.is_dry_run {
            self.taken.insert(flight.uid.clone());
            self.reseat(&flight, seat);
            self.ledger.moved(Moved { node_pool, needs_scale_up: is_scout, ..flight.land(None) });
            return None;
        }
        let eviction = Step::Evict(flight.pod.clone(), flight.uid.clone());
        self.flights.push(flight.bound_for(seat, is_scout));
        Some(eviction)
    }

    /// Where the Pod's replacement would go, or else why the Pod stays. `None` is a node that only
    /// the user expects.
    fn hear<'c>(&mut self, case: &'c Case) -> Result<Option<&'c Node>, Reason> {
        // The replacements that are on their way take up room during this hearing only.
        let booking = |flight: &Flight| Text::from(format!("after {}", flight.uid));
        if let Ok(occupancy) = &mut self.occupancy {
            for flight in &self.flights {
                let Some(seat) = flight.seat.clone() else { continue };
                occupancy.insert(booking(flight), seat, flight.occupant.clone());
            }
        }
        let destination = match &mut self.occupancy {
            Ok(occupancy) if case.set.recreating_deployment().is_some() => {
                case.destination_after_restart(occupancy)
            }
            occupancy => case.destination(occupancy.as_ref()),
        };
        if let Ok(occupancy) = &mut self.occupancy {
            for flight in &self.flights {
                occupancy.remove(&booking(flight));
            }
        }
        let hearing = Hearing {
            case,
            limits: &self.limits,
            occupancy: self.occupancy.as_ref(),
            destination: destination.clone(),
            moved: self.limits.is_dry_run.then_some(&self.taken),
            has_flights: !self.flights.is_empty(),
            has_scout: self.flights.iter().any(|flight| flight.is_scout),
        };
        hearing.verdict().map(|()| destination.and_then(Result::ok))
    }

    /// Notes that the Pod of `flight` has left its node, and that its replacement is on `node`.
    fn reseat(&mut self, flight: &Flight, node: Option<Text>) {
        let Ok(occupancy) = &mut self.occupancy else { return };
        occupancy.remove(&flight.uid);
        if let Some(node) = node {
            let uid = flight.replacement.as_ref().unwrap_or(&flight.uid);
            occupancy.insert(uid.clone(), node, flight.occupant.clone());
        }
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
        let mut flights: Vec<_> =
            self.flights.extract_if(.., |flight| flight.owner == owner).collect();
        if let Ok(Some(set)) = set {
            // The latest flight rules out the most Pods as its replacement, so it chooses first.
            flights.iter_mut().rev().for_each(|flight| flight.claim(set, &mut self.taken));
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
                self.reseat(&flight, replacement.as_ref().map(|new| new.node.clone()));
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

    /// Defers the first Pod in the queue, or leaves it for good if its reason will not pass.
    fn hold(&mut self, reason: Reason, now: Duration) {
        let pod = self.queue.first().expect("it was examined").clone();
        if self.waits_for(&pod, &reason, now) {
            self.queue.defer();
        } else {
            self.queue.take();
            let would_wait = self.limits.is_dry_run && reason.may_pass();
            self.ledger.left(Left { would_wait, ..Left::untouched(pod, reason) });
        }
    }

    /// Takes back a Pod whose eviction has not happened, to try again or to leave it.
    fn recall(&mut self, pod: PodName, reason: Reason, now: Duration) {
        if self.waits_for(&pod, &reason, now) {
            self.queue.put_back(pod);
        } else {
            self.ledger.left(Left::untouched(pod, reason));
        }
    }

    /// Whether to wait for `reason` to pass. All Pods share one timeout, since a disruption budget
    /// that never opens would otherwise cost a timeout for each of its Pods.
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
