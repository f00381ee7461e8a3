//! The policy ConfigMaps. An invalid edit never replaces a valid one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{ConfigMap, Event};
use kube::api::{ListParams, PostParams};
use kube::runtime::watcher::Config;
use kube::{Api, ResourceExt};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use super::event::invalid_policy_event;
use super::history::{CopyStep, History};
use super::last_good::{Integrity, StoredCopy};
use super::watch::{News, Subscription, Watch};
use super::{Cluster, Error, call, last_good};
use crate::engine::cel::Enforcement;
use crate::engine::kubernetes::Selector;
use crate::engine::policy::{Standing, Version, config_map_source};
use crate::engine::text::Text;
use crate::engine::yaml::Diagnostics;
use crate::runtime::background;
use crate::runtime::metrics::Metrics;

/// How soon unfinished work is taken up again.
const RETRY: Duration = Duration::from_secs(2);
/// A new edit interrupts the storing of copies and Events after this long. That resumes afterwards.
const EDIT_PATIENCE: Duration = Duration::from_millis(250);
/// Copies are not watched, so a valid ConfigMap's copy can be missing or damaged for this long.
const RECHECK: Duration = Duration::from_secs(30);

pub struct PolicyMaps {
    api: Api<ConfigMap>,
    events: Api<Event>,
    selector: String,
    enforcement: Enforcement,
}

/// One ConfigMap, and what is still to be done for it.
struct Tracked {
    history: History,
    /// When the cluster was last seen to hold a copy of the version in force.
    saved: Option<Instant>,
    /// Whether the latest edit is invalid, and has no Event yet.
    unreported: bool,
}

impl PolicyMaps {
    pub fn new(
        cluster: &Cluster,
        namespace: &str,
        selector: &Selector,
        enforcement: Enforcement,
    ) -> Self {
        Self {
            api: Api::namespaced(cluster.client.clone(), namespace),
            events: Api::namespaced(cluster.client.clone(), namespace),
            selector: format!("{selector},!{}", last_good::LABEL),
            enforcement,
        }
    }

    /// What a replica that started now would have in force. It writes nothing.
    pub async fn read(&self) -> Result<Vec<Standing>, Error> {
        let params = ListParams::default().labels(&self.selector);
        let mut all = BTreeMap::new();
        for config_map in call("list the policy ConfigMaps", self.api.list(&params)).await? {
            all.insert(config_map.name_any().into(), self.track(None, config_map).await);
        }
        self.recover(&mut all).await?;
        Ok(standings(&all))
    }

    /// Calls `publish` once all ConfigMaps have been read, and again whenever they change.
    pub async fn follow(self, metrics: Arc<Metrics>, mut publish: impl FnMut(Vec<Standing>)) {
        let config = Config::default().labels(&self.selector);
        let subscription =
            Subscription { name: "configmaps".into(), api: self.api.clone(), config };
        // Every edit is looked at, in order: one that was skipped might have been the last good one.
        let (sender, mut changes) = mpsc::unbounded_channel();
        let send = move |change| match change {
            News::Lost => {}
            change => drop(sender.send(change)),
        };
        let _watch = Watch::start(subscription, &metrics, |it| it, send);

        // A first policy that lacked a last good version would disagree with other replicas.
        let mut all = BTreeMap::new();
        let Some(listed) = changes.recv().await else { return };
        self.apply(&mut all, listed).await;
        while !succeeded(&metrics, self.recover(&mut all).await) {
            sleep(RETRY).await;
            while let Ok(change) = changes.try_recv() {
                self.apply(&mut all, change).await;
            }
        }

        loop {
            publish(standings(&all));
            let keep_books = async {
                if succeeded(&metrics, self.recover(&mut all).await) {
                    publish(standings(&all));
                }
                for tracked in all.values_mut() {
                    succeeded(&metrics, self.save(tracked).await);
                    succeeded(&metrics, self.report(tracked).await);
                }
            };
            let edit_waits = async {
                while changes.is_empty() {
                    sleep(EDIT_PATIENCE).await;
                }
            };
            tokio::select! {
                biased;
                () = edit_waits => {}
                () = keep_books => {}
            }
            // Publishing indexes every rule, so a burst of edits is published once.
            let mut burst = Vec::new();
            if timeout(RETRY, changes.recv_many(&mut burst, usize::MAX)).await == Ok(0) {
                return;
            }
            for change in burst {
                self.apply(&mut all, change).await;
            }
        }
    }

    /// Compares each invalid ConfigMap's last good version with its stored copy.
    async fn recover(&self, all: &mut BTreeMap<Text, Tracked>) -> Result<(), Error> {
        for tracked in all.values_mut().filter(|it| it.history.standing.fault.is_some()) {
            let history = &mut tracked.history;
            let copy = last_good::read(&self.api, &history.latest).await?;
            let version = match copy.as_ref().filter(|copy| history.may_load(copy)) {
                Some(copy) => self.load_copy(history, copy).await,
                None => None,
            };
            match (history.judge(copy.as_ref()), copy.zip(version)) {
                (CopyStep::Write, _) => tracked.saved = None,
                (CopyStep::TakeUp, Some((copy, version))) => {
                    warn_if_damaged(history, &copy);
                    history.take_up(copy, version);
                }
                _ => {}
            }
        }
        Ok(())
    }

    async fn save(&self, Tracked { history, saved, .. }: &mut Tracked) -> Result<(), Error> {
        let is_due = saved.is_none_or(|saved| saved.elapsed() > RECHECK);
        let Some(valid) = history.last_valid.as_ref().filter(|_| is_due) else { return Ok(()) };
        let copy = last_good::read(&self.api, &history.latest).await?;
        if history.judge(copy.as_ref()) == CopyStep::Write {
            if let Some(copy) = &copy {
                warn_if_damaged(history, copy);
            }
            match last_good::write(&self.api, valid, copy).await {
                // Another replica wrote just then. The next round sees which version.
                Err(error) if error.is_conflict() => return Ok(()),
                written => written?,
            }
        }
        *saved = Some(Instant::now());
        Ok(())
    }

    async fn apply(&self, all: &mut BTreeMap<Text, Tracked>, change: News<ConfigMap>) {
        let edits = match change {
            News::Listed(listed) => {
                all.retain(|name, _| listed.iter().any(|(listed, _)| listed == name));
                listed
            }
            News::Applied(name, config_map) => vec![(name, config_map)],
            News::Deleted(name) => return drop(all.remove(&name)),
            News::Lost => return,
        };
        for (name, config_map) in edits {
            let tracked = self.track(all.remove(&name), config_map).await;
            all.insert(name, tracked);
        }
    }

    async fn track(&self, before: Option<Tracked>, latest: ConfigMap) -> Tracked {
        // A new ConfigMap does not inherit from a deleted one of the same name.
        let same = before.filter(|before| before.history.latest.uid() == latest.uid());
        let mut tracked = same.unwrap_or_else(|| Tracked {
            history: History::new(latest.clone()),
            saved: None,
            unreported: false,
        });
        let loaded = self.load(&tracked.history.standing, &latest).await;
        tracked.unreported = loaded.is_err();
        if loaded.is_ok() {
            tracked.saved = None;
        }
        tracked.history.edit(latest, loaded);
        tracked
    }

    async fn load(
        &self,
        standing: &Standing,
        config_map: &ConfigMap,
    ) -> Result<Version, Diagnostics> {
        background::load_edit(standing, config_map_source(config_map)?, self.enforcement).await
    }

    /// A copy does not load if it is damaged, or after a rollback to a release that lacks one of the policy's fields.
    async fn load_copy(&self, history: &mut History, copy: &StoredCopy) -> Option<Version> {
        let loaded = self.load(&history.standing, &copy.original).await;
        if let Err(error) = &loaded {
            let policy = &history.standing.name;
            tracing::error!(%policy, %error, "the last good version is invalid too");
            history.note_unloadable(copy);
        }
        loaded.ok()
    }

    async fn report(&self, tracked: &mut Tracked) -> Result<(), Error> {
        if tracked.unreported {
            let (params, event) = (PostParams::default(), invalid_policy_event(&tracked.history));
            match call("create an Event", self.events.create(&params, &event)).await {
                Err(error) if !error.is_conflict() => return Err(error),
                _ => tracked.unreported = false,
            }
        }
        Ok(())
    }
}

fn succeeded(metrics: &Metrics, result: Result<(), Error>) -> bool {
    let Err(error) = result else { return true };
    metrics.policy_store_errors.inc();
    tracing::warn!(%error, "retrying");
    false
}

fn warn_if_damaged(history: &History, copy: &StoredCopy) {
    if copy.integrity == Integrity::Damaged {
        tracing::warn!(policy = %history.standing.name, "the stored last good version is damaged");
    }
}

fn standings(all: &BTreeMap<Text, Tracked>) -> Vec<Standing> {
    all.values().map(|tracked| tracked.history.standing.clone()).collect()
}
