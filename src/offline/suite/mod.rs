//! One document of a test file, with the policy and the manifests that it names.

mod compare;
mod file;
mod run;

use std::path::Path;
use std::sync::Arc;

pub use run::TestResult;

use super::input::{self, InputError};
use crate::engine::kubernetes::Node;
use crate::engine::policy::Policy;
use crate::engine::text::quoted;
use crate::engine::yaml::{self, Diagnostic, Source};
use crate::offline::manifests::{Interests, Manifests};
use file::{TestCase, TestFile};

const NAMESPACE: &str = "default";

pub struct Suite {
    source: Arc<Source>,
    policy: Policy,
    interests: Interests,
    manifests: Manifests,
    nodes: Vec<Node>,
    tests: Vec<TestCase>,
    /// Warnings about the policy and manifest files that the suite names.
    pub warnings: Vec<Diagnostic>,
}

impl Suite {
    /// Reads a suite from each document of `source`, which is the test file at `path`.
    pub fn read(path: &Path, source: &Arc<Source>) -> Result<Vec<Self>, InputError> {
        let files: Vec<TestFile> = yaml::read(source)?;
        ensure_some(&files, source, "is empty")?;
        let directory = path.parent().unwrap_or(path);
        files.into_iter().map(|file| Self::load(source, directory, file)).collect()
    }

    fn load(source: &Arc<Source>, directory: &Path, file: TestFile) -> Result<Self, InputError> {
        if **file.version != *"1" {
            let message = format!("unknown version {}", quoted(&file.version));
            let error = Diagnostic::error(source, file.version.span, message);
            return Err(error.with_help("this podplacer reads `version: 1`").into());
        }
        let policies = match file.policy.scalar(source) {
            Ok(path) => vec![directory.join(path)],
            Err(paths) => paths.iter().map(|path| directory.join(&**path)).collect(),
        };
        let tests = file.tests.unwrap_or_default();
        ensure_some(&policies, source, "names no policy")?;
        ensure_some(&tests, source, "has no tests")?;

        let (mut manifests, mut warnings) = (Manifests::new(NAMESPACE), Vec::new());
        for entry in file.manifests.iter().flatten() {
            match entry.scalar(source) {
                Ok(path) => {
                    let named = input::source(&directory.join(path))?;
                    warnings.extend(yaml::replaced_bytes(&named));
                    manifests.read(&named)?;
                }
                Err(object) => manifests.add(source, Some(entry.span), object.clone())?,
            }
        }
        let policies = input::sources(&policies)?;
        warnings.extend(policies.iter().filter_map(yaml::replaced_bytes));
        let policy = input::policy_in(&policies)?;
        Ok(Self {
            source: Arc::clone(source),
            interests: Interests::of(&policy),
            policy,
            nodes: nodes_for(&tests, &manifests, source)?,
            manifests,
            tests,
            warnings,
        })
    }

    pub fn run(&self) -> Result<Vec<TestResult>, Diagnostic> {
        self.tests.iter().map(|test| self.run_one(test)).collect()
    }
}

/// The nodes among the manifests, if a test checks `schedulable`. It is then an error to have none,
/// since `schedulable: false` would pass whatever the policy said.
fn nodes_for(
    tests: &[TestCase],
    of: &Manifests,
    source: &Arc<Source>,
) -> Result<Vec<Node>, Diagnostic> {
    let Some(asked) = tests.iter().find_map(|test| test.expect.schedulable.as_ref()) else {
        return Ok(vec![]);
    };
    Some(of.nodes()?).filter(|nodes| !nodes.is_empty()).ok_or_else(|| {
        Diagnostic::error(source, asked.span, "`schedulable` needs Nodes among the manifests")
            .with_help(
                "write one for each pool, give your NodePools, or save `kubectl get nodes -o yaml`",
            )
    })
}

fn ensure_some<T>(list: &[T], file: &Source, lack: &'static str) -> Result<(), InputError> {
    if list.is_empty() {
        Err(InputError::Incomplete { file: file.name().into(), lack })
    } else {
        Ok(())
    }
}
