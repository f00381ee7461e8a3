//! When a certificate is valid, and when it is due for renewal, among clocks that may disagree.

use std::time::Duration;

use jiff::Timestamp;
use time::OffsetDateTime;

/// How far in the past a new certificate starts, so that an API server with a slow clock accepts it.
const BACKDATE: Duration = Duration::from_hours(1);
/// How far ahead a renewal date is still believed. Two real clocks never differ by more, even if
/// one is stuck in 1970.
const HORIZON: Duration = Duration::from_hours(200 * 365 * 24);

#[derive(Clone, Copy)]
pub struct Validity {
    pub not_before: OffsetDateTime,
    pub not_after: OffsetDateTime,
}

/// The two readings of the time that a replica can judge a certificate by.
#[derive(Clone, Copy)]
pub struct Clocks {
    /// The time by this replica's clock.
    pub now: OffsetDateTime,
    /// When the certificates were stored, by the API server's clock. From this, a replica finds out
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
    /// If the `replaced` certificate starts too late, two clocks disagree. The new certificate then
    /// suits both: it is valid by the slower clock, and falls due no sooner than the old certificate.
    /// Otherwise two replicas would replace each other's certificates without end.
    pub fn succeeding(replaced: Option<Self>, lifetime: Duration, clocks: Clocks) -> Self {
        let usual = Self { not_before: clocks.now - BACKDATE, not_after: clocks.now + lifetime };
        let Some(replaced) = replaced.filter(|dates| dates.starts_too_late(clocks)) else {
            return usual;
        };
        let due = Some(replaced.due()).filter(|due| *due < clocks.now + HORIZON);
        let due = due.map_or(usual.due(), |due| due.max(usual.due()));
        let start = clocks.slowest();
        Self { not_before: start - BACKDATE, not_after: due + (due - start) / 2 }
    }

    /// Whether the certificate is not valid yet by the slower clock.
    pub fn starts_too_late(self, clocks: Clocks) -> bool {
        clocks.slowest() < self.not_before
    }

    /// When the certificate is due for renewal, which is when a third of its life is left.
    ///
    /// The certificate's own dates count, not the configured lifetime. Otherwise replicas with
    /// different settings, as during an upgrade, would replace each other's certificates without end.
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
