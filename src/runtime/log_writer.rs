//! Takes the log's lines to stderr, without ever making a review wait for the log's reader. Lines
//! gather in a buffer that a thread writes out. When the buffer is full, they are dropped and counted.
//!
//! tracing-appender does the same job, but it wakes its thread for every line.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;

/// How often the thread writes the buffer to stderr.
const FLUSH_INTERVAL: Duration = Duration::from_millis(50);
/// The buffer's size in bytes. About 4,000 decisions fit, which allows 80,000 a second.
const CAPACITY: usize = 1 << 20;
/// How long an exiting process waits for a stalled reader to take the last lines.
const LAST_FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

/// The lines that are waiting to be written to stderr.
pub struct Buffer {
    lines: Mutex<Vec<u8>>,
    dropped: Counter,
}

impl Buffer {
    fn lines(&self) -> MutexGuard<'_, Vec<u8>> {
        self.lines.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Empties the buffer into stderr. `spare` takes its place, so that no lock is held meanwhile.
    fn write_out(&self, spare: &mut Vec<u8>) {
        std::mem::swap(spare, &mut self.lines());
        if io::stderr().write_all(spare).is_err() {
            self.dropped.inc_by(spare.split_inclusive(|byte| *byte == b'\n').count() as u64);
        }
        spare.clear();
    }
}

/// tracing-subscriber hands over each line in one call, so a line is kept or dropped whole.
impl Write for &Buffer {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut lines = self.lines();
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

/// Keeps the writing thread running. Dropping the guard writes out the last lines.
pub struct FlushGuard {
    stop: mpsc::Sender<()>,
    stopped: mpsc::Receiver<()>,
}

/// Starts the thread that writes the returned buffer to stderr. `dropped` counts the lost lines.
pub fn start(dropped: Counter) -> (Arc<Buffer>, FlushGuard) {
    let buffer = Arc::new(Buffer { lines: Mutex::default(), dropped });
    let (stop, stopping) = mpsc::channel();
    let (done, stopped) = mpsc::channel();
    let shared = Arc::clone(&buffer);
    std::thread::spawn(move || {
        let mut spare = Vec::new();
        while stopping.recv_timeout(FLUSH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            shared.write_out(&mut spare);
        }
        shared.write_out(&mut spare);
        drop(done);
    });
    (buffer, FlushGuard { stop, stopped })
}

impl Drop for FlushGuard {
    fn drop(&mut self) {
        if self.stop.send(()).is_ok() {
            let _ = self.stopped.recv_timeout(LAST_FLUSH_TIMEOUT);
        }
    }
}
