//! The decision that a review is answered from, within a review's deadline and its secrecy.

use std::time::Duration;

use tokio::time::Instant;

use super::rejection::Undecided;
use super::state::State;
use crate::cluster::Deadline;
use crate::engine::analysis::opt_in::OptIn;
use crate::engine::kubernetes::{Facts, Workload};
use crate::engine::placement::{self, Decision, Options};
use crate::engine::policy::Policy;

/// The deadline for all of one review's look-ups. It is well inside the registration's 5 s, so that
/// podplacer can still say why a review failed.
pub fn deadline() -> Deadline {
    Deadline::at(Instant::now() + Duration::from_secs(2))
}

impl State {
    /// Decides where `workload` goes. `None` if the decision would reveal facts about a namespace
    /// that has not opted in. The API server never asks about such a namespace, but anyone who can
    /// reach the port may.
    pub(super) async fn decide<'p>(
        &self,
        policy: &'p Policy,
        workload: &Workload<'_>,
        facts: &mut Facts,
        options: Options,
    ) -> Result<Option<Decision<'p>>, Undecided> {
        let Some(lookups) = self.policy.lookups() else {
            let decision = placement::decide(policy, workload, facts, options);
            return decision.map(Some).or(Err(Undecided::NoCluster));
        };
        let (deadline, known_owners) = (deadline(), facts.owners.len());
        let decision = lookups.decide(policy, workload, facts, options, deadline).await?;
        let namespace = match facts.namespace.clone() {
            Some(namespace) => namespace,
            None if facts.owners.len() == known_owners => return Ok(Some(decision)),
            None => Box::pin(lookups.namespace(&workload.namespace, deadline)).await?,
        };
        let home = self.policy_filter.namespace.as_deref();
        let opt_in = OptIn::of(&workload.namespace, Some(&namespace), home);
        Ok((opt_in == OptIn::Yes).then_some(decision))
    }
}
