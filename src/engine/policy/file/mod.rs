//! A policy as users write it. The doc comments on the fields here become the descriptions in the
//! JSON Schema, which editors show beside each key.
//!
//! Most types have the name of their checked counterpart, and are always used as `file::Name`.
//! k8s-openapi's types are not used, because they ignore unknown fields, so that `efect:` would
//! silently widen a toleration.

mod placement;

pub use placement::*;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer};

use crate::engine::yaml::{At, Entries, OneOrList, Scalar, ScalarOr, list_or_empty, map_or_empty};

pub type Word = At<Scalar>;
pub type Globs = At<ScalarOr<Vec<Word>>>;
pub type Selector = At<ScalarOr<Box<LabelSelector>>>;

pub const ON_CONFLICT: [&str; 3] = ["keep", "override", "deny"];
pub const MODES: [&str; 2] = ["enforce", "audit"];
pub const REPLACEABLE: [&str; 15] = [
    "nodeSelector",
    "tolerations",
    "affinity",
    "nodeAffinity",
    "podAffinity",
    "podAntiAffinity",
    "affinity.nodeAffinity",
    "affinity.podAffinity",
    "affinity.podAntiAffinity",
    "topologySpreadConstraints",
    "schedulerName",
    "runtimeClassName",
    "priorityClassName",
    "annotations",
    "remove",
];

/// Says where each controller, shard and build runs.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "podplacer policy")]
pub struct Policy {
    /// The format's version.
    #[schemars(extend("enum" = [1, "1"]))]
    pub version: Word,
    /// Your own controllers. They are tried before the built-in ones.
    pub controllers: Option<Vec<Controller>>,
    /// Layered top to bottom: the later rule wins.
    pub rules: Option<Vec<Rule>>,
    /// Which namespaces may tolerate a taint. All of them must hold.
    pub reservations: Option<Vec<Reservation>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Reservation {
    /// A DNS label, unique among this document's reservations.
    pub name: Word,
    /// A taint's key, or `key=value` to reserve one value only.
    pub taint: Word,
    /// A Pod may tolerate that key only with a value that one of these gives its namespace.
    pub allow: Option<Vec<AllowEntry>>,
    /// The namespaces that have not opted in, and whose workloads are meant to be refused.
    pub accept_refusals: Option<Globs>,
    /// An audited reservation only warns. Default: enforce.
    #[schemars(default, schema_with = "mode")]
    pub mode: Option<Word>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Allowance")]
pub struct AllowEntry {
    /// A pattern, which may use the namespace's variables. `*` also allows `Exists` and `nodeName`.
    pub value: Globs,
    /// The namespace's name. Absent: any.
    #[serde(default, deserialize_with = "even_if_null")]
    pub namespace: Option<Globs>,
    /// The namespace's labels: a LabelSelector, or a string as for `kubectl -l`.
    #[serde(default, deserialize_with = "even_if_null")]
    pub namespace_selector: Option<Selector>,
    /// The group that the request must come from. Absent: any.
    #[serde(default, deserialize_with = "even_if_null")]
    pub group: Option<Word>,
}

/// Deserializes an optional field, and fails on `null`. A condition that was left blank must not
/// pass for an absent condition, which lets everyone in.
fn even_if_null<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Rule {
    /// A DNS label, unique in this document.
    pub name: Word,
    /// The rule applies when all of these hold. Absent: always.
    pub r#match: Option<At<Box<Match>>>,
    /// The rule does not apply when all of these hold. Of a list, any one may.
    pub except: Option<At<OneOrList<Box<Match>>>>,
    /// As in a Pod.
    #[serde(default, deserialize_with = "map_or_empty")]
    pub node_selector: Option<Entries>,
    /// As in a Pod.
    #[serde(default, deserialize_with = "list_or_empty")]
    pub tolerations: Option<Vec<At<Toleration>>>,
    /// As in a Pod.
    #[serde(default, deserialize_with = "map_or_empty")]
    pub affinity: Option<Box<Affinity>>,
    /// As in a Pod.
    pub scheduler_name: Option<Word>,
    /// As in a Pod.
    pub runtime_class_name: Option<Word>,
    /// As in a Pod. The cluster's global default counts as unset.
    pub priority_class_name: Option<Word>,
    /// As in a Pod. One with no `labelSelector` spreads the Pod's siblings.
    #[serde(default, deserialize_with = "list_or_empty")]
    pub topology_spread_constraints: Option<Vec<At<Spread>>>,
    /// For the Pod.
    #[serde(default, deserialize_with = "map_or_empty")]
    pub annotations: Option<Entries>,
    /// The workload's own entries that go before anything is merged.
    #[serde(default, deserialize_with = "map_or_empty")]
    pub remove: Option<Box<Remove>>,
    /// A selector and tolerations from the cluster, which lie under the rule's own.
    #[serde(default, deserialize_with = "map_or_empty")]
    pub inherit_from: Option<InheritFrom>,
    /// Discards what earlier rules supplied for these fields.
    #[schemars(extend("items" = one_of(&REPLACEABLE)))]
    #[serde(default, deserialize_with = "list_or_empty")]
    pub replace: Option<Vec<Word>>,
    /// What happens when the workload says otherwise. Default: keep.
    #[schemars(default, schema_with = "on_conflict")]
    pub on_conflict: Option<Word>,
    /// An audit rule changes nothing, and warns of what it would change. Default: enforce.
    #[schemars(default, schema_with = "mode")]
    pub mode: Option<Word>,
    /// Leaves the workload alone, wherever this rule stands.
    pub skip: Option<bool>,
    /// False leaves a Job as it is, and places only its Pods.
    pub patch_jobs: Option<bool>,
    /// Holds this rule's tolerations to Shipwright's restrictions.
    pub strict_tolerations: Option<bool>,
}

/// A pattern is a glob, or a list of which any may hold.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Match {
    /// The controller that the workload belongs to.
    pub controller: Option<Globs>,
    /// The part of that controller.
    pub component: Option<Globs>,
    /// The controller's shard.
    pub shard: Option<Globs>,
    /// The build, pipeline or repository.
    pub build: Option<Globs>,
    /// The single run of a build.
    pub run: Option<Globs>,
    /// The namespace's name.
    pub namespace: Option<Globs>,
    /// The Pod's service account.
    pub service_account: Option<Globs>,
    /// The name of any container or init container.
    pub container: Option<Globs>,
    /// The image of any container or init container.
    pub image: Option<Globs>,
    /// A resource that the Pod or any container requests or limits.
    pub resource: Option<Globs>,
    /// The OS that the workload declares.
    pub os: Option<Globs>,
    /// The Pod's labels: a LabelSelector, or a string as for `kubectl -l`.
    pub pod_selector: Option<Selector>,
    /// The namespace's labels: a LabelSelector, or a string as for `kubectl -l`.
    pub namespace_selector: Option<Selector>,
    /// The Pod's name, or else its `generateName`.
    pub name: Option<Globs>,
    /// The Pod's annotations: a pattern for each key.
    pub annotations: Option<Entries<Globs>>,
    /// The workload's own node selector, as if it were labels.
    pub node_selector: Option<Selector>,
    /// Whether its own selector or required affinity names anything but OS and architecture.
    pub selects_nodes: Option<bool>,
    /// Its own priority class, and not the cluster's default.
    pub priority_class_name: Option<Globs>,
    /// Whether it uses the node's network.
    pub host_network: Option<bool>,
    /// Any one link of the owner chain.
    pub owner: Option<At<Box<Owner>>>,
    /// A CEL expression over `object`, the Pod, and `namespaceObject`. It is evaluated last.
    pub expression: Option<Word>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Owner {
    pub kind: Option<Globs>,
    pub name: Option<Globs>,
    /// Sees the labels of Jobs and ReplicaSets only.
    pub selector: Option<Selector>,
}

/// Patterns of keys.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Remove {
    pub node_selector: Option<Globs>,
    /// The pattern `""` removes only the tolerations that have no key.
    pub tolerations: Option<Globs>,
    /// Patterns of `topologyKey`.
    pub topology_spread_constraints: Option<Globs>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct InheritFrom {
    /// The `namespace/name` of a Deployment, whose pod template is followed as it changes.
    pub deployment: Option<Word>,
    /// Whether to take that Deployment's node affinity too. Unset, a required one gives a warning.
    pub affinity: Option<At<bool>>,
    /// Reads the namespace's annotations for PodNodeSelector and PodTolerationRestriction.
    pub namespace_annotations: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Controller {
    /// Shadows a built-in controller of the same name.
    pub name: Word,
    /// The first that matches wins. A name may repeat.
    pub components: Vec<Component>,
    /// Where the shard is read: the first source that is not empty wins.
    pub shard: Option<Vec<At<ValueSource>>>,
    /// Where the build is read.
    pub build: Option<Vec<At<ValueSource>>>,
    /// Where the run is read.
    pub run: Option<Vec<At<ValueSource>>>,
    /// False for a controller that replaces a Job which differs from the one it made.
    pub patch_jobs: Option<bool>,
    /// The default for rules that name this controller.
    pub strict_tolerations: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Component {
    pub name: Word,
    /// May use neither identity nor fields that need a cluster.
    pub r#match: At<Box<Match>>,
}

/// One of `label`, `annotation`, `env` and `flag`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ValueSource {
    pub label: Option<Word>,
    pub annotation: Option<Word>,
    pub env: Option<Word>,
    /// Reads `--x=v` and `--x v` in a container's command or arguments.
    pub flag: Option<Word>,
    /// Reads the flag's value as a label selector, and takes what it requires of this key (a glob).
    pub key: Option<Word>,
}

/// The schema of a field that takes one of `words`. Editors then offer the usual spellings, and
/// accept any letter case as podplacer does.
fn one_of(words: &[&str]) -> Schema {
    let either_case = |c: char| format!("[{}{}]", c.to_ascii_lowercase(), c.to_ascii_uppercase());
    let spellings: Vec<String> =
        words.iter().map(|word| word.chars().map(either_case).collect()).collect();
    let pattern = format!("^({})?$", spellings.join("|"));
    json_schema!({"anyOf": [{"enum": words}, {"type": ["string", "null"], "pattern": pattern}]})
}

fn on_conflict(_: &mut SchemaGenerator) -> Schema {
    one_of(&ON_CONFLICT)
}

fn mode(_: &mut SchemaGenerator) -> Schema {
    one_of(&MODES)
}
