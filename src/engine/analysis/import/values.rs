//! A placement as a list of values that workloads share, and how such lists are compared.

use std::collections::HashSet;
use std::sync::Arc;

use crate::engine::fields::{Precision, Setting};
use crate::engine::kubernetes::{NodeSet, Scheduling};

#[derive(Clone, Default, PartialEq)]
pub struct Values(pub Vec<Arc<Setting>>);

impl Values {
    /// Stores `settings` so that equal values, which `known` collects, share their memory.
    pub fn shared(settings: Vec<Setting>, known: &mut HashSet<Arc<Setting>>) -> Self {
        let mut values = Vec::with_capacity(settings.len());
        for setting in settings {
            values.push(known.get(&setting).cloned().unwrap_or_else(|| {
                let new = Arc::new(setting);
                known.insert(Arc::clone(&new));
                new
            }));
        }
        Self(values)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Setting> + Clone {
        self.0.iter().map(Arc::as_ref)
    }

    pub fn has(&self, value: &Setting) -> bool {
        self.iter().any(|ours| stands_for(ours, value))
    }

    pub fn has_rival_of(&self, value: &Setting) -> bool {
        self.iter().any(|ours| are_rivals(ours, value))
    }

    /// Whether `value` is a required node affinity, and there is one here already. A Pod has only
    /// one, so what a mutator added cannot be told from what was there.
    pub fn blends_with(&self, value: &Setting) -> bool {
        is_required(value) && self.iter().any(is_required)
    }

    pub fn to_scheduling(&self) -> Scheduling {
        let mut pod = Scheduling::default();
        for value in self.iter().cloned() {
            match value {
                Setting::Selector((key, value)) => _ = pod.node_selector.insert(key, value),
                Setting::Toleration(toleration) => pod.tolerations.push(toleration),
                Setting::Required(required) => pod.required = Some(required),
                Setting::Preferred(preference) => pod.preferred.push(preference),
                Setting::PodTerm((list, term)) => pod.pod_terms[list].push(term),
                Setting::Spread(spread) => pod.spread.push(spread),
                Setting::Scheduler(name) => pod.scheduler_name = Some(name),
                Setting::RuntimeClass(name) => pod.runtime_class_name = Some(name),
                Setting::PriorityClass(name) => pod.priority_class_name = Some(name),
                Setting::Annotation(_) | Setting::Removal(_) => {}
            }
        }
        pod
    }

    /// The values that the placement `next` lacks of these, and the values that it has besides.
    pub fn differences(&self, next: &Scheduling) -> (Vec<Setting>, Vec<Setting>) {
        let theirs = placement_of(next);
        let is_lacking = |ours: &&Setting| !theirs.iter().any(|theirs| stands_for(theirs, ours));
        let mut lacking: Vec<_> = self.iter().filter(is_lacking).cloned().collect();
        let mut besides: Vec<_> = theirs.into_iter().filter(|value| !self.has(value)).collect();
        if lacking.iter().chain(&besides).any(is_required)
            && require_the_same(&self.to_scheduling(), next)
        {
            lacking.retain(|value| !is_required(value));
            besides.retain(|value| !is_required(value));
        }
        (lacking, besides)
    }
}

/// The values of `pod` that say where it runs, in the form that a rule would give them.
pub fn placement_of(pod: &Scheduling) -> Vec<Setting> {
    let mut values = Setting::all_in(pod);
    values.retain(|value| !matches!(value, Setting::Annotation(_)));
    for value in &mut values {
        // A Pod's default is `Ignore`, and a rule's is `Honor`.
        if let Setting::Spread(spread) = value
            && spread.when_unsatisfiable == "DoNotSchedule"
        {
            Arc::make_mut(spread).node_taints_policy.get_or_insert("Ignore".into());
        }
    }
    values
}

/// Whether `value` goes beside a workload's own values, and never takes the place of one.
pub fn is_only_appended(value: &Setting) -> bool {
    matches!(value, Setting::Toleration(_) | Setting::Preferred(_) | Setting::PodTerm(_))
}

/// Whether a Pod can have only one of two values, as with `pool=a` and `pool=b`.
pub fn are_rivals(first: &Setting, second: &Setting) -> bool {
    let slot = first.slot(Precision::Loose).filter(|_| !is_only_appended(first));
    slot.is_some() && slot == second.slot(Precision::Loose)
}

/// Whether a Pod that has `ours` has no need of `value`.
pub fn stands_for(ours: &Setting, value: &Setting) -> bool {
    match (ours, value) {
        (Setting::Toleration(wide), Setting::Toleration(narrow)) => wide.covers(narrow),
        _ => ours == value,
    }
}

fn is_required(value: &Setting) -> bool {
    matches!(value, Setting::Required(_))
}

/// Whether two required node affinities admit the same nodes, however they are written.
fn require_the_same(first: &Scheduling, second: &Scheduling) -> bool {
    let implies = |ours: &Scheduling, theirs: &Scheduling| {
        let nodes = NodeSet::new(ours.node_selector.clone(), ours.required.as_deref());
        theirs.required.iter().all(|required| nodes.growth(&NodeSet::matching(required)).is_none())
    };
    implies(first, second) && implies(second, first)
}
