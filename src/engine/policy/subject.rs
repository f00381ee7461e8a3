//! A workload as conditions see it.

use super::Attribute;
use super::variable::{Map, Variable};
use crate::engine::kubernetes::{
    Facts, Kind, Labels, Need, OwnerRef, Scheduling, UNKNOWN, Workload,
};
use crate::engine::text::Text;

/// Real chains have two links. Owner references can be made to loop.
const MAX_OWNER_LINKS: usize = 4;

/// A workload as one document's conditions see it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub workload: &'a Workload<'a>,
    /// Its values, less those that podplacer gave it earlier.
    pub own: &'a Scheduling,
    /// Its selector, less also what its runtime class adds.
    pub own_selector: &'a Labels,
    pub name: Option<&'a Text>,
    /// The OS that it declares itself.
    pub os: Option<&'a str>,
    pub identity: Option<&'a dyn Identified>,
    pub facts: &'a Facts,
    /// Takes `owner` conditions as holding, for a Pod that has lost its owners.
    pub presumes_owner: bool,
}

/// What controller definitions have made of a workload. They are conditions too, and see none.
pub trait Identified {
    fn values(&self, attribute: Attribute) -> &[Text];

    /// Whether those come from the Pod's environment or arguments, and so must stay out of the log.
    fn is_private(&self, attribute: Attribute) -> bool;
}

impl<'a> Subject<'a> {
    pub fn identified_as(self, identity: Option<&'a impl Identified>) -> Self {
        Self { identity: identity.map(|it| it as _), ..self }
    }

    /// Whether any value of `attribute` passes `test`. One that the workload lacks has no value.
    pub fn any(&self, attribute: Attribute, mut test: impl FnMut(&str) -> bool) -> bool {
        let mut containers = self.workload.containers.iter();
        match attribute {
            Attribute::Controller
            | Attribute::Component
            | Attribute::Shard
            | Attribute::Build
            | Attribute::Run => {
                self.identity.is_some_and(|it| it.values(attribute).iter().any(|value| test(value)))
            }
            Attribute::Namespace => test(&self.workload.namespace),
            Attribute::ServiceAccount => test(&self.workload.service_account),
            Attribute::Name => self.name.is_some_and(|name| test(name)),
            Attribute::PriorityClass => {
                self.facts.chosen_priority_class(self.own).is_some_and(|name| test(name))
            }
            Attribute::Container => containers.any(|container| test(&container.name)),
            Attribute::Image => containers.any(|container| test(&container.image)),
            Attribute::Resource => containers.any(|it| it.resource_names().any(|name| test(&name))),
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
                return Ok(self.identity.map_or(&[], |it| it.values(*attribute)));
            }
            Variable::Entry(Map::Labels, key) => self.workload.labels.get(key),
            Variable::Entry(Map::Annotations, key) => self.own.annotations.get(key),
            Variable::Entry(Map::NamespaceLabels, key) => self.facts.namespace()?.labels.get(key),
            Variable::Entry(Map::NamespaceAnnotations, key) => {
                self.facts.namespace()?.annotations.get(key)
            }
        };
        // A Job's Pods will have the label, once Kubernetes has made up the Job's name.
        let is_to_come = |value: &Text| {
            matches!(variable, Variable::Entry(Map::Labels, _)) && value.contains(UNKNOWN)
        };
        Ok(entry
            .filter(|value| !value.is_empty() && !is_to_come(value))
            .map_or(&[], std::slice::from_ref))
    }

    /// Whether any link of the owner chain passes `test`, which sees a link's kind and name first,
    /// and its labels only if that was not enough. So a link is looked up only when it must be.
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
