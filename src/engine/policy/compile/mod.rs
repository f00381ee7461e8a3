//! Checks a policy as written, and builds the one that is used. It goes on after an error, so that
//! one run reports them all; what it builds from then on is thrown away.

mod affinity;
mod controller;
mod matcher;
mod rule;
mod toleration;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::file::{self, Word};
use super::{Controller, Document, Loaded};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Selector, Syntax};
use crate::engine::text::{Text, quoted, suggestion};
use crate::engine::yaml::{At, Diagnostic, Diagnostics, Entries, Source, Span};

const MAX_RULES: usize = 20_000;
/// Each takes memory, and an alias can repeat one mistake a hundred thousand times.
const MAX_ERRORS: usize = 1000;

/// Shipwright's reason codes, which its users already know.
const NODE_SELECTOR_NOT_VALID: &str = "NodeSelectorNotValid";
const TOLERATION_NOT_VALID: &str = "TolerationNotValid";

pub fn document(
    name: &str,
    source: &Arc<Source>,
    policy: &file::Policy,
) -> Result<Loaded, Diagnostics> {
    let mut compiler = Compiler::new(source);
    if **policy.version != *"1" {
        let message = format!("unknown version {}", quoted(&policy.version));
        compiler.error(policy.version.span, message, "this podplacer reads `version: 1`");
    }
    let written = list(&policy.rules);
    if let Some(rule) = written.get(MAX_RULES) {
        let message = format!("the policy is over the limit of {MAX_RULES} rules");
        compiler.error(rule.name.span, message, "split it into several");
    }
    compiler.unique("rule", written.iter().map(|rule| &rule.name));

    let own = compiler.controllers(list(&policy.controllers));
    let known: Vec<_> = super::controller::visible(&own).collect();
    let name = Text::from(name);
    let rules = written.iter().map(|rule| compiler.rule(&name, rule, &known)).collect();
    let warnings = compiler.finish()?;
    Ok(Loaded {
        document: Arc::new(Document::new(own, rules)),
        source: Arc::clone(source),
        warnings,
    })
}

pub fn controllers(
    source: &Arc<Source>,
    policy: &file::Policy,
) -> Result<Vec<Controller>, Diagnostics> {
    let mut compiler = Compiler::new(source);
    let controllers = compiler.controllers(list(&policy.controllers));
    compiler.finish().map(|_| controllers)
}

/// Tolerations and an affinity that are written as in a rule, but outside a policy.
pub fn settings(
    source: &Arc<Source>,
    tolerations: &[At<file::Toleration>],
    affinity: Option<&file::NodeAffinity>,
) -> Result<Vec<Setting>, Diagnostics> {
    let mut compiler = Compiler::new(source);
    let mut settings = affinity.map(|it| compiler.affinity(it)).unwrap_or_default();
    settings
        .extend(tolerations.iter().map(|it| Setting::Toleration(compiler.toleration(it, false))));
    compiler.finish().map(|_| settings)
}

struct Compiler<'a> {
    source: &'a Arc<Source>,
    /// The reason code of the errors found now.
    code: Option<&'static str>,
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    /// Parsed, a selector takes up to 50 times its text, so the aliases of one share it.
    selectors: BTreeMap<Span, Option<Selector>>,
}

impl<'a> Compiler<'a> {
    fn new(source: &'a Arc<Source>) -> Self {
        Self { source, code: None, errors: vec![], warnings: vec![], selectors: BTreeMap::new() }
    }

    fn finish(mut self) -> Result<Vec<Diagnostic>, Diagnostics> {
        if self.errors.is_empty() {
            return Ok(self.warnings);
        }
        // A mistake under an anchor is found again at each alias.
        self.errors.sort_by_key(Diagnostic::span);
        self.errors.dedup_by_key(|error| error.span());
        Err(Diagnostics(self.errors))
    }

    fn error(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) {
        if self.errors.len() < MAX_ERRORS {
            let error = Diagnostic::error(self.source, span, message);
            self.errors.push(error.with_help(help).with_code(self.code));
        }
    }

    fn warn(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) {
        if self.warnings.len() < MAX_ERRORS {
            self.warnings.push(Diagnostic::warning(self.source, span, message).with_help(help));
        }
    }

    fn coded<T>(&mut self, code: &'static str, compile: impl FnOnce(&mut Self) -> T) -> T {
        self.code = Some(code);
        let compiled = compile(self);
        self.code = None;
        compiled
    }

    fn name(&mut self, word: &Word, syntax: Syntax) -> Text {
        if !syntax.allows(word) {
            let message = format!("{} is not a valid {}", quoted(word), syntax.noun());
            self.error(word.span, message, syntax.advice());
        }
        word.0.clone()
    }

    fn unique<'w>(&mut self, noun: &str, names: impl Iterator<Item = &'w Word>) {
        let mut seen = HashSet::new();
        for name in names.filter(|name| !seen.insert(&name.0)) {
            let message = format!("there is already a {noun} named {}", quoted(name));
            self.error(name.span, message, "rename one of the two");
        }
    }

    /// The value whose name `word` is, in any letter case.
    fn choice<T: Clone>(&mut self, word: &Word, names: &[&str], values: &[T]) -> Option<T> {
        let position = names.iter().position(|name| name.eq_ignore_ascii_case(word));
        if position.is_none() {
            let message = format!("unknown value {}", quoted(word));
            self.error(word.span, message, suggestion(word, names.iter().copied()));
        }
        position.map(|position| values[position].clone())
    }

    fn labels(&mut self, entries: Option<&Entries>) -> Vec<(Text, Text)> {
        let mut labels = Vec::new();
        for (key, value) in entries.iter().flat_map(|entries| &entries.0) {
            let Some(value) = value else {
                let message = format!("{} has no value", quoted(key));
                self.error(key.span, message, "give it one, or \"\" for the empty value");
                continue;
            };
            labels.push((self.name(key, Syntax::LabelKey), self.name(value, Syntax::LabelValue)));
        }
        labels
    }
}

/// Null means the same as an empty list.
#[expect(clippy::ref_option, reason = "it reads better at every call")]
fn list<T>(written: &Option<Vec<T>>) -> &[T] {
    written.as_deref().unwrap_or_default()
}

/// Charts write `""` for a name that is not set.
fn given(word: Option<&Word>) -> Option<&Word> {
    word.filter(|word| !word.is_empty())
}
