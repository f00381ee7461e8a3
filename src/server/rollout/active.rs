//! The policy in force. A review takes one whole version and keeps it to the end.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use tokio::sync::watch;

use crate::cluster::{Cluster, Lookups};
use crate::engine::analysis::status::{InvalidConfigMap, PolicyInForce};
use crate::engine::cel::Enforcement;
use crate::engine::policy::{Policy, Standing};
use crate::runtime::metrics::Metrics;

/// Holds the policy in force and its look-ups, and reports each change in the log and the metrics.
pub struct ActivePolicy {
    policy: ArcSwapOption<Policy>,
    lookups: OnceLock<Lookups>,
    published: Mutex<Published>,
    edits: watch::Sender<()>,
    pub enforcement: Enforcement,
    metrics: Arc<Metrics>,
}

/// The standings that were last published, so that only changes are logged.
#[derive(Default)]
struct Published {
    in_force: Vec<Standing>,
    latest: Vec<Standing>,
}

impl ActivePolicy {
    pub fn new(enforcement: Enforcement, metrics: &Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self {
            policy: ArcSwapOption::empty(),
            lookups: OnceLock::new(),
            published: Mutex::default(),
            edits: watch::Sender::new(()),
            enforcement,
            metrics: Arc::clone(metrics),
        })
    }

    /// The policy in force. `None` until the first policy has been read, and while no ConfigMap has
    /// a valid version.
    pub fn get(&self) -> Option<Arc<Policy>> {
        self.policy.load_full()
    }

    /// Waits until there is a policy.
    pub async fn first(&self) -> Arc<Policy> {
        let mut edits = self.edits();
        loop {
            match self.get() {
                Some(policy) => return policy,
                None => _ = edits.changed().await,
            }
        }
    }

    /// The policy in force, if there is one, and the ConfigMaps whose latest edit is invalid.
    pub fn summary(&self) -> (Option<PolicyInForce>, Vec<InvalidConfigMap>) {
        let published = self.published.lock().unwrap_or_else(PoisonError::into_inner);
        let in_force = self.get().map(|policy| PolicyInForce {
            hash: Standing::hash(&published.in_force),
            rules: policy.rules().count(),
            reservations: policy.reservations().count(),
            audited: policy.reservations().filter(|reservation| reservation.audit).count(),
        });
        (in_force, InvalidConfigMap::among(&published.latest))
    }

    /// A receiver that is notified each time that another policy comes into force.
    pub fn edits(&self) -> watch::Receiver<()> {
        self.edits.subscribe()
    }

    /// The look-ups that decisions use, or `None` without a cluster. No policy that needs a cluster
    /// is published before [`Self::connect`] is called.
    pub fn lookups(&self) -> Option<&Lookups> {
        self.lookups.get()
    }

    /// Sets the cluster that look-ups go to. `is_optional` says that the cluster was only found in
    /// the environment, and no flag asked for it.
    pub fn connect(&self, cluster: &Cluster, is_optional: bool) {
        self.lookups.get_or_init(|| {
            let mut lookups = Lookups::new(cluster, &self.metrics);
            lookups.is_optional = is_optional;
            lookups
        });
    }

    /// Returns once there is a policy, and the caches that it needs are filled.
    pub async fn synced(&self) {
        while self.get().is_none() || self.lookups().is_some_and(|lookups| !lookups.is_synced()) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// Makes the policy from the standings `in_force`, which is `None` while a starting replica has
    /// nothing to serve yet. `latest` holds the ConfigMaps or files as they stand now, whose
    /// problems are reported.
    pub fn publish(&self, in_force: Option<&[Standing]>, latest: &[Standing]) {
        let mut published = self.published.lock().unwrap_or_else(PoisonError::into_inner);
        self.report_validity(&published.latest, latest);
        published.latest = latest.to_vec();
        let Some(in_force) = in_force else { return };
        let has_a_version = in_force.iter().any(|standing| standing.good.is_some());
        // A replica that serves an empty policy keeps serving it while its first ConfigMap is being
        // vetted.
        let is_getting_one =
            self.get().is_some() && latest.iter().any(|standing| standing.problem().is_none());
        let is_usable = has_a_version || latest.is_empty() || is_getting_one;

        let (old_hash, hash) = (Standing::hash(&published.in_force), Standing::hash(in_force));
        let names = |all: &[Standing]| {
            let with_rules = all.iter().filter(|standing| standing.good.is_some());
            with_rules.map(|standing| standing.name.clone()).collect::<Vec<_>>()
        };
        let is_same = hash == old_hash && names(&published.in_force) == names(in_force);
        if is_usable != self.get().is_some() || (is_usable && !is_same) {
            self.metrics.policy_info.remove([&old_hash]);
            self.swap(is_usable.then(|| Standing::policy(in_force)), &hash);
            if !has_a_version {
                let outcome = if is_usable { "nothing is placed" } else { "no review is answered" };
                tracing::warn!(outcome, "no policy in force");
            }
        }
        published.in_force = in_force.to_vec();
    }

    fn swap(&self, policy: Option<Policy>, hash: &str) {
        let policy = policy.map(Arc::new);
        let new = policy.clone().unwrap_or_default();
        if let Some(lookups) = self.lookups() {
            lookups.follow(&new);
        }
        let rules = new.rules().count();
        self.metrics.policy_rules.set(rules.try_into().unwrap_or(i64::MAX));
        let is_usable = policy.is_some();
        if let Some(old) = self.policy.swap(policy) {
            self.metrics.forget_rules(&old, &new);
        }
        if is_usable {
            self.metrics.policy_info.with([hash]).set(1);
            tracing::info!(hash, rules, "policy in force");
        }
        self.edits.send_replace(());
    }

    fn report_validity(&self, old: &[Standing], new: &[Standing]) {
        let mut old_problems: HashMap<_, _> =
            old.iter().map(|standing| (&standing.name, standing.problem())).collect();
        for standing @ Standing { name, good, .. } in new {
            let problem = standing.problem();
            self.metrics.policy_valid.with([name]).set(problem.is_none().into());
            let is_known = old_problems.remove(name) == Some(problem);
            if let Some(error) = problem.filter(|_| !is_known) {
                tracing::error!(policy = %name, %error, last_good = good.is_some(), "invalid policy");
            }
        }
        for gone in old_problems.into_keys() {
            self.metrics.policy_valid.remove([gone]);
        }
    }
}
