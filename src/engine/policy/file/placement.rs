//! The parts of a rule that are written as in a Pod.

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;

use super::{Word, one_of};
use crate::engine::kubernetes::{EFFECTS, OPERATORS};
use crate::engine::yaml::{At, Entries};

pub const REQUIREMENT_OPERATORS: [&str; 6] = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"];
pub const WHEN_UNSATISFIABLE: [&str; 2] = ["DoNotSchedule", "ScheduleAnyway"];
pub const NODE_POLICIES: [&str; 2] = ["Honor", "Ignore"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LabelSelector {
    pub match_labels: Option<Entries>,
    pub match_expressions: Option<Vec<Requirement>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    pub key: Word,
    #[schemars(schema_with = "requirement_operator")]
    pub operator: Word,
    pub values: Option<Vec<Word>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Toleration {
    pub key: Option<Word>,
    #[schemars(default, schema_with = "toleration_operator")]
    pub operator: Option<Word>,
    pub value: Option<Word>,
    #[schemars(default, schema_with = "effect")]
    pub effect: Option<Word>,
    #[serde(rename = "tolerationSeconds")]
    pub seconds: Option<At<i64>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[expect(clippy::struct_field_names, reason = "they are Kubernetes' names")]
pub struct Affinity {
    pub node_affinity: Option<NodeAffinity>,
    pub pod_affinity: Option<PodAffinity>,
    pub pod_anti_affinity: Option<PodAffinity>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<At<Required>>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Option<Vec<Preference>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Required {
    pub node_selector_terms: Option<Vec<At<Term>>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Preference {
    /// From 1 to 100.
    pub weight: At<i64>,
    pub preference: At<Term>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Term {
    pub match_expressions: Option<Vec<Requirement>>,
    pub match_fields: Option<Vec<Requirement>>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PodAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<Vec<PodTerm>>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    pub preferred: Option<Vec<PodPreference>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PodPreference {
    /// From 1 to 100.
    pub weight: At<i64>,
    pub pod_affinity_term: PodTerm,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PodTerm {
    pub topology_key: Word,
    /// Absent: the Pod's siblings.
    pub label_selector: Option<LabelSelector>,
    pub match_label_keys: Option<Vec<Word>>,
    pub mismatch_label_keys: Option<Vec<Word>>,
    pub namespaces: Option<Vec<Word>>,
    pub namespace_selector: Option<LabelSelector>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Spread {
    pub topology_key: Word,
    pub max_skew: At<i64>,
    #[schemars(schema_with = "when_unsatisfiable")]
    pub when_unsatisfiable: Word,
    /// Absent: the Pod's siblings.
    pub label_selector: Option<LabelSelector>,
    pub match_label_keys: Option<Vec<Word>>,
    pub min_domains: Option<At<i64>>,
    #[schemars(default, schema_with = "node_policy")]
    pub node_affinity_policy: Option<Word>,
    #[schemars(default, schema_with = "node_policy")]
    pub node_taints_policy: Option<Word>,
}

fn requirement_operator(_: &mut SchemaGenerator) -> Schema {
    one_of(&REQUIREMENT_OPERATORS)
}

fn toleration_operator(_: &mut SchemaGenerator) -> Schema {
    one_of(&OPERATORS)
}

fn effect(_: &mut SchemaGenerator) -> Schema {
    one_of(&EFFECTS)
}

fn when_unsatisfiable(_: &mut SchemaGenerator) -> Schema {
    one_of(&WHEN_UNSATISFIABLE)
}

fn node_policy(_: &mut SchemaGenerator) -> Schema {
    one_of(&NODE_POLICIES)
}
