//! `drift --evict`: carries out the steps that the engine's evictor asks for. An eviction is the
//! only call by which a command changes a cluster.

mod examine;
mod judge;
mod requests;
mod room;
mod siblings;
#[cfg(test)]
mod tests;
mod volumes;

use std::pin::pin;
use std::time::{Duration, Instant};

use super::{Cluster, Error, ScanScope};
use crate::engine::analysis::drift::Unschedulable;
use crate::engine::analysis::drift::evict::{Event, Evictor, Progress, Reason, Step, Stop};
use crate::engine::policy::Policy;
use examine::Examiner;
use siblings::KnownSets;

const PAUSE: Duration = Duration::from_secs(1);

impl Cluster {
    /// Runs `evictor` to its end, or until `interrupted` completes. Even after an error, `evictor`
    /// holds the record of what was evicted.
    pub async fn evict(
        &self,
        policy: &Policy,
        scope: &ScanScope,
        unschedulable: Unschedulable,
        evictor: &mut Evictor,
        interrupted: impl Future<Output = ()>,
        show: impl Fn(Progress),
    ) -> Result<(), Error> {
        let mut examiner = Examiner::new(self, policy, scope, unschedulable, evictor.is_dry_run());
        let mut interrupted = pin!(interrupted);
        let (start, mut event, mut ending) = (Instant::now(), Event::Paused, Ok(()));
        loop {
            let step = evictor.step(event, start.elapsed());
            evictor.progress().into_iter().for_each(&show);
            let Some(step) = step else { return ending };
            let taken = tokio::select! {
                biased;
                () = &mut interrupted => Ok(Event::Stopped(Stop::Interrupted)),
                taken = Box::pin(self.take(step, &mut examiner)) => taken,
            };
            event = taken.unwrap_or_else(|error| {
                ending = Err(error);
                Event::Stopped(Stop::Failed)
            });
        }
    }

    async fn take(&self, step: Step, examiner: &mut Examiner<'_>) -> Result<Event, Error> {
        Ok(match step {
            Step::Examine(pod) => Event::Examined(examiner.examine(&pod).await?),
            Step::Evict(pod, uid) => {
                let answer = self.real_eviction(&pod, &uid).await?;
                match answer {
                    // A watch may lag, so only a new list shows for certain whether the Pod was
                    // evicted.
                    Err(Reason::Unconfirmed(_)) => examiner.sets = KnownSets::default(),
                    _ => examiner.sets.outdate(),
                }
                Event::Answered(answer)
            }
            Step::Follow(pod, set) => {
                let set = examiner.set(&pod.namespace, &set).await;
                Event::Followed(
                    set.map(|found| found.map(Box::new)).map_err(|error| error.to_string()),
                )
            }
            Step::Pause => {
                tokio::time::sleep(PAUSE).await;
                Event::Paused
            }
        })
    }
}
