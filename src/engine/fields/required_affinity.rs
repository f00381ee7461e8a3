//! Required node affinity. The rules' affinities and the workload's are combined into one, which a
//! node meets only if it meets them all.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::edit::{Edit, undo_value};
use super::record::LongRequired;
use super::{
    Blocker, Constraint, Field, Merge, Offer, Record, Setting, Update, VisitText, visit_term,
};
use crate::engine::json;
use crate::engine::kubernetes::{
    MAX_TERMS, NodeSet, PatchWriter, REQUIRED, Required, Scheduling, names_of,
};

const PATH: [&str; 4] = ["spec", "affinity", "nodeAffinity", REQUIRED];

/// An affinity with more bytes than this is recorded by its digest. A cross product of terms can
/// outgrow the annotations long before it outgrows the Pod.
const LONGEST_RECORDED: usize = 64 << 10;

pub struct RequiredAffinity;

impl Field for RequiredAffinity {
    type Value = Arc<Required>;
    type Slot = ();

    const NAME: &'static str = "affinity";

    fn values(pod: &Scheduling) -> impl Iterator<Item = Arc<Required>> {
        pod.required.iter().cloned()
    }

    fn describe(required: &Arc<Required>, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "required affinity {required}")
    }

    fn visit_texts(required: &mut Arc<Required>, visit: VisitText) {
        Arc::make_mut(required).terms.iter_mut().for_each(|term| visit_term(term, visit));
    }

    fn constraint(required: &Arc<Required>) -> Option<Constraint<'_>> {
        Some(Constraint::Affinity(required))
    }

    fn merge(merge: &mut Merge, offers: &[Offer<Arc<Required>>]) {
        if offers.is_empty() {
            return;
        }
        let own = merge.input.own.required.as_ref();
        let mut nodes = NodeSet::new(merge.whole_selector(), own.map(Arc::as_ref));
        let class = merge.class().map(|class| NodeSet::new(class.node_selector.clone(), None));
        let mut is_edited = false;
        for offer in offers {
            let wanted = NodeSet::matching(offer.value);
            let Some(growth) = nodes.growth(&wanted) else { continue };
            let blocker = if growth.terms_after > MAX_TERMS {
                Some(Blocker::TooManyTerms)
            } else if growth.bytes > merge.room {
                Some(Blocker::TooLarge)
            } else if !wanted.is_empty()
                && class.as_ref().is_some_and(|class| class.is_emptied_by(&wanted))
            {
                Some(merge.class_blocker())
            } else if nodes.is_emptied_by(&wanted) {
                Some(what_rules_out(merge, offer.value))
            } else {
                merge.nodes_blocker(offer)
            };
            if blocker.is_none_or(|blocker| merge.overcomes(offer, blocker))
                && merge.take_bytes(offer, growth.bytes)
            {
                nodes.narrow(&wanted);
                is_edited = true;
            }
        }
        if is_edited {
            let unknown = own.map(|own| own.unknown.clone()).unwrap_or_default();
            let all = Arc::new(Required { terms: nodes.into_terms(), unknown });
            if json::size(&all) <= LONGEST_RECORDED {
                merge.record.required = Some(Edit::new(&all, own));
            } else {
                merge.record.long_required =
                    Some(LongRequired { sha256: digest_of(&all), was: own.cloned() });
            }
            merge.result.required = Some(all);
        }
    }

    fn undo(record: &Record, pod: &mut Scheduling) {
        undo_value(record.required.as_ref(), &mut pod.required);
        if let (Some(LongRequired { sha256, was }), Some(required)) =
            (&record.long_required, &pod.required)
            && *sha256 == digest_of(required)
        {
            pod.required.clone_from(was);
        }
    }

    fn restore(update: &mut Update) {
        if update.is_unedited(|pod| &pod.required) {
            update.result.required.clone_from(&update.stored.required);
        }
    }

    fn patch(patch: &mut PatchWriter, from: &Scheduling, to: &Scheduling) {
        patch.value(&PATH, from.required.as_ref(), to.required.as_ref());
    }
}

/// The blocker for an affinity that leaves the workload no node. It lists the selector entries that
/// `wanted` refuses, and the workload's own affinity.
fn what_rules_out(merge: &Merge, wanted: &Required) -> Blocker {
    let refused = wanted.expressions().filter_map(|requirement| {
        let (key, value) = names_of(&requirement.key)
            .find_map(|name| merge.result.node_selector.get_key_value(name))?;
        (!requirement.admits(Some(value))).then(|| (key.clone(), value.clone()))
    });
    let selector = refused.collect::<BTreeSet<_>>().into_iter().map(Setting::Selector);
    Blocker::RulesOut(
        selector.chain(merge.input.own.required.clone().map(Setting::Required)).collect(),
    )
}

fn digest_of(required: &Required) -> String {
    let mut text = Vec::new();
    json::append(&mut text, required);
    BASE64_STANDARD.encode(digest(&SHA256, &text))
}
