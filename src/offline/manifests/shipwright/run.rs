//! A BuildRun, in either version of its API.

use serde_json::{Value, json};

use super::fields::BuildFields;
use super::{GROUP, Manifest, UNKNOWN, given};
use crate::engine::kubernetes::{ObjectKind, ObjectRef};

pub struct Run<'m> {
    pub manifest: &'m Manifest,
    pub name: String,
    pub spec: Value,
}

pub enum Account<'a> {
    Named(&'a str),
    /// The build runs as the first of these service accounts that exists.
    FirstOf([ObjectRef; 2]),
}

pub const fn kind(name: &'static str) -> ObjectKind {
    ObjectKind { group: GROUP, version: "v1beta1", name }
}

impl<'m> Run<'m> {
    /// The run that `manifest` stands for. A Build is taken to be run by a BuildRun that sets
    /// nothing.
    pub fn of(manifest: &'m Manifest) -> Self {
        let name = manifest.name();
        let (name, spec) = match manifest.kind() {
            "Build" => (format!("{name}-{UNKNOWN}"), json!({"build": {"name": name}})),
            _ => (name, manifest.object["spec"].clone()),
        };
        Self { manifest, name, spec }
    }

    pub fn build_ref(&self) -> Option<ObjectRef> {
        let name = given(&self.spec, ["/build/name", "/buildRef/name"])?.as_str()?;
        Some(self.beside(kind("Build"), name))
    }

    pub fn inline(&self) -> Option<&Value> {
        given(&self.spec, ["/build/spec", "/buildSpec"])
    }

    pub fn account(&self) -> Account<'_> {
        // v1alpha1 has a map where v1beta1 has a name.
        let name = given(&self.spec, ["/serviceAccount/name", "/serviceAccount"]);
        match name.and_then(Value::as_str) {
            Some(".generate") => Account::Named(&self.name),
            _ if self.spec["serviceAccount"]["generate"] == true => Account::Named(&self.name),
            Some(name) => Account::Named(name),
            None => Account::FirstOf(
                ["pipeline", "default"]
                    .map(|name| self.beside(ObjectKind::v1("", "ServiceAccount"), name)),
            ),
        }
    }

    pub fn misuse(&self, own: &BuildFields) -> Option<String> {
        let sets_resources = self.spec["stepResources"].get(0).map(|_| "stepResources");
        match (self.build_ref(), self.inline()) {
            (Some(_), None) => None,
            (None, None) => {
                Some("BuildRunNoRefOrSpec: `spec.build` needs a `name` or a `spec`".into())
            }
            (Some(_), Some(_)) => {
                Some("BuildRunAmbiguousBuild: `spec.build` has both a `name` and a `spec`".into())
            }
            (None, Some(_)) => own.first_set().or(sets_resources).map(|field| {
                format!(
                    "BuildRunBuildFieldOverrideForbidden: `{field}` cannot stand beside an inline \
                     spec; move it into `spec.build.spec`"
                )
            }),
        }
    }

    fn beside(&self, kind: ObjectKind, name: &str) -> ObjectRef {
        ObjectRef { kind, namespace: Some(self.manifest.namespace.clone()), name: name.into() }
    }
}
