//! What a decision knows of a namespace, including the placement that its annotations ask for.
//! Those annotations are the ones that the plugins PodNodeSelector and PodTolerationRestriction
//! read.

use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Map, Value};

use super::{Labels, Scheduling, Syntax, Toleration, labels_from_api};
use crate::engine::json::Unknown;
use crate::engine::text::{Text, quoted};

pub const NODE_SELECTOR: &str = "scheduler.alpha.kubernetes.io/node-selector";
pub const DEFAULT_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";

#[derive(Default)]
pub struct NamespaceFacts {
    pub labels: Labels,
    pub annotations: Labels,
    /// The selector and tolerations that the plugins' annotations ask for. Few namespaces have any.
    pub asked: Option<Box<Scheduling>>,
    /// The plugins' annotations that are invalid, and so supply nothing.
    pub skipped: Vec<Arc<SkippedAnnotation>>,
}

#[derive(Debug, thiserror::Error)]
#[error("{key} is skipped: {cause}")]
pub struct SkippedAnnotation {
    key: &'static str,
    #[source]
    cause: AnnotationError,
}

#[derive(Debug, thiserror::Error)]
enum AnnotationError {
    #[error("{} is not a valid key=value", quoted(.0))]
    Label(Text),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("{0}")]
    Toleration(String),
}

impl From<ObjectMeta> for NamespaceFacts {
    fn from(metadata: ObjectMeta) -> Self {
        let annotations = labels_from_api(metadata.annotations);
        let mut skipped = Vec::new();
        let asked = Scheduling {
            node_selector: read(&annotations, NODE_SELECTOR, annotated_selector, &mut skipped),
            tolerations: read(
                &annotations,
                DEFAULT_TOLERATIONS,
                annotated_tolerations,
                &mut skipped,
            ),
            ..Scheduling::default()
        };
        let asked = (asked != Scheduling::default()).then(|| Box::new(asked));
        Self { labels: labels_from_api(metadata.labels), annotations, asked, skipped }
    }
}

fn read<T: Default>(
    annotations: &Labels,
    key: &'static str,
    parse: fn(&str) -> Result<T, AnnotationError>,
    skipped: &mut Vec<Arc<SkippedAnnotation>>,
) -> T {
    let parsed = annotations.get(key).filter(|text| !text.is_empty()).map(|text| parse(text));
    let skip = |cause| skipped.push(Arc::new(SkippedAnnotation { key, cause }));
    parsed.and_then(|parsed| parsed.map_err(skip).ok()).unwrap_or_default()
}

fn annotated_selector(text: &str) -> Result<Labels, AnnotationError> {
    let pairs = text.split(',').map(|pair| {
        pair.split_once('=')
            .map(|(key, value)| (Text::from(key.trim()), Text::from(value.trim())))
            .filter(|(key, value)| Syntax::LabelKey.allows(key) && Syntax::LabelValue.allows(value))
            .ok_or_else(|| AnnotationError::Label(pair.into()))
    });
    pairs.collect()
}

fn annotated_tolerations(text: &str) -> Result<Vec<Toleration>, AnnotationError> {
    let entries: Option<Vec<Map<String, Value>>> = serde_json::from_str(text)?;
    let read = |entry: Map<String, Value>| {
        // The plugin reads field names in any letter case, as Go does.
        let fields = entry.into_iter().map(|(name, value)| {
            (name.to_lowercase().replace("tolerationseconds", "tolerationSeconds"), value)
        });
        let toleration: Toleration = serde_json::from_value(Value::Object(fields.collect()))?;
        let toleration = Toleration { unknown: Unknown::default(), ..toleration };
        toleration
            .fault()
            .map_or(Ok(toleration), |fault| Err(AnnotationError::Toleration(fault.message)))
    };
    entries.into_iter().flatten().map(read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn annotated(key: &str, value: &str) -> (Vec<String>, usize) {
        let annotations = Some([(key.to_owned(), value.to_owned())].into());
        let facts = NamespaceFacts::from(ObjectMeta { annotations, ..ObjectMeta::default() });
        let Scheduling { node_selector, tolerations, .. } = *facts.asked.unwrap_or_default();
        let selector =
            node_selector.iter().map(|(key, value)| format!("nodeSelector {key}={value}"));
        let tolerations = tolerations.iter().map(|toleration| format!("toleration {toleration}"));
        (selector.chain(tolerations).collect(), facts.skipped.len())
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
