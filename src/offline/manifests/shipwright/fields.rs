//! The placement that a Build and a BuildRun take, as Shipwright checks and merges it.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::engine::json::null_as_default;
use crate::engine::kubernetes::{Labels, OPERATORS, Syntax, Toleration};
use crate::engine::text::{Text, quoted};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BuildFields {
    #[serde(deserialize_with = "null_as_default")]
    node_selector: Labels,
    #[serde(deserialize_with = "null_as_default")]
    tolerations: Vec<Toleration>,
    scheduler_name: Option<Text>,
    runtime_class_name: Option<Text>,
}

impl BuildFields {
    pub fn first_set(&self) -> Option<&'static str> {
        let set = [
            ("nodeSelector", !self.node_selector.is_empty()),
            ("tolerations", !self.tolerations.is_empty()),
            ("schedulerName", self.scheduler_name.is_some()),
            ("runtimeClassName", self.runtime_class_name.is_some()),
        ];
        set.into_iter().find_map(|(field, is_set)| is_set.then_some(field))
    }

    /// Why Shipwright would refuse these fields: its reason code, and what is wrong.
    pub fn fault(&self) -> Option<String> {
        self.inline_fault().or_else(|| {
            let fault = malformed(self.runtime_class_name.as_deref()?, Syntax::DnsSubdomain)?;
            Some(format!("RuntimeClassNameNotValid: {fault}"))
        })
    }

    /// Why Shipwright would refuse these fields in an inline spec, where it does not check the
    /// runtime class.
    pub fn inline_fault(&self) -> Option<String> {
        let selector = self.node_selector.iter().find_map(|(key, value)| {
            malformed(key, Syntax::LabelKey).or_else(|| malformed(value, Syntax::LabelValue))
        });
        let scheduler =
            self.scheduler_name.as_ref().and_then(|name| malformed(name, Syntax::LabelKey));
        let faults = [
            ("NodeSelectorNotValid", selector),
            ("TolerationNotValid", self.tolerations.iter().find_map(toleration_fault)),
            ("SchedulerNameNotValid", scheduler),
        ];
        faults.into_iter().find_map(|(code, fault)| Some(format!("{code}: {}", fault?)))
    }

    /// Merges a BuildRun's fields over the fields of its `build`, into a Pod spec. The BuildRun
    /// wins for each selector key and each toleration key.
    pub fn over(mut self, mut build: Self) -> Value {
        build.node_selector.append(&mut self.node_selector);
        build
            .tolerations
            .retain(|inherited| self.tolerations.iter().all(|own| own.key != inherited.key));
        self.tolerations.append(&mut build.tolerations);
        for toleration in &mut self.tolerations {
            toleration.effect = Text::new_static("NoSchedule");
        }
        json!({
            "nodeSelector": build.node_selector,
            "tolerations": self.tolerations,
            "schedulerName": self.scheduler_name.or(build.scheduler_name),
            "runtimeClassName": self.runtime_class_name.or(build.runtime_class_name),
        })
    }
}

fn malformed(text: &str, syntax: Syntax) -> Option<String> {
    (!syntax.allows(text)).then(|| format!("{} is not a valid {}", quoted(text), syntax.noun()))
}

/// Why Shipwright would refuse `toleration`. Shipwright is stricter than Kubernetes: even the
/// operator must be written out.
fn toleration_fault(toleration: &Toleration) -> Option<String> {
    let Toleration { key, operator, value, effect, seconds, .. } = toleration;
    let fault = if key.is_empty() {
        return Some("a toleration needs a key".into());
    } else if !OPERATORS.contains(&operator.as_str()) {
        "needs the operator `Equal` or `Exists`"
    } else if !matches!(effect.as_str(), "" | "NoSchedule") {
        "can only have the effect `NoSchedule`"
    } else if seconds.is_some() {
        "cannot have `tolerationSeconds`"
    } else {
        return malformed(key, Syntax::LabelKey).or_else(|| malformed(value, Syntax::LabelValue));
    };
    Some(format!("the toleration of {} {fault}", quoted(key)))
}
