//! A Pod's tolerations while the rules' tolerations are merged in. The order matters, because the
//! first toleration that matches a `NoExecute` taint decides when the Pod is evicted.

use std::collections::btree_set::Range;
use std::collections::{BTreeSet, HashMap, HashSet};

use crate::engine::fields::edit::{Edit, append_in_place};
use crate::engine::kubernetes::Toleration;
use crate::engine::text::Text;

/// The empty key or value, which a toleration has when it matches any key or any value.
static ANY: Text = Text::new_static("");

/// Where a toleration goes in the finished list.
#[derive(Clone, Copy, PartialEq)]
pub enum Seat {
    /// In front of all the workload's tolerations, in order to decide eviction.
    Front,
    /// The toleration is the workload's own, and stays where it is.
    Own,
    /// In the position of a toleration of the workload's, which it replaces.
    InPlaceOfOwn,
    /// At the end, unless the Pod came with this toleration in another position.
    Appended,
    /// At the very end, so that a toleration of the workload's still decides eviction.
    Back,
}

/// Tolerations with their seats, indexed by key and value.
#[derive(Default)]
pub struct List {
    entries: Vec<(Toleration, Seat)>,
    /// The key, value and position of each entry, sorted. This finds the few entries that match one
    /// taint without reading the whole list.
    index: BTreeSet<(Text, Text, usize)>,
}

impl List {
    pub fn push(&mut self, toleration: &Toleration, seat: Seat) {
        self.file(toleration, self.entries.len());
        self.entries.push((toleration.clone(), seat));
    }

    /// Drops from the index the entries that cannot affect a merge, but keeps any that `matter`. A
    /// Pod can have thousands of tolerations for one taint that differ only in seconds or in
    /// unknown fields, and each offer would have to read them all.
    pub fn thin_out(&mut self, matter: impl Fn(&Toleration) -> bool) {
        /// A list of at most this many entries is quicker to read than to thin out.
        const FEW: usize = 16;
        /// How many of the first entries for the same taints are kept. One may be Kubernetes'
        /// default and one may have the seconds that a rule wants, so the third may still decide
        /// eviction.
        const FIRST: usize = 3;
        if self.entries.len() <= FEW {
            return;
        }
        let (mut seen, mut kept) = (HashSet::new(), HashSet::new());
        let mut alike = HashMap::<_, Vec<_>>::new();
        for (position, (toleration, _)) in
            self.entries.iter().enumerate().filter(|(_, (toleration, _))| seen.insert(toleration))
        {
            if matter(toleration) {
                kept.insert(position);
            }
            if toleration.is_understood() {
                alike.entry(toleration.taints()).or_default().push(position);
            }
        }
        for positions in alike.values() {
            let longest = positions
                .iter()
                .max_by_key(|position| self.at(**position).1.seconds.unwrap_or(i64::MAX));
            kept.extend(positions.iter().take(FIRST).chain(longest));
        }
        self.index.retain(|(.., position)| kept.contains(position));
    }

    /// Puts `toleration` in place of the entry at `position`, and returns that entry.
    pub fn replace(&mut self, position: usize, toleration: &Toleration) -> Toleration {
        self.file(toleration, position);
        std::mem::replace(&mut self.entries[position], (toleration.clone(), Seat::InPlaceOfOwn)).0
    }

    fn file(&mut self, toleration: &Toleration, position: usize) {
        self.index.insert((toleration.key.clone(), toleration.value.clone(), position));
    }

    /// The entries that tolerate all the taints that `wanted` does. A few other entries may come
    /// too, so the caller must check each.
    pub fn as_wide_as(
        &self,
        wanted: &Toleration,
    ) -> impl Iterator<Item = (usize, &Toleration, Seat)> {
        let wider = [(&wanted.key, &wanted.value), (&wanted.key, &ANY), (&ANY, &ANY)];
        wider.into_iter().flat_map(move |(key, value)| {
            let filed = self
                .filed_from(key, value)
                .take_while(move |filed| filed.0 == *key && filed.1 == *value);
            filed.map(|(.., position)| self.at(*position))
        })
    }

    /// The entries that tolerate one of the `NoExecute` taints that `wanted` does. An entry may
    /// come more than once.
    pub fn evicting_with(
        &self,
        wanted: &Toleration,
    ) -> impl Iterator<Item = (usize, &Toleration, Seat)> {
        let sharing = wanted.covers_eviction().then(|| {
            let narrower = self.filed_from(&wanted.key, &ANY).take_while(|(key, ..)| {
                wanted.any_value() && (wanted.key.is_empty() || *key == wanted.key)
            });
            let all =
                self.as_wide_as(wanted).chain(narrower.map(|(.., position)| self.at(*position)));
            all.filter(|(_, entry, _)| entry.shares_eviction_with(wanted))
        });
        sharing.into_iter().flatten()
    }

    fn filed_from(&self, key: &Text, value: &Text) -> Range<'_, (Text, Text, usize)> {
        self.index.range((key.clone(), value.clone(), 0)..)
    }

    fn at(&self, position: usize) -> (usize, &Toleration, Seat) {
        (position, &self.entries[position].0, self.entries[position].1)
    }

    /// The tolerations in their final order. `arrived` is the list that the Pod came with, and
    /// `earlier` are the edits that podplacer had made to that list.
    pub fn finish(self, earlier: &[Edit<Toleration>], arrived: &[Toleration]) -> Vec<Toleration> {
        let of = |seats: &'static [Seat]| {
            self.entries
                .iter()
                .filter(|(_, seat)| seats.contains(seat))
                .map(|(entry, _)| entry.clone())
        };
        let mut all = of(&[Seat::Front]).chain(of(&[Seat::Own, Seat::InPlaceOfOwn])).collect();
        append_in_place(&mut all, of(&[Seat::Appended]).collect(), earlier, arrived);
        all.extend(of(&[Seat::Back]));
        all
    }
}
