//! Puts a new version of the policy in force, in step with the API server's reservations:
//!
//! 1. [`vetting`] accepts the version, unless its reservations would break the platform.
//! 2. The [`enforcer`] has the API server allow what either version allows.
//! 3. [`Rollout`] switches the rules, once that has settled.
//! 4. The enforcer narrows to the new version, once every replica has switched.

mod active;
mod enforced;
mod enforcer;
mod gate;
mod plan;
mod platform;
mod vetting;
mod warner;
mod wish;

use std::sync::Arc;

use crate::engine::policy::Standing;
pub use active::ActivePolicy;
pub use enforcer::Enforcer;
pub use gate::Gate;
use gate::copied;
pub use platform::Platform;
pub use warner::Warner;

/// Puts edits of the policy in force, each as soon as that is safe.
pub struct Rollout {
    active: Arc<ActivePolicy>,
    /// The gate that edits must pass. `None` without `--reservations`, where a valid edit comes
    /// into force at once.
    gate: Option<Gate>,
}

impl Rollout {
    pub fn new(active: Arc<ActivePolicy>, gate: Option<Gate>) -> Self {
        Self { active, gate }
    }

    /// Puts in force each edit in `standings` that need not wait any longer. This does no I/O.
    pub fn advance(&mut self, mut standings: Vec<&mut Standing>) {
        let Some(gate) = &mut self.gate else {
            for standing in &mut standings {
                standing.accept();
            }
            let standings = copied(&standings);
            return self.active.publish(Some(&standings), &standings);
        };
        gate.advance(&mut standings);
        self.active.publish(gate.serving(), &copied(&standings));
    }

    /// Returns when an edit that is held back may be able to go on.
    pub async fn changed(&mut self) {
        let Some(gate) = &mut self.gate else { return std::future::pending().await };
        gate.changed().await;
    }

    /// Returns once the API server's reservations have been read, or reading them is forbidden.
    pub async fn ready(&mut self) {
        if let Some(gate) = &mut self.gate {
            gate.ready().await;
        }
    }

    pub fn active(&self) -> &ActivePolicy {
        &self.active
    }
}
