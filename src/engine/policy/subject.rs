//! The view of a workload that conditions are judged against and variables are read from.

use super::Attribute;
use super::variable::{Map, Variable};
use crate::engine::kubernetes::{
    Facts, Kind, Labels, Need, OwnerRef, Scheduling, UNKNOWN, Workload,
};
use crate::engine::text::Text;

/// How many owners up the chain are followed. Real chains have two links, and owner references can
/// be made to loop.
const MAX_OWNER_LINKS: usize = 4;

/// A workload as one document's conditions see it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub workload: &'a Workload<'a>,
    /// The workload's values, without those that podplacer gave it earlier.
    pub own: &'a Scheduling,
    /// The selector of `own`, without the entries that the workload's runtime class adds.
    pub own_selector: &'a Labels,
    pub name: Option<&'a Text>,
    /// The OS that the workload declares itself.
    pub os: Option<&'a str>,
    pub identity: Option<&'a dyn Identified>,
    pub facts: &'a Facts,
    /// Whether every `owner` condition counts as holding. This is for a Pod that has lost its
    /// owners.
    pub presumes_owner: bool,
}

/// A workload's identity, as conditions read it. This is a trait so that conditions do not depend
/// on controller definitions, which are made of conditions themselves.
pub trait Identified {
    fn values(&self, attribute: Attribute) -> &[Text];

    /// Whether the values of `attribute` come from the Pod's environment or arguments, and so must
    /// stay out of the log.
    fn is_private(&self, attribute: Attribute) -> bool;
}

impl<'a> Subject<'a> {
    pub fn identified_as(self, identity: Option<&'a impl Identified>) -> Self {
        Self { identity: identity.map(|identity| identity as _), ..self }
    }

    /// Whether any value of `attribute` passes `test`. An attribute that the workload lacks has no
    /// values.
    pub fn any(&self, attribute: Attribute, mut test: impl FnMut(&str) -> bool) -> bool {
        let mut containers = self.workload.containers.iter();
        match attribute {
            Attribute::Controller
            | Attribute::Component
            | Attribute::Shard
            | Attribute::Build
            | Attribute::Run => self
                .identity
                .is_some_and(|identity| identity.values(attribute).iter().any(|value| test(value))),
            Attribute::Namespace => test(&self.workload.namespace),
            Attribute::ServiceAccount => test(&self.workload.service_account),
            Attribute::Name => self.name.is_some_and(|name| test(name)),
            Attribute::PriorityClass => {
                self.facts.chosen_priority_class(self.own).is_some_and(|name| test(name))
            }
            Attribute::Container => containers.any(|container| test(&container.name)),
            Attribute::Image => containers.any(|container| test(&container.image)),
            Attribute::Resource => self.workload.resource_names().any(|name| test(&name)),
            Attribute::Os => self.os.is_some_and(test),
        }
    }

    pub fn each(&self, attribute: Attribute, mut visit: impl FnMut(&str)) {
        self.any(attribute, |value| {
            visit(value);
            false
        });
    }

    /// The values of `variable` that are not empty.
    pub fn values_of(&self, variable: &Variable) -> Result<&'a [Text], Need> {
        let entry = match variable {
            Variable::Attribute(Attribute::Namespace) => Some(&self.workload.namespace),
            Variable::Attribute(attribute) => {
                return Ok(self.identity.map_or(&[], |identity| identity.values(*attribute)));
            }
            Variable::Entry(Map::Labels, key) => self.workload.labels.get(key),
            Variable::Entry(Map::Annotations, key) => self.own.annotations.get(key),
            Variable::Entry(Map::NamespaceLabels, key) => self.facts.namespace()?.labels.get(key),
            Variable::Entry(Map::NamespaceAnnotations, key) => {
                self.facts.namespace()?.annotations.get(key)
            }
        };
        // The label holds a Job's name that Kubernetes is yet to make up. Only the Job's Pods will
        // have its value.
        let is_to_come = |value: &Text| {
            matches!(variable, Variable::Entry(Map::Labels, _)) && value.contains(UNKNOWN)
        };
        Ok(entry
            .filter(|value| !value.is_empty() && !is_to_come(value))
            .map_or(&[], std::slice::from_ref))
    }

    /// Whether any owner in the workload's chain of owners passes `test`. The test first gets an
    /// owner's kind and name, and gets its labels only if that was not enough. So an owner is
    /// looked up only when it must be.
    pub(super) fn any_owner(
        &self,
        mut test: impl FnMut(&str, &str, Option<&Labels>) -> bool,
    ) -> Result<bool, Need> {
        let workload = self.workload;
        if workload.kind == Kind::Job && test("Job", &workload.name, Some(&workload.job_labels)) {
            return Ok(true);
        }
        let mut next = OwnerRef::principal(&workload.owners);
        for _ in 0..MAX_OWNER_LINKS {
            let Some(link) = next else { break };
            if test(&link.kind, &link.name, None) {
                return Ok(true);
            }
            if !link.is_looked_up() {
                break;
            }
            let Some(found) = self.facts.owner(link)? else {
                break;
            };
            if test(&link.kind, &link.name, Some(&found.labels)) {
                return Ok(true);
            }
            next = found.owner.as_ref();
        }
        Ok(false)
    }
}
