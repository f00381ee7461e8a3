//! The pinned programs, from `tests/tools.sh`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Mutex,
};

use super::{cleanup::lock, repo};

/// A command for a pinned program, which is installed on first use. Its environment is empty, so
/// that it never sees the user's kubeconfig, caches or proxy.
pub fn tool(name: &str) -> Command {
    static PATHS: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let mut paths = lock(&PATHS);
    let path = paths.entry(name.into()).or_insert_with(|| {
        let mut script = Command::new(repo("tests/tools.sh"));
        // Its progress and errors go straight to the terminal.
        let output = script.arg(name).stderr(Stdio::inherit()).output().expect("the script runs");
        assert!(output.status.success(), "tests/tools.sh could not provide {name}");
        Path::new(String::from_utf8_lossy(&output.stdout).trim_end()).join(name)
    });
    let mut command = Command::new(path);
    command.env_clear();
    command
}
