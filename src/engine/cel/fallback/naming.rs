//! The CEL expressions through which a rule's conditions and variables read the workload.

use crate::engine::cel::program::Program;
use crate::engine::cel::syntax::{entry, filled, string};
use crate::engine::kubernetes::UNKNOWN;
use crate::engine::policy::Attribute;
use crate::engine::policy::variable::{Map, Variable};

/// How one document's rules name the CEL variables. A document that defines controllers of its own
/// sees another identity than the rest do, so it gets its own copies of the identity's variables.
#[derive(Default)]
pub struct Naming {
    /// Ends the names of the identity's variables. It is empty for the built-in controllers alone.
    pub suffix: String,
}

impl Naming {
    /// The name that `variable` has in the generated policy.
    pub fn name_of(&self, variable: &Variable) -> String {
        let ending = match variable {
            Variable::Attribute(attribute) if attribute.is_identity() => &self.suffix,
            _ => "",
        };
        format!("{}{ending}", variable.name())
    }

    /// A CEL list of the workload's values for `attribute`: the same values that `Subject::any`
    /// tests.
    pub fn values_of_attribute(&self, attribute: Attribute) -> String {
        match only_value(attribute) {
            Some(value) => format!("[{value}]"),
            None => format!("variables.{}", self.name_of(&Variable::Attribute(attribute))),
        }
    }

    /// A CEL list of the values of `variable`: the same values that `Subject::values_of` returns.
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
}

/// A CEL expression for the value of `attribute`, if every workload has exactly one such value.
pub fn only_value(attribute: Attribute) -> Option<&'static str> {
    match attribute {
        Attribute::Namespace => Some("request.namespace"),
        Attribute::ServiceAccount => Some("variables.serviceAccount"),
        _ => None,
    }
}
