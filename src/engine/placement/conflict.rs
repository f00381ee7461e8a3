//! Conflicts between a rule and a workload, and the messages that tell of them.

use std::fmt::{self, Display};

use super::Supplied;
use crate::engine::fields::{Blocker, Setting};
use crate::engine::kubernetes::MAX_TERMS;
use crate::engine::policy::Rule;
use crate::engine::text::{clipped, joined};

/// A value that a rule wanted to set, and what stood in its way.
#[derive(Clone)]
pub struct Conflict<'p> {
    pub rule: &'p Rule,
    pub wanted: Setting,
    pub blocker: Blocker,
}

impl<'p> Conflict<'p> {
    /// The conflicts of a merge, in the order of the rules. Each of `blockers` comes with the
    /// position in `offered` of the value that it blocked.
    pub(super) fn all(offered: &[Supplied<'p>], mut blockers: Vec<(usize, Blocker)>) -> Vec<Self> {
        blockers.sort_by_key(|(position, _)| *position);
        let conflicts = blockers.into_iter().map(|(position, blocker)| {
            let Supplied { rule, setting, .. } = &offered[position];
            Self { rule, wanted: setting.clone().into_owned(), blocker }
        });
        conflicts.collect()
    }

    pub(super) fn denies(&self) -> bool {
        self.blocker.refuses(self.rule.on_conflict)
    }
}

/// The message gives the outcome before the cause, because the API server cuts a long warning
/// short.
impl Display for Conflict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (rule, wanted) = (&self.rule.name, clipped(&self.wanted));
        let is_set = self.blocker.gives_way(self.rule.on_conflict);
        let cause = match &self.blocker {
            Blocker::TooManyTerms => {
                return write!(f, "rule {rule} needs over {MAX_TERMS} affinity terms for {wanted}");
            }
            Blocker::TooLarge => {
                return write!(
                    f,
                    "rule {rule} would make the workload too large to store with {wanted}"
                );
            }
            Blocker::Value(own) if is_set => {
                return write!(
                    f,
                    "rule {rule} sets {wanted} in place of the workload's {}",
                    clipped(own)
                );
            }
            Blocker::Eviction(own) => {
                let place = if is_set { "in front of" } else { "behind" };
                let decider = if is_set { "the rule's" } else { "the workload's" };
                let own = clipped(own);
                return write!(
                    f,
                    "rule {rule} sets {wanted} {place} the workload's toleration {own}, so {decider} decides eviction"
                );
            }
            Blocker::Pinned { node, .. } if is_set => {
                let node = clipped(node);
                return write!(
                    f,
                    "the Pod is pinned to node {node}, and stays Pending unless that suits rule {rule}, which sets {wanted}"
                );
            }
            Blocker::Pinned { node, .. } => {
                clipped(format_args!("the workload is pinned to node {node}"))
            }
            Blocker::Gang if is_set => {
                return write!(
                    f,
                    "rule {rule} sets {wanted}, which stops the Pod's whole schedulingGroup unless the group has it too"
                );
            }
            Blocker::Gang => "the Pod must agree with its schedulingGroup".to_owned(),
            Blocker::Flavor => {
                "the Pod's queue has charged quota for a flavor that it chose without that"
                    .to_owned()
            }
            Blocker::Class(name) => format!("the selector of RuntimeClass {name} rules it out"),
            Blocker::OtherOs(os) => clipped(format_args!("the workload is for {os}")),
            Blocker::NoSuchClass(class) => format!("{class} does not exist"),
            Blocker::RulesOut(own) if own.is_empty() => "no node can satisfy it".to_owned(),
            Blocker::RulesOut(own) => {
                clipped(format_args!("the workload has {}", joined(own, " and ")))
            }
            Blocker::Value(own) => clipped(format_args!("the workload has {own}")),
        };
        if is_set {
            write!(f, "the Pod cannot be scheduled: rule {rule} sets {wanted}, but {cause}")
        } else if self.denies() {
            write!(f, "rule {rule} insists on {wanted}, but {cause}")
        } else {
            write!(f, "rule {rule} does not set {wanted}, because {cause}")
        }
    }
}
