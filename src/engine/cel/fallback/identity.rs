//! Translates controller definitions into CEL variables, which work out a workload's identity.

use std::collections::HashSet;

use super::conditions::holds;
use super::naming::Naming;
use super::sources::Sources;
use crate::engine::cel::program::{Program, TooLarge};
use crate::engine::cel::syntax::{all, string, strings, when};
use crate::engine::policy::variable::Variable;
use crate::engine::policy::{Attribute, Controller, Document, built_in};

/// The identity variables that have been defined for a policy so far.
#[derive(Default)]
pub struct Identities {
    /// For each set of definitions, a CEL test of whether the workload's controller lets its Jobs
    /// be patched.
    allow_patch: Vec<String>,
    has_built_in_naming: bool,
    sources: Sources,
    /// How many components the documents have defined. Each counts towards the limit on tests.
    pub tests: usize,
}

impl Identities {
    /// Defines the identity variables that the rules of `document` read, and returns how they are
    /// named.
    pub fn define(
        &mut self,
        program: &mut Program,
        document: &Document,
    ) -> Result<Naming, TooLarge> {
        let own: Vec<_> =
            document.controllers().filter(|controller| !controller.is_built_in()).collect();
        if own.is_empty() && std::mem::replace(&mut self.has_built_in_naming, true) {
            return Ok(Naming::default());
        }
        let mut found = program.define_sum("builtIn", components(built_in()))?;
        let mut naming = Naming::default();
        if !own.is_empty() {
            naming = Naming { suffix: format!("_{}", self.allow_patch.len()) };
            let (components, shadowed) =
                (components(own.clone()), own.iter().map(|controller| &controller.name));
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

        let unpatched = document
            .controllers()
            .filter(|controller| !controller.patch_jobs)
            .map(|controller| &controller.name);
        let controller = naming.values_of_attribute(Attribute::Controller);
        self.allow_patch.push(format!("!{controller}.exists(it, it in {})", strings(unpatched)));
        Ok(naming)
    }

    /// Defines the CEL variables for the workload's shard, build and run.
    fn define_details(
        &mut self,
        program: &mut Program,
        naming: &Naming,
        document: &Document,
    ) -> Result<(), TooLarge> {
        let controller = naming.values_of_attribute(Attribute::Controller);
        for attribute in [Attribute::Shard, Attribute::Build, Attribute::Run] {
            // A built-in controller may have two entries. They have the same sources, so the first
            // is enough.
            let mut seen = HashSet::new();
            let definitions = document.controllers().filter(|controller| {
                seen.insert(&controller.name) && !controller.sources(attribute).is_empty()
            });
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

    /// A CEL test of whether every set of definitions lets the workload's Job be patched.
    pub fn allow_patch(self) -> String {
        all(self.allow_patch)
    }
}

/// For each component, a CEL list of one string: `controller/component` if the component matches,
/// or else `''`. Each list comes with a description for errors.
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
