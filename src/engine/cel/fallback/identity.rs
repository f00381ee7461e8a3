//! Controller definitions as CEL, and the values that a rule's conditions and variables read.

use std::collections::HashSet;

use super::conditions::holds;
use super::naming::Naming;
use super::sources::Sources;
use crate::engine::cel::program::{Program, TooLarge};
use crate::engine::cel::syntax::{all, string, strings, when};
use crate::engine::policy::variable::Variable;
use crate::engine::policy::{Attribute, Controller, Document, built_in};

#[derive(Default)]
pub struct Identities {
    /// For each naming, whether the workload's controller lets its Jobs be patched.
    allow_patch: Vec<String>,
    has_built_in_naming: bool,
    sources: Sources,
    /// The components that documents have defined.
    pub tests: usize,
}

impl Identities {
    pub fn define(
        &mut self,
        program: &mut Program,
        document: &Document,
    ) -> Result<Naming, TooLarge> {
        let own: Vec<_> = document.controllers().filter(|it| !it.is_built_in()).collect();
        if own.is_empty() && std::mem::replace(&mut self.has_built_in_naming, true) {
            return Ok(Naming::default());
        }
        let mut found = program.define_sum("builtIn", components(built_in()))?;
        let mut naming = Naming::default();
        if !own.is_empty() {
            naming = Naming { suffix: format!("_{}", self.allow_patch.len()) };
            let (components, shadowed) = (components(own.clone()), own.iter().map(|it| &it.name));
            self.tests += components.len();
            let own = program.define_sum(&format!("defined{}", naming.suffix), components)?;
            let is_shadowed = format!("it.split('/')[0] in {}", strings(shadowed));
            found = format!("({own} + {found}.filter(it, !({is_shadowed})))");
        }
        let identity =
            format!("{found}.filter(it, it != '').transformList(place, it, place == 0, it)");
        let identity = program.define(&format!("identity{}", naming.suffix), identity);
        for (part, attribute) in [Attribute::Controller, Attribute::Component].iter().enumerate() {
            let values = format!("{identity}.map(it, it.split('/')[{part}])");
            program.define(&naming.name_of(&Variable::Attribute(*attribute)), values);
        }
        self.define_details(program, &naming, document)?;

        let unpatched = document.controllers().filter(|it| !it.patch_jobs).map(|it| &it.name);
        let controller = naming.values_of_attribute(Attribute::Controller);
        self.allow_patch.push(format!("!{controller}.exists(it, it in {})", strings(unpatched)));
        Ok(naming)
    }

    /// Defines the shard, the build and the run.
    fn define_details(
        &mut self,
        program: &mut Program,
        naming: &Naming,
        document: &Document,
    ) -> Result<(), TooLarge> {
        let controller = naming.values_of_attribute(Attribute::Controller);
        for attribute in [Attribute::Shard, Attribute::Build, Attribute::Run] {
            // A built-in controller's second entry has the sources of its first.
            let mut seen = HashSet::new();
            let definitions = document
                .controllers()
                .filter(|it| seen.insert(&it.name) && !it.sources(attribute).is_empty());
            let lists = definitions.map(|definition| {
                let values = self.sources.read(program, definition.sources(attribute));
                let name = &definition.name;
                let is_its = format!("{} in {controller}", string(name));
                (when(&is_its, values, "[]"), format!("controller {name}"))
            });
            let lists = lists.collect();
            program.define_sum(&naming.name_of(&Variable::Attribute(attribute)), lists)?;
        }
        Ok(())
    }

    pub fn allow_patch(self) -> String {
        all(self.allow_patch)
    }
}

/// For each component, a list of `controller/component` if it matches.
fn components<'a>(controllers: impl IntoIterator<Item = &'a Controller>) -> Vec<(String, String)> {
    let each = controllers.into_iter().flat_map(|Controller { name, components, .. }| {
        components.iter().map(move |component| {
            let holds = holds(&component.matcher, &Naming::default());
            let identity = string(&format!("{name}/{}", component.name));
            (format!("[{holds} ? {identity} : '']"), format!("controller {name}"))
        })
    });
    each.collect()
}
