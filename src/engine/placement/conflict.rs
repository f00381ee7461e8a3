//! Where a rule and a workload disagree.

use std::fmt::{self, Display};

use super::Supplied;
use crate::engine::fields::{Obstacle, OnConflict, Setting};
use crate::engine::kubernetes::MAX_TERMS;
use crate::engine::policy::Rule;
use crate::engine::text::joined;

#[derive(Clone)]
pub struct Conflict<'p> {
    pub rule: &'p Rule,
    pub wanted: Setting,
    pub obstacle: Obstacle,
}

impl<'p> Conflict<'p> {
    /// In the order of the rules. Each obstacle comes with a position in `offered`.
    pub(super) fn all(
        offered: &[Supplied<'p>],
        mut obstacles: Vec<(usize, Obstacle)>,
    ) -> Vec<Self> {
        obstacles.sort_by_key(|(position, _)| *position);
        let conflicts = obstacles.into_iter().map(|(position, obstacle)| {
            let Supplied { rule, setting, .. } = &offered[position];
            Self { rule, wanted: setting.clone().into_owned(), obstacle }
        });
        conflicts.collect()
    }

    pub(super) fn denies(&self) -> bool {
        self.rule.on_conflict == OnConflict::Deny
    }
}

/// The verdict comes first, because the API server cuts a long warning short.
impl Display for Conflict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (rule, wanted) = (&self.rule.name, &self.wanted);
        let is_set = self.obstacle.gives_way(self.rule.on_conflict);
        let own = match &self.obstacle {
            Obstacle::TooManyTerms => {
                return write!(f, "rule {rule} needs over {MAX_TERMS} affinity terms for {wanted}");
            }
            Obstacle::Value(own) if is_set => {
                return write!(f, "rule {rule} sets {wanted} in place of the workload's {own}");
            }
            Obstacle::Value(own) => std::slice::from_ref(own),
            Obstacle::RulesOut(own) => own,
        };
        if is_set {
            write!(f, "the Pod cannot be scheduled: rule {rule} sets {wanted}, but ")?;
        } else if self.denies() {
            write!(f, "rule {rule} insists on {wanted}, but ")?;
        } else {
            write!(f, "rule {rule} does not set {wanted}, because ")?;
        }
        match own {
            [] => f.write_str("no node can satisfy it"),
            own => write!(f, "the workload has {}", joined(own, " and ")),
        }
    }
}
