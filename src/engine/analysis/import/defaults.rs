//! The values that Kubernetes gives to Pods by itself, and that no rule should repeat. `renewal`
//! knows the others, which depend on a Pod's owner or resources.

use std::collections::BTreeMap;

use super::Census;
use super::sample::Sample;
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Class, Facts, NOT_READY, Toleration, UNREACHABLE};

/// The plugin PodTolerationRestriction tolerates this taint for each Pod that requests resources.
const MEMORY_PRESSURE: &str = "node.kubernetes.io/memory-pressure";

/// Whether Kubernetes gives `value` to Pods that do not ask for it.
pub fn is_given_to_all(value: &Setting, facts: &Facts) -> bool {
    let is_for_memory = |given: &Toleration| {
        given.key == MEMORY_PRESSURE && given.any_value() && given.effect == "NoSchedule"
    };
    match (value, value.class()) {
        (Setting::Toleration(given), _) => {
            given.is_default(facts.default_tolerations) || is_for_memory(given)
        }
        (_, Some(class)) => {
            matches!(facts.class(&class), Ok(Class::Found(class)) if class.global_default)
        }
        _ => false,
    }
}

impl Census {
    /// Takes out the API server's two default tolerations, if its flags have changed their seconds.
    /// No API reveals those flags, so the seconds that most workloads get stand for them.
    pub fn drop_default_tolerations(&mut self) {
        for key in [NOT_READY, UNREACHABLE] {
            let seconds_of = |value: &Setting| match value {
                Setting::Toleration(given) if given.key == key && given.may_be_default() => {
                    given.seconds
                }
                _ => None,
            };
            let mut counts = BTreeMap::<i64, usize>::new();
            for sample in self.samples.values() {
                if let Some(seconds) = sample.added.iter().find_map(seconds_of) {
                    *counts.entry(seconds).or_default() += 1;
                }
            }
            let commonest = counts.into_iter().max_by_key(|(_, count)| *count);
            let Some((seconds, _)) = commonest.filter(|_| !self.with_stock_seconds.contains(key))
            else {
                continue;
            };
            self.findings.remark(format!(
                "the {seconds} s for which Pods tolerate {key} are taken for the API server's \
                 default"
            ));
            for Sample { own, running, added, .. } in self.samples.values_mut() {
                for values in [own, running, added] {
                    values.0.retain(|value| seconds_of(value) != Some(seconds));
                }
            }
        }
    }
}
