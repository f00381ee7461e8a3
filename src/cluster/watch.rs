//! A watch that says when it cannot be trusted.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use kube::runtime::watcher::{self, Config, Event};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio_util::task::AbortOnDropHandle;

use super::Error;
use crate::metrics::Metrics;
use crate::text::Text;

/// kube notices a dead connection only when this runs out. Its default is 290.
const TIMEOUT_SECONDS: u32 = 60;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(3);

pub trait Watchable: Resource + Clone + DeserializeOwned + Debug + Send + 'static {}
impl<K: Resource + Clone + DeserializeOwned + Debug + Send + 'static> Watchable for K {}

/// News of objects, each by its name.
pub enum Change<V> {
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

pub struct Spec<K> {
    /// For the log and the metrics.
    pub name: String,
    pub api: Api<K>,
    pub config: Config,
}

impl<K> Spec<K> {
    /// RBAC can allow this for the one object alone.
    pub fn one(name: impl Into<String>, api: Api<K>, object: &str) -> Self {
        let config = Config::default().fields(&format!("metadata.name={object}"));
        Self { name: name.into(), api, config }
    }
}

impl Watch {
    /// `keep` takes from each object what is worth holding in memory.
    pub fn start<K: Watchable, V: Send + 'static>(
        spec: Spec<K>,
        metrics: &Arc<Metrics>,
        keep: fn(K) -> V,
        mut report: impl FnMut(Change<V>) + Send + 'static,
    ) -> Self {
        let Spec { name, api, config } = spec;
        let healthy = metrics.watch_healthy.with([&name]);
        let watch = name.clone();
        let task = tokio::spawn(async move {
            let mut retry = FIRST_RETRY;
            loop {
                // After an error kube would resume in silence. Listing afresh shows when it is over.
                let mut events =
                    watcher::watcher(api.clone(), config.clone().timeout(TIMEOUT_SECONDS)).boxed();
                let mut listed = Vec::new();
                let started = tokio::time::Instant::now();
                let error = loop {
                    match events.next().await {
                        Some(Ok(Event::Init)) => listed.clear(),
                        Some(Ok(Event::InitApply(it))) => {
                            listed.push((it.name_any().into(), keep(it)))
                        }
                        Some(Ok(Event::InitDone)) => {
                            report(Change::Listed(std::mem::take(&mut listed)));
                            healthy.set(1);
                            tracing::debug!(watch, "watch synced");
                        }
                        Some(Ok(Event::Apply(it))) => {
                            report(Change::Applied(it.name_any().into(), keep(it)))
                        }
                        Some(Ok(Event::Delete(it))) => {
                            report(Change::Deleted(it.name_any().into()))
                        }
                        Some(Err(error)) => break describe(&error),
                        None => break "it ended".to_owned(),
                    }
                };
                healthy.set(0);
                report(Change::Lost);
                tracing::warn!(watch, error, "watch failed");
                retry = if started.elapsed() > LONGEST_RETRY { FIRST_RETRY } else { retry * 2 }
                    .min(LONGEST_RETRY);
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

fn describe(error: &watcher::Error) -> String {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(error) => Error::from_kube("list", error).to_string(),
        WatchStartFailed(error) | WatchFailed(error) => {
            Error::from_kube("watch", error).to_string()
        }
        WatchError(status) => status.message.clone(),
        other @ watcher::Error::NoResourceVersion => other.to_string(),
    }
}
