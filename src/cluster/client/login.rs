//! Credentials that expire, and where the next one comes from.

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecAuthCluster};

use super::ClientError;
use super::credential::Credential;
use super::oidc::Oidc;
use super::plugin::Plugin;
use super::token_store::TokenStore;

/// A source of credentials that expire.
pub enum Login {
    Plugin(Box<Plugin>),
    Oidc(Oidc),
    /// A file that holds a token. kube would take the file's last newline as part of the token:
    /// <https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/client/auth/mod.rs#L131>.
    TokenFile(PathBuf),
}

impl Login {
    /// Moves the source of expiring credentials out of `user`, so that kube sees only the fixed
    /// ones. `file` is the kubeconfig that defines the user, and `name` is the user's name there.
    pub fn take_from(
        user: &mut AuthInfo,
        cluster: ExecAuthCluster,
        file: &Path,
        name: &str,
    ) -> Result<Option<Self>, ClientError> {
        let (exec, token_file) = (user.exec.take(), user.token_file.take());
        if let Some(provider) = user.auth_provider.take() {
            // kubectl has no other provider. kube's `gcp` runs any program, whatever kuberc says:
            // https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/client/auth/mod.rs#L438
            if provider.name != "oidc" {
                return Err(ClientError::Provider(provider.name));
            }
            let store = TokenStore { file: file.into(), user: name.into() };
            return Ok(Some(Self::Oidc(Oidc { settings: provider.config, store })));
        }
        // kubectl prefers a token file that exists to a token. kube prefers the token:
        // https://github.com/kube-rs/kube/blob/24f900a/kube-client/src/client/auth/mod.rs#L331
        if user.token.is_some() && !token_file.as_ref().is_some_and(|path| Path::new(path).exists())
        {
            return Ok(None);
        }
        // A plugin does not run for a user who already has a certificate or a password.
        let certificate =
            user.client_certificate.as_ref().or(user.client_certificate_data.as_ref());
        let exec = exec.filter(|_| certificate.is_none() && user.username.is_none());
        let plugin = exec.map(|exec| Self::Plugin(Box::new(Plugin { exec, cluster })));
        Ok(token_file.map(|path| Self::TokenFile(path.into())).or(plugin))
    }

    /// Gets a credential that is valid now.
    pub async fn credential(&mut self) -> Result<Credential, ClientError> {
        match self {
            Self::Plugin(plugin) => plugin.run().await,
            Self::Oidc(oidc) => Ok(oidc.credential().await.map_err(Box::new)?),
            Self::TokenFile(path) => {
                let token = std::fs::read_to_string(&path)
                    .map_err(|cause| ClientError::TokenFile(path.clone(), cause))?;
                Ok(Credential::token(token.trim(), Timestamp::now() + SignedDuration::from_mins(1)))
            }
        }
    }
}
