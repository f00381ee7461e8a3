//! Tries reservations on the workloads and the Pods of the namespaces that have not opted in.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::value::RawValue;

use crate::cluster::read::{WorkloadTemplate, workload};
use crate::cluster::{Cluster, Error};
use crate::engine::analysis::drift::LivePod;
use crate::engine::analysis::opt_in::OptIn;
use crate::engine::analysis::platform::{Harm, Trial};
use crate::engine::kubernetes::{ClassKind, Facts, NamespaceFacts, OwnerRef, Selector, Workload};
use crate::engine::text::Text;

/// The namespaces that have not opted in, and the `RuntimeClasses`: what a trial needs besides the
/// workloads.
struct Backdrop {
    namespaces: HashMap<Text, Arc<NamespaceFacts>>,
    facts: Facts,
}

impl Cluster {
    /// The harm that `trial` finds among the DaemonSets, Deployments, StatefulSets and CronJobs.
    /// `share` selects the namespaces that reservations hold in.
    pub async fn harm_to_workloads<'p>(
        &self,
        mut trial: Trial<'p>,
        share: &Selector,
    ) -> Result<Vec<Harm<'p>>, Error> {
        if trial.is_needed() {
            let mut backdrop = self.backdrop(share).await?;
            self.each_template(None, |template| backdrop.try_on_template(&mut trial, &template))
                .await?;
        }
        Ok(trial.harms())
    }

    /// The harm that `trial` finds among workloads, as in [`Self::harm_to_workloads`], and also
    /// among running Pods. A Pod is reported under the name of the workload that made it.
    pub async fn harm_to_workloads_and_pods<'p>(
        &self,
        mut trial: Trial<'p>,
        share: &Selector,
    ) -> Result<Vec<Harm<'p>>, Error> {
        if trial.is_needed() {
            let mut backdrop = self.backdrop(share).await?;
            self.each_template(None, |template| backdrop.try_on_template(&mut trial, &template))
                .await?;
            let mut pages = self.unfinished_pods(None);
            while let Some(page) = pages.next_raw().await? {
                for pod in page.into_iter().filter_map(as_created) {
                    let (kind, name) = maker_of(&pod);
                    backdrop.try_on(&mut trial, kind, name, &pod);
                }
            }
        }
        Ok(trial.harms())
    }

    async fn backdrop(&self, share: &Selector) -> Result<Backdrop, Error> {
        let (mut namespaces, share) = (HashMap::new(), share.to_string());
        let listed = self.each_namespace(&share, |mut metadata| {
            let name = metadata.name.take().unwrap_or_default();
            let facts = NamespaceFacts::from(metadata);
            if OptIn::of(&name, Some(&facts), None) == OptIn::No {
                namespaces.insert(name.into(), Arc::new(facts));
            }
        });
        listed.await?;

        let facts = self.classes(&[ClassKind::Runtime]).await?;
        Ok(Backdrop { namespaces, facts })
    }
}

impl Backdrop {
    fn try_on_template(&mut self, trial: &mut Trial, template: &WorkloadTemplate) {
        self.try_on(trial, template.kind, &template.name, &template.pod);
    }

    fn try_on(&mut self, trial: &mut Trial, kind: &str, name: &str, pod: &Workload) {
        let Some(namespace) = self.namespaces.get(&pod.namespace) else { return };
        self.facts.namespace = Some(Arc::clone(namespace));
        let title = format!("{kind} {}/{name}", pod.namespace);
        trial.add(&title, pod, &self.facts).expect("a reservation needs only the namespace");
    }
}

/// Reads a running Pod as its creator sent it. `None` for a mirror Pod, which no reservation
/// refuses, and for a Pod that is being deleted.
fn as_created(json: &RawValue) -> Option<Workload<'_>> {
    let live: LivePod = serde_json::from_str(json.get()).ok()?;
    let mut pod = workload(&live, json.get()).ok()?;
    if !live.came_with_node {
        pod.node_name = None;
    }
    (!pod.is_mirror() && !live.is_ending).then_some(pod)
}

/// The kind and the name of the workload that made `pod`, or else of the Pod itself.
fn maker_of<'a>(pod: &'a Workload) -> (&'a str, &'a str) {
    let Some(owner) = OwnerRef::principal(&pod.owners) else { return ("Pod", &pod.name) };
    let hash = pod.labels.get("pod-template-hash").filter(|_| owner.kind == "ReplicaSet");
    let deployment =
        hash.and_then(|hash| owner.name.strip_suffix(hash.as_str())?.strip_suffix('-'));
    deployment.map_or((&owner.kind, &owner.name), |name| ("Deployment", name))
}
