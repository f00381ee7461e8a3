//! kubectl's preferences file can forbid credential plugins, since a kubeconfig from elsewhere may
//! name any program. See <https://kubernetes.io/docs/reference/kubectl/kuberc/#credential-plugin-policy>.

use std::env;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::Deserialize;

/// It completes "the credential plugin …".
#[derive(Debug, thiserror::Error)]
#[error("may not run: {} {reason}", .file.display())]
pub struct Forbidden {
    file: PathBuf,
    reason: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Preference {
    credential_plugin_policy: Option<String>,
    credential_plugin_allowlist: Option<Vec<Entry>>,
}

#[derive(Deserialize)]
struct Entry {
    /// Kubernetes 1.35 calls it `name`.
    #[serde(alias = "name")]
    command: PathBuf,
}

/// A file that cannot be read forbids every plugin, since it may have been meant to.
pub fn permit(program: &str) -> Result<(), Forbidden> {
    let named = env::var_os("KUBERC").filter(|path| !path.is_empty());
    let is_off = named.as_ref().is_some_and(|path| path == "off")
        || env::var("KUBECTL_KUBERC").is_ok_and(|gate| gate.eq_ignore_ascii_case("false"));
    let at_home = || env::home_dir().unwrap_or_default().join(".kube/kuberc");
    let file = named.clone().map_or_else(at_home, PathBuf::from);
    let documents = match std::fs::read(&file) {
        _ if is_off => return Ok(()),
        Err(error) if error.kind() == ErrorKind::NotFound && named.is_none() => return Ok(()),
        Err(error) => Err(error.to_string()),
        Ok(bytes) => serde_saphyr::from_slice_multiple::<Preference>(&bytes)
            .map_err(|error| error.without_snippet().to_string()),
    };
    let reason = match documents {
        Ok(documents) => documents.iter().find_map(|document| document.objection(program.as_ref())),
        Err(cause) => Some(format!("cannot be read: {cause}")),
    };
    reason.map_or(Ok(()), |reason| Err(Forbidden { file, reason }))
}

impl Preference {
    fn objection(&self, program: &Path) -> Option<String> {
        let policy = self.credential_plugin_policy.as_deref().unwrap_or_default();
        match (policy, &self.credential_plugin_allowlist) {
            ("" | "AllowAll", None) => None,
            ("Allowlist", entries) => {
                let is_listed = |entry: &Entry| located(&entry.command) == located(program);
                let is_allowed = entries.iter().flatten().any(is_listed);
                (!is_allowed).then(|| "does not list it in credentialPluginAllowlist".into())
            }
            ("" | "AllowAll", Some(_)) => {
                Some("has a credentialPluginAllowlist, but not the policy Allowlist".into())
            }
            (other, _) => Some(format!("has the credentialPluginPolicy {other:?}")),
        }
    }
}

/// The file that `command` would run. As in kubectl, links are not followed.
fn located(command: &Path) -> PathBuf {
    let search_path = env::var_os("PATH").filter(|_| command.components().count() == 1);
    let mut candidates = search_path.iter().flat_map(env::split_paths).map(|dir| dir.join(command));
    candidates.find(|path| is_program(path)).unwrap_or_else(|| command.to_owned())
}

fn is_program(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
