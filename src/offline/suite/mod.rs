//! One document of a test file, with the policy and the manifests that it names.

mod compare;
mod file;

use std::path::Path;
use std::sync::Arc;

use compare::Observed;
use file::{Test, TestFile};

use super::input::{self, InputError};
use crate::engine::analysis::Conclusion;
use crate::engine::analysis::opt_in::OptIn;
use crate::engine::fields::Setting;
use crate::engine::placement::{Options, Outcome};
use crate::engine::policy::Policy;
use crate::engine::text::{quoted, suggestion};
use crate::engine::yaml::{self, Diagnostic, Source, Span};
use crate::offline::manifests::{Creates, Manifest, Manifests};

const NAMESPACE: &str = "default";

pub struct Suite {
    source: Arc<Source>,
    policy: Policy,
    manifests: Manifests,
    tests: Vec<Test>,
}

/// A test that has run. It passed if `expected` and `actual` are equal.
#[derive(Default)]
pub struct Trial {
    pub name: String,
    pub expected: Vec<String>,
    pub actual: Vec<String>,
    /// What may account for a failure.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl Suite {
    pub fn read(path: &Path) -> Result<Vec<Self>, InputError> {
        let source = input::source(path)?;
        let files: Vec<TestFile> = yaml::read(&source)?;
        ensure_some(&files, &source, "is empty")?;
        let directory = path.parent().unwrap_or(path);
        files.into_iter().map(|file| Self::load(&source, directory, file)).collect()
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

        let mut manifests = Manifests::new(NAMESPACE);
        for entry in file.manifests.iter().flatten() {
            match entry.scalar(source) {
                Ok(path) => manifests.read(&input::source(&directory.join(path))?)?,
                Err(object) => manifests.add(source, Some(entry.span), object.clone())?,
            }
        }
        Ok(Self { source: Arc::clone(source), policy: input::policy(&policies)?, manifests, tests })
    }

    pub fn name(&self) -> &str {
        self.source.name()
    }

    pub fn run(&self) -> Result<Vec<Trial>, Diagnostic> {
        self.tests.iter().map(|test| self.run_one(test)).collect()
    }

    fn run_one(&self, test: &Test) -> Result<Trial, Diagnostic> {
        let Test { name, workload, expect } = test;
        if expect.is_empty() {
            let help = "give it a `nodeSelector`, `rules` or an `outcome` to check";
            return Err(self.error(name.span, "this test expects nothing", help));
        }
        let expected = Observed::expected(&self.source, expect)?;

        let mut inline = Manifests::new(NAMESPACE);
        let manifest = match workload.scalar(&self.source) {
            Ok(reference) => self.find(reference, workload.span)?,
            Err(object) => {
                inline.add(&self.source, Some(workload.span), object.clone())?;
                let [manifest] = inline.all() else {
                    let help = "write a test for each of its items";
                    return Err(self.error(workload.span, "this is a list, not a workload", help));
                };
                manifest
            }
        };
        let mut trial = Trial { name: name.to_string(), ..Trial::default() };
        let actual = self.place(manifest, workload.span, &mut trial)?;
        Ok(Trial {
            expected: expected.beside(&actual).lines(expect),
            actual: actual.lines(expect),
            ..trial
        })
    }

    fn place(&self, of: &Manifest, span: Span, trial: &mut Trial) -> Result<Observed, Diagnostic> {
        let pod = match self.manifests.creates(of)? {
            Creates::Pod(pod) => pod,
            Creates::Invalid(reason) => {
                trial.notes.push(reason);
                return Ok(Observed { outcome: Some(Conclusion::Invalid), ..Observed::default() });
            }
            Creates::Nothing => {
                let help = "name a Pod, a kind with a pod template, a Build or a BuildRun";
                return Err(self.error(span, format!("{of} creates no Pod"), help));
            }
        };
        trial.warnings = pod.assumptions(&self.policy);
        let (workload, mut facts) = (pod.workload()?, pod.facts());
        let opt_in = OptIn::of(&of.namespace, None, None);
        trial.warnings.extend(opt_in.warning(&of.namespace));
        // Its rules are tested as if the namespace had opted in, and so are the reservations.
        let reservations = opt_in.judged(&of.namespace, None);
        let (policy, warnings) = (&self.policy, &mut trial.warnings);
        let decision = self.manifests.decide(
            policy,
            &workload,
            &mut facts,
            Options { reservations, ..pod.options() },
            warnings,
        )?;
        trial.notes.extend(
            decision.denial().map(ToString::to_string).into_iter().chain(decision.warnings()),
        );
        if let Outcome::Skipped(why) = decision.outcome {
            trial.notes.push(format!("it is skipped: {why}"));
        }
        Ok(Observed {
            outcome: Some((&decision.outcome).into()),
            rules: decision.selection.rules().map(|rule| rule.name.to_string()).collect(),
            settings: Setting::all_in(&decision.placed),
            siblings: decision.selection.siblings.unwrap_or_default(),
        })
    }

    /// `reference` is `Kind/name` or `Kind/namespace/name`.
    fn find(&self, reference: &str, span: Span) -> Result<&Manifest, Diagnostic> {
        let in_full = |it: &Manifest| format!("{}/{}/{}", it.kind(), it.namespace, it.name());
        let mut found = self.manifests.all().iter().filter(|it| {
            [it.to_string(), in_full(it)].iter().any(|name| name.eq_ignore_ascii_case(reference))
        });
        let reference_is = |what| format!("{} is {what} the manifests", quoted(reference));
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only),
            (Some(first), Some(_)) => {
                let help = format!("keep one, or add the namespace: {}", quoted(&in_full(first)));
                Err(self.error(span, reference_is("more than once among"), help))
            }
            (None, _) => {
                let names: Vec<_> = self.manifests.all().iter().map(ToString::to_string).collect();
                let help = if names.is_empty() {
                    "list its file under `manifests`".to_owned()
                } else {
                    suggestion(reference, names.iter().map(String::as_str))
                };
                Err(self.error(span, reference_is("not among"), help))
            }
        }
    }

    fn error(&self, span: Span, message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
        Diagnostic::error(&self.source, span, message).with_help(help)
    }
}

fn ensure_some<T>(list: &[T], file: &Source, lack: &'static str) -> Result<(), InputError> {
    if list.is_empty() {
        Err(InputError::Incomplete { file: file.name().into(), lack })
    } else {
        Ok(())
    }
}
