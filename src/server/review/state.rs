//! The state that reviews and probes are answered from.

use std::sync::Arc;

use super::body::Budget;
use crate::engine::kubernetes::{DefaultTolerations, Selector};
use crate::runtime::metrics::Metrics;
use crate::server::rollout::{ActivePolicy, Platform};
use crate::server::support::latch::Latch;

/// What the handlers of all requests share.
pub struct State {
    pub policy: Arc<ActivePolicy>,
    pub policy_filter: PolicyFilter,
    /// The workloads that new reservations are tried on. `None` without a cluster.
    pub platform: Option<Platform>,
    /// Held while a policy edit is loaded, so that only one is in memory at a time.
    pub validation: Arc<tokio::sync::Mutex<()>>,
    pub default_tolerations: DefaultTolerations,
    pub bodies: Budget,
    pub metrics: Arc<Metrics>,
    pub ready: Latch,
    pub draining: Latch,
}

/// Which ConfigMaps count as policies. With no namespace and an empty selector, every ConfigMap
/// that the API server asks about does.
pub struct PolicyFilter {
    pub namespace: Option<String>,
    pub selector: Selector,
    /// Whether the policy in force comes from these ConfigMaps, which is so unless `--policy` names
    /// files.
    pub is_in_force: bool,
}
