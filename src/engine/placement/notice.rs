//! What a decision has to tell whoever creates the workload.

use std::error::Error;
use std::fmt::{self, Display};
use std::sync::Arc;

use super::Conflict;
use super::audit::AuditDifference;
use crate::engine::fields::APPLIED;
use crate::engine::kubernetes::{DeploymentRef, SkippedAnnotation};
use crate::engine::policy::Rule;

#[derive(Clone)]
pub enum Notice<'p> {
    NoDeployment(&'p Rule, &'p DeploymentRef),
    SkippedAnnotation(&'p Rule, Arc<SkippedAnnotation>),
    Conflict(Conflict<'p>),
    /// The annotations have no room for the record.
    Unrecorded,
    Audit(AuditDifference<'p>),
    AuditFailed(Arc<dyn Error + Send + Sync>),
}

impl Notice<'_> {
    /// Whether it is a reason to refuse the workload, and not only a warning.
    pub(super) fn refuses(&self) -> bool {
        matches!(self, Self::Conflict(conflict) if conflict.denies())
    }
}

impl Display for Notice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoDeployment(Rule { name, .. }, deployment) => {
                write!(f, "rule {name} inherits from Deployment {deployment}, which does not exist")
            }
            Self::SkippedAnnotation(rule, skipped) => write!(f, "rule {}: {skipped}", rule.name),
            Self::Conflict(conflict) => conflict.fmt(f),
            Self::Unrecorded => {
                write!(f, "the annotations are too large to take {APPLIED} as well")
            }
            Self::Audit(difference) => difference.fmt(f),
            Self::AuditFailed(cause) => write!(f, "audit rules were not judged: {cause}"),
        }
    }
}
