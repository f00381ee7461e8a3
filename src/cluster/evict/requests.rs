//! The writes that an eviction takes, real or in a dry run, and what their refusals mean.

use k8s_openapi::api::core::v1::Pod;
use kube::Resource;
use kube::api::{DeleteParams, EvictParams, PostParams, Preconditions};
use kube::core::{Request, Status};
use serde_json::Value;

use crate::cluster::{CALL_TIMEOUT, Cluster, Error, call};
use crate::engine::analysis::drift::evict::{PodName, Reason};

impl Cluster {
    /// Creates `pod` in a dry run, which stores nothing. Returns the Pod's JSON as admission would
    /// leave it, or else the message that refuses it.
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

    /// Evicts `pod` in a dry run. The inner error says why a real eviction would be refused.
    pub(super) async fn try_eviction(
        &self,
        pod: &PodName,
        uid: &str,
    ) -> Result<Result<(), Reason>, Error> {
        self.eviction(pod, uid, true).await
    }

    /// Evicts `pod`. The outer error means that the user has no right to evict. Any other failure
    /// is reported as unconfirmed, since only a look at the Pod shows what happened.
    pub(super) async fn real_eviction(
        &self,
        pod: &PodName,
        uid: &str,
    ) -> Result<Result<(), Reason>, Error> {
        // Without this limit, the client's retries could evict the Pod minutes after the checks
        // that allowed it.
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
        // The eviction names the UID, because a StatefulSet's next Pod has the same name.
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

fn pods(namespace: &str) -> Request {
    Request::new(Pod::url_path(&(), Some(namespace)))
}

/// Sends a write about a Pod. The inner error is the API server's refusal of that Pod, and the
/// outer error is a failure of the call.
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

/// Whether `status` refuses this particular Pod. Admission and disruption budgets refuse with the
/// same codes as an API server that is busy or denies a right, so only the message tells them
/// apart. The client has already retried what is worth retrying.
fn is_verdict(status: &Status) -> bool {
    let says = |words: &str| status.message.contains(words);
    match status.code {
        401 | 408 | 429 | 500.. => {
            says("webhook") || says("disruption budget") || says("PodDisruptionBudget")
        }
        _ => !says("cannot create resource"),
    }
}
