//! A rule's `remove`: a first pass that takes selector entries, tolerations and spread constraints
//! out of the workload before any field is merged. Entries that Kubernetes added stay, since
//! Kubernetes would only add them again.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::hash::Hash;

use super::record::RemovedEntry;
use super::{Merge, Offer, Record, Removal, Setting, spread};
use crate::engine::kubernetes::{ClassAdditions, HasPeers, Scheduling, Toleration};
use crate::engine::pattern::Glob;

/// The key of a rule under which removals are written.
pub const KEY: &str = "remove";

/// The keys that the rules remove. Plain keys are in a set, so that only the globs have to be tried
/// on each key of the workload.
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

    fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.globs.is_empty()
    }

    fn contain(&self, key: &str) -> bool {
        self.plain.contains(key) || self.globs.iter().any(|glob| glob.matches(key))
    }
}

/// Takes out of the workload what the removals among `offers` name. Tolerations are only marked
/// here, and go when the tolerations are merged. The other entries go at once.
pub fn take_out(merge: &mut Merge, offers: &[Offer<Setting>]) {
    let (mut selector_keys, mut taint_keys) = (Keys::default(), Keys::default());
    let mut topology_keys = Keys::default();
    for offer in offers {
        if let Some(blocker) = merge.flavor_blocker(offer)
            && takes_from_flavor(offer.value, merge.input.own)
            && !merge.overcomes(offer, blocker)
        {
            continue;
        }
        match offer.value {
            Setting::Removal(Removal::NodeSelector(glob)) => selector_keys.add(glob),
            Setting::Removal(Removal::Tolerations(glob)) => taint_keys.add(glob),
            Setting::Removal(Removal::Spread(glob)) => topology_keys.add(glob),
            _ => {}
        }
    }
    if !topology_keys.is_empty() {
        for (at, own) in std::mem::take(&mut merge.result.spread).into_iter().enumerate() {
            if topology_keys.contain(&own.peers.topology_key) {
                merge.record.removed_spread.push(RemovedEntry { at, was: own.unmerged() });
            } else {
                merge.result.spread.push(own);
            }
        }
    }
    if selector_keys.is_empty() && taint_keys.is_empty() {
        return;
    }
    let (nothing, input) = (ClassAdditions::default(), merge.input);
    let class = merge.class().unwrap_or(&nothing);
    let of_class: HashSet<_> = class.tolerations.iter().collect();
    merge.remove_selectors(|key, value| {
        class.node_selector.get(key) != Some(value) && selector_keys.contain(key)
    });
    let unwanted = input.own.tolerations.iter().filter(|own| {
        !own.is_default(input.facts.default_tolerations)
            && !of_class.contains(own)
            && taint_keys.contain(&own.key)
    });
    merge.unwanted_tolerations.extend(unwanted.cloned());
}

/// Whether `removal` takes from `own` an entry of a kind that a queue's flavor gives.
fn takes_from_flavor(removal: &Setting, own: &Scheduling) -> bool {
    match removal {
        Setting::Removal(Removal::NodeSelector(glob)) => {
            own.node_selector.keys().any(|key| glob.matches(key))
        }
        Setting::Removal(Removal::Tolerations(glob)) => {
            own.tolerations.iter().any(|toleration| glob.matches(&toleration.key))
        }
        _ => false,
    }
}

/// Puts the workload's removed entries back into `pod`. The fields must be undone first, because the
/// recorded positions count only the workload's own entries.
pub fn put_back(record: &Record, pod: &mut Scheduling) {
    for (key, value) in &record.removed.node_selector {
        pod.node_selector.entry(key.clone()).or_insert_with(|| value.clone());
    }
    put_back_into(&mut pod.tolerations, &record.removed.tolerations, Toleration::clone);
    put_back_into(&mut pod.spread, &record.removed_spread, |entry| spread::slot(entry));
}

/// Puts each of `removed` back at its position in `list`, unless an entry there has the same `key`.
fn put_back_into<T: Clone, K: Eq + Hash>(
    list: &mut Vec<T>,
    removed: &[RemovedEntry<T>],
    key: impl Fn(&T) -> K,
) {
    if removed.is_empty() {
        return;
    }
    let present: HashSet<_> = list.iter().map(&key).collect();
    let mut kept = std::mem::take(list).into_iter();
    for RemovedEntry { at, was } in
        removed.iter().filter(|entry| !present.contains(&key(&entry.was)))
    {
        let before = at.saturating_sub(list.len());
        list.extend(kept.by_ref().take(before).chain([was.clone()]));
    }
    list.extend(kept);
}

impl Display for Removal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NodeSelector(keys) => write!(f, "remove nodeSelector {keys}"),
            Self::Tolerations(Glob::Literal(key)) if key.is_empty() => {
                f.write_str("remove tolerations with no key")
            }
            Self::Tolerations(keys) => write!(f, "remove tolerations {keys}"),
            Self::Spread(keys) => write!(f, "remove topologySpreadConstraints {keys}"),
        }
    }
}
