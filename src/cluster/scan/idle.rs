//! Reads the workloads, to judge the next Pod of each that has none now, and to learn how each rolls out.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::api::apps::v1::DeploymentStrategy;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::Scan;
use crate::cluster::read::{Pages, parse};
use crate::cluster::{Error, patient_deadline};
use crate::engine::analysis::drift::Drift;
use crate::engine::kubernetes::{Facts, NamespaceFacts, NextPod, OwnerRef};
use crate::engine::placement::Options;
use crate::engine::text::Text;

#[derive(Deserialize)]
struct WorkloadHeader {
    metadata: WorkloadIdentity,
    spec: RolloutSettings,
}

#[derive(Deserialize)]
struct RolloutSettings {
    strategy: Option<DeploymentStrategy>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WorkloadIdentity {
    namespace: Text,
    name: Text,
    uid: Text,
    deletion_timestamp: Option<IgnoredAny>,
}

/// A workload that has no Pod now.
struct Idle<'a> {
    itself: OwnerRef,
    namespace: (&'a Text, &'a Arc<NamespaceFacts>),
    object: Value,
}

impl Scan<'_> {
    /// Adds to `drift` the findings about workloads that have no Pod. `busy` holds the UIDs of the
    /// workloads that have one.
    pub(super) async fn add_idle(
        &self,
        busy: &HashSet<Text>,
        drift: &mut Drift,
    ) -> Result<(), Error> {
        let facts = &mut Facts::new(self.scope.default_tolerations);
        for namespace in self.survey.scopes() {
            for (kind, pages) in self.cluster.workload_lists(namespace) {
                match self.add_idle_among((kind, pages), busy, facts, drift).await {
                    Err(error) if error.is_forbidden() => _ = drift.warnings.insert(format!(
                        "{kind}s may not be listed, so those that have no Pod now are not checked"
                    )),
                    added => added?,
                }
            }
        }
        Ok(())
    }

    async fn add_idle_among(
        &self,
        (kind, mut pages): (&str, Pages),
        busy: &HashSet<Text>,
        facts: &mut Facts,
        drift: &mut Drift,
    ) -> Result<(), Error> {
        let api_version = if kind == "CronJob" { "batch/v1" } else { "apps/v1" };
        while let Some(page) = pages.next_raw().await? {
            for json in page {
                let WorkloadHeader { metadata, spec } = parse("a workload", json.get())?;
                if spec.strategy.and_then(|strategy| strategy.type_).as_deref() == Some("Recreate")
                {
                    drift.recreating.insert((metadata.namespace.clone(), metadata.name.clone()));
                }
                if let Some(namespace) = self.survey.namespaces.get_key_value(&metadata.namespace)
                    && metadata.deletion_timestamp.is_none()
                    && !busy.contains(&metadata.uid)
                {
                    let itself = OwnerRef::to(api_version, kind, &metadata.name);
                    let idle = Idle { itself, namespace, object: parse("a workload", json.get())? };
                    self.judge_next_pod(idle, facts, drift).await?;
                }
            }
        }
        Ok(())
    }

    async fn judge_next_pod(
        &self,
        Idle { itself, namespace: (name, namespace), object }: Idle<'_>,
        facts: &mut Facts,
        drift: &mut Drift,
    ) -> Result<(), Error> {
        let next_pod = NextPod::of(itself.clone(), &object);
        // A template that cannot be read, such as one past a limit, must not hide the rest.
        let Ok(pod) = next_pod.workload(name) else {
            drift.warnings.insert(format!(
                "the template of {} {name}/{} cannot be read",
                itself.kind, itself.name
            ));
            return Ok(());
        };

        facts.owners.clone_from(&next_pod.owners);
        facts.namespace = Some(Arc::clone(namespace));
        self.lookups.learn_classes(&pod, facts).await?;
        let mut decision = None;
        if self.opted_in.matches(&namespace.labels) {
            let options = Options { is_stored: false, ..self.scope.options() };
            decision = Some(
                self.lookups.decide(self.policy, &pod, facts, options, patient_deadline()).await?,
            );
        }
        drift.add_idle(self.policy, (&pod, &itself), decision.as_ref(), facts);
        Ok(())
    }
}
