//! Reading the files that a command is given. `-` is standard input.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::engine::cel::{self, Enforcement};
use crate::engine::policy::{self, Loaded, Policy};
use crate::engine::text::printable;
use crate::engine::yaml::{Diagnostic, Diagnostics, Source};

#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error("`-` is given twice, but standard input can be read once")]
    StdinTwice,
    #[error("cannot read standard input")]
    Stdin(#[source] io::Error),
    #[error("cannot read {}", printable(.0.display()))]
    File(PathBuf, #[source] io::Error),
    #[error("{} {lack}", printable(.file))]
    Incomplete { file: String, lack: &'static str },
    #[error(transparent)]
    Malformed(#[from] Diagnostic),
    #[error(transparent)]
    InvalidPolicy(Diagnostics),
}

/// Reads the file at `path`, or standard input.
pub fn source(path: &Path) -> Result<Arc<Source>, InputError> {
    if path == Path::new("-") {
        static IS_READ: AtomicBool = AtomicBool::new(false);
        if IS_READ.swap(true, Ordering::Relaxed) {
            return Err(InputError::StdinTwice);
        }
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).map_err(InputError::Stdin)?;
        return Ok(Source::new("<stdin>", &bytes));
    }
    let bytes = std::fs::read(path).map_err(|cause| InputError::File(path.into(), cause))?;
    Ok(Source::new(path.to_string_lossy(), &bytes))
}

/// Reads all the files and parses none, so that a wrong command line is the first thing reported.
pub fn sources(paths: &[PathBuf]) -> Result<Vec<Arc<Source>>, InputError> {
    paths.iter().map(|path| source(path)).collect()
}

/// Loads the documents of one policy file, or finds its mistakes.
pub fn documents(source: &Arc<Source>) -> Result<Vec<Loaded>, Diagnostics> {
    cel::load(source.name(), source, Enforcement::Enabled)
        .map_err(|first| policy::every_mistake(source, first))
}

/// The policy that the files make together, layered in the order given.
pub fn policy_in(sources: &[Arc<Source>]) -> Result<Policy, InputError> {
    let mut all = Vec::new();
    for source in sources {
        all.extend(documents(source).map_err(InputError::InvalidPolicy)?);
    }
    cel::fit_together(&all, &[]).map_err(|error| InputError::InvalidPolicy(error.into()))?;
    Ok(all.into_iter().map(|loaded| loaded.document).collect())
}
