//! The credential plugin policy in kuberc, which is kubectl's preferences file. Users set that
//! policy because a kubeconfig from elsewhere may name any program. kube does not read kuberc.
//!
//! The rules are those of `LoadKuberc` in kubectl's `pkg/kuberc`, and of `ValidatePluginPolicy` and
//! `checkAllowlistLocked` in
//! <https://github.com/kubernetes/kubernetes/blob/master/staging/src/k8s.io/client-go/plugin/pkg/client/auth/exec/exec.go>.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;

use super::program;

/// Why kuberc keeps a plugin from running. The message completes "the credential plugin …".
#[derive(Debug, thiserror::Error)]
#[error("may not run: {} {reason}", .file.display())]
pub struct Forbidden {
    file: PathBuf,
    reason: String,
}

/// The part of a kuberc document that concerns credential plugins.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Kuberc {
    credential_plugin_policy: Option<String>,
    credential_plugin_allowlist: Option<Vec<AllowlistEntry>>,
}

#[derive(Deserialize)]
struct AllowlistEntry {
    /// A plugin's bare name or absolute path. Kubernetes 1.35 calls this field `name`.
    #[serde(alias = "name")]
    command: String,
}

/// Checks that the user's kuberc lets the plugin at `program` run.
///
/// This is stricter than kubectl, which passes over a broken `~/.kube/kuberc` and heeds only a
/// file's first document. What cannot be read here may have been meant to forbid the plugin.
pub fn permit(program: &Path) -> Result<(), Forbidden> {
    let named = env::var_os("KUBERC").filter(|path| !path.is_empty());
    let is_off = named.as_ref().is_some_and(|path| path == "off")
        || env::var("KUBECTL_KUBERC").is_ok_and(|gate| gate.eq_ignore_ascii_case("false"));
    if is_off {
        return Ok(());
    }
    let at_home = || env::home_dir().unwrap_or_default().join(".kube/kuberc");
    let file = named.clone().map_or_else(at_home, PathBuf::from);
    let is_absent = |kind| matches!(kind, ErrorKind::NotFound | ErrorKind::NotADirectory);
    let objection = match fs::read(&file) {
        Ok(bytes) => objection_in(&bytes, program),
        Err(error) if named.is_none() && is_absent(error.kind()) => None,
        Err(error) => Some(format!("cannot be read: {error}")),
    };
    objection.map_or(Ok(()), |reason| Err(Forbidden { file, reason }))
}

/// Why a kuberc with these contents forbids `program`, if any of its documents does.
fn objection_in(kuberc: &[u8], program: &Path) -> Option<String> {
    let (text, ..) = encoding_rs::UTF_8.decode(kuberc);
    match serde_saphyr::from_multiple::<Kuberc>(&text) {
        Ok(documents) => documents.iter().find_map(|document| document.objection(program)),
        Err(error) => Some(format!("is malformed: {}", error.without_snippet())),
    }
}

impl Kuberc {
    fn objection(&self, program: &Path) -> Option<String> {
        let policy = self.credential_plugin_policy.as_deref().unwrap_or_default();
        match (policy, &self.credential_plugin_allowlist) {
            ("" | "AllowAll", None) => None,
            ("Allowlist", entries) => {
                let is_allowed = entries.iter().flatten().any(|entry| entry.names(program));
                (!is_allowed).then(|| "does not list it in credentialPluginAllowlist".into())
            }
            ("" | "AllowAll", Some(_)) => {
                Some("has a credentialPluginAllowlist, but not the policy Allowlist".into())
            }
            (other, _) => Some(format!("has the credentialPluginPolicy {other:?}")),
        }
    }
}

impl AllowlistEntry {
    /// Whether this entry stands for `program`. A relative path stands for no program, since what
    /// it meant would depend on the working directory.
    fn names(&self, program: &Path) -> bool {
        let is_bare_name = !self.command.contains('/');
        Path::new(&self.command) == program
            || is_bare_name && program::find(&self.command).is_some_and(|found| found == program)
    }
}
