//! Runs one test of a suite.

use serde::Serialize;

use super::compare::Observed;
use super::file::TestCase;
use super::{NAMESPACE, Suite};
use crate::engine::analysis::Conclusion;
use crate::engine::analysis::explain::Prospect;
use crate::engine::analysis::opt_in::OptIn;
use crate::engine::fields::Setting;
use crate::engine::placement::{Options, Outcome};
use crate::engine::text::{joined, quoted, suggestion};
use crate::engine::yaml::{Diagnostic, Span};
use crate::offline::manifests::{Creates, FuturePod, Manifest, Manifests, TemplatePath};

const TEMPLATES_NAMED: usize = 10;

/// The result of one test. This is part of `-o json`, so a field may be added but never changed.
#[derive(Default, Serialize)]
pub struct TestResult {
    pub name: String,
    /// Where the test's name is written.
    #[serde(skip)]
    pub span: Span,
    pub expected: Vec<String>,
    pub actual: Vec<String>,
    /// Notes that may account for a failure, such as the reason for a denial.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

impl TestResult {
    pub fn has_passed(&self) -> bool {
        self.expected == self.actual
    }
}

impl Suite {
    pub(super) fn run_one(&self, test: &TestCase) -> Result<TestResult, Diagnostic> {
        let TestCase { name, workload, expect, .. } = test;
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
        let mut result =
            TestResult { name: name.to_string(), span: name.span, ..TestResult::default() };
        let creates = match self.choose(manifest, test, &mut result)? {
            Some(template) => manifest.pod_of(template)?.into(),
            None => self.manifests.creates(manifest)?,
        };
        let actual = match creates {
            Creates::Pods { pods, .. } => {
                let pod = pods.first().ok_or_else(|| {
                    let help = "name a Pod, a kind with a pod template, a Build or a BuildRun";
                    self.error(workload.span, format!("{manifest} creates no Pod"), help)
                })?;
                self.place(pod, test, &mut result)?
            }
            Creates::Invalid(reason) => {
                result.notes.push(reason);
                let (outcome, is_schedulable) = (Some(Conclusion::Invalid), Some(false));
                Observed { outcome, is_schedulable, ..Observed::default() }
            }
        };
        Ok(TestResult {
            expected: expected.beside(&actual).lines(expect),
            actual: actual.lines(expect),
            ..result
        })
    }

    /// The template that the test is about. `None` if the workload has none.
    fn choose<'m>(
        &self,
        manifest: &'m Manifest,
        test: &TestCase,
        result: &mut TestResult,
    ) -> Result<Option<&'m TemplatePath>, Diagnostic> {
        let templates = manifest.templates();
        let names = || templates.all.iter().map(|template| template.name.as_str());
        if let Some(wanted) = &test.template {
            return templates.named(wanted).map(Some).ok_or_else(|| {
                let help = match names().next() {
                    Some(_) => suggestion(wanted, names()),
                    None => "remove `template`".into(),
                };
                let message = format!("{manifest} has no pod template {}", quoted(wanted));
                self.error(wanted.span, message, help)
            });
        }
        if let (Some(TemplatePath { name, .. }), count @ 2..) =
            (templates.all.first(), templates.all.len())
        {
            let others = names().filter(|other| other != name).take(TEMPLATES_NAMED);
            let others = joined(others.chain((count - 1 > TEMPLATES_NAMED).then_some("…")), ", ");
            result
                .warnings
                .push(format!("only {name} is tested, unless `template` names {others}"));
        }
        Ok(templates.all.first())
    }

    fn place(
        &self,
        pod: &FuturePod,
        test: &TestCase,
        result: &mut TestResult,
    ) -> Result<Observed, Diagnostic> {
        result.warnings.extend(pod.assumptions(&self.interests));
        let (workload, mut facts) = (pod.workload()?, pod.facts());
        let opt_in = OptIn::of(&workload.namespace, None, None);
        result.warnings.extend(opt_in.warning(&workload.namespace));
        // The rules are tested as if the namespace had opted in, and so are the reservations.
        let options =
            Options { reservations: opt_in.judged(&workload.namespace, None), ..pod.options() };
        let (policy, warnings) = (&self.policy, &mut result.warnings);
        let decision = self.manifests.decide(policy, &workload, &mut facts, options, warnings)?;
        result.notes.extend(
            decision.denial().map(ToString::to_string).into_iter().chain(decision.warnings()),
        );
        if let Outcome::Skipped(why) = decision.outcome {
            result.notes.push(format!("it is skipped: {why}"));
        }
        let is_schedulable = test.expect.schedulable.as_ref().map(|expected| {
            let prospect = Prospect::of(&workload, &decision, &facts, opt_in);
            let found = prospect.is_schedulable(&self.nodes);
            if found != expected.value {
                result.notes.extend(prospect.sift(&self.nodes).map(|sifted| sifted.to_string()));
            }
            found
        });
        Ok(Observed {
            outcome: Some((&decision.outcome).into()),
            is_schedulable,
            rules: decision.selection.rules().map(|rule| rule.name.to_string()).collect(),
            settings: Setting::all_in(&decision.placed),
            siblings: decision.selection.siblings.unwrap_or_default(),
        })
    }

    /// The one manifest that `reference` names, as `Kind/name` or `Kind/namespace/name`.
    fn find(&self, reference: &str, span: Span) -> Result<&Manifest, Diagnostic> {
        let mut found = self.manifests.named(reference);
        let reference_is = |what| format!("{} is {what} the manifests", quoted(reference));
        match (found.next(), found.next()) {
            (Some(only), None) => Ok(only),
            (Some(first), Some(_)) => {
                let help = format!("keep one, or add the namespace: {}", quoted(&first.in_full()));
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
