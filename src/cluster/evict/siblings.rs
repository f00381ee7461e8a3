//! Keeps track of the Pods of each ReplicaSet or StatefulSet that is being moved. Listing a large
//! set for each of its Pods would take quadratic time, so such a set is listed once, and then only
//! its changes are read.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::runtime::watcher::Config;
use kube::{Api, Resource};
use serde_json::json;

use super::judge::Judge;
use crate::cluster::Error;
use crate::cluster::read::{Pages, UNFINISHED};
use crate::cluster::watch::{Subscription, WatchFailure, WatchUpdate, changes_since};
use crate::engine::analysis::drift::evict::{JudgedPod, LiveOwner, Siblings};
use crate::engine::kubernetes::OwnerRef;
use crate::engine::text::Text;

/// A set of up to this many Pods is simply listed again, which is quicker than the second that the
/// shortest watch takes.
const FEW_PODS: usize = 50;
/// The length of the watch that brings a large set's changes. The API server offers none shorter.
const WATCH_SECONDS: u32 = 1;
/// How long a set's Pods are used without a new read. This is no longer than the evictor's pause,
/// so that each round reads afresh.
const FRESH_FOR: Duration = Duration::from_secs(1);
/// How long a watch can resume from a list. The API server remembers changes for little longer.
const RESUMABLE_FOR: Duration = Duration::from_mins(1);

/// The sets whose Pods were recently read, by UID.
#[derive(Default)]
pub struct KnownSets(HashMap<Text, KnownSet>);

struct KnownSet {
    pods: Arc<Siblings>,
    /// The `resourceVersion` to read changes from. `None` for a small set, which is listed again
    /// instead.
    version: Option<String>,
    read: Instant,
    /// Whether no Pod has been evicted since `pods` was read.
    is_current: bool,
}

/// Reads and judges the Pods of one set.
struct Query<'a> {
    judge: &'a Judge<'a>,
    namespace: &'a str,
    set: &'a OwnerRef,
    labels: String,
}

impl KnownSets {
    /// Notes that a Pod was evicted, so that every set is read again before it is used.
    pub fn outdate(&mut self) {
        for known in self.0.values_mut() {
            known.is_current = false;
        }
    }

    /// The current Pods of `set`, from memory, from a short watch or from a new list.
    pub async fn pods(
        &mut self,
        judge: &Judge<'_>,
        namespace: &str,
        (set, owner): (&OwnerRef, &LiveOwner),
    ) -> Result<Arc<Siblings>, Error> {
        self.0.retain(|_, known| {
            known.is_fresh() || (known.version.is_some() && known.read.elapsed() < RESUMABLE_FOR)
        });
        let query = Query { judge, namespace, set, labels: owner.selector().to_string() };
        let known = match self.0.remove(&set.uid) {
            Some(known) if known.is_fresh() => Some(known),
            // The version may have expired. Any other failure shows in the list too.
            Some(KnownSet { pods, version: Some(version), .. }) => {
                query.catch_up(pods, &version).await.ok()
            }
            _ => None,
        };
        let known = match known {
            Some(known) => known,
            None => query.list(owner.replicas() > FEW_PODS).await?,
        };
        let pods = Arc::clone(&known.pods);
        self.0.insert(set.uid.clone(), known);
        Ok(pods)
    }
}

impl KnownSet {
    fn new(pods: Arc<Siblings>, version: Option<String>) -> Self {
        Self { pods, version, read: Instant::now(), is_current: true }
    }

    fn is_fresh(&self) -> bool {
        self.is_current && self.read.elapsed() < FRESH_FOR
    }
}

impl Query<'_> {
    /// Lists the set's Pods. Only a large set keeps the version to catch up from.
    async fn list(&self, is_large: bool) -> Result<KnownSet, Error> {
        // The version is taken first, since a change that is seen twice does no harm.
        let version = if is_large { self.current_version().await? } else { None };
        let params = ListParams::default().labels(&self.labels).fields(UNFINISHED);
        let mut pages = self.judge.cluster.list::<Pod>(Some(self.namespace), params);
        let (mut siblings, facts) = (Siblings::new(), &mut self.judge.facts());
        while let Some(page) = pages.next_raw().await? {
            for json in page {
                self.note(&mut siblings, self.judge.pod(json.get(), None, facts).await?);
            }
        }
        Ok(KnownSet::new(siblings.into(), version))
    }

    /// The `resourceVersion` that the namespace's Pods have now.
    async fn current_version(&self) -> Result<Option<String>, Error> {
        let (client, path) =
            (self.judge.cluster.client.clone(), Pod::url_path(&(), Some(self.namespace)));
        let params = ListParams::default().limit(1);
        let mut pages = Pages::new(client, "list pods".into(), path, params).metadata_only();
        pages.next_raw().await?;
        Ok(pages.into_version())
    }

    /// Applies to the `known` Pods the changes since `version`, which one short watch brings.
    async fn catch_up(
        &self,
        mut known: Arc<Siblings>,
        version: &str,
    ) -> Result<KnownSet, WatchFailure> {
        let (client, kind) = (self.judge.cluster.client.clone(), ApiResource::erase::<Pod>(&()));
        let pods = Subscription {
            name: "pods".into(),
            api: Api::namespaced_with(client, self.namespace, &kind),
            config: Config::default().labels(&self.labels).fields(UNFINISHED),
        };
        let as_json = |pod: DynamicObject| json!(pod).to_string();
        let (started, mut updates) = (Instant::now(), Vec::new());
        let collect = |update| updates.push(update);
        let version = changes_since(&pods, version, WATCH_SECONDS, as_json, collect, || {}).await?;
        // kube reports a broken connection as the end of the watch, and changes may then be missing.
        if started.elapsed().as_secs() < WATCH_SECONDS.into() {
            return Err(WatchFailure::Ended);
        }

        let (siblings, facts) = (Arc::make_mut(&mut known), &mut self.judge.facts());
        for update in updates {
            match update {
                WatchUpdate::Applied(_, json) => {
                    self.note(siblings, self.judge.pod(&json, None, facts).await?)
                }
                WatchUpdate::Deleted(name) => _ = siblings.remove(&name),
                WatchUpdate::Listed(_) | WatchUpdate::Lost => {
                    unreachable!("one request brings only changes")
                }
            }
        }
        Ok(KnownSet::new(known, Some(version)))
    }

    /// Puts `pod` among the `siblings`, or takes it out if it is ending or has left the set.
    fn note(&self, siblings: &mut Siblings, pod: JudgedPod) {
        let is_member = pod.live.set.as_ref().is_some_and(|set| set.uid == self.set.uid);
        if is_member && !pod.live.is_ending {
            siblings.insert(pod.live.name.clone(), pod);
        } else {
            siblings.remove(&pod.live.name);
        }
    }
}
