//! Which namespaces the chart's registration sends to podplacer. The server never sees the others.

use crate::engine::kubernetes::{NamespaceFacts, Operator, Requirement, Selector};
use crate::engine::placement::Judged;
use crate::engine::text::Text;

const LABEL: &str = "podplacer.io/placement";
const NAME_LABEL: &str = "kubernetes.io/metadata.name";
const VALUES: [&str; 2] = ["enabled", "required"];
/// Left out whatever its labels, as is `home`, the namespace that podplacer runs in.
const EXCLUDED: &str = "kube-system";

/// Where the chart installs podplacer, unless it is told otherwise.
pub const DEFAULT_HOME: &str = "podplacer-system";

/// Selects the namespaces that an installation looks after: those in `within` but for the two that
/// are left out. Reservations hold in all of them.
pub fn share(home: &str, within: Option<&Selector>) -> Selector {
    let others =
        Requirement::new(NAME_LABEL.into(), Operator::NotIn, [EXCLUDED, home].map(Text::from));
    Selector([others].into_iter().chain(within.into_iter().flat_map(|selector| selector.0.to_vec())).collect())
}

/// Selects those of `share` that have one of these names.
pub fn named(share: &Selector, names: &[String]) -> Selector {
    let names: Vec<_> = names.iter().map(Text::from).collect();
    let listed = Requirement::new(NAME_LABEL.into(), Operator::In, names);
    Selector([listed].into_iter().chain(share.0.to_vec()).collect())
}

/// Gives a namespace the label, unless it has opted in already. A rule may select by that too.
pub fn assume(namespace: &mut NamespaceFacts) {
    if !namespace.labels.get(LABEL).is_some_and(|value| VALUES.contains(&value.as_str())) {
        namespace.labels.insert(LABEL.into(), VALUES[0].into());
    }
}

/// Selects those of `share` that have opted in.
pub fn opted_in(share: &Selector) -> Selector {
    let label = Requirement::new(LABEL.into(), Operator::In, VALUES.map(Text::from));
    Selector([label].into_iter().chain(share.0.to_vec()).collect())
}

#[derive(Clone, Copy, PartialEq)]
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

    /// How the reservations see a workload in `namespace`. `home` is `None` if it is not known.
    pub fn judged(self, namespace: &str, home: Option<&str>) -> Option<Judged> {
        match self {
            Self::Excluded => None,
            _ if home.is_none() && namespace == DEFAULT_HOME => None,
            Self::No => Some(Judged::AsItCame),
            Self::Yes | Self::Unknown => Some(Judged::AsPlaced),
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
