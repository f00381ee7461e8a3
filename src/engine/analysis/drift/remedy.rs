//! How to get a new Pod in place of an old one. A Pod's own placement cannot be edited.

use super::report::{DriftedPod, TopOwner};
use crate::engine::kubernetes::{OwnerRef, Syntax};
use crate::engine::text::joined;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    Restart,
    /// Its owner makes another.
    Delete,
    /// A Job would start the work again, and count that as a failure.
    WaitForJob,
    /// Its owner is of a kind that we do not know.
    DeleteAndSee,
    /// It has no owner, so nothing would make it again.
    ByHand,
}

impl Remedy {
    /// By the first and the last link of the owner chain.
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
            _ => Self::DeleteAndSee,
        }
    }

    /// `None` if the only way is to delete a Pod whose work would be lost.
    pub fn command(self, kubectl: &str, owner: &TopOwner, pods: &[DriftedPod]) -> Option<String> {
        match self {
            Self::Restart => Some(format!(
                "{kubectl} rollout restart {}/{}",
                owner.kind.to_lowercase(),
                owner.name
            )),
            Self::Delete | Self::DeleteAndSee => Some(format!(
                "{kubectl} delete pod {}",
                joined(pods.iter().map(|pod| &pod.name), " ")
            )),
            Self::WaitForJob | Self::ByHand => None,
        }
    }

    /// What to know about the command, or why there is none.
    pub fn caveat(self) -> Option<&'static str> {
        match self {
            Self::Restart | Self::Delete => None,
            Self::DeleteAndSee => Some("its owner may fail the work, and not make another Pod"),
            Self::WaitForJob => Some("deleting a Job's Pod loses its work, so let the Job finish"),
            Self::ByHand => Some("it has no owner, so create it again from its manifest"),
        }
    }
}
