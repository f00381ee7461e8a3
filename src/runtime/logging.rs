//! The server's log: JSON lines on stderr, with no secret in them.

use std::sync::Arc;

use prometheus_client::metrics::counter::Counter;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

use super::log_writer::{self, FlushGuard};

/// The libraries' modules whose lines show at the level `debug`. These quote no object and no
/// header. kube's other modules log whole answers, which may be Secrets, and at the level `trace`
/// rustls dumps its messages.
const SAFE_TARGETS: [&str; 3] =
    ["kube_client::client::builder", "kube_client::client::tls", "rustls"];

/// Logs every event of `level` or above, until the returned guard is dropped. `dropped` counts the
/// lines that the log's reader was too slow for.
pub fn start(level: Level, dropped: Counter) -> FlushGuard {
    let (buffer, guard) = log_writer::start(dropped);
    let json_lines = || {
        let json = fmt::layer().json().flatten_event(true);
        json.with_current_span(false).with_span_list(false).with_writer(Arc::clone(&buffer))
    };
    // Only a library's line has a `target`, which is how a reader tells it from podplacer's own.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let mut layers = vec![json_lines().with_target(false).with_filter(ours)];
    if level == Level::DEBUG {
        let libraries = Targets::new().with_targets(SAFE_TARGETS.map(|target| (target, level)));
        layers.push(json_lines().with_target(true).with_filter(libraries));
    }
    tracing_subscriber::registry().with(layers).init();
    guard
}
