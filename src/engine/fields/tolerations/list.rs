//! A Pod's tolerations while the rules' are merged in. The first one that matches a `NoExecute`
//! taint decides eviction, so it matters where each goes.

use std::collections::btree_set::Range;
use std::collections::{BTreeSet, HashMap, HashSet};

use crate::engine::fields::edit::{Edit, append_in_place};
use crate::engine::kubernetes::Toleration;
use crate::engine::text::Text;

/// The key or value of a toleration that takes any.
static ANY: Text = Text::new_static("");

#[derive(Clone, Copy, PartialEq)]
pub enum Seat {
    Front,
    /// The workload's own, as it was.
    Own,
    InPlaceOfOwn,
    /// At the end, unless the Pod came with it somewhere else.
    Appended,
    /// At the end, to stay behind one of the workload's.
    Back,
}

#[derive(Default)]
pub struct List {
    entries: Vec<(Toleration, Seat)>,
    /// A key, a value and a position. It finds the few entries that bear on one taint.
    index: BTreeSet<(Text, Text, usize)>,
}

impl List {
    pub fn push(&mut self, toleration: &Toleration, seat: Seat) {
        self.file(toleration, self.entries.len());
        self.entries.push((toleration.clone(), seat));
    }

    /// Any number of entries can bear on one taint, if they differ in seconds or in what we do not
    /// know. This leaves in the index those that can decide something, and those that `matter`.
    pub fn thin_out(&mut self, matter: impl Fn(&Toleration) -> bool) {
        /// Reading so few is quicker than choosing among them.
        const FEW: usize = 16;
        /// One may be a default, and one may have the seconds that a rule wants.
        const FIRST: usize = 3;
        if self.entries.len() <= FEW {
            return;
        }
        let (mut seen, mut kept) = (HashSet::new(), HashSet::new());
        let mut alike = HashMap::<_, Vec<_>>::new();
        for (position, (it, _)) in
            self.entries.iter().enumerate().filter(|(_, (it, _))| seen.insert(it))
        {
            if matter(it) {
                kept.insert(position);
            }
            if it.is_understood() {
                alike.entry(it.taints()).or_default().push(position);
            }
        }
        for positions in alike.values() {
            let longest =
                positions.iter().max_by_key(|it| self.at(**it).1.seconds.unwrap_or(i64::MAX));
            kept.extend(positions.iter().take(FIRST).chain(longest));
        }
        self.index.retain(|(.., position)| kept.contains(position));
    }

    /// Returns what was there.
    pub fn replace(&mut self, position: usize, toleration: &Toleration) -> Toleration {
        self.file(toleration, position);
        std::mem::replace(&mut self.entries[position], (toleration.clone(), Seat::InPlaceOfOwn)).0
    }

    fn file(&mut self, toleration: &Toleration, position: usize) {
        self.index.insert((toleration.key.clone(), toleration.value.clone(), position));
    }

    /// Every entry that tolerates all the taints that `wanted` does, and a few others.
    pub fn as_wide_as(
        &self,
        wanted: &Toleration,
    ) -> impl Iterator<Item = (usize, &Toleration, Seat)> {
        let wider = [(&wanted.key, &wanted.value), (&wanted.key, &ANY), (&ANY, &ANY)];
        wider.into_iter().flat_map(move |(key, value)| {
            let filed =
                self.filed_from(key, value).take_while(move |it| it.0 == *key && it.1 == *value);
            filed.map(|(.., position)| self.at(*position))
        })
    }

    /// The entries that share a `NoExecute` taint with `wanted`. Some come more than once.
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
            all.filter(|(_, it, _)| it.shares_eviction_with(wanted))
        });
        sharing.into_iter().flatten()
    }

    fn filed_from(&self, key: &Text, value: &Text) -> Range<'_, (Text, Text, usize)> {
        self.index.range((key.clone(), value.clone(), 0)..)
    }

    fn at(&self, position: usize) -> (usize, &Toleration, Seat) {
        (position, &self.entries[position].0, self.entries[position].1)
    }

    /// `earlier` are the edits that the Pod `arrived` with.
    pub fn finish(self, earlier: &[Edit<Toleration>], arrived: &[Toleration]) -> Vec<Toleration> {
        let of = |seats: &'static [Seat]| {
            self.entries.iter().filter(|(_, seat)| seats.contains(seat)).map(|(it, _)| it.clone())
        };
        let mut all = of(&[Seat::Front]).chain(of(&[Seat::Own, Seat::InPlaceOfOwn])).collect();
        append_in_place(&mut all, of(&[Seat::Appended]).collect(), earlier, arrived);
        all.extend(of(&[Seat::Back]));
        all
    }
}
