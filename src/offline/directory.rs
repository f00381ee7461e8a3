//! The policies or the test files in a directory, where manifests and much else lie beside them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::{DirEntry, WalkDir};

use super::input::{self, InputError};
use crate::engine::policy::KEY;
use crate::engine::yaml::tree::{Documents, Node};
use crate::engine::yaml::{Allowance, Source};

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Policy,
    Tests,
    Other,
}

#[derive(Default)]
pub struct Found {
    pub files: Vec<(PathBuf, Arc<Source>)>,
    /// The files in the directories that hold neither a policy nor tests.
    pub others: Vec<String>,
}

/// Each file in `paths`, and from each directory those that hold what is `wanted`, in name order.
pub fn find(paths: &[PathBuf], wanted: Content) -> Result<Found, InputError> {
    let mut found = Found::default();
    for path in paths {
        if path == Path::new("-") || !path.is_dir() {
            found.files.push((path.clone(), input::source(path)?));
            continue;
        }
        let before = found.files.len();
        for file in files_under(path)? {
            let source = input::source(&file)?;
            match content(&file, &source) {
                content if content == wanted => found.files.push((file, source)),
                Content::Other => found.others.push(source.name().into()),
                Content::Policy | Content::Tests => {}
            }
        }
        if found.files.len() == before {
            let lack =
                if wanted == Content::Tests { "holds no test file" } else { "holds no policy" };
            return Err(InputError::Incomplete { file: path.display().to_string(), lack });
        }
    }
    Ok(found)
}

/// Hidden ones are left out: `.git`, and the second copy that a mounted ConfigMap has of each file.
fn files_under(directory: &Path) -> Result<Vec<PathBuf>, InputError> {
    let is_shown =
        |it: &DirEntry| it.depth() == 0 || !it.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in WalkDir::new(directory).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let path = entry.map(DirEntry::into_path).map_err(|error| {
            InputError::File(error.path().unwrap_or(directory).into(), error.into())
        })?;
        let extension = path.extension().unwrap_or_default();
        if ["yaml", "yml", "json"].iter().any(|it| extension.eq_ignore_ascii_case(it))
            && !path.is_dir()
        {
            files.push(path);
        }
    }
    Ok(files)
}

/// A file that is empty or is not YAML may be a damaged policy, so it must not be passed over.
fn content(path: &Path, source: &Arc<Source>) -> Content {
    if path.with_extension("").extension().is_some_and(|it| it == "test") {
        return Content::Tests;
    }
    let documents: Result<Vec<_>, _> = Documents::new(source, &mut Allowance::default()).collect();
    let documents = documents.unwrap_or_default();
    let has = |document: &Node, keys: &[&str]| keys.iter().any(|key| document.get(key).is_some());
    let (manifests, ours): (Vec<_>, Vec<_>) =
        documents.iter().partition(|it| has(it, &["kind", "apiVersion"]));
    if ours.iter().any(|it| has(it, &["tests"]) && has(it, &["policy", "version"])) {
        Content::Tests
    } else if documents.is_empty()
        || ours.iter().any(|it| has(it, &["version", "rules", "reservations"]))
        || manifests.into_iter().any(holds_policy)
    {
        Content::Policy
    } else {
        Content::Other
    }
}

fn holds_policy(manifest: &Node) -> bool {
    let label = || manifest.get("metadata")?.get("labels")?.get("podplacer.io/policy");
    let is_config_map = manifest.get("kind").and_then(Node::text) == Some("ConfigMap");
    (is_config_map && manifest.get("data").and_then(|it| it.get(KEY)).or_else(label).is_some())
        || manifest.get("items").is_some_and(|items| items.children().iter().any(holds_policy))
}
