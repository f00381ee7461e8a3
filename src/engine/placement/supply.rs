//! What one rule supplies: its own values, over those that it inherits.

use std::borrow::Cow;

use super::{Layers, Notice};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Facts, Need, Scheduling};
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
    pub setting: Cow<'p, Setting>,
}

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

    /// That, with what the rule inherits.
    pub(super) fn of(rule: &'p Rule, facts: &Facts) -> Result<Self, Need> {
        let mut layer = Self::written(rule);
        let deployment = rule.inherit_deployment.as_deref();
        let template = deployment.map(|name| facts.deployment(name)).transpose()?;
        if let (Some(name), Some(None)) = (deployment, template) {
            layer.notices.push(Notice::NoDeployment(rule, name));
        }
        if rule.inherit_namespace {
            let namespace = facts.namespace()?;
            let skipped = namespace.skipped.iter().cloned();
            layer.notices.extend(skipped.map(|it| Notice::SkippedAnnotation(rule, it)));
            layer.inherit(Origin::Namespace, namespace.asked.as_deref());
        }
        layer.inherit(Origin::Deployment, template.flatten());
        Ok(layer)
    }

    /// Puts the selector and tolerations of `from` under what it has.
    pub fn inherit(&mut self, origin: Origin, from: Option<&Scheduling>) {
        let (rule, Some(from)) = (self.rule, from) else { return };
        let mut inherited = Setting::all_in(from);
        inherited.retain(|it| matches!(it, Setting::Selector(_) | Setting::Toleration(_)));
        let under =
            inherited.into_iter().map(|it| Supplied { rule, origin, setting: Cow::Owned(it) });
        let layer = |supplies| Self { rule, supplies, replaces: &[], notices: vec![] };
        let over = layer(std::mem::take(&mut self.supplies));
        self.supplies = Layers::of(&[layer(under.collect()), over], &Facts::default()).won;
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
