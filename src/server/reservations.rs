//! Keeps the admission policies that enforce reservations in step with the policy in force.

use std::sync::Arc;
use std::time::Duration;

use super::ActivePolicy;
use crate::cluster::{self, Cluster, Generated};
use crate::engine::cel::{self, TooLarge};
use crate::runtime::background;
use crate::runtime::metrics::Metrics;

pub const RETRY: Duration = Duration::from_secs(1);
/// Watches tell of every change, so this is only a safety net.
pub const RECHECK: Duration = Duration::from_mins(1);

#[derive(Debug, thiserror::Error)]
enum Unenforced {
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error("the earlier ones stay in force, because together {0}")]
    TooLarge(#[from] TooLarge),
}

/// `role` is the ClusterRole that grants the rights.
pub async fn enforce(
    cluster: Cluster,
    role: String,
    active: Arc<ActivePolicy>,
    metrics: Arc<Metrics>,
) {
    let names = [role.clone(), cel::audit_name(&role)];
    let mut generated =
        Generated::new(&cluster, &role, ("v1", "ValidatingAdmissionPolicy"), &names, &metrics);
    let is_current = metrics.generated_current.with(["reservations"]);
    let mut edits = active.edits();
    loop {
        edits.mark_unchanged();
        let pause = match reconcile(&mut generated, &active).await {
            Ok(()) => {
                is_current.set(1);
                RECHECK
            }
            // Another replica was quicker. The watch brings what it wrote.
            Err(Unenforced::Cluster(error)) if error.is_conflict() => RETRY,
            Err(error) => {
                if is_current.set(0) == 1 || !matches!(error, Unenforced::TooLarge(_)) {
                    tracing::error!(%error, "reservations not updated");
                }
                RETRY
            }
        };
        tokio::select! {
            _ = edits.changed() => {}
            () = generated.changed() => {}
            () = tokio::time::sleep(pause) => {}
        }
    }
}

async fn reconcile(generated: &mut Generated, active: &ActivePolicy) -> Result<(), Unenforced> {
    let grant = generated.grant().await?;
    let (policy, target) = (active.first().await, grant.target.clone());
    let wanted = background::run(move || cel::reservations(&policy, &target)).await?;
    Ok(generated.keep(&wanted, &grant, active.is_faultless()).await?)
}
