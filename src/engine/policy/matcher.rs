//! `match` and `except`.

use std::fmt::{self, Display};

use super::pattern::Pattern;
use crate::engine::kubernetes::{Facts, Kind, Labels, Need, OwnerRef, Selector, Workload};
use crate::engine::policy::Identity;
use crate::engine::text::{Text, joined};

/// Real chains have two links. Owner references can be made to loop.
const MAX_OWNER_LINKS: usize = 4;

/// A workload as one document's conditions see it.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub workload: &'a Workload<'a>,
    /// The OS that it declares itself.
    pub os: Option<&'a Text>,
    pub identity: Option<&'a Identity<'a>>,
    pub facts: &'a Facts,
}

/// Something about a workload that a pattern can match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fact {
    Controller,
    Component,
    Shard,
    Build,
    Run,
    Namespace,
    ServiceAccount,
    Container,
    Image,
    Resource,
    Os,
}

impl Fact {
    pub fn field(self) -> &'static str {
        match self {
            Self::Controller => "controller",
            Self::Component => "component",
            Self::Shard => "shard",
            Self::Build => "build",
            Self::Run => "run",
            Self::Namespace => "namespace",
            Self::ServiceAccount => "serviceAccount",
            Self::Container => "container",
            Self::Image => "image",
            Self::Resource => "resource",
            Self::Os => "os",
        }
    }

    pub fn is_identity(self) -> bool {
        matches!(self, Self::Controller | Self::Component | Self::Shard | Self::Build | Self::Run)
    }
}

impl Subject<'_> {
    /// Whether any value of `fact` passes `test`. A fact that the workload lacks has no value.
    pub fn any(&self, fact: Fact, mut test: impl FnMut(&str) -> bool) -> bool {
        let mut containers = self.workload.containers.iter();
        match fact {
            Fact::Controller => self.identity.is_some_and(|it| test(&it.controller.name)),
            Fact::Component => self.identity.is_some_and(|it| test(&it.component.name)),
            Fact::Shard | Fact::Build | Fact::Run => {
                let found = self.identity.and_then(|identity| identity.found(fact));
                found.is_some_and(|found| found.values.iter().any(|value| test(value)))
            }
            Fact::Namespace => test(&self.workload.namespace),
            Fact::ServiceAccount => test(&self.workload.service_account),
            Fact::Container => containers.any(|container| test(&container.name)),
            Fact::Image => containers.any(|container| test(&container.image)),
            Fact::Resource => containers.any(|it| it.resource_names().any(|name| test(&name))),
            Fact::Os => self.os.is_some_and(|os| test(os)),
        }
    }

    pub fn each(&self, fact: Fact, mut visit: impl FnMut(&str)) {
        self.any(fact, |value| {
            visit(value);
            false
        });
    }

    /// Whether any link of the owner chain passes `test`, which sees a link's kind and name first,
    /// and its labels only if that was not enough. So a link is looked up only when it must be.
    fn any_owner(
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

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    Fact(Fact, Pattern),
    PodLabels(Selector),
    NamespaceLabels(Selector),
    Owner(Box<OwnerMatch>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct OwnerMatch {
    pub kind: Option<Pattern>,
    pub name: Option<Pattern>,
    pub selector: Option<Selector>,
}

impl Condition {
    pub fn field(&self) -> &'static str {
        match self {
            Self::Fact(fact, _) => fact.field(),
            Self::PodLabels(_) => "podSelector",
            Self::NamespaceLabels(_) => "namespaceSelector",
            Self::Owner(_) => "owner",
        }
    }

    pub fn needs_cluster(&self) -> bool {
        matches!(self, Self::NamespaceLabels(_) | Self::Owner(_))
    }

    pub fn holds(&self, subject: &Subject) -> Result<bool, Need> {
        match self {
            Self::Fact(fact, pattern) => Ok(subject.any(*fact, |value| pattern.matches(value))),
            Self::PodLabels(selector) => Ok(selector.matches(&subject.workload.labels)),
            Self::NamespaceLabels(selector) => {
                Ok(selector.matches(&subject.facts.namespace()?.labels))
            }
            Self::Owner(wanted) => subject.any_owner(|kind, name, labels| {
                let selects = |selector: &Selector| labels.is_some_and(|it| selector.matches(it));
                wanted.kind.as_ref().is_none_or(|pattern| pattern.matches(kind))
                    && wanted.name.as_ref().is_none_or(|pattern| pattern.matches(name))
                    && wanted.selector.as_ref().is_none_or(selects)
            }),
        }
    }

    /// What the workload has in the place where this condition looks.
    pub fn observed(&self, subject: &Subject) -> Vec<String> {
        let mut seen = Vec::new();
        let mut note = |value: String| {
            if !seen.contains(&value) {
                seen.push(value);
            }
        };
        let mut note_labels = |selector: &Selector, labels: &Labels| {
            let named = selector.0.iter().filter_map(|it| labels.get_key_value(&it.key));
            named.for_each(|(key, value)| note(format!("{key}={value}")));
        };
        match (self, subject.facts.namespace()) {
            (Self::PodLabels(selector), _) => note_labels(selector, &subject.workload.labels),
            (Self::NamespaceLabels(selector), Ok(it)) => note_labels(selector, &it.labels),
            (Self::NamespaceLabels(_), Err(_)) => {}
            (Self::Fact(fact, _), _) => subject.each(*fact, |value| note(value.to_owned())),
            (Self::Owner(_), _) => {
                // The links known so far are worth showing, even if more could be looked up.
                let _ = subject.any_owner(|kind, name, _| {
                    note(format!("{kind}/{name}"));
                    false
                });
            }
        }
        seen
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ", self.field())?;
        match self {
            Self::Fact(_, pattern) => pattern.fmt(f),
            Self::PodLabels(selector) | Self::NamespaceLabels(selector) => selector.fmt(f),
            Self::Owner(owner) => {
                let parts = [
                    owner.kind.as_ref().map(|kind| format!("kind: {kind}")),
                    owner.name.as_ref().map(|name| format!("name: {name}")),
                    owner.selector.as_ref().map(|selector| format!("selector: {selector}")),
                ];
                write!(f, "{{{}}}", joined(parts.iter().flatten(), ", "))
            }
        }
    }
}

/// Conditions that must all hold. Those that need a cluster come last.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Match(pub(super) Box<[Condition]>);

impl Match {
    pub fn conditions(&self) -> &[Condition] {
        &self.0
    }

    /// `Ok(false)` as soon as one condition fails, so that the ones after it cost no look-up.
    pub fn holds(&self, subject: &Subject) -> Result<bool, Need> {
        for condition in &self.0 {
            if !condition.holds(subject)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn pattern(&self, wanted: Fact) -> Option<&Pattern> {
        self.0.iter().find_map(|condition| match condition {
            Condition::Fact(fact, pattern) if *fact == wanted => Some(pattern),
            _ => None,
        })
    }
}
