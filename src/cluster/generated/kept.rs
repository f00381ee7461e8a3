//! Brings one generated object to the state that this replica wants.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::grant::Wanted;
use super::step::{Stance, WriteStep, step};
use super::watched::Watched;
use crate::cluster::Error;

/// How long a replica leaves alone an object that another replica wrote. If the object still
/// differs after that, its writer is taken to have gone.
const PATIENCE: Duration = Duration::from_mins(3);

/// One generated object, and this replica's progress in making it as wanted.
pub struct Kept {
    pub object: Watched,
    /// The last wanted state that this replica found stored, or stored itself.
    achieved: Option<Wanted>,
    /// Since when this replica has left another replica's version of the object in place.
    pub deferring_since: Option<Instant>,
    /// How many writes have failed in a row, not counting conflicts with another replica.
    pub failed_writes: u32,
}

impl Kept {
    pub fn new(object: Watched) -> Self {
        Self { object, achieved: None, deferring_since: None, failed_writes: 0 }
    }

    /// Creates, replaces or deletes the object to match `wanted`, unless this replica should defer
    /// to another.
    pub async fn reconcile(&mut self, wanted: Wanted, stored: Option<&Value>) -> Result<(), Error> {
        let has_waited = self.deferring_since.is_some_and(|since| since.elapsed() > PATIENCE);
        let is_new = self.achieved.as_ref() != Some(&wanted);
        let stance = if has_waited || is_new { Stance::Insistent } else { Stance::Patient };
        let written = match (step(wanted.0.as_ref(), stored, stance), &wanted.0, stored) {
            (WriteStep::Defer, ..) => {
                self.deferring_since.get_or_insert_with(Instant::now);
                return Ok(());
            }
            (WriteStep::Create, Some(wanted), _) => self.object.create(wanted).await,
            (WriteStep::Replace, Some(wanted), Some(stored)) => {
                self.object.replace(stored, wanted).await
            }
            (WriteStep::Delete, _, Some(stored)) => self.object.delete(stored).await,
            _ => Ok(()),
        };
        let has_failed = written.as_ref().is_err_and(|error| !error.is_conflict());
        self.failed_writes = if has_failed { self.failed_writes.saturating_add(1) } else { 0 };
        written?;
        (self.achieved, self.deferring_since) = (Some(wanted), None);
        Ok(())
    }
}
