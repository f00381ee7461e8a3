//! The documents that are judged together, and which of them a warning belongs to.

use std::collections::HashMap;

use crate::engine::policy::{Attribute, Controller, Document, Loaded, Reservation, Rule, RuleId};
use crate::engine::text::{joined, quoted};
use crate::engine::yaml::{Diagnostic, Excerpt, Source};

#[derive(Clone, Copy)]
pub enum Part<'a> {
    Judged(&'a Loaded),
    /// A document that is in force already, and whose text is not at hand. It gets only the
    /// warnings that also concern a judged document.
    InForce(&'a Document),
}

impl<'a> Part<'a> {
    fn document(self) -> &'a Document {
        match self {
            Self::Judged(loaded) => &loaded.document,
            Self::InForce(document) => document,
        }
    }

    fn loaded(self) -> Option<&'a Loaded> {
        match self {
            Self::Judged(loaded) => Some(loaded),
            Self::InForce(_) => None,
        }
    }
}

pub(super) struct Warning<'a> {
    rule: &'a Rule,
    /// The other rules that the message names.
    others: Vec<&'a Rule>,
    message: String,
    help: String,
}

impl<'a> Warning<'a> {
    pub fn new(rule: &'a Rule, message: String, help: impl Into<String>) -> Self {
        Self { rule, others: vec![], message, help: help.into() }
    }

    pub fn naming(self, others: impl IntoIterator<Item = &'a Rule>) -> Self {
        Self { others: others.into_iter().collect(), ..self }
    }
}

pub(super) struct Parts<'a> {
    all: &'a [Part<'a>],
    /// The rules of all the parts, in order. A rule's position is its index here.
    pub rules: Vec<&'a Rule>,
    part_of: HashMap<RuleId, usize>,
    /// For each part, a number that it shares with the parts that define the same controllers.
    vocabularies: Vec<usize>,
    /// For each part, whether `tekton` is the built-in controller.
    knows_tekton: Vec<bool>,
}

impl<'a> Parts<'a> {
    pub fn new(parts: &'a [Part<'a>]) -> Self {
        let (mut rules, mut part_of, mut numbers) = (Vec::new(), HashMap::new(), HashMap::new());
        let (mut vocabularies, mut knows_tekton) = (Vec::new(), Vec::new());
        for (number, document) in parts.iter().map(|part| part.document()).enumerate() {
            rules.extend(&document.rules);
            part_of.extend(document.rules.iter().map(|rule| (rule.id, number)));
            let own = document.controllers().take_while(|controller| !controller.is_built_in());
            knows_tekton.push(own.clone().all(|controller| controller.name != "tekton"));
            let definitions: Vec<_> = own.flat_map(definition).collect();
            vocabularies.push(*numbers.entry(definitions).or_insert(number));
        }
        Self { all: parts, rules, part_of, vocabularies, knows_tekton }
    }

    fn part_of(&self, rule: &Rule) -> usize {
        self.part_of[&rule.id]
    }

    /// A number for the controllers that the rule's document defines. Rules with the same number
    /// see the same identity in any Pod. A document's own controllers are tried first, so they can
    /// change what even a built-in name matches.
    pub fn vocabulary(&self, rule: &Rule) -> usize {
        self.vocabularies[self.part_of(rule)]
    }

    pub fn knows_tekton(&self, rule: &Rule) -> bool {
        self.knows_tekton[self.part_of(rule)]
    }

    fn excerpt(&self, rule: &Rule) -> Option<Excerpt<'a>> {
        Some(self.all[self.part_of(rule)].loaded()?.source.excerpt(rule.span))
    }

    /// How a message about `rule` names `other`.
    pub fn mention(&self, rule: &Rule, other: &Rule) -> String {
        let place = match (self.excerpt(rule), self.excerpt(other)) {
            (Some(ours), Some(theirs)) if ours.file == theirs.file => {
                format!("line {}", theirs.line_number)
            }
            (_, Some(theirs)) => format!("{}:{}", theirs.file, theirs.line_number),
            (_, None) => format!("in {}", other.policy),
        };
        format!("rule {} ({place})", quoted(&other.name))
    }

    pub fn is_wanted(&self, warning: &Warning) -> bool {
        let is_judged = |rule: &Rule| self.all[self.part_of(rule)].loaded().is_some();
        is_judged(warning.rule) || warning.others.iter().any(|other| is_judged(other))
    }

    /// The reservations of all the parts, in order.
    pub fn reservations(&self) -> Vec<&'a Reservation> {
        self.all.iter().flat_map(|part| &part.document().reservations).collect()
    }

    /// Sorts `warnings` into one list for each part, in the order of the part's lines. A judged
    /// part's list also gets the diagnostics that `about_document` gives for that part.
    pub fn hand_out(
        &self,
        mut warnings: Vec<Warning>,
        about_document: impl Fn(&Loaded) -> Vec<Diagnostic>,
    ) -> Vec<Vec<Diagnostic>> {
        let of_part = |part: &Part| part.loaded().map(&about_document).unwrap_or_default();
        let mut all: Vec<_> = self.all.iter().map(of_part).collect();
        warnings.retain(|warning| self.is_wanted(warning));
        for Warning { rule, message, help, .. } in warnings {
            let part = self.part_of(rule);
            let diagnostic = match self.all[part].loaded() {
                Some(loaded) => Diagnostic::warning(&loaded.source, rule.span, message),
                None => Diagnostic::warning(&Source::new(&*rule.policy, &[]), None, message),
            };
            all[part].push(diagnostic.with_help(help));
        }
        for diagnostics in &mut all {
            diagnostics.sort_by_key(Diagnostic::span);
        }
        all
    }
}

/// A controller's definition as text that can be compared: which Pods it claims, and what it reads
/// from them.
fn definition(controller: &Controller) -> impl Iterator<Item = String> {
    let components = controller.components.iter().map(|component| {
        format!(
            "{}/{}: {}",
            controller.name,
            component.name,
            joined(component.matcher.conditions(), "\n")
        )
    });
    let sources = [Attribute::Shard, Attribute::Build, Attribute::Run];
    components
        .chain(sources.map(|attribute| joined(controller.sources(attribute), "\n").to_string()))
}
