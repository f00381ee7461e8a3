//! Keeps the MutatingAdmissionPolicy that stands in for podplacer in step with the policy in force.

use std::sync::Arc;
use std::time::Duration;

use super::ActivePolicy;
use super::upkeep::{Lapse, Upkeep};
use crate::cluster::{Cluster, Generated, Grant};
use crate::engine::cel::{self, Bound, MUTATING_POLICY, Surroundings, Target};
use crate::engine::kubernetes::DefaultTolerations;
use crate::runtime::background;
use crate::runtime::metrics::Metrics;

/// How often the caches of inherited Deployments and of classes are looked at. It costs no call.
const GLANCE: Duration = Duration::from_millis(250);
/// After this many failures to write a new version, the old one is withdrawn.
const ATTEMPTS: u32 = 2;

pub struct FallbackNames {
    pub policy: String,
    /// Deleting it, which is the off switch, deletes the policy too.
    pub registration: String,
}

pub struct Fallback {
    cluster: Cluster,
    names: FallbackNames,
    active: Arc<ActivePolicy>,
    metrics: Arc<Metrics>,
    surroundings: Surroundings,
    /// With the version of the API that it uses.
    generated: Option<(&'static str, Generated)>,
    last_kept: Option<Bound>,
    failures: u32,
}

impl Fallback {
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
            surroundings: Surroundings { default_tolerations, ..Surroundings::default() },
            generated: None,
            last_kept: None,
            failures: 0,
        }
    }

    pub async fn keep_current(mut self) {
        let (mut upkeep, mut edits) = (Upkeep::new("fallback", &self.metrics), self.active.edits());
        self.active.synced().await;
        loop {
            edits.mark_unchanged();
            let pause = upkeep.report(self.reconcile().await);
            tokio::select! {
                _ = edits.changed() => {}
                () = self.objects_changed() => {}
                () = self.surroundings_changed() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    async fn objects_changed(&self) {
        match &self.generated {
            // Withdrawing is a change too, and must not bring on the next costly attempt.
            Some((_, generated)) if self.failures < ATTEMPTS => generated.changed().await,
            _ => std::future::pending().await,
        }
    }

    async fn surroundings_changed(&self) {
        while self.look_around().await == self.surroundings {
            tokio::time::sleep(GLANCE).await;
        }
    }

    async fn look_around(&self) -> Surroundings {
        let policy = self.active.first().await;
        let lookups = self.active.lookups().expect("--fallback needs a cluster");
        lookups.surroundings(&policy, &self.surroundings)
    }

    async fn reconcile(&mut self) -> Result<(), Lapse> {
        self.surroundings = self.look_around().await;
        // A cache that an edit has just called for takes a moment to fill.
        if !self.surroundings.suffice_for(&*self.active.first().await) {
            tokio::time::sleep(GLANCE).await;
            self.surroundings = self.look_around().await;
        }
        let (version, grant) = self.prepare().await?;
        let target = Target { name: self.names.policy.clone(), ..grant.target.clone() };
        let nothing = cel::no_fallback(&target, version);
        let (policy, surroundings) = (self.active.first().await, self.surroundings.clone());
        let generate = move || Ok(cel::fallback(&policy, &surroundings, &target, version)?.objects);
        let (wanted, fits) = match background::run(generate).await {
            Ok(wanted) => (wanted, Ok(())),
            Err(cause) => (nothing.clone(), Err(Lapse::TooManyRules(cause))),
        };
        let is_new = self.last_kept.as_ref() != Some(&wanted);
        match self.keep(wanted, &grant).await {
            Err(Lapse::Cluster(error)) if is_new && !error.is_conflict() => {
                self.failures += 1;
                if self.failures < ATTEMPTS {
                    return Err(error.into());
                }
                self.keep(nothing, &grant).await?;
                Err(Lapse::Withdrawn(error))
            }
            kept => {
                self.failures = 0;
                kept.and(fits)
            }
        }
    }

    /// Finds the version of the API, which a cluster's upgrade may change, and the right to use it.
    async fn prepare(&mut self) -> Result<(&'static str, Grant), Lapse> {
        let Self { cluster, names: FallbackNames { policy, registration }, metrics, .. } = self;
        let version = cluster.version_offering(MUTATING_POLICY).await?;
        self.generated.take_if(|(used, _)| Some(*used) != version);
        let (version, role) = (version.ok_or(Lapse::NoApi)?, format!("{registration}-fallback"));
        let (_, generated) = self.generated.get_or_insert_with(|| {
            let policies = std::slice::from_ref(policy);
            (version, Generated::new(cluster, &role, (version, MUTATING_POLICY), policies, metrics))
        });
        let grant = generated.grant().await?;
        generated.tie_role_to(cluster, registration).await?;
        Ok((version, grant))
    }

    async fn keep(&mut self, wanted: Bound, grant: &Grant) -> Result<(), Lapse> {
        let (_, generated) = self.generated.as_mut().expect("it is prepared first");
        // It stands in for this replica, so it lacks what this replica could not read.
        let wanted = [Some(wanted)];
        let is_kept = generated.keep(&wanted, grant, true).await?;
        [self.last_kept] = wanted;
        if is_kept { Ok(()) } else { Err(Lapse::Deferred) }
    }
}
