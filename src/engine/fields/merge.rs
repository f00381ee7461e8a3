//! The rules' values against the workload's own: what the fields share while they merge.

use std::collections::HashSet;
use std::hash::Hash;

use serde::Serialize;

use super::edit::{Edit, append_in_place};
use super::{Blocker, Fate, Offer, Record};
use crate::engine::json;
use crate::engine::kubernetes::{
    Class, ClassAdditions, ClassKind, Facts, Labels, Scheduling, Toleration,
};
use crate::engine::text::Text;

/// The workload that is merged into.
#[derive(Clone, Copy)]
pub struct MergeInput<'a> {
    /// As it came, and the record that it came with.
    pub arrived: &'a Scheduling,
    pub earlier: &'a Record,
    /// With that record undone.
    pub own: &'a Scheduling,
    /// The OS that it declares outside its selector and affinity.
    pub declared_os: Option<&'a str>,
    /// It is a Pod that has been admitted already.
    pub is_stored: bool,
    /// The bytes that `own` can grow by.
    pub room: usize,
    /// A class that these lack is taken on trust.
    pub facts: &'a Facts,
}

pub struct Merge<'a> {
    pub(super) input: MergeInput<'a>,
    /// The workload's own tolerations that are to be taken out.
    pub(super) unwanted_tolerations: HashSet<Toleration>,
    /// The node that the workload names itself.
    pub(super) pinned_to: Option<Text>,

    pub result: Scheduling,
    pub record: Record,
    /// The bytes that the result can still grow by.
    pub room: usize,
    /// One for each offer.
    pub fates: Vec<Fate>,
    /// With the position of the offer that met each.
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

    /// What the runtime class in force adds, if that is known.
    pub(super) fn class(&self) -> Option<&'a ClassAdditions> {
        self.input.facts.added_by(self.result.runtime_class_name.as_ref())
    }

    /// What a class that a rule has set adds, and whether the Pod came with that added already.
    pub(super) fn class_of_ours(&self) -> Option<(&'a ClassAdditions, bool)> {
        self.record.scalars.runtime_class_name.as_ref()?;
        let is_added = self.result.runtime_class_name == self.input.arrived.runtime_class_name;
        Some((self.class()?, is_added))
    }

    /// The blocker for an offer that contradicts the selector of the class in force.
    pub(super) fn class_blocker(&self) -> Blocker {
        Blocker::Class(self.result.runtime_class_name.clone().unwrap_or_default())
    }

    /// Notes a conflict, and says whether the rule has its way.
    pub(super) fn overcomes<V>(&mut self, offer: &Offer<V>, blocker: Blocker) -> bool {
        let gives_way = blocker.gives_way(offer.on_conflict);
        self.note_conflict(offer, blocker, gives_way);
        gives_way
    }

    pub(super) fn note_conflict<V>(&mut self, offer: &Offer<V>, blocker: Blocker, is_set: bool) {
        if !is_set {
            self.fates[offer.position] = Fate::Refused;
        }
        self.blockers.push((offer.position, blocker));
    }

    pub(super) fn mark_not_needed<V>(&mut self, offer: &Offer<V>) {
        self.fates[offer.position] = Fate::NotNeeded;
    }

    /// Notes a conflict unless the offered class exists.
    pub(super) fn require_class(&mut self, offer: &Offer<Text>, kind: ClassKind) -> bool {
        let class = kind.named(offer.value);
        !matches!(self.input.facts.class(&class), Ok(Class::Missing))
            || self.overcomes(offer, Blocker::NoSuchClass(class))
    }

    /// Takes room for `bytes`, or notes a conflict.
    pub(super) fn take_bytes<V>(&mut self, offer: &Offer<V>, bytes: usize) -> bool {
        let left = self.room.checked_sub(bytes);
        self.room = left.unwrap_or(self.room);
        left.is_some() || self.overcomes(offer, Blocker::TooLarge)
    }

    pub(super) fn take_room<V: Serialize>(&mut self, offer: &Offer<V>) -> bool {
        self.take_bytes(offer, json::size(offer.value))
    }

    /// Appends to the result's `list` each offer that is not among `own`, and returns the edits.
    pub(super) fn append_once<T: Clone + Eq + Hash + Serialize>(
        &mut self,
        offers: &[Offer<T>],
        own: &[T],
        list: impl FnOnce(&mut Scheduling) -> &mut Vec<T>,
        earlier: &[Edit<T>],
        arrived: &[T],
    ) -> Vec<Edit<T>> {
        let mut present: HashSet<_> = own.iter().filter(|_| !offers.is_empty()).collect();
        let lacking = offers.iter().filter(|it| present.insert(it.value) && self.take_room(it));
        let added: Vec<_> = lacking.map(|offer| offer.value.clone()).collect();
        let edits = added.iter().map(|value| Edit::new(value, None)).collect();
        append_in_place(list(&mut self.result), added, earlier, arrived);
        edits
    }

    /// Takes entries out of the workload's own selector.
    pub(super) fn remove_selectors(&mut self, mut is_unwanted: impl FnMut(&Text, &Text) -> bool) {
        let removed =
            self.result.node_selector.extract_if(.., |key, value| is_unwanted(key, value));
        self.record.removed.node_selector.extend(removed);
    }

    /// The selector as it stands, with that of the runtime class in force.
    pub(super) fn whole_selector(&self) -> Labels {
        let mut selector = self.result.node_selector.clone();
        selector.extend(self.class().into_iter().flat_map(|class| class.node_selector.clone()));
        selector
    }
}
