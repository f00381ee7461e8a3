//! The values that one rule supplies to a workload, as a layer to lay over earlier rules' values.

use std::borrow::Cow;

use super::{Notice, Origin, Supplied};
use crate::engine::fields::Setting;
use crate::engine::policy::Rule;

/// The values of one rule, which are laid over earlier rules' values together.
#[derive(Clone)]
pub struct Layer<'p> {
    pub rule: &'p Rule,
    pub supplies: Vec<Supplied<'p>>,
    /// The fields in which this layer discards all the earlier rules' values.
    pub replaces: &'p [&'static str],
    /// The warnings about what the rule could not inherit.
    pub notices: Vec<Notice<'p>>,
}

impl<'p> Layer<'p> {
    /// The layer of the values that are written in `rule` itself.
    pub fn written(rule: &'p Rule) -> Self {
        let supply =
            |setting| Supplied { rule, origin: Origin::Rule, setting: Cow::Borrowed(setting) };
        let supplies = rule.settings.iter().map(supply).collect();
        Self { rule, supplies, replaces: &rule.replace, notices: vec![] }
    }

    /// The layer of `rule`, with these filled-in `settings` in place of the written ones.
    pub(super) fn filled(rule: &'p Rule, settings: impl Iterator<Item = Setting>) -> Self {
        let supply =
            |setting| Supplied { rule, origin: Origin::Rule, setting: Cow::Owned(setting) };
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

    /// The OS that the layer's values select, if they select one.
    pub fn os(&self) -> Option<&str> {
        self.settings().rev().find_map(Setting::os)
    }

    pub fn selects_nodes(&self) -> bool {
        self.settings().any(|setting| setting.constraint().is_some())
    }
}
