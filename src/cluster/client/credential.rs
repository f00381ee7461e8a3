//! A credential that expires, and how it is handed to kube.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use jiff::Timestamp;
use kube::config::AuthInfo;
use serde::Deserialize;

use super::tidy::filled;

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
