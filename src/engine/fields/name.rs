//! What the fields that hold one name have in common.

use super::edit::Edit;
use super::{Merge, Obstacle, Offer, Setting};
use crate::engine::text::Text;

pub struct Name {
    /// What the field holds when nobody set it.
    pub unset: &'static str,
    pub setting: fn(Text) -> Setting,
}

impl Name {
    /// The name, unless it counts as unset.
    pub fn chosen<'a>(&self, name: Option<&'a Text>) -> Option<&'a Text> {
        name.filter(|name| !name.is_empty() && *name != self.unset)
    }

    /// The edit that gives the workload the offered name. `None` if it has that name already, or
    /// keeps its `own` in a conflict.
    pub fn merge(
        &self,
        merge: &mut Merge,
        offer: &Offer<Text>,
        own: Option<&Text>,
    ) -> Option<Edit<Text>> {
        let sets = match self.chosen(own) {
            Some(own) if own == offer.value => false,
            Some(own) => merge.overcomes(offer, Obstacle::Value((self.setting)(own.clone()))),
            None => offer.value != self.unset,
        };
        if *offer.value == self.unset && (sets || self.chosen(own).is_none()) {
            merge.mark_not_needed(offer);
        }
        (sets && merge.take_room(offer)).then(|| Edit::new(offer.value, own))
    }

    /// Gives `updated` the stored name if it has the original one, and says whether it did.
    pub fn restore(
        &self,
        [stored, original]: [Option<&Text>; 2],
        updated: &mut Option<Text>,
    ) -> bool {
        let first = self.chosen(original);
        let is_taken_out = self.chosen(updated.as_ref()) == first && first != self.chosen(stored);
        if is_taken_out {
            *updated = stored.cloned();
        }
        is_taken_out
    }
}
