//! The policy ConfigMaps as a replica follows them: their edits, their copies and their Events.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::watcher::Config;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, timeout_at};

use super::{History, PolicyMaps};
use crate::cluster::Error;
use crate::cluster::watch::{Subscription, Watch, WatchUpdate};
use crate::engine::policy::Standing;
use crate::engine::text::Text;
use crate::runtime::metrics::Metrics;

/// How soon a failed read or write of a copy or an Event is tried again.
const RETRY: Duration = Duration::from_secs(2);
/// The longest that a new edit waits while copies and Events are being stored. The storing resumes
/// after the edit has been read.
const EDIT_PATIENCE: Duration = Duration::from_millis(250);

/// The policy ConfigMaps, kept current by a watch.
pub struct FollowedMaps {
    maps: PolicyMaps,
    metrics: Arc<Metrics>,
    histories: BTreeMap<Text, History>,
    /// The updates from the watch. Each is read in order, since a skipped edit might have been the
    /// last valid one.
    changes: mpsc::UnboundedReceiver<WatchUpdate<ConfigMap>>,
    /// The changes that have been taken from the channel, and not yet read.
    unread: Vec<WatchUpdate<ConfigMap>>,
    _watch: Watch,
}

impl FollowedMaps {
    /// How long a deleted ConfigMap stays in force, so that deleting and recreating it leaves no gap.
    pub const GRACE: Duration = Duration::from_secs(10);

    /// Starts to watch the ConfigMaps, and returns once each of them has been read.
    pub async fn start(maps: PolicyMaps, metrics: Arc<Metrics>) -> Self {
        let config = Config::default().labels(&maps.selector);
        let subscription =
            Subscription { name: "configmaps".into(), api: maps.api.clone(), config };
        let (sender, mut changes) = mpsc::unbounded_channel();
        let send = move |change| match change {
            WatchUpdate::Lost => {}
            change => drop(sender.send(change)),
        };
        let watch = Watch::start(subscription, &metrics, std::convert::identity, send);
        let unread = Vec::from_iter(changes.recv().await);
        let histories = BTreeMap::new();
        let mut followed = Self { maps, metrics, histories, changes, unread, _watch: watch };
        // A first policy that lacked a last good version would disagree with other replicas.
        loop {
            followed.read_edits().await;
            let recovered = recover(&followed.maps, &mut followed.histories).await;
            if counted(&followed.metrics, recovered).is_some() {
                return followed;
            }
            sleep(RETRY).await;
        }
    }

    /// The standing of each ConfigMap, in name order.
    pub fn standings(&mut self) -> Vec<&mut Standing> {
        self.histories.values_mut().map(|history| &mut history.standing).collect()
    }

    /// Stores the last good copies and the Events that are due, and returns when the standings may
    /// have changed. If the call is cancelled, the next call resumes the work.
    pub async fn keep_books(&mut self) {
        let Self { maps, metrics, histories, changes, unread, .. } = self;
        histories.values_mut().for_each(History::note_what_is_in_force);
        let store = async {
            let has_taken_up = counted(metrics, recover(maps, histories).await) == Some(true);
            for history in existing(histories).filter(|_| !has_taken_up) {
                counted(metrics, maps.save(history).await);
                counted(metrics, maps.report(history).await);
            }
            has_taken_up
        };
        let edit_waits = async {
            while changes.is_empty() {
                sleep(EDIT_PATIENCE).await;
            }
        };
        let has_news = tokio::select! {
            biased;
            () = edit_waits => true,
            has_taken_up = store => has_taken_up,
        };
        if !has_news {
            let ends_of_grace = histories.values().filter_map(|history| history.stays_until);
            let next_look = ends_of_grace.fold(Instant::now() + RETRY, Instant::min);
            let _ = timeout_at(next_look, changes.recv_many(unread, 1)).await;
        }
    }

    /// Reads all the edits that have arrived. Putting a policy in force indexes every rule, so a
    /// burst of edits is read in one go.
    pub async fn read_edits(&mut self) {
        self.histories.values_mut().for_each(History::note_what_is_in_force);
        self.unread.extend(std::iter::from_fn(|| self.changes.try_recv().ok()));
        for change in std::mem::take(&mut self.unread) {
            let edits = match change {
                WatchUpdate::Listed(listed) => {
                    // Every ConfigMap is marked as deleted. Editing the listed ones below clears
                    // their marks.
                    self.histories.values_mut().for_each(note_deleted);
                    listed
                }
                WatchUpdate::Applied(name, config_map) => vec![(name, config_map)],
                WatchUpdate::Deleted(name) => {
                    self.histories.entry(name).and_modify(note_deleted);
                    continue;
                }
                WatchUpdate::Lost => continue,
            };
            for (name, latest) in edits {
                let history =
                    self.histories.entry(name).or_insert_with(|| History::new(latest.clone()));
                self.maps.edit(history, latest).await;
            }
        }
        let now = Instant::now();
        self.histories.retain(|_, history| history.stays_until.is_none_or(|end| now < end));
    }
}

fn note_deleted(history: &mut History) {
    history.stays_until.get_or_insert_with(|| Instant::now() + FollowedMaps::GRACE);
}

fn existing(histories: &mut BTreeMap<Text, History>) -> impl Iterator<Item = &mut History> {
    histories.values_mut().filter(|history| history.stays_until.is_none())
}

/// Takes up the stored last good copy of each ConfigMap that needs one. Returns whether any copy
/// was taken up.
async fn recover(
    maps: &PolicyMaps,
    histories: &mut BTreeMap<Text, History>,
) -> Result<bool, Error> {
    let mut has_taken_up = false;
    for history in existing(histories) {
        has_taken_up |= maps.recover(history).await?;
    }
    Ok(has_taken_up)
}

/// The value of `result`, or `None` after its error has been logged and counted.
fn counted<T>(metrics: &Metrics, result: Result<T, Error>) -> Option<T> {
    let count = |error: &Error| {
        metrics.policy_store_errors.inc();
        tracing::warn!(%error, "retrying");
    };
    result.inspect_err(count).ok()
}
