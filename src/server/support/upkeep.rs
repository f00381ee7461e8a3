//! What the loops that keep generated admission policies current have in common.

use std::time::Duration;

use prometheus_client::metrics::gauge::Gauge;

use crate::cluster;
use crate::engine::cel::TooLarge;
use crate::runtime::metrics::Metrics;

const RETRY: Duration = Duration::from_secs(1);
/// The steps of an edit wait for clocks and Leases, of which no watch tells.
const NEXT_STEP: Duration = Duration::from_millis(400);
/// Watches tell of every change, so this is only a safety net.
const RECHECK: Duration = Duration::from_mins(1);

/// Why the cluster does not hold what the policy says.
#[derive(Debug, thiserror::Error)]
pub enum Lapse {
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error("the earlier ones stay in force, because together {0}")]
    TooManyReservations(TooLarge),
    #[error("there is none, because the API server cannot take the rules: {0}")]
    TooManyRules(TooLarge),
    #[error("there is none, because the cluster offers no MutatingAdmissionPolicy")]
    NoApi,
    #[error("there is none, because no ConfigMap has a valid version")]
    NoValidPolicy,
    #[error("there is none, because the last one is out of date: {0}")]
    Withdrawn(cluster::Error),
    #[error("another replica wants them otherwise")]
    Deferred,
    #[error("some came from a ConfigMap of which this replica can read no version")]
    Unaccounted,
    #[error("the policy has not been read yet")]
    NoPolicy,
    #[error("an edit is under way")]
    UnderWay,
}

/// Tells the log and the metrics how each attempt went.
pub struct Upkeep {
    feature: &'static str,
    is_current: Gauge,
    last_error: Option<String>,
}

impl Upkeep {
    pub fn new(feature: &'static str, metrics: &Metrics) -> Self {
        Self { feature, is_current: metrics.generated_current.with([feature]), last_error: None }
    }

    /// Returns how long to wait for the next attempt, if nothing changes sooner.
    pub fn report(&mut self, attempt: Result<(), Lapse>) -> Duration {
        match attempt {
            Ok(()) => {
                self.is_current.set(1);
                self.last_error = None;
                RECHECK
            }
            // Another replica was quicker. The watch brings what it wrote.
            Err(Lapse::Cluster(error)) if error.is_conflict() => RETRY,
            Err(Lapse::NoPolicy) => RECHECK,
            Err(Lapse::UnderWay) => {
                self.is_current.set(0);
                NEXT_STEP
            }
            Err(error) => {
                self.is_current.set(0);
                if self.last_error.replace(error.to_string()) != self.last_error {
                    tracing::error!(%error, "{} not updated", self.feature);
                }
                match error {
                    Lapse::Cluster(_) => RETRY,
                    // Either may end when a replica switches or goes.
                    Lapse::Deferred | Lapse::TooManyReservations(_) => 2 * RETRY,
                    _ => RECHECK,
                }
            }
        }
    }
}
