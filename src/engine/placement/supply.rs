//! What one rule supplies: its own values, over those that it inherits.

use std::borrow::Cow;

use super::{Notice, Origin, Supplied};
use crate::engine::fields::Setting;
use crate::engine::policy::Rule;

/// Values that are laid over earlier ones together.
#[derive(Clone)]
pub struct Layer<'p> {
    pub rule: &'p Rule,
    pub supplies: Vec<Supplied<'p>>,
    /// The fields whose earlier values it discards.
    pub replaces: &'p [&'static str],
    /// What the rule could not inherit.
    pub notices: Vec<Notice<'p>>,
}

impl<'p> Layer<'p> {
    /// What is written in the rule itself.
    pub fn written(rule: &'p Rule) -> Self {
        let supply = |it| Supplied { rule, origin: Origin::Rule, setting: Cow::Borrowed(it) };
        let supplies = rule.settings.iter().map(supply).collect();
        Self { rule, supplies, replaces: &rule.replace, notices: vec![] }
    }

    /// The rule with these `settings` in place of the written ones.
    pub(super) fn filled(rule: &'p Rule, settings: impl Iterator<Item = Setting>) -> Self {
        let supply = |it| Supplied { rule, origin: Origin::Rule, setting: Cow::Owned(it) };
        Self {
            rule,
            supplies: settings.map(supply).collect(),
            replaces: &rule.replace,
            notices: vec![],
        }
    }

    pub fn settings(&self) -> impl DoubleEndedIterator<Item = &Setting> + Clone {
        self.supplies.iter().map(|supplied| &*supplied.setting)
    }

    /// The OS that it selects.
    pub fn os(&self) -> Option<&str> {
        self.settings().rev().find_map(Setting::os)
    }

    pub fn selects_nodes(&self) -> bool {
        self.settings().any(|setting| setting.constraint().is_some())
    }
}
