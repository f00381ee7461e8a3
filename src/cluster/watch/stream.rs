//! One list, and then its changes, until something fails.
//!
//! kube's watcher reconnects in silence when a connection goes quiet, so its user cannot tell a dead
//! connection from a quiet cluster. Here the API server is asked to end each request after a few
//! seconds, which shows that it is there. The next request resumes with no new list.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use kube::api::{ListParams, WatchEvent, WatchParams};
use kube::core::{Request, Status};
use kube::{Api, ResourceExt};
use tokio::time::{Instant, timeout};

use super::listing::ListPage;
use super::watch::{News, Subscription, Watchable};
use super::{Error, call};
use crate::engine::text::Text;

const REQUEST_SECONDS: u32 = 12;
/// A request's length, and 5 s for a busy API server.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(REQUEST_SECONDS as u64 + 5);
/// Requests that end sooner are not repeated at once, which would flood the API server.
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

/// Calls `opened` each time that the API server accepts a watch request.
pub async fn follow<K: Watchable, V>(
    subscription: &Subscription<K>,
    keep: fn(K) -> V,
    mut report: impl FnMut(News<V>),
    opened: impl Fn(),
) -> Result<Infallible, WatchFailure> {
    let (all, mut version) = list(subscription, keep).await?;
    report(News::Listed(all));

    let Subscription { api, config, .. } = subscription;
    let params = WatchParams {
        label_selector: config.label_selector.clone(),
        field_selector: config.field_selector.clone(),
        timeout: Some(REQUEST_SECONDS),
        ..WatchParams::default()
    };
    let failed = |error| Error::from_kube("watch", &error);
    loop {
        let (started, from) = (Instant::now(), version.clone());
        let mut events = pin!(unless_silent(api.watch(&params, &from)).await?.map_err(failed)?);
        opened();
        while let Some(event) = unless_silent(events.next()).await? {
            match event.map_err(failed)? {
                WatchEvent::Added(it) | WatchEvent::Modified(it) => {
                    version = required(it.resource_version())?;
                    report(News::Applied(it.name_any().into(), keep(it)));
                }
                WatchEvent::Deleted(it) => {
                    version = required(it.resource_version())?;
                    report(News::Deleted(it.name_any().into()));
                }
                WatchEvent::Bookmark(it) => version = it.metadata.resource_version,
                WatchEvent::Error(status) => return Err(WatchFailure::Status(status.boxed())),
            }
        }
        if version == from && started.elapsed() < SHORTEST_REQUEST {
            return Err(WatchFailure::Ended);
        }
    }
}

/// Every object, and the `resourceVersion` to watch from.
async fn list<K: Watchable, V>(
    Subscription { api, config, .. }: &Subscription<K>,
    keep: fn(K) -> V,
) -> Result<(Vec<(Text, V)>, String), WatchFailure> {
    let mut params = ListParams {
        label_selector: config.label_selector.clone(),
        field_selector: config.field_selector.clone(),
        limit: config.page_size,
        ..ListParams::default()
    };
    let mut all = Vec::new();
    loop {
        let page = match call("list", page_of(api, &params)).await {
            // A watch needs one consistent list, and one without pages cannot expire again.
            Err(error) if error.is_expired() && params.continue_token.is_some() => {
                (params.limit, params.continue_token) = (None, None);
                all.clear();
                continue;
            }
            page => page?,
        };
        all.extend(page.items.into_iter().map(|it| (it.name_any().into(), keep(it))));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok((all, required(page.metadata.resource_version)?));
        }
    }
}

async fn page_of<K: Watchable>(api: &Api<K>, params: &ListParams) -> kube::Result<ListPage<K>> {
    let list = if K::metadata_api() { Request::list_metadata } else { Request::list };
    let request = list(&Request::new(api.resource_url()), params);
    api.clone().into_client().request(request.map_err(kube::Error::BuildRequest)?).await
}

async fn unless_silent<T>(answer: impl Future<Output = T>) -> Result<T, WatchFailure> {
    timeout(LONGEST_SILENCE, answer).await.or(Err(WatchFailure::Silent))
}

fn required(version: Option<String>) -> Result<String, WatchFailure> {
    version.filter(|it| !it.is_empty()).ok_or(WatchFailure::NoResourceVersion)
}
