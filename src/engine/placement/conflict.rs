//! Where a rule and a workload disagree.

use std::fmt::{self, Display};

use crate::engine::kubernetes::{MAX_TERMS, Required, Setting};
use crate::engine::policy::{OnConflict, Rule};
use crate::engine::text::joined;

pub struct Conflict<'p> {
    pub rule: &'p Rule,
    pub wanted: Setting,
    pub obstacle: Obstacle,
}

pub enum Obstacle {
    /// The workload has this in the same place.
    Value(Setting),
    /// No node can satisfy the rule and these values of the workload's, which are never removed.
    RulesOut(Vec<Setting>),
    TooManyTerms,
}

impl Conflict<'_> {
    /// Whether the rule's value is used all the same.
    pub fn overrides(&self) -> bool {
        self.rule.on_conflict == OnConflict::Override
            && !matches!(self.obstacle, Obstacle::TooManyTerms)
    }

    pub fn denies(&self) -> bool {
        self.rule.on_conflict == OnConflict::Deny
    }
}

/// The verdict comes first, because the API server cuts a long warning short.
impl Display for Conflict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (rule, wanted) = (&self.rule.name, &self.wanted);
        let own = match &self.obstacle {
            Obstacle::TooManyTerms => {
                return write!(f, "rule {rule} needs over {MAX_TERMS} affinity terms for {wanted}");
            }
            Obstacle::Value(own) if self.overrides() => {
                return write!(f, "rule {rule} sets {wanted} in place of the workload's {own}");
            }
            Obstacle::Value(own) => std::slice::from_ref(own),
            Obstacle::RulesOut(own) => own,
        };
        match self.rule.on_conflict {
            OnConflict::Keep => write!(f, "rule {rule} does not set {wanted}, because "),
            OnConflict::Deny => write!(f, "rule {rule} insists on {wanted}, but "),
            OnConflict::Override => {
                write!(f, "the Pod cannot be scheduled: rule {rule} sets {wanted}, but ")
            }
        }?;
        match own {
            [] => f.write_str("no node can satisfy it"),
            own => write!(f, "the workload has {}", joined(own, " and ")),
        }
    }
}

impl Obstacle {
    pub(super) fn affinity(required: &Required) -> Self {
        Self::RulesOut(vec![Setting::Required(required.clone())])
    }
}
