//! The platform: the workloads outside the opted-in namespaces, which a new reservation must not
//! break.

use tokio::sync::watch;

use super::enforced::Enforced;
use crate::cluster::{self, Cluster};
use crate::engine::analysis::platform::{Harm, Trial};
use crate::engine::kubernetes::Selector;
use crate::engine::policy::ReservationSet;

/// The cluster's workloads, and the reservations that they live under now.
#[derive(Clone)]
pub struct Platform {
    cluster: Cluster,
    pub(super) enforced: watch::Receiver<Enforced>,
}

impl Platform {
    pub(super) fn new(cluster: Cluster, enforced: watch::Receiver<Enforced>) -> Self {
        Self { cluster, enforced }
    }

    /// The platform of a replica without `--reservations`. Such a replica may still be asked about
    /// the edit that enables reservations.
    pub fn unreserved(cluster: Cluster, share: Selector) -> Self {
        Self::new(cluster, watch::channel(Enforced { share, ..Enforced::default() }).1)
    }

    /// The sets of reservations that are in force: those that the API server holds, and `serving`,
    /// which goes with the replica's rules. A trial does not object to what these already refuse.
    pub fn in_force(&self, serving: &ReservationSet) -> Vec<ReservationSet> {
        let stored = self.enforced.borrow().sets.clone();
        stored.into_iter().flatten().chain([serving.clone()]).collect()
    }

    /// The harm that `trial` finds among the cluster's workloads.
    pub async fn harm<'p>(&self, trial: Trial<'p>) -> Result<Vec<Harm<'p>>, cluster::Error> {
        let share = self.enforced.borrow().share.clone();
        self.cluster.harm_to_workloads(trial, &share).await
    }
}
