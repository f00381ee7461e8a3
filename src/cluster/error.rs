//! Why a call to the API server failed.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

/// It prints as one whole line, cause included, because it also goes into answers to reviews.
#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct Error {
    action: String,
    cause: Cause,
}

#[derive(Clone, Debug, thiserror::Error)]
enum Cause {
    #[error("{message}")]
    Refused { code: u16, message: String },
    #[error("the API server is unreachable: {0}")]
    Unreachable(String),
    #[error("no answer within {0:?}")]
    Unanswered(Duration),
    #[error(transparent)]
    Config(Arc<dyn std::error::Error + Send + Sync>),
    #[error("{0}")]
    Other(String),
}

impl Error {
    /// `action` completes "cannot …".
    pub(super) fn new(action: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { action: action.into(), cause: Cause::Other(cause.into()) }
    }

    pub(super) fn unanswered(action: impl Into<String>, waited: Duration) -> Self {
        Self { action: action.into(), cause: Cause::Unanswered(waited) }
    }

    pub(super) fn unusable_config(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { action: "connect to a cluster".into(), cause: Cause::Config(Arc::new(cause)) }
    }

    pub(super) fn from_kube(action: impl Into<String>, error: &kube::Error) -> Self {
        // The layers above the root cause only name parts of the HTTP client.
        let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        let root = root.map_or_else(|| error.to_string(), ToString::to_string);
        let cause = match error {
            kube::Error::Api(status) => {
                Cause::Refused { code: status.code, message: status.message.clone() }
            }
            kube::Error::Service(_) | kube::Error::HyperError(_) => Cause::Unreachable(root),
            _ => Cause::Other(root),
        };
        Self { action: action.into(), cause }
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(self.cause, Cause::Refused { code: 403, .. })
    }

    pub fn is_not_found(&self) -> bool {
        matches!(self.cause, Cause::Refused { code: 404, .. })
    }

    /// Someone else wrote the object first.
    pub fn is_conflict(&self) -> bool {
        matches!(self.cause, Cause::Refused { code: 409, .. })
    }
}
