//! Writing the imported policy, while noting where in the values each word came from.

use std::collections::HashSet;

use super::values::{HelmEntry, HelmValue, Location};
use crate::engine::analysis::lint;
use crate::engine::policy;
use crate::engine::yaml::{Diagnostic, Source};

/// The only fields that a policy reads as numbers. Any other number is a label's text.
const NUMBERS: [&str; 4] = ["weight", "tolerationSeconds", "maxSkew", "minDomains"];
/// The only fields where an empty map says something: it selects everything.
const SELECTORS: [&str; 2] = ["labelSelector", "namespaceSelector"];

/// The start of a rule: all that comes before its placement.
pub struct RuleHeading<'a> {
    pub comment: &'a str,
    pub name: &'a str,
    /// The lines of `match` and `except`.
    pub scope: &'a [&'a str],
}

/// The policy that is being written, and the warnings so far.
pub struct Draft {
    text: String,
    /// The offset of each word in `text`, ascending, with the place in the values that it came from.
    origins: Vec<(usize, Location)>,
    names: Names,
    warnings: Vec<Diagnostic>,
}

impl Draft {
    pub fn new(header: &str) -> Self {
        let text = format!("{header}\nversion: 1\nrules:");
        Self { text, origins: vec![], names: Names::default(), warnings: vec![] }
    }

    pub fn is_empty(&self) -> bool {
        self.names.0.is_empty()
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        self.warnings.push(warning);
    }

    /// Writes a rule that sets `fields`. Writes nothing if there are no fields.
    pub fn rule(&mut self, heading: &RuleHeading, fields: &[HelmEntry]) {
        let Some(first) = fields.first() else { return };
        if !self.is_empty() {
            self.text.push('\n');
        }
        let name = self.names.fresh(heading.name);
        self.line(2, &format!("# {}", heading.comment));
        self.word(&first.place, "");
        self.line(2, &format!("- name: {name}"));
        heading.scope.iter().for_each(|line| self.line(4, line));
        for field in fields {
            self.line(4, "");
            self.entry(field, 4);
        }
    }

    /// Loads and lints the policy, and returns its text with the warnings.
    pub fn finish(mut self) -> Result<(String, Vec<Diagnostic>), Diagnostic> {
        self.text += if self.is_empty() { " []\n" } else { "\n" };
        let source = Source::new("the imported policy", self.text.as_bytes());
        let loaded = policy::load(source.name(), &source)
            .map_err(|mut errors| self.trace(errors.0.swap_remove(0)))?;
        let parts: Vec<_> = loaded.iter().map(lint::Part::Judged).collect();
        for warning in lint::warnings(&parts, None).into_iter().flatten() {
            self.warnings.push(self.trace(warning));
        }
        Ok((self.text, self.warnings))
    }

    /// Points a diagnostic about the policy at the values.
    fn trace(&self, diagnostic: Diagnostic) -> Diagnostic {
        let origin = (diagnostic.span())
            .and_then(|span| self.origins.iter().rfind(|(offset, _)| *offset <= span.start()));
        match origin {
            Some((_, place)) => diagnostic.moved_to(&place.source, place.span),
            None => diagnostic,
        }
    }

    fn line(&mut self, indent: usize, start: &str) {
        self.text.extend(["\n", &" ".repeat(indent), start]);
    }

    fn word(&mut self, origin: &Location, text: &str) {
        self.origins.push((self.text.len(), origin.clone()));
        self.text += text;
    }

    /// Writes a key and its value. The current line already reaches column `indent`.
    fn entry(&mut self, HelmEntry { key, place, value }: &HelmEntry, indent: usize) {
        self.word(place, &scalar(key));
        self.text.push(':');
        match value {
            HelmValue::Scalar { text, place, .. }
                if NUMBERS.contains(&key.as_str()) && is_number(text) =>
            {
                self.text.push(' ');
                return self.word(place, text);
            }
            HelmValue::List(_) | HelmValue::Map(_) if !value.is_empty() => {
                self.line(indent + 2, "")
            }
            _ => self.text.push(' '),
        }
        self.value(value, indent + 2);
    }

    fn value(&mut self, value: &HelmValue, indent: usize) {
        match value {
            // To a chart `$(` is text, and to a rule it starts a variable.
            HelmValue::Scalar { text, place, .. } => {
                self.word(place, &scalar(&text.replace("$(", "$$(")))
            }
            _ if value.is_empty() => self.text += "{}",
            HelmValue::List(items) => {
                let items = items.iter().filter(|item| !matches!(item, HelmValue::Null));
                self.lines(items, indent, |draft, item| {
                    draft.text += "- ";
                    draft.value(item, indent + 2);
                });
            }
            HelmValue::Map(map) => {
                let entries = map.entries().filter(|entry| {
                    !entry.value.is_hollow() || SELECTORS.contains(&entry.key.as_str())
                });
                self.lines(entries, indent, |draft, entry| draft.entry(entry, indent));
            }
            HelmValue::Null => {}
        }
    }

    /// Writes the first item on the current line, and each other on a new one.
    fn lines<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        indent: usize,
        write: impl Fn(&mut Self, T),
    ) {
        for (position, item) in items.enumerate() {
            if position > 0 {
                self.line(indent, "");
            }
            write(self, item);
        }
    }
}

/// The names that have been given out to rules, or to reservations.
#[derive(Default)]
pub struct Names(HashSet<String>);

impl Names {
    /// Makes a name from `wanted`: a DNS label that has not been given out.
    pub fn fresh(&mut self, wanted: &str) -> String {
        let stem: String =
            wanted.to_lowercase().replace(['.', '_'], "-").chars().take(56).collect();
        let stem = stem.trim_end_matches('-');
        let (mut name, mut number) = (stem.to_owned(), 1);
        while !self.0.insert(name.clone()) {
            number += 1;
            name = format!("{stem}-{number}");
        }
        name
    }
}

fn is_number(text: &str) -> bool {
    text.parse().is_ok_and(|number: i64| number.to_string() == text)
}

/// Spells `text` so that every YAML reader takes it for that string: in quotes, unless it is a
/// plain word.
pub fn scalar(text: &str) -> String {
    const RESERVED: [&str; 9] = ["true", "false", "null", "yes", "no", "on", "off", "y", "n"];
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        && !RESERVED.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}
