//! Loading a policy file, which holds either bare policies or the ConfigMaps around them.

use std::sync::Arc;

use k8s_openapi::api::core::v1::ConfigMap;
use serde::Deserialize;

use super::{Loaded, built_in, compile, file};
use crate::engine::text::quoted;
use crate::engine::yaml::{self, AliasBudget, At, Diagnostic, Diagnostics, Nature, Source};

/// The key of a ConfigMap that holds its policy.
pub const KEY: &str = "policy.yaml";

const NO_KEY: &str = "this ConfigMap has no `policy.yaml` key";

const MAX_BYTES: usize = 4 << 20;

/// Loads each document in `source`. `name` is the ConfigMap's name or the file's path, and becomes
/// the `policy` of each rule.
pub fn load(name: &str, source: &Arc<Source>) -> Result<Vec<Loaded>, Diagnostics> {
    let mut documents = documents(name, source)?;
    if let Some(first) = documents.first_mut() {
        first.warnings.extend(yaml::replaced_bytes(source));
    }
    Ok(documents)
}

fn documents(name: &str, source: &Arc<Source>) -> Result<Vec<Loaded>, Diagnostics> {
    if source.text().len() > MAX_BYTES {
        let error = Diagnostic::error(source, None, "the policy is over the limit of 4 MiB");
        return Err(error.with_help("split it into several").with_nature(Nature::PastLimit).into());
    }
    let not_bare = match read_bare(source, &mut AliasBudget::default()) {
        Ok(policies) => return compile_all(name, source, &policies),
        Err(error) => error,
    };
    let Some(config_maps) = config_maps(source)? else {
        return Err(not_bare.into());
    };
    if config_maps.is_empty() {
        let error = Diagnostic::error(
            source,
            None,
            format!("this holds manifests, and no ConfigMap here has a `{KEY}` key"),
        );
        return Err(error.with_help("a policy starts with `version: 1`").into());
    }
    let (mut documents, mut budget) = (Vec::new(), AliasBudget::default());
    for inner in config_maps {
        let inner = inner?;
        documents.extend(compile_all(name, &inner, &read_bare(&inner, &mut budget)?)?);
    }
    Ok(documents)
}

/// The policy in a ConfigMap from the cluster.
pub fn config_map_source(config_map: &ConfigMap) -> Result<Arc<Source>, Diagnostics> {
    let name = config_map.metadata.name.as_deref().unwrap_or_default();
    let text = config_map.data.iter().flatten().map(|(key, text)| (key, text.as_bytes()));
    // `kubectl create configmap` puts a file here if it is not UTF-8.
    let binary = config_map.binary_data.iter().flatten().map(|(key, bytes)| (key, &bytes.0[..]));
    let mut entries = text.chain(binary);
    if let Some((_, bytes)) = entries.clone().find(|(key, _)| *key == KEY) {
        return Ok(Source::new(format!("{name}/{KEY}"), bytes));
    }
    let help = match entries.next() {
        Some((key, _)) => format!("rename {} to `{KEY}`", quoted(key)),
        None => "add it, or remove the label that makes this a policy".to_owned(),
    };
    Err(Diagnostic::error(&Source::new(name, &[]), None, NO_KEY).with_help(help).into())
}

fn read_bare(
    source: &Arc<Source>,
    budget: &mut AliasBudget,
) -> Result<Vec<file::Policy>, Diagnostic> {
    let policies = yaml::read_within(source, budget)?;
    if policies.is_empty() {
        // An empty file was more likely cut short than meant to remove every rule.
        let error = Diagnostic::error(source, None, "the policy is empty");
        return Err(error.with_help("a policy without rules is `version: 1`"));
    }
    Ok(policies)
}

fn compile_all(
    name: &str,
    source: &Arc<Source>,
    policies: &[file::Policy],
) -> Result<Vec<Loaded>, Diagnostics> {
    policies.iter().map(|policy| compile::document(name, source, policy, built_in())).collect()
}

/// The few fields of a manifest that show whether it holds a policy.
#[derive(Deserialize)]
struct MaybeConfigMap {
    kind: Option<String>,
    metadata: Option<Named>,
    data: Option<Data>,
    items: Option<Vec<MaybeConfigMap>>,
}

#[derive(Deserialize)]
struct Named {
    name: Option<String>,
    labels: Option<PolicyLabel>,
}

#[derive(Deserialize)]
struct PolicyLabel {
    #[serde(rename = "podplacer.io/policy")]
    value: Option<At<String>>,
}

#[derive(Deserialize)]
struct Data {
    #[serde(rename = "policy.yaml")]
    policy: Option<At<String>>,
}

/// A ConfigMap's policy, or the error that it has none.
type Embedded = Result<Arc<Source>, Diagnostic>;

/// The policies in the file's ConfigMaps, in name order. `None` if the file is not manifests.
pub(super) fn config_maps(source: &Arc<Source>) -> Result<Option<Vec<Embedded>>, Diagnostic> {
    let mut manifests: Vec<MaybeConfigMap> = yaml::read(source)?;
    if manifests.is_empty() || manifests.iter().any(|manifest| manifest.kind.is_none()) {
        return Ok(None);
    }
    let listed: Vec<_> =
        manifests.iter_mut().filter_map(|list| list.items.take()).flatten().collect();
    manifests.extend(listed);
    manifests.retain(|manifest| manifest.kind.as_deref() == Some("ConfigMap"));
    manifests.sort_by_cached_key(|manifest| manifest.metadata.as_ref()?.name.clone());
    let policies = manifests.into_iter().filter_map(|manifest| {
        let label = manifest.metadata.and_then(|metadata| metadata.labels?.value);
        let label = label.filter(|label| label.value == "true");
        let lacking = label.map(|label| Err(Diagnostic::error(source, label.span, NO_KEY)));
        let text = manifest.data.and_then(|data| data.policy);
        text.map(|text| Ok(source.embedded(KEY, &text, text.span))).or(lacking)
    });
    Ok(Some(policies.collect()))
}
