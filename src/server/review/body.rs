//! Reads request bodies within a budget, so that a few huge ones can neither exhaust memory nor
//! hold up the ordinary ones.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use http_body_util::BodyExt;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::timeout;

use super::rejection::Rejection;

/// The largest review that is read. The API server takes objects of 3 MB, and escaping and the
/// second copy in an UPDATE make that up to 26 MB.
const MAX_BYTES: usize = 32 << 20;
/// A body over this size must wait for a share of the budget. Nearly every review is smaller, and
/// never waits.
const LARGE: usize = 256 << 10;
const LARGE_IN_FLIGHT: usize = 64 << 20;
/// How long a large body waits for its share. This leaves the API server time to retry within the
/// registration's 5 s.
const TURN_TIMEOUT: Duration = Duration::from_secs(2);
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

/// Limits the total bytes of the large bodies that are in memory at once.
pub struct Budget(Semaphore);

/// A request's body. Dropping it gives its share back to the budget.
pub struct Received<'a> {
    pub bytes: Bytes,
    _share: Option<SemaphorePermit<'a>>,
}

impl Default for Budget {
    fn default() -> Self {
        Self(Semaphore::new(LARGE_IN_FLIGHT))
    }
}

impl Budget {
    pub async fn read(&self, body: Body) -> Result<Received<'_>, Rejection> {
        timeout(BODY_TIMEOUT, self.read_frames(body)).await.unwrap_or(Err(Rejection::Timeout))
    }

    async fn read_frames(&self, mut body: Body) -> Result<Received<'_>, Rejection> {
        let declared = body.size_hint().exact().map(|size| size.try_into().unwrap_or(usize::MAX));
        if declared > Some(MAX_BYTES) {
            return Err(Rejection::TooLarge { max_bytes: MAX_BYTES });
        }
        let (mut bytes, mut share) = (Vec::new(), None);
        while let Some(frame) = body.frame().await {
            let Ok(data) = frame.map_err(Rejection::BrokenOff)?.into_data() else { continue };
            if declared == Some(data.len()) {
                return Ok(Received { bytes: data, _share: None });
            }
            let length = bytes.len() + data.len();
            if length > MAX_BYTES {
                return Err(Rejection::TooLarge { max_bytes: MAX_BYTES });
            }
            if share.is_none() && declared.unwrap_or(length) > LARGE {
                share = self.turn(declared.unwrap_or(MAX_BYTES)).await;
                if share.is_none() {
                    // A client that is still writing would see a broken connection, not our answer.
                    while let Some(Ok(_)) = body.frame().await {}
                    return Err(Rejection::Busy);
                }
                // glibc gives a block this large its own mapping. It uses memory only as it is
                // written, and all of it returns to the system when freed, unlike smaller blocks.
                bytes.reserve_exact(MAX_BYTES);
            }
            bytes.extend_from_slice(&data);
        }
        Ok(Received { bytes: bytes.into(), _share: share })
    }

    async fn turn(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        timeout(TURN_TIMEOUT, self.0.acquire_many(bytes.try_into().ok()?)).await.ok()?.ok()
    }
}
