//! One workload in a census.

use std::fmt::{self, Display};

use super::values::{Values, are_rivals};
use crate::engine::analysis::opt_in::{DEFAULT_HOME, OptIn};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::Workload;
use crate::engine::text::{Text, quoted};

/// The highest known owner of some Pods, or a Pod that has no owner.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkloadName {
    pub namespace: Text,
    /// The owner's kind. It is empty for a Pod without an owner.
    pub kind: Text,
    /// The name is empty for the Pods that a namespace does not have yet.
    pub name: Text,
}

/// One workload, as its newest Pod shows it.
#[derive(Default)]
pub struct Sample {
    pub evidence: Evidence,
    pub created: Text,
    pub os_name: Option<Text>,
    /// The values that the workload asks for itself.
    pub own: Values,
    pub running: Values,
    /// The running values that come from a mutator, be it podplacer or another.
    pub added: Values,
}

/// What a workload can tell about the cluster's mutators.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Evidence {
    /// The workload has a Pod, and the template that the Pod was made from.
    PodAndTemplate,
    PodOnly,
    #[default]
    TemplateOnly,
    /// No rule can apply to the workload, for this reason.
    NeverPlaced(&'static str),
}

/// Whether podplacer leaves `namespace` alone, whatever its labels are.
pub fn is_excluded(namespace: &str) -> bool {
    OptIn::of(namespace, None, Some(DEFAULT_HOME)) == OptIn::Excluded
}

impl Sample {
    /// Whether the workload has a Pod, and a rule could place its next one.
    pub fn has_pod_to_place(&self) -> bool {
        matches!(self.evidence, Evidence::PodAndTemplate | Evidence::PodOnly)
    }

    /// Counts as a mutator's each value of a Job that its CronJob, whose values are `written`, lacks.
    /// Some mutators edit the Job, and not its Pods.
    pub(super) fn own_only(&mut self, written: &Values) {
        if self.evidence == Evidence::PodAndTemplate {
            let mut added = self.running.clone();
            added.0.retain(|value| {
                self.added.has(value) || (self.own.has(value) && !written.has(value))
            });
            self.added = added;
            self.own.0.retain(|value| written.has(value));
        }
    }

    /// Whether the workload shows that it does not get `value`. A workload shows nothing if it has
    /// a value of its own in that place, since most mutators leave those alone.
    pub fn lacks(&self, value: &Setting) -> bool {
        let is_own_rival =
            self.own.iter().any(|own| self.running.has(own) && are_rivals(own, value));
        !self.running.has(value) && !is_own_rival && !self.own.blends_with(value)
    }
}

impl WorkloadName {
    pub(super) fn new(pod: &Workload, kind: &str, name: &Text) -> Self {
        Self { namespace: pod.namespace.clone(), kind: kind.into(), name: name.clone() }
    }

    /// What the workload tells, which is `otherwise` unless podplacer never places it.
    pub(super) fn evidence(&self, has_node: bool, otherwise: Evidence) -> Evidence {
        if is_excluded(&self.namespace) {
            Evidence::NeverPlaced("the Pods of kube-system or of its own namespace")
        } else if self.kind == "DaemonSet" {
            Evidence::NeverPlaced("a DaemonSet's Pods")
        } else if has_node {
            Evidence::NeverPlaced("a Pod that is created with a nodeName")
        } else {
            otherwise
        }
    }
}

/// Shows the workload as `Deployment shop/web`. Kubernetes lets an owner reference hold any text,
/// so odd text is quoted.
impl Display for WorkloadName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let shown = |text: &str| if is_plain(text) { text.to_owned() } else { quoted(text) };
        if self.name.is_empty() {
            return write!(f, "the Pods to come in {}", self.namespace);
        }
        let kind = if self.kind.is_empty() { "Pod" } else { &self.kind };
        write!(f, "{} {}/{}", shown(kind), self.namespace, shown(&self.name))
    }
}

/// Whether `text` is an ordinary kind or name, which a pattern would take literally.
pub fn is_plain(text: &str) -> bool {
    (1..=253).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
}
