//! Lists some objects, and then reports their changes. kube's watcher is not used, because it
//! reconnects silently when a connection goes quiet, so its user cannot tell a dead connection from
//! a quiet cluster. Here the API server is asked to end each request after a few seconds, which
//! shows that the server is still there. The next request resumes with no new list.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use kube::ResourceExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::core::Status;
use tokio::time::{Instant, timeout};

use super::subscription::{Subscription, WatchUpdate, Watchable};
use crate::cluster::Error;
use crate::cluster::client::CONNECTION_TIMEOUT;
use crate::cluster::read::Pages;
use crate::engine::text::Text;

const REQUEST_SECONDS: u32 = 12;
/// How long the API server may send nothing before a watch fails: the length of one request, and 5
/// s more for a busy server.
const LONGEST_SILENCE: Duration = Duration::from_secs(REQUEST_SECONDS as u64 + 5);
// A watch must notice a silence before the client does, because kube hides that timeout from it.
const _: () = assert!(LONGEST_SILENCE.as_secs() < CONNECTION_TIMEOUT.as_secs());
/// A watch request that ends sooner than this with no change counts as a failure. Repeating it at
/// once would flood the API server.
const SHORTEST_REQUEST: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum WatchFailure {
    #[error(transparent)]
    Call(#[from] Error),
    #[error("{}", .0.message)]
    Status(Box<Status>),
    #[error("the API server has been silent for {LONGEST_SILENCE:?}")]
    Silent,
    #[error("it ended")]
    Ended,
    #[error("the API server gave no resourceVersion")]
    NoResourceVersion,
    #[error("podplacer failed on what it received, which is a bug")]
    Panic,
}

/// Reports the objects of `subscription` and then each change, until something fails. `opened` is
/// called each time that the API server accepts a watch request.
pub async fn follow<K: Watchable, V>(
    subscription: &Subscription<K>,
    keep: fn(K) -> V,
    mut report: impl FnMut(WatchUpdate<V>),
    opened: impl Fn(),
) -> Result<Infallible, WatchFailure> {
    let (all, mut version) = list(subscription, keep).await?;
    report(WatchUpdate::Listed(all));
    loop {
        let started = Instant::now();
        let next =
            changes_since(subscription, &version, REQUEST_SECONDS, keep, &mut report, &opened)
                .await?;
        if next == version && started.elapsed() < SHORTEST_REQUEST {
            return Err(WatchFailure::Ended);
        }
        version = next;
    }
}

/// Makes one watch request that lasts `seconds`, and reports each change after the
/// `resourceVersion` `from`. Returns the version that the next request resumes from.
pub async fn changes_since<K: Watchable, V>(
    Subscription { api, config, .. }: &Subscription<K>,
    from: &str,
    seconds: u32,
    keep: fn(K) -> V,
    mut report: impl FnMut(WatchUpdate<V>),
    opened: impl Fn(),
) -> Result<String, WatchFailure> {
    let params = WatchParams {
        label_selector: config.label_selector.clone(),
        field_selector: config.field_selector.clone(),
        timeout: Some(seconds),
        ..WatchParams::default()
    };
    let failed = |error| Error::from_kube("watch", &error);
    let mut events = pin!(unless_silent(api.watch(&params, from)).await?.map_err(failed)?);
    opened();
    let mut version = from.to_owned();
    while let Some(event) = unless_silent(events.next()).await? {
        match event.map_err(failed)? {
            WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                version = required(object.resource_version())?;
                report(WatchUpdate::Applied(object.name_any().into(), keep(object)));
            }
            WatchEvent::Deleted(object) => {
                version = required(object.resource_version())?;
                report(WatchUpdate::Deleted(object.name_any().into()));
            }
            WatchEvent::Bookmark(bookmark) => version = bookmark.metadata.resource_version,
            WatchEvent::Error(status) => return Err(WatchFailure::Status(status.boxed())),
        }
    }
    Ok(version)
}

/// Lists every object of a subscription, and returns the `resourceVersion` to watch from.
async fn list<K: Watchable, V>(
    Subscription { api, config, .. }: &Subscription<K>,
    keep: fn(K) -> V,
) -> Result<(Vec<(Text, V)>, String), WatchFailure> {
    let params = ListParams {
        label_selector: config.label_selector.clone(),
        field_selector: config.field_selector.clone(),
        limit: config.page_size,
        ..ListParams::default()
    };
    let mut pages =
        Pages::new(api.clone().into_client(), "list".into(), api.resource_url().into(), params);
    if K::metadata_api() {
        pages = pages.metadata_only();
    }
    let all = pages.snapshot(|object: K| (object.name_any().into(), keep(object))).await?;
    Ok((all, required(pages.into_version())?))
}

async fn unless_silent<T>(answer: impl Future<Output = T>) -> Result<T, WatchFailure> {
    timeout(LONGEST_SILENCE, answer).await.or(Err(WatchFailure::Silent))
}

fn required(version: Option<String>) -> Result<String, WatchFailure> {
    version.filter(|version| !version.is_empty()).ok_or(WatchFailure::NoResourceVersion)
}
