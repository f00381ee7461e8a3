//! How to get a new Pod in place of an old one. A Pod's own placement cannot be edited.

use super::report::{DriftedPod, TopOwner};
use crate::engine::kubernetes::{OwnerRef, Syntax};
use crate::engine::text::joined;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remedy {
    Restart,
    /// Its owner makes another.
    Delete,
    /// So does a Job, which counts that as a failure.
    DeleteFromJob,
    /// Its owner is of a kind that we do not know.
    DeleteAndSee,
    /// It has no owner.
    Recreate,
}

impl Remedy {
    /// By the first and the last link of the owner chain.
    pub fn of(direct: Option<&OwnerRef>, top: Option<&OwnerRef>) -> Self {
        let Some((direct, top)) = direct.zip(top) else { return Self::Recreate };
        // Kubernetes does not check the name in an owner reference, and this one goes to a shell.
        let restartable = top.api_version == "apps/v1"
            && matches!(&*top.kind, "Deployment" | "StatefulSet")
            && Syntax::DnsSubdomain.allows(&top.name);
        match &*direct.kind {
            _ if restartable => Self::Restart,
            "ReplicaSet" | "ReplicationController" => Self::Delete,
            _ if direct.is_job() => Self::DeleteFromJob,
            _ => Self::DeleteAndSee,
        }
    }

    pub fn command(self, kubectl: &str, owner: &TopOwner, pods: &[DriftedPod]) -> String {
        let names = joined(pods.iter().map(|pod| &pod.name), " ");
        match self {
            Self::Restart => {
                format!("{kubectl} rollout restart {}/{}", owner.kind.to_lowercase(), owner.name)
            }
            Self::Delete | Self::DeleteFromJob | Self::DeleteAndSee => {
                format!("{kubectl} delete pod {names}")
            }
            // A copy that kept its `nodeName` would not be placed.
            Self::Recreate => format!(
                "{kubectl} patch pod {names} -p '{{\"spec\":{{\"nodeName\":null}}}}' \
                 --dry-run=client -o yaml | {kubectl} replace --force -f -"
            ),
        }
    }

    /// What to know before running the command.
    pub fn caveat(self) -> Option<&'static str> {
        match self {
            Self::Restart | Self::Delete => None,
            Self::DeleteFromJob => Some("a Job counts a deleted Pod against its backoffLimit"),
            Self::DeleteAndSee => Some("its owner may fail the work, and not make another Pod"),
            Self::Recreate => Some("it has no owner, so this deletes it and creates a copy"),
        }
    }
}
