//! Works out the policy that describes a running cluster. A scan fills a [`Census`], from which
//! come the rules for whole namespaces. The decision then tries those rules on every workload, and
//! a workload that they would place differently gets a rule of its own.

mod census;
mod defaults;
mod findings;
mod labels;
mod reservations;
mod rules;
mod sample;
mod usual;
mod values;
mod verify;

use std::collections::HashMap;
use std::hash::Hash;

pub use census::{Census, SeenPod};
pub use findings::Findings;
pub use labels::Scope;
pub use reservations::{AllowEntry, ImportedReservation};
pub use rules::ImportedRule;
pub use sample::WorkloadName;

/// Groups `pairs` by key. The groups keep the order in which their keys first came, so that the
/// same cluster always gives the same policy.
fn grouped<K: Clone + Eq + Hash, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let (mut positions, mut groups) = (HashMap::new(), Vec::new());
    for (key, value) in pairs {
        let position = *positions.entry(key).or_insert_with_key(|key| {
            groups.push((key.clone(), Vec::with_capacity(1)));
            groups.len() - 1
        });
        groups[position].1.push(value);
    }
    groups
}
