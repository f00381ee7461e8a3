//! What a rule says of controllers, against those that its document can see.

use std::collections::{HashMap, HashSet};

use super::matcher::patterns;
use super::{Compiler, MAX_ERRORS};
use crate::engine::pattern::{Glob, Pattern};
use crate::engine::policy::file::{self, Globs};
use crate::engine::policy::{Attribute, Controller};
use crate::engine::text::{quoted, suggestion};
use crate::engine::yaml::{Diagnostic, Nature};

/// The controllers that a document can see. It may have as many as it has rules, so a plain name is
/// looked up, and only a glob is tried on each.
pub struct Known<'a> {
    all: Vec<&'a Controller>,
    /// A built-in controller may have several entries.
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
        Self { by_name, components: all.iter().flat_map(|it| components_of(it)).collect(), all }
    }

    pub fn named_by(&self, glob: &Glob) -> impl DoubleEndedIterator<Item = &'a Controller> {
        let candidates = match glob.literal() {
            Some(name) => self.by_name.get(name.as_str()).map_or(&[][..], Vec::as_slice),
            None => &self.all,
        };
        candidates.iter().copied().filter(|it| glob.matches(&it.name))
    }

    /// Those that a rule's `controller` names, or all if it has none.
    fn among(&self, named: Option<&Pattern>) -> impl DoubleEndedIterator<Item = &'a Controller> {
        let all = self.all.iter().copied().take(if named.is_none() { self.all.len() } else { 0 });
        all.chain(named.into_iter().flat_map(|it| &it.0).flat_map(|glob| self.named_by(glob)))
    }

    fn has_component(&self, named: Option<&Pattern>, glob: &Glob) -> bool {
        match (named, glob.literal()) {
            (None, Some(name)) => self.components.contains(name.as_str()),
            _ => self.among(named).flat_map(components_of).any(|name| glob.matches(name)),
        }
    }

    /// Whether it is a shard, build or run that none of the `named` controllers has.
    pub fn lack(&self, named: Option<&Pattern>, attribute: Attribute) -> bool {
        // The built-in ones come last, and between them have all three.
        matches!(attribute, Attribute::Shard | Attribute::Build | Attribute::Run)
            && self.among(named).rev().all(|it| it.sources(attribute).is_empty())
    }
}

fn components_of(controller: &Controller) -> impl Iterator<Item = &str> {
    controller.components.iter().map(|it| it.name.as_str())
}

impl Compiler<'_> {
    /// Refuses names that no controller has, and returns the pattern of `controller`. An `except`
    /// that has none goes by the one `inherited` from `match`.
    pub(super) fn check_identity(
        &mut self,
        written: &file::Match,
        known: &Known,
        inherited: Option<&Pattern>,
    ) -> Option<Pattern> {
        let mut own = None;
        if let Some(globs) = &written.controller {
            let exists = |glob: &Glob| known.named_by(glob).next().is_some();
            let names = || known.all.iter().map(|it| it.name.as_str()).collect();
            own = Some(self.existing("controller", globs, exists, names)?);
        }
        let named = own.as_ref().or(inherited);
        if let Some(globs) = &written.component {
            let choices = || known.among(named).flat_map(components_of).collect();
            self.existing("component", globs, |glob| known.has_component(named, glob), choices);
        }
        for (attribute, globs) in patterns(written).filter(|(it, _)| known.lack(named, *it)) {
            let message = format!("this never holds: the controller has no {}", attribute.field());
            self.warn(globs.span, message, "remove it, or define the controller with a source");
        }
        own
    }

    /// The pattern, if each of its globs names something that `exists`.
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
