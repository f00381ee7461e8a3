//! Error reporting and retry times for the two loops that keep generated admission policies
//! current: the fallback and the reservations.

use std::time::Duration;

use prometheus_client::metrics::gauge::Gauge;

use crate::cluster;
use crate::engine::cel::TooLarge;
use crate::runtime::metrics::Metrics;

const RETRY: Duration = Duration::from_secs(1);
/// How soon a rollout that is under way is looked at again. Its steps wait for clocks and Leases,
/// which are not watched.
const NEXT_STEP: Duration = Duration::from_millis(400);
/// How often a current policy is checked. Watches report every change, so this is only a safety
/// net.
const RECHECK: Duration = Duration::from_mins(1);

/// Why a generated admission policy in the cluster does not match podplacer's policy.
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

/// Reports each attempt to update one feature's generated policies, in the log and the metrics.
pub struct Upkeep {
    feature: &'static str,
    is_current: Gauge,
    last_error: Option<String>,
}

impl Upkeep {
    pub fn new(feature: &'static str, metrics: &Metrics) -> Self {
        Self { feature, is_current: metrics.generated_current.with([feature]), last_error: None }
    }

    /// Reports `attempt`, and returns how long to wait for the next one if nothing changes sooner.
    pub fn report(&mut self, attempt: Result<(), Lapse>) -> Duration {
        match attempt {
            Ok(()) => {
                self.is_current.set(1);
                self.last_error = None;
                RECHECK
            }
            // Another replica wrote first. The watch will report what that replica wrote.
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
                    // Both lapses may end when another replica switches its rules or stops.
                    Lapse::Deferred | Lapse::TooManyReservations(_) => 2 * RETRY,
                    _ => RECHECK,
                }
            }
        }
    }
}
