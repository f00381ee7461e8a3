//! Where a Pod goes in relation to other Pods: spread constraints, and Pod affinity.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Labels, Operator, Requirement, Selector};
use crate::engine::json::{Unknown, is_default, null_as_default};
use crate::engine::text::{Text, joined};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LabelSelector {
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "is_default")]
    pub match_labels: Labels,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "is_default")]
    pub match_expressions: Vec<Requirement>,
}

impl From<LabelSelector> for Selector {
    fn from(LabelSelector { match_labels, match_expressions }: LabelSelector) -> Self {
        let labels = match_labels.into_iter().map(|(key, value)| Requirement::equals(key, value));
        Self(labels.chain(match_expressions).collect())
    }
}

/// The other Pods that a constraint or a term counts, and the node label by which it groups them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Peers {
    #[serde(deserialize_with = "null_as_default")]
    pub topology_key: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub label_selector: Option<LabelSelector>,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "is_default")]
    pub match_label_keys: Vec<Text>,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "is_default")]
    pub mismatch_label_keys: Vec<Text>,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "is_default")]
    pub namespaces: Vec<Text>,
    #[serde(skip_serializing_if = "is_default")]
    pub namespace_selector: Option<LabelSelector>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// An entry of a Pod's `topologySpreadConstraints`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spread {
    #[serde(deserialize_with = "null_as_default")]
    pub max_skew: i64,
    #[serde(deserialize_with = "null_as_default")]
    pub when_unsatisfiable: Text,
    #[serde(skip_serializing_if = "is_default")]
    pub min_domains: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub node_affinity_policy: Option<Text>,
    #[serde(skip_serializing_if = "is_default")]
    pub node_taints_policy: Option<Text>,
    /// Whether `node_taints_policy` is podplacer's default for a rule, which nobody wrote.
    #[serde(skip)]
    pub taints_policy_is_implied: Remark,
    #[serde(flatten)]
    pub peers: Peers,
}

/// An entry of one of the four lists of Pod affinity.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(untagged)]
pub enum PodTerm {
    Preferred {
        weight: i64,
        #[serde(rename = "podAffinityTerm")]
        peers: Peers,
        #[serde(flatten)]
        unknown: Unknown,
    },
    Required(Peers),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum TermList {
    Required,
    Preferred,
    AntiRequired,
    AntiPreferred,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodTerms(pub(super) [Vec<Arc<PodTerm>>; 4]);

impl TermList {
    pub const ALL: [Self; 4] =
        [Self::Required, Self::Preferred, Self::AntiRequired, Self::AntiPreferred];

    pub fn is_anti(self) -> bool {
        matches!(self, Self::AntiRequired | Self::AntiPreferred)
    }

    pub fn is_required(self) -> bool {
        matches!(self, Self::Required | Self::AntiRequired)
    }
}

impl Peers {
    pub fn has_label_keys(&self) -> bool {
        !self.match_label_keys.is_empty() || !self.mismatch_label_keys.is_empty()
    }
}

impl PodTerms {
    pub fn has_affinity(&self) -> bool {
        !self[TermList::Required].is_empty() || !self[TermList::Preferred].is_empty()
    }

    pub fn has_anti_affinity(&self) -> bool {
        !self[TermList::AntiRequired].is_empty() || !self[TermList::AntiPreferred].is_empty()
    }
}

impl Index<TermList> for PodTerms {
    type Output = Vec<Arc<PodTerm>>;

    fn index(&self, list: TermList) -> &Self::Output {
        &self.0[list as usize]
    }
}

impl IndexMut<TermList> for PodTerms {
    fn index_mut(&mut self, list: TermList) -> &mut Self::Output {
        &mut self.0[list as usize]
    }
}

/// A spread constraint or a Pod affinity term.
pub trait HasPeers: Clone {
    fn peers(&self) -> &Peers;
    fn peers_mut(&mut self) -> &mut Peers;

    /// The constraint or term as it was sent to the API server. After admission, Kubernetes adds
    /// the Pod's own values of `matchLabelKeys` and `mismatchLabelKeys` to the selector, and this
    /// takes them out again.
    fn unmerged(self: &Arc<Self>) -> Arc<Self> {
        let Peers { match_label_keys, mismatch_label_keys, .. } = self.peers();
        let mut sent = Arc::clone(self);
        if self.peers().has_label_keys() {
            let equal = match_label_keys.iter().map(|key| (key, &Operator::In));
            let merged: HashSet<_> = equal
                .chain(mismatch_label_keys.iter().map(|key| (key, &Operator::NotIn)))
                .collect();
            if let Some(selector) = &mut Arc::make_mut(&mut sent).peers_mut().label_selector {
                selector.match_expressions.retain(|requirement| {
                    !merged.contains(&(&requirement.key, &requirement.operator))
                });
            }
        }
        sent
    }
}

impl PodTerm {
    /// The term as Kubernetes 1.30 stores it, without `matchLabelKeys` and `mismatchLabelKeys`.
    /// `None` if the term has neither.
    pub fn without_label_keys(&self) -> Option<Self> {
        self.peers().has_label_keys().then(|| {
            let mut stored = self.clone();
            stored.peers_mut().match_label_keys.clear();
            stored.peers_mut().mismatch_label_keys.clear();
            stored
        })
    }
}

impl HasPeers for Spread {
    fn peers(&self) -> &Peers {
        &self.peers
    }

    fn peers_mut(&mut self) -> &mut Peers {
        &mut self.peers
    }
}

impl HasPeers for PodTerm {
    fn peers(&self) -> &Peers {
        let (Self::Preferred { peers, .. } | Self::Required(peers)) = self;
        peers
    }

    fn peers_mut(&mut self) -> &mut Peers {
        let (Self::Preferred { peers, .. } | Self::Required(peers)) = self;
        peers
    }
}

impl LabelSelector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.match_labels.iter().all(|(key, value)| labels.get(key) == Some(value))
            && self.match_expressions.iter().all(|requirement| requirement.matches(labels))
    }
}

impl From<Selector> for LabelSelector {
    fn from(selector: Selector) -> Self {
        Self { match_labels: Labels::new(), match_expressions: selector.0.to_vec() }
    }
}

impl Display for LabelSelector {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let labels = self.match_labels.iter().map(|(key, value)| format!("{key}={value}"));
        write!(
            f,
            "{{{}}}",
            joined(labels.chain(self.match_expressions.iter().map(ToString::to_string)), ",")
        )
    }
}

impl Display for Peers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.label_selector {
            Some(selector) => write!(f, "by {} of Pods {selector}", self.topology_key)?,
            None => write!(f, "by {}", self.topology_key)?,
        }
        let lists = [
            ("with the same", &self.match_label_keys),
            ("with another", &self.mismatch_label_keys),
            ("in", &self.namespaces),
        ];
        for (words, names) in lists.iter().filter(|(_, names)| !names.is_empty()) {
            write!(f, " {words} {}", joined(*names, ","))?;
        }
        self.namespace_selector
            .iter()
            .try_for_each(|selector| write!(f, " in namespaces {selector}"))
    }
}

impl Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} (maxSkew {}, {}", self.peers, self.max_skew, self.when_unsatisfiable)?;
        self.min_domains.iter().try_for_each(|domains| write!(f, ", minDomains {domains}"))?;
        self.node_affinity_policy
            .iter()
            .try_for_each(|policy| write!(f, ", nodeAffinityPolicy {policy}"))?;
        self.node_taints_policy
            .iter()
            .try_for_each(|policy| write!(f, ", nodeTaintsPolicy {policy}"))?;
        f.write_str(")")
    }
}

impl Display for PodTerm {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Preferred { weight, peers, .. } => write!(f, "{peers} (weight {weight})"),
            Self::Required(peers) => peers.fmt(f),
        }
    }
}

impl Spread {
    /// The constraint as its author wrote it, without a `nodeTaintsPolicy` that is only implied.
    pub fn as_written(self: &Arc<Self>) -> Arc<Self> {
        let mut written = Arc::clone(self);
        if self.taints_policy_is_implied.0 {
            Arc::make_mut(&mut written).node_taints_policy = None;
        }
        written
    }
}

/// A flag that says where a value came from. It is no part of the value, so all remarks are equal.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Remark(pub bool);

impl PartialEq for Remark {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::hash::Hash for Remark {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}
