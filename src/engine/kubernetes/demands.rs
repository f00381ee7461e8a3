//! Requirements summed up for each label key. Comparing two sums takes as long as reading the
//! smaller one, where comparing two lists of requirements would take their product.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Labels, Operator, Requirement, current_name};
use crate::engine::text::Text;

/// The demand on each label key. The demands are shared, because a cross product copies one sum
/// into many terms that change little of it.
#[derive(Clone, Default)]
pub(super) struct Demands(BTreeMap<Text, Rc<Demand>>);

/// What all the requirements on one label ask of it together.
#[derive(Clone, Default)]
struct Demand {
    /// The values that the label may have, if the requirements list any. None of them is in
    /// `refused`.
    allowed: Option<BTreeSet<Text>>,
    refused: BTreeSet<Text>,
    must_exist: bool,
    must_not_exist: bool,
}

impl Demands {
    /// Adds `requirement`. Returns whether the demands on its label can still be met, by a value or
    /// by the label's absence.
    pub fn add(&mut self, requirement: &Requirement) -> bool {
        // A node can lack a label's deprecated name and still have its current name.
        let key = match requirement.operator {
            Operator::DoesNotExist => requirement.key.clone(),
            _ => current_name(&requirement.key).into(),
        };
        let demand = Rc::make_mut(self.0.entry(key).or_default());
        demand.add(requirement);
        demand.agrees_with(&Demand::default())
    }

    pub fn admit(&self, key: &str, value: &str) -> bool {
        [key, current_name(key)]
            .iter()
            .filter_map(|key| self.0.get(*key))
            .all(|demand| demand.admits(value))
    }

    /// Whether each label that these demands name can also suit `other` and `selector`.
    pub fn agree_with(&self, other: &Self, selector: &Labels) -> bool {
        self.0.iter().all(|(key, ours)| match selector.get(key) {
            Some(value) => ours.admits(value) && other.admit(key, value),
            None => other.0.get(key).is_none_or(|theirs| ours.agrees_with(theirs)),
        })
    }
}

/// Whether some set of labels meets all `requirements` and agrees with `selector`. Unlike
/// [`Demands`], this takes `Gt` and `Lt` into account.
pub(super) fn can_be_met(requirements: &[Requirement], selector: &Labels) -> bool {
    let mut demands = Demands::default();
    let mut ranges = BTreeMap::<&str, (i128, i128)>::new();
    for requirement @ Requirement { key, operator, values, .. } in requirements {
        if !demands.add(requirement) {
            return false;
        }
        if let (Operator::Gt | Operator::Lt, Some(Ok(bound))) =
            (operator, values.first().map(|bound| bound.parse::<i128>()))
        {
            // A label value cannot be negative.
            let (above, below) = ranges.entry(current_name(key)).or_insert((-1, i128::MAX));
            match operator {
                Operator::Gt => *above = bound.max(*above),
                _ => *below = bound.min(*below),
            }
        }
    }
    let within = |(key, (above, below)): (&str, (i128, i128))| {
        let is_within =
            |value: &Text| value.parse().is_ok_and(|number: i128| above < number && number < below);
        let demand = &demands.0[key];
        match (selector.get(key), &demand.allowed) {
            (Some(value), _) => is_within(value),
            (None, Some(allowed)) => allowed.iter().any(is_within),
            (None, None) => !demand.must_not_exist && above.saturating_add(1) < below,
        }
    };
    demands.agree_with(&Demands::default(), selector) && ranges.into_iter().all(within)
}

impl Demand {
    fn add(&mut self, Requirement { operator, values, .. }: &Requirement) {
        match operator {
            Operator::In => {
                let still_allowed = values.iter().filter(|value| self.admits(value));
                self.allowed = Some(still_allowed.cloned().collect());
                self.must_exist = true;
            }
            Operator::NotIn => match &mut self.allowed {
                Some(allowed) => values.iter().for_each(|value| _ = allowed.remove(value)),
                None => self.refused.extend(values.iter().cloned()),
            },
            Operator::Exists => self.must_exist = true,
            Operator::DoesNotExist => self.must_not_exist = true,
            // Comparisons and unknown operators never count as a conflict.
            Operator::Gt | Operator::Lt | Operator::Other(_) => {}
        }
    }

    fn admits(&self, value: &str) -> bool {
        !self.must_not_exist
            && !self.refused.contains(value)
            && self.allowed.as_ref().is_none_or(|allowed| allowed.contains(value))
    }

    fn agrees_with(&self, other: &Self) -> bool {
        if self.must_not_exist || other.must_not_exist {
            return !self.must_exist && !other.must_exist;
        }
        let shortest = self.allowed.iter().chain(&other.allowed).min_by_key(|values| values.len());
        shortest.is_none_or(|values| {
            values.iter().any(|value| self.admits(value) && other.admits(value))
        })
    }
}
