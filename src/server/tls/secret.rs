//! Keeps podplacer's own certificates current. Every replica runs this same loop, with no leader:
//! the Secret is the truth, and whoever writes it first wins.

use std::sync::Arc;
use std::time::{Duration, Instant};

use time::OffsetDateTime;

use super::issue::{Issued, PemPair};
use super::rotation::Rotation;
use super::validity::{Clocks, OutOfDate};
use super::{Lifetimes, Serving, TlsError};
use crate::cluster::{CertificateStore, StoredSecret};
use crate::server::support::latch::Latch;

/// The pause after a round that has failed.
const RETRY: Duration = Duration::from_secs(1);

/// The task that renews the certificates in the Secret, presents them, and keeps the
/// registration's `caBundle` in step.
pub struct Renewer {
    store: CertificateStore,
    serving: Arc<Serving>,
    names: Vec<String>,
    lifetimes: Lifetimes,
    rotation: Rotation,
}

impl Renewer {
    pub fn new(
        store: CertificateStore,
        serving: Arc<Serving>,
        service: &str,
        namespace: &str,
        lifetimes: Lifetimes,
    ) -> Self {
        let names =
            ["", ".cluster.local"].map(|domain| format!("{service}.{namespace}.svc{domain}"));
        Self { store, serving, names: names.into(), lifetimes, rotation: Rotation::new(lifetimes) }
    }

    /// Renews certificates for ever, and sets `trusted` once the registration trusts the one in use.
    pub async fn run(mut self, trusted: Latch) {
        loop {
            let pause = match self.round().await {
                Ok(pause) => pause,
                // Another replica wrote first, and the watch will bring that replica's version.
                Err(TlsError::Cluster(error)) if error.is_conflict() => RETRY,
                Err(error) => {
                    self.serving.report(&error);
                    RETRY
                }
            };
            if self.rotation.was_ever_trusted() {
                trusted.set();
            }
            let _ = tokio::time::timeout(pause, self.store.changed()).await;
        }
    }

    /// Brings the Secret, the presented certificate and the bundles up to date. Returns how long the
    /// next round can wait, if nothing changes.
    async fn round(&mut self) -> Result<Duration, TlsError> {
        let read_at = Instant::now();
        let issued = self.renew_secret().await?;
        let mut round = self.rotation.begin(&issued, read_at, Instant::now());
        if round.present_leaf {
            self.serving.present(issued.leaf.certificate.as_bytes(), issued.leaf.key.as_bytes())?;
        }
        let revised =
            self.store.revise_bundles(|bundle| round.revise(bundle, Instant::now())).await;
        revised.inspect_err(|_| self.rotation.abandon(&round))?;
        Ok(self.rotation.finish(&round, Instant::now()))
    }

    /// Returns the Secret's certificates, after replacing any that are missing, due or broken.
    async fn renew_secret(&self) -> Result<Issued, TlsError> {
        let secret = self.store.read().await?;
        if secret.as_ref().is_some_and(StoredSecret::is_foreign) {
            return Err(TlsError::ForeignSecret);
        }
        let stored = secret.as_ref().and_then(issued_in);
        let before = stored.as_ref().or(self.rotation.known());
        let stored_at =
            secret.as_ref().filter(|_| stored.is_some()).and_then(StoredSecret::written_at);
        let clocks = Clocks { now: OffsetDateTime::now_utc(), stored_at };
        for (name, pair) in
            before.iter().flat_map(|issued| [("ca.crt", &issued.ca), ("tls.crt", &issued.leaf)])
        {
            if let Some(dates) = pair.validity().filter(|dates| dates.starts_too_late(clocks)) {
                self.serving.report_dates(name, &OutOfDate::NotYetValid(dates.not_before));
            }
        }
        let issued = Issued::renew(before, &self.names, self.lifetimes, clocks)?;
        if stored.as_ref() != Some(&issued) {
            self.store.write(secret, entries_of(&issued)).await?;
            tracing::info!("certificates stored");
        }
        Ok(issued)
    }
}

fn issued_in(secret: &StoredSecret) -> Option<Issued> {
    let pair = |certificate, key| {
        Some(PemPair {
            certificate: secret.entry(certificate)?.into(),
            key: secret.entry(key)?.into(),
        })
    };
    Some(Issued { ca: pair("ca.crt", "ca.key")?, leaf: pair("tls.crt", "tls.key")? })
}

fn entries_of(Issued { ca, leaf }: &Issued) -> [(&str, &str); 4] {
    [
        ("ca.crt", &ca.certificate),
        ("ca.key", &ca.key),
        ("tls.crt", &leaf.certificate),
        ("tls.key", &leaf.key),
    ]
}
