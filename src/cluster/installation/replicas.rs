//! How the replicas of one installation see each other. Each replica keeps a Lease that names the
//! sets of reservations which its rules rely on, so that no other replica removes those sets too
//! soon. The Lease also holds the replica's report, for `podplacer status`.

use std::collections::{BTreeSet, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::sync::Mutex;

use super::Installation;
use crate::cluster::{Cluster, Error, call};
use crate::engine::analysis::status::ReplicaReport;
use crate::engine::text::{Text, joined};

const RELIES_ON: &str = "podplacer.io/reservation-sets";
const REPORT: &str = "podplacer.io/status";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const RENEWAL: Duration = Duration::from_secs(5);
/// A replica counts as live for this long after its Lease last changed.
const LIVE: Duration = Duration::from_secs(15);
/// A Lease that has not changed for this long was left by a replica that crashed.
const ABANDONED: Duration = Duration::from_mins(1);

/// This replica's Lease, and its view of the other replicas' Leases.
pub struct Replicas {
    api: Api<Lease>,
    /// What the names of this installation's Leases start with.
    installation: String,
    name: String,
    own: Mutex<OwnLease>,
    /// Each other Lease's `resourceVersion`, and when this replica first saw that version. Unlike
    /// `renewTime`, this tells a Lease's age even if the replicas' clocks disagree.
    signs: Mutex<HashMap<String, (Option<String>, Instant)>>,
}

#[derive(Default)]
struct OwnLease {
    relies_on: BTreeSet<Text>,
    report: ReplicaReport,
    is_stored: bool,
    has_left: bool,
}

impl Replicas {
    pub fn new(
        cluster: &Cluster,
        namespace: &str,
        installation: &str,
        relies_on: BTreeSet<Text>,
    ) -> Self {
        Self {
            api: Api::namespaced(cluster.client.clone(), namespace),
            installation: installation.to_owned(),
            name: format!("{installation}-{:016x}", RandomState::new().hash_one(())),
            own: Mutex::new(OwnLease { relies_on, ..OwnLease::default() }),
            signs: Mutex::default(),
        }
    }

    /// Renews this replica's Lease for ever, and deletes the Leases of replicas that have crashed.
    pub async fn stay_live(&self) {
        let mut last_error = None;
        loop {
            let renew = async {
                self.store(&mut *self.own.lock().await).await?;
                self.delete_abandoned().await
            };
            let error = renew.await.err().map(|error| error.to_string());
            if let Some(error) = error.as_ref().filter(|_| error != last_error) {
                tracing::warn!(error, "replicas cannot see each other");
            }
            last_error = error;
            tokio::time::sleep(RENEWAL).await;
        }
    }

    /// Writes into this replica's Lease the ids of the sets of reservations that it relies on.
    pub async fn announce(&self, relies_on: BTreeSet<Text>) -> Result<(), Error> {
        let mut own = self.own.lock().await;
        if own.is_stored && own.relies_on == relies_on {
            return Ok(());
        }
        own.relies_on = relies_on;
        self.store(&mut own).await
    }

    /// Writes `report` into this replica's Lease, if it is news. If that fails, the next renewal
    /// writes it, or logs why it cannot.
    pub async fn report(&self, report: ReplicaReport) {
        let mut own = self.own.lock().await;
        if own.report != report {
            own.report = report;
            let _ = self.store(&mut own).await;
        }
    }

    /// The ids of the sets that the other live replicas rely on.
    pub async fn others_rely_on(&self) -> Result<BTreeSet<Text>, Error> {
        let others = self.others().await?;
        let live = others.iter().filter(|(_, silence)| *silence < LIVE);
        let lists = live.filter_map(|(lease, _)| lease.annotations().get(RELIES_ON));
        Ok(lists.flat_map(|ids| ids.split_terminator(',')).map(Text::from).collect())
    }

    /// Deletes this replica's Lease, so that no rollout waits for this replica. If the deletion
    /// fails, the other replicas wait until the Lease expires.
    pub async fn leave(&self) {
        self.own.lock().await.has_left = true;
        let _ = self.delete(&self.name).await;
    }

    async fn store(&self, own: &mut OwnLease) -> Result<(), Error> {
        if own.has_left {
            return Ok(());
        }
        let lease = Patch::Apply(json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {
                "name": self.name,
                "labels": {MANAGED_BY: "podplacer"},
                "annotations": {
                    RELIES_ON: joined(&own.relies_on, ",").to_string(),
                    REPORT: json!(own.report).to_string(),
                },
            },
            "spec": {
                "renewTime": MicroTime(jiff::Timestamp::now()),
                "leaseDurationSeconds": LIVE.as_secs(),
            },
        }));
        own.is_stored = false;
        let params = PatchParams::apply("podplacer").force();
        call("renew this replica's Lease", self.api.patch(&self.name, &params, &lease)).await?;
        own.is_stored = true;
        Ok(())
    }

    async fn delete_abandoned(&self) -> Result<(), Error> {
        for (lease, silence) in self.others().await? {
            if silence > ABANDONED {
                self.delete(&lease.name_any()).await?;
            }
        }
        Ok(())
    }

    async fn delete(&self, name: &str) -> Result<(), Error> {
        match call("delete a Lease", self.api.delete(name, &DeleteParams::default())).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    /// The other replicas' Leases, each with the time since it last changed.
    async fn others(&self) -> Result<Vec<(Lease, Duration)>, Error> {
        let mut leases = leases_of(&self.installation, &self.api).await?;
        leases.retain(|lease| lease.name_any() != self.name);
        let mut signs = self.signs.lock().await;
        let mut earlier = std::mem::take(&mut *signs);
        let with_silence = leases.into_iter().map(|lease| {
            let (name, version) = (lease.name_any(), lease.resource_version());
            let unchanged = earlier.remove(&name).filter(|(seen, _)| *seen == version);
            let since = unchanged.map_or_else(Instant::now, |(_, since)| since);
            signs.insert(name, (version, since));
            (lease, since.elapsed())
        });
        Ok(with_silence.collect())
    }
}

impl Cluster {
    /// The reports of the installation's live replicas, in name order.
    pub async fn live_replicas(
        &self,
        installation: &Installation,
    ) -> Result<Vec<ReplicaReport>, Error> {
        let api = Api::namespaced(self.client.clone(), &installation.namespace);
        // The API server's clock gives both times, so the user's and the replicas' may be wrong.
        let earliest = self.now().await? - LIVE;
        let is_live = |lease: &Lease| {
            let mut writes = lease.managed_fields().iter().filter_map(|write| write.time.as_ref());
            writes.any(|time| time.0 >= earliest)
        };
        let prefix = installation.flag("--lease").unwrap_or(&installation.name);
        let live = leases_of(prefix, &api).await?.into_iter().filter(is_live);
        let reports = live.filter_map(|lease| {
            let mut report: ReplicaReport =
                serde_json::from_str(lease.annotations().get(REPORT)?).ok()?;
            if report.name.is_empty() {
                report.name = lease.name_any();
            }
            Some(report)
        });
        let mut reports: Vec<_> = reports.collect();
        reports.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(reports)
    }
}

/// The Leases whose names start with `installation`, whether their replicas are live or not.
async fn leases_of(installation: &str, api: &Api<Lease>) -> Result<Vec<Lease>, Error> {
    let params = ListParams::default().labels(&format!("{MANAGED_BY}=podplacer"));
    let mut leases = call("list the replicas' Leases", api.list(&params)).await?.items;
    leases.retain(|lease| {
        lease.name_any().rsplit_once('-').is_some_and(|(prefix, _)| prefix == installation)
    });
    Ok(leases)
}
