//! The Pod that an owner would make in the place of a running Pod. The new Pod's placement comes
//! from the owner's template, because the running Pod may also have values from another mutator.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::engine::fields::{APPLIED, FIELD_NAMES, Precision, Record, Setting};
use crate::engine::json::read_raw;
use crate::engine::kubernetes::{
    Container, Facts, Kind, ObjectKind, OwnerRef, Scheduling, Toleration, Workload,
};
use crate::engine::placement::{Decision, Exemption, Outcome};
use crate::engine::text::Text;

/// The placement fields and the `nodeName` of a pod template. They stay JSON, which is small and
/// which owners can share.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct PodTemplate(Arc<str>);

impl PodTemplate {
    /// The kind of `owner`, if it is a built-in kind that makes Pods from a template.
    pub fn kind_of(owner: &OwnerRef) -> Option<ObjectKind> {
        let group = owner.api_version.split_once('/').map_or("", |(group, _)| group);
        let kinds = ["ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ReplicationController"];
        let kind = ObjectKind::from_kubectl(&owner.kind)?;
        (kind.group == group && kinds.contains(&kind.name)).then_some(kind)
    }

    /// The pod template of `object`. `None` unless `owner` refers to that very object. An object
    /// that was written by hand has no UID, and is taken to be the right one.
    pub fn of_owner(owner: &OwnerRef, object: &Value) -> Option<Self> {
        Self::kind_of(owner)?;
        let is_same = object["metadata"]["uid"].as_str().is_none_or(|uid| uid == owner.uid);
        Self::read(&object["spec"]["template"].to_string()).filter(|_| is_same)
    }

    pub fn read(template: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct WrittenTemplate<'a> {
            #[serde(borrow)]
            metadata: Option<&'a RawValue>,
            spec: BTreeMap<&'a str, &'a RawValue>,
        }
        #[derive(Default, Deserialize)]
        struct TemplateMetadata<'a> {
            #[serde(borrow)]
            annotations: BTreeMap<Text, &'a RawValue>,
        }
        let WrittenTemplate { metadata, mut spec } = serde_json::from_str(template).ok()?;
        spec.retain(|field, _| FIELD_NAMES.contains(field) || *field == "nodeName");
        // A Job's template has been placed too, and its record says how.
        let TemplateMetadata { mut annotations } = read_raw(metadata);
        annotations.retain(|key, _| key == APPLIED);
        let kept = json!({"metadata": {"annotations": annotations}, "spec": spec});
        Some(Self(kept.to_string().into()))
    }

    fn as_pod(&self) -> Option<Workload<'_>> {
        let object = serde_json::from_str(&self.0).ok()?;
        Workload::new(Kind::Pod, "", object, &self.0)
    }
}

/// A stored Pod, and the new Pod that would take its place.
pub struct Renewal<'a> {
    /// The Pod to decide on. It is a copy of the running Pod in everything but its placement.
    pub new: Workload<'a>,
    /// The running Pod's placement, if the template has given the new Pod a different one.
    running: Option<Scheduling>,
    /// The running Pod's values that are neither the template's, nor podplacer's, nor Kubernetes'.
    foreign: Vec<Setting>,
}

/// How a new Pod would differ from a running one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Difference {
    pub rules: Vec<Text>,
    pub add: Vec<String>,
    pub remove: Vec<String>,
    pub denial: Option<String>,
    /// The running Pod's values from another mutator. A value that the new Pod replaces is in
    /// `remove` too.
    #[serde(rename = "fromOtherMutators", skip_serializing_if = "Vec::is_empty")]
    pub foreign: Vec<String>,
}

impl<'a> Renewal<'a> {
    /// Makes the new Pod that would replace `pod`. Without a template, the new Pod is a copy.
    /// `facts` should hold the Pod's priority class, or the cluster's default class passes for
    /// another mutator's value.
    pub fn of(mut pod: Workload<'a>, template: Option<&PodTemplate>, facts: &Facts) -> Self {
        let Some(template) = template.and_then(PodTemplate::as_pod) else {
            return Self { new: pod, running: None, foreign: vec![] };
        };
        pod.template_node_name = template.node_name;
        let own = unplaced(&pod.scheduling);
        let mut new = as_admitted(template.scheduling, &own, &pod, facts);
        let new_own = unplaced(&new);
        let mut foreign = Setting::only_in(&own, &new_own);
        let missing = Setting::only_in(&new_own, &own);
        if foreign.iter().chain(&missing).all(|value| matches!(value, Setting::Annotation(_))) {
            return Self { new: pod, running: None, foreign: vec![] };
        }

        let present: HashSet<_> = Setting::all_in(&pod.scheduling).into_iter().collect();
        foreign.retain(|value| present.contains(value) && !matches!(value, Setting::Annotation(_)));
        keep_siblings(&pod.scheduling, &mut new);
        let running = Some(std::mem::replace(&mut pod.scheduling, new));
        Self { new: pod, running, foreign }
    }

    /// The placement that the running Pod has.
    pub fn running(&self) -> &Scheduling {
        self.running.as_ref().unwrap_or(&self.new.scheduling)
    }

    /// Whether the new Pod's own values come from the template, because the running Pod's differ.
    pub fn follows_template(&self) -> bool {
        self.running.is_some()
    }

    /// The placement that the running Pod had before podplacer placed it.
    pub fn running_unplaced(&self, decision: &Decision) -> Scheduling {
        self.running.as_ref().map_or_else(|| decision.own(&self.new).clone(), unplaced)
    }

    /// The values from another mutator that a new Pod would not get without that mutator. Each
    /// comes with whether the new Pod has another value in its place.
    pub fn foreign(&self, decision: &Decision) -> Vec<(&Setting, bool)> {
        if self.foreign.is_empty() {
            return vec![];
        }
        let wanted: HashSet<_> = Setting::all_in(&decision.as_scheduled()).into_iter().collect();
        let slots: HashSet<_> =
            wanted.iter().filter_map(|value| value.slot(Precision::Exact)).collect();
        let gives_way = |value: &Setting| {
            value.slot(Precision::Exact).is_some_and(|slot| slots.contains(&slot))
        };
        let lacking = self.foreign.iter().filter(|value| !wanted.contains(value));
        lacking.map(|value| (value, gives_way(value))).collect()
    }

    pub fn foreign_tolerations(&self) -> Vec<&Toleration> {
        let tolerations = self.foreign.iter().filter_map(|value| match value {
            Setting::Toleration(toleration) => Some(toleration),
            _ => None,
        });
        tolerations.collect()
    }

    /// How the new Pod would differ from the running Pod. `None` if both have the same values. A
    /// change in the rules' names is no difference. Nor is a value from another mutator, which may
    /// well give that value to the new Pod too.
    pub fn difference(&self, decision: &Decision) -> Option<Difference> {
        if matches!(
            decision.outcome,
            Outcome::Skipped(
                Exemption::DaemonSet | Exemption::Mirror | Exemption::NodeName | Exemption::Charged
            )
        ) {
            return None;
        }
        let (running, foreign) = (self.running(), self.foreign(decision));
        let (mut add, mut remove) = (Vec::new(), Vec::new());
        if decision.denial().is_none() {
            add = Setting::only_in(&decision.placed, running);
            add.retain(|value| !self.was_merged_away(value));
            remove = Setting::only_in(running, &decision.as_scheduled());
            remove.retain(|value| !foreign.contains(&(value, false)));
            if add.is_empty() && remove.is_empty() {
                return None;
            }
        }
        Some(Difference {
            rules: decision.selection.rules().map(|rule| rule.name.clone()).collect(),
            add: add.iter().map(Setting::to_string).collect(),
            remove: remove.iter().map(Setting::to_string).collect(),
            denial: decision.denial().map(ToString::to_string),
            foreign: foreign.iter().map(|(value, _)| value.to_string()).collect(),
        })
    }

    /// Whether the running Pod lacks the toleration `value` only because it has a wider one.
    /// Kubernetes drops a template's toleration where it adds a wider one for a runtime class.
    fn was_merged_away(&self, value: &Setting) -> bool {
        matches!(value, Setting::Toleration(narrow)
            if self.new.scheduling.tolerations.contains(narrow)
                && self.running().tolerations.iter().any(|wide| wide.covers(narrow)))
    }
}

fn unplaced(pod: &Scheduling) -> Scheduling {
    Record::on(pod).map_or_else(|| pod.clone(), |record| record.undo(pod))
}

/// Adds to `template` what Kubernetes itself adds to a Pod. Those additions are read from `own`,
/// which is the placement of the running `pod` without podplacer's values.
fn as_admitted(
    mut template: Scheduling,
    own: &Scheduling,
    pod: &Workload,
    facts: &Facts,
) -> Scheduling {
    let is_daemon = OwnerRef::principal(&pod.owners).is_some_and(|owner| owner.kind == "DaemonSet");
    let is_for_resource = |toleration: &Toleration| {
        let mut resources = pod.containers.iter().flat_map(Container::resource_names);
        toleration.any_value()
            && toleration.effect == "NoSchedule"
            && resources.any(|name| name == toleration.key)
    };
    for toleration in &own.tolerations {
        let is_from_kubernetes = toleration.is_default(facts.default_tolerations)
            || is_for_resource(toleration)
            || (is_daemon && toleration.key.starts_with("node.kubernetes.io/"));
        if is_from_kubernetes && !template.tolerations.contains(toleration) {
            template.tolerations.push(toleration.clone());
        }
    }
    if is_daemon {
        // The controller ties each Pod to its node with an affinity.
        template.required.clone_from(&own.required);
    }
    if template.priority_class().is_none() && facts.chosen_priority_class(own).is_none() {
        template.priority_class_name.clone_from(&own.priority_class_name);
    }
    template.annotations.extend(own.annotations.clone());
    template
}

/// Copies the sibling labels from the running Pod's record to the new Pod's. A running Pod's labels
/// can change, so only the record says which labels stood for its siblings.
fn keep_siblings(running: &Scheduling, new: &mut Scheduling) {
    let recorded = Record::on(running).map(|record| record.siblings).unwrap_or_default();
    if !recorded.is_empty() {
        let mut record = Record::on(new).unwrap_or_default();
        record.siblings = recorded;
        // Without room for the record, the Pod's labels stand for its siblings.
        let _ = record.write(Text::default(), &mut new.annotations, usize::MAX);
    }
}
