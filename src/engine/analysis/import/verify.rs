//! Tries a drafted policy on every workload of the census, with the decision that the server makes.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::labels::Scope;
use super::sample::{Evidence, Sample, is_plain};
use super::values::stands_for;
use super::{Census, ImportedRule, WorkloadName, grouped};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Class, Facts, Kind, Need, OwnerRef, Workload};
use crate::engine::placement::{Decision, Judged, Notice, Options, decide};
use crate::engine::policy::{Condition, Policy};
use crate::engine::text::Text;

/// Decides about the next Pods of workloads. The imported rules read little of a Pod, so one bare
/// Pod takes on each workload's owner and placement in turn.
struct Trial<'p> {
    policy: &'p Policy,
    pod: Workload<'static>,
    facts: Facts,
}

impl<'p> Trial<'p> {
    fn new(policy: &'p Policy, census: &Census) -> Self {
        const BARE: &str = r#"{"spec": {}}"#;
        let object = serde_json::from_str(BARE).expect("it is a Pod");
        let pod = Workload::new(Kind::Pod, "", object, BARE).expect("it has a spec");
        let facts = Facts { classes: census.facts.classes.clone(), ..Facts::default() };
        Self { policy, pod, facts }
    }

    fn next_pod(&mut self, census: &Census, name: &WorkloadName, sample: &Sample) -> Decision<'p> {
        let own = sample.own.to_scheduling();
        let of_class = self.facts.added_by(own.runtime_class());
        self.pod.scheduling = own.with_additions(of_class);
        self.pod.namespace.clone_from(&name.namespace);
        self.pod.os_name.clone_from(&sample.os_name);
        self.pod.owners = vec![OwnerRef::to("", &name.kind, &name.name)];
        self.facts.namespace = Some(Arc::clone(&census.namespaces[&name.namespace]));
        let options = Options { reservations: Some(Judged::AsPlaced), ..Options::default() };
        loop {
            match decide(self.policy, &self.pod, &self.facts, options) {
                Ok(decision) => return decision,
                Err(Need::Class(class)) => {
                    self.facts.classes.get_or_insert_default().insert(class, Class::Missing)
                }
                Err(need) => unreachable!("an imported rule asked for {need:?}"),
            };
        }
    }
}

impl Census {
    /// A rule for the workloads that the namespaces' rules in `policy` would place differently than
    /// they run. Workloads of one kind and namespace share a rule if they need the same.
    pub fn workload_rules(
        &self,
        policy: &Policy,
        can_set: &impl Fn(&Setting) -> bool,
    ) -> Vec<ImportedRule> {
        let mut trial = Trial::new(policy, self);
        let nameable = self.samples.iter().filter(|(name, sample)| {
            sample.has_pod_to_place() && is_plain(&name.kind) && is_plain(&name.name)
        });
        let corrections = nameable.filter_map(|(name, sample)| {
            let decision = trial.next_pod(self, name, sample);
            let (lacking, mut besides) = sample.running.differences(&decision.as_scheduled());
            // No rule here takes away what a workload asks for itself.
            besides.retain(|value| !sample.own.has(value));
            let mendable =
                lacking.iter().filter(|value| !sample.added.has(value) || can_set(value));
            let fields: BTreeSet<_> = mendable.chain(&besides).map(Setting::field).collect();

            let added = sample.added.iter().filter(|value| fields.contains(value.field()));
            let settings: Vec<_> = added.filter(|value| can_set(value)).cloned().collect();
            let supplied = decision.layers.won.iter().map(|supplied| supplied.setting.field());
            let replace: BTreeSet<_> = supplied.filter(|field| fields.contains(field)).collect();
            let is_pinned = trial.pod.scheduling.pinned_to().is_some();
            let overrides =
                settings.iter().any(|value| is_pinned || sample.own.has_rival_of(value));
            (!settings.is_empty() || !replace.is_empty()).then_some((
                (&name.namespace, &name.kind, settings, replace, overrides),
                &name.name,
            ))
        });
        let rules = grouped(corrections).into_iter().map(|(needs, names)| {
            let (namespace, kind, settings, replace, overrides) = needs;
            ImportedRule {
                owners: Some((kind.clone(), names.into_iter().cloned().collect())),
                replace: replace.into_iter().collect(),
                overrides,
                seen_in: [namespace.clone()].into(),
                ..ImportedRule::new(Scope::Only(vec![namespace.clone()]), settings)
            }
        });
        rules.collect()
    }

    /// Has the reservations allow what `policy` gives in `namespaces`, where no Pod has got it yet.
    pub fn claim_for_rules<'a>(
        &mut self,
        policy: &Policy,
        namespaces: impl Iterator<Item = &'a Text>,
    ) {
        let mut trial = Trial::new(policy, self);
        for namespace in namespaces {
            let name = WorkloadName { namespace: namespace.clone(), ..WorkloadName::default() };
            let placed = trial.next_pod(self, &name, &Sample::default()).as_scheduled();
            self.claims.add(&name, &trial.pod, placed.tolerations.iter(), false, &self.facts);
        }
    }

    /// Warns of all that `policy` does not reproduce, and of all that cannot be known.
    pub fn verify(&mut self, policy: &Policy) {
        let (mut trial, mut findings) =
            (Trial::new(policy, self), std::mem::take(&mut self.findings));
        for (name, sample) in &self.samples {
            let warnings = match sample.evidence {
                Evidence::NeverPlaced(pods) => {
                    let advise = |value| {
                        format!(
                            "podplacer never places {pods}, so the {value} must go into their \
                             manifests"
                        )
                    };
                    sample.added.iter().map(advise).collect()
                }
                _ => self.warnings_about(name, sample, &trial.next_pod(self, name, sample)),
            };
            for warning in warnings {
                findings.note(&warning, name);
            }
        }
        self.findings = findings;
    }

    fn warnings_about(&self, name: &WorkloadName, sample: &Sample, next: &Decision) -> Vec<String> {
        let breaches = next.notices.iter().filter(|notice| matches!(notice, Notice::Breach(_)));
        let mut warnings: Vec<_> = breaches.map(ToString::to_string).collect();
        if sample.evidence == Evidence::TemplateOnly {
            let mut neighbours = self.running_in(&name.namespace);
            if !neighbours.any(|other| other.evidence == Evidence::PodAndTemplate) {
                let message =
                    "no Pod in their namespace shows what a mutator would give these workloads";
                warnings.push(message.into());
            }
            return warnings;
        }

        let (lacking, besides) = sample.running.differences(&next.as_scheduled());
        warnings.extend(
            lacking.iter().map(|value| format!("no rule gives the {value} that these have")),
        );
        warnings.extend(besides.iter().map(|value| {
            format!("a new Pod would have the {value}, which the running Pods of these lack")
        }));
        let is_supplied = |value: &Setting| {
            next.layers.won.iter().any(|supplied| stands_for(&supplied.setting, value))
        };
        if sample.evidence == Evidence::PodOnly && !sample.own.iter().all(is_supplied) {
            let message = "there is no template to compare these with, so their placement is taken \
                           for their own";
            warnings.push(message.into());
        }
        if next
            .selection
            .rules()
            .any(|rule| rule.conditions().any(|condition| matches!(condition, Condition::Owner(_))))
        {
            let message = "these are placed unlike the rest of their namespace, so a rule names \
                           each; match on what tells them apart, to cover new workloads too";
            warnings.push(message.into());
        }
        warnings
    }
}
