//! Stores refreshed OIDC tokens in their kubeconfig as kubectl does: under kubectl's lock file, and
//! in place. Renaming a new file over the kubeconfig would change its owner, and fail where the
//! kubeconfig is mounted. kube never writes a kubeconfig. kubectl's way is `ModifyConfig` in
//! <https://github.com/kubernetes/kubernetes/blob/5598e4a/staging/src/k8s.io/client-go/tools/clientcmd/config.go>.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use kube::config::Kubeconfig;

/// The `config` of a user's `auth-provider`, which includes the tokens.
pub type Settings = HashMap<String, String>;

/// Where a user's tokens are kept: the kubeconfig, and the user's name in it.
pub struct TokenStore {
    pub file: PathBuf,
    pub user: String,
}

/// Why tokens cannot be stored. Each message completes "the kubeconfig …".
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("is being written by another program. If it is not, remove {}", .0.display())]
    Locked(PathBuf),
    #[error("cannot be locked in its directory: {0}")]
    Lock(io::Error),
    #[error("cannot be written: {0}")]
    Write(#[from] io::Error),
    /// The kubeconfig is no longer usable. The parser's message is left out, as it could quote a token.
    #[error("has changed, and is malformed or lacks this user's provider")]
    Changed,
}

/// A kubeconfig that is ready to be changed: locked, open for writing, and freshly parsed.
pub struct LockedKubeconfig<'a> {
    user: &'a str,
    kubeconfig: Kubeconfig,
    file: File,
    length: usize,
    _lock: Lock,
}

/// kubectl's lock on a kubeconfig: a file beside it, which is removed when the lock is dropped.
struct Lock(PathBuf);

impl TokenStore {
    pub fn edit(&self) -> Result<LockedKubeconfig<'_>, StoreError> {
        let lock = Lock::take(self.file.with_added_extension("lock"))?;
        let mut file = File::options().read(true).write(true).open(&self.file)?;
        let mut bytes = Vec::new();
        let length = file.read_to_end(&mut bytes)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let kubeconfig = Kubeconfig::from_yaml(&text).or(Err(StoreError::Changed))?;
        Ok(LockedKubeconfig { user: &self.user, kubeconfig, file, length, _lock: lock })
    }
}

impl LockedKubeconfig<'_> {
    /// The settings of the user's provider, as the file has them now.
    pub fn settings(&mut self) -> Result<&mut Settings, StoreError> {
        let user = self.kubeconfig.auth_infos.iter_mut().find(|named| named.name == self.user);
        let provider = user.and_then(|named| named.auth_info.as_mut()?.auth_provider.as_mut());
        Ok(&mut provider.ok_or(StoreError::Changed)?.config)
    }

    /// Writes the kubeconfig back, with `settings` as those of the user's provider.
    pub fn save(mut self, settings: &Settings) -> Result<(), StoreError> {
        self.settings()?.clone_from(settings);
        let text = serde_saphyr::to_string(&self.kubeconfig).map_err(io::Error::other)?;
        let (start, growth) = text.as_bytes().split_at(self.length.min(text.len()));
        // The file grows first, so that a full disk leaves it as it was.
        let (file, end) = (&self.file, self.length as u64);
        file.write_all_at(growth, end).inspect_err(|_| drop(file.set_len(end)))?;
        file.write_all_at(start, 0)?;
        file.set_len(text.len() as u64)?;
        Ok(file.sync_all()?)
    }
}

impl Lock {
    fn take(path: PathBuf) -> Result<Self, StoreError> {
        match File::create_new(&path) {
            Ok(_) => Ok(Self(path)),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(StoreError::Locked(path)),
            Err(error) => Err(StoreError::Lock(error)),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}
