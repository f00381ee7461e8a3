//! `remove`: the workload's own selector entries and tolerations that go before anything is merged.
//! What Kubernetes put there stays, since it would only put it back.

use std::collections::HashSet;
use std::fmt;

use serde::Serialize;

use super::record::RemovedEntry;
use super::{Constraint, Field, Merge, Offer, Precision, Record, Setting, Update, VisitText};
use crate::engine::kubernetes::{ClassAdditions, PatchWriter, Scheduling};
use crate::engine::pattern::Glob;

pub struct Remove;

/// A pattern of keys.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub enum Removal {
    NodeSelector(Glob),
    Tolerations(Glob),
}

impl Removal {
    pub fn takes(&self, setting: &Setting) -> bool {
        match (self, setting) {
            (Self::NodeSelector(keys), Setting::Selector((key, _))) => keys.matches(key),
            (Self::Tolerations(keys), Setting::Toleration(toleration)) => {
                keys.matches(&toleration.key)
            }
            _ => false,
        }
    }
}

/// The keys that rules remove. A plain one is looked up, and only a glob is tried on each key.
#[derive(Default)]
struct Keys<'a> {
    plain: HashSet<&'a str>,
    globs: HashSet<&'a Glob>,
}

impl<'a> Keys<'a> {
    fn add(&mut self, glob: &'a Glob) {
        match glob.literal() {
            Some(key) => self.plain.insert(key),
            None => self.globs.insert(glob),
        };
    }

    fn contain(&self, key: &str) -> bool {
        self.plain.contains(key) || self.globs.iter().any(|glob| glob.matches(key))
    }
}

impl Field for Remove {
    type Value = Removal;
    type Slot = ();

    const NAME: &'static str = "remove";

    fn values(_: &Scheduling) -> impl Iterator<Item = Removal> {
        std::iter::empty()
    }

    fn describe(removal: &Removal, f: &mut fmt::Formatter) -> fmt::Result {
        match removal {
            Removal::NodeSelector(keys) => write!(f, "remove nodeSelector {keys}"),
            Removal::Tolerations(keys) => write!(f, "remove tolerations {keys}"),
        }
    }

    fn visit_texts(_: &mut Removal, _: VisitText) {}

    fn slot(_: &Removal, _: Precision) -> Option<()> {
        None
    }

    fn constraint(_: &Removal) -> Option<Constraint<'_>> {
        None
    }

    fn merge(merge: &mut Merge, offers: &[Offer<Removal>]) {
        if offers.is_empty() {
            return;
        }
        let (nothing, input) = (ClassAdditions::default(), merge.input);
        let class = merge.class().unwrap_or(&nothing);
        let (mut selector_keys, mut taint_keys) = (Keys::default(), Keys::default());
        for offer in offers {
            match offer.value {
                Removal::NodeSelector(glob) => selector_keys.add(glob),
                Removal::Tolerations(glob) => taint_keys.add(glob),
            }
        }
        let of_class: HashSet<_> = class.tolerations.iter().collect();
        merge.remove_selectors(|key, value| {
            class.node_selector.get(key) != Some(value) && selector_keys.contain(key)
        });
        let unwanted = input.own.tolerations.iter().filter(|it| {
            !it.is_default(input.facts.default_tolerations)
                && !of_class.contains(it)
                && taint_keys.contain(&it.key)
        });
        merge.unwanted_tolerations.extend(unwanted.cloned());
    }

    /// The recorded places count only the workload's own tolerations. Ours are out of the list by
    /// now, since the registry undoes this field last.
    fn undo(record: &Record, pod: &mut Scheduling) {
        for (key, value) in &record.removed.node_selector {
            pod.node_selector.entry(key.clone()).or_insert_with(|| value.clone());
        }
        if record.removed.tolerations.is_empty() {
            return;
        }
        let kept = std::mem::take(&mut pod.tolerations);
        let (present, mut kept): (HashSet<_>, _) = (kept.iter().collect(), kept.iter().cloned());
        for RemovedEntry { at, was } in
            record.removed.tolerations.iter().filter(|it| !present.contains(&it.was))
        {
            let before = at.saturating_sub(pod.tolerations.len());
            pod.tolerations.extend(kept.by_ref().take(before).chain([was.clone()]));
        }
        pod.tolerations.extend(kept);
    }

    /// The selector and the tolerations restore and patch themselves, removed entries included.
    fn restore(_: &mut Update) {}

    fn patch(_: &mut PatchWriter, _: &Scheduling, _: &Scheduling) {}
}
