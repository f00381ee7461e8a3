//! Requests that get no review. The API server then goes by the webhook's `failurePolicy`.

use std::panic::AssertUnwindSafe;

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;

use crate::cluster;
use crate::server::admission::Malformed;

/// Why a request is answered with an HTTP error, and not with a review.
#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("the body broke off: {0}")]
    BrokenOff(#[source] axum::Error),
    #[error("the review is over the limit of {} MiB", .max_bytes >> 20)]
    TooLarge { max_bytes: usize },
    #[error("too many large reviews are in flight")]
    Busy,
    #[error("the body did not arrive in time")]
    Timeout,
    #[error("podplacer failed on this review, which is a bug")]
    Panic,
    #[error(transparent)]
    Undecided(Undecided),
}

/// Why there is no decision. podplacer never guesses at a fact that it lacks.
#[derive(Debug, thiserror::Error)]
pub enum Undecided {
    #[error("no valid policy is in force")]
    NoPolicy,
    #[error("there is no cluster to ask")]
    NoCluster,
    #[error(transparent)]
    Lookup(#[from] cluster::Error),
}

impl Rejection {
    /// The `reason` label of the metric `requests_rejected`. `None` for an undecided review, which
    /// is counted among the decisions instead, or logged if it is only a preview.
    pub fn reason(&self) -> Option<&'static str> {
        Some(match self {
            Self::Malformed(_) | Self::BrokenOff(_) => "malformed",
            Self::TooLarge { .. } => "too_large",
            Self::Busy => "busy",
            Self::Timeout => "timeout",
            Self::Panic => "panic",
            Self::Undecided(_) => return None,
        })
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let message = format!("{self}\n");
        let status = match self {
            Self::Malformed(_) | Self::BrokenOff(_) => StatusCode::BAD_REQUEST,
            Self::TooLarge { .. } => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Timeout => StatusCode::REQUEST_TIMEOUT,
            Self::Panic | Self::Undecided(_) => StatusCode::INTERNAL_SERVER_ERROR,
            // Only with this header does the API server try again.
            Self::Busy => {
                return (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "1")], message)
                    .into_response();
            }
        };
        (status, message).into_response()
    }
}

/// Turns a panic in `review` into a rejection, so that only this request fails and its connection
/// stays open.
pub async fn catch_panic<T>(
    review: impl Future<Output = Result<T, Rejection>>,
) -> Result<T, Rejection> {
    AssertUnwindSafe(review).catch_unwind().await.unwrap_or(Err(Rejection::Panic))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_panic_becomes_a_counted_500() {
        let rejection = catch_panic::<()>(async { panic!("a bug") }).await.unwrap_err();
        assert_eq!(rejection.reason(), Some("panic"));
        assert_eq!(rejection.into_response().status(), 500);
    }
}
