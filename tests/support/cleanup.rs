//! Leaves no process or directory behind on Ctrl-C or SIGTERM, when no destructor runs.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    panic,
    path::{Path, PathBuf},
    process::{self, Child, Command},
    sync::{
        Arc, LazyLock, Mutex, MutexGuard, PoisonError, Weak,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

use super::RUNTIME;

#[derive(Default)]
struct Leftovers {
    children: Vec<Weak<Mutex<Child>>>,
    directories: Vec<PathBuf>,
}

static LEFTOVERS: LazyLock<Mutex<Leftovers>> = LazyLock::new(|| {
    let _runtime = RUNTIME.enter();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let mut signals = signal(kind).expect("a signal can be handled");
        RUNTIME.spawn(async move {
            signals.recv().await;
            clean_up_and_exit(128 + kind.as_raw_value());
        });
    }
    Mutex::default()
});

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Whether this thread is unwinding from a failure of its own, and not from Ctrl-C.
pub(super) fn is_failing() -> bool {
    thread::panicking() && !INTERRUPTED.load(Ordering::SeqCst)
}

fn clean_up_and_exit(status: i32) {
    INTERRUPTED.store(true, Ordering::SeqCst);
    // Other threads fail as their servers vanish, which is no news to whoever pressed Ctrl-C.
    panic::set_hook(Box::new(|_| {}));
    // Held until the exit, so that nothing new starts.
    let leftovers = lock(&LEFTOVERS);
    for child in leftovers.children.iter().rev().filter_map(Weak::upgrade) {
        stop(&child);
    }
    for directory in &leftovers.directories {
        let _ = fs::remove_dir_all(directory);
    }
    process::exit(status);
}

/// Cleaning up goes on after a panic, so a poisoned lock is as good as any.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn spawn(command: &mut Command) -> Arc<Mutex<Child>> {
    let mut leftovers = lock(&LEFTOVERS);
    let child = command.spawn();
    let child = child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let child = Arc::new(Mutex::new(child));
    leftovers.children.push(Arc::downgrade(&child));
    child
}

pub(super) fn stop(child: &Mutex<Child>) {
    let mut child = lock(child);
    let _ = child.kill();
    let _ = child.wait();
}

/// A temporary directory. It may hold keys and tokens, so only its owner can read it.
pub struct Scratch(TempDir);

impl Scratch {
    pub fn new() -> Self {
        let mut leftovers = lock(&LEFTOVERS);
        let directory = tempfile::Builder::new()
            .prefix("podplacer-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()
            .expect("a temporary directory");
        leftovers.directories.push(directory.path().into());
        Self(directory)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file, with any directories above it, and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().expect("it is inside the directory"))
            .and_then(|()| fs::write(&path, contents))
            .expect("the temporary directory is writable");
        path
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // A thread that Ctrl-C has made fail waits here, so that it cannot end the process first.
        drop(lock(&LEFTOVERS));
    }
}
