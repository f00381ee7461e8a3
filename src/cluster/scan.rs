//! Has every live Pod that the policy bears on judged again, a page at a time.

use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::survey::Survey;
use super::{Cluster, Error, Lookups, patient_deadline};
use crate::engine::analysis::drift::Drift;
use crate::engine::analysis::opt_in;
use crate::engine::kubernetes::{DefaultTolerations, Facts, Kind, OwnerRef, Selector, Workload};
use crate::engine::placement::Options;
use crate::engine::policy::Policy;
use crate::engine::text::Text;

/// What admission has no need to read.
#[derive(Deserialize)]
struct StoredPod {
    metadata: StoredMetadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredMetadata {
    namespace: Text,
    name: Text,
    deletion_timestamp: Option<IgnoredAny>,
}

struct Scan<'a> {
    policy: &'a Policy,
    opted_in: Selector,
    survey: Survey,
    lookups: Lookups,
    /// One for all Pods, so that each Deployment is looked up once.
    facts: Facts,
    drift: Drift,
}

impl Cluster {
    /// `share` picks the installation's namespaces. `progress` is told how many Pods have been checked.
    pub async fn drift(
        &self,
        policy: &Policy,
        share: &Selector,
        defaults: DefaultTolerations,
        progress: impl Fn(usize),
    ) -> Result<Drift, Error> {
        let opted_in = opt_in::opted_in(share);
        let looked_at = if policy.reservations().next().is_some() { share } else { &opted_in };
        let survey = Survey::take(self, policy, &looked_at.to_string()).await?;
        let placed_in =
            survey.namespaces.values().filter(|it| opted_in.matches(&it.labels)).count();
        let drift = Drift::new(policy, placed_in, self.nodes().await?);
        let lists: Vec<_> =
            survey.scopes().into_iter().map(|it| self.unfinished_pods(it)).collect();
        let lookups = Lookups::new(self, &Arc::default());
        let mut scan =
            Scan { policy, opted_in, survey, lookups, facts: Facts::new(defaults), drift };
        for mut pages in lists {
            while let Some(page) = pages.next_raw().await? {
                for pod in page {
                    scan.judge(pod).await?;
                }
                progress(scan.drift.pods_checked);
            }
        }
        Ok(scan.drift)
    }
}

impl Scan<'_> {
    async fn judge(&mut self, json: &RawValue) -> Result<(), Error> {
        let StoredPod { metadata } = serde_json::from_str(json.get())
            .map_err(|error| Error::new("read a Pod", error.to_string()))?;
        let namespace = self.survey.namespaces.get(&metadata.namespace);
        if namespace.is_none() || metadata.deletion_timestamp.is_some() {
            return Ok(());
        }
        let action = || format!("read Pod {}/{}", metadata.namespace, metadata.name);
        let object = serde_json::from_str(json.get())
            .map_err(|error| Error::new(action(), error.to_string()))?;
        let pod = Workload::new(Kind::Pod, &metadata.namespace, object, json.get())
            .ok_or_else(|| Error::new(action(), "it has no spec"))?;

        let direct = OwnerRef::principal(&pod.owners);
        let surveyed = direct.and_then(|owner| self.survey.owner(owner));
        self.facts.namespace = namespace.cloned();
        self.facts.owners.clear();
        self.facts.owners.extend(direct.cloned().zip(surveyed.clone().map(Some)));
        let options = Options { is_stored: true, ..Options::default() };
        let top_owner = surveyed.as_ref().and_then(|facts| facts.owner.as_ref()).or(direct);
        let mut decision = None;
        if namespace.is_some_and(|it| self.opted_in.matches(&it.labels)) {
            let decided = self.lookups.decide(
                self.policy,
                &pod,
                &mut self.facts,
                options,
                patient_deadline(),
            );
            self.drift.add(&pod, top_owner, decision.insert(decided.await?));
        }
        self.drift.hold_to_reservations(
            self.policy,
            (&pod, top_owner),
            decision.as_ref(),
            &self.facts,
        );
        Ok(())
    }
}
