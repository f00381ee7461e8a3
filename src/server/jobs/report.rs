//! Keeps this replica's state in its Lease, where `podplacer status` reads it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::cluster::Replicas;
use crate::engine::analysis::status::{Certificate, ReplicaReport, Upkept};
use crate::server::config::CertificateSource;
use crate::server::review::State;
use crate::server::support::upkeep::UpkeepView;

/// How often the state is looked at. Only a change is written.
const GLANCE: Duration = Duration::from_millis(250);
/// How long the generated policies must have rested after an edit to count as current. In that time
/// their loops take up the edit, and the API server starts to act on what they stored.
const REST: Duration = Duration::from_secs(2);
/// How long before its end a certificate is reported, as in the alert `PodplacerCertificateExpiring`.
const CERTIFICATE_NOTICE: Duration = Duration::from_hours(7 * 24);

pub struct Reporter {
    pub pod: Option<String>,
    pub certificate_notice: Duration,
    pub reservations: Option<UpkeepView>,
    pub warnings: Option<UpkeepView>,
    pub fallback: Option<UpkeepView>,
}

/// How long before its end a certificate from `source` is a cause for concern.
pub fn certificate_notice(source: &CertificateSource) -> Duration {
    match source {
        CertificateSource::Files { .. } => CERTIFICATE_NOTICE,
        // podplacer renews its own when a third of its life is left, however short that is.
        CertificateSource::Issued { lifetimes, .. } => CERTIFICATE_NOTICE.min(lifetimes.leaf / 4),
    }
}

impl Reporter {
    pub async fn keep_current(self, state: Arc<State>, replicas: Arc<Replicas>) {
        let (mut policy, mut resting_since, mut has_rested) = (None, Instant::now(), false);
        loop {
            let (in_force, invalid) = state.policy.summary();
            if in_force != policy {
                (policy, resting_since, has_rested) = (in_force, Instant::now(), false);
            }
            if self.reservations.iter().chain(&self.fallback).any(UpkeepView::is_at_work) {
                resting_since = Instant::now();
            }
            has_rested |= resting_since.elapsed() >= REST;
            let upkept = |view: &UpkeepView| {
                let last = view.last();
                Upkept { current: last.current && has_rested, ..last }
            };
            let stopping = state.draining.is_set();
            let report = ReplicaReport {
                name: self.pod.clone().unwrap_or_default(),
                version: env!("CARGO_PKG_VERSION").into(),
                ready: state.ready.is_set() && policy.is_some() && !stopping,
                stopping,
                policy: policy.clone(),
                invalid,
                certificate: self.certificate(state.metrics.certificate_expiry.get()),
                reservations: self.reservations.as_ref().map(upkept),
                warnings: self.warnings.as_ref().map(UpkeepView::last),
                fallback: self.fallback.as_ref().map(upkept),
            };
            replicas.report(report).await;
            tokio::time::sleep(GLANCE).await;
        }
    }

    /// `expiry` is in seconds since 1970, and is 0 until there is a certificate.
    fn certificate(&self, expiry: i64) -> Option<Certificate> {
        let expires = Timestamp::from_second(expiry).ok().filter(|_| expiry != 0)?;
        Some(Certificate {
            expires,
            near_end: Timestamp::now() + self.certificate_notice > expires,
        })
    }
}
