//! Runs a kubeconfig's credential plugin (`exec`).
//!
//! kube would run the plugin three times for one client, and so perhaps open three browser windows:
//! - <https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/client/config_ext.rs#L353>
//! - <https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/client/config_ext.rs#L416>
//! - <https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/client/builder.rs#L427>

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::{Command, Stdio};

use kube::config::{ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;

use super::credential::Credential;
use super::error::PluginError;
use super::{ClientError, kuberc, program};

pub struct Plugin {
    pub exec: ExecConfig,
    pub cluster: ExecAuthCluster,
}

#[derive(Deserialize)]
struct ExecCredential {
    status: Credential,
}

impl Plugin {
    pub async fn run(&self) -> Result<Credential, ClientError> {
        let command = self.exec.command.clone().unwrap_or_default();
        self.credential(&command).await.map_err(|cause| ClientError::Plugin { command, cause })
    }

    async fn credential(&self, name: &str) -> Result<Credential, PluginError> {
        let program = program::find(name);
        // The policy is asked first, so that nobody is told to install a forbidden plugin.
        kuberc::permit(program.as_deref().unwrap_or(Path::new(name)))?;
        let mut command = self.command(&program.ok_or_else(|| self.missing())?)?;
        let output = tokio::task::spawn_blocking(move || command.output()).await;
        let output = output.unwrap_or_else(|error| Err(error.into()));
        let output = output.map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => self.missing(),
            _ => PluginError::Start(error),
        })?;
        if !output.status.success() {
            return Err(PluginError::Failed(output.status));
        }
        let printed =
            serde_saphyr::from_slice(&output.stdout).map(|printed: ExecCredential| printed.status);
        printed.ok().filter(|credential| !credential.is_empty()).ok_or(PluginError::NoCredential)
    }

    fn missing(&self) -> PluginError {
        let one_line = |hint: &str| hint.split_whitespace().collect::<Vec<_>>().join(" ");
        PluginError::Missing { hint: self.exec.install_hint.as_deref().map(one_line) }
    }

    fn command(&self, program: &Path) -> Result<Command, PluginError> {
        let Self { exec, cluster } = self;
        // The plugin gets standard input only if that is a terminal. A pipe holds podplacer's input.
        let is_interactive = match (&exec.interactive_mode, io::stdin().is_terminal()) {
            (Some(ExecInteractiveMode::Never), _) => false,
            (Some(ExecInteractiveMode::Always), false) => return Err(PluginError::NoTerminal),
            (_, is_terminal) => is_terminal,
        };
        let mut spec = json!({"interactive": is_interactive});
        if exec.provide_cluster_info {
            spec["cluster"] = json!(cluster);
        }
        let request =
            json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": spec});
        let variables = exec.env.iter().flatten();

        let mut command = Command::new(program);
        command
            .args(exec.args.iter().flatten())
            .envs(variables.filter_map(|entry| entry.get("name").zip(entry.get("value"))))
            .env("KUBERNETES_EXEC_INFO", request.to_string())
            .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
            .stderr(Stdio::inherit());
        Ok(command)
    }
}
