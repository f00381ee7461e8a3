//! Merges the rules' tolerations into the workload's: decides which are added, and where each goes.

use std::cell::LazyCell;
use std::cmp::Reverse;
use std::collections::HashSet;

use super::list::{List, Seat};
use crate::engine::fields::edit::Edit;
use crate::engine::fields::record::RemovedEntry;
use crate::engine::fields::{Blocker, Merge, Offer, OnConflict, Setting};
use crate::engine::kubernetes::Toleration;

pub fn offers(merge: &mut Merge, offers: &[Offer<Toleration>]) {
    if offers.is_empty() && merge.unwanted_tolerations.is_empty() && merge.class_of_ours().is_none()
    {
        return;
    }
    let mut list = List::default();
    for (at, own) in merge.input.own.tolerations.iter().enumerate() {
        if merge.unwanted_tolerations.contains(own) {
            merge.record.removed.tolerations.push(RemovedEntry { at, was: own.clone() });
        } else {
            list.push(own, Seat::Own);
        }
    }
    let of_class = merge.class().into_iter().flat_map(|class| &class.tolerations);
    let wanted = LazyCell::new(|| {
        of_class.chain(offers.iter().map(|offer| offer.value)).collect::<HashSet<_>>()
    });
    list.thin_out(|own| {
        own.is_default(merge.input.facts.default_tolerations) || wanted.contains(own)
    });
    for offer in deciders_first(offers) {
        merge_one(merge, &mut list, offer);
    }
    record_class(merge, &mut list);
    merge.result.tolerations =
        list.finish(&merge.input.earlier.tolerations, &merge.input.arrived.tolerations);
}

/// The order in which to merge `offers`, so that the later rule also decides eviction. An offer
/// goes ahead of the rest if it shares a taint with an earlier rule's offer and has other seconds.
fn deciders_first<'a, 'o>(offers: &'a [Offer<'o, Toleration>]) -> Vec<&'a Offer<'o, Toleration>> {
    let (mut earlier, mut first, mut rest) = (List::default(), Vec::new(), Vec::new());
    for of_rule in offers.chunk_by(|a, b| a.rank == b.rank) {
        for offer in of_rule {
            let is_shadowed = earlier
                .evicting_with(offer.value)
                .any(|(_, entry, _)| entry.seconds != offer.value.seconds);
            if is_shadowed { &mut first } else { &mut rest }.push(offer);
        }
        let evicting = of_rule.iter().filter(|offer| offer.value.covers_eviction());
        evicting.for_each(|offer| earlier.push(offer.value, Seat::Appended));
    }
    first.sort_by_key(|offer| Reverse(offer.rank));
    [first, rest].concat()
}

/// Where an offered toleration goes in the list.
enum Destination {
    InPlaceOf(usize),
    At(Seat),
}

fn merge_one(merge: &mut Merge, list: &mut List, offer: &Offer<Toleration>) {
    let (wanted, defaults) = (offer.value, merge.input.facts.default_tolerations);
    // Kubernetes' default tolerations are not the workload's choice, so an offer replaces one of
    // them without a conflict.
    let default = (list.evicting_with(wanted))
        .filter(|(_, entry, seat)| {
            *seat == Seat::Own && entry.is_default(defaults) && entry.seconds != wanted.seconds
        })
        .filter(|(_, entry, _)| wanted.tolerates(&entry.key, "", &entry.effect))
        .map(|(position, ..)| position)
        .min();
    let decider = (list.evicting_with(wanted))
        .filter(|(_, entry, seat)| {
            !matches!(seat, Seat::Appended | Seat::Back) && !entry.is_default(defaults)
        })
        .filter(|(_, entry, _)| entry.seconds != wanted.seconds || entry.spans(wanted))
        .min_by_key(|(position, _, seat)| (*seat != Seat::Front, *position));

    let destination = match decider {
        Some((position, own, Seat::Own)) if own.seconds != wanted.seconds => {
            let Some(destination) = contest(merge, offer, position, own) else { return };
            match (destination, default) {
                (Destination::At(Seat::Back), Some(default)) if default > position => {
                    Destination::InPlaceOf(default)
                }
                (destination, _) => destination,
            }
        }
        // A toleration that does the offer's job is ahead of the default already, so the default
        // can stay.
        Some((position, _, seat))
            if seat == Seat::Front || default.is_some_and(|default| position < default) =>
        {
            Destination::At(Seat::Appended)
        }
        _ => default.map_or(Destination::At(Seat::Appended), Destination::InPlaceOf),
    };
    let is_last = matches!(destination, Destination::At(Seat::Appended | Seat::Back));
    if is_last && list.as_wide_as(wanted).any(|(_, entry, _)| entry.covers(wanted)) {
        if !list.as_wide_as(wanted).any(|(_, entry, _)| entry == wanted) {
            merge.mark_not_needed(offer);
        }
    } else if merge.take_room(offer) {
        let was = match destination {
            Destination::InPlaceOf(position) => Some(list.replace(position, wanted)),
            Destination::At(seat) => {
                list.push(wanted, seat);
                None
            }
        };
        merge.record.tolerations.push(Edit { set: wanted.clone(), was });
    }
}

/// Settles the conflict with `own`, the workload's toleration at `position`, which matches one of
/// the offer's taints first and has other seconds. Returns where the offer goes, if it is set.
fn contest(
    merge: &mut Merge,
    offer: &Offer<Toleration>,
    position: usize,
    own: &Toleration,
) -> Option<Destination> {
    let wanted = offer.value;
    let (same_place, first) =
        (Blocker::Value(Setting::Toleration(own.clone())), Blocker::Eviction(own.clone()));
    let (blocker, destination) = match offer.on_conflict {
        // The offer replaces `own` only if it is as wide. Otherwise the Pod would stop tolerating
        // the other taints of `own`.
        OnConflict::Override
            if (&own.key, &own.value) == (&wanted.key, &wanted.value) && wanted.spans(own) =>
        {
            (same_place, Some(Destination::InPlaceOf(position)))
        }
        OnConflict::Override => (first, Some(Destination::At(Seat::Front))),
        // Behind `own`, the offer still lets the Pod onto the nodes that have the offer's other
        // taints.
        OnConflict::Keep if !own.spans(wanted) => (first, Some(Destination::At(Seat::Back))),
        OnConflict::Keep | OnConflict::Deny => (same_place, None),
    };
    merge.note_conflict(offer, blocker, destination.is_some());
    destination
}

/// If a rule has set the runtime class, records the tolerations that Kubernetes adds for that class
/// as podplacer's edits. Undoing the record then removes them together with the class.
fn record_class(merge: &mut Merge, list: &mut List) {
    let Some((class, is_added)) = merge.class_of_ours() else { return };
    let arrived: HashSet<_> = merge.input.arrived.tolerations.iter().collect();
    for added in &class.tolerations {
        let present =
            list.as_wide_as(added).find(|(_, entry, _)| *entry == added).map(|(.., seat)| seat);
        match present {
            Some(Seat::Own) => merge.record.tolerations.push(Edit::new(added, Some(added))),
            Some(_) => {}
            None => {
                merge.record.tolerations.push(Edit::new(added, None));
                if is_added && arrived.contains(added) {
                    list.push(added, Seat::Appended);
                }
            }
        }
    }
}
