//! Keeps podplacer's own certificates current. Every replica runs this same loop, with no leader:
//! the Secret is the truth, and whoever writes it first wins.
//!
//! A new CA takes over in three steps, so that the API server never meets a leaf that it does not
//! trust. The CA joins the old one in `caBundle`; once that has settled, replicas present its leaf;
//! after an overlap, the old CA leaves.

use std::sync::Arc;
use std::time::Duration;

use time::OffsetDateTime;
use tokio::time::Instant;

use super::issue::{Issued, Pair};
use super::{Error, Lifetimes, Serving};
use crate::cluster::{CertificateStore, StoredSecret};
use crate::server::latch::Latch;

const RETRY: Duration = Duration::from_secs(1);

pub struct Rotation {
    store: CertificateStore,
    serving: Arc<Serving>,
    names: Vec<String>,
    lifetimes: Lifetimes,
    /// What the Secret last held. It is put back if the Secret is deleted.
    known: Option<Issued>,
    /// Since when the CA of `known` has been in every bundle.
    trusted_since: Option<Instant>,
}

impl Rotation {
    pub fn new(
        store: CertificateStore,
        serving: Arc<Serving>,
        service: &str,
        namespace: &str,
        lifetimes: Lifetimes,
    ) -> Self {
        let names =
            ["", ".cluster.local"].map(|domain| format!("{service}.{namespace}.svc{domain}"));
        Self { store, serving, names: names.into(), lifetimes, known: None, trusted_since: None }
    }

    /// Sets `trusted` once the registration trusts the certificate that is presented.
    pub async fn run(mut self, trusted: Latch) {
        loop {
            let pause = match self.reconcile(&trusted).await {
                Ok(pause) => pause,
                // Another replica was quicker. The watch brings what it wrote.
                Err(Error::Cluster(error)) if error.is_conflict() => RETRY,
                Err(error) => {
                    self.serving.report(&error);
                    RETRY
                }
            };
            let _ = tokio::time::timeout(pause, self.store.changed()).await;
        }
    }

    /// Returns how long to wait, if nothing changes, before doing it again.
    async fn reconcile(&mut self, trusted: &Latch) -> Result<Duration, Error> {
        // Long enough for every API server to notice the bundle, and then for every replica to.
        let settle = Duration::from_secs(2).min(self.lifetimes.leaf / 8);
        let overlap = Duration::from_mins(10).min(self.lifetimes.leaf);

        let started = Instant::now();
        let issued = self.reconcile_secret().await?;
        let trusted_for = self.trusted_since.map_or(Duration::ZERO, |since| since.elapsed());
        // Before it is ready, a replica has no better certificate to present.
        if trusted_for >= settle || !trusted.is_set() {
            self.serving.present(issued.leaf.certificate.as_bytes(), issued.leaf.key.as_bytes())?;
        }

        let ca = &issued.ca.certificate;
        let mut was_missing = false;
        let revised = self.store.revise_bundles(|bundle| {
            if !bundle.contains(ca) {
                was_missing = true;
                return format!("{ca}{bundle}");
            }
            // Had we read the Secret any longer ago, another CA here could be newer, and in use.
            let retire_others = trusted_for >= overlap && started.elapsed() < settle / 2;
            if retire_others { ca.clone() } else { bundle.to_owned() }
        });
        let revised = revised.await;
        if was_missing {
            self.trusted_since = None;
        }
        revised?;

        if was_missing || trusted_for < settle {
            let since = *self.trusted_since.get_or_insert_with(Instant::now);
            return Ok(settle.saturating_sub(since.elapsed()));
        }
        trusted.set();
        Ok(Duration::from_mins(1).min(self.lifetimes.leaf / 20))
    }

    async fn reconcile_secret(&mut self) -> Result<Issued, Error> {
        let secret = self.store.read().await?;
        if secret.as_ref().is_some_and(StoredSecret::is_foreign) {
            return Err(Error::ForeignSecret);
        }
        let stored = secret.as_ref().and_then(|secret| {
            let pair = |certificate, key| {
                Some(Pair {
                    certificate: secret.entry(certificate)?.into(),
                    key: secret.entry(key)?.into(),
                })
            };
            Some(Issued { ca: pair("ca.crt", "ca.key")?, leaf: pair("tls.crt", "tls.key")? })
        });
        let before = stored.as_ref().or(self.known.as_ref());
        let issued = Issued::renew(before, &self.names, self.lifetimes, OffsetDateTime::now_utc())?;
        if stored.as_ref() != Some(&issued) {
            let Issued { ca, leaf } = &issued;
            let entries: [(_, &str); 4] = [
                ("ca.crt", &ca.certificate),
                ("ca.key", &ca.key),
                ("tls.crt", &leaf.certificate),
                ("tls.key", &leaf.key),
            ];
            self.store.write(secret, entries).await?;
            tracing::info!("certificates stored");
        }
        if self.known.as_ref().is_none_or(|known| known.ca != issued.ca) {
            self.trusted_since = None;
        }
        self.known = Some(issued.clone());
        Ok(issued)
    }
}
