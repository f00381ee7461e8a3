//! Keeps the admission policies that enforce reservations in step with the policy in force.

use std::sync::Arc;
use std::time::Duration;

use super::ActivePolicy;
use crate::cluster::{self, Cluster, Generated};
use crate::engine::cel::{self, Bound, TooLarge};
use crate::runtime::background;
use crate::runtime::metrics::Metrics;

const RETRY: Duration = Duration::from_secs(1);
/// Watches tell of every change, so this is only a safety net.
const RECHECK: Duration = Duration::from_mins(1);

#[derive(Debug, thiserror::Error)]
enum Unenforced {
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error("the earlier ones stay in force, because together {0}")]
    TooLarge(#[from] TooLarge),
    #[error(
        "another replica wants them otherwise, or a ConfigMap has no version that this one can read"
    )]
    Deferred,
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
    let (mut edits, mut last_fitting, mut last_error) = (active.edits(), None, None);
    loop {
        edits.mark_unchanged();
        let pause = match reconcile(&mut generated, &active, &mut last_fitting).await {
            Ok(()) => {
                is_current.set(1);
                last_error = None;
                RECHECK
            }
            // Another replica was quicker. The watch brings what it wrote.
            Err(Unenforced::Cluster(error)) if error.is_conflict() => RETRY,
            Err(error) => {
                is_current.set(0);
                if last_error.replace(error.to_string()) != last_error {
                    tracing::error!(%error, "reservations not updated");
                }
                if matches!(error, Unenforced::Cluster(_)) { RETRY } else { RECHECK }
            }
        };
        tokio::select! {
            _ = edits.changed() => {}
            () = generated.changed() => {}
            () = tokio::time::sleep(pause) => {}
        }
    }
}

async fn reconcile(
    generated: &mut Generated,
    active: &ActivePolicy,
    last_fitting: &mut Option<[Option<Bound>; 2]>,
) -> Result<(), Unenforced> {
    let grant = generated.grant().await?;
    let (policy, target) = (active.first().await, grant.target.clone());
    let is_sure = active.is_whole();
    let wanted = background::run(move || cel::reservations(&policy, &target)).await;
    let fits = wanted.map(|wanted| *last_fitting = Some(wanted));
    if let Some(wanted) = last_fitting
        && !generated.keep(wanted, &grant, is_sure).await?
    {
        return Err(Unenforced::Deferred);
    }
    Ok(fits?)
}
