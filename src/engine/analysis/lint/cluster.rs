//! Rules against a cluster as it is now. These are only warnings: a pool may scale from zero, and
//! a Deployment may be installed after its policy.

use super::{Linter, Reach, Warning};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Facts, Node, Scheduling};
use crate::engine::placement::Layers;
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

    pub(super) fn no_node(&self, reach: &Reach<'a>) -> Option<Warning<'a>> {
        let cluster @ Inventory { nodes, facts } = self.cluster?;
        let own = self.layer(reach.rule);
        let selects = own.selects_nodes() || own.settings().any(|it| cluster.selects_by_class(it));
        if !selects || reach.is_partial {
            return None;
        }
        // What a Pod with no placement of its own would get.
        let pod = Layers::of(&self.layers(reach, reach.companions()), facts).alone(facts);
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
