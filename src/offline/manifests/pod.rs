//! The Pods that an object will create, with the labels and owners that its controller will give them.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Map, Value, json};

use super::doubt::{Doubt, Interests, Topic};
use super::templates::TemplatePath;
use super::{Manifest, Manifests, UNKNOWN, json_text};
use crate::engine::analysis::explain::Owners;
use crate::engine::fields::patch;
use crate::engine::kubernetes::{
    Facts, Kind, Lineage, OwnerFacts, OwnerRef, Scheduling, Workload, pod_pointer,
};
use crate::engine::placement::Options;
use crate::engine::yaml::Diagnostic;

pub enum Creates<'m> {
    Pods {
        /// One Pod for each of the object's templates. Most kinds have none.
        pods: Vec<FuturePod<'m>>,
        /// A warning for each part that probably stands for Pods, but cannot be read as a template.
        passed_over: Vec<String>,
    },
    /// The object's own controller would reject it, for this reason.
    Invalid(String),
}

impl<'m> From<FuturePod<'m>> for Creates<'m> {
    fn from(pod: FuturePod<'m>) -> Self {
        Self::Pods { pods: vec![pod], passed_over: vec![] }
    }
}

pub struct FuturePod<'m> {
    pub(super) manifest: &'m Manifest,
    pub(super) json: String,
    /// Where the Pod is written in the manifest. `None` for a build's Pod, which is not written
    /// anywhere.
    template: Option<TemplatePath>,
    /// The Pod's owner chain. `None` if the Pod is not made from a template, or has no owner.
    pub(super) owners: Option<Owners>,
    known_owner: Option<(OwnerRef, Arc<OwnerFacts>)>,
    pub(super) doubts: Vec<Doubt>,
}

impl Manifests {
    pub fn creates<'m>(&self, manifest: &'m Manifest) -> Result<Creates<'m>, Diagnostic> {
        if manifest.is_build() {
            return self.shipwright_pod(manifest);
        }
        Ok(match pod_pointer(manifest.group_and_kind()) {
            Some("") => {
                let pod = FuturePod::new(manifest, &manifest.object);
                FuturePod { template: Some(TemplatePath::at("")), ..pod }.into()
            }
            Some(at) => manifest.pod_of(&TemplatePath::at(at))?.into(),
            None => manifest.guessed_pods(),
        })
    }
}

impl Manifest {
    pub fn pod_of(&self, template: &TemplatePath) -> Result<FuturePod<'_>, Diagnostic> {
        let containers = template.above(0, &self.object).pointer("/spec/containers");
        if containers.is_none() && pod_pointer(self.group_and_kind()).is_some() {
            return Err(self.error("it has no pod template with `containers`"));
        }
        FuturePod::from_template(self, template.clone())
    }

    /// The Pods of a kind that is not Kubernetes' own. A template that cannot be read is passed
    /// over with a warning, since such a kind may have parameters where a Pod has lists and maps.
    fn guessed_pods(&self) -> Creates<'_> {
        let read = |template: &TemplatePath| {
            self.read::<Option<Map<String, Value>>>(&template.above(0, &self.object)["metadata"])?;
            let pod = self.pod_of(template)?;
            pod.workload()?;
            Ok::<_, Diagnostic>(pod)
        };
        let (mut pods, mut passed_over) = (Vec::new(), Vec::new());
        for template in &self.templates().all {
            match read(template) {
                Ok(pod) => pods.push(pod),
                Err(error) => {
                    passed_over.push(format!("{error}; so its {} is not judged", template.name));
                }
            }
        }
        if self.templates().all.is_empty() && self.probably_makes_pods() {
            passed_over.push(format!(
                "{self} probably makes Pods, but has no pod template, so they are not judged"
            ));
        }
        Creates::Pods { pods, passed_over }
    }
}

impl<'m> FuturePod<'m> {
    pub(super) fn new(manifest: &'m Manifest, pod: &Value) -> Self {
        let json = json_text(pod.clone());
        Self { manifest, json, template: None, owners: None, known_owner: None, doubts: vec![] }
    }

    fn from_template(manifest: &'m Manifest, template: TemplatePath) -> Result<Self, Diagnostic> {
        let mut pod = template.above(0, &manifest.object).clone();
        let Some(lineage) = Lineage::of(manifest, &template) else {
            let name = format!("{}-{UNKNOWN}", manifest.name());
            json_patch::merge(&mut pod, &json!({"metadata": {"name": name}}));
            return Ok(Self { template: Some(template), ..Self::new(manifest, &pod) });
        };
        let owner_metadata = lineage.owner_metadata(&pod);
        let owner_metadata = owner_metadata.map(|metadata| manifest.read::<ObjectMeta>(&metadata));
        let owner_facts = owner_metadata.transpose()?.map(OwnerFacts::from);
        let pod = lineage.pod(&pod);
        let Lineage { owner, is_guess, .. } = lineage;

        let above = owner_facts.iter().flat_map(|facts| &facts.owner);
        let chain =
            [&owner].into_iter().chain(above).map(|link| format!("{}/{}", link.kind, link.name));
        let owners = Owners { chain: chain.collect(), is_guess };
        Ok(Self {
            template: Some(template),
            doubts: doubt_of(manifest, &owners).into_iter().collect(),
            owners: Some(owners),
            known_owner: owner_facts.map(|facts| (owner, Arc::new(facts))),
            ..Self::new(manifest, &pod)
        })
    }

    /// The name of the Pod's template. `None` for a Pod, a Build or a BuildRun.
    pub fn template_name(&self) -> Option<&str> {
        self.template
            .as_ref()
            .map(|template| template.name.as_str())
            .filter(|name| !name.is_empty())
    }

    /// The warnings about what had to be assumed of this Pod, as far as a policy has `interests` in
    /// it.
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

    /// The facts that are known without a look-up: the Job or ReplicaSet that will own the Pod.
    pub fn facts(&self) -> Facts {
        let owners = self.known_owner.clone().map(|(owner, facts)| (owner, Some(facts)));
        Facts { owners: owners.into_iter().collect(), ..Facts::default() }
    }

    /// Whether the manifest is a Pod that came from a cluster. Such a Pod got its `nodeName` from
    /// the scheduler, after admission.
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

    /// Writes the placement into this Pod or its template in `object`, a copy of the manifest.
    pub(super) fn place_in(
        &self,
        object: &mut Value,
        workload: &Workload,
        placed: &Scheduling,
    ) -> Result<(), Diagnostic> {
        let template =
            self.template.as_ref().and_then(|template| object.pointer_mut(&template.pointer));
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
