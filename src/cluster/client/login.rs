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

pub enum Login {
    Plugin(Box<Plugin>),
    Oidc(Oidc),
    /// kube would send the file's last newline as part of the token, and fail.
    TokenFile(PathBuf),
}

/// In the shape of an `ExecCredential`'s status. The certificate and the key are PEM.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Credential {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<Timestamp>,
}

impl Login {
    /// Leaves in `user` what never changes. `file` is the kubeconfig that defines it, as `name`.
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
        // kubectl prefers the file to the token, if the file is there.
        if user.token.is_some() && !token_file.as_ref().is_some_and(|it| Path::new(it).exists()) {
            return Ok(None);
        }
        let certificate =
            user.client_certificate.as_ref().or(user.client_certificate_data.as_ref());
        let exec = exec.filter(|_| certificate.is_none() && user.username.is_none());
        let plugin = exec.map(|exec| Self::Plugin(Box::new(Plugin { exec, cluster })));
        Ok(token_file.map(|path| Self::TokenFile(path.into())).or(plugin))
    }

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

    /// Returns when it expires.
    pub fn put_in(self, user: &mut AuthInfo) -> Timestamp {
        if let Some(token) = filled(self.token.as_ref()) {
            user.token = Some(token.into());
        }
        if let Some(certificate) = filled(self.client_certificate_data.as_ref()) {
            user.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            user.client_key_data =
                self.client_key_data.map(|key| BASE64_STANDARD.encode(key).into());
        }
        self.expiration_timestamp.unwrap_or(Timestamp::MAX)
    }
}
