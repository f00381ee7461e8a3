//! X.509 v1 client certificates, which `openssl x509 -req` made until OpenSSL 3.2.
//!
//! rustls can present such a certificate, but cannot parse it to check that the key belongs to it.
//! rustls skips that check for a key that does not tell its public half:
//! <https://github.com/rustls/rustls/blob/b222836/rustls/src/crypto/signer.rs#L169-L173>.
//! The API server makes the same check anyway.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::config::AuthInfo;
use rustls::crypto::aws_lc_rs::{default_provider, sign::any_supported_type};
use rustls::crypto::{CryptoProvider, KeyProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{Signer, SigningKey};
use rustls::{SignatureAlgorithm, SignatureScheme};
use x509_parser::x509::X509Version;

/// Turns off rustls's check of the key, if `user` has a v1 certificate. That affects every kube
/// client in the process. The webhook's listener has a provider of its own, and still checks.
pub fn allow(user: &AuthInfo) {
    if version(user) == Some(X509Version::V1) {
        // Installing fails if the process has a provider already, such as from an earlier call.
        let _ = CryptoProvider { key_provider: &Unchecked, ..default_provider() }.install_default();
    }
}

/// The version of the user's client certificate. `None` if there is no certificate, or if it is
/// unreadable, which kube reports later.
fn version(user: &AuthInfo) -> Option<X509Version> {
    let pem = match &user.client_certificate_data {
        Some(data) => BASE64_STANDARD.decode(data).ok()?,
        None => std::fs::read(user.client_certificate.as_ref()?).ok()?,
    };
    let der = CertificateDer::from_pem_slice(&pem).ok()?;
    Some(x509_parser::parse_x509_certificate(&der).ok()?.1.version())
}

/// Loads private keys in a form that rustls cannot check against a certificate.
#[derive(Debug)]
struct Unchecked;

impl KeyProvider for Unchecked {
    fn load_private_key(
        &self,
        der: PrivateKeyDer<'static>,
    ) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        Ok(Arc::new(WithoutPublicHalf(any_supported_type(&der)?)))
    }
}

/// A key that signs as usual, but does not tell its public half.
#[derive(Debug)]
struct WithoutPublicHalf(Arc<dyn SigningKey>);

impl SigningKey for WithoutPublicHalf {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        self.0.choose_scheme(offered)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.0.algorithm()
    }
}
