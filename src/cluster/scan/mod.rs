//! Scans a cluster: judges each running Pod against the policy, a page at a time, and tries
//! reservations on the workloads.

mod census;
mod idle;
mod platform;
mod survey;
mod volumes;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::read::{parse, workload};
use super::{Cluster, Error, Lookups, patient_deadline};
use crate::engine::analysis::drift::{Drift, LivePod};
use crate::engine::analysis::opt_in;
use crate::engine::analysis::renewal::Renewal;
use crate::engine::analysis::status::Usage;
use crate::engine::kubernetes::{DefaultTolerations, Facts, OwnerRef, Selector};
use crate::engine::placement::{Decision, Options};
use crate::engine::policy::Policy;
use crate::engine::text::Text;
use survey::Survey;
use volumes::Volumes;

/// Which Pods a scan judges, and what it assumes about them.
pub struct ScanScope {
    /// Selects the namespaces that belong to the installation.
    pub share: Selector,
    pub default_tolerations: DefaultTolerations,
    pub assumes_opt_in: bool,
    pub includes_audit: bool,
    pub counts_usage: bool,
}

impl ScanScope {
    /// A scope that judges the cluster as it is, and previews neither an opt-in nor audit rules.
    pub fn new(share: Selector, default_tolerations: DefaultTolerations) -> Self {
        Self {
            share,
            default_tolerations,
            assumes_opt_in: false,
            includes_audit: false,
            counts_usage: false,
        }
    }

    /// The options for deciding about a stored Pod in this scope.
    pub(super) fn options(&self) -> Options {
        Options { is_stored: true, includes_audit: self.includes_audit, ..Options::default() }
    }
}

/// One pass over a cluster's Pods.
struct Scan<'a> {
    cluster: &'a Cluster,
    policy: &'a Policy,
    scope: &'a ScanScope,
    opted_in: Selector,
    survey: Survey,
    lookups: Lookups,
}

/// One Pod, as a scan has judged it.
struct Scanned<'a> {
    live: &'a LivePod,
    pod: &'a Renewal<'a>,
    /// The highest known owner of the Pod, such as its Deployment.
    top_owner: Option<&'a OwnerRef>,
    /// Where the policy would place the Pod. `None` if the Pod's namespace has not opted in.
    decision: Option<&'a Decision<'a>>,
    facts: &'a Facts,
}

impl Cluster {
    /// Finds the Pods that the policy would place differently now. `progress` is told how many Pods
    /// have been checked.
    pub async fn drift(
        &self,
        policy: &Policy,
        scope: &ScanScope,
        progress: impl Fn(usize),
    ) -> Result<Drift, Error> {
        let whole_share = scope.assumes_opt_in || policy.reservations().next().is_some();
        let scan = Scan::new(self, policy, scope, whole_share).await?;
        let namespaces = scan.survey.namespaces.values();
        let placed_in =
            namespaces.filter(|namespace| scan.opted_in.matches(&namespace.labels)).count();
        let mut warnings = scan.survey.warnings.clone();
        let nodes = self.nodes_and_pools(|warning| _ = warnings.insert(warning)).await?;
        let mut drift = Drift::new(policy, placed_in, nodes);
        drift.warnings = warnings;
        drift.usage = scope.counts_usage.then(Usage::default);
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

    /// Counts the drifted Pods in each namespace that has any. The count reads no nodes and no
    /// volumes.
    pub async fn count_drift(
        &self,
        policy: &Policy,
        scope: &ScanScope,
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
    /// Surveys the namespaces that have opted in. With `whole_share`, the scan covers the
    /// installation's other namespaces too.
    async fn new(
        cluster: &'a Cluster,
        policy: &'a Policy,
        scope: &'a ScanScope,
        whole_share: bool,
    ) -> Result<Self, Error> {
        let opted_in = opt_in::opted_in(&scope.share);
        let selector = if whole_share { &scope.share } else { &opted_in }.to_string();
        let survey = Survey::take(cluster, policy, &selector, scope.assumes_opt_in).await?;
        let lookups = Lookups::new(cluster, &Arc::default());
        Ok(Self { cluster, policy, scope, opted_in, survey, lookups })
    }

    /// Lists the claims and volumes. Without the right to do so, this adds a warning to `drift` and
    /// returns no volumes.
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
        // All Pods share these facts, so that each Deployment is looked up once.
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
