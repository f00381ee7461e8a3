//! Checks a policy as it is written, and builds the policy that is used. The compiler goes on after
//! an error, so that one run reports them all. What it builds after an error is thrown away.

mod affinity;
mod annotations;
mod controller;
mod doubts;
mod identity;
mod matcher;
mod peers;
mod reservation;
mod rule;
mod toleration;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::file::{self, Word};
use super::variable::{Piece, Variable, is_template, pieces};
use super::{Controller, Document, Loaded};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Selector, Syntax};
use crate::engine::text::{Text, quoted, suggestion};
use crate::engine::yaml::{At, Diagnostic, Diagnostics, Entries, MAX_ERRORS, Nature, Source, Span};

const MAX_RULES: usize = 20_000;

const NO_VARIABLES_HERE: &str =
    "variables may stand only in the values that a rule sets, not in keys or in `match`";

// Errors in selectors and tolerations carry Shipwright's reason codes, which its users already know.
const NODE_SELECTOR_NOT_VALID: &str = "NodeSelectorNotValid";
const TOLERATION_NOT_VALID: &str = "TolerationNotValid";

/// Compiles one document of the ConfigMap or file called `name`. Its rules may name the document's
/// own controllers and the `built_in` ones.
pub fn document(
    name: &str,
    source: &Arc<Source>,
    policy: &file::Policy,
    built_in: &[Controller],
) -> Result<Loaded, Diagnostics> {
    let mut compiler = Compiler::new(source);
    if **policy.version != *"1" {
        let message = format!("unknown version {}", quoted(&policy.version));
        compiler.error(policy.version.span, message, "this podplacer reads `version: 1`");
    }
    let written = list(&policy.rules);
    if let Some(rule) = written.get(MAX_RULES) {
        let message = format!("the policy is over the limit of {MAX_RULES} rules");
        let error = Diagnostic::error(source, rule.name.span, message);
        return Err(error.with_help("split it into several").with_nature(Nature::PastLimit).into());
    }
    compiler.unique("rule", written.iter().map(|rule| &rule.name));
    compiler.unique("controller", list(&policy.controllers).iter().map(|own| &own.name));

    let own = compiler.controllers(list(&policy.controllers));
    let known = identity::Known::new(super::controller::visible(&own, built_in));
    let name = Text::from(name);
    let rules = written.iter().map(|rule| compiler.rule(&name, rule, &known)).collect();
    let reservations = compiler.reservations(list(&policy.reservations));
    let warnings = compiler.finish()?;
    Ok(Loaded {
        document: Arc::new(Document { name, own_controllers: own, rules, reservations }),
        source: Arc::clone(source),
        warnings,
    })
}

/// Compiles the built-in controller definitions. Unlike a user's, they may repeat a name.
pub fn controllers(
    source: &Arc<Source>,
    policy: &file::Policy,
) -> Result<Vec<Controller>, Diagnostics> {
    let mut compiler = Compiler::new(source);
    let controllers = compiler.controllers(list(&policy.controllers));
    compiler.finish().map(|_| controllers)
}

/// The parts of a placement that need compiling, as a rule or a test file has them.
#[derive(Clone, Copy)]
pub struct WrittenTerms<'a> {
    pub tolerations: &'a [At<file::Toleration>],
    pub node_affinity: Option<&'a file::NodeAffinity>,
    pub pod_affinity: Option<&'a file::PodAffinity>,
    pub pod_anti_affinity: Option<&'a file::PodAffinity>,
    pub spread: &'a [At<file::Spread>],
}

/// Compiles terms that stand outside a policy, as in a test file. They may hold no variables.
pub fn settings(source: &Arc<Source>, written: WrittenTerms) -> Result<Vec<Setting>, Diagnostics> {
    let mut compiler = Compiler::new(source);
    let settings = compiler.terms(written, false);
    compiler.finish().map(|_| settings)
}

/// Turns what is written in `source` into checked values, and collects the errors and warnings.
struct Compiler<'a> {
    source: &'a Arc<Source>,
    /// The reason code to give to errors in the field that is being compiled.
    code: Option<&'static str>,
    /// The variables that the current rule's values have used so far. `None` where variables are
    /// not allowed.
    variables: Option<Vec<Variable>>,
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    /// The selector strings parsed so far, by their place. A parsed selector takes up to 50 times
    /// the size of its text, so all the aliases of one string share it.
    selectors: BTreeMap<Span, Option<Selector>>,
}

impl<'a> Compiler<'a> {
    fn new(source: &'a Arc<Source>) -> Self {
        Self {
            source,
            code: None,
            variables: None,
            errors: vec![],
            warnings: vec![],
            selectors: BTreeMap::new(),
        }
    }

    /// The warnings if the policy is valid, or else the errors.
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
        self.refuse(Diagnostic::error(self.source, span, message).with_help(help));
    }

    fn refuse(&mut self, error: Diagnostic) {
        if self.errors.len() < MAX_ERRORS {
            self.errors.push(error.with_code(self.code));
        }
    }

    fn warn(&mut self, span: Span, message: impl Into<String>, help: impl Into<String>) {
        if self.warnings.len() < MAX_ERRORS {
            self.warnings.push(Diagnostic::warning(self.source, span, message).with_help(help));
        }
    }

    /// Runs `compile`, and gives the reason code `code` to each error that it finds.
    fn coded<T>(&mut self, code: &'static str, compile: impl FnOnce(&mut Self) -> T) -> T {
        self.code = Some(code);
        let compiled = compile(self);
        self.code = None;
        compiled
    }

    /// Checks a key or another name, in which no variable may stand.
    fn name(&mut self, word: &Word, syntax: Syntax) -> Text {
        self.check_syntax(word, word, syntax);
        word.0.clone()
    }

    /// Checks a value, in which variables may stand.
    fn value(&mut self, word: &Word, syntax: Syntax) -> Text {
        let sample = self.sample(word);
        self.check_syntax(word, &sample, syntax);
        word.0.clone()
    }

    /// Fills each variable in `word` with a value that suits every syntax, and notes that the
    /// variable is used. If this sample is not valid, no real value can make `word` valid.
    fn sample(&mut self, word: &Word) -> Text {
        const HARMLESS: &str = "1";
        let Some(used) = self.variables.as_mut().filter(|_| is_template(word)) else {
            return word.0.clone();
        };
        match pieces(word) {
            Ok(pieces) => (pieces.into_iter())
                .map(|piece| match piece {
                    Piece::Text(text) => text,
                    Piece::Variable(variable) => {
                        used.push(variable);
                        HARMLESS
                    }
                })
                .collect(),
            Err(error) => {
                self.error(word.span, error.to_string(), error.help());
                Text::new_static(HARMLESS)
            }
        }
    }

    fn check_syntax(&mut self, word: &Word, sample: &str, syntax: Syntax) {
        if !syntax.allows(sample) {
            let message = format!("{} is not a valid {}", quoted(word), syntax.noun());
            self.error(word.span, message, advice_on(sample, syntax.advice()));
        }
    }

    fn number(&mut self, field: &str, number: &At<i64>, most: i64) -> i64 {
        if !(1..=most).contains(&number.value) {
            let message = format!("{field} {} is out of range", number.value);
            self.error(number.span, message, format!("use a {field} from 1 to {most}"));
        }
        number.value
    }

    fn unique<'w>(&mut self, noun: &str, names: impl Iterator<Item = &'w Word>) {
        let mut seen = HashSet::new();
        for name in names.filter(|name| !seen.insert(&name.0)) {
            let message = format!("there is already a {noun} named {}", quoted(name));
            self.error(name.span, message, "rename one of the two");
        }
    }

    /// Finds `word` among `names`, in any letter case, and returns its counterpart in `values`.
    fn choice<T: Clone>(&mut self, word: &Word, names: &[&str], values: &[T]) -> Option<T> {
        let position = names.iter().position(|name| name.eq_ignore_ascii_case(word));
        if position.is_none() {
            let message = format!("unknown value {}", quoted(word));
            self.error(word.span, message, suggestion(word, names.iter().copied()));
        }
        position.map(|position| values[position].clone())
    }

    fn labels(&mut self, entries: Option<&Entries>) -> Vec<(Text, Text)> {
        let entries = self.entries(entries).into_iter();
        entries
            .map(|(key, value)| {
                (self.name(key, Syntax::LabelKey), self.value(value, Syntax::LabelValue))
            })
            .collect()
    }

    /// The entries of a map that have a value. Each of the others is an error.
    fn entries<'w, V>(&mut self, entries: Option<&'w Entries<V>>) -> Vec<(&'w Word, &'w V)> {
        let entries = entries.iter().flat_map(|entries| &entries.0).filter_map(|(key, value)| {
            if value.is_none() {
                let message = format!("{} has no value", quoted(key));
                self.error(key.span, message, "give it one, or \"\" for the empty value");
            }
            Some((key, value.as_ref()?))
        });
        entries.collect()
    }
}

/// The help for an invalid `text`: `usual`, unless the text looks like an attempt at a variable.
fn advice_on<'a>(text: &str, usual: &'a str) -> &'a str {
    if is_template(text) {
        NO_VARIABLES_HERE
    } else if text.contains('$') || text.contains("{{") {
        "write a variable as `$(name)`, as in `$(namespace.labels.team)`"
    } else {
        usual
    }
}

/// The items of an optional list. A null list means the same as an empty one.
#[expect(clippy::ref_option, reason = "it reads better at every call")]
fn list<T>(written: &Option<Vec<T>>) -> &[T] {
    written.as_deref().unwrap_or_default()
}

/// `word`, unless it is empty. Charts write `""` for a name that is not set.
fn given(word: Option<&Word>) -> Option<&Word> {
    word.filter(|word| !word.is_empty())
}
