//! Puts a new version of the policy in force, in step with the API server's reservations:
//!
//! 1. [`vetting`] accepts the version, unless its reservations would break the platform.
//! 2. The [`enforcer`] has the API server allow what either version allows.
//! 3. [`Rollout`] switches the rules, once that has settled.
//! 4. The enforcer narrows to the new version, once every replica has switched.

mod enforced;
mod enforcer;
mod plan;
mod vetting;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::watch;

pub use enforcer::Enforcer;
pub use vetting::Platform;

use super::ActivePolicy;
use crate::cluster::FollowedMaps;
use crate::engine::policy::{ReservationSet, Standing};
use enforced::{Enforced, Reading};
use vetting::Vetting;

/// What a replica asks of the API server's reservations.
#[derive(Clone, Default)]
struct Wish {
    /// Counts the changes of `wanted`. It is 0 until the policy has been read.
    number: u64,
    wanted: ReservationSet,
    /// The reservations that go with the rules in force, if any are.
    serving: Option<ReservationSet>,
    /// Whether some ConfigMap has no version that this replica can read.
    lacks_a_policy: bool,
    /// Whether the API server's reservations had been read when the wish was made.
    is_informed: bool,
}

pub struct Rollout {
    active: Arc<ActivePolicy>,
    /// `None` without `--reservations`, where a valid edit comes into force at once.
    gate: Option<Gate>,
}

/// Holds an edit back until the API server is ready for it.
pub struct Gate {
    vetting: Vetting,
    wishes: watch::Sender<Wish>,
    enforced: watch::Receiver<Enforced>,
    /// The standings whose rules are in force.
    serving: Option<Vec<Standing>>,
    started: Instant,
}

impl Rollout {
    pub fn new(active: Arc<ActivePolicy>, gate: Option<Gate>) -> Self {
        Self { active, gate }
    }

    /// Puts in force as much of `standings` as may be now. It does no I/O.
    pub fn advance(&mut self, mut standings: Vec<&mut Standing>) {
        let Some(gate) = &mut self.gate else {
            standings.iter_mut().for_each(|standing| standing.accept());
            let standings = copied(&standings);
            return self.active.publish(Some(&standings), &standings);
        };
        gate.advance(&mut standings);
        self.active.publish(gate.serving.as_deref(), &copied(&standings));
    }

    /// Returns when an edit that is held back may be able to go on.
    pub async fn changed(&mut self) {
        let Some(gate) = &mut self.gate else { return std::future::pending().await };
        let grace_left = FollowedMaps::GRACE.saturating_sub(gate.started.elapsed());
        tokio::select! {
            () = tokio::time::sleep(grace_left), if !grace_left.is_zero() => {}
            Ok(()) = gate.enforced.changed() => {}
            () = gate.vetting.changed() => {}
        }
    }

    /// Returns once the API server's reservations have been read, or may not be.
    pub async fn ready(&mut self) {
        if let Some(gate) = &mut self.gate {
            let _ = gate.enforced.wait_for(|enforced| enforced.reading != Reading::Awaited).await;
        }
    }

    pub fn active(&self) -> &ActivePolicy {
        &self.active
    }
}

impl Gate {
    fn advance(&mut self, standings: &mut [&mut Standing]) {
        let enforced = self.enforced.borrow_and_update().clone();
        for standing in standings.iter_mut() {
            standing.hold(|name| enforced.part_from(name));
        }
        let last_good = self.with_just_deleted(copied(standings), &enforced);
        let old = Standing::reservations(self.serving.as_ref().unwrap_or(&last_good));
        let verdicts = self.vetting.judge(standings, &old);
        // A first policy that lacked a ConfigMap would misplace Pods.
        if self.serving.is_none() && verdicts.is_awaited {
            return;
        }

        let accept = |standing: &mut Standing| {
            if verdicts.accepted.contains(&standing.name) {
                standing.accept();
            }
        };
        let mut next = last_good.clone();
        next.iter_mut().for_each(accept);
        let wanted = Standing::reservations(&next);
        let earlier = self.wishes.borrow().clone();
        let number = earlier.number + u64::from(earlier.number == 0 || earlier.wanted != wanted);
        let lacks_a_policy = next.iter().any(|standing| standing.good.is_none());

        let is_cleared = enforced.settled_wish == Some(number)
            || enforced.needs_no_widening(&old, &wanted, earlier.number == 0);
        // A starting replica must not serve without the rules of a ConfigMap that was in force, and
        // is about to be again.
        let awaits_recreation = self.serving.is_none() && last_good.len() > standings.len();
        let awaits_switch =
            |standing: &Standing| standing.is_held() && verdicts.accepted.contains(&standing.name);
        if is_cleared && !awaits_recreation {
            standings.iter_mut().for_each(|standing| accept(standing));
            self.serving = Some(next);
        } else if !awaits_recreation
            && !last_good.iter().any(awaits_switch)
            && last_good.iter().any(|standing| standing.good.is_some())
        {
            self.serving.get_or_insert(last_good);
        }
        let serving = self.serving.as_deref().map(Standing::reservations);
        let is_informed = enforced.reading == Reading::Done;
        let wish = Wish { number, wanted, serving, lacks_a_policy, is_informed };
        if !wish.asks_the_same_as(&earlier) {
            self.wishes.send_replace(wish);
        }
    }

    /// A replica may start between a ConfigMap's deletion and its recreation. So at first it keeps
    /// the reservations of each ConfigMap that the API server has them from.
    fn with_just_deleted(
        &self,
        mut standings: Vec<Standing>,
        enforced: &Enforced,
    ) -> Vec<Standing> {
        if self.started.elapsed() < FollowedMaps::GRACE && !enforced.is_exported {
            let is_gone = |name: &_| standings.iter().all(|standing| standing.name != *name);
            let gone: BTreeSet<_> = enforced.policies().filter(is_gone).collect();
            for name in gone {
                let mut standing = Standing::new(name);
                standing.hold(|name| enforced.part_from(name));
                standings.push(standing);
            }
        }
        standings
    }
}

impl Wish {
    /// Sets that enforce nothing are all equal. What they audit may differ, so this compares contents.
    fn asks_the_same_as(&self, other: &Self) -> bool {
        let asked = |wish: &Self| {
            let audited = wish.serving.as_ref().unwrap_or(&wish.wanted).to_json();
            (wish.number, wish.serving.is_some(), audited, wish.lacks_a_policy, wish.is_informed)
        };
        asked(self) == asked(other)
    }
}

fn copied(standings: &[&mut Standing]) -> Vec<Standing> {
    standings.iter().map(|standing| Standing::clone(standing)).collect()
}
