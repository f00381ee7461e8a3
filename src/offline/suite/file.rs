//! A test file as it is written. Unknown keys are errors, because a mistyped expectation would pass
//! for ever.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::engine::json::null_as_default;
use crate::engine::policy::file::{NodeAffinity, PodAffinity, Spread, Toleration};
use crate::engine::yaml::{At, Scalar, ScalarOr};

/// A reference to objects, or an object written in place.
pub type Objects = At<ScalarOr<Value>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestFile {
    pub version: At<Scalar>,
    pub policy: At<ScalarOr<Vec<Scalar>>>,
    pub manifests: Option<Vec<Objects>>,
    pub tests: Option<Vec<TestCase>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TestCase {
    pub name: At<Scalar>,
    pub workload: Objects,
    pub template: Option<At<Scalar>>,
    pub expect: Expect,
}

/// What a test expects of its workload. A field that is absent is not checked.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Expect {
    #[serde(deserialize_with = "written")]
    pub outcome: Option<At<Scalar>>,
    #[serde(deserialize_with = "written")]
    pub schedulable: Option<At<bool>>,
    #[serde(deserialize_with = "even_if_null")]
    pub rules: Option<Vec<String>>,
    #[serde(deserialize_with = "even_if_null")]
    pub node_selector: Option<BTreeMap<String, String>>,
    #[serde(deserialize_with = "even_if_null")]
    pub tolerations: Option<Vec<At<Toleration>>>,
    #[serde(deserialize_with = "even_if_null")]
    pub affinity: Option<ExpectedAffinity>,
    #[serde(deserialize_with = "even_if_null")]
    pub scheduler_name: Option<String>,
    #[serde(deserialize_with = "even_if_null")]
    pub runtime_class_name: Option<String>,
    #[serde(deserialize_with = "even_if_null")]
    pub priority_class_name: Option<String>,
    #[serde(deserialize_with = "even_if_null")]
    pub topology_spread_constraints: Option<Vec<At<Spread>>>,
    #[serde(deserialize_with = "even_if_null")]
    pub annotations: Option<BTreeMap<String, String>>,
}

/// The `affinity` that a test expects. Node affinity is always checked, and Pod affinity and
/// anti-affinity only where they are written.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[expect(clippy::struct_field_names, reason = "they are Kubernetes' names")]
pub struct ExpectedAffinity {
    pub node_affinity: Option<NodeAffinity>,
    #[serde(deserialize_with = "even_if_null")]
    pub pod_affinity: Option<PodAffinity>,
    #[serde(deserialize_with = "even_if_null")]
    pub pod_anti_affinity: Option<PodAffinity>,
}

/// Reads a field that is written but left empty as `Some`, so that the test expects nothing to be
/// there.
fn even_if_null<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    null_as_default(deserializer).map(Some)
}

fn written<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(input).map(Some)
}
