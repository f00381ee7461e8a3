//! Keeps the admission policies that enforce reservations in step with the policy in force.

use std::sync::Arc;

use super::ActivePolicy;
use super::upkeep::{Lapse, Upkeep};
use crate::cluster::{Cluster, Generated};
use crate::engine::cel::{self, Bound};
use crate::runtime::background;
use crate::runtime::metrics::Metrics;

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
    let mut upkeep = Upkeep::new("reservations", &metrics);
    let (mut edits, mut last_fitting) = (active.edits(), None);
    loop {
        edits.mark_unchanged();
        let pause = upkeep.report(reconcile(&mut generated, &active, &mut last_fitting).await);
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
) -> Result<(), Lapse> {
    let grant = generated.grant().await?;
    let (policy, target) = (active.first().await, grant.target.clone());
    let is_sure = active.is_whole();
    let wanted =
        background::run(move || cel::reservations(policy.reservation_set(), &target)).await;
    let fits = wanted.map(|wanted| *last_fitting = Some(wanted));
    if let Some(wanted) = last_fitting
        && !generated.keep(wanted, &grant, is_sure).await?
    {
        return Err(Lapse::Deferred);
    }
    fits.map_err(Lapse::TooManyReservations)
}
