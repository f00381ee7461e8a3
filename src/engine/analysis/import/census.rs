//! What a scan has seen of a cluster: for each workload, what it asks for and what its newest Pod
//! has. Whatever Kubernetes itself adds to a Pod is left out.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::defaults::is_given_to_all;
use super::reservations::Claims;
use super::sample::{Evidence, Sample};
use super::values::{Values, placement_of, stands_for};
use super::{Findings, WorkloadName};
use crate::engine::analysis::renewal::Renewal;
use crate::engine::fields::{Record, Setting};
use crate::engine::kubernetes::{Facts, NamespaceFacts, Node, OwnerRef, Scheduling, Workload};
use crate::engine::text::Text;

pub struct Census {
    pub namespaces: BTreeMap<Text, Arc<NamespaceFacts>>,
    /// The cluster's nodes and NodePools.
    pub nodes: Vec<Node>,
    /// All of the cluster's runtime classes and priority classes.
    pub facts: Facts,
    pub findings: Findings,
    /// The namespaces that rules are wanted for. If there are none, that is all namespaces.
    pub(super) named: BTreeSet<Text>,
    pub(super) claims: Claims,
    pub(super) samples: BTreeMap<WorkloadName, Sample>,
    /// The keys of the default tolerations that some Pod has with Kubernetes' stock 300 s.
    pub(super) with_stock_seconds: BTreeSet<Text>,
    known_values: HashSet<Arc<Setting>>,
}

/// A running Pod, as a scan presents it.
pub struct SeenPod<'a> {
    pub pod: &'a Renewal<'a>,
    pub top_owner: Option<&'a OwnerRef>,
    /// The Pod's `creationTimestamp`, which sorts as text.
    pub created: &'a Text,
    /// Whether the Pod's owner still has the template that the Pod was made from.
    pub has_template: bool,
    pub came_with_node: bool,
}

impl Census {
    pub fn new(
        namespaces: BTreeMap<Text, Arc<NamespaceFacts>>,
        named: BTreeSet<Text>,
        nodes: Vec<Node>,
        facts: Facts,
    ) -> Self {
        let claims = Claims::on(&nodes);
        let (findings, samples, with_stock_seconds, known_values) = Default::default();
        Self {
            namespaces,
            nodes,
            facts,
            findings,
            named,
            claims,
            samples,
            with_stock_seconds,
            known_values,
        }
    }

    pub fn add_pod(&mut self, seen: &SeenPod) {
        let (pod, running) = (&seen.pod.new, seen.pod.running());
        if pod.is_mirror() {
            return;
        }
        let (kind, name) = seen.top_owner.map_or(("", &pod.name), |top| (&top.kind, &top.name));
        let name = WorkloadName::new(pod, kind, name);
        let asked = if seen.has_template { &pod.scheduling } else { running };
        let undone = Record::on(asked).map(|record| record.undo(asked));
        let own = undone.as_ref().unwrap_or(asked);
        let tolerations = own.tolerations.iter().chain(&running.tolerations);
        self.claims.add(&name, pod, tolerations, seen.came_with_node, &self.facts);
        let defaults = self.facts.default_tolerations;
        let stock = running.tolerations.iter().filter(|given| given.is_default(defaults));
        self.with_stock_seconds.extend(stock.map(|given| given.key.clone()));

        let otherwise =
            if seen.has_template { Evidence::PodAndTemplate } else { Evidence::PodOnly };
        let evidence = name.evidence(seen.came_with_node, otherwise);
        let sample = self.sample(evidence, pod, own, running);
        self.keep_newest(name, Sample { created: seen.created.clone(), ..sample });
    }

    /// Adds a workload's template, which is `pod`. Templates must come after all Pods.
    pub fn add_template(&mut self, kind: &str, name: &Text, pod: &Workload) {
        let (name, own) = (WorkloadName::new(pod, kind, name), &pod.scheduling);
        let has_node = pod.node_name.is_some();
        self.claims.add(&name, pod, own.tolerations.iter(), has_node, &self.facts);
        if !self.samples.contains_key(&name) {
            let sample =
                self.sample(name.evidence(has_node, Evidence::TemplateOnly), pod, own, own);
            self.keep_newest(name, sample);
        } else if kind == "CronJob" {
            let written = self.sample(Evidence::TemplateOnly, pod, own, own).own;
            self.samples.entry(name).and_modify(|sample| sample.own_only(&written));
        }
    }

    fn sample(
        &mut self,
        evidence: Evidence,
        pod: &Workload,
        own: &Scheduling,
        running: &Scheduling,
    ) -> Sample {
        let of_class = self.facts.added_by(running.runtime_class());
        let of_class = placement_of(&Scheduling::default().with_additions(of_class));
        let [own, running] = [own, running].map(|placement| {
            let mut values = placement_of(placement);
            values.retain(|value| !is_given_to_all(value, &self.facts));
            Values::shared(values, &mut self.known_values)
        });
        let mut added = running.clone();
        added.0.retain(|value| {
            !own.has(value) && !of_class.iter().any(|theirs| stands_for(theirs, value))
        });
        Sample {
            evidence,
            created: Text::default(),
            os_name: pod.os_name.clone(),
            own,
            running,
            added,
        }
    }

    fn keep_newest(&mut self, name: WorkloadName, sample: Sample) {
        if !self.namespaces.contains_key(&name.namespace) || !self.is_wanted(&name.namespace) {
            return;
        }
        if let Some(kept) = self.samples.get(&name) {
            if kept.evidence == sample.evidence && kept.added != sample.added {
                let message = "a mutator has treated the Pods of these workloads differently, so \
                               only the newest Pod of each counts";
                self.findings.note(message, &name);
            }
            if (&kept.created, kept.added.0.len()) >= (&sample.created, sample.added.0.len()) {
                return;
            }
        }
        self.samples.insert(name, sample);
    }

    /// Whether rules are wanted for `namespace`.
    pub(super) fn is_wanted(&self, namespace: &str) -> bool {
        self.named.is_empty() || self.named.contains(namespace)
    }

    /// The workloads of `namespace` that have a Pod, and that a rule could place.
    pub(super) fn running_in(&self, namespace: &Text) -> impl Iterator<Item = &Sample> {
        let first = WorkloadName { namespace: namespace.clone(), ..WorkloadName::default() };
        let samples = self.samples.range(first..);
        let samples = samples.take_while(move |(name, _)| name.namespace == *namespace);
        samples.map(|(_, sample)| sample).filter(|sample| sample.has_pod_to_place())
    }
}
