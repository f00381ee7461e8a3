//! One workload's explanation. This is `-o json`, so a field may be added but never changed.

mod dry_run;
mod nodes;
mod rules;
mod values;

use std::collections::BTreeMap;

pub use dry_run::DryRun;
pub use nodes::{Prospect, SiftedNodes, SiftedPool};
pub use rules::{RuleReport, shortlist};
use serde::Serialize;
use serde_json::{Map, Value};
pub use values::{ValueReport, ValueStatus};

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
    /// Whether the workload's namespace has opted in. `None` if the namespace is not known.
    pub opted_in: Option<bool>,
    /// Whether the workload is a Pod that has been admitted already.
    #[serde(skip)]
    pub exists: bool,
    /// Whether a reservation refuses the workload.
    #[serde(skip)]
    pub is_reserved: bool,
    pub node: Option<Text>,
    /// The Pod's owner chain. `None` unless a controller makes the Pod from a template.
    pub owners: Option<Owners>,
    pub identities: Vec<IdentityReport>,
    pub rules: Vec<RuleReport>,
    pub values: Vec<ValueReport>,
    pub placement: Map<String, Value>,
    /// The nodes that do and do not fit the placed Pod, whether or not the namespace has opted in.
    pub nodes: Option<SiftedNodes>,
    /// Why no node fits the Pod as it will be.
    #[serde(skip)]
    pub stranded_by: Option<String>,
    /// Whether the Pod would get a node. `None` if the nodes are not known.
    pub schedulable: Option<bool>,
    pub warnings: Vec<String>,
    /// What a dry run could not show. It is empty if the explanation was made from the policy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unseen: Vec<String>,
}

/// The object that is explained.
#[derive(Serialize)]
pub struct Title {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    /// The path of the pod template within the object.
    pub template: Option<String>,
    /// Whether the object's kind is Kubernetes' own. Everyone knows such a kind's template and
    /// owners, so the text leaves them out.
    #[serde(skip)]
    pub is_built_in: bool,
}

#[derive(Clone, Serialize)]
pub struct Owners {
    /// The owners as `Kind/name`, from the Pod's own owner to the last that rules can see.
    pub chain: Vec<String>,
    #[serde(rename = "guessed")]
    pub is_guess: bool,
}

/// What an explanation needs to know beyond the decision.
pub struct Surroundings<'a> {
    pub opt_in: OptIn,
    /// The nodes and NodePools. `None` if they are not known.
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
            unseen: vec![],
        }
    }

    /// Explains `decision`, which must have been made with a trace. `job` says what becomes of the
    /// Pod's Job, if the Pod has one.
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
        // The decision compares the result with the template, but the reader compares it with the
        // running Pod.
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

    /// Fills `placement` from the placed Pod's `spec`. It takes the fields that rules can set,
    /// unless they are empty, and adds the annotations that a rule has touched.
    pub fn show_placement(&mut self, mut spec: Value) {
        let is_empty = |value: &Value| match value {
            Value::Object(map) => map.is_empty(),
            Value::Array(list) => list.is_empty(),
            other => other.is_null(),
        };
        let values = FIELD_NAMES
            .iter()
            .filter_map(|field| Some((field.to_string(), spec.get_mut(field)?.take())));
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
    /// For each field of the identity, by name, the part of the workload that gave its value.
    pub evidence: BTreeMap<&'static str, String>,
}

impl From<&Identity<'_>> for IdentityReport {
    fn from(identity: &Identity) -> Self {
        let values = |attribute| identity.values(attribute).to_vec();
        let matched = joined(identity.component.matcher.conditions(), ", ").to_string();
        let sources = identity
            .details
            .iter()
            .map(|detail| (detail.attribute.field(), detail.source.to_string()));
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

/// The distinct identities that the policy's documents see in the workload. There are several only
/// if a document defines controllers of its own.
fn identities(decision: &Decision) -> Vec<IdentityReport> {
    let mut distinct = Vec::new();
    for identity in decision.selection.identities.iter().flatten().map(IdentityReport::from) {
        if !distinct.contains(&identity) {
            distinct.push(identity);
        }
    }
    distinct
}
