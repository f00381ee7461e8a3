//! Rules against a cluster as it is now. These are only warnings: a pool may scale from zero, and
//! a Deployment may be installed after its policy.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Linter, Scope, constrains, differ_in_os, lay};
use crate::engine::kubernetes::{DeploymentFacts, DeploymentRef, Node, Scheduling, Setting};
use crate::engine::policy::Rule;
use crate::engine::text::{joined, quoted};
use crate::engine::yaml::Diagnostic;

/// What a cluster has.
pub struct Inventory {
    pub nodes: Vec<Node>,
    /// Of those that rules inherit from, the ones that exist.
    pub deployments: BTreeMap<DeploymentRef, Arc<DeploymentFacts>>,
}

impl Inventory {
    pub(super) fn inherited_by(&self, rule: &Rule) -> Option<&[Setting]> {
        Some(&self.deployments.get(rule.inherit_deployment.as_deref()?)?.0)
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

    pub(super) fn no_node(&self, scope: &Scope) -> Option<Diagnostic> {
        let nodes = &self.cluster?.nodes;
        if !self.supplies(scope.rule).iter().any(constrains) {
            return None;
        }
        let pod = self.placement(scope);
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
        let message = format!("no current node satisfies rule {}", quoted(&scope.rule.name));
        Some(self.warning(scope.rule, message, help))
    }

    /// What a Pod with no placement of its own gets from the rule, and from those that come with it.
    fn placement(&self, scope: &Scope) -> Scheduling {
        let own = self.supplies(scope.rule);
        let mut rules: Vec<_> = scope.companions().chain([(scope.position, scope.rule)]).collect();
        rules.sort_by_key(|(position, _)| *position);
        let mut settings = Vec::<Setting>::new();
        for (_, rule) in rules {
            let supplies = self.supplies(rule);
            if !differ_in_os(&own, &supplies) {
                settings.retain(|setting| !rule.replace.contains(&setting.field()));
                lay(&mut settings, &supplies);
            }
        }
        let mut pod = Scheduling::default();
        for setting in settings {
            match setting {
                Setting::Selector(key, value) => drop(pod.node_selector.insert(key, value)),
                Setting::Toleration(toleration) => pod.tolerations.push(toleration),
                Setting::Required(required) => {
                    let both = pod.required.and_then(|earlier| earlier.and(&required));
                    pod.required = both.or(Some(required));
                }
                Setting::Preferred(_) | Setting::Scalar(..) => {}
            }
        }
        pod
    }
}
