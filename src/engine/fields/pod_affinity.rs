//! Pod affinity and anti-affinity. Each term is added once, and never conflicts.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use super::edit::{Edit, undo_list};
use super::peers::{self, visit_texts};
use super::{Field, Merge, Offer, Precision, Record, Update, VisitText};
use crate::engine::kubernetes::{
    HasPeers, PREFERRED, PatchWriter, PodTerm, REQUIRED, Scheduling, TermList,
};

pub struct PodAffinity;

type Listed = (TermList, Arc<PodTerm>);

impl Field for PodAffinity {
    type Value = Listed;
    type Slot = Listed;

    const NAME: &'static str = "affinity";

    fn values(pod: &Scheduling) -> impl Iterator<Item = Listed> {
        let of = |list| pod.pod_terms[list].iter().map(move |term| (list, term.unmerged()));
        TermList::ALL.into_iter().flat_map(of)
    }

    fn describe((list, term): &Listed, f: &mut fmt::Formatter) -> fmt::Result {
        let need = if list.is_required() { "required" } else { "preferred" };
        write!(f, "{need} {} {term}", parent(*list))
    }

    fn visit_texts((_, term): &mut Listed, visit: VisitText) {
        visit_texts(term, visit);
    }

    fn slot(listed: &Listed, _: Precision) -> Option<Listed> {
        Some(listed.clone())
    }

    fn merge(merge: &mut Merge, offers: &[Offer<Listed>]) {
        let input = merge.input;
        for list in TermList::ALL
            .into_iter()
            .filter(|list| offers.iter().any(|offer| offer.value.0 == *list))
        {
            let own: Vec<_> = input.own.pod_terms[list].iter().map(HasPeers::unmerged).collect();
            let offers = offers.iter().filter(|offer| offer.value.0 == list);
            let offers: Vec<_> = offers.map(|offer| offer.with(&offer.value.1)).collect();
            let earlier = input.earlier.pod_terms.get(&list).map_or(&[][..], Vec::as_slice);
            let arrived = as_recorded(&input.arrived.pod_terms[list], earlier);
            let edits =
                merge.append_once(&offers, &own, |pod| &mut pod.pod_terms[list], earlier, &arrived);
            if !edits.is_empty() {
                merge.record.pod_terms.insert(list, edits);
            }
        }
    }

    fn undo(record: &Record, pod: &mut Scheduling) {
        for (&list, edits) in &record.pod_terms {
            pod.pod_terms[list] = as_recorded(&pod.pod_terms[list], edits);
            undo_list(edits, &mut pod.pod_terms[list]);
        }
    }

    fn restore(update: &mut Update) {
        for list in TermList::ALL {
            if let Some(restored) = restored(update, list) {
                update.result.pod_terms[list] = restored;
            }
        }
    }

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        for list in TermList::ALL {
            let place = [
                "spec",
                "affinity",
                parent(list),
                if list.is_required() { REQUIRED } else { PREFERRED },
            ];
            patch.list(&place, &from.pod_terms[list], &to.pod_terms[list]);
        }
    }
}

/// The terms that `list` must hold after the update, with podplacer's terms put back. `None` if the
/// update has edited the workload's own terms.
fn restored(update: &Update, list: TermList) -> Option<Vec<Arc<PodTerm>>> {
    let [stored, original, sent] =
        [update.stored, &update.original, &update.result].map(|pod| &pod.pod_terms[list]);
    let edits = update.record.pod_terms.get(&list).map_or(&[][..], Vec::as_slice);
    // If this Kubernetes stores label keys, then adding or removing some is a real edit.
    let keeps_keys = stored.iter().any(|term| term.peers().has_label_keys());
    let mut without_ours =
        if keeps_keys { peers::as_recorded(sent, edits) } else { as_recorded(sent, edits) };
    undo_list(edits, &mut without_ours);
    let own = [sent, &without_ours]
        .into_iter()
        .find(|&own| own == original || (!keeps_keys && is_stored_as(own, original)))?;
    // The workload's label keys stay as they were sent. The API server either drops them again, or
    // refuses them as an edit.
    Some(with_label_keys(stored.clone(), own))
}

/// Returns `list` with podplacer's terms as they were recorded, even if Kubernetes dropped their
/// label keys.
fn as_recorded(list: &[Arc<PodTerm>], edits: &[Edit<Arc<PodTerm>>]) -> Vec<Arc<PodTerm>> {
    with_label_keys(peers::as_recorded(list, edits), edits.iter().map(|edit| &edit.set))
}

/// Returns `stored`, with each term of `sent` in place of its copy that has lost its label keys.
/// Kubernetes 1.30 drops those keys when it stores a Pod.
fn with_label_keys<'a>(
    mut stored: Vec<Arc<PodTerm>>,
    sent: impl IntoIterator<Item = &'a Arc<PodTerm>>,
) -> Vec<Arc<PodTerm>> {
    let whole: HashSet<_> = stored.iter().collect();
    let mut dropped = HashMap::<_, Vec<_>>::new();
    for term in sent.into_iter().filter(|term| !whole.contains(term)) {
        if let Some(bare) = term.without_label_keys() {
            dropped.entry(bare).or_default().push(term);
        }
    }
    // Walk from the back, because podplacer's terms follow any equal terms of the workload's.
    for term in stored.iter_mut().rev() {
        if let Some(sent) = dropped.get_mut(&**term).and_then(Vec::pop) {
            term.clone_from(sent);
        }
    }
    stored
}

/// Whether `stored` is `sent`, but for the label keys that Kubernetes may have dropped.
fn is_stored_as(sent: &[Arc<PodTerm>], stored: &[Arc<PodTerm>]) -> bool {
    sent.len() == stored.len()
        && sent.iter().zip(stored).all(|(sent, stored)| {
            sent == stored || sent.without_label_keys().as_ref() == Some(stored)
        })
}

/// The key under `affinity` that holds `list`.
pub(super) fn parent(list: TermList) -> &'static str {
    if list.is_anti() { "podAntiAffinity" } else { "podAffinity" }
}
