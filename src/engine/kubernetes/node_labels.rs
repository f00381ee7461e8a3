//! The labels that Kubernetes itself gives to nodes, and what they say about a node's OS.

use super::Labels;

pub(super) const OS: &str = "kubernetes.io/os";
const BETA_OS: &str = "beta.kubernetes.io/os";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub(super) const WINDOWS_BUILD: &str = "node.kubernetes.io/windows-build";
/// The labels that tell only a node's OS and architecture. To select by them is not to choose nodes.
pub(super) const PLATFORM: [&str; 5] =
    [OS, BETA_OS, WINDOWS_BUILD, "kubernetes.io/arch", "beta.kubernetes.io/arch"];

/// The OS of a node that has this label, if the label tells.
pub fn os_named_by<'a>(key: &str, value: &'a str) -> Option<&'a str> {
    match key {
        OS | BETA_OS => Some(value),
        WINDOWS_BUILD => Some("windows"),
        _ => None,
    }
}

pub fn os_selected_by(selector: &Labels) -> Option<&str> {
    [OS, BETA_OS, WINDOWS_BUILD].iter().find_map(|key| os_named_by(key, selector.get(*key)?))
}

/// The labels that Kubernetes has renamed, each as its deprecated name and its current name. A node
/// that has both has one value in both. The OS is not listed, since [`os_named_by`] covers it.
pub const RENAMED: [(&str, &str); 4] = [
    ("beta.kubernetes.io/arch", "kubernetes.io/arch"),
    ("beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type"),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"),
];

/// The current name of the label `key`, which is `key` itself unless that name is deprecated.
pub fn current_name(key: &str) -> &str {
    RENAMED.iter().find(|(deprecated, _)| *deprecated == key).map_or(key, |(_, current)| current)
}

/// `key`, and then the label's other name if it has two.
pub fn names_of(key: &str) -> impl Iterator<Item = &str> {
    let pair = RENAMED.into_iter().find(|(old, new)| [*old, *new].contains(&key));
    let other = pair.map(|(old, new)| if old == key { new } else { old });
    [key].into_iter().chain(other)
}

/// `selector`, with each deprecated label under its current name.
pub fn with_current_names(mut selector: Labels) -> Labels {
    for (deprecated, current) in RENAMED {
        if let Some(value) = selector.remove(deprecated) {
            selector.entry(current.into()).or_insert(value);
        }
    }
    selector
}
