//! Where a Pod keeps data, by what becomes of that when the Pod is replaced.

use std::collections::HashSet;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::engine::text::Text;

#[derive(Clone, Default)]
pub struct Storage {
    /// The Pod's volume claims, which a new Pod would mount too.
    pub claims: Vec<Text>,
    /// The `claims` that the Pod can write to.
    pub written_claims: Vec<Text>,
    /// A path of the node that the Pod can write to. The data there would stay behind.
    pub host_path: Option<Text>,
    /// The volumes that are deleted with the Pod, as in `emptyDir cache`.
    pub scratch: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PodVolume {
    name: Text,
    persistent_volume_claim: Option<ClaimSource>,
    host_path: Option<HostPath>,
    empty_dir: Option<IgnoredAny>,
    ephemeral: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ClaimSource {
    claim_name: Text,
    read_only: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HostPath {
    path: Text,
    r#type: Text,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Container {
    volume_mounts: Vec<Mount>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Mount {
    name: Text,
    read_only: bool,
}

impl Storage {
    /// The volumes whose data a new Pod on another node would not have.
    pub fn on_node(&self) -> impl Iterator<Item = String> {
        let host_path = self.host_path.iter().map(|path| format!("hostPath {path}"));
        self.scratch.iter().cloned().chain(host_path)
    }

    pub(super) fn of<'a>(
        volumes: Vec<PodVolume>,
        containers: impl Iterator<Item = &'a Container>,
    ) -> Self {
        let mounts = containers.flat_map(|container| &container.volume_mounts);
        let written: HashSet<_> =
            mounts.filter(|mount| !mount.read_only).map(|mount| &mount.name).collect();
        let mut storage = Self::default();
        for volume in volumes {
            let is_written = written.contains(&volume.name);
            if let Some(ClaimSource { claim_name, read_only }) = volume.persistent_volume_claim {
                if is_written && !read_only {
                    storage.written_claims.push(claim_name.clone());
                }
                storage.claims.push(claim_name);
            } else if let Some(HostPath { path, r#type }) = volume.host_path {
                if is_written && !matches!(&*r#type, "Socket" | "CharDevice") {
                    storage.host_path.get_or_insert(path);
                }
            } else if volume.empty_dir.is_some() {
                storage.scratch.push(format!("emptyDir {}", volume.name));
            } else if volume.ephemeral.is_some() {
                storage.scratch.push(format!("ephemeral volume {}", volume.name));
            }
        }
        storage
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::engine::analysis::drift::LivePod;

    fn storage(volumes: &Value, mount: &Value) -> super::Storage {
        let spec = json!({"volumes": volumes, "initContainers": [{"volumeMounts": [mount]}]});
        serde_json::from_value::<LivePod>(json!({"metadata": {}, "spec": spec})).unwrap().storage
    }

    #[test]
    fn a_host_path_holds_data_only_if_it_is_written_and_no_socket() {
        let holds_data = |kind: &str, mount: Value| {
            let volumes = json!([{"name": "a", "hostPath": {"path": "/a", "type": kind}}]);
            storage(&volumes, &mount).host_path.is_some()
        };
        assert!(holds_data("", json!({"name": "a"})));
        assert!(!holds_data("", json!({"name": "a", "readOnly": true})));
        assert!(!holds_data("", json!({"name": "other"})));
        assert!(!holds_data("Socket", json!({"name": "a"})));
    }

    #[test]
    fn scratch_volumes_are_named() {
        let volumes = json!([
            {"name": "a", "emptyDir": {}},
            {"name": "b", "ephemeral": {}},
            {"name": "c", "secret": {}},
        ]);
        assert_eq!(storage(&volumes, &json!({})).scratch, ["emptyDir a", "ephemeral volume b"]);
    }
}
