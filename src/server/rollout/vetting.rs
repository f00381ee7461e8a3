//! Accepts a version of a ConfigMap or file only if its reservations would not break the platform.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::platform::Platform;
use crate::engine::analysis::platform::{Objection, Trial};
use crate::engine::policy::{ReservationSet, Standing, Version};
use crate::engine::text::Text;

/// How soon the workloads are listed again, after they could not be.
const RETRY: Duration = Duration::from_secs(3);
/// How soon a trial is repeated after an objection. The workload may have been changed since, or
/// its namespace may have opted in.
const RECHECK: Duration = Duration::from_secs(30);

/// Tries each proposed version's reservations on the platform, in the background.
pub struct Vetting {
    platform: Platform,
    /// The running trials, by the name of the ConfigMap or file.
    checks: HashMap<Text, RunningCheck>,
    has_verdict: Arc<Notify>,
}

#[derive(Default)]
pub struct Verdicts {
    /// The standings whose proposed version may come into force.
    pub accepted: HashSet<Text>,
    /// Whether a standing that has no good version still waits for its first verdict.
    pub is_awaited: bool,
}

/// A trial that is repeated in the background until it passes. Listing the workloads may take long,
/// and must hold up no other edit.
struct RunningCheck {
    version: Version,
    in_force: Vec<ReservationSet>,
    verdict: watch::Receiver<Option<Result<(), Objection>>>,
    _task: AbortOnDropHandle<()>,
}

impl Vetting {
    pub fn new(platform: Platform) -> Self {
        Self { platform, checks: HashMap::new(), has_verdict: Arc::default() }
    }

    /// Returns when a trial has reached a verdict.
    pub async fn changed(&self) {
        self.has_verdict.notified().await;
    }

    /// Starts the checks that are due, and notes each objection in its standing.
    pub fn judge(&mut self, standings: &mut [&mut Standing], serving: &ReservationSet) -> Verdicts {
        let in_force = self.platform.in_force(serving);
        let (mut earlier, mut verdicts) = (std::mem::take(&mut self.checks), Verdicts::default());
        for standing in standings {
            let Some(version) = &standing.proposed else { continue };
            let proposed = standing.proposed_reservations();
            let was_in_force = match &standing.good {
                Some(good) => good == version,
                // With no last good copy, only the generated policy shows whether this version was
                // in force.
                None => self.platform.enforced.borrow().names_all_of(&proposed),
            };
            let verdict = if was_in_force || !Trial::new(proposed.iter(), &in_force).is_needed() {
                Some(Ok(()))
            } else {
                let running = earlier.remove(&standing.name).filter(|check| {
                    check.version == *version && (check.has_passed() || check.in_force == in_force)
                });
                let check = running.unwrap_or_else(|| self.start(version.clone(), &in_force));
                let verdict = check.verdict.borrow().clone();
                self.checks.insert(standing.name.clone(), check);
                verdict
            };
            match verdict {
                Some(Ok(())) => {
                    standing.objection = None;
                    verdicts.accepted.insert(standing.name.clone());
                }
                Some(Err(objection)) => standing.object(objection),
                None => {
                    verdicts.is_awaited |= standing.good.is_none() && standing.objection.is_none()
                }
            }
        }
        verdicts
    }

    fn start(&self, version: Version, in_force: &[ReservationSet]) -> RunningCheck {
        let (sender, verdict) = watch::channel(None);
        let (platform, has_verdict) = (self.platform.clone(), Arc::clone(&self.has_verdict));
        let proposed: ReservationSet = version.documents.iter().collect();
        let against = in_force.to_vec();
        let task = tokio::spawn(async move {
            loop {
                let (objection, pause) =
                    match platform.harm(Trial::new(proposed.iter(), &against)).await {
                        Ok(harms) => (Objection::to(&harms), RECHECK),
                        Err(cause) => (Some(Objection::untried(&cause)), RETRY),
                    };
                let has_passed = objection.is_none();
                sender.send_replace(Some(objection.map_or(Ok(()), Err)));
                has_verdict.notify_one();
                if has_passed {
                    return;
                }
                tokio::time::sleep(pause).await;
            }
        });
        RunningCheck {
            version,
            in_force: in_force.to_vec(),
            verdict,
            _task: AbortOnDropHandle::new(task),
        }
    }
}

impl RunningCheck {
    fn has_passed(&self) -> bool {
        matches!(*self.verdict.borrow(), Some(Ok(())))
    }
}
