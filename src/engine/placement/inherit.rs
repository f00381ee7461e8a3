//! A rule's `inheritFrom`: the values that it takes from a Deployment or from the namespace.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Layer, Layered, Notice, Origin, Supplied};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Facts, Need, Scheduling};

impl Layer<'_> {
    /// Adds to the layer what its rule inherits from the namespace and from a Deployment.
    pub(super) fn inheriting(mut self, facts: &Facts) -> Result<Self, Need> {
        let rule = self.rule;
        let deployment = rule.inherit_deployment.as_deref();
        let template = deployment.map(|name| facts.deployment(name)).transpose()?;
        if let (Some(name), Some(None)) = (deployment, template) {
            self.notices.push(Notice::NoDeployment(rule, name));
        }
        if rule.inherit_namespace {
            let namespace = facts.namespace()?;
            let skipped = namespace.skipped.iter().cloned();
            self.notices
                .extend(skipped.map(|annotation| Notice::SkippedAnnotation(rule, annotation)));
            self.inherit(Origin::Namespace, namespace.asked.as_deref());
        }
        self.inherit(Origin::Deployment, template.flatten());
        Ok(self)
    }

    /// Lays the layer's values over the selector and tolerations of `from`. The node affinity of
    /// `from` is inherited too, if the rule asks for that.
    pub fn inherit(&mut self, origin: Origin, from: Option<&Scheduling>) {
        let (rule, Some(from)) = (self.rule, from) else { return };
        if let (Some(name), None, Some(_)) =
            (&rule.inherit_deployment, rule.inherit_affinity, &from.required)
        {
            self.notices.push(Notice::AffinityNotInherited(rule, name));
        }
        let takes_affinity = rule.inherit_affinity == Some(true);
        let inherited = Setting::all_in(from).into_iter().filter_map(|setting| match setting {
            Setting::Selector(_) | Setting::Toleration(_) => Some(setting),
            Setting::Preferred(_) if takes_affinity => Some(setting),
            // An empty term matches no node, so it can be dropped without changing the affinity.
            Setting::Required(required) if takes_affinity => {
                let terms: Vec<_> = required.possible_terms().cloned().collect();
                (!terms.is_empty()).then(|| Setting::Required(Arc::new(terms.into())))
            }
            _ => None,
        });
        let under =
            inherited.map(|setting| Supplied { rule, origin, setting: Cow::Owned(setting) });
        let layer = |supplies| Self { rule, supplies, replaces: &[], notices: vec![] };
        let over = layer(std::mem::take(&mut self.supplies));
        self.supplies = Layered::of(&[layer(under.collect()), over], &Facts::default()).won;
    }
}
