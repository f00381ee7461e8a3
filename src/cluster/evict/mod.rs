//! Takes the evictor's steps. This holds the only call by which a command changes a cluster.

use std::pin::pin;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use kube::Resource;
use kube::api::{DeleteParams, EvictParams, PostParams, Preconditions};
use kube::core::{Request, Status};
use serde_json::Value;

use super::Scope;
use super::examine::Examiner;
use super::siblings::KnownSets;
use crate::cluster::{CALL_TIMEOUT, Cluster, Error, call};
use crate::engine::analysis::drift::Unschedulable;
use crate::engine::analysis::drift::evict::{
    Event, Evictor, PodName, Progress, Reason, Step, Stop,
};
use crate::engine::policy::Policy;

const PAUSE: Duration = Duration::from_secs(1);

impl Cluster {
    /// Runs `evictor` to its end, or until `interrupted`. After an error it still knows what it did.
    pub async fn evict(
        &self,
        policy: &Policy,
        scope: &Scope,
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
                    // A watch may lag, so only a list shows for certain whether it has happened.
                    Err(Reason::Unconfirmed(_)) => examiner.sets = KnownSets::default(),
                    _ => examiner.sets.outdate(),
                }
                Event::Answered(answer)
            }
            Step::Follow(pod, set) => {
                let set = examiner.set(&pod.namespace, &set).await;
                Event::Followed(set.map(|it| it.map(Box::new)).map_err(|error| error.to_string()))
            }
            Step::Pause => {
                tokio::time::sleep(PAUSE).await;
                Event::Paused
            }
        })
    }

    /// The Pod as admission would leave it, or else why it is refused. Nothing is stored.
    pub(super) async fn try_pod(
        &self,
        namespace: &str,
        pod: &Value,
    ) -> Result<Result<String, String>, Error> {
        let params = PostParams { dry_run: true, ..PostParams::default() };
        let request = pods(namespace).create(&params, pod.to_string().into_bytes());
        let answer = write(format!("try a new Pod in {namespace}"), self.send(request)).await?;
        Ok(answer.map_err(|status| status.message))
    }

    pub(super) async fn try_eviction(
        &self,
        pod: &PodName,
        uid: &str,
    ) -> Result<Result<(), Reason>, Error> {
        self.eviction(pod, uid, true).await
    }

    /// The error is that we lack the right. After any other failure, the Pod shows what has happened.
    async fn real_eviction(&self, pod: &PodName, uid: &str) -> Result<Result<(), Reason>, Error> {
        // The client's retries could otherwise land it minutes after the checks that allowed it.
        let answer = tokio::time::timeout(CALL_TIMEOUT, self.eviction(pod, uid, false)).await;
        match answer
            .unwrap_or_else(|_| Err(Error::unanswered(format!("evict {pod}"), CALL_TIMEOUT)))
        {
            Err(error) if !error.is_forbidden() => Ok(Err(Reason::Unconfirmed(error.to_string()))),
            answer => answer,
        }
    }

    async fn eviction(
        &self,
        pod: &PodName,
        uid: &str,
        dry_run: bool,
    ) -> Result<Result<(), Reason>, Error> {
        // A StatefulSet's next Pod has the same name.
        let preconditions = Some(Preconditions { uid: Some(uid.into()), resource_version: None });
        let params = EvictParams {
            delete_options: Some(DeleteParams { preconditions, ..DeleteParams::default() }),
            post_options: PostParams { dry_run, ..PostParams::default() },
        };
        let request = pods(&pod.namespace).evict(&pod.name, &params);
        let Err(status) = write(format!("evict {pod}"), self.send(request)).await? else {
            return Ok(Ok(()));
        };
        Ok(Err(match status.code {
            404 | 409 => Reason::Changed,
            429 => {
                // The cause names the budget.
                let cause = status.details.and_then(|details| details.causes.into_iter().next());
                Reason::Blocked(cause.map_or(status.message, |cause| cause.message))
            }
            _ => Reason::Refused(status.message),
        }))
    }
}

pub(super) fn pods(namespace: &str) -> Request {
    Request::new(Pod::url_path(&(), Some(namespace)))
}

/// The inner error is a verdict on the Pod, and the outer one a failure of the call.
async fn write(
    action: String,
    request: impl Future<Output = kube::Result<String>>,
) -> Result<Result<String, Box<Status>>, Error> {
    let answer = async {
        match request.await {
            Err(kube::Error::Api(status)) if is_verdict(&status) => Ok(Err(status)),
            other => other.map(Ok),
        }
    };
    call(action, answer).await
}

/// Admission and budgets refuse with the same codes as an API server that is busy or denies us a
/// right, so only the words tell them apart. The client has retried what is worth retrying.
fn is_verdict(status: &Status) -> bool {
    let says = |words: &str| status.message.contains(words);
    match status.code {
        401 | 408 | 429 | 500.. => {
            says("webhook") || says("disruption budget") || says("PodDisruptionBudget")
        }
        _ => !says("cannot create resource"),
    }
}
