//! Has every live Pod that the policy bears on judged again, a page at a time.

mod evict;
mod examine;
mod idle;
mod siblings;
#[cfg(test)]
mod tests;
mod volumes;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;

use super::survey::Survey;
use super::{Cluster, Error, Lookups, patient_deadline};
use crate::engine::analysis::drift::{Drift, LivePod};
use crate::engine::analysis::opt_in;
use crate::engine::analysis::renewal::Renewal;
use crate::engine::kubernetes::{DefaultTolerations, Facts, Kind, OwnerRef, Selector, Workload};
use crate::engine::placement::{Decision, Options};
use crate::engine::policy::Policy;
use crate::engine::text::Text;
use volumes::Volumes;

/// Which Pods are judged, and as what.
pub struct Scope {
    /// Picks the installation's namespaces.
    pub share: Selector,
    pub default_tolerations: DefaultTolerations,
    pub assumes_opt_in: bool,
    pub includes_audit: bool,
}

impl Scope {
    /// As things are, with nothing previewed.
    pub fn new(share: Selector, default_tolerations: DefaultTolerations) -> Self {
        Self { share, default_tolerations, assumes_opt_in: false, includes_audit: false }
    }

    fn options(&self) -> Options {
        Options { is_stored: true, includes_audit: self.includes_audit, ..Options::default() }
    }
}

struct Scan<'a> {
    cluster: &'a Cluster,
    policy: &'a Policy,
    scope: &'a Scope,
    opted_in: Selector,
    survey: Survey,
    lookups: Lookups,
}

struct Scanned<'a> {
    live: &'a LivePod,
    pod: &'a Renewal<'a>,
    /// The last known link of its owner chain.
    top_owner: Option<&'a OwnerRef>,
    /// `None` if its namespace has not opted in.
    decision: Option<&'a Decision<'a>>,
    facts: &'a Facts,
}

impl Cluster {
    /// `progress` is told how many Pods have been checked.
    pub async fn drift(
        &self,
        policy: &Policy,
        scope: &Scope,
        progress: impl Fn(usize),
    ) -> Result<Drift, Error> {
        let whole_share = scope.assumes_opt_in || policy.reservations().next().is_some();
        let scan = Scan::new(self, policy, scope, whole_share).await?;
        let namespaces = scan.survey.namespaces.values();
        let placed_in = namespaces.filter(|it| scan.opted_in.matches(&it.labels)).count();
        let mut warnings = scan.survey.warnings.clone();
        let nodes = self.nodes_and_pools(|warning| _ = warnings.insert(warning)).await?;
        let mut drift = Drift::new(policy, placed_in, nodes);
        drift.warnings = warnings;
        let (mut volumes, mut busy) = (None, HashSet::new());
        let visit = async |Scanned { live, pod, top_owner, decision, facts }: Scanned<'_>| {
            if let Some(decision) = decision {
                if volumes.is_none() && !live.storage.claims.is_empty() {
                    volumes = Some(scan.volumes(&mut drift).await?);
                }
                let mut live = live.clone();
                let bound = volumes.as_ref().map(|all| all.of(&mut live)).unwrap_or_default();
                drift.add((pod, top_owner), &live, &bound, decision);
                progress(drift.pods_checked);
            }
            busy.extend(top_owner.map(|owner| owner.uid.clone()));
            drift.hold_to_reservations(policy, (pod, top_owner), decision, facts);
            Ok(())
        };
        scan.each_pod(visit).await?;
        scan.add_idle(&busy, &mut drift).await?;
        Ok(drift)
    }

    /// The number of drifted Pods in each namespace that has any. It reads no nodes and no volumes.
    pub async fn count_drift(
        &self,
        policy: &Policy,
        scope: &Scope,
    ) -> Result<BTreeMap<Text, i64>, Error> {
        let mut counts = BTreeMap::new();
        let visit = async |Scanned { pod, decision, .. }: Scanned<'_>| {
            if decision.and_then(|decision| pod.difference(decision)).is_some() {
                *counts.entry(pod.new.namespace.clone()).or_default() += 1;
            }
            Ok(())
        };
        let scan = Scan::new(self, policy, scope, false).await?;
        for warning in &scan.survey.warnings {
            tracing::warn!(warning, "the count of drifted Pods may be wrong");
        }
        scan.each_pod(visit).await?;
        Ok(counts)
    }
}

impl<'a> Scan<'a> {
    /// With `whole_share`, it also visits the namespaces that have not opted in.
    async fn new(
        cluster: &'a Cluster,
        policy: &'a Policy,
        scope: &'a Scope,
        whole_share: bool,
    ) -> Result<Self, Error> {
        let opted_in = opt_in::opted_in(&scope.share);
        let selector = if whole_share { &scope.share } else { &opted_in }.to_string();
        let survey = Survey::take(cluster, policy, &selector, scope.assumes_opt_in).await?;
        let lookups = Lookups::new(cluster, &Arc::default());
        Ok(Self { cluster, policy, scope, opted_in, survey, lookups })
    }

    /// Without the right to read them, there is a warning and there are none.
    async fn volumes(&self, drift: &mut Drift) -> Result<Volumes, Error> {
        match Volumes::list(self.cluster, &self.survey).await {
            Err(error) if error.is_forbidden() => {
                drift.warnings.insert(format!(
                    "volumes are not checked, so moving a Pod that has one may leave it Pending: {error}"
                ));
                Ok(Volumes::default())
            }
            listed => listed,
        }
    }

    async fn each_pod(
        &self,
        mut visit: impl AsyncFnMut(Scanned<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // One for all Pods, so that each Deployment is looked up once.
        let mut facts = Facts::new(self.scope.default_tolerations);
        for namespace in self.survey.scopes() {
            let mut pages = self.cluster.unfinished_pods(namespace);
            while let Some(page) = pages.next_raw().await? {
                for json in page {
                    self.judge(json.get(), &mut facts, &mut visit).await?;
                }
            }
        }
        Ok(())
    }

    async fn judge(
        &self,
        json: &str,
        facts: &mut Facts,
        visit: &mut impl AsyncFnMut(Scanned<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let live: &LivePod = &parse("a Pod", json)?;
        let namespace = self.survey.namespaces.get(&live.namespace);
        let Some(namespace) = namespace.filter(|_| !live.is_ending) else { return Ok(()) };
        let running = workload(live, json)?;
        let template =
            OwnerRef::principal(&running.owners).and_then(|owner| self.survey.template(owner));
        let pod = &self.lookups.renew(running, template, facts).await?;

        let direct = OwnerRef::principal(&pod.new.owners);
        let surveyed = direct.and_then(|owner| self.survey.owner(owner));
        facts.namespace = Some(Arc::clone(namespace));
        facts.owners.clear();
        facts.owners.extend(direct.cloned().zip(surveyed.clone().map(Some)));
        let top_owner = surveyed.as_ref().and_then(|facts| facts.owner.as_ref()).or(direct);
        let mut decision = None;
        if self.opted_in.matches(&namespace.labels) {
            let options = self.scope.options();
            decision = Some(
                self.lookups
                    .decide(self.policy, &pod.new, facts, options, patient_deadline())
                    .await?,
            );
        }
        visit(Scanned { live, pod, top_owner, decision: decision.as_ref(), facts }).await
    }
}

/// `what` completes "cannot read …".
fn parse<'a, T: Deserialize<'a>>(what: &str, json: &'a str) -> Result<T, Error> {
    serde_json::from_str(json)
        .map_err(|error| Error::new(format!("read {what}"), error.to_string()))
}

fn workload<'a>(live: &LivePod, json: &'a str) -> Result<Workload<'a>, Error> {
    let what = format!("Pod {}/{}", live.namespace, live.name);
    Workload::new(Kind::Pod, &live.namespace, parse(&what, json)?, json)
        .ok_or_else(|| Error::new(format!("read {what}"), "it has no spec"))
}
