//! A watch that says when it cannot be trusted.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{CALL_TIMEOUT, Error};
use crate::engine::text::Text;
use crate::runtime::metrics::Metrics;

/// kube notices a dead connection only when this runs out. Its default is 290.
const TIMEOUT_SECONDS: u32 = 60;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(3);

pub trait Watchable: Resource + Clone + DeserializeOwned + Debug + Send + 'static {}
impl<K: Resource + Clone + DeserializeOwned + Debug + Send + 'static> Watchable for K {}

/// What a watch has learnt. Objects go by their names.
pub enum News<V> {
    /// These are all that there are.
    Listed(Vec<(Text, V)>),
    Applied(Text, V),
    Deleted(Text),
    /// Changes go unseen until the next `Listed`.
    Lost,
}

/// Runs until it is dropped.
pub struct Watch {
    name: String,
    metrics: Arc<Metrics>,
    _task: AbortOnDropHandle<()>,
}

pub struct Subscription<K> {
    /// For the log and the metrics.
    pub name: String,
    pub api: Api<K>,
    pub config: Config,
}

impl<K> Subscription<K> {
    /// RBAC can allow this for the one object alone.
    pub fn one(name: impl Into<String>, api: Api<K>, object: &str) -> Self {
        let config = Config::default().fields(&format!("metadata.name={object}"));
        Self { name: name.into(), api, config }
    }
}

impl Watch {
    /// `keep` takes from each object what is worth holding in memory.
    pub fn start<K: Watchable, V: Send + 'static>(
        subscription: Subscription<K>,
        metrics: &Arc<Metrics>,
        keep: fn(K) -> V,
        mut report: impl FnMut(News<V>) + Send + 'static,
    ) -> Self {
        let Subscription { name, api, config } = subscription;
        let healthy = metrics.watch_healthy.with([&name]);
        let watch = name.clone();
        let task = tokio::spawn(async move {
            let mut retry = FIRST_RETRY;
            loop {
                let started = Instant::now();
                // After an error kube would resume in silence. Listing afresh shows when it is over.
                let events = watcher::watcher(api.clone(), config.clone().timeout(TIMEOUT_SECONDS));
                let error = follow(events.boxed(), keep, |change| {
                    let synced = matches!(change, News::Listed(_));
                    report(change);
                    if synced {
                        healthy.set(1);
                        tracing::debug!(watch, "watch synced");
                    }
                });
                let error = error.await;
                healthy.set(0);
                report(News::Lost);
                tracing::warn!(watch, %error, "watch failed");
                let ran_well = started.elapsed() > LONGEST_RETRY;
                retry = if ran_well { FIRST_RETRY } else { LONGEST_RETRY.min(retry * 2) };
                tokio::time::sleep(retry).await;
            }
        });
        Self { name, metrics: Arc::clone(metrics), _task: AbortOnDropHandle::new(task) }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.metrics.watch_healthy.remove([&self.name]);
    }
}

/// Reports changes until the watch fails, and then says why.
async fn follow<K: Watchable, V>(
    mut events: BoxStream<'_, watcher::Result<Event<K>>>,
    keep: fn(K) -> V,
    mut report: impl FnMut(News<V>),
) -> WatchFailure {
    let mut listed = Some(Vec::new());
    loop {
        // kube has a deadline for the watch, but none for the list before it.
        let event = match timeout(CALL_TIMEOUT, events.next()).await {
            Ok(Some(Ok(event))) => event,
            Ok(Some(Err(error))) => return error.into(),
            Ok(None) => return WatchFailure::Ended,
            Err(_) if listed.is_some() => return Error::unanswered("list").into(),
            Err(_) => continue,
        };
        match event {
            Event::Init => listed = Some(Vec::new()),
            Event::InitApply(it) => {
                listed.get_or_insert_default().push((it.name_any().into(), keep(it)))
            }
            Event::InitDone => report(News::Listed(listed.take().unwrap_or_default())),
            Event::Apply(it) => report(News::Applied(it.name_any().into(), keep(it))),
            Event::Delete(it) => report(News::Deleted(it.name_any().into())),
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum WatchFailure {
    #[error(transparent)]
    Call(#[from] Error),
    #[error("{}", .0.message)]
    Status(Box<kube::core::Status>),
    #[error("it ended")]
    Ended,
    #[error(transparent)]
    Other(watcher::Error),
}

impl From<watcher::Error> for WatchFailure {
    fn from(error: watcher::Error) -> Self {
        use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
        match error {
            InitialListFailed(error) => Error::from_kube("list", &error).into(),
            WatchStartFailed(error) | WatchFailed(error) => {
                Error::from_kube("watch", &error).into()
            }
            WatchError(status) => Self::Status(status),
            other @ watcher::Error::NoResourceVersion => Self::Other(other),
        }
    }
}
