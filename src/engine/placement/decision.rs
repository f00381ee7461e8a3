//! What was decided, with the trace of how.

use std::fmt::{self, Display};

use super::{Conflict, Layers, Notice, Selection, Supplied};
use crate::engine::fields::Effect;
use crate::engine::kubernetes::{Scheduling, Workload};
use crate::engine::policy::Rule;
use crate::engine::text::joined;

/// Past these, more reasons would only make the message unreadable.
const REASONS_GIVEN: usize = 16;

pub struct Decision<'p> {
    pub outcome: Outcome<'p>,
    /// What the workload must become. For a denied one, what it is.
    pub placed: Scheduling,
    pub notices: Vec<Notice<'p>>,

    pub selection: Selection<'p>,
    pub layers: Layers<'p>,
    pub conflicts: Vec<Conflict<'p>>,
    /// One for each value that won among the rules.
    pub(super) effects: Vec<Effect>,
    /// The workload with its record undone, if it came with one.
    pub(super) undone: Option<Scheduling>,
}

pub enum Outcome<'p> {
    Patched,
    Unchanged,
    Skipped(Exemption<'p>),
    Denied(Denial<'p>),
}

/// Why a workload is left alone.
#[derive(Clone, Copy)]
pub enum Exemption<'p> {
    DaemonSet,
    Mirror,
    NodeName,
    Rule(&'p Rule),
    PodsOnly,
}

/// Why a workload is refused.
#[derive(Clone)]
pub struct Denial<'p>(Vec<Notice<'p>>);

impl<'p> Decision<'p> {
    /// One that changes nothing.
    pub(super) fn leaving(arrived: &Scheduling, outcome: Outcome<'p>) -> Self {
        Self {
            outcome,
            placed: arrived.clone(),
            notices: vec![],
            selection: Selection::default(),
            layers: Layers::default(),
            conflicts: vec![],
            effects: vec![],
            undone: None,
        }
    }

    pub fn denial(&self) -> Option<&Denial<'p>> {
        match &self.outcome {
            Outcome::Denied(denial) => Some(denial),
            _ => None,
        }
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.notices.iter().map(ToString::to_string)
    }

    /// What `workload` asks for itself, without the values of an earlier placement.
    pub fn own<'a>(&'a self, workload: &'a Workload) -> &'a Scheduling {
        self.undone.as_ref().unwrap_or(&workload.scheduling)
    }

    /// The values that won among the rules, and what became of each in the workload.
    pub fn merged(&self) -> impl Iterator<Item = (&Supplied<'p>, Effect)> {
        self.layers.won.iter().zip(self.effects.iter().copied())
    }

    /// Of the decision on a Job's Pod: whether the Job itself gets the same placement.
    pub fn patches_job(&self, pod: &Workload) -> bool {
        super::patches_jobs(&self.selection, self.own(pod))
    }
}

impl<'p> Denial<'p> {
    /// If any of `notices` refuses the workload, takes those and drops the rest, which are then moot.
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

impl Display for Exemption<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::DaemonSet => f.write_str("it belongs to a DaemonSet"),
            Self::Mirror => f.write_str("it is a mirror Pod"),
            Self::NodeName => f.write_str("it has a nodeName"),
            Self::Rule(rule) => write!(f, "rule {} skips it", rule.name),
            Self::PodsOnly => f.write_str("only this Job's Pods are placed"),
        }
    }
}
