//! Rules against a cluster as it is now. These are only warnings: a pool may scale from zero, and
//! a Deployment may be installed after its policy.

use super::{Linter, Reach, Warning, is_open};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Facts, Node, Scheduling};
use crate::engine::placement::Layered;
use crate::engine::policy::Rule;
use crate::engine::text::{clipped, joined, quoted};

/// What a cluster has.
pub struct Inventory {
    pub nodes: Vec<Node>,
    /// The Deployments that rules inherit from, and the classes that they name.
    pub facts: Facts,
}

impl Inventory {
    pub(super) fn inherited_by(&self, rule: &Rule) -> Option<&Scheduling> {
        self.facts.deployment(rule.inherit_deployment.as_deref()?).ok()?
    }

    fn selects_by_class(&self, setting: &Setting) -> bool {
        matches!(setting, Setting::RuntimeClass(name)
            if self.facts.added_by(Some(name)).is_some_and(|it| !it.node_selector.is_empty()))
    }
}

impl<'a> Linter<'a> {
    pub(super) fn missing_deployment(&self, rule: &'a Rule) -> Option<Warning<'a>> {
        let (cluster, deployment) = self.cluster.zip(rule.inherit_deployment.as_deref())?;
        cluster.inherited_by(rule).is_none().then(|| {
            let name = quoted(&rule.name);
            let message =
                format!("rule {name} inherits from Deployment {deployment}, which does not exist");
            Warning::new(rule, message, "until it does, the rule applies only its own fields")
        })
    }

    pub(super) fn uninherited_affinity(&self, rule: &'a Rule) -> Option<Warning<'a>> {
        self.cluster?
            .inherited_by(rule)?
            .required
            .as_ref()
            .filter(|_| rule.inherit_affinity.is_none())?;
        let message = format!(
            "rule {} leaves out its Deployment's required node affinity",
            quoted(&rule.name)
        );
        Some(Warning::new(
            rule,
            message,
            "set `inheritFrom.affinity` to `true` to follow it, or to `false`",
        ))
    }

    pub(super) fn no_node(&self, reach: &Reach<'a>) -> Option<Warning<'a>> {
        let cluster @ Inventory { nodes, facts } = self.cluster?;
        let own = self.layer(reach.rule);
        let selects = own.selects_nodes() || own.settings().any(|it| cluster.selects_by_class(it));
        if !selects || reach.is_partial {
            return None;
        }
        let layers = Layered::of(&self.layers(reach, reach.companions()), facts);
        let bears_on_nodes = |it: &Setting| {
            it.constraint().is_some()
                || matches!(it, Setting::Toleration(_) | Setting::RuntimeClass(_))
        };
        if layers.won.iter().any(|it| bears_on_nodes(&it.setting) && is_open(it.rule, &it.setting))
        {
            return None;
        }
        let pod = layers.alone(facts);
        if nodes.iter().any(|node| node.fits(&pod)) {
            return None;
        }
        let help = match nodes.iter().min_by_key(|node| node.distance(&pod)) {
            Some(node) => {
                let misfits: Vec<_> = node.misfits(&pod).collect();
                let misfits = clipped(joined(&misfits, " and "));
                format!("the closest, {}, is ruled out by {misfits}", quoted(&node.name))
            }
            None => "the cluster has no nodes".to_owned(),
        };
        let message = format!("no current node satisfies rule {}", quoted(&reach.rule.name));
        Some(Warning::new(reach.rule, message, help))
    }
}
