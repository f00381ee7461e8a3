//! JSON lines on stderr. A review never waits for the log's reader: lines gather in a buffer that a
//! thread writes out, and when that is full they are dropped and counted.
//!
//! This stands in for tracing-subscriber, whose JSON format costs over a tenth of the server's time.
//! It ignores spans, as podplacer has none of its own.

use std::fmt::Debug;
use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use serde::Serialize;
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber, span};

use crate::engine::json;

/// Waking the thread for each line would cost more than deciding a review does.
const FLUSH_INTERVAL: Duration = Duration::from_millis(50);
/// Holds about 4,000 decisions between two flushes, which allows 80,000 a second.
const CAPACITY: usize = 1 << 20;
/// The libraries whose lines show at the level `debug`. These quote no object and no header. kube's
/// other modules log whole answers, which may be Secrets, and `trace` has rustls dump its messages.
const SAFE_TARGETS: [&str; 3] =
    ["kube_client::client::builder", "kube_client::client::tls", "rustls"];

struct Logger {
    level: Level,
    lines: Mutex<Vec<u8>>,
    dropped: Counter,
}

impl Logger {
    fn lines(&self) -> MutexGuard<'_, Vec<u8>> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn shows_library(&self, target: &str) -> bool {
        self.level == Level::DEBUG && SAFE_TARGETS.iter().any(|safe| target.starts_with(safe))
    }

    fn write(&self, level: &str, target: &str, members: impl FnOnce(&mut Line)) {
        let mut line = Line(Vec::with_capacity(512));
        line.member("timestamp", &jiff::Timestamp::now());
        line.member("level", level);
        if !is_ours(target) {
            line.member("target", target);
        }
        members(&mut line);
        line.0.extend_from_slice(b"}\n");

        let mut lines = self.lines();
        if lines.len() < CAPACITY {
            lines.extend_from_slice(&line.0);
        } else {
            self.dropped.inc();
        }
    }
}

fn is_ours(target: &str) -> bool {
    target.starts_with(env!("CARGO_CRATE_NAME"))
}

/// rustls logs through this crate, not `tracing`.
impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        metadata.level() <= log::Level::Debug && self.shows_library(metadata.target())
    }

    fn log(&self, record: &log::Record) {
        if log::Log::enabled(self, record.metadata()) {
            let message = |line: &mut Line| line.member("message", record.args());
            self.write(record.level().as_str(), record.target(), message);
        }
    }

    fn flush(&self) {}
}

impl Subscriber for Logger {
    fn enabled(&self, metadata: &Metadata) -> bool {
        let target = metadata.target();
        *metadata.level() <= self.level && (is_ours(target) || self.shows_library(target))
    }

    fn event(&self, event: &Event) {
        let metadata = event.metadata();
        self.write(metadata.level().as_str(), metadata.target(), |line| event.record(line));
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

/// A JSON object that is not closed yet.
struct Line(Vec<u8>);

impl Line {
    /// `name` is an identifier in the source, so only the value needs escaping.
    fn member(&mut self, name: &str, value: &(impl Serialize + ?Sized)) {
        self.0.extend_from_slice(if self.0.is_empty() { b"{\"" } else { b",\"" });
        self.0.extend_from_slice(name.as_bytes());
        self.0.extend_from_slice(b"\":");
        json::append(&mut self.0, value);
    }
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.member(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.member(field.name(), &value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.member(field.name(), &value);
    }

    fn record_error(&mut self, field: &Field, error: &(dyn std::error::Error + 'static)) {
        let causes: Vec<_> = anyhow::Chain::new(error).map(ToString::to_string).collect();
        self.member(field.name(), &causes.join(": "));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.member(field.name(), &format_args!("{value:?}"));
    }
}

/// Writes out the last lines when it is dropped.
pub struct Log {
    stop: mpsc::Sender<()>,
    stopped: mpsc::Receiver<()>,
}

pub fn start(level: Level, dropped: Counter) -> Log {
    let logger = Arc::new(Logger { level, lines: Mutex::default(), dropped });
    tracing::subscriber::set_global_default(Arc::clone(&logger)).expect("a process serves once");
    if level == Level::DEBUG {
        log::set_boxed_logger(Box::new(Arc::clone(&logger))).expect("a process serves once");
        log::set_max_level(log::LevelFilter::Debug);
    }

    let (stop, stopping) = mpsc::channel();
    let (done, stopped) = mpsc::channel();
    std::thread::spawn(move || {
        let mut batch = Vec::new();
        loop {
            let last = stopping.recv_timeout(FLUSH_INTERVAL) != Err(RecvTimeoutError::Timeout);
            std::mem::swap(&mut batch, &mut logger.lines());
            if io::stderr().write_all(&batch).is_err() {
                logger.dropped.inc_by(batch.split_inclusive(|byte| *byte == b'\n').count() as u64);
            }
            batch.clear();
            if last {
                return drop(done);
            }
        }
    });
    Log { stop, stopped }
}

impl Drop for Log {
    fn drop(&mut self) {
        // A reader that has stalled must not keep us from exiting.
        if self.stop.send(()).is_ok() {
            let _ = self.stopped.recv_timeout(Duration::from_secs(1));
        }
    }
}
