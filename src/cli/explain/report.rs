//! One workload's explanation. This is `-o json`, so a field may be added but never changed.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value};

use super::nodes::Nodes;
use super::rules::RuleReport;
use super::values::ValueReport;
use crate::engine::placement::Decision;
use crate::engine::policy::{Fact, Identity};
use crate::engine::text::{Text, joined};
use crate::offline::manifests::Manifest;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub outcome: &'static str,
    pub reason: Option<String>,
    /// `None` if the namespace is not known.
    pub opted_in: Option<bool>,
    /// It is a Pod that has been admitted already.
    #[serde(skip)]
    pub exists: bool,
    pub node: Option<Text>,
    pub identities: Vec<IdentityReport>,
    pub rules: Vec<RuleReport>,
    pub values: Vec<ValueReport>,
    pub placement: Map<String, Value>,
    pub nodes: Option<Nodes>,
    pub warnings: Vec<String>,
}

impl Report {
    pub fn new(manifest: &Manifest, outcome: &'static str, reason: Option<String>) -> Self {
        let (kind, namespace) = (manifest.kind().to_owned(), manifest.namespace.clone());
        Self { kind, namespace, name: manifest.name(), outcome, reason, ..Self::default() }
    }

    pub fn is_refused(&self) -> bool {
        matches!(self.outcome, "denied" | "invalid")
    }
}

#[derive(PartialEq, Serialize)]
pub struct IdentityReport {
    pub controller: Text,
    pub component: Text,
    pub shard: Vec<Text>,
    pub build: Vec<Text>,
    pub run: Vec<Text>,
    /// By the name of the field that it bears out.
    pub evidence: BTreeMap<&'static str, String>,
}

impl From<&Identity<'_>> for IdentityReport {
    fn from(identity: &Identity) -> Self {
        let values = |fact| identity.found(fact).map(|it| it.values.clone()).unwrap_or_default();
        let matched = joined(identity.component.matcher.conditions(), ", ").to_string();
        let sources = identity.details.iter().map(|it| (it.fact.field(), it.source.to_string()));
        Self {
            controller: identity.controller.name.clone(),
            component: identity.component.name.clone(),
            shard: values(Fact::Shard),
            build: values(Fact::Build),
            run: values(Fact::Run),
            evidence: sources.chain([("component", matched)]).collect(),
        }
    }
}

/// Documents differ only where they define controllers of their own.
pub fn identities(decision: &Decision) -> Vec<IdentityReport> {
    let mut distinct = Vec::new();
    for identity in decision.selection.identities.iter().flatten().map(IdentityReport::from) {
        if !distinct.contains(&identity) {
            distinct.push(identity);
        }
    }
    distinct
}

/// The fields of a Pod's spec that rules can set, as far as they hold anything.
pub fn placement(mut spec: Value) -> Map<String, Value> {
    let is_empty = |value: &Value| match value {
        Value::Object(map) => map.is_empty(),
        Value::Array(list) => list.is_empty(),
        other => other.is_null(),
    };
    let fields = ["nodeSelector", "tolerations", "affinity", "schedulerName", "runtimeClassName"];
    let values = fields.iter().filter_map(|it| Some((it.to_string(), spec.get_mut(it)?.take())));
    values.filter(|(_, value)| !is_empty(value)).collect()
}
