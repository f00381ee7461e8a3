//! Placing workloads that Kueue manages. Kueue picks nodes from a suspended Job's template and
//! charges quota for them. So the placement must be in the template, and must not change
//! afterwards.

use super::{Layered, Notice, Selection};
use crate::engine::fields::{Merge, MergeInput, OnConflict, Record};
use crate::engine::kubernetes::{Class, ClassKind, Facts, Kind, Labels, Scheduling, Workload};

const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
const CHARGED_ANNOTATION: &str = "kueue.x-k8s.io/workload";

/// Whether a Job's template gets the placement as well as its Pods.
#[derive(Clone, Copy, PartialEq)]
pub enum JobPlacement {
    Both,
    PodsOnly,
    /// Only the Pods are placed, although the Job's queue needed to see the placement in the
    /// template.
    HiddenFromQueue,
}

impl JobPlacement {
    /// Decides whether a Job's template is placed. Kubernetes adds a runtime class's selector to
    /// each Pod before it calls the webhook, and would refuse every Pod of a template that
    /// contradicts that selector. So if a runtime class is involved, the template is left alone,
    /// unless a queue needs the placement and the class is known.
    pub fn of(selection: &Selection, own: &Scheduling, job_labels: &Labels, facts: &Facts) -> Self {
        let is_queued = job_labels.contains_key(QUEUE_LABEL);
        let patches =
            selection.rules().rev().find_map(|rule| rule.patch_jobs).unwrap_or_else(|| {
                let mut classes = own
                    .classes()
                    .chain(selection.classes())
                    .filter(|class| class.kind == ClassKind::Runtime);
                let is_known =
                    |class| matches!(facts.class(&class), Ok(Class::Found(_) | Class::Missing));
                selection.identities.iter().flatten().all(|identity| identity.controller.patch_jobs)
                    && classes.all(|class| is_queued && is_known(class))
            });
        let places = || selection.applying.iter().any(|layer| !layer.supplies.is_empty());
        match patches {
            true => Self::Both,
            false if is_queued && places() => Self::HiddenFromQueue,
            false => Self::PodsOnly,
        }
    }
}

/// Whether `pod` is a Pod for whose nodes a queue has charged quota.
pub(super) fn is_charged(pod: &Workload) -> bool {
    pod.kind == Kind::Pod && pod.scheduling.annotations.contains_key(CHARGED_ANNOTATION)
}

/// Whether the Pod, just as it came, has all that the `deny` and `override` rules ask for.
pub(super) fn satisfies(selection: &Selection, input: MergeInput) -> bool {
    if selection.skipped_by().is_some() {
        return true;
    }
    let (arrived, layers) = (input.arrived, Layered::of(&selection.applying, input.facts));
    let mut offers = layers.offers();
    offers.retain(|offer| offer.on_conflict != OnConflict::Keep);
    offers.iter_mut().enumerate().for_each(|(position, offer)| offer.position = position);
    let earlier = &Record::default();
    let merge = Merge::of(MergeInput { own: arrived, earlier, ..input }, &offers);
    let is_refused =
        merge.blockers.iter().any(|(at, blocker)| blocker.refuses(offers[*at].on_conflict));
    !is_refused && !selection.notices.iter().any(Notice::refuses) && merge.result == *arrived
}
