//! The policy ConfigMaps. An invalid edit never replaces a valid one.

mod event;
mod follow;
mod history;
mod last_good;

use std::sync::Arc;

use k8s_openapi::api::core::v1::{ConfigMap, Event};
use kube::api::{ListParams, PostParams};
use kube::{Api, ResourceExt};

pub use follow::FollowedMaps;

use super::{Cluster, Error, call};
use crate::engine::analysis::platform::{Objection, Trial};
use crate::engine::cel::Enforcement;
use crate::engine::kubernetes::Selector;
use crate::engine::policy::{Standing, Version, config_map_source};
use crate::engine::text::Text;
use crate::engine::yaml::{Diagnostics, Source};
use crate::runtime::policy_edit;
use event::invalid_policy_event;
use history::{CopyStep, History};
use last_good::{Integrity, StoredCopy};

/// Reads an installation's policy ConfigMaps, and keeps their last good copies and Events.
pub struct PolicyMaps {
    cluster: Cluster,
    namespace: String,
    api: Api<ConfigMap>,
    selector: String,
    enforcement: Enforcement,
}

impl PolicyMaps {
    pub fn new(
        cluster: &Cluster,
        namespace: &str,
        selector: &Selector,
        enforcement: Enforcement,
    ) -> Self {
        Self {
            cluster: cluster.clone(),
            namespace: namespace.to_owned(),
            api: Api::namespaced(cluster.client.clone(), namespace),
            selector: format!("{selector},!{}", last_good::LABEL),
            enforcement,
        }
    }

    /// The standing of each ConfigMap, as a replica that started now would find it. New
    /// reservations are tried on the namespaces that `share` selects. Nothing is written to the cluster.
    pub async fn read(&self, share: &Selector) -> Result<Vec<Standing>, Error> {
        let mut standings = Vec::new();
        for config_map in self.list().await? {
            let mut history = History::new(config_map.clone());
            self.edit(&mut history, config_map).await;
            if history.standing.proposed_reservations().is_open() {
                history.standing.accept();
            }
            self.recover(&mut history).await?;
            standings.push(history.standing);
        }
        let in_force = [Standing::reservations(&standings)];
        for standing in &mut standings {
            let proposed = standing.proposed_reservations();
            let trial = Trial::new(proposed.iter(), &in_force);
            // A replica may have the right to list workloads, where this user has not.
            let harms = self.cluster.harm_to_workloads(trial, share).await.unwrap_or_default();
            match Objection::to(&harms) {
                Some(objection) => standing.object(objection),
                None => standing.accept(),
            }
        }
        Ok(standings)
    }

    /// The name and the latest text of each ConfigMap, valid or not, in name order. The text is empty
    /// if the ConfigMap lacks the policy's key.
    pub async fn sources(&self) -> Result<Vec<(Text, Arc<Source>)>, Error> {
        let text =
            |map: &ConfigMap| config_map_source(map).unwrap_or_else(|_| Source::new("", b""));
        Ok(self.list().await?.iter().map(|map| (map.name_any().into(), text(map))).collect())
    }

    async fn list(&self) -> Result<Vec<ConfigMap>, Error> {
        let params = ListParams::default().labels(&self.selector);
        Ok(call("list the policy ConfigMaps", self.api.list(&params)).await?.items)
    }

    async fn edit(&self, history: &mut History, latest: ConfigMap) {
        let loaded = self.load(&history.standing, &latest).await;
        history.edit(latest, loaded);
    }

    /// Puts the stored copy in force, if the latest edit is not in force and the copy is the better
    /// version. Returns whether the copy was taken up.
    async fn recover(&self, history: &mut History) -> Result<bool, Error> {
        // Only reservations keep a valid edit from coming into force at once.
        let may_wait = self.enforcement == Enforcement::Enabled;
        let Standing { fault, proposed, .. } = &history.standing;
        if fault.is_none() && !(may_wait && proposed.is_some()) {
            return Ok(false);
        }
        let copy = last_good::read(&self.api, &history.latest).await?;
        let version = match copy.as_ref().filter(|copy| history.may_load(copy)) {
            Some(copy) => self.load_copy(history, copy).await,
            None => None,
        };
        match (history.judge(copy.as_ref()), copy.zip(version)) {
            (CopyStep::TakeUp, Some((copy, version))) => {
                warn_if_damaged(history, &copy);
                history.take_up(copy, version);
                return Ok(true);
            }
            (CopyStep::Write, _) => history.saved = None,
            _ => {}
        }
        Ok(false)
    }

    /// Stores a copy of the version in force, unless the cluster has one.
    async fn save(&self, history: &mut History) -> Result<(), Error> {
        let Some(valid) = history.due_to_be_saved() else { return Ok(()) };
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
        history.saved = Some(tokio::time::Instant::now());
        Ok(())
    }

    /// Creates the Event about an invalid edit, unless the problem has been reported already.
    async fn report(&self, history: &mut History) -> Result<(), Error> {
        let problem = history.standing.problem().cloned();
        if problem.is_some() && problem != history.reported {
            let events = Api::<Event>::namespaced(self.cluster.client.clone(), &self.namespace);
            let (params, event) = (PostParams::default(), invalid_policy_event(history));
            match call("create an Event", events.create(&params, &event)).await {
                Err(error) if !error.is_conflict() => return Err(error),
                _ => history.reported = problem,
            }
        }
        Ok(())
    }

    async fn load(
        &self,
        standing: &Standing,
        config_map: &ConfigMap,
    ) -> Result<Version, Diagnostics> {
        policy_edit::load(standing, config_map_source(config_map)?, self.enforcement).await
    }

    /// Loads the policy in a stored copy. That fails if the copy is damaged, or after a rollback to
    /// a release that lacks one of the policy's fields.
    async fn load_copy(&self, history: &mut History, copy: &StoredCopy) -> Option<Version> {
        let loaded = self.load(&history.standing, &copy.original).await;
        if let Err(error) = &loaded {
            let policy = &history.standing.name;
            tracing::error!(%policy, %error, "the last good version is invalid too");
            history.note_unloadable(copy);
        }
        loaded.ok()
    }
}

fn warn_if_damaged(history: &History, copy: &StoredCopy) {
    if copy.integrity == Integrity::Damaged {
        tracing::warn!(policy = %history.standing.name, "the stored last good version is damaged");
    }
}
