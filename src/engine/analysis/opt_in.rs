//! Which namespaces the chart's registration sends to podplacer. The server never sees the others.

use crate::engine::kubernetes::{NamespaceFacts, Operator, Requirement, Selector};
use crate::engine::placement::Judged;
use crate::engine::text::Text;

const LABEL: &str = "podplacer.io/placement";
const NAME_LABEL: &str = "kubernetes.io/metadata.name";
const VALUES: [&str; 2] = ["enabled", "required"];
/// The namespace that is never placed, whatever its labels. Nor is podplacer's own namespace.
const EXCLUDED: &str = "kube-system";

/// Where the chart installs podplacer, unless it is told otherwise.
pub const DEFAULT_HOME: &str = "podplacer-system";

/// A selector for the namespaces that an installation looks after: all that `within` selects,
/// except kube-system and podplacer's `home`. Reservations hold in all of them.
pub fn share(home: &str, within: Option<&Selector>) -> Selector {
    let others =
        Requirement::new(NAME_LABEL.into(), Operator::NotIn, [EXCLUDED, home].map(Text::from));
    Selector(
        [others]
            .into_iter()
            .chain(within.into_iter().flat_map(|selector| selector.0.to_vec()))
            .collect(),
    )
}

/// The part of a registration's `namespaceSelector` that the chart's user wrote. The chart adds the
/// opt-in label, and leaves out kube-system and podplacer's `home`.
pub fn own_part(registered: &Selector, home: &str) -> Selector {
    let always = share(home, None);
    let is_own =
        |requirement: &&Requirement| requirement.key != LABEL && !always.0.contains(requirement);
    Selector(registered.0.iter().filter(is_own).cloned().collect())
}

/// Narrows the selector `share` to the namespaces with these `names`.
pub fn named(share: &Selector, names: &[String]) -> Selector {
    let names: Vec<_> = names.iter().map(Text::from).collect();
    let listed = Requirement::new(NAME_LABEL.into(), Operator::In, names);
    Selector([listed].into_iter().chain(share.0.to_vec()).collect())
}

/// Gives `namespace` the opt-in label, unless it has opted in already. This matters because a rule
/// may select by that label too.
pub fn assume(namespace: &mut NamespaceFacts) {
    if !namespace.labels.get(LABEL).is_some_and(|value| VALUES.contains(&value.as_str())) {
        namespace.labels.insert(LABEL.into(), VALUES[0].into());
    }
}

/// Whether `namespace` has the opt-in label, even with a value that opts out.
pub fn is_labelled(namespace: &NamespaceFacts) -> bool {
    namespace.labels.contains_key(LABEL)
}

/// Whether `namespace` refuses new Pods while podplacer is unreachable.
pub fn is_required(namespace: &NamespaceFacts) -> bool {
    namespace.labels.get(LABEL).is_some_and(|value| value == VALUES[1])
}

/// Narrows the selector `share` to the namespaces that have opted in.
pub fn opted_in(share: &Selector) -> Selector {
    let label = Requirement::new(LABEL.into(), Operator::In, VALUES.map(Text::from));
    Selector([label].into_iter().chain(share.0.to_vec()).collect())
}

#[derive(Clone, Copy, PartialEq)]
pub enum OptIn {
    Yes,
    No,
    Excluded,
    /// The installation's `namespaceSelector` does not match the namespace.
    Unselected,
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

    /// Takes into account that the installation looks after only the namespaces that `selector` matches.
    pub fn within(self, selector: &Selector, facts: Option<&NamespaceFacts>) -> Self {
        let is_outside = facts.is_some_and(|facts| !selector.matches(&facts.labels));
        if is_outside && self != Self::Excluded { Self::Unselected } else { self }
    }

    /// Whether reservations judge a workload in `namespace` as it came, as it is placed, or not at
    /// all. `home` is podplacer's own namespace, if that is known.
    pub fn judged(self, namespace: &str, home: Option<&str>) -> Option<Judged> {
        match self {
            Self::Excluded | Self::Unselected => None,
            _ if home.is_none() && namespace == DEFAULT_HOME => None,
            Self::No => Some(Judged::AsItCame),
            Self::Yes | Self::Unknown => Some(Judged::AsPlaced),
        }
    }

    pub fn known(self) -> Option<bool> {
        match self {
            Self::Yes => Some(true),
            Self::No | Self::Excluded | Self::Unselected => Some(false),
            Self::Unknown => None,
        }
    }

    pub fn warning(self, namespace: &str) -> Option<String> {
        match self {
            Self::Yes | Self::Unknown => None,
            Self::Excluded => Some(format!("nothing in {namespace} is ever placed")),
            Self::Unselected => Some(format!(
                "namespace {namespace} does not match this installation's namespaceSelector, so \
                 it places nothing there"
            )),
            Self::No => Some(format!(
                "namespace {namespace} has not opted in, so nothing in it is placed until \
                 `kubectl label namespace {namespace} {LABEL}=enabled`"
            )),
        }
    }
}
