//! What became of each Pod. These types are `-o json`, so a field may be added but never changed.

use std::fmt::{self, Display};
use std::ops::Not;

use serde::{Serialize, Serializer};

use super::occupancy::Crowding;
use crate::engine::analysis::drift::{Difference, Volume};
use crate::engine::kubernetes::PoolName;
use crate::engine::text::{Text, joined};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Eviction {
    pub dry_run: bool,
    pub stopped: Option<Stop>,
    pub moved: Vec<Moved>,
    pub left: Vec<Left>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct PodName {
    pub namespace: Text,
    pub name: Text,
}

#[derive(Serialize)]
pub struct Moved {
    #[serde(flatten)]
    pub pod: PodName,
    pub node: Option<Text>,
    /// The new Pod. `None` in a dry run, and if the owner has been scaled down or deleted since.
    pub replacement: Option<Replacement>,
    /// In a dry run, the NodePool that would have to make a node for the new Pod.
    #[serde(rename = "nodePool", skip_serializing_if = "Option::is_none")]
    pub node_pool: Option<PoolName>,
    /// In a dry run, whether only `--expect-scale-up` lets the Pod go.
    #[serde(rename = "needsScaleUp", skip_serializing_if = "Not::not")]
    pub needs_scale_up: bool,
    /// The volumes that are deleted with the Pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost: Vec<String>,
}

#[derive(Serialize)]
pub struct Replacement {
    pub name: Text,
    pub node: Text,
}

#[derive(Serialize)]
pub struct Left {
    #[serde(flatten)]
    pub pod: PodName,
    /// Whether the Pod was evicted. If so, its replacement is what is left unready or misplaced.
    pub evicted: bool,
    pub reason: Reason,
    /// In a dry run, whether a real one would wait for the reason to pass, and then move the Pod.
    #[serde(rename = "wouldWait", skip_serializing_if = "Not::not")]
    pub would_wait: bool,
}

impl Left {
    pub(super) fn untouched(pod: PodName, reason: Reason) -> Self {
        Self { pod, evicted: false, reason, would_wait: false }
    }
}

/// Why no more Pods are evicted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, thiserror::Error)]
#[serde(rename_all = "camelCase")]
pub enum Stop {
    #[error("a replacement was not placed")]
    Misplaced,
    #[error("a replacement was not ready in time")]
    TimedOut,
    #[error("it was interrupted")]
    Interrupted,
    #[error("a call to the API server failed")]
    Failed,
}

/// A flag by which the user accepts what a reason warns of.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Waiver {
    #[error("--delete-emptydir-data")]
    DataLoss,
    #[error("--allow-downtime")]
    Downtime,
    #[error("--ignore-opt-outs")]
    OptOuts,
    #[error("--expect-scale-up")]
    ScaleUp,
}

/// Why a Pod is not moved, or not yet.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Reason {
    #[error("{0} (to move it anyway: {1})")]
    Unless(Box<Reason>, Waiver),
    #[error("{}", joined(.0, "; "))]
    Several(Vec<Reason>),

    #[error("its node still fits")]
    NodeFits,
    #[error("no Deployment, ReplicaSet or StatefulSet would make it again")]
    NoSet,
    #[error("it waits at a scheduling gate")]
    Gated,
    #[error("its owner is being scaled down")]
    ScalingDown,
    #[error("its Deployment is paused")]
    Paused,
    #[error("its owner has not finished a rollout")]
    RollingOut,
    #[error("a new Pod would be refused: {0}")]
    NewPodRefused(String),
    #[error("a new Pod {0}. Is podplacer running, and with this policy?")]
    NewPodMisplaced(Misplacement),
    #[error("a new Pod would get a nodeName, and so would not be placed")]
    NewPodPinned,
    #[error("a new Pod would differ from it, and could come back to its node")]
    NewPodReturns,
    #[error("another mutator still gives a new Pod {}", joined(.0, ", "))]
    NewPodMutated(Vec<String>),
    #[error(
        "its Deployment has strategy Recreate, so old and new Pods must not overlap. To move it: {0}"
    )]
    NeedsRestart(String),
    #[error(
        "its Deployment has strategy Recreate, so old and new Pods must not overlap. Nor is a restart safe: {0}"
    )]
    MustNotOverlap(Box<Reason>),
    #[error("it has {0}")]
    OptedOut(String),
    #[error("the data in its {} would be lost", joined(.0, " and "))]
    Scratch(Vec<String>),
    #[error("it is its owner's only ready replica")]
    OnlyReadyReplica { has_siblings: bool },
    #[error("its ResourceClaim {claim} stays on its node while {user} uses it")]
    DeviceShared { claim: Text, user: Text },
    #[error("{0}")]
    Crowded(Crowding),
    #[error("the other Pods on the nodes are not known: {0}")]
    OccupancyUnknown(String),
    #[error("no node fits a new Pod")]
    NoNode,
    #[error("no node fits both a new Pod and its {}", joined(.0, " and "))]
    NoNodeForVolumes(Vec<String>),
    #[error("its volumes are not known: {0}")]
    VolumesUnknown(String),
    #[error("its claim {0} is gone, or goes with it")]
    ClaimGoing(Text),
    #[error("its claim {claim} serves one node at a time, and {user} uses it too")]
    ClaimShared { claim: Text, user: Text },
    #[error("it can write to hostPath {0}, and the data there would stay behind")]
    HostPath(Text),
    #[error("its eviction is refused: {0}")]
    Refused(String),
    #[error("the run stopped before its turn")]
    NotTried,

    #[error("its owner has only just been edited")]
    Unsettled,
    #[error(
        "only {ready} of its owner's {wanted} Pods are ready, so --max-unavailable allows no more to go"
    )]
    Unavailable { ready: usize, wanted: usize },
    #[error("its StatefulSet would not make it again until {0} is ready")]
    Ordered(Text),
    #[error("{0} is placed as a new Pod would be, and is unschedulable")]
    PoolFull(PodName),
    #[error("other replacements may take the last room")]
    RoomUnsettled,
    #[error("no node has come yet for the first Pod that needs one")]
    AwaitsNode,
    #[error("its eviction is blocked: {0}")]
    Blocked(String),
    #[error("it changed just as it was to be evicted")]
    Changed,
    #[error("its eviction was not confirmed: {0}")]
    Unconfirmed(String),

    #[error("it has no replacement yet")]
    NoReplacement,
    #[error("its replacement {0} has no node yet")]
    ReplacementPending(Text),
    #[error("its replacement {0} is not ready yet")]
    ReplacementUnready(Text),
    #[error("its replacement {0} {1}")]
    ReplacementMisplaced(Text, Misplacement),
    #[error("its replacement is not known: {0}")]
    ReplacementUnknown(String),
    #[error("a rollout has begun since, and is not finished")]
    RolloutUnfinished,
    #[error("a rollout has replaced it, whose Pods were not checked. Run drift again")]
    RolledOut,
}

impl Reason {
    pub(super) fn no_node(volumes: &[Volume]) -> Self {
        match volumes {
            [] => Self::NoNode,
            _ => Self::NoNodeForVolumes(volumes.iter().map(Volume::to_string).collect()),
        }
    }

    /// Whether the reason may end by itself, so that a Pod which has not been evicted should wait.
    pub(super) fn may_pass(&self) -> bool {
        match self {
            Self::Unless(reason, _) => reason.may_pass(),
            Self::Several(reasons) => reasons.iter().all(Self::may_pass),
            Self::OnlyReadyReplica { has_siblings } => *has_siblings,
            Self::Unsettled
            | Self::Unavailable { .. }
            | Self::Ordered(_)
            | Self::PoolFull(_)
            | Self::RoomUnsettled
            | Self::AwaitsNode
            | Self::Blocked(_)
            | Self::Changed
            | Self::Unconfirmed(_) => true,
            _ => false,
        }
    }
}

/// How a new Pod differs from what the policy asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Misplacement(pub(super) Box<Difference>);

impl Display for Misplacement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Difference { add, remove, denial, .. } = &*self.0;
        f.write_str("is not placed as the policy says: ")?;
        match denial {
            Some(denial) => f.write_str(denial),
            None if add.is_empty() => write!(f, "it has {}", joined(remove, ", ")),
            None => write!(f, "it lacks {}", joined(add, ", ")),
        }
    }
}

impl Display for PodName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
