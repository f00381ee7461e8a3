//! The Pod that Shipwright makes of a BuildRun and its Build, or its reason for making none.

use serde::Deserialize;
use serde_json::{Value, json};

use super::pod::reference;
use super::{Creates, FuturePod, Manifest, Manifests, UNKNOWN, text};
use crate::engine::json::null_as_default;
use crate::engine::kubernetes::{Labels, OPERATORS, Syntax, Toleration};
use crate::engine::text::{Text, quoted};
use crate::engine::yaml::Diagnostic;

const GROUP: &str = "shipwright.io";

/// The fields that a Build and a BuildRun both take.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BuildFields {
    #[serde(deserialize_with = "null_as_default")]
    node_selector: Labels,
    #[serde(deserialize_with = "null_as_default")]
    tolerations: Vec<Toleration>,
    scheduler_name: Option<Text>,
    runtime_class_name: Option<Text>,
}

impl Manifests {
    /// Like [`creates`](Self::creates), but a Build that a BuildRun here runs leaves that to it.
    pub fn creates_apart<'m>(&self, manifest: &'m Manifest) -> Result<Creates<'m>, Diagnostic> {
        if self.is_run(manifest) { Ok(Creates::Nothing) } else { self.creates(manifest) }
    }

    fn is_run(&self, manifest: &Manifest) -> bool {
        manifest.group_and_kind() == (GROUP, "Build")
            && self.all.iter().any(|run| {
                run.group_and_kind() == (GROUP, "BuildRun")
                    && run.namespace == manifest.namespace
                    && build_of(&run.object["spec"]).0 == Some(&manifest.name())
            })
    }

    /// A Build is taken with a BuildRun that sets nothing.
    pub(super) fn shipwright_pod<'m>(
        &self,
        manifest: &'m Manifest,
    ) -> Result<Creates<'m>, Diagnostic> {
        let (name, namespace) = (manifest.name(), &manifest.namespace);
        let (run_name, run) = match manifest.kind() {
            "Build" => (format!("{name}-{UNKNOWN}"), json!({"build": {"name": name}})),
            _ => (name, manifest.object["spec"].clone()),
        };
        let own: BuildFields = manifest.read::<Option<_>>(&run)?.unwrap_or_default();
        let (build_name, inline) = build_of(&run);
        if let Some(reason) = misuse(build_name, inline, &own).or_else(|| own.fault()) {
            return Ok(Creates::Invalid(reason));
        }
        let found = match manifest.kind() {
            "Build" => Some(manifest),
            _ => build_name.and_then(|name| self.find((GROUP, "Build"), Some(namespace), name)),
        };
        let build = found.map(|it| &it.object["spec"]).or(inline).unwrap_or(&Value::Null);
        let under: BuildFields =
            found.unwrap_or(manifest).read::<Option<_>>(build)?.unwrap_or_default();
        if let Some(reason) = under.fault() {
            let place = found.map_or_else(|| "the inline spec".into(), ToString::to_string);
            return Ok(Creates::Invalid(format!("{reason}, in {place}")));
        }

        let task_run = format!("{run_name}-{UNKNOWN}");
        let mut labels =
            json!({"buildrun.shipwright.io/name": run_name, "tekton.dev/taskRun": task_run});
        if let Some(name) = build_name {
            labels["build.shipwright.io/name"] = name.into();
        }
        let mut spec = own.over(under);
        let steps = self.steps(namespace, build);
        spec["containers"] = steps.clone().unwrap_or_default().into();
        // v1alpha1 has a map where v1beta1 has a name.
        let account =
            given(&run, ["/serviceAccount/name", "/serviceAccount"]).and_then(Value::as_str);
        let is_generated =
            account == Some(".generate") || run["serviceAccount"]["generate"] == true;
        spec["serviceAccountName"] =
            if is_generated { &run_name } else { account.unwrap_or_default() }.into();
        let owner = reference("tekton.dev/v1", "TaskRun", &task_run);
        let metadata = json!({"name": format!("{task_run}-pod"), "labels": labels, "ownerReferences": [owner]});
        let mut pod = FuturePod::new(manifest, &json!({"metadata": metadata, "spec": spec}));
        pod.assumptions.extend(build_name.filter(|_| found.is_none()).map(|name| {
            format!(
                "Build {namespace}/{name} is not among the manifests, so it is taken to set nothing"
            )
        }));
        pod.containers_in = steps.err();
        Ok(Creates::Pod(pod))
    }

    /// The containers that the build's strategy asks for, or else the strategy that is missing.
    fn steps(&self, namespace: &str, build: &Value) -> Result<Vec<Value>, String> {
        let name = text(build, "/strategy/name");
        let (kind, namespace) = match text(build, "/strategy/kind") {
            kind @ "ClusterBuildStrategy" => (kind, None),
            _ => ("BuildStrategy", Some(namespace)),
        };
        let strategy = self.find((GROUP, kind), namespace, name).ok_or_else(|| match name {
            "" => "the build's strategy".to_owned(),
            name => format!("{kind} {name}"),
        })?;
        let steps = given(&strategy.object, ["/spec/steps", "/spec/buildSteps"]);
        let container = |step: &Value| {
            let name = format!("step-{}", text(step, "/name"));
            json!({"name": name, "image": step["image"], "resources": step["resources"]})
        };
        Ok(steps.and_then(Value::as_array).into_iter().flatten().map(container).collect())
    }
}

/// A field by its place in v1beta1 and in v1alpha1: the first that is set.
fn given<'a>(object: &'a Value, pointers: [&str; 2]) -> Option<&'a Value> {
    pointers.iter().find_map(|pointer| object.pointer(pointer).filter(|it| !it.is_null()))
}

/// The name of a BuildRun's Build, and its inline spec.
fn build_of(run: &Value) -> (Option<&str>, Option<&Value>) {
    let name = given(run, ["/build/name", "/buildRef/name"]).and_then(Value::as_str);
    (name, given(run, ["/build/spec", "/buildSpec"]))
}

fn misuse(name: Option<&str>, inline: Option<&Value>, own: &BuildFields) -> Option<String> {
    match (name, inline) {
        (Some(_), None) => None,
        (None, None) => Some("BuildRunNoRefOrSpec: `spec.build` needs a `name` or a `spec`".into()),
        (Some(_), Some(_)) => {
            Some("BuildRunAmbiguousBuild: `spec.build` has both a `name` and a `spec`".into())
        }
        (None, Some(_)) => own.first_set().map(|field| {
            format!(
                "BuildRunBuildFieldOverrideForbidden: `{field}` cannot stand beside an inline \
                 spec; move it into `spec.build.spec`"
            )
        }),
    }
}

impl BuildFields {
    fn first_set(&self) -> Option<&'static str> {
        let set = [
            ("nodeSelector", !self.node_selector.is_empty()),
            ("tolerations", !self.tolerations.is_empty()),
            ("schedulerName", self.scheduler_name.is_some()),
            ("runtimeClassName", self.runtime_class_name.is_some()),
        ];
        set.into_iter().find_map(|(field, is_set)| is_set.then_some(field))
    }

    /// Shipwright's reason code, and what is wrong.
    fn fault(&self) -> Option<String> {
        let selector = self.node_selector.iter().find_map(|(key, value)| {
            malformed(key, Syntax::LabelKey).or_else(|| malformed(value, Syntax::LabelValue))
        });
        let name = |name: Option<&str>, syntax| malformed(name?, syntax);
        let faults = [
            ("NodeSelectorNotValid", selector),
            ("TolerationNotValid", self.tolerations.iter().find_map(toleration_fault)),
            ("SchedulerNameNotValid", name(self.scheduler_name.as_deref(), Syntax::LabelKey)),
            (
                "RuntimeClassNameNotValid",
                name(self.runtime_class_name.as_deref(), Syntax::DnsSubdomain),
            ),
        ];
        faults.into_iter().find_map(|(code, fault)| Some(format!("{code}: {}", fault?)))
    }

    /// A Pod spec in which these win over the Build's: by selector key, and by toleration key.
    fn over(mut self, mut build: Self) -> Value {
        build.node_selector.append(&mut self.node_selector);
        build.tolerations.retain(|it| self.tolerations.iter().all(|own| own.key != it.key));
        self.tolerations.append(&mut build.tolerations);
        for toleration in &mut self.tolerations {
            toleration.effect = Text::new_static("NoSchedule");
        }
        json!({
            "nodeSelector": build.node_selector,
            "tolerations": self.tolerations,
            "schedulerName": self.scheduler_name.or(build.scheduler_name),
            "runtimeClassName": self.runtime_class_name.or(build.runtime_class_name),
        })
    }
}

fn malformed(text: &str, syntax: Syntax) -> Option<String> {
    (!syntax.allows(text)).then(|| format!("{} is not a valid {}", quoted(text), syntax.noun()))
}

/// Shipwright is stricter than Kubernetes: even the operator must be written out.
fn toleration_fault(toleration: &Toleration) -> Option<String> {
    let Toleration { key, operator, value, effect, seconds, .. } = toleration;
    let fault = if key.is_empty() {
        return Some("a toleration needs a key".into());
    } else if !OPERATORS.contains(&operator.as_str()) {
        "needs the operator `Equal` or `Exists`"
    } else if !matches!(effect.as_str(), "" | "NoSchedule") {
        "can only have the effect `NoSchedule`"
    } else if seconds.is_some() {
        "cannot have `tolerationSeconds`"
    } else {
        return malformed(key, Syntax::LabelKey).or_else(|| malformed(value, Syntax::LabelValue));
    };
    Some(format!("the toleration of {} {fault}", quoted(key)))
}
