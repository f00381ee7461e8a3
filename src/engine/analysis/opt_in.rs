//! Which namespaces the chart's registration sends to podplacer. The server never sees the others.

use crate::engine::kubernetes::{NamespaceFacts, Selector};

const LABEL: &str = "podplacer.io/placement";
const VALUES: [&str; 2] = ["enabled", "required"];
/// Left out whatever its labels, as is `home`, the namespace that podplacer runs in.
const EXCLUDED: &str = "kube-system";

/// Selects the namespaces that have opted in, as far as they are in `share`.
pub fn selector(home: &str, share: Option<&Selector>) -> String {
    let mut parts = vec![
        format!("{LABEL} in ({})", VALUES.join(",")),
        format!("kubernetes.io/metadata.name notin ({EXCLUDED},{home})"),
    ];
    parts.extend(share.iter().flat_map(|share| share.0.iter()).map(ToString::to_string));
    parts.join(",")
}

#[derive(Clone, Copy)]
pub enum OptIn {
    Yes,
    No,
    Excluded,
    Unknown,
}

impl OptIn {
    pub fn of(namespace: &str, facts: Option<&NamespaceFacts>, home: Option<&str>) -> Self {
        match facts.map(|facts| facts.labels.get(LABEL)) {
            _ if namespace == EXCLUDED || home == Some(namespace) => Self::Excluded,
            Some(Some(value)) if VALUES.contains(&value.as_str()) => Self::Yes,
            Some(_) => Self::No,
            None => Self::Unknown,
        }
    }

    pub fn known(self) -> Option<bool> {
        match self {
            Self::Yes => Some(true),
            Self::No | Self::Excluded => Some(false),
            Self::Unknown => None,
        }
    }

    pub fn warning(self, namespace: &str) -> Option<String> {
        match self {
            Self::Yes | Self::Unknown => None,
            Self::Excluded => Some(format!("nothing in {namespace} is ever placed")),
            Self::No => Some(format!(
                "namespace {namespace} has not opted in, so nothing in it is placed until \
                 `kubectl label namespace {namespace} {LABEL}=enabled`"
            )),
        }
    }
}
