//! Reading the files that a command is given. `-` is standard input.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, ensure};

use super::InvalidPolicy;
use crate::engine::policy::{self, Policy};
use crate::engine::yaml::Source;

pub fn source(path: &Path) -> anyhow::Result<Arc<Source>> {
    if path == Path::new("-") {
        static IS_READ: AtomicBool = AtomicBool::new(false);
        let is_read = IS_READ.swap(true, Ordering::Relaxed);
        ensure!(!is_read, "`-` is given twice, but standard input can be read once");
        let mut bytes = Vec::new();
        std::io::stdin().read_to_end(&mut bytes).context("cannot read standard input")?;
        return Ok(Source::new("<stdin>", &bytes));
    }
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Source::new(path.to_string_lossy(), &bytes))
}

/// All are read before any is parsed, so that a wrong command line is the first thing reported.
pub fn sources(paths: &[PathBuf]) -> anyhow::Result<Vec<Arc<Source>>> {
    paths.iter().map(|path| source(path)).collect()
}

/// The files' documents, in the order given.
pub fn policy(paths: &[PathBuf]) -> anyhow::Result<Policy> {
    let mut policy = Policy::default();
    for source in sources(paths)? {
        let loaded = policy::load(source.name(), &source).map_err(InvalidPolicy)?;
        policy.documents.extend(loaded.into_iter().map(|loaded| loaded.document));
    }
    Ok(policy)
}
