//! Rules against each other: the later one wins.

use super::select::Applying;
use crate::engine::kubernetes::{Labels, Required, Setting};
use crate::engine::policy::Rule;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Rule,
    Deployment,
    Namespace,
}

#[derive(Clone)]
pub struct Supplied<'p> {
    pub rule: &'p Rule,
    pub origin: Origin,
    pub setting: Setting,
}

#[derive(Default)]
pub struct Layers<'p> {
    /// What the rules ask for in the end, in their order.
    pub won: Vec<Supplied<'p>>,
    /// What gave way, and to which rule.
    pub lost: Vec<(Supplied<'p>, &'p Rule)>,
}

impl<'p> Layers<'p> {
    pub(super) fn of(applying: &[Applying<'p>]) -> Self {
        let mut layers = Self::default();
        for Applying { rule, supplies, .. } in applying {
            let displaced = layers.won.extract_if(.., |earlier| {
                rule.replace.contains(&earlier.setting.field())
                    || supplies.iter().any(|later| later.setting.displaces(&earlier.setting))
            });
            layers.lost.extend(displaced.map(|earlier| (earlier, *rule)));
            layers.won.extend_from_slice(supplies);
        }
        layers.settle_affinities();
        layers
    }

    /// Values that agree in pairs can still leave no node together: `In [a, b]`, `In [b, c]` and
    /// `In [a, c]`. Going backwards, drops each that contradicts what later rules ask for.
    fn settle_affinities(&mut self) {
        if !self.won.iter().any(|supplied| matches!(supplied.setting, Setting::Required(_))) {
            return;
        }
        let (mut selector, mut required) = (Labels::new(), None::<Required>);
        // The nearest later rule with an affinity, or else the last with a selector.
        let mut winner = None::<&Rule>;
        for position in (0..self.won.len()).rev() {
            let Supplied { rule, setting, .. } = &self.won[position];
            let (mut with_selector, mut with_required) = (selector.clone(), required.clone());
            match (setting, &required) {
                (Setting::Selector(key, value), _) => {
                    drop(with_selector.insert(key.clone(), value.clone()))
                }
                (Setting::Required(ours), None) => with_required = Some(ours.clone()),
                // Too many terms is a conflict with the workload, and not ours to settle.
                (Setting::Required(ours), Some(later)) => {
                    with_required = later.and(ours).or(with_required)
                }
                _ => continue,
            }
            if with_required.as_ref().is_none_or(|all| !all.contradicts(None, &with_selector)) {
                (selector, required) = (with_selector, with_required);
                winner = winner.filter(|_| matches!(setting, Setting::Selector(..))).or(Some(rule));
            } else if let Some(winner) = winner {
                self.lost.push((self.won.remove(position), winner));
            }
        }
    }
}
