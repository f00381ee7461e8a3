//! What had to be assumed about a Pod. An assumption is worth a warning only if a rule looks at
//! that part of the Pod.

use std::collections::BTreeSet;

use crate::engine::policy::{Attribute, Condition, Policy, Rule};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Topic {
    Placement,
    Containers,
    ServiceAccount,
    Owners,
}

pub struct Doubt {
    pub topic: Topic,
    pub text: String,
}

/// The topics that a policy's decisions depend on.
pub struct Interests(BTreeSet<Topic>);

impl Interests {
    pub fn of(policy: &Policy) -> Self {
        use Attribute::{Container, Image, Resource, ServiceAccount};
        let conditions = policy.rules().flat_map(Rule::conditions);
        let topics = conditions.filter_map(|condition| match condition {
            Condition::Attribute(Container | Image | Resource, _) => Some(Topic::Containers),
            Condition::Attribute(ServiceAccount, _) => Some(Topic::ServiceAccount),
            Condition::Owner(_) => Some(Topic::Owners),
            _ => None,
        });
        Self(topics.chain([Topic::Placement]).collect())
    }

    pub(super) fn among(&self, doubts: &[Doubt]) -> Vec<String> {
        doubts
            .iter()
            .filter(|doubt| self.0.contains(&doubt.topic))
            .map(|doubt| doubt.text.clone())
            .collect()
    }
}
