//! The state that the fields share while they merge the rules' values into a workload.

use std::collections::HashSet;
use std::hash::Hash;

use serde::Serialize;

use super::edit::{Edit, append_in_place};
use super::{Blocker, Fate, Offer, OnConflict, Record};
use crate::engine::json;
use crate::engine::kubernetes::{
    Class, ClassAdditions, ClassKind, Facts, Labels, Scheduling, Toleration,
};
use crate::engine::text::Text;

/// What a merge knows about the workload, none of which it changes.
#[derive(Clone, Copy)]
pub struct MergeInput<'a> {
    /// The workload as it came in the request.
    pub arrived: &'a Scheduling,
    /// The record that the workload came with. It is empty if podplacer has not placed the workload
    /// before.
    pub earlier: &'a Record,
    /// The workload's own values: `arrived` with the `earlier` record undone.
    pub own: &'a Scheduling,
    /// The OS that the workload declares outside its selector and affinity, as in `spec.os`.
    pub declared_os: Option<&'a str>,
    /// Whether the workload is a Pod that has been admitted already.
    pub is_stored: bool,
    /// Whether the workload has a `schedulingGroup`.
    pub is_in_gang: bool,
    /// Whether a queue has chosen the workload's nodes without seeing the rules' values.
    pub has_flavor: bool,
    /// How many bytes `own` can grow by before etcd would refuse the object.
    pub room: usize,
    /// What is known of the cluster. A class that is not among these facts is assumed to exist.
    pub facts: &'a Facts,
}

/// A merge of the rules' values into one workload. Each field adds to it in turn.
pub struct Merge<'a> {
    pub(super) input: MergeInput<'a>,
    /// The workload's own tolerations that are to be taken out.
    pub(super) unwanted_tolerations: HashSet<Toleration>,
    /// The node that the workload pins itself to, unless a rule moves it to another.
    pub(super) pinned_to: Option<Text>,

    /// The workload with all that has been merged so far.
    pub result: Scheduling,
    /// The edits that have been made so far.
    pub record: Record,
    /// The bytes that the result can still grow by.
    pub room: usize,
    /// What became of each offer, by the offer's position.
    pub fates: Vec<Fate>,
    /// The conflicts that were found, each with the position of its offer.
    pub blockers: Vec<(usize, Blocker)>,
}

impl<'a> Merge<'a> {
    /// A merge that has changed nothing yet, for this number of offers.
    pub(super) fn start(input: MergeInput<'a>, offers: usize) -> Self {
        Self {
            input,
            unwanted_tolerations: HashSet::new(),
            pinned_to: None,
            result: input.own.clone(),
            record: Record::default(),
            room: input.room,
            fates: vec![Fate::Holds; offers],
            blockers: vec![],
        }
    }

    /// What Kubernetes adds for the runtime class that the result has now, if that class is known.
    pub(super) fn class(&self) -> Option<&'a ClassAdditions> {
        self.input.facts.added_by(self.result.runtime_class_name.as_ref())
    }

    /// If a rule has set the runtime class: what Kubernetes adds for that class, and whether the
    /// Pod came with those additions already.
    pub(super) fn class_of_ours(&self) -> Option<(&'a ClassAdditions, bool)> {
        self.record.scalars.runtime_class_name.as_ref()?;
        let is_added = self.result.runtime_class_name == self.input.arrived.runtime_class_name;
        Some((self.class()?, is_added))
    }

    /// The blocker for an offer that contradicts the selector of the result's runtime class.
    pub(super) fn class_blocker(&self) -> Blocker {
        Blocker::Class(self.result.runtime_class_name.clone().unwrap_or_default())
    }

    /// The blocker for an offer that narrows down the nodes, if the nodes have been chosen already.
    pub(super) fn nodes_blocker<V>(&self, offer: &Offer<V>) -> Option<Blocker> {
        let pinned = self.pinned_to.as_ref().map(|node| Blocker::pinned(node, offer));
        pinned.or_else(|| self.flavor_blocker(offer))
    }

    /// The blocker for a `keep` rule's offer that could take the workload off its queue's flavor.
    pub(super) fn flavor_blocker<V>(&self, offer: &Offer<V>) -> Option<Blocker> {
        (self.input.has_flavor && offer.on_conflict == OnConflict::Keep).then_some(Blocker::Flavor)
    }

    /// Notes the conflict between `offer` and `blocker`, and returns whether the offer is set
    /// anyway.
    pub(super) fn overcomes<V>(&mut self, offer: &Offer<V>, blocker: Blocker) -> bool {
        let gives_way = blocker.gives_way(offer.on_conflict);
        self.note_conflict(offer, blocker, gives_way);
        gives_way
    }

    /// Notes a conflict whose outcome the caller has decided. `is_set` says whether the offer is
    /// set.
    pub(super) fn note_conflict<V>(&mut self, offer: &Offer<V>, blocker: Blocker, is_set: bool) {
        if !is_set {
            self.fates[offer.position] = Fate::Refused;
        }
        self.blockers.push((offer.position, blocker));
    }

    pub(super) fn mark_not_needed<V>(&mut self, offer: &Offer<V>) {
        self.fates[offer.position] = Fate::NotNeeded;
    }

    /// Returns whether the class that `offer` names exists. A missing class is noted as a conflict.
    pub(super) fn require_class(&mut self, offer: &Offer<Text>, kind: ClassKind) -> bool {
        let class = kind.named(offer.value);
        !matches!(self.input.facts.class(&class), Ok(Class::Missing))
            || self.overcomes(offer, Blocker::NoSuchClass(class))
    }

    /// Reserves `bytes` of the object's remaining room for `offer`. If they do not fit, notes a
    /// conflict and returns false.
    pub(super) fn take_bytes<V>(&mut self, offer: &Offer<V>, bytes: usize) -> bool {
        let left = self.room.checked_sub(bytes);
        self.room = left.unwrap_or(self.room);
        left.is_some() || self.overcomes(offer, Blocker::TooLarge)
    }

    /// Reserves room for the offer's value, as [`take_bytes`](Self::take_bytes) does.
    pub(super) fn take_room<V: Serialize>(&mut self, offer: &Offer<V>) -> bool {
        self.take_bytes(offer, json::size(offer.value))
    }

    /// Appends to the result's `list` each offer that is not among the workload's `own` entries,
    /// and returns the edits. `earlier` and `arrived` are as for [`append_in_place`].
    pub(super) fn append_once<T: Clone + Eq + Hash + Serialize>(
        &mut self,
        offers: &[Offer<T>],
        own: &[T],
        list: impl FnOnce(&mut Scheduling) -> &mut Vec<T>,
        earlier: &[Edit<T>],
        arrived: &[T],
    ) -> Vec<Edit<T>> {
        let mut present: HashSet<_> = own.iter().filter(|_| !offers.is_empty()).collect();
        let lacking =
            offers.iter().filter(|offer| present.insert(offer.value) && self.take_room(offer));
        let added: Vec<_> = lacking.map(|offer| offer.value.clone()).collect();
        let edits = added.iter().map(|value| Edit::new(value, None)).collect();
        append_in_place(list(&mut self.result), added, earlier, arrived);
        edits
    }

    /// Takes the unwanted entries out of the workload's own selector, and records them as removed.
    pub(super) fn remove_selectors(&mut self, mut is_unwanted: impl FnMut(&Text, &Text) -> bool) {
        let removed =
            self.result.node_selector.extract_if(.., |key, value| is_unwanted(key, value));
        self.record.removed.node_selector.extend(removed);
    }

    /// The result's selector so far, together with the selector of its runtime class.
    pub(super) fn whole_selector(&self) -> Labels {
        let mut selector = self.result.node_selector.clone();
        selector.extend(self.class().into_iter().flat_map(|class| class.node_selector.clone()));
        selector
    }
}
