//! What `explain` works from: manifests, a policy, and a cluster for what the manifests lack.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, ensure};
use serde_json::Value;

use super::Args;
use crate::cli::{cluster, files, output};
use crate::cluster::{Cluster, Error, Installation, Lookups, patient_deadline};
use crate::engine::analysis::explain::{Explanation, Surroundings};
use crate::engine::analysis::opt_in::OptIn;
use crate::engine::analysis::renewal::{PodTemplate, Renewal};
use crate::engine::kubernetes::{
    DefaultTolerations, Facts, NamespaceFacts, Node, ObjectRef, OwnerRef, Syntax, Workload,
};
use crate::engine::placement::Options;
use crate::engine::policy::Policy;
use crate::engine::text::{printable, quoted};
use crate::engine::yaml::Source;
use crate::offline::manifests::{Creates, FuturePod, Interests, Manifests};

pub struct Inputs {
    policy: Policy,
    /// Why the cluster's policy may not be read, if so. Each Pod is then sent as a dry run.
    pub policy_withheld: Option<Error>,
    interests: Interests,
    pub manifests: Manifests,
    /// The nodes and NodePools. `None` if neither the manifests nor a cluster gave any.
    pub nodes: Option<Vec<Node>>,
    default_tolerations: DefaultTolerations,
    live: Option<Live>,
}

struct Live {
    cluster: Cluster,
    lookups: Lookups,
    installation: Installation,
    /// The workloads' namespaces that the manifests lack, as far as the cluster lets them be read.
    namespaces: BTreeMap<String, Arc<NamespaceFacts>>,
}

impl Inputs {
    pub async fn read(args: &Args) -> anyhow::Result<Self> {
        let sources = files::sources(&args.files)?;
        let given = (!args.policy.is_empty()).then(|| files::policy(&args.policy)).transpose()?;
        let cluster = if args.is_live() { Some(args.cluster.connect().await?) } else { None };
        let usual = cluster.as_ref().map_or("default", Cluster::default_namespace);
        let namespace = args.namespace.as_deref().unwrap_or(usual);

        let mut manifests = Manifests::new(namespace);
        sources.iter().try_for_each(|source| manifests.read(source))?;
        if let Some(((kind, name), cluster)) = args.object.clone().zip(cluster.as_ref()) {
            let object = ObjectRef { kind, namespace: Some(namespace.into()), name };
            manifests.add(
                &Source::new("the cluster", b""),
                None,
                cluster.object(&object).await?,
            )?;
        }
        // Empty input most likely means that the command before podplacer in a pipe failed.
        ensure!(!manifests.all().is_empty(), "the manifests are empty");
        let mut installed = None;
        if let Some(cluster) = cluster {
            let installation = args.cluster.installation(&cluster).await?;
            cluster::warn_unless_registered(&installation);
            installed = Some((cluster, installation));
        }
        let policy = match (given, &installed) {
            (None, Some((cluster, installation))) => cluster::policy(cluster, installation).await,
            (given, _) => Ok(given.unwrap_or_default()),
        };
        let (policy, policy_withheld) = match policy {
            Err(error) if error.downcast_ref().is_some_and(Error::is_forbidden) => {
                (Policy::default(), error.downcast().ok())
            }
            policy => (policy?, None),
        };
        let mut inputs = Self {
            interests: Interests::of(&policy),
            policy,
            policy_withheld,
            nodes: Some(manifests.nodes()?).filter(|nodes| !nodes.is_empty()),
            manifests,
            default_tolerations: args.default_tolerations.into(),
            live: None,
        };
        if let Some((cluster, installation)) = installed {
            if inputs.policy_withheld.is_none() {
                inputs.default_tolerations =
                    args.default_tolerations.or_those_of(&installation, &cluster).await?;
                inputs.add_nodes(&cluster).await;
            }
            inputs.add_what_builds_want(&cluster).await?;
            inputs.live = Some(Live {
                lookups: Lookups::new(&cluster, &Arc::default()),
                namespaces: inputs.namespaces(&cluster).await?,
                cluster,
                installation,
            });
        }
        Ok(inputs)
    }

    /// Adds the cluster's nodes to the manifests' nodes. A failure is only a warning, so that
    /// someone who may read only their own namespace still gets the rest of the answer.
    async fn add_nodes(&mut self, cluster: &Cluster) {
        match cluster.nodes_and_pools(output::warn).await {
            Ok(mut nodes) => {
                nodes.extend(self.nodes.take().unwrap_or_default());
                self.nodes = Some(Node::in_order(nodes));
            }
            Err(error) => output::warn(error),
        }
    }

    async fn add_what_builds_want(&mut self, cluster: &Cluster) -> anyhow::Result<()> {
        let mut asked = BTreeSet::new();
        loop {
            let wanted = &self.manifests.wanted_by_builds() - &asked;
            if wanted.is_empty() {
                return Ok(());
            }
            let mut found = Vec::new();
            for object in &wanted {
                match cluster.object(object).await {
                    Ok(object) => found.push(object),
                    Err(error) if error.is_not_found() => {}
                    Err(error) if error.is_forbidden() => output::warn(error),
                    Err(error) => return Err(error.into()),
                }
            }
            self.manifests.surround(&Source::new("the cluster", b""), found)?;
            asked.extend(wanted);
        }
    }

    async fn namespaces(
        &self,
        cluster: &Cluster,
    ) -> anyhow::Result<BTreeMap<String, Arc<NamespaceFacts>>> {
        let mut names = BTreeSet::new();
        for manifest in self.manifests.all() {
            if matches!(self.manifests.creates(manifest)?, Creates::Pods { pods, .. } if !pods.is_empty())
            {
                names.insert(&manifest.namespace);
            }
        }
        let mut found = BTreeMap::new();
        for name in names {
            ensure!(Syntax::DnsLabel.allows(name), "{} is not a valid namespace", quoted(name));
            if self.manifests.namespace(name)?.is_none() {
                match cluster.namespace(name).await {
                    Ok(facts) => _ = found.insert(name.clone(), Arc::new(facts)),
                    Err(error) => output::warn(printable(error)),
                }
            }
        }
        Ok(found)
    }

    /// The template that a stored Pod was made from. If the cluster forbids reading the Pod's
    /// owner, this adds to `warnings` and returns `None`.
    async fn template_of(
        &self,
        pod: &Workload<'_>,
        warnings: &mut Vec<String>,
    ) -> anyhow::Result<Option<PodTemplate>> {
        let Some(owner) = OwnerRef::principal(&pod.owners) else { return Ok(None) };
        let given = self.manifests.template_of(&pod.namespace, owner);
        let (None, Some(live)) = (&given, &self.live) else { return Ok(given) };
        match live.cluster.template_of(&pod.namespace, owner).await {
            Err(error) if error.is_forbidden() => {
                warnings.push(format!("another mutator's values would pass for its own: {error}"));
                Ok(None)
            }
            found => Ok(found?),
        }
    }

    /// Explains `pod` with the server's own decision code, and writes the placement into `object`,
    /// a copy of the manifest. Without the policy, it explains the API server's answer to a dry run.
    pub async fn explain(
        &self,
        pod: &FuturePod<'_>,
        object: &mut Value,
    ) -> anyhow::Result<Explanation> {
        let (policy, workload) = (&self.policy, pod.workload()?);
        let live_namespace = || self.live.as_ref()?.namespaces.get(&*workload.namespace).cloned();
        let namespace =
            self.manifests.namespace(&workload.namespace)?.map(Arc::new).or_else(live_namespace);
        let installation = self.live.as_ref().map(|live| &live.installation);
        let home = installation.map(|installation| installation.namespace.as_str());
        let mut opt_in = OptIn::of(&workload.namespace, namespace.as_deref(), home);
        if let Some(installation) = installation {
            opt_in = opt_in.within(&installation.namespace_selector, namespace.as_deref());
        }
        if let Some((live, withheld)) = self.live.as_ref().zip(self.policy_withheld.as_ref()) {
            let answer = live.cluster.dry_run(&workload.namespace, pod.creation()?).await;
            return Ok(pod.explain_dry_run(answer.context(withheld.clone())?, opt_in)?);
        }
        let facts =
            &mut Facts { namespace, default_tolerations: self.default_tolerations, ..pod.facts() };
        let options = Options {
            trace: true,
            audit: true,
            reservations: opt_in.judged(&workload.namespace, home),
            ..pod.options()
        };
        let mut assumptions = pod.assumptions(&self.interests);
        let mut template = None;
        if pod.is_stored() {
            template = self.template_of(&workload, &mut assumptions).await?;
        }
        if self.live.is_some() || template.is_some() {
            self.manifests.offer(policy, &workload, facts)?;
        }
        let (renewal, decision);
        if let Some(Live { lookups, .. }) = &self.live {
            renewal = lookups.renew(workload, template.as_ref(), facts).await?;
            decision =
                lookups.decide(policy, &renewal.new, facts, options, patient_deadline()).await?;
        } else {
            renewal = Renewal::of(workload, template.as_ref(), facts);
            decision =
                self.manifests.decide(policy, &renewal.new, facts, options, &mut assumptions)?;
        }
        let around = Surroundings { opt_in, nodes: self.nodes.as_deref(), assumptions };
        Ok(pod.explain(&renewal, &decision, facts, around, object)?)
    }
}
