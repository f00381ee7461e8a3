//! A watch that says when it cannot be trusted.

use std::fmt::Debug;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use kube::runtime::watcher::Config;
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::stream::{self, WatchFailure};
use crate::engine::text::Text;
use crate::runtime::metrics::Metrics;

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(3);

pub trait Watchable: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static {}
impl<K: Resource + Clone + DeserializeOwned + Debug + Send + Sync + 'static> Watchable for K {}

/// What a watch has learnt. Objects go by their names.
pub enum News<V> {
    /// These are all that there are.
    Listed(Vec<(Text, V)>),
    Applied(Text, V),
    Deleted(Text),
    /// Changes go unseen until the next `Listed`.
    Lost,
}

/// Runs until it is dropped. After any failure, even a panic, it starts again with a new list.
pub struct Watch {
    name: String,
    metrics: Arc<Metrics>,
    _task: AbortOnDropHandle<()>,
}

pub struct Subscription<K> {
    /// For the log and the metrics.
    pub name: String,
    pub api: Api<K>,
    /// Its selectors and its page size are used.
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
        let name = subscription.name.clone();
        let healthy = metrics.watch_healthy.with([&name]);
        let task = tokio::spawn(async move {
            let (watch, mut retry) = (subscription.name.clone(), None);
            loop {
                let started = Instant::now();
                let attempt = async {
                    if let Some(pause) = retry {
                        report(News::Lost);
                        sleep(pause).await;
                    }
                    let opened = || {
                        if healthy.set(1) == 0 {
                            tracing::debug!(watch, "watch synced");
                        }
                    };
                    stream::follow(&subscription, keep, &mut report, opened).await
                };
                let outcome = AssertUnwindSafe(attempt).catch_unwind().await;
                let Err(error) = outcome.unwrap_or(Err(WatchFailure::Panic));
                healthy.set(0);
                tracing::warn!(watch, %error, "watch failed");
                let failed_soon = |pause: &Duration| started.elapsed() < *pause + LONGEST_RETRY;
                let longer = |pause| LONGEST_RETRY.min(pause * 2);
                retry = Some(retry.filter(failed_soon).map_or(FIRST_RETRY, longer));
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

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use axum::http::Uri;
    use k8s_openapi::api::core::v1::ConfigMap;
    use tokio::net::TcpListener;
    use tokio::sync::mpsc;

    use super::*;

    /// It lists one object, and never answers a watch.
    async fn answer(uri: Uri) -> &'static str {
        if uri.query().is_some_and(|query| query.contains("watch=true")) {
            std::future::pending::<()>().await;
        }
        r#"{"metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"name": "a"}}]}"#
    }

    #[tokio::test]
    async fn a_watch_that_panics_starts_again_and_is_not_healthy_before_it_is_answered() {
        static HAS_PANICKED: AtomicBool = AtomicBool::new(false);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());

        let api = Api::<ConfigMap>::all(kube::Config::new(url).try_into().unwrap());
        let keep = |_| assert!(HAS_PANICKED.swap(true, Ordering::Relaxed), "a bug");
        let (metrics, (sender, mut news)) = (Arc::default(), mpsc::unbounded_channel());
        let report = move |news| sender.send(news).unwrap();
        let _watch = Watch::start(Subscription::one("test", api, "a"), &metrics, keep, report);

        assert!(matches!(news.recv().await, Some(News::Lost)));
        assert!(matches!(news.recv().await, Some(News::Listed(all)) if all.len() == 1));
        assert_eq!(metrics.watch_healthy.with(["test"]).get(), 0);
    }
}
