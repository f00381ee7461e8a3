//! Lints that judge rules against a cluster as it is now. Their findings are only warnings, because
//! a pool may scale from zero, and a Deployment may be installed after its policy.

use std::collections::BTreeMap;

use super::{Linter, Reach, Warning, is_open};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Facts, NamespaceFacts, Node, Scheduling};
use crate::engine::placement::{Layered, Supplied};
use crate::engine::policy::Rule;
use crate::engine::text::{Text, clipped, joined, quoted};

/// The objects of a cluster that the lints judge rules against.
pub struct Inventory {
    /// The cluster's nodes and NodePools.
    pub nodes: Vec<Node>,
    /// The namespaces that have opted in. They are listed only if a rule has a variable of the
    /// namespace.
    pub namespaces: BTreeMap<Text, NamespaceFacts>,
    /// The Deployments that rules inherit from, and the classes that they name.
    pub facts: Facts,
}

impl Inventory {
    pub(super) fn inherited_by(&self, rule: &Rule) -> Option<&Scheduling> {
        self.facts.deployment(rule.inherit_deployment.as_deref()?).ok()?
    }

    /// Says what keeps a Pod off every node, if the Pod has only the values in `layers`. `None` if
    /// a node fits, or if the answer depends on a variable.
    pub(super) fn obstacle_to(&self, layers: &Layered) -> Option<String> {
        let pod = layers.alone(&self.facts);
        if has_open_value(layers) || self.nodes.iter().any(|node| node.fits(&pod)) {
            return None;
        }
        let Some(node) = self.nodes.iter().min_by_key(|node| node.distance(&pod)) else {
            return Some("the cluster has no nodes".to_owned());
        };
        let misfits: Vec<_> = node.misfits(&pod).collect();
        let (kind, name) = (if node.is_pool() { "NodePool " } else { "" }, quoted(&node.name));
        Some(format!(
            "the closest, {kind}{name}, is ruled out by {}",
            clipped(joined(&misfits, " and "))
        ))
    }

    fn selects_by_class(&self, setting: &Setting) -> bool {
        matches!(setting, Setting::RuntimeClass(name)
            if self.facts.added_by(Some(name)).is_some_and(|class| !class.node_selector.is_empty()))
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
        let cluster = self.cluster?;
        let own = self.layer(reach.rule);
        let selects =
            own.selects_nodes() || own.settings().any(|setting| cluster.selects_by_class(setting));
        if !selects || reach.is_partial {
            return None;
        }
        let layers = Layered::of(&self.layers(reach, reach.companions()), &cluster.facts);
        if has_open_value(&layers) {
            return self.no_node_in_namespaces(reach, cluster);
        }
        let help = cluster.obstacle_to(&layers)?;
        let message = format!("no current node satisfies rule {}", quoted(&reach.rule.name));
        Some(Warning::new(reach.rule, message, help))
    }
}

/// Whether a variable stands in a value that bears on which nodes fit.
fn has_open_value(layers: &Layered) -> bool {
    layers.won.iter().any(|Supplied { rule, setting, .. }| {
        let bears_on_nodes = setting.constraint().is_some()
            || matches!(**setting, Setting::Toleration(_) | Setting::RuntimeClass(_));
        bears_on_nodes && is_open(rule, setting)
    })
}
