//! Translates controller definitions into CEL variables, which work out a workload's identity.

use std::collections::HashSet;

use super::conditions::{each_holds, holds};
use super::naming::Naming;
use super::sources::Sources;
use crate::engine::cel::program::{Program, TooLarge};
use crate::engine::cel::syntax::{all, any, string, strings, when};
use crate::engine::policy::variable::Variable;
use crate::engine::policy::{Attribute, Component, Controller, Document, built_in};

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
        let mut identity = define_built_in(program, &own);
        let mut naming = Naming::default();
        if !own.is_empty() {
            naming = Naming { suffix: format!("_{}", self.allow_patch.len()) };
            let components = components(&own);
            self.tests += components.len();
            let own = program.define_sum(&format!("defined{}", naming.suffix), components)?;
            identity = format!(
                "({own}.filter(name, name != '') + {identity}).transformList(place, name, place == 0, name)"
            );
        }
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

/// Defines a CEL list that holds the first built-in `controller/component` that matches, or is empty.
/// A built-in controller is left out if one of `own` has its name. Returns the reference to the list.
fn define_built_in(program: &mut Program, own: &[&Controller]) -> String {
    let is_shadowed = |built_in: &&Controller| own.iter().any(|own| own.name == built_in.name);
    let (shadowed, visible): (Vec<_>, Vec<_>) = built_in().iter().partition(is_shadowed);
    let mut name = String::from("builtIn");
    for controller in shadowed {
        name.extend(["_no_", &controller.name.replace('-', "_")]);
    }
    program.define(&name, visible.into_iter().map(branch).collect::<String>() + "[]")
}

/// The start of a CEL conditional, `TEST ? IDENTITY :`, for the workloads of `controller`. What all
/// its components require is tested only once, so that other workloads are soon past them.
fn branch(controller: &Controller) -> String {
    let tests_of = |component: &Component| each_holds(&component.matcher, &Naming::default());
    let mut tests: Vec<_> = controller.components.iter().map(tests_of).collect();
    let mut shared = tests.first().cloned().unwrap_or_default();
    shared.retain(|test| tests.iter().all(|others| others.contains(test)));
    for own in &mut tests {
        own.retain(|test| !shared.contains(test));
    }
    let tests: Vec<_> = tests.into_iter().map(all).collect();
    let choices = tests.iter().zip(&controller.components).rev();
    let identity = choices.fold(None, |later, (test, component)| {
        let identity = identity_of(controller, component);
        Some(later.map_or(identity.clone(), |later| format!("{test} ? {identity} :\n  {later}")))
    });
    shared.push(any(tests));
    format!("{} ? [\n  {}] :\n", all(shared), identity.unwrap_or_default())
}

/// For each component, a CEL list of one string: `controller/component` if the component matches,
/// or else `''`. Each list comes with a description for errors.
fn components(controllers: &[&Controller]) -> Vec<(String, String)> {
    let each = controllers.iter().flat_map(|controller| {
        controller.components.iter().map(|component| {
            let holds = holds(&component.matcher, &Naming::default());
            let identity = identity_of(controller, component);
            (format!("[{holds} ? {identity} : '']"), format!("controller {}", controller.name))
        })
    });
    each.collect()
}

fn identity_of(controller: &Controller, component: &Component) -> String {
    string(&format!("{}/{}", controller.name, component.name))
}
