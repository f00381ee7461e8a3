//! Checks the controllers and components that a rule names against those that its document can see.

use std::collections::{HashMap, HashSet};

use super::matcher::patterns;
use super::{Compiler, MAX_ERRORS};
use crate::engine::pattern::{Glob, Pattern};
use crate::engine::policy::file::{self, Globs};
use crate::engine::policy::{Attribute, Controller};
use crate::engine::text::{quoted, suggestion};
use crate::engine::yaml::{Diagnostic, Nature};

/// The controllers that a document can see. A document may have as many controllers as rules, so a
/// plain name is looked up in a map, and only a glob is tried on each controller.
pub struct Known<'a> {
    all: Vec<&'a Controller>,
    /// The definitions of each name. A built-in controller may have several.
    by_name: HashMap<&'a str, Vec<&'a Controller>>,
    components: HashSet<&'a str>,
}

impl<'a> Known<'a> {
    pub fn new(controllers: impl Iterator<Item = &'a Controller>) -> Self {
        let all: Vec<_> = controllers.collect();
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for controller in &all {
            by_name.entry(controller.name.as_str()).or_default().push(*controller);
        }
        Self {
            by_name,
            components: all.iter().flat_map(|controller| components_of(controller)).collect(),
            all,
        }
    }

    pub fn named_by(&self, glob: &Glob) -> impl DoubleEndedIterator<Item = &'a Controller> {
        let candidates = match glob.literal() {
            Some(name) => self.by_name.get(name.as_str()).map_or(&[][..], Vec::as_slice),
            None => &self.all,
        };
        candidates.iter().copied().filter(|controller| glob.matches(&controller.name))
    }

    /// The controllers that the pattern `named` matches, or all controllers if there is no pattern.
    fn among(&self, named: Option<&Pattern>) -> impl DoubleEndedIterator<Item = &'a Controller> {
        let all = self.all.iter().copied().take(if named.is_none() { self.all.len() } else { 0 });
        all.chain(
            named.into_iter().flat_map(|pattern| &pattern.0).flat_map(|glob| self.named_by(glob)),
        )
    }

    fn has_component(&self, named: Option<&Pattern>, glob: &Glob) -> bool {
        match (named, glob.literal()) {
            (None, Some(name)) => self.components.contains(name.as_str()),
            _ => self.among(named).flat_map(components_of).any(|name| glob.matches(name)),
        }
    }

    /// Whether `attribute` is a shard, a build or a run for which none of the `named` controllers
    /// has a source.
    pub fn lack(&self, named: Option<&Pattern>, attribute: Attribute) -> bool {
        // Search from the back: the built-in controllers come last, and between them have all
        // three.
        matches!(attribute, Attribute::Shard | Attribute::Build | Attribute::Run)
            && self.among(named).rev().all(|controller| controller.sources(attribute).is_empty())
    }
}

fn components_of(controller: &Controller) -> impl Iterator<Item = &str> {
    controller.components.iter().map(|component| component.name.as_str())
}

impl Compiler<'_> {
    /// Refuses the controller and component names in `written` that nothing defines, and returns
    /// the pattern of its `controller`. An `except` with no `controller` is checked against the
    /// pattern `inherited` from the rule's `match`.
    pub(super) fn check_identity(
        &mut self,
        written: &file::Match,
        known: &Known,
        inherited: Option<&Pattern>,
    ) -> Option<Pattern> {
        let mut own = None;
        if let Some(globs) = &written.controller {
            let exists = |glob: &Glob| known.named_by(glob).next().is_some();
            let names = || known.all.iter().map(|controller| controller.name.as_str()).collect();
            own = Some(self.existing("controller", globs, exists, names)?);
        }
        let named = own.as_ref().or(inherited);
        if let Some(globs) = &written.component {
            let choices = || known.among(named).flat_map(components_of).collect();
            self.existing("component", globs, |glob| known.has_component(named, glob), choices);
        }
        for (attribute, globs) in
            patterns(written).filter(|(attribute, _)| known.lack(named, *attribute))
        {
            let message = format!("this never holds: the controller has no {}", attribute.field());
            self.warn(globs.span, message, "remove it, or define the controller with a source");
        }
        own
    }

    /// Compiles `globs`, and reports each glob for which nothing `exists`, with a suggestion from
    /// `names`. Returns the pattern only if all its globs are fine.
    fn existing<'n>(
        &mut self,
        noun: &str,
        globs: &Globs,
        exists: impl Fn(&Glob) -> bool,
        names: impl Fn() -> Vec<&'n str>,
    ) -> Option<Pattern> {
        let errors_before = self.errors.len();
        let mut pattern = Vec::new();
        for (text, span) in self.words(globs) {
            let glob = Glob::new(&text);
            if self.errors.len() < MAX_ERRORS && !exists(&glob) {
                let help = suggestion(&text, names());
                let message = format!("unknown {noun} {}", quoted(&text));
                let error = Diagnostic::error(self.source, span, message).with_help(help);
                self.refuse(error.with_nature(Nature::UnknownIdentity));
            }
            pattern.push(glob);
        }
        (self.errors.len() == errors_before && !pattern.is_empty()).then(|| Pattern(pattern.into()))
    }
}
