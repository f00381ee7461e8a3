//! Why a call to the API server failed.

use std::sync::Arc;
use std::time::Duration;

use super::client::{ClientError, root_cause};

/// A failed call to the API server. The error prints as one line that includes its cause, because
/// it also goes into answers to reviews.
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
    Config(Arc<ClientError>),
    #[error("{0}")]
    Other(String),
}

impl Error {
    /// An error that reads "cannot `action`: `cause`".
    pub(super) fn new(action: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { action: action.into(), cause: Cause::Other(cause.into()) }
    }

    pub(super) fn unanswered(action: impl Into<String>, waited: Duration) -> Self {
        Self { action: action.into(), cause: Cause::Unanswered(waited) }
    }

    pub(super) fn unusable_config(cause: ClientError) -> Self {
        Self { action: "connect to a cluster".into(), cause: Cause::Config(Arc::new(cause)) }
    }

    pub(super) fn from_kube(action: impl Into<String>, error: &kube::Error) -> Self {
        let root = root_cause(error);
        let cause = match error {
            kube::Error::Api(status) => {
                Cause::Refused { code: status.code, message: status.message.clone() }
            }
            kube::Error::Service(cause) if cause.is::<ClientError>() => {
                Cause::Other(cause.to_string())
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

    /// Whether the call asked to continue a list from a version that the API server no longer has.
    pub(super) fn is_expired(&self) -> bool {
        matches!(self.cause, Cause::Refused { code: 410, .. })
    }

    /// Whether a write failed because someone else wrote the object first.
    pub fn is_conflict(&self) -> bool {
        matches!(self.cause, Cause::Refused { code: 409, .. })
    }
}
