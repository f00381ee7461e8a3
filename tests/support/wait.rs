//! Polling and threads. Tests wait for a state, never for a time, so a slow machine only makes them slower.

use std::{
    thread,
    time::{Duration, Instant},
};

const PATIENCE: Duration = Duration::from_secs(90);

/// Polls until `probe` gives a value. `what` completes the sentence "gave up waiting until …".
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = probe() {
            return value;
        }
        let waited = start.elapsed();
        assert!(waited < PATIENCE, "gave up waiting until {what}");
        // Quick at first, then gentle on whatever is being waited for.
        thread::sleep((waited / 4).clamp(Duration::from_millis(5), Duration::from_millis(200)));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// Runs `work` for each of `0..count`, on up to 16 threads.
pub fn in_parallel(count: usize, work: impl Fn(usize) + Sync) {
    const THREADS: usize = 16;
    thread::scope(|scope| {
        for first in 0..THREADS {
            let work = &work;
            scope.spawn(move || (first..count).step_by(THREADS).for_each(work));
        }
    });
}
