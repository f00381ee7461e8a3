//! The steps by which one certificate takes over from another. This module has no clock and does
//! no I/O.
//!
//! A new CA takes over in three steps, so that the API server never meets a leaf that it does not
//! trust. The CA joins the old one in `caBundle`; once that has settled, replicas present its leaf;
//! after an overlap, the old CA leaves.

use std::time::{Duration, Instant};

use super::Lifetimes;
use super::issue::Issued;

/// One replica's progress in getting the current CA trusted, and older CAs retired.
pub struct Rotation {
    /// How long every API server may take to notice a new `caBundle`.
    settle: Duration,
    /// How long the old CA stays in the bundle, so that every replica can change to the new leaf.
    overlap: Duration,
    /// How often to look whether a certificate is due.
    recheck: Duration,
    /// The certificates that the Secret last held. They are put back if the Secret is deleted.
    known: Option<Issued>,
    /// Since when the CA of `known` has been in every bundle.
    trusted_since: Option<Instant>,
    /// Whether some CA has settled in every bundle since this replica started.
    was_ever_trusted: bool,
}

/// What a replica does with the Secret's certificates in one pass of its renewal loop.
pub struct Round {
    /// Whether the replica may present the Secret's leaf yet.
    pub present_leaf: bool,
    ca: String,
    /// How long `ca` has been in every bundle.
    trusted_for: Duration,
    /// Until when other CAs may be taken out of a bundle. Later, our reading of the Secret is so old
    /// that another CA could be newer than ours, and in use.
    retire_others_until: Option<Instant>,
    /// Whether this round found a bundle without `ca`.
    ca_was_missing: bool,
}

impl Rotation {
    pub fn new(lifetimes: Lifetimes) -> Self {
        Self {
            settle: Duration::from_secs(2).min(lifetimes.leaf / 8),
            overlap: Duration::from_mins(10).min(lifetimes.leaf),
            recheck: Duration::from_mins(1).min(lifetimes.leaf / 20),
            known: None,
            trusted_since: None,
            was_ever_trusted: false,
        }
    }

    pub fn known(&self) -> Option<&Issued> {
        self.known.as_ref()
    }

    pub fn was_ever_trusted(&self) -> bool {
        self.was_ever_trusted
    }

    /// Plans a round. The Secret held `issued` at `read_at`, or this replica has stored `issued` since.
    pub fn begin(&mut self, issued: &Issued, read_at: Instant, now: Instant) -> Round {
        if self.known.as_ref().is_none_or(|known| known.ca != issued.ca) {
            self.trusted_since = None;
        }
        self.known = Some(issued.clone());
        let trusted_for = self.trusted_since.map_or(Duration::ZERO, |since| now - since);
        Round {
            // A replica that is not ready yet has no better certificate to present.
            present_leaf: trusted_for >= self.settle || !self.was_ever_trusted,
            ca: issued.ca.certificate.clone(),
            trusted_for,
            retire_others_until: (trusted_for >= self.overlap).then(|| read_at + self.settle / 2),
            ca_was_missing: false,
        }
    }

    /// Ends a round in which some bundle could not be stored.
    pub fn abandon(&mut self, round: &Round) {
        if round.ca_was_missing {
            self.trusted_since = None;
        }
    }

    /// Ends a round in which every bundle was stored. Returns how long the next round can wait, if
    /// nothing changes.
    pub fn finish(&mut self, round: &Round, now: Instant) -> Duration {
        if round.ca_was_missing {
            self.trusted_since = Some(now);
        } else if round.trusted_for >= self.settle {
            self.was_ever_trusted = true;
            return self.recheck;
        }
        self.settle.saturating_sub(now - *self.trusted_since.get_or_insert(now))
    }
}

impl Round {
    /// What a `caBundle` should hold in place of `bundle`.
    pub fn revise(&mut self, bundle: &str, now: Instant) -> String {
        if !bundle.contains(&self.ca) {
            self.ca_was_missing = true;
            format!("{}{bundle}", self.ca)
        } else if self.retire_others_until.is_some_and(|until| now < until) {
            self.ca.clone()
        } else {
            bundle.to_owned()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::issue::PemPair;
    use super::*;

    struct Replica {
        rotation: Rotation,
        start: Instant,
        bundle: String,
    }

    fn under(ca: &str) -> Issued {
        let pair = PemPair { certificate: ca.into(), key: String::new() };
        Issued { ca: pair.clone(), leaf: pair }
    }

    impl Replica {
        fn new() -> Self {
            let year = Duration::from_hours(365 * 24);
            let rotation = Rotation::new(Lifetimes { leaf: year, ca: year * 10 });
            Self { rotation, start: Instant::now(), bundle: String::new() }
        }

        fn at(&self, second: u64) -> Instant {
            self.start + Duration::from_secs(second)
        }

        /// Runs a round, and returns whether the leaf is presented, and the bundle afterwards.
        fn round(&mut self, ca: &str, second: u64) -> (bool, &str) {
            let now = self.at(second);
            let mut round = self.rotation.begin(&under(ca), now, now);
            self.bundle = round.revise(&self.bundle, now);
            self.rotation.finish(&round, now);
            (round.present_leaf, &self.bundle)
        }
    }

    #[test]
    fn a_new_ca_joins_the_bundle_then_its_leaf_is_presented_and_then_the_old_ca_leaves() {
        let mut replica = Replica::new();
        assert_eq!(replica.round("A", 0), (true, "A"));
        assert!(!replica.rotation.was_ever_trusted());
        assert_eq!(replica.round("A", 2), (true, "A"));
        assert!(replica.rotation.was_ever_trusted());

        assert_eq!(replica.round("B", 100), (false, "BA"));
        assert_eq!(replica.round("B", 101), (false, "BA"));
        assert_eq!(replica.round("B", 102), (true, "BA"));
        assert_eq!(replica.round("B", 699), (true, "BA"));
        assert_eq!(replica.round("B", 700), (true, "B"));
    }

    #[test]
    fn an_old_reading_of_the_secret_retires_no_ca() {
        let mut replica = Replica::new();
        replica.round("A", 0);
        let (read_at, now) = (replica.at(700), replica.at(705));
        assert_eq!(replica.rotation.begin(&under("A"), read_at, now).revise("BA", now), "BA");
    }

    #[test]
    fn the_overlap_starts_again_when_the_ca_was_missing_even_if_storing_failed() {
        let mut replica = Replica::new();
        replica.round("A", 0);
        let now = replica.at(700);
        let mut round = replica.rotation.begin(&under("A"), now, now);
        replica.bundle = round.revise("B", now);
        replica.rotation.abandon(&round);
        assert_eq!(replica.round("A", 701).1, "AB");
    }
}
