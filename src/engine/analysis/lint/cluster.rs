//! Rules against a cluster as it is now. These are only warnings: a pool may scale from zero, and
//! a Deployment may be installed after its policy.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Linter, Reach, differ_in_os};
use crate::engine::kubernetes::{DeploymentRef, Facts, Node, Scheduling};
use crate::engine::placement::Layers;
use crate::engine::policy::Rule;
use crate::engine::text::{joined, quoted};
use crate::engine::yaml::Diagnostic;

/// What a cluster has.
pub struct Inventory {
    pub nodes: Vec<Node>,
    /// Of those that rules inherit from, the ones that exist.
    pub deployments: BTreeMap<DeploymentRef, Arc<Scheduling>>,
}

impl Inventory {
    pub(super) fn inherited_by(&self, rule: &Rule) -> Option<&Scheduling> {
        Some(self.deployments.get(rule.inherit_deployment.as_deref()?)?)
    }
}

impl Linter<'_> {
    pub(super) fn missing_deployment(&self, rule: &Rule) -> Option<Diagnostic> {
        let (cluster, deployment) = self.cluster.zip(rule.inherit_deployment.as_deref())?;
        cluster.inherited_by(rule).is_none().then(|| {
            let name = quoted(&rule.name);
            let message =
                format!("rule {name} inherits from Deployment {deployment}, which does not exist");
            self.warning(rule, message, "until it does, the rule applies only its own fields")
        })
    }

    pub(super) fn no_node(&self, reach: &Reach) -> Option<Diagnostic> {
        let nodes = &self.cluster?.nodes;
        if !self.layer(reach.rule).selects_nodes() {
            return None;
        }
        let pod = self.placement(reach);
        if nodes.iter().any(|node| node.fits(&pod)) {
            return None;
        }
        let help = match nodes.iter().min_by_key(|node| node.distance(&pod)) {
            Some(node) => {
                let misfits: Vec<_> = node.misfits(&pod).collect();
                let misfits = joined(&misfits, " and ");
                format!("the closest, {}, is ruled out by {misfits}", quoted(&node.name))
            }
            None => "the cluster has no nodes".to_owned(),
        };
        let message = format!("no current node satisfies rule {}", quoted(&reach.rule.name));
        Some(self.warning(reach.rule, message, help))
    }

    /// What a Pod with no placement of its own gets from the rule, and from those that come with it.
    fn placement(&self, reach: &Reach) -> Scheduling {
        let own = self.layer(reach.rule);
        let mut rules: Vec<_> = reach.companions().chain([(reach.position, reach.rule)]).collect();
        rules.sort_by_key(|(position, _)| *position);
        let layers = rules.into_iter().map(|(_, rule)| self.layer(rule));
        let layers: Vec<_> = layers.filter(|layer| !differ_in_os(&own, layer)).collect();
        let facts = &Facts::default();
        Layers::of(&layers, facts).alone(facts)
    }
}
