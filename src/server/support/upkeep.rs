//! Error reporting and retry times for the two loops that keep generated admission policies
//! current: the fallback and the reservations.

use std::time::Duration;

use prometheus_client::metrics::gauge::Gauge;
use tokio::sync::watch;

use crate::cluster;
use crate::engine::analysis::status::Upkept;
use crate::engine::cel::TooLarge;
use crate::engine::text::clipped;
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

/// Reports each attempt to update one feature's generated policies: in the log, in the metrics, and
/// for the replica's Lease.
pub struct Upkeep {
    feature: &'static str,
    is_current: Gauge,
    progress: watch::Sender<Progress>,
    /// The last error in the log since the policies were current, so that it is not repeated.
    logged: Option<String>,
}

/// Another task's view of an [`Upkeep`].
pub struct UpkeepView(watch::Receiver<Progress>);

#[derive(Default)]
struct Progress {
    /// The outcome of the last attempt that had one.
    last: Upkept,
    is_attempting: bool,
}

impl Upkeep {
    pub fn new(feature: &'static str, metrics: &Metrics) -> (Self, UpkeepView) {
        let (progress, view) = watch::channel(Progress::default());
        let is_current = metrics.generated_current.with([feature]);
        (Self { feature, is_current, progress, logged: None }, UpkeepView(view))
    }

    /// Makes and reports `attempt`. Returns how long to wait for the next one if nothing changes sooner.
    pub async fn attempt(&mut self, attempt: impl Future<Output = Result<(), Lapse>>) -> Duration {
        self.progress.send_modify(|progress| progress.is_attempting = true);
        let pause = self.report(attempt.await);
        self.progress.send_modify(|progress| progress.is_attempting = false);
        pause
    }

    fn report(&mut self, attempt: Result<(), Lapse>) -> Duration {
        let (last, pause) = match attempt {
            // Another replica wrote first. The watch will report what that replica wrote.
            Err(Lapse::Cluster(error)) if error.is_conflict() => return RETRY,
            Err(Lapse::NoPolicy) => return RECHECK,
            Ok(()) => (Upkept { current: true, error: None }, RECHECK),
            Err(Lapse::UnderWay) => (Upkept::default(), NEXT_STEP),
            Err(error) => {
                let last = Upkept { current: false, error: Some(clipped(&error)) };
                if last.error != self.logged {
                    self.logged.clone_from(&last.error);
                    tracing::error!(%error, "{} not updated", self.feature);
                }
                let pause = match error {
                    Lapse::Cluster(_) => RETRY,
                    // Both lapses may end when another replica switches its rules or stops.
                    Lapse::Deferred | Lapse::TooManyReservations(_) => 2 * RETRY,
                    _ => RECHECK,
                };
                (last, pause)
            }
        };
        self.logged.take_if(|_| last.current);
        self.is_current.set(last.current.into());
        self.progress.send_modify(|progress| progress.last = last);
        pause
    }
}

impl UpkeepView {
    pub fn last(&self) -> Upkept {
        self.0.borrow().last.clone()
    }

    /// Whether the generated policies may be about to change.
    pub fn is_at_work(&self) -> bool {
        let progress = self.0.borrow();
        progress.is_attempting || !progress.last.current
    }
}
