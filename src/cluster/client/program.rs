//! Finds the file that a credential plugin's `command` names, as kubectl does.
//!
//! `std::process::Command` would search the `PATH` that the kubeconfig sets for the plugin. A
//! kubeconfig could then run any program under a name that kuberc allows. kubectl's way is in
//! <https://github.com/kubernetes/kubernetes/blob/master/staging/src/k8s.io/client-go/plugin/pkg/client/auth/exec/exec.go>.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Component, Path, PathBuf};

/// The absolute path of `command`, with links not followed. A bare name is looked for in the
/// absolute directories of this process's `PATH`, and gives `None` if it is in none of them.
pub fn find(command: &str) -> Option<PathBuf> {
    if command.contains('/') {
        return path::absolute(command).ok().map(|path| without_dots(&path));
    }
    env::split_paths(&env::var_os("PATH")?)
        .filter(|directory| directory.is_absolute())
        .map(|directory| without_dots(&directory.join(command)))
        .find(|path| is_executable(path))
}

/// `path` with each `..` resolved in its text alone, like Go's `filepath.Clean`.
fn without_dots(path: &Path) -> PathBuf {
    let mut clean = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            clean.pop();
        } else {
            clean.push(component);
        }
    }
    clean
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}
