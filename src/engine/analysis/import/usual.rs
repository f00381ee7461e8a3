//! The values that a mutator gives to a whole namespace, and not only to some of its workloads.

use std::sync::Arc;

use super::sample::Sample;
use super::{Census, grouped};
use crate::engine::fields::{Precision, Setting};
use crate::engine::text::Text;

/// A value that a namespace's workloads get. Tolerations with one key and effect count as one
/// value, because in two rules they would displace each other.
pub struct Usual {
    pub settings: Vec<Arc<Setting>>,
    /// Whether the value took the place of one that a workload asked for.
    pub overrides: bool,
    /// Whether this namespace alone is proof enough. It is not if as many older workloads lack the
    /// value as newer ones have it.
    pub is_certain: bool,
}

impl Census {
    /// The values that all workloads of `namespace` get, apart from the workloads whose Pods are
    /// older than every Pod that got the value. Those Pods may predate the mutator.
    pub(super) fn usual_in(
        &self,
        namespace: &Text,
        can_set: &impl Fn(&Setting) -> bool,
    ) -> Vec<Usual> {
        let mut samples: Vec<_> = self.running_in(namespace).collect();
        samples.sort_by(|first, second| second.created.cmp(&first.created));
        let received = samples.iter().flat_map(|sample| {
            let added = sample.added.0.iter().filter(|value| !sample.own.blends_with(value));
            added.map(move |value| (value, *sample))
        });

        let mut all = Vec::<Usual>::new();
        for (value, receivers) in grouped(received) {
            let Some(lacking) = count_older_without(value, &receivers, &samples) else { continue };
            if !can_set(value) {
                continue;
            }
            let is_certain = lacking < receivers.len();
            let overrides = receivers.iter().any(|sample| sample.own.has_rival_of(value));
            let slot = value.slot(Precision::Loose);
            let shares_slot = |usual: &&mut Usual| {
                slot.is_some() && usual.settings[0].slot(Precision::Loose) == slot
            };
            match all.iter_mut().find(shares_slot) {
                Some(usual) => usual.settings.push(Arc::clone(value)),
                None => {
                    all.push(Usual { settings: vec![Arc::clone(value)], overrides, is_certain })
                }
            }
        }
        all
    }
}

/// Counts the `samples` that lack `value`. `None` unless all of those are older than all of the
/// value's `receivers`. Both lists have the newest first.
fn count_older_without(
    value: &Setting,
    receivers: &[&Sample],
    samples: &[&Sample],
) -> Option<usize> {
    let first_given = &receivers.last()?.created;
    let mut lacking = samples.iter().filter(|sample| sample.lacks(value)).peekable();
    lacking.peek().is_none_or(|newest| newest.created < *first_given).then(|| lacking.count())
}
