//! Follows files by polling them. inotify misses the symlink swap by which kubelet updates a mount.

use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

const INTERVAL: Duration = Duration::from_millis(100);

/// What each file holds, or why it cannot be read.
pub type Contents = Vec<Result<Vec<u8>, Unreadable>>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("cannot read {name}")]
pub struct Unreadable {
    name: String,
    #[source]
    cause: Arc<io::Error>,
}

impl Unreadable {
    pub fn new(name: impl Into<String>, cause: io::Error) -> Self {
        Self { name: name.into(), cause: cause.into() }
    }
}

impl PartialEq for Unreadable {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.cause.kind() == other.cause.kind()
    }
}

pub fn read(paths: &[PathBuf]) -> Contents {
    paths.iter().map(|path| read_one(path)).collect()
}

fn read_one(path: &Path) -> Result<Vec<u8>, Unreadable> {
    std::fs::read(path).map_err(|cause| Unreadable::new(path.to_string_lossy(), cause))
}

/// A pipe, such as `<(…)`, can be read only once.
fn read_again(paths: &[PathBuf], seen: &Contents) -> Contents {
    let is_pipe = |path: &Path| path.metadata().is_ok_and(|it| it.file_type().is_fifo());
    let files = paths.iter().zip(seen);
    files.map(|(path, seen)| if is_pipe(path) { seen.clone() } else { read_one(path) }).collect()
}

/// Calls `changed`, on a thread of its own, whenever the files hold something other than `seen`.
/// They must hold it for two polls in a row, so that a file is not read while it is being written.
pub fn follow(
    paths: Vec<PathBuf>,
    mut seen: Contents,
    mut changed: impl FnMut(&Contents) + Send + 'static,
) {
    std::thread::spawn(move || {
        let mut settled = true;
        loop {
            std::thread::sleep(INTERVAL);
            let now = read_again(&paths, &seen);
            if now != seen {
                (seen, settled) = (now, false);
            } else if !settled {
                changed(&seen);
                settled = true;
            }
        }
    });
}
