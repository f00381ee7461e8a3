//! What a decision needs to know beyond the workload. The core does no I/O: it names the first
//! fact that it lacks, and is called again once the cluster, or a manifest, has supplied it.

use std::fmt::{self, Display};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Map, Value};

use crate::engine::kubernetes::{Labels, OwnerRef, Setting, Syntax, Toleration, labels_from_api};
use crate::engine::text::{Text, quoted};

const NODE_SELECTOR: &str = "scheduler.alpha.kubernetes.io/node-selector";
const DEFAULT_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";

/// A fact that a decision cannot do without.
#[derive(Clone, Debug, PartialEq)]
pub enum Need {
    /// The workload's own.
    Namespace,
    /// A Job or ReplicaSet in the workload's namespace.
    Owner(OwnerRef),
    Deployment(DeploymentRef),
}

/// The facts gathered for one workload. `None` in a list is an object that does not exist.
#[derive(Default)]
pub struct Facts {
    pub namespace: Option<Arc<NamespaceFacts>>,
    pub owners: Vec<(OwnerRef, Option<Arc<OwnerFacts>>)>,
    pub deployments: Vec<(DeploymentRef, Option<Arc<DeploymentFacts>>)>,
}

impl Facts {
    pub fn namespace(&self) -> Result<&NamespaceFacts, Need> {
        self.namespace.as_deref().ok_or(Need::Namespace)
    }

    pub fn owner(&self, owner: &OwnerRef) -> Result<Option<&OwnerFacts>, Need> {
        let known = self.owners.iter().find(|(known, _)| known == owner);
        known.map(|(_, facts)| facts.as_deref()).ok_or_else(|| Need::Owner(owner.clone()))
    }

    pub fn deployment(&self, name: &DeploymentRef) -> Result<Option<&DeploymentFacts>, Need> {
        let known = self.deployments.iter().find(|(known, _)| known == name);
        known.map(|(_, facts)| facts.as_deref()).ok_or_else(|| Need::Deployment(name.clone()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeploymentRef {
    pub namespace: Text,
    pub name: Text,
}

impl Display for DeploymentRef {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// The selector and tolerations of a Deployment's pod template.
pub struct DeploymentFacts(pub Vec<Setting>);

pub struct OwnerFacts {
    pub labels: Labels,
    pub owner: Option<OwnerRef>,
}

impl From<ObjectMeta> for OwnerFacts {
    fn from(metadata: ObjectMeta) -> Self {
        let owners = metadata.owner_references.into_iter().flatten().map(|it| OwnerRef {
            api_version: it.api_version.into(),
            kind: it.kind.into(),
            name: it.name.into(),
            uid: it.uid.into(),
            controller: it.controller == Some(true),
        });
        let owner = OwnerRef::principal(&owners.collect::<Vec<_>>()).cloned();
        Self { labels: labels_from_api(metadata.labels), owner }
    }
}

#[derive(Default)]
pub struct NamespaceFacts {
    pub labels: Labels,
    /// What the annotations of PodNodeSelector and PodTolerationRestriction ask for.
    pub settings: Vec<Setting>,
    /// Why an annotation was skipped.
    pub faults: Vec<String>,
}

impl From<ObjectMeta> for NamespaceFacts {
    fn from(metadata: ObjectMeta) -> Self {
        let annotations = metadata.annotations.unwrap_or_default();
        let mut facts = Self { labels: labels_from_api(metadata.labels), ..Self::default() };
        let mut read =
            |key: &str, parse: fn(&str) -> Result<Vec<Setting>, String>| match annotations
                .get(key)
                .filter(|text| !text.is_empty())
                .map(|text| parse(text))
            {
                Some(Ok(settings)) => facts.settings.extend(settings),
                Some(Err(fault)) => facts.faults.push(format!("{key} is skipped: {fault}")),
                None => {}
            };
        read(NODE_SELECTOR, annotated_selector);
        read(DEFAULT_TOLERATIONS, annotated_tolerations);
        facts
    }
}

fn annotated_selector(text: &str) -> Result<Vec<Setting>, String> {
    let pairs = text.split(',').map(|pair| {
        pair.split_once('=')
            .map(|(key, value)| (Text::from(key.trim()), Text::from(value.trim())))
            .filter(|(key, value)| Syntax::LabelKey.allows(key) && Syntax::LabelValue.allows(value))
            .ok_or_else(|| format!("{} is not a valid key=value", quoted(pair)))
    });
    Ok(Setting::all_of(pairs.collect::<Result<_, _>>()?, vec![]))
}

fn annotated_tolerations(text: &str) -> Result<Vec<Setting>, String> {
    let entries: Option<Vec<Map<String, Value>>> =
        serde_json::from_str(text).map_err(|error| error.to_string())?;
    let read = |entry: Map<String, Value>| {
        // Go, and so the plugin, reads field names in any letter case.
        let fields = entry.into_iter().map(|(name, value)| {
            (name.to_lowercase().replace("tolerationseconds", "tolerationSeconds"), value)
        });
        let toleration: Toleration = serde_json::from_value(Value::Object(fields.collect()))
            .map_err(|error| error.to_string())?;
        toleration.fault().map_or(Ok(Setting::Toleration(toleration)), |fault| Err(fault.message))
    };
    entries.into_iter().flatten().map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn annotated(key: &str, value: &str) -> (Vec<String>, usize) {
        let annotations = Some([(key.to_owned(), value.to_owned())].into());
        let facts = NamespaceFacts::from(ObjectMeta { annotations, ..ObjectMeta::default() });
        (facts.settings.iter().map(ToString::to_string).collect(), facts.faults.len())
    }

    #[test]
    fn annotations_are_read_as_the_plugins_read_them() {
        let (settings, _) = annotated(NODE_SELECTOR, "a = 1, b=,a=2");
        assert_eq!(settings, ["nodeSelector a=2", "nodeSelector b="]);
        let json = r#"[{"Key":"k","effect":"NoExecute","TolerationSeconds":5,"note":1}]"#;
        assert_eq!(annotated(DEFAULT_TOLERATIONS, json).0, ["toleration k=:NoExecute for 5s"]);
        assert_eq!(annotated(DEFAULT_TOLERATIONS, ""), (vec![], 0));
    }

    #[test]
    fn an_invalid_annotation_supplies_nothing() {
        for text in ["a=1,b", "a==1", "a!=1", "a=two words"] {
            assert_eq!(annotated(NODE_SELECTOR, text), (vec![], 1), "{text}");
        }
        for text in ["{}", "[1]", r#"[{"key":"k"},{"key":"k","effect":"noschedule"}]"#] {
            assert_eq!(annotated(DEFAULT_TOLERATIONS, text), (vec![], 1), "{text}");
        }
    }
}
