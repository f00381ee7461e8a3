//! The policy in force. A review takes one whole version and keeps it to the end.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use tokio::sync::watch;

use crate::cluster::{Cluster, Lookups};
use crate::engine::cel::Enforcement;
use crate::engine::policy::{Policy, Standing};
use crate::runtime::metrics::Metrics;

pub struct ActivePolicy {
    policy: ArcSwapOption<Policy>,
    lookups: OnceLock<Lookups>,
    published: Mutex<Vec<Standing>>,
    edits: watch::Sender<()>,
    pub enforcement: Enforcement,
    metrics: Arc<Metrics>,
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

    /// `None` until the first has been read.
    pub fn get(&self) -> Option<Arc<Policy>> {
        self.policy.load_full()
    }

    /// Waits for the first, if need be.
    pub async fn first(&self) -> Arc<Policy> {
        let mut edits = self.edits();
        loop {
            match self.get() {
                Some(policy) => return policy,
                None => _ = edits.changed().await,
            }
        }
    }

    /// Is told each time that another policy comes into force.
    pub fn edits(&self) -> watch::Receiver<()> {
        self.edits.subscribe()
    }

    /// Whether some version of every ConfigMap or file is in force.
    pub fn is_whole(&self) -> bool {
        self.published
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .iter()
            .all(|it| it.good.is_some())
    }

    /// `None` without a cluster. No policy that needs one is published before [`Self::connect`].
    pub fn lookups(&self) -> Option<&Lookups> {
        self.lookups.get()
    }

    /// `is_optional` if nobody has asked for this cluster.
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

    pub fn publish(&self, standings: Vec<Standing>) {
        let mut published = self.published.lock().unwrap_or_else(PoisonError::into_inner);
        let (old_hash, hash) = (Standing::hash(&published), Standing::hash(&standings));
        let same_names =
            published.iter().map(|it| &it.name).eq(standings.iter().map(|it| &it.name));
        if self.get().is_none() || hash != old_hash || !same_names {
            let policy = Arc::new(Standing::policy(&standings));
            if let Some(lookups) = self.lookups() {
                lookups.follow(&policy);
            }
            if let Some(old) = self.policy.swap(Some(Arc::clone(&policy))) {
                self.metrics.forget_rules(&old, &policy);
            }
            let rules = policy.rules().count();
            self.metrics.policy_rules.set(rules.try_into().unwrap_or(i64::MAX));
            self.metrics.policy_info.remove([&old_hash]);
            self.metrics.policy_info.with([&hash]).set(1);
            self.edits.send_replace(());
            tracing::info!(hash, rules, "policy in force");
        }
        self.report_validity(&published, &standings);
        *published = standings;
    }

    fn report_validity(&self, old: &[Standing], new: &[Standing]) {
        let mut old_faults: HashMap<_, _> = old.iter().map(|it| (&it.name, &it.fault)).collect();
        for Standing { name, good, fault } in new {
            self.metrics.policy_valid.with([name]).set(fault.is_none().into());
            let known = old_faults.remove(name) == Some(fault);
            if let Some(error) = fault.as_ref().filter(|_| !known) {
                tracing::error!(policy = %name, %error, last_good = good.is_some(), "invalid policy");
            }
        }
        for gone in old_faults.into_keys() {
            self.metrics.policy_valid.remove([gone]);
        }
    }
}
