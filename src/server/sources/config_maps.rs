//! The policy ConfigMaps, which are the source unless `--policy` names files.

use std::sync::Arc;

use crate::cluster::{FollowedMaps, PolicyMaps};
use crate::runtime::metrics::Metrics;
use crate::server::rollout::Rollout;

/// Follows the ConfigMaps for ever, and hands each edit to `rollout`.
pub async fn follow(maps: PolicyMaps, mut rollout: Rollout, metrics: Arc<Metrics>) {
    let mut maps = FollowedMaps::start(maps, metrics).await;
    rollout.ready().await;
    loop {
        rollout.advance(maps.standings());
        tokio::select! {
            () = maps.keep_books() => {}
            () = rollout.changed() => {}
        }
        maps.read_edits().await;
    }
}
