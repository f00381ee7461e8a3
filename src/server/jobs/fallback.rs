//! Keeps the MutatingAdmissionPolicy that stands in for podplacer in step with the policy in force.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::cluster::{Cluster, Generated};
use crate::engine::cel::{self, AdmissionTarget, ClusterSnapshot, MUTATING_POLICY};
use crate::engine::kubernetes::DefaultTolerations;
use crate::runtime::background;
use crate::runtime::metrics::Metrics;
use crate::server::rollout::ActivePolicy;
use crate::server::support::upkeep::{Lapse, Upkeep};

/// How often the caches of inherited Deployments and of classes are checked for changes. A check
/// makes no call to the API server.
const GLANCE: Duration = Duration::from_millis(250);
/// After this many failures to write a new version, the old one is withdrawn.
const ATTEMPTS: u32 = 2;
/// The least time between two removals of the role's owner. Replicas of 0.2.0 give the role an
/// owner whenever it has none, and the two releases must not race.
const BETWEEN_DISOWNINGS: Duration = Duration::from_secs(10);

pub struct FallbackNames {
    pub policy: String,
    /// The name of the `MutatingWebhookConfiguration`. Deleting that object turns podplacer off, and
    /// deletes the fallback's binding too.
    pub registration: String,
}

/// The task that generates the fallback and keeps it stored.
pub struct FallbackKeeper {
    cluster: Cluster,
    names: FallbackNames,
    active: Arc<ActivePolicy>,
    metrics: Arc<Metrics>,
    snapshot: ClusterSnapshot,
    /// The fallback's objects in the cluster, and the API version in which they are written.
    generated: Option<(&'static str, Generated)>,
    /// Whether the last attempt emptied the fallback, because its new version could not be written.
    is_withdrawn: bool,
    /// When this replica last took away the role's owner.
    disowned: Option<Instant>,
}

impl FallbackKeeper {
    pub fn new(
        cluster: Cluster,
        names: FallbackNames,
        default_tolerations: DefaultTolerations,
        active: &Arc<ActivePolicy>,
        metrics: &Arc<Metrics>,
    ) -> Self {
        Self {
            cluster,
            names,
            active: Arc::clone(active),
            metrics: Arc::clone(metrics),
            snapshot: ClusterSnapshot { default_tolerations, ..ClusterSnapshot::default() },
            generated: None,
            is_withdrawn: false,
            disowned: None,
        }
    }

    pub async fn keep_current(mut self, mut upkeep: Upkeep) {
        let mut edits = self.active.edits();
        self.active.synced().await;
        loop {
            edits.mark_unchanged();
            let mut pause = upkeep.attempt(self.reconcile()).await;
            if self.has_just_disowned() {
                pause = pause.min(BETWEEN_DISOWNINGS);
            }
            tokio::select! {
                _ = edits.changed() => {}
                () = self.objects_changed() => {}
                () = self.snapshot_changed() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    fn has_just_disowned(&self) -> bool {
        self.disowned.is_some_and(|when| when.elapsed() < BETWEEN_DISOWNINGS)
    }

    async fn objects_changed(&self) {
        match &self.generated {
            // Withdrawing is a change too, and must not bring on the next costly attempt.
            Some((_, generated)) if !self.is_withdrawn => generated.changed().await,
            _ => std::future::pending().await,
        }
    }

    async fn snapshot_changed(&self) {
        while self.current_snapshot() == self.snapshot {
            tokio::time::sleep(GLANCE).await;
        }
    }

    fn current_snapshot(&self) -> ClusterSnapshot {
        let lookups = self.active.lookups().expect("--fallback needs a cluster");
        lookups.snapshot(&self.active.get().unwrap_or_default(), &self.snapshot)
    }

    async fn reconcile(&mut self) -> Result<(), Lapse> {
        self.snapshot = self.current_snapshot();
        // An edit may have just started a cache, which takes a moment to fill.
        if !self.snapshot.suffice_for(&self.active.get().unwrap_or_default()) {
            tokio::time::sleep(GLANCE).await;
            self.snapshot = self.current_snapshot();
        }
        self.is_withdrawn = false;
        let may_disown = !self.has_just_disowned();
        let version = self.find_version().await?;
        let (_, generated) = self.generated.as_mut().expect("a version was found");
        let stored = generated.read().await?;
        let grant = generated.grant(&stored)?;
        let target = AdmissionTarget { name: self.names.policy.clone(), ..grant.target.clone() };
        let nothing = cel::no_fallback(&target, version);
        let registration = match self.cluster.registration_as_owner(&self.names.registration).await
        {
            Err(error) if !error.is_not_found() => return Err(error.into()),
            registration => registration,
        };

        let (policy, snapshot) = (self.active.get(), self.snapshot.clone());
        let generate = move || {
            let policy = policy.ok_or(Lapse::NoValidPolicy)?;
            let fallback = cel::fallback(&policy, &snapshot, &target, version);
            Ok(fallback.map_err(Lapse::TooManyRules)?.objects)
        };
        let (wanted, outcome) = match (background::run(generate).await, &registration) {
            (Err(cause), _) => (nothing.clone(), Err(cause)),
            // podplacer is turned off, or not yet on.
            (_, Err(error)) => (nothing.clone(), Err(error.clone().into())),
            (Ok(wanted), Ok(_)) => (wanted, Ok(())),
        };
        let objects = |bound| grant.sharing(Some(bound), registration.as_ref().ok());
        match generated.keep(objects(wanted), &stored).await {
            Err(error) if generated.failed_writes() >= ATTEMPTS => {
                // Even a withdrawal that fails halfway has changed something.
                self.is_withdrawn = true;
                let stored = generated.read().await?;
                generated.keep(objects(nothing), &stored).await?;
                return Err(Lapse::Withdrawn(error));
            }
            kept => kept?.then_some(()).ok_or(Lapse::Deferred)?,
        }
        if may_disown && generated.disown_role(&stored).await? {
            self.disowned = Some(Instant::now());
        }
        outcome
    }

    /// Finds the API version in which the cluster serves MutatingAdmissionPolicy, and watches the
    /// objects in that version. An upgrade of the cluster may change the version.
    async fn find_version(&mut self) -> Result<&'static str, Lapse> {
        let Self { cluster, names: FallbackNames { policy, registration }, metrics, .. } = self;
        let version = cluster.version_offering(MUTATING_POLICY).await?;
        self.generated.take_if(|(used, _)| Some(*used) != version);
        let (version, role) = (version.ok_or(Lapse::NoApi)?, format!("{registration}-fallback"));
        self.generated.get_or_insert_with(|| {
            let policies = std::slice::from_ref(policy);
            (version, Generated::new(cluster, &role, (version, MUTATING_POLICY), policies, metrics))
        });
        Ok(version)
    }
}
