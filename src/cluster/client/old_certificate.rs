//! X.509 v1 client certificates, which `openssl x509 -req` made until OpenSSL 3.2.
//!
//! rustls can present one, but cannot parse it to check that the key belongs to it. It skips that
//! check for a key that does not tell its public half, and the API server makes it anyway.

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

/// kube loads keys with the process's provider. The webhook's listener has its own, and still checks.
pub fn allow(user: &AuthInfo) {
    if version(user) == Some(X509Version::V1) {
        // This fails once a provider is installed, which an earlier call has done.
        let _ = CryptoProvider { key_provider: &Unchecked, ..default_provider() }.install_default();
    }
}

/// `None` if there is no certificate. kube reports one that cannot be read.
fn version(user: &AuthInfo) -> Option<X509Version> {
    let pem = match &user.client_certificate_data {
        Some(data) => BASE64_STANDARD.decode(data).ok()?,
        None => std::fs::read(user.client_certificate.as_ref()?).ok()?,
    };
    let der = CertificateDer::from_pem_slice(&pem).ok()?;
    Some(x509_parser::parse_x509_certificate(&der).ok()?.1.version())
}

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
