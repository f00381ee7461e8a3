//! Finding the policies or the test files in a directory, where manifests and much else lie too.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::{DirEntry, WalkDir};

use super::input::{self, InputError};
use crate::engine::policy::KEY;
use crate::engine::yaml::tree::{self, Node};
use crate::engine::yaml::{AliasBudget, Source};

/// The top-level keys that a policy has beside `version`.
const SECTIONS: [&str; 3] = ["rules", "reservations", "controllers"];
/// The label that marks a policy ConfigMap.
const LABEL: &str = "podplacer.io/policy";

/// What a file holds. If its documents differ, the variant that comes first here counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileKind {
    Tests,
    Policy,
    Other,
}

/// The files that a command is to read, and those that it skips.
#[derive(Default)]
pub struct FoundFiles {
    pub files: Vec<(PathBuf, Arc<Source>)>,
    /// The files in the directories that hold neither a policy nor tests.
    pub others: Vec<String>,
}

/// Reads each file in `paths`. From a directory it takes the files that hold what is `wanted`, in
/// name order.
pub fn find(paths: &[PathBuf], wanted: FileKind) -> Result<FoundFiles, InputError> {
    let mut found = FoundFiles::default();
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
                FileKind::Other => found.others.push(source.name().into()),
                FileKind::Policy | FileKind::Tests => {}
            }
        }
        if found.files.len() == before {
            let lack =
                if wanted == FileKind::Tests { "holds no test file" } else { "holds no policy" };
            return Err(InputError::Incomplete { file: path.display().to_string(), lack });
        }
    }
    Ok(found)
}

/// The YAML and JSON files under `directory`. Hidden files and directories are left out, such as
/// `.git`, and the second copy that a mounted ConfigMap has of each file.
fn files_under(directory: &Path) -> Result<Vec<PathBuf>, InputError> {
    let is_shown = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in WalkDir::new(directory).sort_by_file_name().into_iter().filter_entry(is_shown) {
        let path = entry.map(DirEntry::into_path).map_err(|error| {
            InputError::File(error.path().unwrap_or(directory).into(), error.into())
        })?;
        let extension = path.extension().unwrap_or_default();
        if ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            && !path.is_dir()
        {
            files.push(path);
        }
    }
    Ok(files)
}

/// Which command a file in a directory is for. `docs/commands/README.md` gives the rule to users.
fn content(path: &Path, source: &Arc<Source>) -> FileKind {
    let is_template = source.text().contains("{{") && path.iter().any(|part| part == "templates");
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_named_policy = stem == "policy" || stem.ends_with(".policy");
    if stem.ends_with(".test") {
        return FileKind::Tests;
    } else if is_template {
        return FileKind::Other;
    }
    let Ok(documents) = tree::read(source, &mut AliasBudget::default()) else {
        // A policy with a slip in its YAML must fail the check, and not be skipped.
        let fields = fields_in_broken_yaml(source.text());
        let is_config_map = fields.iter().any(|(key, _)| [KEY, LABEL].contains(key));
        return match content_by_fields(&fields) {
            _ if is_named_policy => FileKind::Policy,
            FileKind::Other if is_config_map => FileKind::Policy,
            kind => kind,
        };
    };
    let contents = documents.iter().map(|document| {
        let is_no_manifest = !document.pairs().is_empty() && document.get("kind").is_none();
        if holds_policy(document, source) || (is_named_policy && is_no_manifest) {
            return FileKind::Policy;
        }
        let fields = (document.pairs().iter())
            .map(|(key, value)| (key.0.as_str(), value.text(source).unwrap_or_default()));
        content_by_fields(&fields.collect::<Vec<_>>())
    });
    contents.min().unwrap_or(FileKind::Other)
}

/// Tells a document by its top-level keys and their values. Many tools have a `version` or `rules`,
/// so it takes both.
fn content_by_fields(fields: &[(&str, &str)]) -> FileKind {
    let has = |wanted: &str| fields.iter().any(|(key, _)| *key == wanted);
    if !fields.contains(&("version", "1")) {
        FileKind::Other
    } else if has("tests") {
        FileKind::Tests
    } else if SECTIONS.into_iter().any(has) || fields.len() == 1 {
        FileKind::Policy
    } else {
        FileKind::Other
    }
}

/// Everything in `text` that looks like `key: value`, at any depth, without quotes and comments.
fn fields_in_broken_yaml(text: &str) -> Vec<(&str, &str)> {
    let is_padding = |character: char| character.is_whitespace() || "\"'".contains(character);
    let lines = text.lines().filter_map(|line| line.split('#').next());
    let fields = lines.flat_map(|line| line.split([',', '{', '}']));
    (fields.filter_map(|field| field.split_once(':')))
        .map(|(key, value)| (key.trim_matches(is_padding), value.trim_matches(is_padding)))
        .collect()
}

/// Whether `manifest` is a ConfigMap with a policy's key or label, or a list that has one.
fn holds_policy(manifest: &Node, source: &Source) -> bool {
    let policy = || manifest.get("data")?.get(KEY);
    let label = || manifest.get("metadata")?.get("labels")?.get(LABEL);
    let kind = manifest.get("kind").and_then(|kind| kind.text(source));
    let items = manifest.get("items").map(Node::items).unwrap_or_default();
    (kind == Some("ConfigMap") && policy().or_else(label).is_some())
        || items.iter().any(|item| holds_policy(item, source))
}
