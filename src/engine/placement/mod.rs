//! The decision. The server and every command call [`decide`], so they cannot disagree.

mod audit;
mod conflict;
mod decision;
mod layer;
mod notice;
mod select;
mod supply;

pub use decision::{Decision, Exemption, Outcome};
pub use layer::Layers;
pub use notice::Notice;
pub use select::{Miss, Selection, Verdict};
pub use supply::{Layer, Origin, Supplied};

use crate::engine::fields::{Merge, Record, Setting};
use crate::engine::kubernetes::{Facts, Kind, Need, OwnerRef, Scheduling, Workload};
use crate::engine::policy::Policy;
use crate::engine::text::joined;
use conflict::Conflict;
use decision::Denial;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Also says what the audit rules would change.
    pub audit: bool,
    /// Judges every rule, not only the index's candidates, and keeps the verdicts.
    pub trace: bool,
    /// Judges a Pod that has been given a node as if it were new.
    pub ignore_node_name: bool,
}

/// Decides where a new Pod or Job goes, or names a fact that it must know first.
pub fn decide<'p>(
    policy: &'p Policy,
    workload: &Workload,
    facts: &Facts,
    options: Options,
) -> Result<Decision<'p>, Need> {
    let question = Question { policy, workload, facts, options, enforces_audit_rules: false };
    let mut decision = question.decide()?;
    if options.audit && policy.has_audit_rules() {
        let audited = Question { enforces_audit_rules: true, ..question }.decide();
        audit::compare(&mut decision, audited, facts)?;
    }
    Ok(decision)
}

#[derive(Clone, Copy)]
struct Question<'a, 'p> {
    policy: &'p Policy,
    workload: &'a Workload<'a>,
    facts: &'a Facts,
    options: Options,
    enforces_audit_rules: bool,
}

impl<'p> Question<'_, 'p> {
    fn decide(self) -> Result<Decision<'p>, Need> {
        let arrived = &self.workload.scheduling;
        let earlier = Record::on(arrived);
        let undone = earlier.as_ref().map(|record| record.undo(arrived));
        let own = undone.as_ref().unwrap_or(arrived);
        let mut decision = match self.exemption() {
            Some(exemption) => Decision::leaving(arrived, Outcome::Skipped(exemption)),
            None => self.place(own, earlier)?,
        };
        decision.undone = undone;
        Ok(decision)
    }

    /// These have their node already, and a selector could only strand them.
    fn exemption(self) -> Option<Exemption<'p>> {
        let workload = self.workload;
        if workload.owners.iter().any(|OwnerRef { kind, .. }| kind == "DaemonSet") {
            Some(Exemption::DaemonSet)
        } else if workload.scheduling.annotations.contains_key("kubernetes.io/config.mirror") {
            Some(Exemption::Mirror)
        } else if workload.node_name.is_some() && !self.options.ignore_node_name {
            Some(Exemption::NodeName)
        } else {
            None
        }
    }

    /// `own` is the workload with the `earlier` record undone.
    fn place(self, own: &Scheduling, earlier: Option<Record>) -> Result<Decision<'p>, Need> {
        let arrived = &self.workload.scheduling;
        let selection = Selection::of(self, own)?;
        let skipped_by = selection.skipped_by();
        if self.workload.kind == Kind::Job && skipped_by.is_none() && !patches_jobs(&selection, own)
        {
            let outcome = Outcome::Skipped(Exemption::PodsOnly);
            return Ok(Decision { selection, ..Decision::leaving(arrived, outcome) });
        }

        // A skipped workload gets no values, and so loses those of an earlier policy.
        let applying = if skipped_by.is_some() { &[] } else { &selection.applying[..] };
        let layers = Layers::of(applying);
        let had_record = earlier.is_some();
        let Merge { result: mut placed, record, effects, obstacles, .. } =
            Merge::of(arrived, &earlier.unwrap_or_default(), own, &layers.offers());
        let conflicts = Conflict::all(&layers.won, obstacles);
        let mut notices: Vec<_> = applying.iter().flat_map(|it| it.notices.clone()).collect();
        notices.extend(conflicts.iter().cloned().map(Notice::Conflict));

        if had_record {
            Record::erase(&mut placed.annotations);
        }
        let rules = || joined(selection.rules().map(|rule| &rule.name), ",").to_string().into();
        if !record.is_empty() && !record.write(rules(), &mut placed.annotations) {
            notices.push(Notice::Unrecorded);
        }
        let outcome = if let Some(denial) = Denial::among(&mut notices) {
            placed.clone_from(arrived);
            Outcome::Denied(denial)
        } else if let Some(rule) = skipped_by {
            Outcome::Skipped(Exemption::Rule(rule))
        } else if placed == *arrived {
            Outcome::Unchanged
        } else {
            Outcome::Patched
        };
        Ok(Decision {
            outcome,
            placed,
            notices,
            selection,
            layers,
            effects,
            conflicts,
            undone: None,
        })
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
            && !settings.any(|it| matches!(it, Setting::RuntimeClass(_)))
    })
}
