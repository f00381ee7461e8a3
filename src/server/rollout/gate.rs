//! Decides when a replica's rules may switch to an edit, so that the API server refuses no Pod that
//! the new rules place.

use std::collections::BTreeSet;
use std::time::Instant;

use tokio::sync::watch;

use super::enforced::{Enforced, Reading};
use super::platform::Platform;
use super::vetting::Vetting;
use super::wish::{Wish, removable_under};
use crate::cluster::FollowedMaps;
use crate::engine::policy::Standing;

/// Holds an edit back until the API server is ready for it.
pub struct Gate {
    vetting: Vetting,
    wishes: watch::Sender<Wish>,
    enforced: watch::Receiver<Enforced>,
    /// The standings whose rules are in force.
    serving: Option<Vec<Standing>>,
    started: Instant,
}

impl Gate {
    pub(super) fn new(
        platform: Platform,
        wishes: watch::Sender<Wish>,
        enforced: watch::Receiver<Enforced>,
    ) -> Self {
        Self {
            vetting: Vetting::new(platform),
            wishes,
            enforced,
            serving: None,
            started: Instant::now(),
        }
    }

    /// The standings whose rules are in force. `None` while a starting replica has none to serve.
    pub(super) fn serving(&self) -> Option<&[Standing]> {
        self.serving.as_deref()
    }

    /// Returns once the API server's reservations have been read, or reading them has been forbidden.
    pub(super) async fn ready(&mut self) {
        let _ = self.enforced.wait_for(|enforced| enforced.reading != Reading::Awaited).await;
    }

    /// Returns when an edit that is held back may be able to go on.
    pub(super) async fn changed(&mut self) {
        let grace_left = FollowedMaps::GRACE.saturating_sub(self.started.elapsed());
        tokio::select! {
            () = tokio::time::sleep(grace_left), if !grace_left.is_zero() => {}
            Ok(()) = self.enforced.changed() => {}
            () = self.vetting.changed() => {}
        }
    }

    /// Accepts the vetted edits that the API server is ready for, and tells the enforcer what the
    /// rest need.
    pub(super) fn advance(&mut self, standings: &mut [&mut Standing]) {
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
            for standing in standings {
                accept(standing);
            }
            self.serving = Some(next);
        } else if !awaits_recreation
            && !last_good.iter().any(awaits_switch)
            && last_good.iter().any(|standing| standing.good.is_some())
        {
            self.serving.get_or_insert(last_good);
        }
        let serving = self.serving.as_deref().map(Standing::reservations);
        let is_informed = enforced.reading == Reading::Done;
        let removable = removable_under(self.serving().unwrap_or_default());
        let wish = Wish { number, wanted, serving, removable, lacks_a_policy, is_informed };
        if !wish.asks_the_same_as(&earlier) {
            self.wishes.send_replace(wish);
        }
    }

    /// Adds a standing for each missing ConfigMap whose reservations the API server still holds.
    /// This is done only just after start-up, since a replica may start between a ConfigMap's
    /// deletion and its recreation.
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

pub fn copied(standings: &[&mut Standing]) -> Vec<Standing> {
    standings.iter().map(|standing| Standing::clone(standing)).collect()
}
