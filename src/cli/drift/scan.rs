//! Judges Pods one at a time, and keeps a few words about each that has drifted.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Context;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::report::{Change, Drifted, Owner, Pod};
use super::survey::{Survey, shared};
use crate::cli::flags;
use crate::cluster::{Cluster, Lookups};
use crate::engine::kubernetes::{Facts, Kind, OwnerRef, Scheduling, Setting, Workload};
use crate::engine::placement::{Decision, Options};
use crate::engine::policy::Policy;
use crate::engine::text::Text;

pub struct Scan<'a> {
    policy: &'a Policy,
    survey: &'a Survey,
    lookups: Lookups,
    /// One for all Pods, so that each Deployment is looked up once.
    facts: Facts,
    /// Thousands of owners usually share a handful of changes.
    changes: BTreeSet<Arc<Change>>,
    pub checked: usize,
    /// By namespace, owner and change.
    pub drifted: BTreeMap<(Text, Owner, Arc<Change>), Drifted>,
    /// What rules could not inherit.
    pub notes: BTreeSet<String>,
}

/// What admission has no need to read.
#[derive(Deserialize)]
struct Stored {
    metadata: StoredMetadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredMetadata {
    namespace: Text,
    name: Text,
    deletion_timestamp: Option<IgnoredAny>,
}

impl<'a> Scan<'a> {
    pub fn new(cluster: &Cluster, policy: &'a Policy, survey: &'a Survey) -> Self {
        Self {
            policy,
            survey,
            lookups: Lookups::new(cluster, &Arc::default()),
            facts: Facts::default(),
            changes: BTreeSet::new(),
            checked: 0,
            drifted: BTreeMap::new(),
            notes: BTreeSet::new(),
        }
    }

    pub async fn judge(&mut self, json: &RawValue) -> anyhow::Result<()> {
        let Stored { metadata } = serde_json::from_str(json.get()).context("cannot read a Pod")?;
        let namespace = self.survey.namespaces.get(&metadata.namespace);
        if namespace.is_none() || metadata.deletion_timestamp.is_some() {
            return Ok(());
        }
        let unreadable = || format!("cannot read Pod {}/{}", metadata.namespace, metadata.name);
        let object = serde_json::from_str(json.get()).with_context(unreadable)?;
        let pod = Workload::new(Kind::Pod, &metadata.namespace, object).with_context(unreadable)?;

        let direct = OwnerRef::principal(&pod.owners);
        let surveyed = direct.and_then(|owner| self.survey.owner(owner));
        self.facts.namespace = namespace.cloned();
        self.facts.owners.clear();
        self.facts.owners.extend(direct.cloned().zip(surveyed.clone().map(Some)));
        let options = Options { ignore_node_name: true, ..Options::default() };
        let decided =
            self.lookups.decide(self.policy, &pod, &mut self.facts, options, flags::deadline());
        let decision = decided.await?;

        self.checked += 1;
        self.notes.extend(decision.selection.applying.iter().flat_map(|it| &it.notes).cloned());
        if let Some(change) = change(&pod.scheduling, &decision) {
            let top = surveyed.as_ref().and_then(|facts| facts.owner.as_ref()).or(direct);
            self.record(&pod, Owner::of(&pod, top), change, &decision.placed.scheduling);
        }
        Ok(())
    }

    fn record(&mut self, pod: &Workload, owner: Owner, change: Change, wanted: &Scheduling) {
        let change = shared(&mut self.changes, change);
        let nodes = &self.survey.nodes;
        let misfits: Vec<String> = match pod.node_name.as_ref().map(|name| nodes.get(name)) {
            Some(Some(node)) => node.misfits(wanted).map(|it| it.to_string()).collect(),
            Some(None) => vec!["the node no longer exists".into()],
            None => vec![],
        };
        let node_fits = pod.node_name.is_some().then_some(misfits.is_empty());
        let group =
            self.drifted.entry((pod.namespace.clone(), owner, change)).or_insert_with(|| {
                let any_node_fits =
                    node_fits == Some(true) || nodes.values().any(|it| it.fits(wanted));
                Drifted { any_node_fits, pods: Vec::with_capacity(1) }
            });
        let (name, node) = (pod.name.clone(), pod.node_name.clone());
        group.pods.push(Pod { name, node, node_fits, misfits });
    }
}

/// `None` if a Pod made now would have the same values. The rules' names alone are no drift.
fn change(now: &Scheduling, decision: &Decision) -> Option<Change> {
    let wanted = &decision.placed.scheduling;
    let in_words = |settings: Vec<Setting>| settings.iter().map(Setting::to_string).collect();
    let change = Change {
        rules: decision.selection.rules().map(|rule| rule.name.clone()).collect(),
        add: in_words(wanted.settings_not_in(now)),
        remove: in_words(now.settings_not_in(wanted)),
        denial: decision.denial(),
    };
    (change.denial.is_some() || !change.add.is_empty() || !change.remove.is_empty())
        .then_some(change)
}
