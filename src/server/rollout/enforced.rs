//! What the API server enforces, as the enforcer last saw it.

use std::collections::BTreeSet;

use crate::engine::kubernetes::Selector;
use crate::engine::policy::{ReservationSet, Version};
use crate::engine::text::Text;

/// The state of the reservations in the API server, which the enforcer shares with the gate.
#[derive(Clone, Default, PartialEq)]
pub struct Enforced {
    pub reading: Reading,
    /// The stored sets of reservations, with the newest last. The API server admits a Pod that any
    /// of them admits. With no generated policy, this is one open set. `None` if the policy cannot
    /// be read, or does not record its sets.
    pub sets: Option<Vec<ReservationSet>>,
    /// The names of the enforced reservations, where `sets` is not known.
    pub names: BTreeSet<Text>,
    /// The set that the audit policy was made from.
    pub audited: ReservationSet,
    /// Whether the stored policy came from `podplacer export`, and not from a replica.
    pub is_exported: bool,
    /// Whether the role and the policy are both gone, so that no replica can bring the policy back.
    pub is_lifted: bool,
    /// The number of the wish whose reservations the API server has allowed for long enough that
    /// the rules can switch.
    pub settled_wish: Option<u64>,
    /// Selects the namespaces that reservations hold in.
    pub share: Selector,
}

/// Whether the generated policies have ever been read.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Reading {
    #[default]
    Awaited,
    Forbidden,
    Done,
}

impl Enforced {
    /// Whether rules that go with `wanted` may replace those that go with `old` at once.
    /// `is_starting` says that the replica has not asked for anything yet.
    pub fn needs_no_widening(
        &self,
        old: &ReservationSet,
        wanted: &ReservationSet,
        is_starting: bool,
    ) -> bool {
        if self.is_lifted || (self.is_exported && wanted.is_open()) {
            return true;
        }
        let Some(sets) = &self.sets else { return old.covers(wanted) };
        // A set stands alone only once every replica that is ready has switched to it.
        let is_old_enough = old.covers(wanted) || (is_starting && sets.len() == 1);
        is_old_enough && sets.iter().any(|set| set.covers(wanted))
    }

    /// Whether the stored policy, whose sets are not known, has a reservation of each name that
    /// `set` enforces.
    pub fn names_all_of(&self, set: &ReservationSet) -> bool {
        set.enforced().all(|reservation| self.names.contains(&reservation.name))
    }

    /// Whether the stored policy, whose sets are not known, has a reservation of a name that `set`
    /// lacks.
    pub fn names_more_than(&self, set: &ReservationSet) -> bool {
        self.names.iter().any(|name| set.iter().all(|reservation| reservation.name != *name))
    }

    /// The ConfigMaps that the newest reservations came from.
    pub fn policies(&self) -> impl Iterator<Item = Text> {
        self.newest().policies().cloned()
    }

    /// The newest reservations that came from the ConfigMap `name`.
    pub fn part_from(&self, name: &str) -> Option<Version> {
        self.newest().part_from(name)
    }

    fn newest(&self) -> &ReservationSet {
        let enforced = self.sets.as_ref().and_then(|sets| sets.last());
        enforced.filter(|set| !set.is_open()).unwrap_or(&self.audited)
    }
}
