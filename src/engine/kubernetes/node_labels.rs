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
