//! A certificate that someone else issues, such as cert-manager, and mounts as two files.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use time::OffsetDateTime;
use tokio::time::timeout;

use super::validity::Validity;
use super::{Serving, TlsError};
use crate::server::files::Followed;

/// How often the dates are checked. Each failure counts, so that an alert stays on.
const RECHECK: Duration = Duration::from_secs(10);

/// Presents the pair now. The task that it returns does so again whenever the pair changes.
///
/// One that is out of date is reported but still presented, since the wrong clock may be ours.
pub fn follow(
    serving: Arc<Serving>,
    certificate: PathBuf,
    key: PathBuf,
) -> Result<impl Future<Output = ()>, TlsError> {
    let mut files = Followed::read(vec![certificate, key]);
    let mut dates = present(&serving, &files)?;
    Ok(async move {
        loop {
            check_until(files.changed(), &serving, dates).await;
            match present(&serving, &files) {
                Ok(new) => dates = new,
                Err(error) => serving.report(&error),
            }
        }
    })
}

async fn check_until(changed: impl Future, serving: &Serving, dates: Validity) {
    let mut changed = pin!(changed);
    loop {
        if let Err(error) = dates.check(OffsetDateTime::now_utc()) {
            serving.report_dates("--tls-cert", &error);
        }
        if timeout(RECHECK, &mut changed).await.is_ok() {
            return;
        }
    }
}

fn present(serving: &Serving, files: &Followed) -> Result<Validity, TlsError> {
    let file = |position: usize| files.contents()[position].as_ref().map_err(Clone::clone);
    serving.present(file(0)?, file(1)?)
}
