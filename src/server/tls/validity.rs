//! When a certificate is valid, and when it is due for renewal, among clocks that may disagree.

use std::time::Duration;

use jiff::Timestamp;
use time::OffsetDateTime;

/// An API server whose clock is behind ours must accept a new certificate too.
const BACKDATE: Duration = Duration::from_hours(1);
/// A date further off than this came from no clock, even one that is stuck in 1970.
const HORIZON: Duration = Duration::from_hours(200 * 365 * 24);

#[derive(Clone, Copy)]
pub struct Validity {
    pub not_before: OffsetDateTime,
    pub not_after: OffsetDateTime,
}

#[derive(Clone, Copy)]
pub struct Clocks {
    pub now: OffsetDateTime,
    /// When the certificates were stored, by the API server's clock. It is how a replica finds out
    /// that its own clock is fast.
    pub stored_at: Option<OffsetDateTime>,
}

#[derive(Debug, thiserror::Error)]
pub enum OutOfDate {
    #[error("it is not valid until {}, so a clock is wrong", timestamp(*.0))]
    NotYetValid(OffsetDateTime),
    #[error("it expired at {}", timestamp(*.0))]
    Expired(OffsetDateTime),
}

pub fn timestamp(time: OffsetDateTime) -> Timestamp {
    Timestamp::from_second(time.unix_timestamp()).unwrap_or(Timestamp::MAX)
}

impl Clocks {
    fn slowest(self) -> OffsetDateTime {
        self.stored_at.map_or(self.now, |stored_at| stored_at.min(self.now))
    }
}

impl Validity {
    pub fn of(certificate: &x509_parser::certificate::X509Certificate) -> Self {
        let dates = certificate.validity();
        Self {
            not_before: dates.not_before.to_datetime(),
            not_after: dates.not_after.to_datetime(),
        }
    }

    /// The dates for a new certificate.
    ///
    /// If the one that it replaces starts too late, the new one suits both clocks: it is valid by
    /// the slower, and falls due no sooner than the old one. Otherwise the replica with the faster
    /// clock would find it due, and the two would replace each other's without end.
    pub fn succeeding(replaced: Option<Self>, lifetime: Duration, clocks: Clocks) -> Self {
        let usual = Self { not_before: clocks.now - BACKDATE, not_after: clocks.now + lifetime };
        let Some(replaced) = replaced.filter(|it| it.starts_too_late(clocks)) else { return usual };
        let due = Some(replaced.due()).filter(|due| *due < clocks.now + HORIZON);
        let due = due.map_or(usual.due(), |due| due.max(usual.due()));
        let start = clocks.slowest();
        Self { not_before: start - BACKDATE, not_after: due + (due - start) / 2 }
    }

    pub fn starts_too_late(self, clocks: Clocks) -> bool {
        clocks.slowest() < self.not_before
    }

    /// When a third of its life is left.
    ///
    /// That is its own life and not the configured one, so that replicas with different settings,
    /// as during an upgrade, do not replace each other's certificates without end.
    pub fn due(self) -> OffsetDateTime {
        let life = self.not_after - self.not_before - BACKDATE;
        self.not_after.saturating_sub(life / 3)
    }

    pub fn check(self, now: OffsetDateTime) -> Result<(), OutOfDate> {
        if now < self.not_before {
            Err(OutOfDate::NotYetValid(self.not_before))
        } else if now > self.not_after {
            Err(OutOfDate::Expired(self.not_after))
        } else {
            Ok(())
        }
    }
}
