//! The steps that spread constraints and Pod affinity terms have in common.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use super::edit::Edit;
use super::{Setting, VisitText, visit_requirements};
use crate::engine::kubernetes::{HasPeers, LabelSelector, Labels, Peers, Syntax};

pub fn visit_texts<T: HasPeers>(term: &mut Arc<T>, visit: VisitText) {
    let Peers { label_selector, namespace_selector, namespaces, .. } =
        Arc::make_mut(term).peers_mut();
    for selector in label_selector.iter_mut().chain(namespace_selector) {
        selector.match_labels.values_mut().for_each(|value| visit(value, Syntax::LabelValue));
        visit_requirements(&mut selector.match_expressions, Syntax::LabelValue, visit);
    }
    for name in namespaces {
        visit(name, Syntax::DnsLabel);
    }
}

/// Returns `list` with podplacer's entries in the form that `edits` recorded. After admission
/// Kubernetes adds label keys to an entry's selector, and the entry then no longer equals its edit.
pub fn as_recorded<T: HasPeers + Eq + Hash>(
    list: &[Arc<T>],
    edits: &[Edit<Arc<T>>],
) -> Vec<Arc<T>> {
    let mut recorded = HashMap::<_, Vec<_>>::new();
    for edit in edits.iter().rev() {
        recorded.entry(edit.set.unmerged()).or_default().push(&edit.set);
    }
    // Each edit is used for one entry only. Otherwise one long, forged edit could be copied
    // thousands of times.
    let mut take = |entry: &Arc<T>| recorded.get_mut(&entry.unmerged())?.pop();
    list.iter().map(|entry| Arc::clone(take(entry).unwrap_or(entry))).collect()
}

impl Setting {
    /// Whether the setting is a spread constraint or a Pod affinity term with no `labelSelector`.
    /// In a rule, such a term stands for the Pod's siblings.
    pub fn means_siblings(&self) -> bool {
        match self {
            Self::Spread(spread) => spread.peers.label_selector.is_none(),
            Self::PodTerm((_, term)) => term.peers().label_selector.is_none(),
            _ => false,
        }
    }

    /// If the setting [means the Pod's siblings](Self::means_siblings), makes it select the Pods
    /// with these `labels`. Returns `None` if no label is left to select by.
    pub fn among_siblings(mut self, labels: &Labels) -> Option<Self> {
        let peers = match &mut self {
            Self::Spread(spread) => Arc::make_mut(spread).peers_mut(),
            Self::PodTerm((_, term)) => Arc::make_mut(term).peers_mut(),
            _ => return Some(self),
        };
        if peers.label_selector.is_none() {
            let mut match_labels = labels.clone();
            peers.mismatch_label_keys.iter().for_each(|key| _ = match_labels.remove(key));
            match_labels.first_key_value()?;
            peers.label_selector = Some(LabelSelector { match_labels, ..LabelSelector::default() });
        }
        Some(self)
    }
}
