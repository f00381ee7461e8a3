//! The rules' values against the workload's own: what the fields share while they merge.

use std::collections::HashSet;
use std::hash::Hash;

use super::edit::{Edit, append_in_place};
use super::{Record, Setting};
use crate::engine::kubernetes::Scheduling;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnConflict {
    Keep,
    Override,
    Deny,
}

/// A value that has won among the rules.
pub struct Offer<'a, V> {
    /// Its place among all the offers.
    pub position: usize,
    pub value: &'a V,
    pub on_conflict: OnConflict,
}

impl<V> Offer<'_, V> {
    pub(super) fn with<'a, W>(&self, value: &'a W) -> Offer<'a, W> {
        Offer { position: self.position, value, on_conflict: self.on_conflict }
    }
}

/// What became of an offer.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// The result has it, whether or not the workload had it already.
    Holds,
    /// Another value does its job.
    NotNeeded,
    /// A conflict kept it out.
    Refused,
}

/// What stands in an offer's way.
#[derive(Clone)]
pub enum Obstacle {
    /// The workload has this in the same place.
    Value(Setting),
    /// No node can satisfy the rule and these values of the workload's, which are never removed.
    RulesOut(Vec<Setting>),
    TooManyTerms,
}

impl Obstacle {
    /// Whether the rule's value is used all the same.
    pub fn gives_way(&self, on_conflict: OnConflict) -> bool {
        match self {
            Self::Value(_) | Self::RulesOut(_) => on_conflict == OnConflict::Override,
            Self::TooManyTerms => false,
        }
    }
}

pub struct Merge<'a> {
    /// The workload as it came, and the record that it came with.
    pub(super) arrived: &'a Scheduling,
    pub(super) earlier: &'a Record,
    /// The workload with that record undone.
    pub(super) own: &'a Scheduling,

    pub result: Scheduling,
    pub record: Record,
    /// One for each offer.
    pub effects: Vec<Effect>,
    /// With the position of the offer that met each.
    pub obstacles: Vec<(usize, Obstacle)>,
}

impl<'a> Merge<'a> {
    pub fn of(
        arrived: &'a Scheduling,
        earlier: &'a Record,
        own: &'a Scheduling,
        offers: &[Offer<Setting>],
    ) -> Self {
        let mut merge = Self {
            arrived,
            earlier,
            own,
            result: own.clone(),
            record: Record::default(),
            effects: vec![Effect::Holds; offers.len()],
            obstacles: vec![],
        };
        merge.each_field(offers);
        merge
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

    /// The workload's `list` with each offer that it lacks, and the edits that this takes.
    pub(super) fn append_once<T: Clone + Eq + Hash>(
        &mut self,
        offers: &[Offer<T>],
        list: impl Fn(&Scheduling) -> &Vec<T>,
        earlier: &[Edit<T>],
    ) -> (Vec<T>, Vec<Edit<T>>) {
        let mut result = list(self.own).clone();
        let mut present: HashSet<_> = list(self.own).iter().collect();
        let lacking = offers.iter().filter(|offer| present.insert(offer.value));
        let added: Vec<_> = lacking.map(|offer| offer.value.clone()).collect();
        let edits = added.iter().map(|value| Edit::new(value, None)).collect();
        append_in_place(&mut result, added, earlier, list(self.arrived));
        (result, edits)
    }

    pub(super) fn needs_not<V>(&mut self, offer: &Offer<V>) {
        self.effects[offer.position] = Effect::NotNeeded;
    }
}
