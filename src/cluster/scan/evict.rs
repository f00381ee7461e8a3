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
use crate::cluster::{CALL_TIMEOUT, Cluster, Error, call};
use crate::engine::analysis::drift::evict::{
    Event, Evictor, PodName, Progress, Reason, Step, Stop,
};
use crate::engine::policy::Policy;

const PAUSE: Duration = Duration::from_secs(1);

/// What the API server said to a write.
enum Answer {
    Accepted(String),
    Refused(Box<Status>),
    None(Error),
}

impl Cluster {
    /// Runs `evictor` to its end, or until `interrupted`. After an error it still knows what it did.
    pub async fn evict(
        &self,
        policy: &Policy,
        scope: &Scope,
        evictor: &mut Evictor,
        interrupted: impl Future<Output = ()>,
        show: impl Fn(Progress),
    ) -> Result<(), Error> {
        let (mut examiner, mut interrupted) =
            (Examiner::new(self, policy, scope), pin!(interrupted));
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
                examiner.forget_nodes();
                Event::Answered(self.eviction(&pod, &uid, false).await?)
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
        match write(format!("try a new Pod in {namespace}"), self.send(request)).await? {
            Answer::Accepted(json) => Ok(Ok(json)),
            Answer::Refused(status) => Ok(Err(status.message)),
            Answer::None(error) => Err(error),
        }
    }

    pub(super) async fn try_eviction(
        &self,
        pod: &PodName,
        uid: &str,
    ) -> Result<Result<(), Reason>, Error> {
        self.eviction(pod, uid, true).await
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
        let status = match write(format!("evict {pod}"), self.send(request)).await? {
            Answer::Accepted(_) => return Ok(Ok(())),
            Answer::Refused(status) => status,
            // A client that retries a 429 by itself ends here too, if a budget keeps it waiting.
            Answer::None(error) if dry_run => return Ok(Err(Reason::Blocked(error.to_string()))),
            Answer::None(error) => return Ok(Err(Reason::Unconfirmed(error.to_string()))),
        };
        Ok(Err(match status.code {
            404 | 409 => Reason::Changed,
            429 => {
                // The cause names the budget.
                let cause = status.details.and_then(|details| details.causes.into_iter().next());
                Reason::Blocked(cause.map_or(status.message, |cause| cause.message))
            }
            500.. if !dry_run => Reason::Unconfirmed(status.message),
            _ => Reason::Refused(status.message),
        }))
    }
}

fn pods(namespace: &str) -> Request {
    Request::new(Pod::url_path(&(), Some(namespace)))
}

/// The error is that we lack the right, which would be the same for every Pod.
async fn write(
    action: String,
    request: impl Future<Output = kube::Result<String>>,
) -> Result<Answer, Error> {
    // Admission refuses with 403 too, so only these words tell the two apart.
    let lacks_right = |status: &Status| status.message.contains("cannot create resource");
    let answer = async {
        match request.await {
            Err(kube::Error::Api(status)) if !lacks_right(&status) => Ok(Answer::Refused(status)),
            other => other.map(Answer::Accepted),
        }
    };
    // Retries could otherwise land an eviction minutes after the checks that allowed it.
    let answer = tokio::time::timeout(CALL_TIMEOUT, call(&action, answer)).await;
    match answer.unwrap_or_else(|_| Err(Error::unanswered(action, CALL_TIMEOUT))) {
        Err(error) if !error.is_forbidden() => Ok(Answer::None(error)),
        answer => answer,
    }
}
