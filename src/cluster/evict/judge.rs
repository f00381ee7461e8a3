//! Judges a running Pod, or its replacement, against the policy.

use std::sync::Arc;

use crate::cluster::read::{parse, workload};
use crate::cluster::{Cluster, Error, Lookups, ScanScope, patient_deadline};
use crate::engine::analysis::drift::LivePod;
use crate::engine::analysis::drift::evict::{JudgedPod, NewPod, Occupant};
use crate::engine::analysis::renewal::PodTemplate;
use crate::engine::kubernetes::Facts;
use crate::engine::policy::Policy;

/// Judges single Pods against the policy.
pub struct Judge<'a> {
    pub cluster: &'a Cluster,
    policy: &'a Policy,
    scope: &'a ScanScope,
    lookups: Lookups,
}

impl<'a> Judge<'a> {
    pub fn new(cluster: &'a Cluster, policy: &'a Policy, scope: &'a ScanScope) -> Self {
        Self { cluster, policy, scope, lookups: Lookups::new(cluster, &Arc::default()) }
    }

    pub fn facts(&self) -> Facts {
        Facts::new(self.scope.default_tolerations)
    }

    /// Judges the Pod in `json` by its owner's `template`. Without a template, every value that
    /// podplacer did not set counts as the Pod's own.
    pub async fn pod(
        &self,
        json: &str,
        template: Option<&PodTemplate>,
        facts: &mut Facts,
    ) -> Result<JudgedPod, Error> {
        let live: LivePod = parse("a Pod", json)?;
        let pod = self.lookups.renew(workload(&live, json)?, template, facts).await?;
        let options = self.scope.options();
        let decision =
            self.lookups.decide(self.policy, &pod.new, facts, options, patient_deadline());
        Ok(JudgedPod::new(live, &pod, &decision.await?))
    }

    /// Judges the replacement Pod that a dry run returned. That Pod has passed the mutators that
    /// run today, so it is judged with their values.
    pub async fn new_pod(
        &self,
        json: &str,
        template: Option<&PodTemplate>,
        facts: &mut Facts,
    ) -> Result<NewPod, Error> {
        let judged = self.pod(json, None, facts).await?;
        let against_template = self.pod(json, template, facts).await?.difference;
        Ok(NewPod {
            occupant: occupant(&judged.live, json)?,
            foreign: against_template.map(|difference| difference.foreign).unwrap_or_default(),
            judged,
        })
    }
}

/// What the Pod in `json` takes up on a node. `live` is the same Pod.
pub fn occupant(live: &LivePod, json: &str) -> Result<Occupant, Error> {
    Ok(Occupant::new(&workload(live, json)?, parse("a Pod", json)?))
}
