//! Watches that restart after a failure, and that tell their user when changes may have been
//! missed.

mod mirror;
mod stream;
mod subscription;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::runtime::metrics::Metrics;
pub use mirror::{Cached, Mirror};
pub use stream::{WatchFailure, changes_since};
pub use subscription::{Subscription, WatchUpdate, Watchable};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(3);

/// A background task that watches one subscription until this value is dropped. After any failure,
/// even a panic, the task starts again with a new list.
pub struct Watch {
    name: String,
    metrics: Arc<Metrics>,
    _task: AbortOnDropHandle<()>,
}

impl Watch {
    /// Starts a watch that passes each update to `report`. `keep` takes from each object the part
    /// that is worth holding in memory.
    pub fn start<K: Watchable, V: Send + 'static>(
        subscription: Subscription<K>,
        metrics: &Arc<Metrics>,
        keep: fn(K) -> V,
        mut report: impl FnMut(WatchUpdate<V>) + Send + 'static,
    ) -> Self {
        let name = subscription.name.clone();
        let healthy = metrics.watch_healthy.with([&name]);
        let task = tokio::spawn(async move {
            let (watch, mut retry) = (subscription.name.clone(), None);
            loop {
                let started = Instant::now();
                let attempt = async {
                    if let Some(pause) = retry {
                        report(WatchUpdate::Lost);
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
    use kube::Api;
    use tokio::net::TcpListener;
    use tokio::sync::mpsc;

    use super::*;

    /// A mock API server that lists one object, and never answers a watch.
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
        let (metrics, (sender, mut updates)) = (Arc::default(), mpsc::unbounded_channel());
        let report = move |update| sender.send(update).unwrap();
        let _watch = Watch::start(Subscription::one("test", api, "a"), &metrics, keep, report);

        assert!(matches!(updates.recv().await, Some(WatchUpdate::Lost)));
        assert!(matches!(updates.recv().await, Some(WatchUpdate::Listed(all)) if all.len() == 1));
        assert_eq!(metrics.watch_healthy.with(["test"]).get(), 0);
    }
}
