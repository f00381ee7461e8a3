//! The Pod that Shipwright makes of a BuildRun and its Build, or its reason for making none.

mod fields;
mod run;
mod steps;

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::doubt::{Doubt, Topic};
use super::{Creates, FuturePod, Manifest, Manifests, UNKNOWN};
use crate::engine::kubernetes::{ObjectRef, OwnerRef};
use crate::engine::yaml::Diagnostic;
use fields::BuildFields;
use run::{Account, Run};

const GROUP: &str = "shipwright.io";

impl Manifest {
    /// Whether the object is a Shipwright Build or BuildRun.
    pub(super) fn is_build(&self) -> bool {
        matches!(self.group_and_kind(), (GROUP, "Build" | "BuildRun"))
    }

    /// The Build that a BuildRun names.
    pub(super) fn build_to_run(&self) -> Option<ObjectRef> {
        (self.group_and_kind() == (GROUP, "BuildRun")).then(|| Run::of(self).build_ref())?
    }
}

impl Manifests {
    /// Like [`creates`](Self::creates), except that a Build creates no Pod if a BuildRun among the
    /// manifests runs it. That Pod is then judged once, for the BuildRun.
    pub fn creates_apart<'m>(&self, manifest: &'m Manifest) -> Result<Creates<'m>, Diagnostic> {
        let is_run = manifest.group_and_kind() == (GROUP, "Build")
            && Run::of(manifest)
                .build_ref()
                .is_some_and(|build| self.builds_to_run.contains(&build));
        if is_run {
            Ok(Creates::Pods { pods: vec![], passed_over: vec![] })
        } else {
            self.creates(manifest)
        }
    }

    /// The objects that Shipwright would read for the builds among the manifests, and that the
    /// manifests lack. A Build that is then added may in turn want its strategy.
    pub fn wanted_by_builds(&self) -> BTreeSet<ObjectRef> {
        let wanted =
            self.all().iter().filter(|manifest| manifest.is_build()).flat_map(|manifest| {
                let run = Run::of(manifest);
                let accounts = match run.account() {
                    Account::Named(_) => vec![],
                    Account::FirstOf(accounts) => accounts.into(),
                };
                let strategy = steps::strategy(&manifest.namespace, self.build_of(&run).1);
                accounts.into_iter().chain(run.build_ref()).chain(strategy)
            });
        wanted.filter(|object| self.get(object).is_none()).collect()
    }

    /// The manifest of the run's Build, unless the spec is inline, and the Build's spec. The spec
    /// is null if the Build is not known.
    fn build_of<'a>(&'a self, run: &'a Run) -> (Option<&'a Manifest>, &'a Value) {
        let found = match run.manifest.kind() {
            "Build" => Some(run.manifest),
            _ => run.build_ref().and_then(|build| self.get(&build)),
        };
        (found, found.map(|build| &build.object["spec"]).or(run.inline()).unwrap_or(&Value::Null))
    }

    pub(super) fn shipwright_pod<'m>(
        &self,
        manifest: &'m Manifest,
    ) -> Result<Creates<'m>, Diagnostic> {
        let run = Run::of(manifest);
        let own: BuildFields = manifest.read::<Option<_>>(&run.spec)?.unwrap_or_default();
        if let Some(reason) = run.misuse(&own).or_else(|| own.fault()) {
            return Ok(Creates::Invalid(reason));
        }
        let (found, build) = self.build_of(&run);
        let under: BuildFields =
            found.unwrap_or(manifest).read::<Option<_>>(build)?.unwrap_or_default();
        let fault = match found {
            Some(found) => under.fault().map(|reason| format!("{reason}, in {found}")),
            None => under.inline_fault().map(|reason| format!("{reason}, in the inline spec")),
        };
        let mut doubts = Vec::new();
        let containers = match fault.map_or_else(|| self.steps(&run, build, &mut doubts), Err) {
            Ok(containers) => containers,
            Err(reason) => return Ok(Creates::Invalid(reason)),
        };
        if let Some(build) = run.build_ref().filter(|_| found.is_none()) {
            let text = self.lacks(build, "it is taken to set nothing");
            doubts.insert(0, Doubt { topic: Topic::Placement, text });
        }
        let mut spec = own.over(under);
        spec["containers"] = containers.into();
        spec["serviceAccountName"] = self.account(&run, &mut doubts).into();

        let mut pod = FuturePod::new(manifest, &json!({"metadata": metadata(&run), "spec": spec}));
        pod.doubts = doubts;
        Ok(pod.into())
    }

    fn account(&self, run: &Run, doubts: &mut Vec<Doubt>) -> String {
        let [preferred, usual] = match run.account() {
            Account::Named(name) => return name.into(),
            Account::FirstOf(accounts) => accounts,
        };
        if self.get(&preferred).is_some() {
            return preferred.name;
        }
        // Manifests that hold the `default` service account are taken to hold all of the
        // namespace's accounts.
        if self.get(&usual).is_none() {
            let text = self.lacks(preferred, "the build is taken to run as `default`");
            doubts.push(Doubt { topic: Topic::ServiceAccount, text });
        }
        usual.name
    }
}

fn metadata(run: &Run) -> Value {
    let task_run = format!("{}-{UNKNOWN}", run.name);
    let mut labels =
        json!({"buildrun.shipwright.io/name": run.name, "tekton.dev/taskRun": task_run});
    if let Some(build) = run.build_ref() {
        labels["build.shipwright.io/name"] = build.name.into();
    }
    let owner = OwnerRef::to("tekton.dev/v1", "TaskRun", &task_run).to_json();
    json!({"name": format!("{task_run}-pod"), "labels": labels, "ownerReferences": [owner]})
}

/// The value of a field that is in different places in v1beta1 and v1alpha1. The first of
/// `pointers` that is set counts.
fn given<'a>(object: &'a Value, pointers: [&str; 2]) -> Option<&'a Value> {
    pointers.iter().find_map(|pointer| object.pointer(pointer).filter(|value| !value.is_null()))
}
