//! The workload that a Pod belongs to, and how to make it replace the Pod. A Pod's own placement
//! cannot be edited, so only a new Pod ends drift.

use serde::Serialize;

use crate::engine::kubernetes::{OwnerRef, Syntax, Workload};
use crate::engine::text::{Text, joined};

/// The last known link of a Pod's owner chain, such as its Deployment.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct TopOwner {
    pub kind: Text,
    pub name: Text,
    #[serde(skip)]
    pub remedy: Remedy,
}

impl TopOwner {
    /// The owner at `top`, the last known link of the Pod's owner chain. A Pod without one stands
    /// for itself.
    pub fn of(pod: &Workload, top: Option<&OwnerRef>) -> Self {
        let remedy = Remedy::of(OwnerRef::principal(&pod.owners), top);
        match top {
            Some(top) => Self { kind: top.kind.clone(), name: top.name.clone(), remedy },
            None => Self { kind: Text::new_static("Pod"), name: pod.name.clone(), remedy },
        }
    }
}

/// How a user gets a new Pod in place of a drifted one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    Restart,
    /// Deleting the Pod is enough, since its owner makes another.
    Delete,
    /// A Job would start the work again, and count that as a failure.
    WaitForJob,
    /// The Pod's owner is of a kind that podplacer does not know, and may count the work as failed.
    AskTheOwner,
    /// The Pod has no owner, so nothing would make it again.
    ByHand,
}

impl Remedy {
    /// Chooses the remedy by the first and the last link of a Pod's owner chain.
    pub fn of(direct: Option<&OwnerRef>, top: Option<&OwnerRef>) -> Self {
        let Some((direct, top)) = direct.zip(top) else { return Self::ByHand };
        // Kubernetes does not check the name in an owner reference, and this one goes to a shell.
        let restartable = top.api_version == "apps/v1"
            && matches!(&*top.kind, "Deployment" | "StatefulSet")
            && Syntax::DnsSubdomain.allows(&top.name);
        match &*direct.kind {
            _ if restartable => Self::Restart,
            "ReplicaSet" | "ReplicationController" => Self::Delete,
            _ if direct.is_job() => Self::WaitForJob,
            _ => Self::AskTheOwner,
        }
    }

    /// The command that replaces `pods`. `None` if the only way is to delete a Pod whose work would be lost.
    pub fn command(self, kubectl: &str, owner: &TopOwner, pods: &[&Text]) -> Option<String> {
        match self {
            Self::Restart => Some(format!(
                "{kubectl} rollout restart {}/{}",
                owner.kind.to_lowercase(),
                owner.name
            )),
            Self::Delete => Some(format!("{kubectl} delete pod {}", joined(pods, " "))),
            Self::WaitForJob | Self::AskTheOwner | Self::ByHand => None,
        }
    }

    /// What to know about the command, or why there is none.
    pub fn caveat(self) -> Option<&'static str> {
        match self {
            Self::Restart | Self::Delete => None,
            Self::AskTheOwner => {
                Some("delete it only if its owner is known to make another, and to lose no work")
            }
            Self::WaitForJob => Some("deleting a Job's Pod loses its work, so let the Job finish"),
            Self::ByHand => Some("it has no owner, so create it again from its manifest"),
        }
    }
}
