//! Has the server's own code decide on each manifest, with facts from the cluster or the files.

use std::sync::Arc;

use serde_json::Value;

use super::nodes::Nodes;
use super::report::{self, Report};
use super::{rules, values};
use crate::cli::flags;
use crate::cluster::Lookups;
use crate::engine::analysis::opt_in::OptIn;
use crate::engine::kubernetes::{Facts, NamespaceFacts, Node, Workload};
use crate::engine::placement::{Decision, Exemption, Options, Outcome};
use crate::engine::policy::Policy;
use crate::offline::manifests::{Creates, FuturePod, Manifest, Manifests};

pub struct Judge {
    pub policy: Policy,
    pub manifests: Manifests,
    /// `None` if they are not known.
    pub nodes: Option<Vec<Node>>,
    pub live: Option<Live>,
}

pub struct Live {
    pub lookups: Lookups,
    /// The namespace that podplacer runs in.
    pub home: String,
    /// The workload's, if it may be read.
    pub namespace: Option<Arc<NamespaceFacts>>,
}

impl Judge {
    /// The explanation, if there is a Pod to explain, and the object as `-o yaml` prints it.
    pub async fn explain(&self, manifest: &Manifest) -> anyhow::Result<(Option<Report>, Value)> {
        let unchanged = |report| Ok((report, manifest.object.clone()));
        if self.manifests.is_run(manifest) {
            return unchanged(None);
        }
        match self.manifests.creates(manifest)? {
            Creates::Nothing => unchanged(None),
            Creates::Invalid(reason) => {
                unchanged(Some(Report::new(manifest, "invalid", Some(reason))))
            }
            Creates::Pod(pod) => {
                let (report, object) = self.explain_pod(manifest, &pod).await?;
                Ok((Some(report), object))
            }
        }
    }

    async fn explain_pod(
        &self,
        manifest: &Manifest,
        pod: &FuturePod<'_>,
    ) -> anyhow::Result<(Report, Value)> {
        let workload = pod.workload()?;
        let namespace = match &self.live {
            Some(live) => live.namespace.clone(),
            None => self.manifests.namespace(&manifest.namespace)?.map(Arc::new),
        };
        let mut facts = Facts { namespace: namespace.clone(), ..pod.facts() };
        let mut warnings = pod.assumptions(&self.policy);
        let options = Options { trace: true, ..pod.options() };
        let decision = self.decide(&workload, &mut facts, options, &mut warnings).await?;
        let options = Options { audit: true, ..options };
        let audited = self.decide(&workload, &mut facts, options, &mut warnings).await?;
        warnings.extend(decision.warnings());
        warnings.extend(decision.audit(&audited).map(|audit| audit.to_string()));

        let pods_only = manifest.is_job() && !decision.patches_job(&workload);
        let object = if pods_only {
            manifest.object.clone()
        } else {
            pod.placed_object(&workload, &decision.placed)?
        };
        let (reason, goes_to_scheduler) = match decision.outcome {
            Outcome::Skipped(why) => (Some(why.to_string()), matches!(why, Exemption::Rule(_))),
            Outcome::Denied => (decision.denial(), false),
            Outcome::Patched if pods_only => (Some(Exemption::PodsOnly.to_string()), true),
            Outcome::Patched | Outcome::Unchanged => (None, true),
        };
        let nodes = self.nodes.as_deref().filter(|_| goes_to_scheduler);
        let home = self.live.as_ref().map(|live| live.home.as_str());
        let opt_in = OptIn::of(&manifest.namespace, namespace.as_deref(), home);
        warnings.extend(opt_in.warning(&manifest.namespace));
        let report = Report {
            exists: pod.is_stored(),
            opted_in: opt_in.known(),
            node: workload.node_name.clone(),
            identities: report::identities(&decision),
            rules: rules::of(&decision, &audited),
            values: values::of(&workload, &decision),
            placement: report::placement(pod.placed_spec(&workload, &decision.placed)?),
            nodes: nodes.map(|nodes| Nodes::sift(nodes, &decision.placed.scheduling)),
            warnings,
            ..Report::new(manifest, decision.outcome.name(), reason)
        };
        Ok((report, object))
    }

    async fn decide(
        &self,
        workload: &Workload<'_>,
        facts: &mut Facts,
        options: Options,
        warnings: &mut Vec<String>,
    ) -> anyhow::Result<Decision<'_>> {
        let Some(Live { lookups, .. }) = &self.live else {
            return Ok(self.manifests.decide(&self.policy, workload, facts, options, warnings)?);
        };
        Ok(lookups.decide(&self.policy, workload, facts, options, flags::deadline()).await?)
    }
}
