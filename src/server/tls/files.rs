//! A certificate that someone else issues, such as cert-manager, and mounts as two files.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Serving, TlsError};
use crate::server::files::{self, Contents};

/// Presents the pair now, and again whenever it changes.
pub fn follow(serving: Arc<Serving>, certificate: PathBuf, key: PathBuf) -> Result<(), TlsError> {
    let paths = vec![certificate, key];
    let contents = files::read(&paths);
    present(&serving, &contents)?;
    files::follow(paths, contents, move |contents| {
        if let Err(error) = present(&serving, contents) {
            serving.report(&error);
        }
    });
    Ok(())
}

fn present(serving: &Serving, contents: &Contents) -> Result<(), TlsError> {
    let file = |position: usize| contents[position].as_ref().map_err(Clone::clone);
    serving.present(file(0)?, file(1)?)
}
