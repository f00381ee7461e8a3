//! The policy. A loaded one holds no invalid value: `file` is what users write, `compile` checks
//! it, and the types here are what is left.

mod assistant;
mod compile;
mod controller;
pub mod file;
mod identity;
mod index;
mod load;
mod matcher;
mod mistakes;
mod reservation;
mod subject;
pub mod variable;
mod version;
mod viewpoint;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use compile::{WrittenTerms, settings};
pub use controller::{Component, Controller, ValueSource, built_in};
pub use identity::Identity;
pub use load::{KEY, Loaded, config_map_source, load};
pub use matcher::{Condition, Match};
pub use mistakes::every_mistake;
pub use reservation::{
    ANY_VALUE, Allowance, Breach, MAX_TOLERATIONS, Reservation, ReservationSet, is_value_character,
};
pub use subject::{Attribute, Identified, Subject};
pub use version::{Fault, Standing, Version, short_hash};

use crate::engine::fields::{OnConflict, Setting};
use crate::engine::kubernetes::{ClassKind, DeploymentRef};
use crate::engine::text::Text;
use crate::engine::yaml::Span;
use variable::Variable;
use viewpoint::Viewpoints;

/// The JSON Schema of a policy file.
pub fn schema() -> schemars::Schema {
    schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<file::Policy>()
}

/// Every document in force, in order.
#[derive(Default)]
pub struct Policy {
    documents: Vec<Arc<Document>>,
    // The rest spares a review from going through every document.
    viewpoints: Viewpoints,
    reservations: ReservationSet,
    has_audit_rules: bool,
    matches_on_priority: bool,
}

impl Policy {
    pub fn documents(&self) -> &[Arc<Document>] {
        &self.documents
    }

    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.documents.iter().flat_map(|document| &document.rules)
    }

    pub fn reservations(&self) -> impl Iterator<Item = &Reservation> {
        self.reservations.iter()
    }

    pub fn reservation_set(&self) -> &ReservationSet {
        &self.reservations
    }

    /// What each set of controller definitions takes the workload for.
    pub fn identities(&self, anonymous: &Subject) -> Vec<Option<Identity<'_>>> {
        let firsts = self.viewpoints.all.iter().map(|it| &self.documents[it.first]);
        firsts.map(|document| Identity::of(document, anonymous)).collect()
    }

    /// Every rule, with the place among the [`identities`](Self::identities) of the one that it sees.
    pub fn rules_with_viewpoints(&self) -> impl Iterator<Item = (&Rule, usize)> {
        let documents = self.documents.iter().zip(&self.viewpoints.of_document);
        documents.flat_map(|(it, viewpoint)| it.rules.iter().map(|rule| (rule, *viewpoint)))
    }

    /// The same for the rules that may apply. No other rule does.
    pub fn candidates<'s>(
        &self,
        seen_from: &impl Fn(usize) -> Subject<'s>,
    ) -> impl Iterator<Item = (&Rule, usize)> {
        let mut positions = Vec::new();
        for (place, viewpoint) in self.viewpoints.all.iter().enumerate() {
            viewpoint.index.add_candidates(&seen_from(place), &mut positions);
        }
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter().map(|position| {
            let (document, rule) = position.places();
            (&self.documents[document].rules[rule], self.viewpoints.of_document[document])
        })
    }

    pub fn has_audit_rules(&self) -> bool {
        self.has_audit_rules
    }

    pub fn matches_on_priority(&self) -> bool {
        self.matches_on_priority
    }

    /// Whether `rule` could match otherwise, once the workload's class of this kind is known.
    pub fn hinges_on(&self, rule: &Rule, kind: ClassKind) -> bool {
        let controllers =
            self.viewpoints.all.iter().flat_map(|it| &self.documents[it.first].own_controllers);
        let mut of_identity =
            controllers.flat_map(|it| &it.components).flat_map(|it| it.matcher.conditions());
        rule.conditions().any(|it| it.reads_class(kind))
            || of_identity.any(|it| it.reads_class(kind))
    }

    /// An owner counts too, since the server tells of one only in a namespace that has opted in.
    pub fn needs_namespaces(&self) -> bool {
        self.rules().any(Rule::needs_namespace)
            || self.rules().flat_map(Rule::conditions).any(Condition::needs_cluster)
            || self.reservations().any(Reservation::needs_namespace)
    }

    pub fn inherited_deployments(&self) -> BTreeSet<&DeploymentRef> {
        self.rules().filter_map(|rule| rule.inherit_deployment.as_deref()).collect()
    }
}

impl FromIterator<Arc<Document>> for Policy {
    fn from_iter<I: IntoIterator<Item = Arc<Document>>>(documents: I) -> Self {
        let documents: Vec<_> = documents.into_iter().collect();
        let rules = || documents.iter().flat_map(|document| &document.rules);
        let controllers = documents.iter().flat_map(|document| &document.own_controllers);
        let of_identity = controllers.flat_map(|it| &it.components).map(|it| &it.matcher);
        let matches_on_priority = (rules().flat_map(Rule::conditions))
            .chain(of_identity.flat_map(Match::conditions))
            .any(|it| it.reads_class(ClassKind::Priority));
        let has_audit_rules = rules().any(|rule| rule.audit);
        Self {
            viewpoints: Viewpoints::new(&documents),
            reservations: documents.iter().collect(),
            has_audit_rules,
            matches_on_priority,
            documents,
        }
    }
}

/// One ConfigMap's or one file's rules, reservations and controllers.
pub struct Document {
    /// The ConfigMap or file that it is in.
    pub name: Text,
    pub rules: Vec<Rule>,
    pub reservations: Vec<Reservation>,
    own_controllers: Vec<Controller>,
}

impl Document {
    /// The definitions that its rules see, in the order that they are tried.
    pub fn controllers(&self) -> impl Iterator<Item = &Controller> + Clone {
        controller::visible(&self.own_controllers)
    }
}

#[expect(clippy::struct_excessive_bools, reason = "each is a switch of its own in the file")]
pub struct Rule {
    /// The ConfigMap or file that it is in.
    pub policy: Text,
    pub name: Text,
    /// Where its name is written.
    pub span: Span,
    pub matcher: Match,
    /// The rule does not apply where any of these holds.
    pub except: Box<[Match]>,
    pub settings: Vec<Setting>,
    /// Whether `settings` can be used as they are, with no variables or siblings to fill in.
    pub is_literal: bool,
    /// Those that need a look-up come last.
    pub variables: Box<[Variable]>,
    pub inherit_deployment: Option<Box<DeploymentRef>>,
    pub inherit_affinity: Option<bool>,
    pub inherit_namespace: bool,
    pub replace: Vec<&'static str>,
    pub on_conflict: OnConflict,
    /// Whether that is written, and not only the default.
    pub states_on_conflict: bool,
    pub audit: bool,
    pub skip: bool,
    pub patch_jobs: Option<bool>,
}

impl Rule {
    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.matcher.conditions().iter().chain(self.except.iter().flat_map(Match::conditions))
    }

    /// Such a rule guards something, so a workload that it cannot place is refused.
    pub fn is_strict(&self) -> bool {
        let sets_sandbox = || self.settings.iter().any(|it| matches!(it, Setting::RuntimeClass(_)));
        self.on_conflict == OnConflict::Deny
            || (self.on_conflict == OnConflict::Override && sets_sandbox())
    }

    fn needs_namespace(&self) -> bool {
        self.inherit_namespace
            || self.variables.iter().any(Variable::needs_namespace)
            || self.conditions().any(|it| matches!(it, Condition::NamespaceLabels(_)))
    }

    /// A field of this rule that cannot be judged without a cluster.
    pub fn cluster_field(&self) -> Option<&'static str> {
        let inherits = self.inherit_namespace || self.inherit_deployment.is_some();
        let looks_up = self.conditions().find(|condition| condition.needs_cluster());
        looks_up
            .map(Condition::field)
            .or(inherits.then_some("inheritFrom"))
            .or(self.needs_namespace().then_some("$(namespace.…)"))
    }
}
