//! Credentials that expire, and where the next one comes from.

use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::{SignedDuration, Timestamp};
use kube::config::{AuthInfo, ExecAuthCluster};
use serde::Deserialize;

use super::ClientError;
use super::kubeconfig::filled;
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

/// A token, or a certificate and its key in PEM. The fields are those of the `status` that a
/// credential plugin prints.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Credential {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<Timestamp>,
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

impl Credential {
    pub fn token(token: &str, expires: Timestamp) -> Self {
        Self { token: Some(token.into()), expiration_timestamp: Some(expires), ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        filled(self.token.as_ref()).or(filled(self.client_certificate_data.as_ref())).is_none()
    }

    /// Makes this the credential of `user`, and returns when the credential expires, if ever.
    pub fn put_in(self, user: &mut AuthInfo) -> Option<Timestamp> {
        if let Some(token) = filled(self.token.as_ref()) {
            user.token = Some(token.into());
        }
        if let Some(certificate) = filled(self.client_certificate_data.as_ref()) {
            user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            user.client_key_data =
                self.client_key_data.map(|key| BASE64_STANDARD.encode(key).into());
        }
        self.expiration_timestamp
    }
}
