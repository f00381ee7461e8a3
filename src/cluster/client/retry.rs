//! Sends a request again when kubectl would: after a 429 or a 5xx that has a `Retry-After`, and
//! after a read whose connection was cut before the answer began.
//!
//! kube's own retries know no deadline, and repeat any 429, even a disruption budget's refusal:
//! <https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/client/retry.rs#L145-L165>.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::pin::pin;
use std::time::Duration;

use hyper::header::{CONTENT_TYPE, RETRY_AFTER};
use hyper::http::request::Parts;
use hyper::{Method, Request, Response, StatusCode};
use kube::client::Body;
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// How often a request is sent again at most, which is as often as kubectl does.
const RETRIES: usize = 10;
const PAUSE_AFTER_A_CUT: Duration = Duration::from_secs(1);
/// The longest `Retry-After` that is heeded, since a longer wait would look like a hang. A busy API
/// server asks for 32 s at most.
const LONGEST_PAUSE: Duration = Duration::from_mins(1);

/// When a call to the API server gives up.
#[derive(Clone, Copy)]
pub struct Deadline {
    at: Instant,
    /// How long each retry may take, which moves `at` on. `None` if `at` is fixed.
    each_attempt: Option<Duration>,
}

tokio::task_local! {
    /// The deadline of the call in progress. kube's `Api` cannot pass one down with a request.
    static DEADLINE: Cell<Deadline>;
}

impl Deadline {
    /// A fixed deadline for a call and all its retries. A review needs that, as its caller will not wait.
    pub fn at(at: Instant) -> Self {
        Self { at, each_attempt: None }
    }

    /// A deadline that gives each attempt `patience`, and does not count the pauses between them.
    pub fn for_each_attempt(patience: Duration) -> Self {
        Self { at: Instant::now() + patience, each_attempt: Some(patience) }
    }

    /// Runs `call` under this deadline, and gives `None` if the time runs out.
    pub fn limit<T>(self, call: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        let mut call = Box::pin(call);
        let current = || DEADLINE.with(Cell::get).at;
        let limited = async move {
            loop {
                match timeout_at(current(), &mut call).await {
                    // A retry has moved the deadline meanwhile.
                    Err(_) if Instant::now() < current() => {}
                    result => return result.ok(),
                }
            }
        };
        DEADLINE.scope(Cell::new(self), limited)
    }

    /// The deadline of an attempt that starts after `pause`, if there is time for an attempt.
    fn after(self, pause: Duration) -> Option<Self> {
        let start = Instant::now() + pause;
        let at = self.each_attempt.map_or(self.at, |patience| start + patience);
        (start < at).then_some(Self { at, ..self })
    }
}

type HttpResult = kube::Result<Response<Body>>;

/// Sends `request` through `attempt`, again and again while a retry is due and there is time.
/// Returns the last answer, so that a caller who runs out of time learns why.
pub async fn send<F: Future<Output = HttpResult>>(
    request: Request<Body>,
    attempt: impl Fn(Request<Body>) -> F,
) -> HttpResult {
    let (head, body) = request.into_parts();
    let body = body.collect_bytes().await?;
    let copy = || Request::from_parts(head.clone(), body.clone().into());
    for _ in 0..RETRIES {
        let answer = attempt(copy()).await;
        let Some(pause) = pause_after(&head, &answer).filter(|pause| make_time_for(*pause)) else {
            return answer;
        };
        drop(answer);
        tracing::debug!(uri = %head.uri, seconds = pause.as_secs(), "retrying");
        sleep(pause).await;
    }
    attempt(copy()).await
}

/// Waits for `preparation`, such as a login, without using up the next attempt's time. Gives `None`
/// just before a fixed deadline passes, so that the caller can say what it was waiting for.
pub async fn while_there_is_time<T>(preparation: impl Future<Output = T>) -> Option<T> {
    const STEP: Duration = Duration::from_millis(100);
    let mut preparation = pin!(preparation);
    loop {
        match timeout(STEP, &mut preparation).await {
            Err(_) if make_time_for(STEP) => {}
            result => return result.ok(),
        }
    }
}

/// Whether an attempt may still start after `pause`. If so, a deadline that can move is moved.
fn make_time_for(pause: Duration) -> bool {
    let moved =
        |cell: &Cell<Deadline>| cell.get().after(pause).map(|later| cell.set(later)).is_some();
    pause <= LONGEST_PAUSE && DEADLINE.try_with(moved).unwrap_or(true)
}

/// How long to wait before `request` is sent again. `None` if `answer` is final.
fn pause_after(request: &Parts, answer: &HttpResult) -> Option<Duration> {
    let answer = match answer {
        Ok(answer) => answer,
        Err(error) => {
            return (request.method == Method::GET && was_cut(error)).then_some(PAUSE_AFTER_A_CUT);
        }
    };
    let header = |name| answer.headers().get(name)?.to_str().ok();
    let is_passing = match answer.status() {
        // A disruption budget's refusal is a Status, and final. Throttling is plain text.
        StatusCode::TOO_MANY_REQUESTS if request.uri.path().ends_with("/eviction") => {
            request.method != Method::POST || header(CONTENT_TYPE) != Some("application/json")
        }
        status => status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error(),
    };
    header(RETRY_AFTER).filter(|_| is_passing)?.parse().ok().map(Duration::from_secs)
}

fn was_cut(error: &kube::Error) -> bool {
    anyhow::Chain::new(error).any(|cause| {
        let kind = cause.downcast_ref().map(io::Error::kind);
        matches!(kind, Some(ErrorKind::ConnectionReset | ErrorKind::UnexpectedEof))
            || cause.downcast_ref().is_some_and(hyper::Error::is_incomplete_message)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_eviction_is_retried_when_throttled_but_not_when_a_budget_refuses_it() {
        let pause = |content_type| {
            let request = Request::post("/api/v1/namespaces/a/pods/b/eviction?").body(());
            let answer = Response::builder().status(429).header(RETRY_AFTER, 10);
            let answer = answer.header(CONTENT_TYPE, content_type).body(Body::empty());
            pause_after(&request.unwrap().into_parts().0, &Ok(answer.unwrap()))
        };
        assert_eq!(pause("text/plain; charset=utf-8"), Some(Duration::from_secs(10)));
        assert_eq!(pause("application/json"), None);
    }
}
