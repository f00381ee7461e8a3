//! Reading the files on a command line, with a warning for each that is not read as it was saved.

use std::path::PathBuf;
use std::sync::Arc;

use super::output::{self, RENDERER};
use crate::engine::policy::Policy;
use crate::engine::yaml::{self, Source};
use crate::offline::input::{self, InputError};

pub fn sources(paths: &[PathBuf]) -> Result<Vec<Arc<Source>>, InputError> {
    let sources = input::sources(paths)?;
    for warning in sources.iter().filter_map(yaml::replaced_bytes) {
        output::diagnose(warning.render(&RENDERER) + "\n");
    }
    Ok(sources)
}

/// Loads one policy from the files at `paths`, layered in the order given.
pub fn policy(paths: &[PathBuf]) -> Result<Policy, InputError> {
    input::policy_in(&sources(paths)?)
}
