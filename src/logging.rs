//! JSON lines on stderr. A review never waits for the log's reader: lines gather in a buffer that a
//! thread writes out, and when that is full they are dropped and counted.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// Waking the thread for each line would cost more than deciding a review does.
const FLUSH_INTERVAL: Duration = Duration::from_millis(50);
/// About 4,000 decisions, so 80,000 a second.
const CAPACITY: usize = 1 << 20;

struct Buffer {
    lines: Mutex<Vec<u8>>,
    dropped: Counter,
}

impl Write for &Buffer {
    /// Each call brings one whole line.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut lines = self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        if lines.len() < CAPACITY {
            lines.extend_from_slice(line);
        } else {
            self.dropped.inc();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Writes out the last lines when it is dropped.
pub struct Log {
    stop: mpsc::Sender<()>,
    stopped: mpsc::Receiver<()>,
}

pub fn start(level: Level, dropped: Counter) -> Log {
    let buffer = Arc::new(Buffer { lines: Mutex::default(), dropped });
    let format = tracing_subscriber::fmt::layer().json().flatten_event(true).with_target(false);
    let format = format.with_current_span(false).with_span_list(false);
    // Other crates' lines could hold the objects that they carry.
    let ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    tracing_subscriber::registry().with(ours).with(format.with_writer(Arc::clone(&buffer))).init();

    let (stop, stopping) = mpsc::channel();
    let (done, stopped) = mpsc::channel();
    std::thread::spawn(move || {
        let mut batch = Vec::new();
        loop {
            let last = stopping.recv_timeout(FLUSH_INTERVAL) != Err(RecvTimeoutError::Timeout);
            std::mem::swap(
                &mut batch,
                &mut buffer.lines.lock().unwrap_or_else(PoisonError::into_inner),
            );
            if io::stderr().write_all(&batch).is_err() {
                buffer.dropped.inc_by(batch.split_inclusive(|byte| *byte == b'\n').count() as u64);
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
