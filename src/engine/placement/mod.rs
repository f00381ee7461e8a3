//! Decides where a workload goes. The server and every command call [`decide`], so they cannot
//! disagree.

mod audit;
mod cautions;
mod conflict;
mod decision;
mod fill;
mod inherit;
mod layer;
mod notice;
mod queue;
mod reserved;
mod scope;
mod select;
mod supplied;
mod supply;

pub use decision::{Decision, Exemption, Outcome};
pub use layer::Layered;
pub use notice::{Denial, Notice};
pub use queue::JobPlacement;
pub use reserved::Judged;
pub use select::{Miss, Selection, Verdict};
pub use supplied::{Origin, Supplied};
pub use supply::Layer;

use std::sync::LazyLock;

use crate::engine::fields::{APPLIED, MergeInput, Record, Setting};
use crate::engine::json;
use crate::engine::kubernetes::{
    Class, ClassKind, Facts, Kind, Need, OwnerRef, Scheduling, Workload,
};
use crate::engine::policy::Policy;
use crate::engine::text::Text;
use conflict::Conflict;

/// What a caller wants from [`decide`] beyond the placement itself.
#[derive(Clone, Copy, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a switch of its own")]
pub struct Options {
    /// Adds a notice that says what the audit rules would change.
    pub audit: bool,
    /// Treats the audit rules as enforced.
    pub includes_audit: bool,
    /// Judges every rule, not only the index's candidates, and keeps the verdicts.
    pub trace: bool,
    /// Says that the workload is a Pod that has been admitted already. It is judged as if it were
    /// new.
    pub is_stored: bool,
    /// Also judges the workload against the reservations, and refuses or warns as the API server
    /// will.
    pub reservations: Option<Judged>,
}

/// Decides where a new Pod or Job goes. If the decision needs a fact that `facts` lack, this
/// returns that [`Need`], and the caller supplies the fact and calls again.
pub fn decide<'p>(
    policy: &'p Policy,
    workload: &Workload,
    facts: &Facts,
    options: Options,
) -> Result<Decision<'p>, Need> {
    let question =
        Question { policy, workload, facts, options, enforces_audit_rules: options.includes_audit };
    let mut decision = question.decide()?;
    if options.audit && policy.has_audit_rules() {
        let audited = Question { enforces_audit_rules: true, ..question }.decide();
        audit::compare(&mut decision, audited, facts)?;
    }
    if let Some(judged) = options.reservations {
        question.judge_reservations(&mut decision, judged)?;
    }
    Ok(decision)
}

/// The inputs of one decision.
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
        if let Some(exemption) = self.exemption() {
            let undone = Record::on(arrived).map(|record| record.undo(arrived));
            return Ok(Decision {
                undone,
                ..Decision::leaving(arrived, Outcome::Skipped(exemption))
            });
        }
        let (earlier, undone) = self.undo()?.unzip();
        let decision = self.place(undone.as_ref().unwrap_or(arrived), earlier.as_ref())?;
        Ok(Decision { undone, ..decision })
    }

    /// The record that the workload came with, and the workload with that record undone. `None` if
    /// there is no record, or if undoing it would get the Pod refused.
    fn undo(self) -> Result<Option<(Record, Scheduling)>, Need> {
        let arrived = &self.workload.scheduling;
        let Some(mut record) = Record::on(arrived) else { return Ok(None) };
        if let Some(name) = record.runtime_class_on(arrived) {
            record.adopt(self.facts.class(&ClassKind::Runtime.named(name))?);
        }
        let mut own = record.undo(arrived);
        // Bringing back a class that has since been deleted would get the Pod refused.
        for class in own.classes().filter(|own| arrived.classes().all(|other| other != *own)) {
            if matches!(self.facts.class(&class)?, Class::Missing) {
                return Ok(None);
            }
        }
        // A selector entry that the runtime class has since come to contradict would get the Pod
        // refused too, so such an entry is not brought back.
        if let Some(name) = own.runtime_class()
            && let Some(class) = self.facts.class(&ClassKind::Runtime.named(name))?.found()
        {
            own.node_selector.retain(|key, value| {
                class.adds.node_selector.get(key).is_none_or(|wanted| wanted == value)
                    || arrived.node_selector.get(key) == Some(value)
            });
        }
        self.drop_forbidden(&mut own)?;
        Ok((!self.forbids_class_of(&own)?).then_some((record, own)))
    }

    /// Why the workload is left alone whatever the rules say, if it is. DaemonSet Pods, mirror Pods
    /// and Pods with a `nodeName` have their node already, so a selector could only strand them.
    fn exemption(self) -> Option<Exemption<'p>> {
        let workload = self.workload;
        if workload.owners.iter().any(|OwnerRef { kind, .. }| kind == "DaemonSet") {
            Some(Exemption::DaemonSet)
        } else if workload.is_mirror() {
            Some(Exemption::Mirror)
        } else if workload.arrives_with_node_name(self.options.is_stored) {
            Some(Exemption::NodeName)
        } else {
            None
        }
    }

    /// Whether the workload, just as it came, satisfies every `deny` and `override` rule. Its
    /// record may be forged, so this checks both the rules in `selection`, which match the workload
    /// with the record undone, and the rules that match the workload as it is.
    fn lets_stand(self, selection: &Selection, input: MergeInput) -> Result<bool, Need> {
        let as_it_is = Selection::of(self, input.arrived)?;
        Ok([selection, &as_it_is].into_iter().all(|selection| queue::satisfies(selection, input)))
    }

    /// Selects the rules, layers them and merges the result into `own`, which is the workload with
    /// the `earlier` record undone.
    fn place(self, own: &Scheduling, earlier: Option<&Record>) -> Result<Decision<'p>, Need> {
        let Self { workload, facts, .. } = self;
        let arrived = &workload.scheduling;
        let selection = Selection::of(self, own)?;
        let left_alone = |why, selection| Decision {
            selection,
            ..Decision::leaving(arrived, Outcome::Skipped(why))
        };

        // A skipped workload gets no values, and so loses those of an earlier policy.
        let is_skipped = selection.skipped_by().is_some();
        for class in selection.classes().filter(|_| !is_skipped) {
            // The workload's own class is looked up too, because it may be only the cluster's
            // default.
            for class in own.classes().filter(|own| own.kind == class.kind).chain([class.clone()]) {
                facts.class(&class)?;
            }
        }
        if workload.kind == Kind::Job && !is_skipped {
            let job = JobPlacement::of(&selection, own, &workload.job_labels, facts);
            if job != JobPlacement::Both || queue::is_queued_through_parent(workload) {
                let notices = Vec::from_iter(
                    (job == JobPlacement::HiddenFromQueue).then_some(Notice::HiddenFromQueue),
                );
                return Ok(Decision { notices, ..left_alone(Exemption::PodsOnly, selection) });
            }
        }
        let layers = Layered::of(if is_skipped { &[] } else { &selection.applying[..] }, facts);
        let input = MergeInput {
            arrived,
            earlier: earlier.unwrap_or(&NO_RECORD),
            own,
            declared_os: workload.os_name.as_deref(),
            is_stored: self.options.is_stored,
            is_in_gang: workload.is_in_gang,
            has_flavor: queue::has_unseen_flavor(workload, earlier),
            room: room_of(own, workload),
            facts,
        };
        if earlier.is_some() && queue::is_charged(workload) && self.lets_stand(&selection, input)? {
            return Ok(left_alone(Exemption::Charged, selection));
        }
        let mut decision = Decision::merging(selection, layers, input);
        if decision.denial().is_none() {
            decision.notices.extend(cautions::about(&decision, input));
        }
        Ok(decision)
    }
}

static NO_RECORD: LazyLock<Record> = LazyLock::new(Record::default);

/// How many bytes `own` can grow by before etcd would refuse `workload`. The bytes of an earlier
/// placement and of its record count as free, since they are about to be replaced.
fn room_of(own: &Scheduling, workload: &Workload) -> usize {
    // With this many bytes to spare, the few that an earlier placement frees make no difference.
    const PLENTY: usize = 5 << 18;
    let (room, arrived) = (workload.room(), &workload.scheduling);
    if room > PLENTY {
        return room;
    }
    let record = arrived.annotations.get(APPLIED).map_or(0, Text::len);
    let [ours, replaced] =
        [(arrived, own), (own, arrived)].map(|(a, b)| json::size(&Setting::only_in(a, b)));
    (room + record + ours).saturating_sub(replaced)
}
