//! Layering settles the rules against each other: the later rule wins. Every step goes from the
//! last rule to the first, so that each value is looked at once.

use std::borrow::Borrow;
use std::collections::HashMap;

use super::{Layer, Supplied};
use crate::engine::fields::Precision::{Exact, Loose};
use crate::engine::fields::{Constraint, Merge, MergeInput, Offer, Record, Setting};
use crate::engine::kubernetes::{Facts, NodeSet, Scheduling};
use crate::engine::policy::Rule;

/// How many later values a value is compared with one by one. It is compared with the remaining
/// later values only as a whole, which keeps the work linear.
const RIVALS: usize = 64;

/// The result of layering: which of the rules' values won, and which lost.
#[derive(Default)]
pub struct Layered<'p> {
    /// The values that the rules ask for in the end, in the order of the rules.
    pub won: Vec<Supplied<'p>>,
    /// The values that were displaced, each with the rule that displaced it, in the order of the
    /// rules.
    pub lost: Vec<(Supplied<'p>, &'p Rule)>,
}

/// One value on its way through layering.
struct Contender<'a, 'p> {
    supplied: &'a Supplied<'p>,
    layer: usize,
    lost_to: Option<&'p Rule>,
}

impl<'p> Layered<'p> {
    /// Lays `layers` over each other, first to last. A runtime class that is not among `facts` is
    /// assumed to select no nodes.
    pub fn of(layers: &[impl Borrow<Layer<'p>>], facts: &Facts) -> Self {
        let mut last_first = displace_by_slot(layers, facts);
        displace_by_contradiction(&mut last_first);
        displace_by_class(&mut last_first, facts);
        let mut result = Self::default();
        for Contender { supplied, lost_to, .. } in last_first.into_iter().rev() {
            match lost_to {
                Some(winner) => result.lost.push((supplied.clone(), winner)),
                None => result.won.push(supplied.clone()),
            }
        }
        result
    }

    /// The placement that these values give to a Pod which has no placement of its own.
    pub fn alone(&self, facts: &Facts) -> Scheduling {
        let (own, earlier) = (&Scheduling::default(), &Record::default());
        let input = MergeInput {
            arrived: own,
            earlier,
            own,
            declared_os: None,
            is_stored: false,
            is_in_gang: false,
            has_flavor: false,
            room: usize::MAX,
            facts,
        };
        let pod = Merge::of(input, &self.offers()).result;
        let class = facts.added_by(pod.runtime_class());
        pod.with_additions(class)
    }

    /// The values that won, as offers for a merge.
    pub(super) fn offers(&self) -> Vec<Offer<'_, Setting>> {
        let by_rule = self.won.chunk_by(|a, b| a.rule.id == b.rule.id).enumerate();
        let ranked = by_rule
            .flat_map(|(rank, supplies)| supplies.iter().map(move |supplied| (rank, supplied)));
        let offers = ranked.enumerate().map(|(position, (rank, supplied))| Offer {
            position,
            rank,
            value: &*supplied.setting,
            on_conflict: supplied.rule.on_conflict,
        });
        offers.collect()
    }
}

/// Lists the values of all `layers`, last first. A value is marked as lost to the nearest later
/// layer that fills the same slot, or that names the value's field under `replace`.
fn displace_by_slot<'a, 'p>(
    layers: &'a [impl Borrow<Layer<'p>>],
    facts: &Facts,
) -> Vec<Contender<'a, 'p>> {
    let (mut entries, mut replaced) = (Vec::new(), HashMap::new());
    // The slots that later layers have filled, twice: as they count against an earlier layer that
    // selects no nodes, and as they count against an earlier layer that does.
    let mut filled = [HashMap::new(), HashMap::new()];
    for (position, layer) in layers.iter().map(Borrow::borrow).enumerate().rev() {
        let brings_selector = |setting: &Setting| matches!(setting, Setting::RuntimeClass(name) if facts.added_by(Some(name)).is_some_and(|class| !class.node_selector.is_empty()));
        let selects_nodes = layer.selects_nodes() || layer.settings().any(brings_selector);
        let seen = &filled[usize::from(selects_nodes)];
        for supplied in layer.supplies.iter().rev() {
            let in_slot = |precision| seen.get(&supplied.setting.slot(precision)?);
            let claims = [
                in_slot(Loose),
                in_slot(Exact),
                replaced.get(supplied.setting.field()),
                replaced.get(supplied.setting.subfield()),
            ];
            let nearest = claims.into_iter().flatten().min();
            let lost_to = nearest.map(|later: &usize| layers[*later].borrow().rule);
            entries.push(Contender { supplied, layer: position, lost_to });
        }
        if position > 0 {
            let precisions = [Loose, if selects_nodes { Loose } else { Exact }];
            for (filled, precision) in filled.iter_mut().zip(precisions) {
                filled.extend(
                    layer
                        .settings()
                        .filter_map(|setting| Some((setting.slot(precision)?, position))),
                );
            }
            replaced.extend(layer.replaces.iter().map(|field| (*field, position)));
        }
    }
    entries
}

/// Marks a selector entry or a required affinity as lost if a later value contradicts it. It also
/// loses if all the later values together contradict it, since values that agree in pairs can still
/// leave no node: `In [a, b]`, `In [b, c]` and `In [a, c]`.
fn displace_by_contradiction(last_first: &mut [Contender]) {
    // Two selector entries contradict each other only in the same slot, and slots are settled
    // already.
    let is_label = |constraint: Constraint| matches!(constraint, Constraint::Label(..));
    if last_first.iter().filter_map(|entry| entry.supplied.setting.constraint()).all(is_label) {
        return;
    }
    let (mut together, mut bytes) = (NodeSet::all(), 0);
    // The rule to name when a value loses to several later values together. A rule with an affinity
    // is the likeliest cause.
    let mut winner = None;
    let mut later = Vec::<(NodeSet, &Contender)>::new();
    for entry in last_first {
        let Some(constraint) = entry.supplied.setting.constraint() else { continue };
        let nodes = constraint.nodes();
        if entry.lost_to.is_none() {
            let fits = !together.is_emptied_by(&nodes);
            // If this value fits all the values that have won, only a value that has lost can
            // contradict it.
            let rivals = later.iter().rev().take(RIVALS);
            let rival = rivals
                .filter(|(_, rival)| {
                    rival.layer != entry.layer && (!fits || rival.lost_to.is_some())
                })
                .find(|(theirs, _)| nodes.is_emptied_by(theirs));
            entry.lost_to =
                rival.map(|(_, rival)| rival.supplied.rule).or(winner.filter(|_| !fits));
            // An affinity that would multiply to too many terms is left out of `together`. The
            // merge reports that affinity as a conflict.
            let growth = together.growth(&nodes);
            if fits
                && entry.lost_to.is_none()
                && growth.as_ref().is_none_or(|growth| growth.is_bearable(bytes))
            {
                bytes += growth.map_or(0, |growth| growth.bytes);
                together.narrow(&nodes);
                winner = winner.filter(|_| is_label(constraint)).or(Some(entry.supplied.rule));
            }
        }
        later.push((nodes, entry));
    }
}

/// Settles the selector that a runtime class brings against the other rules' values. Where they
/// contradict each other, the later rule wins.
fn displace_by_class(last_first: &mut [Contender], facts: &Facts) {
    let class =
        last_first.iter().enumerate().find_map(|(at, entry)| match &*entry.supplied.setting {
            Setting::RuntimeClass(name) if entry.lost_to.is_none() => {
                Some((at, facts.added_by(Some(name))?))
            }
            _ => None,
        });
    let Some((at, class)) = class else { return };
    let (nodes, layer) = (NodeSet::new(class.node_selector.clone(), None), last_first[at].layer);
    let contradicts = |other: &Contender| {
        let theirs = other.supplied.setting.constraint().map(Constraint::nodes);
        other.layer != layer
            && other.lost_to.is_none()
            && theirs.is_some_and(|theirs| !theirs.is_empty() && nodes.is_emptied_by(&theirs))
    };
    if let Some(later) = last_first[..at].iter().rfind(|entry| contradicts(entry)) {
        last_first[at].lost_to = Some(later.supplied.rule);
        return;
    }
    let rule = last_first[at].supplied.rule;
    for earlier in last_first[at..].iter_mut().filter(|entry| contradicts(entry)) {
        earlier.lost_to = Some(rule);
    }
}
