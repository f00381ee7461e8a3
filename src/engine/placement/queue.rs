//! Placing workloads that Kueue manages. Kueue picks nodes from a suspended Job's template and
//! charges quota for them. So the placement must be in the template, and must not change
//! afterwards.

use super::{Layered, Notice, Selection};
use crate::engine::fields::{Merge, MergeInput, OnConflict, Record};
use crate::engine::kubernetes::{Class, ClassKind, Facts, Kind, Labels, Scheduling, Workload};

const QUEUE_LABEL: &str = "kueue.x-k8s.io/queue-name";
/// Kueue puts this annotation, this label or both into the pod templates that it admits.
const CHARGED_ANNOTATION: &str = "kueue.x-k8s.io/workload";
const CHARGED_LABEL: &str = "kueue.x-k8s.io/podset";
/// The label of a Pod that Kueue queues by itself, and so reads after podplacer has placed it.
const MANAGED_LABEL: &str = "kueue.x-k8s.io/managed";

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
    pod.kind == Kind::Pod && is_admitted(pod)
}

fn is_admitted(workload: &Workload) -> bool {
    workload.scheduling.annotations.contains_key(CHARGED_ANNOTATION)
        || (workload.labels.contains_key(CHARGED_LABEL)
            && !workload.labels.contains_key(MANAGED_LABEL))
}

/// Whether a queue has chosen nodes for `pod` from a template that podplacer never placed, as it
/// does for a `JobSet` or a `RayCluster`. If the selector names at most an OS and an architecture, the flavor has no node labels, and so
/// any node will do.
pub(super) fn has_unseen_flavor(pod: &Workload, earlier: Option<&Record>) -> bool {
    earlier.is_none()
        && is_charged(pod)
        && !pod.labels.contains_key(MANAGED_LABEL)
        && Scheduling::default().selects_nodes(&pod.scheduling.node_selector)
}

/// Whether `job` belongs to a `JobSet` that is in a queue, or may be. The queue reads only the
/// `JobSet`, and its flavor is merged into the Job later. Values that podplacer had put into the
/// Job could then no longer be told from the flavor's.
pub(super) fn is_queued_through_parent(job: &Workload) -> bool {
    job.owners.iter().any(|owner| owner.kind == "JobSet")
        && (job.template_is_mutable || is_admitted(job))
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
