//! Keeps the admission policy that warns of reservations when a workload is applied. This is apart
//! from the enforcer, so that a slow or failing write never holds up a rollout.

use std::sync::Arc;

use tokio::sync::watch;

use super::wish::Wish;
use crate::cluster::{Cluster, Generated};
use crate::engine::analysis::opt_in;
use crate::engine::cel;
use crate::engine::kubernetes::Selector;
use crate::runtime::background;
use crate::runtime::metrics::Metrics;
use crate::server::support::upkeep::{Lapse, Upkeep};

pub struct Warner {
    generated: Generated,
    /// The wish that the API server now enforces. `None` during a rollout. Nothing is written then,
    /// because the API server compiles one policy at a time, and the rollout counts on its speed.
    fulfilled: watch::Receiver<Option<Wish>>,
}

impl Warner {
    pub fn new(
        cluster: &Cluster,
        role: &str,
        fulfilled: watch::Receiver<Option<Wish>>,
        metrics: &Arc<Metrics>,
    ) -> Self {
        let names = [cel::warning_name(role)];
        let generated = Generated::new(cluster, role, cel::VALIDATING_POLICY, &names, metrics);
        Self { generated, fulfilled }
    }

    pub async fn keep_current(mut self, mut upkeep: Upkeep) {
        loop {
            let pause = upkeep.attempt(self.reconcile()).await;
            tokio::select! {
                Ok(()) = self.fulfilled.changed() => {}
                () = self.generated.changed() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    async fn reconcile(&mut self) -> Result<(), Lapse> {
        let wish = self.fulfilled.borrow_and_update().clone().ok_or(Lapse::UnderWay)?;
        let stored = self.generated.read().await?;
        let grant = self.generated.grant(&stored)?;
        let target = grant.target.clone();
        let generate = move || {
            let set = wish.serving.unwrap_or(wish.wanted);
            cel::warning(&set, &wish.removable, &opt_in::opted_in(&Selector::default()), &target)
        };
        // A policy that does not fit is deleted, since the earlier one would give false warnings.
        let policy = background::run(generate).await;
        let wanted = grant.owning(policy.clone().unwrap_or_default());
        if !self.generated.keep(wanted, &stored).await? {
            return Err(Lapse::Deferred);
        }
        policy.map(drop).map_err(Lapse::TooManyRules)
    }
}
