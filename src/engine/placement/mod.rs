//! The decision. The server and every command call [`decide`], so they cannot disagree.

mod conflict;
mod layer;
mod merge;
mod patch;
mod record;
mod restore;
mod select;

use std::borrow::Cow;
use std::fmt::{self, Display};

pub use conflict::Conflict;
pub use layer::{Layers, Origin, Supplied};
pub use patch::{Patch, patch};
pub use restore::restore;
pub use select::{Miss, Selection, Verdict};

use crate::engine::kubernetes::{Facts, Field, Kind, Need, OwnerRef, Scalar, Scheduling, Workload};
use crate::engine::policy::{Policy, Rule};
use crate::engine::text::joined;
use merge::Merge;
use record::Record;

pub const RULES: &str = "podplacer.io/rules";
pub const APPLIED: &str = "podplacer.io/applied";

/// The API server refuses an object with more.
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Lets audit rules take part.
    pub audit: bool,
    /// Judges every rule, not only the index's candidates, and keeps the verdicts.
    pub trace: bool,
    /// Judges a Pod that has been given a node as if it were new.
    pub ignore_node_name: bool,
}

pub struct Decision<'p> {
    pub outcome: Outcome<'p>,
    pub selection: Selection<'p>,
    pub layers: Layers<'p>,
    pub conflicts: Vec<Conflict<'p>>,
    /// What the workload must become. For a denied one, what it is.
    pub placed: Placed,
    /// Whether our annotations had to be left out.
    unrecorded: bool,
}

#[derive(Clone, Copy)]
pub enum Outcome<'p> {
    Patched,
    Unchanged,
    Skipped(Exemption<'p>),
    Denied,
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

#[derive(Clone, Debug, PartialEq)]
pub struct Placed {
    pub scheduling: Scheduling,
    pub marks: Marks,
}

/// The values of [`RULES`] and [`APPLIED`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Marks {
    pub rules: Option<String>,
    pub applied: Option<String>,
}

impl Marks {
    pub fn on(workload: &Workload) -> Self {
        Self { rules: workload.annotation(RULES), applied: workload.annotation(APPLIED) }
    }

    /// `None` if they would make the workload's annotations too large.
    fn new(workload: &Workload, selection: &Selection, record: &Record) -> Option<Self> {
        let rules = joined(selection.rules().map(|rule| &rule.name), ",").to_string();
        let applied = serde_json::to_string(record).ok()?;
        let ours = RULES.len() + rules.len() + APPLIED.len() + applied.len();
        let fits =
            workload.annotations_fit(MAX_ANNOTATION_BYTES.checked_sub(ours)?, &[RULES, APPLIED]);
        fits.then_some(Self { rules: Some(rules), applied: Some(applied) })
    }
}

/// Decides where a new Pod or Job goes, or names a fact that it must know first.
pub fn decide<'p>(
    policy: &'p Policy,
    workload: &Workload,
    facts: &Facts,
    options: Options,
) -> Result<Decision<'p>, Need> {
    let marks = Marks::on(workload);
    let earlier = marks.applied.as_deref().and_then(Record::read);
    let untouched = |outcome, selection| Decision {
        outcome,
        selection,
        layers: Layers::default(),
        conflicts: vec![],
        placed: Placed { scheduling: workload.scheduling.clone(), marks: marks.clone() },
        unrecorded: false,
    };
    if let Some(exemption) = never_placed(workload, options) {
        return Ok(untouched(Outcome::Skipped(exemption), Selection::default()));
    }

    let own = match &earlier {
        Some(record) => Cow::Owned(record.undo(&workload.scheduling)),
        None => Cow::Borrowed(&workload.scheduling),
    };
    let os = workload.os_name.as_ref().or_else(|| own.os());
    let selection = Selection::of(policy, workload, os, facts, options)?;
    let skipped_by = selection.skipped_by();
    if workload.kind == Kind::Job && skipped_by.is_none() && !patches_jobs(&selection, &own) {
        return Ok(untouched(Outcome::Skipped(Exemption::PodsOnly), selection));
    }

    // A skipped workload gets no values, and so loses those of an earlier policy.
    let layers = Layers::of(if skipped_by.is_some() { &[] } else { &selection.applying });
    let Merge { result: mut scheduling, record, conflicts, .. } = Merge::of(&own, &layers.won);
    if conflicts.iter().any(Conflict::denies) {
        return Ok(Decision { layers, conflicts, ..untouched(Outcome::Denied, selection) });
    }
    if let Some(earlier) = &earlier {
        earlier.keep_places(&workload.scheduling, &mut scheduling);
    }
    let new_marks = match (record.is_empty(), &earlier) {
        (true, None) => Some(marks.clone()),
        (true, Some(_)) => Some(Marks::default()),
        (false, _) => Marks::new(workload, &selection, &record),
    };
    let unrecorded = new_marks.is_none();
    let placed = Placed { scheduling, marks: new_marks.unwrap_or_default() };
    let outcome = match skipped_by {
        Some(rule) => Outcome::Skipped(Exemption::Rule(rule)),
        None if placed.scheduling == workload.scheduling && placed.marks == marks => {
            Outcome::Unchanged
        }
        None => Outcome::Patched,
    };
    Ok(Decision { outcome, selection, layers, conflicts, placed, unrecorded })
}

/// What the workload asks for itself, without the values of an earlier placement.
pub fn own_scheduling(workload: &Workload) -> Scheduling {
    let earlier = workload.annotation(APPLIED).as_deref().and_then(Record::read);
    earlier.unwrap_or_default().undo(&workload.scheduling)
}

/// These have their node already, and a selector could only strand them.
fn never_placed(workload: &Workload, options: Options) -> Option<Exemption<'static>> {
    if workload.owners.iter().any(|OwnerRef { kind, .. }| kind == "DaemonSet") {
        Some(Exemption::DaemonSet)
    } else if workload.annotation_keys().any(|key| key == "kubernetes.io/config.mirror") {
        Some(Exemption::Mirror)
    } else if workload.node_name.is_some() && !options.ignore_node_name {
        Some(Exemption::NodeName)
    } else {
        None
    }
}

/// Kubernetes adds a runtime class's selector to each Pod before we see it. Were ours in the Job's
/// template, one that contradicts it would get every Pod refused. Were our class in the template,
/// its selector would pass for the Pod's own, and outlive the rule.
fn patches_jobs(selection: &Selection, own: &Scheduling) -> bool {
    selection.rules().rev().find_map(|rule| rule.patch_jobs).unwrap_or_else(|| {
        let mut settings = selection.rules().flat_map(|rule| &rule.settings);
        selection.identities.iter().flatten().all(|identity| identity.controller.patch_jobs)
            && own.runtime_class_name.as_deref().is_none_or(str::is_empty)
            && settings.all(|it| it.field() != Field::Scalar(Scalar::RuntimeClassName))
    })
}

impl<'p> Decision<'p> {
    /// Why the workload is refused, if it is.
    pub fn denial(&self) -> Option<String> {
        let denying = self.conflicts.iter().filter(|conflict| conflict.denies());
        matches!(self.outcome, Outcome::Denied).then(|| joined(denying, "; ").to_string())
    }

    /// Of the decision on a Job's Pod: whether the Job itself gets the same placement.
    pub fn patches_job(&self, pod: &Workload) -> bool {
        patches_jobs(&self.selection, &own_scheduling(pod))
    }

    pub fn warnings(&self) -> Vec<String> {
        if matches!(self.outcome, Outcome::Skipped(_) | Outcome::Denied) {
            return vec![];
        }
        let notes = self.selection.applying.iter().flat_map(|applying| &applying.notes);
        let mut warnings: Vec<_> = notes.cloned().collect();
        warnings.extend(self.conflicts.iter().map(Conflict::to_string));
        if self.unrecorded {
            warnings.push(format!("the annotations are too large to take {APPLIED} as well"));
        }
        warnings
    }

    /// What would change if the audit rules were enforced. `audited` is the decision with them.
    pub fn audit(&self, audited: &Self) -> Option<Audit<'p>> {
        let change = match (self.denial(), audited.denial()) {
            (Some(_), Some(_)) => return None,
            (None, Some(reason)) => format!("deny this workload: {reason}"),
            (Some(_), None) => "admit this workload".to_owned(),
            (None, None) => self.placed.scheduling.change_to(&audited.placed.scheduling)?,
        };
        let rules = audited.selection.rules().filter(|rule| rule.audit).collect();
        Some(Audit { rules, change })
    }
}

pub struct Audit<'p> {
    pub rules: Vec<&'p Rule>,
    change: String,
}

impl Display for Audit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let names = joined(self.rules.iter().map(|rule| &rule.name), ", ");
        write!(f, "audit: rule {names} would {}", self.change)
    }
}

impl Outcome<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Patched => "patched",
            Self::Unchanged => "unchanged",
            Self::Skipped(_) => "skipped",
            Self::Denied => "denied",
        }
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
