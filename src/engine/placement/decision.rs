//! The result of placing a workload, with the trace of how it was reached.

use std::fmt::{self, Display};
use std::sync::Arc;

use super::{Conflict, Denial, Layered, Notice, Selection, Supplied};
use crate::engine::fields::{Fate, Merge, MergeInput, Setting};
use crate::engine::kubernetes::{ClassFacts, ClassKind, Scheduling, Workload};
use crate::engine::policy::Rule;
use crate::engine::text::joined;

/// What podplacer does with one workload, and why.
pub struct Decision<'p> {
    pub outcome: Outcome<'p>,
    /// The placement that the workload must get. For a denied workload, it is the placement that
    /// the workload came with.
    pub placed: Scheduling,
    pub notices: Vec<Notice<'p>>,

    pub selection: Selection<'p>,
    pub layers: Layered<'p>,
    pub conflicts: Vec<Conflict<'p>>,
    /// What became of each value in `layers.won`, in the same order.
    pub(super) fates: Vec<Fate>,
    /// The workload with its record undone, if the workload came with a record.
    pub(super) undone: Option<Scheduling>,
    /// The runtime class of `placed`, if that class is known.
    pub(super) class: Option<Arc<ClassFacts>>,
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
    /// The Pod's queue has charged quota for the nodes that the Pod selects now.
    Charged,
}

impl<'p> Decision<'p> {
    /// A decision that leaves the workload as it `arrived`.
    pub(super) fn leaving(arrived: &Scheduling, outcome: Outcome<'p>) -> Self {
        Self {
            outcome,
            placed: arrived.clone(),
            notices: vec![],
            selection: Selection::default(),
            layers: Layered::default(),
            conflicts: vec![],
            fates: vec![],
            undone: None,
            class: None,
        }
    }

    /// The decision that merges the rules' values into the workload, and writes the record of the
    /// edits.
    pub(super) fn merging(
        selection: Selection<'p>,
        layers: Layered<'p>,
        input: MergeInput,
    ) -> Self {
        let Merge { result: mut placed, mut record, room, fates, blockers, .. } =
            Merge::of(input, &layers.offers());
        let conflicts = Conflict::all(&layers.won, blockers);
        let skipped_by = selection.skipped_by();
        let mut notices = Vec::new();
        if skipped_by.is_none() {
            notices.clone_from(&selection.notices);
            notices.extend(selection.applying.iter().flat_map(|layer| layer.notices.clone()));
        }
        notices.extend(conflicts.iter().cloned().map(Notice::Conflict));

        if !record.is_empty() {
            record.siblings = selection.siblings.clone().unwrap_or_default();
            let rules = joined(selection.rules().map(|rule| &rule.name), ",").to_string();
            notices.extend(
                record
                    .write(rules.into(), &mut placed.annotations, room)
                    .err()
                    .map(Notice::Unrecorded),
            );
        }
        let outcome = if let Some(denial) = Denial::among(&mut notices) {
            placed.clone_from(input.arrived);
            Outcome::Denied(denial)
        } else if let Some(rule) = skipped_by {
            Outcome::Skipped(Exemption::Rule(rule))
        } else if is_unchanged(&placed, input) {
            Outcome::Unchanged
        } else {
            Outcome::Patched
        };
        let class = placed.runtime_class().map(|name| ClassKind::Runtime.named(name));
        let class = class.and_then(|class| input.facts.class(&class).ok()?.found().cloned());
        Self { outcome, placed, notices, selection, layers, conflicts, fates, undone: None, class }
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

    /// The values that `workload` asks for itself, without those from an earlier placement.
    pub fn own<'a>(&'a self, workload: &'a Workload) -> &'a Scheduling {
        self.undone.as_ref().unwrap_or(&workload.scheduling)
    }

    /// The values that won among the rules, and what became of each in the workload.
    pub fn merged(&self) -> impl Iterator<Item = (&Supplied<'p>, Fate)> {
        self.layers.won.iter().zip(self.fates.iter().copied())
    }

    /// The values that Kubernetes adds for the placed workload's runtime class, if that class is
    /// known.
    pub fn added_by_class(&self) -> Vec<Setting> {
        Setting::all_in(
            &Scheduling::default().with_additions(self.class.as_deref().map(|class| &class.adds)),
        )
    }

    /// The placement as the scheduler will see it, with what its runtime class adds.
    pub fn as_scheduled(&self) -> Scheduling {
        self.placed.clone().with_additions(self.class.as_deref().map(|class| &class.adds))
    }
}

/// Whether `placed` is what the workload came with. In a stored Pod, Kubernetes may have rewritten
/// podplacer's terms after admission, which does not count as a difference.
fn is_unchanged(placed: &Scheduling, MergeInput { arrived, is_stored, .. }: MergeInput) -> bool {
    placed == arrived
        || (is_stored
            && placed.annotations == arrived.annotations
            && Setting::all_in(placed) == Setting::all_in(arrived))
}

impl Display for Exemption<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::DaemonSet => f.write_str("it belongs to a DaemonSet"),
            Self::Mirror => f.write_str("it is a mirror Pod"),
            Self::NodeName => f.write_str("it has a nodeName"),
            Self::Rule(rule) => write!(f, "rule {} skips it", rule.name),
            Self::PodsOnly => f.write_str("only this Job's Pods are placed"),
            Self::Charged => {
                f.write_str("its queue has charged quota for the placement that it has")
            }
        }
    }
}
