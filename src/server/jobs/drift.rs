//! Counts drifted Pods from time to time, for the metrics. A count has its own thread, runtime and
//! connections, so it holds nothing that a review could wait for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use crate::cluster::{self, Cluster, ScanScope, Target};
use crate::engine::kubernetes::Selector;
use crate::engine::policy::Policy;
use crate::engine::text::Text;
use crate::runtime::metrics::Metrics;
use crate::server::rollout::ActivePolicy;

/// The settings of the drift count.
pub struct DriftCount {
    /// The time from the end of one count to the start of the next.
    pub interval: Duration,
    pub namespace_selector: Option<Selector>,
}

pub struct Counter {
    pub target: Target,
    pub scope: ScanScope,
}

/// The number of drifted Pods in each namespace.
type Counts = BTreeMap<Text, i64>;

#[derive(Debug, thiserror::Error)]
enum Uncounted {
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error("cannot start a thread: {0}")]
    Thread(#[from] std::io::Error),
    #[error("the count panicked, which is a bug")]
    Panic(#[from] oneshot::error::RecvError),
}

impl Counter {
    pub async fn repeat(
        self,
        interval: Duration,
        active: Arc<ActivePolicy>,
        metrics: Arc<Metrics>,
    ) {
        let (counter, mut shown) = (Arc::new(self), Counts::new());
        let is_healthy = metrics.drift_count_healthy.with([]);
        loop {
            match Arc::clone(&counter).count_apart(active.first().await).await {
                Ok(counts) => {
                    for (namespace, count) in &counts {
                        metrics.drifted_pods.with([namespace]).set(*count);
                    }
                    for namespace in shown.keys().filter(|name| !counts.contains_key(*name)) {
                        metrics.drifted_pods.remove([namespace]);
                    }
                    is_healthy.set(1);
                    tracing::debug!(pods = counts.values().sum::<i64>(), "drift counted");
                    shown = counts;
                }
                // The last counts stay, or a failure would pass for the end of the drift.
                Err(error) => {
                    is_healthy.set(0);
                    tracing::error!(%error, "drift not counted");
                }
            }
            tokio::time::sleep(interval).await;
        }
    }

    async fn count_apart(self: Arc<Self>, policy: Arc<Policy>) -> Result<Counts, Uncounted> {
        let (sender, counted) = oneshot::channel();
        std::thread::Builder::new().name("drift".into()).spawn(move || {
            // The count runs at a low priority, so that reviews get the CPU first. Only Linux can
            // lower the priority of a single thread.
            #[cfg(target_os = "linux")]
            let _ = rustix::process::setpriority_process(None, 10);
            let _ = sender.send(self.count(&policy));
        })?;
        counted.await?
    }

    fn count(&self, policy: &Policy) -> Result<Counts, Uncounted> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let count =
            async { Cluster::connect(&self.target).await?.count_drift(policy, &self.scope).await };
        Ok(runtime.block_on(count)?)
    }
}
