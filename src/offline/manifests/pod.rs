//! The Pods that an object will create, with the labels and owners that its controller will give them.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::doubt::{Doubt, Interests, Topic};
use super::lineage::Lineage;
use super::templates::Template;
use super::{Manifest, Manifests, UNKNOWN, json_text};
use crate::engine::analysis::explain::Owners;
use crate::engine::fields::patch;
use crate::engine::kubernetes::{
    Facts, Kind, OwnerFacts, OwnerRef, Scheduling, Workload, pod_pointer,
};
use crate::engine::placement::Options;
use crate::engine::yaml::Diagnostic;

pub enum Creates<'m> {
    /// One for each template. Most kinds have none.
    Pods(Vec<FuturePod<'m>>),
    /// Its own controller would reject it, for this reason.
    Invalid(String),
}

pub struct FuturePod<'m> {
    pub(super) manifest: &'m Manifest,
    json: String,
    /// Where the Pod is written in the manifest, if it is.
    template: Option<Template>,
    /// `None` if it is not made from a template, or has no owner.
    pub(super) owners: Option<Owners>,
    known_owner: Option<(OwnerRef, Arc<OwnerFacts>)>,
    pub(super) doubts: Vec<Doubt>,
}

impl Manifests {
    pub fn creates<'m>(&self, manifest: &'m Manifest) -> Result<Creates<'m>, Diagnostic> {
        if manifest.is_build() {
            return self.shipwright_pod(manifest);
        }
        let templates = match pod_pointer(manifest.group_and_kind()) {
            Some("") => {
                let pod = FuturePod::new(manifest, &manifest.object);
                return Ok(Creates::Pods(vec![FuturePod {
                    template: Some(Template::at("")),
                    ..pod
                }]));
            }
            Some(at) if manifest.object.pointer(&format!("{at}/spec/containers")).is_none() => {
                return Err(manifest.error("it has no pod template with `containers`"));
            }
            Some(at) => vec![Template::at(at)],
            None => Template::all_in(&manifest.object),
        };
        let pods = templates.into_iter().map(|it| FuturePod::from_template(manifest, it));
        pods.collect::<Result<_, _>>().map(Creates::Pods)
    }
}

impl<'m> FuturePod<'m> {
    pub(super) fn new(manifest: &'m Manifest, pod: &Value) -> Self {
        let json = json_text(pod.clone());
        Self { manifest, json, template: None, owners: None, known_owner: None, doubts: vec![] }
    }

    fn from_template(manifest: &'m Manifest, template: Template) -> Result<Self, Diagnostic> {
        let mut pod = template.above(0, &manifest.object).clone();
        let Some(lineage) = Lineage::of(manifest, &template) else {
            let name = format!("{}-{UNKNOWN}", manifest.name());
            json_patch::merge(&mut pod, &json!({"metadata": {"name": name}}));
            return Ok(Self { template: Some(template), ..Self::new(manifest, &pod) });
        };
        let Lineage { owner, owner_metadata, metadata, is_guess } = lineage;
        let owner_facts = owner_metadata.map(|it| owner_facts(manifest, &it, &pod)).transpose()?;
        json_patch::merge(&mut pod, &json!({"metadata": metadata}));

        let above = owner_facts.iter().flat_map(|it| &it.owner);
        let chain = [&owner].into_iter().chain(above).map(|it| format!("{}/{}", it.kind, it.name));
        let owners = Owners { chain: chain.collect(), is_guess };
        Ok(Self {
            template: Some(template),
            doubts: doubt_of(manifest, &owners).into_iter().collect(),
            owners: Some(owners),
            known_owner: owner_facts.map(|facts| (owner, Arc::new(facts))),
            ..Self::new(manifest, &pod)
        })
    }

    /// `None` for a Pod, a Build or a BuildRun.
    pub fn template_name(&self) -> Option<&str> {
        self.template.as_ref().map(|it| it.name.as_str()).filter(|name| !name.is_empty())
    }

    pub fn is_in_list(&self) -> bool {
        self.template.as_ref().is_some_and(|it| it.is_in_list)
    }

    /// What had to be assumed, as far as it matters to a policy.
    pub fn assumptions(&self, interests: &Interests) -> Vec<String> {
        interests.among(&self.doubts)
    }

    pub fn workload(&self) -> Result<Workload<'_>, Diagnostic> {
        Workload::new(
            Kind::Pod,
            &self.manifest.namespace,
            self.manifest.parse(&self.json)?,
            &self.json,
        )
        .ok_or_else(|| self.manifest.error("it has no `spec`"))
    }

    /// What is known without a look-up.
    pub fn facts(&self) -> Facts {
        let owners = self.known_owner.clone().map(|(owner, facts)| (owner, Some(facts)));
        Facts { owners: owners.into_iter().collect(), ..Facts::default() }
    }

    /// A Pod that comes from a cluster got its `nodeName` from the scheduler, after admission.
    pub fn is_stored(&self) -> bool {
        self.manifest.group_and_kind() == ("", "Pod")
            && !self.manifest.text("/metadata/uid").is_empty()
    }

    pub fn options(&self) -> Options {
        Options { is_stored: self.is_stored(), ..Options::default() }
    }

    /// The Pod's spec once it is placed.
    pub(super) fn placed_spec(
        &self,
        workload: &Workload,
        placed: &Scheduling,
    ) -> Result<Value, Diagnostic> {
        let mut pod = self.manifest.parse(&self.json)?;
        self.apply(&mut pod, workload, placed)?;
        Ok(pod["spec"].take())
    }

    /// Writes the placement into its Pod or pod template in `object`, a copy of the manifest.
    pub(super) fn place_in(
        &self,
        object: &mut Value,
        workload: &Workload,
        placed: &Scheduling,
    ) -> Result<(), Diagnostic> {
        let template = self.template.as_ref().and_then(|it| object.pointer_mut(&it.pointer));
        template.map_or(Ok(()), |template| self.apply(template, workload, placed))
    }

    fn apply(&self, pod: &mut Value, from: &Workload, to: &Scheduling) -> Result<(), Diagnostic> {
        let patch = patch(from, to);
        if !patch.is_empty() {
            // The Pod that was judged has metadata, which a template may lack.
            json_patch::merge(pod, &json!({"metadata": {}}));
        }
        patch.apply(pod).map_err(|error| self.manifest.error(error))
    }
}

/// A Job or ReplicaSet without labels takes its template's.
fn owner_facts(
    of: &Manifest,
    metadata: &Value,
    template: &Value,
) -> Result<OwnerFacts, Diagnostic> {
    let mut metadata = of.read::<Option<ObjectMeta>>(metadata)?.unwrap_or_default();
    if metadata.labels.as_ref().is_none_or(BTreeMap::is_empty) {
        let labels = json!({"labels": template["metadata"]["labels"]});
        metadata.labels = of.read::<ObjectMeta>(&labels)?.labels;
    }
    Ok(metadata.into())
}

fn doubt_of(manifest: &Manifest, owners: &Owners) -> Option<Doubt> {
    let (kind, first) = (manifest.kind(), owners.chain.first()?);
    let text = if owners.is_guess {
        format!(
            "the owner chain is a guess: its Pods are taken to belong to the {kind} itself, but \
             its controller may put another object between them"
        )
    } else if owners.chain.contains(&manifest.to_string()) {
        return None;
    } else {
        format!("its Pods belong to {first}, so `owner` does not see the {kind}")
    };
    Some(Doubt { topic: Topic::Owners, text })
}
