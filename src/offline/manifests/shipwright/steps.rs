//! A build's containers: its strategy's steps, with the resources that the Build and the run give them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::run::{Run, kind};
use super::{Doubt, Manifests, Topic, given};
use crate::engine::kubernetes::ObjectRef;
use crate::engine::text::quoted;
use crate::offline::manifests::text;

pub fn strategy(namespace: &str, build: &Value) -> Option<ObjectRef> {
    let (kind, namespace) = match text(build, "/strategy/kind") {
        "ClusterBuildStrategy" => (kind("ClusterBuildStrategy"), None),
        _ => (kind("BuildStrategy"), Some(namespace.to_owned())),
    };
    Some(ObjectRef { kind, namespace, name: build["strategy"]["name"].as_str()?.into() })
}

impl Manifests {
    /// The containers of a build's Pod, one for each step of its strategy. The error is
    /// Shipwright's reason for refusing the build.
    pub(super) fn steps(
        &self,
        run: &Run,
        build: &Value,
        doubts: &mut Vec<Doubt>,
    ) -> Result<Vec<Value>, String> {
        // An entry replaces all of a step's resources, and the run's entry replaces the Build's.
        let lists = [&build["strategy"]["stepResources"], &run.spec["stepResources"]];
        let entries = lists.into_iter().filter_map(Value::as_array).flatten();
        let mut resources: BTreeMap<_, _> =
            entries.map(|entry| (text(entry, "/name"), &entry["resources"])).collect();

        let wanted = strategy(&run.manifest.namespace, build);
        let Some(strategy) = wanted.as_ref().and_then(|strategy| self.get(strategy)) else {
            let object = wanted
                .map_or_else(|| "the build's strategy".into(), |strategy| strategy.to_string());
            let seen = if resources.is_empty() { "nothing" } else { "only `stepResources`" };
            let text =
                self.lacks(object, &format!("`container`, `image` and `resource` match {seen}"));
            doubts.push(Doubt { topic: Topic::Containers, text });
            return Ok(resources
                .iter()
                .map(|(name, amounts)| container(name, &Value::Null, amounts))
                .collect());
        };
        let steps = given(&strategy.object, ["/spec/steps", "/spec/buildSteps"]);
        let containers = steps.and_then(Value::as_array).into_iter().flatten().map(|step| {
            let name = text(step, "/name");
            container(name, &step["image"], resources.remove(name).unwrap_or(&step["resources"]))
        });
        let containers = containers.collect();
        match resources.into_keys().next() {
            Some(name) => {
                Err(format!("UndefinedStepResource: {strategy} has no step {}", quoted(name)))
            }
            None => Ok(containers),
        }
    }
}

fn container(step: &str, image: &Value, resources: &Value) -> Value {
    json!({"name": format!("step-{step}"), "image": image, "resources": resources})
}
