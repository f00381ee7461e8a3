//! Stores refreshed OIDC tokens in their kubeconfig, as kubectl does. The new text goes into the lock
//! file that kubectl takes, which is then renamed, so the kubeconfig is never half written.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use kube::config::Kubeconfig;

/// A user in a kubeconfig.
pub struct TokenStore {
    pub file: PathBuf,
    pub user: String,
}

impl TokenStore {
    /// The lock file, if another program holds it.
    pub fn foreign_lock(&self) -> Option<PathBuf> {
        self.paths().ok().map(|(_, lock)| lock).filter(|lock| lock.exists())
    }

    /// Sets these among the settings of the user's provider.
    pub fn write(&self, settings: [(String, String); 2]) -> io::Result<()> {
        let (path, lock) = self.paths()?;
        let mut new = File::options().write(true).create_new(true).mode(0o600).open(&lock)?;
        let replace = || {
            new.write_all(self.edit(&fs::read_to_string(&path)?, settings)?.as_bytes())?;
            new.set_permissions(path.metadata()?.permissions())?;
            new.sync_all()?;
            fs::rename(&lock, &path)
        };
        replace().inspect_err(|_| drop(fs::remove_file(&lock)))
    }

    /// The file behind any links, and its lock.
    fn paths(&self) -> io::Result<(PathBuf, PathBuf)> {
        let path = self.file.canonicalize()?;
        let lock = path.with_added_extension("lock");
        Ok((path, lock))
    }

    fn edit(&self, text: &str, settings: [(String, String); 2]) -> io::Result<String> {
        let mut file = Kubeconfig::from_yaml(text).or(Err(ErrorKind::InvalidData))?;
        let user = file.auth_infos.iter_mut().find(|it| it.name == self.user);
        let provider = user.and_then(|it| it.auth_info.as_mut()?.auth_provider.as_mut());
        provider.ok_or(ErrorKind::InvalidData)?.config.extend(settings);
        serde_saphyr::to_string(&file).map_err(io::Error::other)
    }
}
