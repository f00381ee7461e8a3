//! Controller definitions as CEL, and the values that a rule's conditions and variables read.

use std::collections::HashSet;

use super::conditions::{entry, holds};
use super::sources::{Sources, filled};
use crate::engine::cel::program::{Program, TooLarge};
use crate::engine::cel::syntax::{all, string, strings, when};
use crate::engine::kubernetes::UNKNOWN;
use crate::engine::policy::variable::{Map, Variable};
use crate::engine::policy::{Attribute, Controller, Document, built_in};

/// Which definitions a document's rules see. It is the ending of the names of their CEL variables:
/// none for the built-in ones alone, which most documents share.
#[derive(Default)]
pub struct Scope(String);

#[derive(Default)]
pub struct Identities {
    /// For each scope, whether the workload's controller lets its Jobs be patched.
    allow_patch: Vec<String>,
    has_built_in_scope: bool,
    sources: Sources,
    /// The components that documents have defined.
    pub tests: usize,
}

impl Identities {
    pub fn define(
        &mut self,
        program: &mut Program,
        document: &Document,
    ) -> Result<Scope, TooLarge> {
        let own: Vec<_> = document.controllers().filter(|it| !it.is_built_in()).collect();
        if own.is_empty() && std::mem::replace(&mut self.has_built_in_scope, true) {
            return Ok(Scope::default());
        }
        let mut found = program.define_sum("builtIn", components(built_in()))?;
        let mut scope = Scope::default();
        if !own.is_empty() {
            scope = Scope(format!("_{}", self.allow_patch.len()));
            let (components, shadowed) = (components(own.clone()), own.iter().map(|it| &it.name));
            self.tests += components.len();
            let own = program.define_sum(&format!("defined{}", scope.0), components)?;
            let is_shadowed = format!("it.split('/')[0] in {}", strings(shadowed));
            found = format!("({own} + {found}.filter(it, !({is_shadowed})))");
        }
        let identity =
            format!("{found}.filter(it, it != '').transformList(place, it, place == 0, it)");
        let identity = program.define(&format!("identity{}", scope.0), identity);
        for (part, attribute) in [Attribute::Controller, Attribute::Component].iter().enumerate() {
            let values = format!("{identity}.map(it, it.split('/')[{part}])");
            program.define(&scope.name_of(&Variable::Attribute(*attribute)), values);
        }
        scope.define_details(program, &mut self.sources, document)?;

        let unpatched = document.controllers().filter(|it| !it.patch_jobs).map(|it| &it.name);
        let controller = scope.values_of_attribute(Attribute::Controller);
        self.allow_patch.push(format!("!{controller}.exists(it, it in {})", strings(unpatched)));
        Ok(scope)
    }

    pub fn allow_patch(self) -> String {
        all(self.allow_patch)
    }
}

/// For each component, a list of `controller/component` if it matches.
fn components<'a>(controllers: impl IntoIterator<Item = &'a Controller>) -> Vec<(String, String)> {
    let each = controllers.into_iter().flat_map(|Controller { name, components, .. }| {
        components.iter().map(move |component| {
            let holds = holds(&component.matcher, &Scope::default());
            let identity = string(&format!("{name}/{}", component.name));
            (format!("[{holds} ? {identity} : '']"), format!("controller {name}"))
        })
    });
    each.collect()
}

impl Scope {
    /// What the generated policy calls `variable`.
    pub fn name_of(&self, variable: &Variable) -> String {
        let ending = match variable {
            Variable::Attribute(attribute) if attribute.is_identity() => &self.0,
            _ => "",
        };
        format!("{}{ending}", variable.name())
    }

    /// A list, as in `Subject::any`.
    pub fn values_of_attribute(&self, attribute: Attribute) -> String {
        match only_value(attribute) {
            Some(value) => format!("[{value}]"),
            None => format!("variables.{}", self.name_of(&Variable::Attribute(attribute))),
        }
    }

    /// A list, as in `Subject::values_of`.
    pub fn values_of(&self, variable: &Variable, program: &mut Program) -> String {
        let values = match variable {
            Variable::Attribute(attribute) => self.values_of_attribute(*attribute),
            Variable::Entry(Map::Labels, key) => {
                let is_known = format!("!it.contains({})", string(UNKNOWN));
                format!("{}.filter(it, {is_known})", entry("variables.labels", key))
            }
            Variable::Entry(Map::Annotations, key) => entry("variables.annotations", key),
            Variable::Entry(map, key) => entry(&program.namespace_map(*map), key),
        };
        filled(&values)
    }

    /// Defines the shard, the build and the run.
    fn define_details(
        &self,
        program: &mut Program,
        sources: &mut Sources,
        document: &Document,
    ) -> Result<(), TooLarge> {
        let controller = self.values_of_attribute(Attribute::Controller);
        for attribute in [Attribute::Shard, Attribute::Build, Attribute::Run] {
            // A built-in controller's second entry has the sources of its first.
            let mut seen = HashSet::new();
            let definitions = document
                .controllers()
                .filter(|it| seen.insert(&it.name) && !it.sources(attribute).is_empty());
            let lists = definitions.map(|definition| {
                let values = sources.read(program, definition.sources(attribute));
                let name = &definition.name;
                let is_its = format!("{} in {controller}", string(name));
                (when(&is_its, values, "[]"), format!("controller {name}"))
            });
            let lists = lists.collect();
            program.define_sum(&self.name_of(&Variable::Attribute(attribute)), lists)?;
        }
        Ok(())
    }
}

/// The string that `attribute` is, if every workload has just one.
pub fn only_value(attribute: Attribute) -> Option<&'static str> {
    match attribute {
        Attribute::Namespace => Some("request.namespace"),
        Attribute::ServiceAccount => Some("variables.serviceAccount"),
        _ => None,
    }
}
