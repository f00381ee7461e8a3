//! Whether a placement admits a node. Capacity, pod affinity and volumes are the scheduler's.

use std::fmt::{self, Display};

use k8s_openapi::api::core::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::Deserialize;

use super::{Required, Scheduling};
use crate::engine::kubernetes::{Labels, labels_from_api};
use crate::engine::text::Text;

#[derive(Deserialize)]
#[serde(from = "StoredNode")]
pub struct Node {
    pub name: Text,
    pub labels: Labels,
    taints: Vec<api::Taint>,
}

/// A Node object without its status, which is most of it.
#[derive(Deserialize)]
struct StoredNode {
    metadata: ObjectMeta,
    spec: Option<api::NodeSpec>,
}

impl From<StoredNode> for Node {
    fn from(node: StoredNode) -> Self {
        const CORDONED: &str = "node.kubernetes.io/unschedulable";
        let spec = node.spec.unwrap_or_default();
        let mut taints = spec.taints.unwrap_or_default();
        taints.retain(|taint| taint.effect != "PreferNoSchedule");
        if spec.unschedulable == Some(true) && taints.iter().all(|taint| taint.key != CORDONED) {
            let (key, effect) = (CORDONED.into(), "NoSchedule".into());
            taints.push(api::Taint { key, effect, ..api::Taint::default() });
        }
        let name = node.metadata.name.unwrap_or_default().into();
        Self { name, labels: labels_from_api(node.metadata.labels), taints }
    }
}

/// What keeps a Pod off a node.
#[derive(Clone, Debug, PartialEq)]
pub enum Misfit<'a> {
    Selector(&'a Text, &'a Text),
    Affinity(&'a Required),
    Taint(&'a api::Taint),
}

impl Node {
    /// There are none if a new Pod with this placement may be put here.
    pub fn misfits<'a>(&'a self, pod: &'a Scheduling) -> impl Iterator<Item = Misfit<'a>> {
        let unmet = pod.node_selector.iter().filter(|(key, it)| self.labels.get(*key) != Some(it));
        let unmatched = pod.required.iter().filter(|it| !it.matches(&self.name, &self.labels));
        let untolerated = self.taints.iter().filter(|taint| {
            let value = taint.value.as_deref().unwrap_or_default();
            !pod.tolerations.iter().any(|it| it.tolerates(&taint.key, value, &taint.effect))
        });
        unmet
            .map(|(key, value)| Misfit::Selector(key, value))
            .chain(unmatched.map(|required| Misfit::Affinity(required)))
            .chain(untolerated.map(Misfit::Taint))
    }

    /// Orders nodes by how far they are from admitting `pod`. One that is selected but tainted is
    /// most likely the one that was meant.
    pub fn distance(&self, pod: &Scheduling) -> (usize, usize) {
        let by_label = self.misfits(pod).filter(|it| !matches!(it, Misfit::Taint(_))).count();
        (by_label, self.misfits(pod).count())
    }

    /// The values of its taints with this key, as far as they keep Pods off.
    pub fn values_of_taint(&self, key: &str) -> impl Iterator<Item = &str> {
        let taints = self.taints.iter().filter(move |taint| taint.key == key);
        taints.map(|taint| taint.value.as_deref().unwrap_or_default())
    }

    pub fn fits(&self, pod: &Scheduling) -> bool {
        self.misfits(pod).next().is_none()
    }
}

impl Display for Misfit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Selector(key, value) => write!(f, "nodeSelector {key}={value}"),
            Self::Affinity(required) => write!(f, "required affinity {required}"),
            Self::Taint(api::Taint { key, value, effect, .. }) => match value.as_deref() {
                None | Some("") => write!(f, "taint {key}:{effect}"),
                Some(value) => write!(f, "taint {key}={value}:{effect}"),
            },
        }
    }
}
