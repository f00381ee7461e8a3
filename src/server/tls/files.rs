//! A certificate that someone else issues, such as cert-manager, and mounts as two files.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use time::OffsetDateTime;
use tokio::time::timeout;

use super::validity::Validity;
use super::{Serving, TlsError};
use crate::server::support::files::Followed;

/// How often the certificate's dates are checked. Each failed check is counted, so that the alert
/// on certificate errors stays on.
const RECHECK: Duration = Duration::from_secs(10);

/// Presents the certificate and key in these files now. The returned task presents them again
/// whenever the files change.
///
/// A certificate that is out of date is reported but still presented, since the wrong clock may be ours.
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

/// Reports the certificate again and again while it is out of date, until `changed` completes.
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
