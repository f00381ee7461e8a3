//! A Karpenter NodePool, read as a node that does not exist yet. Karpenter picks such a node's
//! labels to suit the Pod, so the pool has requirements where a node has labels.

use k8s_openapi::api::core::v1::Taint;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Labels, Node, Operator, Required, Requirement, Resources};
use crate::engine::json::null_as_default;
use crate::engine::text::Text;

/// The label that holds the pool's name on each node that a pool makes.
pub const POOL_LABEL: &str = "karpenter.sh/nodepool";

const ZONE: &str = "topology.kubernetes.io/zone";
const REGION: &str = "topology.kubernetes.io/region";
const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
const ARCH: &str = "kubernetes.io/arch";
const OS: &str = "kubernetes.io/os";

/// The labels that every node has, with whatever value the pool's requirements leave open.
const ALWAYS_SET: [&str; 6] = [ZONE, REGION, INSTANCE_TYPE, ARCH, OS, "karpenter.sh/capacity-type"];
/// Prefixes of the labels that come with the instance type. A Pod may ask for such a label even if
/// the pool does not name it.
const OF_INSTANCE_TYPE: [&str; 6] = [
    "node.kubernetes.io/windows-build",
    "karpenter.k8s.aws/",
    "topology.k8s.aws/zone-id",
    "nvidia.com/gpu.present",
    "eks.amazonaws.com/instance-",
    "karpenter.azure.com/",
];
/// Other names of labels. Karpenter and its providers read the first of each pair as the second.
const ALIASES: [(&str, &str); 7] = [
    ("failure-domain.beta.kubernetes.io/zone", ZONE),
    ("failure-domain.beta.kubernetes.io/region", REGION),
    ("beta.kubernetes.io/instance-type", INSTANCE_TYPE),
    ("beta.kubernetes.io/arch", ARCH),
    ("beta.kubernetes.io/os", OS),
    ("topology.ebs.csi.aws.com/zone", ZONE),
    ("topology.disk.csi.azure.com/zone", ZONE),
];
/// The resources that every node has some of, so that a limit of zero on one allows no node at all.
const ON_EVERY_NODE: [&str; 5] = ["nodes", "cpu", "memory", "pods", "ephemeral-storage"];

/// The nodes that a pool can make.
#[derive(PartialEq)]
pub struct PoolOffer {
    requirements: Vec<Requirement>,
    /// Why the pool makes no node now.
    pub closed_by: Option<String>,
    /// What the pool's nodes leave of each resource that it limits.
    pub headroom: Resources,
}

impl PoolOffer {
    /// Whether the pool can make one node that meets all of `wanted`, and also matches a term of
    /// each of `affinities`.
    pub fn allows(&self, wanted: &[&Requirement], affinities: &[&Required]) -> bool {
        let Some((affinity, others)) = affinities.split_first() else {
            return wanted.iter().all(|requirement| self.has_value_for(&requirement.key, wanted));
        };
        // Karpenter does not schedule by `matchFields`.
        let mut terms = affinity.possible_terms().filter(|term| term.match_fields.is_empty());
        terms.any(|term| {
            let wanted: Vec<_> = wanted.iter().copied().chain(&term.match_expressions).collect();
            self.allows(&wanted, &[]) && self.allows(&wanted, others)
        })
    }

    /// Whether some value of the label `key`, or its absence, suits both the pool and `wanted`.
    fn has_value_for(&self, key: &str, wanted: &[&Requirement]) -> bool {
        let key = unaliased(key);
        let is_on_key = |requirement: &&Requirement| unaliased(&requirement.key) == key;
        let on_key: Vec<_> =
            self.requirements.iter().chain(wanted.iter().copied()).filter(is_on_key).collect();
        let suits = |value: Option<&str>| on_key.iter().all(|each| each.admits(value));
        let can_be_set = self.requirements.iter().any(|own| is_on_key(&own))
            || OF_INSTANCE_TYPE.iter().any(|start| key.starts_with(start));

        // Few values need trying: the listed ones, those next to a bound, and one unlike all
        // others.
        let listed = on_key.iter().flat_map(|each| each.values.iter());
        let bounds = listed.clone().filter_map(|value| value.parse::<i64>().ok());
        let beside = bounds.flat_map(|bound| [bound.saturating_sub(1), bound.saturating_add(1)]);
        let beside = beside.map(|number| Text::from(number.to_string()));
        let mut values = listed.cloned().chain(beside).chain([Text::new_static("*")]);
        suits(None) || (can_be_set && values.any(|value| suits(Some(&value))))
    }
}

fn unaliased(key: &str) -> &str {
    ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, meant)| meant)
}

/// A NodePool object, as a manifest or the API server has it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodePool {
    metadata: PoolMetadata,
    spec: PoolSpec,
    #[serde(deserialize_with = "null_as_default")]
    status: PoolStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PoolMetadata {
    name: Text,
    labels: Option<Labels>,
    deletion_timestamp: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolSpec {
    template: NodeTemplate,
    limits: Resources,
    replicas: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeTemplate {
    #[serde(deserialize_with = "null_as_default")]
    metadata: PoolMetadata,
    spec: NodeSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeSpec {
    requirements: Option<Vec<Requirement>>,
    taints: Option<Vec<Taint>>,
    node_class_ref: Option<NodeClassRef>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeClassRef {
    group: Text,
    kind: Text,
    name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolStatus {
    conditions: Vec<PoolCondition>,
    resources: Resources,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolCondition {
    r#type: Text,
    status: Text,
}

impl NodePool {
    fn closed_by(&self) -> Option<String> {
        let is_unready =
            |condition: &PoolCondition| condition.r#type == "Ready" && condition.status != "True";
        let reached = self.spec.limits.iter().find(|(name, limit)| {
            self.status.resources.get(name) >= *limit
                && (*limit > 0.0 || ON_EVERY_NODE.contains(&name.as_str()))
        });
        if self.metadata.deletion_timestamp.is_some() {
            Some("its deletion".into())
        } else if self.status.conditions.iter().any(is_unready) {
            Some("its Ready condition".into())
        } else if self.spec.replicas.is_some() {
            Some("its fixed number of replicas".into())
        } else {
            reached.map(|(name, _)| format!("its limit on {name}"))
        }
    }
}

impl From<NodePool> for Node {
    fn from(pool: NodePool) -> Self {
        let closed_by = pool.closed_by();
        let headroom = pool.spec.limits.less(&pool.status.resources);
        let (name, NodeTemplate { metadata, spec }) = (pool.metadata.name, pool.spec.template);
        let mut labels = metadata.labels.unwrap_or_default();
        labels.insert(POOL_LABEL.into(), name.clone());
        for stage in ["karpenter.sh/registered", "karpenter.sh/initialized"] {
            labels.insert(stage.into(), "true".into());
        }
        if let Some(NodeClassRef { group, kind, name }) = spec.node_class_ref {
            labels.insert(format!("{group}/{}", kind.to_lowercase()).into(), name);
        }
        let fixed = labels.into_iter().map(|(key, value)| Requirement::equals(key, value));
        let open = ALWAYS_SET.map(|key| Requirement::new(key.into(), Operator::Exists, []));
        let written = spec.requirements.into_iter().flatten().map(with_strict_bound);
        let requirements = fixed.chain(open).chain(written).collect();
        Self::to_come(
            name,
            spec.taints.unwrap_or_default(),
            PoolOffer { requirements, closed_by, headroom },
        )
    }
}

/// Rewrites `Gte` and `Lte`, which only Karpenter has, as Kubernetes' `Gt` and `Lt`.
fn with_strict_bound(requirement: Requirement) -> Requirement {
    let bound = requirement.values.first().and_then(|value| value.parse::<i64>().ok());
    let (operator, bound) = match (&requirement.operator, bound) {
        (Operator::Other(name), Some(bound)) if **name == *"Gte" => {
            (Operator::Gt, bound.saturating_sub(1))
        }
        (Operator::Other(name), Some(bound)) if **name == *"Lte" => {
            (Operator::Lt, bound.saturating_add(1))
        }
        _ => return requirement,
    };
    Requirement::new(requirement.key, operator, [bound.to_string().into()])
}
