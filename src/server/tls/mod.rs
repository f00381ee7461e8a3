//! The certificate that the webhook presents. A new certificate takes over without a restart, and
//! open connections go on.

pub mod files;
mod issue;
mod rotation;
pub mod secret;
mod validity;

use std::fmt;
use std::sync::Arc;

use arc_swap::ArcSwapOption;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

pub use issue::Lifetimes;
use validity::{OutOfDate, Validity};

use crate::runtime::metrics::Metrics;
use crate::server::support::files::Unreadable;

/// Why a certificate cannot be loaded, issued or stored. No message holds any part of a key.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error("the certificate is not a whole PEM certificate")]
    Certificate,
    #[error("the key is not a whole, unencrypted PEM private key")]
    Key,
    #[error("the key does not belong to the certificate, or is of an unsupported kind ({0})")]
    Mismatch(rustls::Error),
    #[error("cannot issue a certificate")]
    Issue(#[from] rcgen::Error),
    #[error(
        "--tls-secret names a Secret with a key that podplacer did not issue; delete it or pick another name"
    )]
    ForeignSecret,
    #[error(transparent)]
    Cluster(#[from] crate::cluster::Error),
}

/// The certificate in use, which rustls asks for at each handshake.
pub struct Serving {
    current: ArcSwapOption<CertifiedKey>,
    metrics: Arc<Metrics>,
}

impl Serving {
    pub fn new(metrics: &Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self { current: ArcSwapOption::empty(), metrics: Arc::clone(metrics) })
    }

    pub fn server_config(self: &Arc<Self>) -> Arc<ServerConfig> {
        let resolver = Arc::clone(self);
        let mut config = ServerConfig::builder_with_provider(default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("the default provider supports the default versions")
            .with_no_client_auth()
            .with_cert_resolver(resolver);
        // The API server speaks only HTTP/1.1 to a webhook behind a Service.
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Arc::new(config)
    }

    /// Presents this PEM certificate and key from now on, and returns the certificate's dates. If
    /// either is unusable, the last good pair stays.
    fn present(&self, certificate: &[u8], key: &[u8]) -> Result<Validity, TlsError> {
        let (pair, dates) = certified_key(certificate, key)?;
        if self.current.load().as_ref().is_none_or(|current| current.cert != pair.cert) {
            self.current.store(Some(Arc::new(pair)));
            self.metrics.certificate_expiry.set(dates.not_after.unix_timestamp());
            tracing::info!(expires = %validity::timestamp(dates.not_after), "certificate in use");
        }
        Ok(dates)
    }

    /// Logs and counts a certificate that is out of date. `certificate` is its flag or Secret key.
    fn report_dates(&self, certificate: &str, error: &OutOfDate) {
        self.metrics.certificate_errors.inc();
        tracing::error!(certificate, %error, "certificate not valid");
    }

    /// Logs and counts a failure to update the certificate.
    fn report(&self, error: &TlsError) {
        self.metrics.certificate_errors.inc();
        let causes: Vec<_> = anyhow::Chain::new(error).map(ToString::to_string).collect();
        tracing::warn!(error = causes.join(": "), "certificate not updated");
    }
}

/// Parses a PEM certificate chain and its key, and checks that they belong together.
fn certified_key(certificate: &[u8], key: &[u8]) -> Result<(CertifiedKey, Validity), TlsError> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(certificate).collect();
    let chain = chain.or(Err(TlsError::Certificate))?;
    let leaf = chain.first().ok_or(TlsError::Certificate)?;
    let (_, leaf) = x509_parser::parse_x509_certificate(leaf).or(Err(TlsError::Certificate))?;
    let dates = Validity::of(&leaf);
    let key = PrivateKeyDer::from_pem_slice(key).or(Err(TlsError::Key))?;
    Ok((
        CertifiedKey::from_der(chain, key, &default_provider()).map_err(TlsError::Mismatch)?,
        dates,
    ))
}

impl ResolvesServerCert for Serving {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        self.current.load_full()
    }
}

impl fmt::Debug for Serving {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Serving").finish_non_exhaustive()
    }
}
