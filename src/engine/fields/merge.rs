//! The rules' values against the workload's own: what the fields share while they merge.

use std::collections::HashSet;
use std::hash::Hash;

use serde::Serialize;

use super::edit::{Edit, append_in_place};
use super::{Effect, Obstacle, Offer, Record, Setting};
use crate::engine::json;
use crate::engine::kubernetes::{Class, ClassAdditions, ClassKind, Facts, Scheduling, Toleration};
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
    /// The bytes that `own` can grow by.
    pub room: usize,
    /// A class that these lack is taken on trust.
    pub facts: &'a Facts,
}

pub struct Merge<'a> {
    pub(super) input: MergeInput<'a>,
    /// The workload's own that are to go.
    pub(super) unwanted_tolerations: HashSet<Toleration>,
    /// The node that the workload names itself.
    pub(super) pinned_to: Option<Text>,

    pub result: Scheduling,
    pub record: Record,
    /// What is left of the input's.
    pub room: usize,
    /// One for each offer.
    pub effects: Vec<Effect>,
    /// With the position of the offer that met each.
    pub obstacles: Vec<(usize, Obstacle)>,
}

impl<'a> Merge<'a> {
    pub fn of(input: MergeInput<'a>, offers: &[Offer<Setting>]) -> Self {
        let mut merge = Self {
            input,
            unwanted_tolerations: HashSet::new(),
            pinned_to: None,
            result: input.own.clone(),
            record: Record::default(),
            room: input.room,
            effects: vec![Effect::Holds; offers.len()],
            obstacles: vec![],
        };
        merge.each_field(offers);
        merge
    }

    /// What the runtime class in force adds, if that is known.
    pub(super) fn class(&self) -> Option<&'a ClassAdditions> {
        self.input.facts.added_by(self.result.runtime_class_name.as_ref())
    }

    /// The same for a class that a rule has set, and whether Kubernetes has added it already.
    pub(super) fn class_of_ours(&self) -> Option<(&'a ClassAdditions, bool)> {
        self.record.scalars.runtime_class_name.as_ref()?;
        let is_added = self.result.runtime_class_name == self.input.arrived.runtime_class_name;
        Some((self.class()?, is_added))
    }

    /// For an offer that contradicts [`class`](Self::class).
    pub(super) fn class_obstacle(&self) -> Obstacle {
        Obstacle::Class(self.result.runtime_class_name.clone().unwrap_or_default())
    }

    /// Notes a conflict, and says whether the rule has its way.
    pub(super) fn overcomes<V>(&mut self, offer: &Offer<V>, obstacle: Obstacle) -> bool {
        let gives_way = obstacle.gives_way(offer.on_conflict);
        if !gives_way {
            self.effects[offer.position] = Effect::Refused;
        }
        self.obstacles.push((offer.position, obstacle));
        gives_way
    }

    pub(super) fn needs_not<V>(&mut self, offer: &Offer<V>) {
        self.effects[offer.position] = Effect::NotNeeded;
    }

    /// Notes a conflict unless the offered class exists.
    pub(super) fn finds_class(&mut self, offer: &Offer<Text>, kind: ClassKind) -> bool {
        let class = kind.named(offer.value);
        !matches!(self.input.facts.class(&class), Ok(Class::Missing))
            || self.overcomes(offer, Obstacle::NoSuchClass(class))
    }

    /// Takes room for `bytes`, or notes a conflict.
    pub(super) fn finds_bytes<V>(&mut self, offer: &Offer<V>, bytes: usize) -> bool {
        let left = self.room.checked_sub(bytes);
        self.room = left.unwrap_or(self.room);
        left.is_some() || self.overcomes(offer, Obstacle::TooLarge)
    }

    pub(super) fn finds_room<V: Serialize>(&mut self, offer: &Offer<V>) -> bool {
        self.finds_bytes(offer, json::size(offer.value))
    }

    /// The workload's `list` with each offer that it lacks, and the edits that this takes.
    pub(super) fn append_once<T: Clone + Eq + Hash + Serialize>(
        &mut self,
        offers: &[Offer<T>],
        list: impl Fn(&Scheduling) -> &Vec<T>,
        earlier: &[Edit<T>],
    ) -> (Vec<T>, Vec<Edit<T>>) {
        let MergeInput { own, arrived, .. } = self.input;
        let mut result = list(own).clone();
        let mut present: HashSet<_> = list(own).iter().collect();
        let lacking = offers.iter().filter(|it| present.insert(it.value) && self.finds_room(it));
        let added: Vec<_> = lacking.map(|offer| offer.value.clone()).collect();
        let edits = added.iter().map(|value| Edit::new(value, None)).collect();
        append_in_place(&mut result, added, earlier, list(arrived));
        (result, edits)
    }
}
