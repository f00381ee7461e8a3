//! The warnings and the reasons for refusal that a decision gives to whoever creates the workload.

use std::error::Error;
use std::fmt::{self, Display};
use std::sync::Arc;

use super::fill::Unfilled;
use super::{Conflict, Supplied};
use crate::engine::fields::{NoRoom, Setting};
use crate::engine::kubernetes::{DeploymentRef, SkippedAnnotation};
use crate::engine::policy::{Breach, Condition, Failure, Rule};
use crate::engine::text::{clipped, joined};

/// The most reasons that a denial gives. More would only make the message unreadable.
const REASONS_GIVEN: usize = 16;

/// Something to tell the user about a decision. Most notices are warnings, and some refuse the
/// workload.
#[derive(Clone)]
pub enum Notice<'p> {
    NoDeployment(&'p Rule, &'p DeploymentRef),
    AffinityNotInherited(&'p Rule, &'p DeploymentRef),
    /// A variable has a value that the rule cannot use.
    BadValue(&'p Rule, Unfilled),
    /// One of the rule's expressions gave no answer.
    Undecided(&'p Rule, Failure),
    /// The rule's terms for the Pod's siblings would be too large, with all the Pod's labels in
    /// each term.
    TooManyLabels(&'p Rule),
    /// The rule would bring a toleration that the namespace may not have.
    Barred(&'p Rule, Breach<'p>),
    /// The workload has a toleration that its namespace may not have.
    Breach(Breach<'p>),
    SkippedAnnotation(&'p Rule, Arc<SkippedAnnotation>),
    Conflict(Conflict<'p>),
    /// The workload was placed, but had no room for the record.
    Unrecorded(NoRoom),
    /// These rules' values leave the Pod no node.
    Stranded(Vec<&'p Rule>),
    /// A `deny` rule would have refused the workload over a value that a later rule has displaced.
    DenialLapsed {
        lost: Supplied<'p>,
        to: &'p Rule,
    },
    /// A rule insisted on a runtime class, and a later rule has left the workload with none.
    ClassDropped {
        lost: Supplied<'p>,
        to: &'p Rule,
    },
    /// The rule places a Tekton task by this condition, which the task's affinity assistant does
    /// not meet.
    PartedFromAssistant(&'p Rule, &'p Condition),
    /// Only the Job's Pods are placed, so the Job's queue cannot see the placement.
    HiddenFromQueue,
    Audit(AuditDifference<'p>),
    AuditFailed(Arc<dyn Error + Send + Sync>),
}

impl Notice<'_> {
    /// Whether the notice is a reason to refuse the workload, and not only a warning.
    pub(super) fn refuses(&self) -> bool {
        match self {
            Self::Conflict(conflict) => conflict.denies(),
            Self::BadValue(rule, _) | Self::Undecided(rule, _) | Self::Barred(rule, _) => {
                rule.is_mandatory()
            }
            Self::Breach(breach) => breach.refuses(),
            _ => false,
        }
    }
}

impl Display for Notice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoDeployment(Rule { name, .. }, deployment) => {
                write!(f, "rule {name} inherits from Deployment {deployment}, which does not exist")
            }
            Self::AffinityNotInherited(Rule { name, .. }, deployment) => write!(
                f,
                "rule {name} leaves out the required node affinity of Deployment {deployment}: set inheritFrom.affinity to true or false",
            ),
            Self::BadValue(rule, cause) => write_inapplicable(f, rule, cause),
            Self::Undecided(rule, failure) => write_inapplicable(f, rule, failure),
            Self::Barred(rule, breach) => write_inapplicable(f, rule, breach),
            Self::Breach(breach) if breach.reservation.audit => write!(f, "audit: {breach}"),
            Self::Breach(breach) => breach.fmt(f),
            Self::TooManyLabels(rule) => write!(f, "rule {} sets no term for the Pod's siblings: the Pod has too many labels", rule.name),
            Self::SkippedAnnotation(rule, skipped) => write!(f, "rule {}: {skipped}", rule.name),
            Self::Conflict(conflict) => conflict.fmt(f),
            Self::Unrecorded(cause) => cause.fmt(f),
            Self::Stranded(rules) => write!(
                f,
                "the Pod cannot be scheduled: no node can satisfy both it and rule {}",
                clipped(joined(rules.iter().map(|rule| &rule.name), ", ")),
            ),
            Self::DenialLapsed { lost, to } => write!(
                f,
                "rule {} would deny this workload, but rule {}, which has no onConflict, takes over from its {}",
                lost.rule.name, to.name, clipped(&lost.setting),
            ),
            Self::ClassDropped { lost, to } => write!(
                f,
                "the Pod runs without the {} of rule {}, because rule {} comes later and displaces it",
                lost.setting, lost.rule.name, to.name,
            ),
            Self::PartedFromAssistant(Rule { name, .. }, condition) => write!(
                f,
                "this Pod must share a node with its Tekton affinity assistant, which rule {name} cannot match \
                 by `{}`. It may stay Pending: match on build, run or serviceAccount instead",
                condition.field(),
            ),
            Self::HiddenFromQueue => f.write_str(
                "only this Job's Pods are placed, so its queue cannot see the placement, and may charge quota for other nodes",
            ),
            Self::Audit(difference) => difference.fmt(f),
            Self::AuditFailed(cause) => write!(f, "audit rules were not judged: {cause}"),
        }
    }
}

fn write_inapplicable(f: &mut fmt::Formatter, rule: &Rule, cause: impl Display) -> fmt::Result {
    let verdict = if rule.is_mandatory() { "cannot place this workload" } else { "does not apply" };
    write!(f, "rule {} {verdict}: {cause}", rule.name)
}

/// Why a workload is refused.
#[derive(Clone)]
pub struct Denial<'p>(pub(super) Vec<Notice<'p>>);

impl<'p> Denial<'p> {
    /// Whether a reservation refuses the workload. The API server enforces reservations whether or
    /// not the namespace has opted in.
    pub fn is_by_reservation(&self) -> bool {
        self.0.iter().any(|notice| matches!(notice, Notice::Breach(_)))
    }

    /// The denial made of those `notices` that refuse the workload, if any does. `notices` is then
    /// emptied, because warnings about a refused workload are of no use.
    pub(super) fn among(notices: &mut Vec<Notice<'p>>) -> Option<Self> {
        let refuses = notices.iter().any(Notice::refuses);
        refuses
            .then(|| Self(notices.drain(..).filter(Notice::refuses).take(REASONS_GIVEN).collect()))
    }
}

impl Display for Denial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        joined(&self.0, "; ").fmt(f)
    }
}

/// What the audit rules would change about a decision, if they were enforced.
#[derive(Clone)]
pub struct AuditDifference<'p> {
    /// The audit rules that would apply.
    pub rules: Vec<&'p Rule>,
    pub(super) would: Would<'p>,
}

/// What enforcing the audit rules would do to a workload.
#[derive(Clone)]
pub(super) enum Would<'p> {
    Deny(Denial<'p>),
    Admit,
    Change { set: Vec<Setting>, drop: Vec<Setting> },
}

impl Display for AuditDifference<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "audit: rule {} would ", joined(self.rules.iter().map(|rule| &rule.name), ", "))?;
        match &self.would {
            Would::Deny(denial) => write!(f, "deny this workload: {denial}"),
            Would::Admit => f.write_str("admit this workload"),
            Would::Change { set, drop } => {
                let steps = [("set", set), ("drop", drop)];
                let steps = steps.iter().filter(|(_, settings)| !settings.is_empty());
                joined(
                    steps.map(|(verb, settings)| {
                        clipped(format_args!("{verb} {}", joined(*settings, ", ")))
                    }),
                    " and ",
                )
                .fmt(f)
            }
        }
    }
}
