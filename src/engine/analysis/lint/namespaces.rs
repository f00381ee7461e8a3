//! Rules whose values come from the namespace, judged once for each namespace that has opted in.

use super::{Inventory, Linter, Reach, Warning};
use crate::engine::kubernetes::NamespaceFacts;
use crate::engine::placement::{Layer, Layered, Origin};
use crate::engine::policy::variable::{Map, Piece, Variable, pieces};
use crate::engine::policy::{Attribute, Condition, Match, Rule};
use crate::engine::text::{Text, joined, quoted};

const NAMESPACES_NAMED: usize = 10;

#[derive(Clone, Copy)]
struct Namespace<'a> {
    name: &'a Text,
    facts: &'a NamespaceFacts,
}

impl<'a> Linter<'a> {
    pub(super) fn no_node_in_namespaces(
        &self,
        reach: &Reach<'a>,
        cluster: &Inventory,
    ) -> Option<Warning<'a>> {
        if !reach.rule.variables.iter().any(Variable::is_of_namespace) {
            return None;
        }
        let beside = self.rules_beside(reach);
        let namespaces = cluster.namespaces.iter().map(|(name, facts)| Namespace { name, facts });
        let unfit =
            namespaces.filter(|namespace| namespace.may_get(reach.rule)).filter_map(|namespace| {
                let applying = beside.iter().filter(|rule| namespace.may_get(rule));
                let layers: Vec<_> =
                    applying.map(|rule| namespace.fill(self.layer(rule))).collect();
                let layered = Layered::of(&layers, &cluster.facts);
                let is_skipped = layers.iter().any(|layer| layer.rule.skip);
                Some((
                    quoted(namespace.name),
                    cluster.obstacle_to(&layered).filter(|_| !is_skipped)?,
                ))
            });
        let (mut names, obstacles): (Vec<_>, Vec<_>) = unfit.unzip();
        let help = format!("in {}, {}", names.first()?, obstacles.first()?);
        let noun = if names.len() == 1 { "namespace" } else { "namespaces" };
        if names.len() > NAMESPACES_NAMED {
            let more = names.drain(NAMESPACES_NAMED..).len();
            names.push(format!("and {more} more"));
        }
        let (rule, names) = (quoted(&reach.rule.name), joined(&names, ", "));
        let message = format!("no current node satisfies rule {rule} in {noun} {names}");
        Some(Warning::new(reach.rule, message, help))
    }

    /// The rule in `reach`, and the other rules that apply with it or not depending on the
    /// namespace alone.
    fn rules_beside(&self, reach: &Reach<'a>) -> Vec<&'a Rule> {
        let rules = self.parts.rules.iter().copied().enumerate().filter(|(position, rule)| {
            let is_wider = reach.wider.binary_search_by_key(position, |(at, _)| *at).is_ok();
            let is_certain =
                |except: &Match| is_on_namespace(except) || reach.rule.except.contains(except);
            let is_set = |variable: &Variable| {
                variable.is_of_namespace() || reach.rule.variables.contains(variable)
            };
            *position == reach.position
                || ((is_wider || is_on_namespace(&rule.matcher))
                    && rule.except.iter().all(is_certain)
                    && rule.variables.iter().all(is_set)
                    && (!rule.audit || reach.rule.audit))
        });
        rules.map(|(_, rule)| rule).collect()
    }
}

fn is_on_namespace(matcher: &Match) -> bool {
    matcher.conditions().iter().all(|condition| {
        matches!(
            condition,
            Condition::NamespaceLabels(_) | Condition::Attribute(Attribute::Namespace, _)
        )
    })
}

impl<'a> Namespace<'a> {
    /// Whether `rule` can apply to some Pod in this namespace.
    fn may_get(self, rule: &Rule) -> bool {
        let excepts = |except: &Match| is_on_namespace(except) && self.may_match(except);
        let mut variables = rule.variables.iter().filter(|variable| variable.is_of_namespace());
        self.may_match(&rule.matcher)
            && !rule.except.iter().any(excepts)
            && variables.all(|variable| self.value_of(variable).is_some())
    }

    fn may_match(self, matcher: &Match) -> bool {
        matcher.conditions().iter().all(|condition| match condition {
            Condition::Attribute(Attribute::Namespace, pattern) => pattern.matches(self.name),
            Condition::NamespaceLabels(selector) => selector.matches(&self.facts.labels),
            _ => true,
        })
    }

    /// The value of `variable` in this namespace. `None` if the variable is unset, or belongs to
    /// the Pod.
    fn value_of(self, variable: &Variable) -> Option<&'a Text> {
        let value = match variable {
            Variable::Attribute(Attribute::Namespace) => Some(self.name),
            Variable::Entry(Map::NamespaceLabels, key) => self.facts.labels.get(key),
            Variable::Entry(Map::NamespaceAnnotations, key) => self.facts.annotations.get(key),
            _ => None,
        };
        value.filter(|value| !value.is_empty())
    }

    /// Fills the variables in `layer` from this namespace, and adds what the rule inherits from the
    /// namespace. A text that has a variable of the Pod stays as it is written.
    fn fill(self, mut layer: Layer) -> Layer {
        let filled = |text: &str| -> Option<String> {
            let parts = pieces(text).ok()?.into_iter().map(|piece| match piece {
                Piece::Text(text) => Some(text),
                Piece::Variable(variable) => self.value_of(&variable).map(Text::as_str),
            });
            parts.collect()
        };
        for supplied in
            layer.supplies.iter_mut().filter(|supplied| !supplied.rule.variables.is_empty())
        {
            supplied.setting.to_mut().visit_texts(&mut |text, _| {
                if let Some(filled) = filled(text) {
                    *text = filled.into();
                }
            });
        }
        if layer.rule.inherit_namespace {
            layer.inherit(Origin::Namespace, self.facts.asked.as_deref());
        }
        layer
    }
}
