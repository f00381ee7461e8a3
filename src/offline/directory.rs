//! The policies or the test files in a directory, where manifests and much else lie beside them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::{DirEntry, WalkDir};

use super::input::{self, InputError};
use crate::engine::policy::KEY;
use crate::engine::yaml::tree::{Documents, Node};
use crate::engine::yaml::{Allowance, Source};

/// What a policy has beside its `version`.
const SECTIONS: [&str; 3] = ["rules", "reservations", "controllers"];

/// Of a file's documents, the one that comes first here says what the file is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    Tests,
    Policy,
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
            match content(&file, &source, wanted) {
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

/// A damaged policy or test file must not be passed over, and another tool's file must not fail.
fn content(path: &Path, source: &Arc<Source>, wanted: Content) -> Content {
    let (text, stem) = (source.text(), path.file_stem().unwrap_or_default().to_string_lossy());
    let has_braces = text.contains("{{");
    if stem.ends_with(".test") {
        return Content::Tests;
    } else if has_braces && path.iter().any(|it| it == "templates") {
        return Content::Other;
    }
    let documents: Result<Vec<_>, _> = Documents::new(source, &mut Allowance::default()).collect();
    let mentions = |key| text.contains(&format!("{key}:")) || text.contains(&format!("\"{key}\""));
    let (may_be_tests, may_be_policy) = match documents {
        Ok(all) if all.iter().any(|it| it.text().is_none()) => {
            return all.iter().map(content_of).min().unwrap_or(Content::Other);
        }
        Ok(_) => (false, text.trim().is_empty() && !stem.starts_with("values")),
        // Neither a template nor JSON with comments is meant to be YAML.
        Err(_) if has_braces || path.extension().is_some_and(|it| it == "json") => {
            let has_version = mentions("version");
            (has_version && mentions("tests"), has_version && SECTIONS.into_iter().any(mentions))
        }
        Err(_) => (mentions("tests") || mentions("expect"), true),
    };
    if wanted == Content::Tests && (may_be_tests || stem == "tests") {
        Content::Tests
    } else if may_be_policy || stem == "policy" {
        Content::Policy
    } else {
        Content::Other
    }
}

/// Many tools have a `version` or `rules`, so it takes two signs. A key may be mistyped.
fn content_of(document: &Node) -> Content {
    let has = |meant: &&str| values_of(document, meant).next().is_some();
    // A test file has paths or tests under its keys, and never a map.
    let has_no_map_in = |meant| values_of(document, meant).any(|it| it.entries().is_empty());
    let nests_sections =
        |inner: &Node| SECTIONS.iter().any(|it| values_of(inner, it).next().is_some());
    let has_named_items = |section: &&str| {
        document
            .get(section)
            .is_some_and(|it| it.children().iter().any(|it| it.get("name").is_some()))
    };
    let is_first_version = document.get("version").and_then(Node::text) == Some("1");
    let signs_of_tests = [is_first_version, has_no_map_in("policy"), has_no_map_in("tests")];
    if signs_of_tests.into_iter().filter(|it| *it).count() >= 2 {
        Content::Tests
    } else if (has(&"version") && (document.entries().len() == 1 || SECTIONS.iter().any(has)))
        || (is_first_version && values_of(document, "policy").any(nests_sections))
        || ["rules", "reservations"].iter().any(has_named_items)
        || holds_policy(document)
    {
        Content::Policy
    } else {
        Content::Other
    }
}

/// What stands under `meant`, or under a key that is one letter off.
fn values_of<'a>(map: &'a Node, meant: &str) -> impl Iterator<Item = &'a Node> {
    let is_meant = move |key: &str| strsim::osa_distance(key, meant) <= 1;
    map.entries().iter().filter(move |[key, _]| key.text().is_some_and(is_meant)).map(|[_, it]| it)
}

fn holds_policy(manifest: &Node) -> bool {
    let label = || manifest.get("metadata")?.get("labels")?.get("podplacer.io/policy");
    let is_config_map = manifest.get("kind").and_then(Node::text) == Some("ConfigMap");
    (is_config_map && manifest.get("data").and_then(|it| it.get(KEY)).or_else(label).is_some())
        || manifest.get("items").is_some_and(|items| items.children().iter().any(holds_policy))
}
