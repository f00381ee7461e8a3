//! One workload's explanation. This is `-o json`, so a field may be added but never changed.

mod nodes;
mod rules;
mod values;

use std::collections::BTreeMap;

pub use nodes::{SiftedNodes, Prospect, SiftedPool};
pub use rules::{RuleReport, shortlist};
use serde::Serialize;
use serde_json::{Map, Value};
pub use values::{ValueStatus, ValueReport};

use super::Conclusion;
use super::opt_in::OptIn;
use super::renewal::Renewal;
use crate::engine::fields::{FIELD_NAMES, Setting};
use crate::engine::kubernetes::{Facts, Node};
use crate::engine::placement::{Decision, Denial, Exemption, JobPlacement, Notice, Outcome};
use crate::engine::policy::{Attribute, Identified, Identity};
use crate::engine::text::{Text, joined};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    #[serde(flatten)]
    pub title: Title,
    pub outcome: Conclusion,
    pub reason: Option<String>,
    /// `None` if the namespace is not known.
    pub opted_in: Option<bool>,
    /// It is a Pod that has been admitted already.
    #[serde(skip)]
    pub exists: bool,
    /// A reservation refuses it.
    #[serde(skip)]
    pub is_reserved: bool,
    pub node: Option<Text>,
    /// `None` unless the Pod is made from a template, by a controller.
    pub owners: Option<Owners>,
    pub identities: Vec<IdentityReport>,
    pub rules: Vec<RuleReport>,
    pub values: Vec<ValueReport>,
    pub placement: Map<String, Value>,
    /// For the placed Pod, whether or not the namespace has opted in.
    pub nodes: Option<SiftedNodes>,
    /// Why no node fits the Pod as it will be.
    #[serde(skip)]
    pub stranded_by: Option<String>,
    /// `None` if the nodes are not known.
    pub schedulable: Option<bool>,
    pub warnings: Vec<String>,
}

/// The object that is explained.
#[derive(Serialize)]
pub struct Title {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// Where in it the pod template is.
    pub template: Option<String>,
    /// Whether its kind is Kubernetes' own, so that everyone knows its one template and its owners.
    #[serde(skip)]
    pub is_built_in: bool,
}

#[derive(Clone, Serialize)]
pub struct Owners {
    /// Each as `Kind/name`, from the Pod's own owner to the last that rules can see.
    pub chain: Vec<String>,
    #[serde(rename = "guessed")]
    pub is_guess: bool,
}

/// What is known beyond the decision.
pub struct Surroundings<'a> {
    pub opt_in: OptIn,
    /// `None` if they are not known.
    pub nodes: Option<&'a [Node]>,
    /// What had to be assumed, for want of a manifest.
    pub assumptions: Vec<String>,
}

impl Explanation {
    pub fn bare(title: Title, outcome: Conclusion, reason: Option<String>) -> Self {
        Self {
            title,
            outcome,
            reason,
            opted_in: None,
            exists: false,
            is_reserved: false,
            node: None,
            owners: None,
            identities: vec![],
            rules: vec![],
            values: vec![],
            placement: Map::new(),
            nodes: None,
            stranded_by: None,
            schedulable: None,
            warnings: vec![],
        }
    }

    /// `decision` is a traced one. `job` says what becomes of the Pod's Job, if it has one.
    pub fn of(
        title: Title,
        renewal: &Renewal,
        decision: &Decision,
        facts: &Facts,
        job: JobPlacement,
        Surroundings { opt_in, nodes, assumptions: mut warnings }: Surroundings,
    ) -> Self {
        let workload = &renewal.new;
        let mut outcome = Conclusion::from(&decision.outcome);
        // The decision compares with the template, and the reader with the running Pod.
        if renewal.follows_template()
            && matches!(outcome, Conclusion::Patched | Conclusion::Unchanged)
        {
            let differs = renewal.difference(decision).is_some();
            outcome = if differs { Conclusion::Patched } else { Conclusion::Unchanged };
        }
        let reason = match &decision.outcome {
            Outcome::Skipped(why) => Some(why.to_string()),
            Outcome::Denied(why) => Some(why.to_string()),
            Outcome::Patched if job != JobPlacement::Both => Some(Exemption::PodsOnly.to_string()),
            Outcome::Patched | Outcome::Unchanged => None,
        };
        if job == JobPlacement::HiddenFromQueue {
            warnings.push(Notice::HiddenFromQueue.to_string());
        }
        warnings.extend(decision.warnings().chain(opt_in.warning(&title.namespace)));
        let prospect = Prospect::of(workload, decision, facts, opt_in);
        let schedulable = nodes.map(|nodes| prospect.is_schedulable(nodes));
        let sifted = nodes.and_then(|nodes| Prospect::if_opted_in(decision).sift(nodes));
        let stranded_by =
            nodes.filter(|_| schedulable == Some(false)).and_then(|nodes| match opt_in.known() {
                Some(false) => prospect.sift(nodes).as_ref().map(SiftedNodes::to_string),
                _ => sifted.as_ref().map(SiftedNodes::to_string),
            });
        Self {
            opted_in: opt_in.known(),
            is_reserved: decision.denial().is_some_and(Denial::is_by_reservation),
            node: workload.node_name.clone(),
            identities: identities(decision),
            rules: decision.selection.verdicts.iter().map(RuleReport::from).collect(),
            values: values::of(renewal, decision),
            nodes: sifted,
            stranded_by,
            schedulable,
            warnings,
            ..Self::bare(title, outcome, reason)
        }
    }

    /// Takes from the placed Pod's `spec` the fields that rules can set and that hold anything,
    /// and adds the annotations that a rule has touched.
    pub fn show_placement(&mut self, mut spec: Value) {
        let is_empty = |value: &Value| match value {
            Value::Object(map) => map.is_empty(),
            Value::Array(list) => list.is_empty(),
            other => other.is_null(),
        };
        let values =
            FIELD_NAMES.iter().filter_map(|field| Some((field.to_string(), spec.get_mut(field)?.take())));
        self.placement = values.filter(|(_, value)| !is_empty(value)).collect();
        for ValueReport { setting, status, .. } in &self.values {
            if let (Setting::Annotation((key, value)), ValueStatus::Added | ValueStatus::Kept) =
                (setting, status)
            {
                self.placement.entry(setting.field()).or_insert(Value::Null)[key.as_str()] =
                    value.as_str().into();
            }
        }
    }
}

#[derive(PartialEq, Serialize)]
pub struct IdentityReport {
    pub controller: Text,
    pub component: Text,
    pub shard: Vec<Text>,
    pub build: Vec<Text>,
    pub run: Vec<Text>,
    /// For each of the fields above, what in the workload showed it.
    pub evidence: BTreeMap<&'static str, String>,
}

impl From<&Identity<'_>> for IdentityReport {
    fn from(identity: &Identity) -> Self {
        let values = |attribute| identity.values(attribute).to_vec();
        let matched = joined(identity.component.matcher.conditions(), ", ").to_string();
        let sources =
            identity.details.iter().map(|detail| (detail.attribute.field(), detail.source.to_string()));
        Self {
            controller: identity.controller.name.clone(),
            component: identity.component.name.clone(),
            shard: values(Attribute::Shard),
            build: values(Attribute::Build),
            run: values(Attribute::Run),
            evidence: sources.chain([("component", matched)]).collect(),
        }
    }
}

/// Documents differ only where they define controllers of their own.
fn identities(decision: &Decision) -> Vec<IdentityReport> {
    let mut distinct = Vec::new();
    for identity in decision.selection.identities.iter().flatten().map(IdentityReport::from) {
        if !distinct.contains(&identity) {
            distinct.push(identity);
        }
    }
    distinct
}
