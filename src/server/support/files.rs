//! Follows files by polling them. inotify misses the symlink swap by which kubelet updates a mount.

use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::runtime::background;

const INTERVAL: Duration = Duration::from_millis(100);

/// What a file holds, or why it cannot be read.
pub type FileContent = Result<Vec<u8>, Unreadable>;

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

/// Some files, with the contents that they had at the last poll.
pub struct Followed {
    paths: Arc<[PathBuf]>,
    contents: Vec<FileContent>,
    /// Whether `contents` have changed since `changed` last returned.
    has_news: bool,
}

impl Followed {
    pub fn read(paths: Vec<PathBuf>) -> Self {
        let contents = paths.iter().map(|path| read(path)).collect();
        Self { contents, paths: paths.into(), has_news: false }
    }

    pub fn contents(&self) -> &[FileContent] {
        &self.contents
    }

    /// Returns once the files hold something new. The contents must be the same for two polls in a
    /// row, so that a file is not used while it is being written. No change is lost if the call is
    /// cancelled.
    pub async fn changed(&mut self) {
        while !self.has_news {
            self.has_news = self.poll().await;
        }
        while self.poll().await {}
        self.has_news = false;
    }

    /// Reads the files again after a pause, and returns whether any differs from the last poll.
    async fn poll(&mut self) -> bool {
        tokio::time::sleep(INTERVAL).await;
        let paths = Arc::clone(&self.paths);
        let now: Vec<_> =
            background::run(move || paths.iter().map(|path| read_again(path)).collect()).await;
        let mut differs = false;
        for (seen, now) in self.contents.iter_mut().zip(now) {
            if let Some(now) = now.filter(|now| now != seen) {
                (*seen, differs) = (now, true);
            }
        }
        differs
    }
}

fn read(path: &Path) -> FileContent {
    std::fs::read(path).map_err(|cause| Unreadable::new(path.to_string_lossy(), cause))
}

/// Reads a file for a second time. `None` for a pipe, such as `<(…)`, which can be read only once.
fn read_again(path: &Path) -> Option<FileContent> {
    let is_pipe = path.metadata().is_ok_and(|metadata| metadata.file_type().is_fifo());
    (!is_pipe).then(|| read(path))
}
