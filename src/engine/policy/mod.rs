//! The policy, and how its rules are matched. `file` has the types that users write, `compile`
//! checks them, and the types here are the result. So a loaded policy holds no invalid value.

mod assistant;
mod attribute;
mod built_in;
mod compile;
mod controller;
mod expression;
pub mod file;
mod hash;
mod identity;
mod index;
mod load;
mod matcher;
mod mistakes;
mod reservation;
mod stored;
mod subject;
pub mod variable;
mod version;
mod viewpoint;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

pub use attribute::Attribute;
pub use built_in::built_in;
pub use compile::{WrittenTerms, settings};
pub use controller::{Component, Controller, ValueSource};
pub use expression::{Evaluator, Expression, Failure};
pub use hash::short_hash;
pub use identity::Identity;
pub use load::{KEY, config_map_source, load};
pub use matcher::{Condition, Match};
pub use mistakes::every_mistake;
pub use reservation::{
    ANY_VALUE, Allowance, Breach, MAX_TOLERATIONS, Reservation, ReservationSet, is_value_character,
};
pub use subject::{Identified, Subject};
pub use version::{Fault, Standing, Version};

use crate::engine::fields::{OnConflict, Setting};
use crate::engine::kubernetes::{ClassKind, DeploymentRef};
use crate::engine::text::Text;
use crate::engine::yaml::{Diagnostic, Source, Span};
use variable::Variable;
use viewpoint::Viewpoints;

/// The JSON Schema of a policy file.
pub fn schema() -> schemars::Schema {
    schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<file::Policy>()
}

/// All the documents that are in force, in the order in which their rules are layered.
#[derive(Default)]
pub struct Policy {
    documents: Vec<Arc<Document>>,
    // The remaining fields are worked out once, so that a review need not go through every
    // document.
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

    /// The workload's identity under each distinct set of controller definitions in the policy.
    /// `anonymous` is the workload with no identity yet.
    pub fn identities(&self, anonymous: &Subject) -> Vec<Option<Identity<'_>>> {
        let firsts = self.viewpoints.all.iter().map(|viewpoint| &self.documents[viewpoint.first]);
        firsts.map(|document| Identity::of(document, anonymous)).collect()
    }

    /// Each rule, with the index among the [`identities`](Self::identities) of the identity that
    /// the rule is matched against.
    pub fn rules_with_viewpoints(&self) -> impl Iterator<Item = (&Rule, usize)> {
        let documents = self.documents.iter().zip(&self.viewpoints.of_document);
        documents
            .flat_map(|(document, viewpoint)| document.rules.iter().map(|rule| (rule, *viewpoint)))
    }

    /// The rules that may apply to a workload, in order, each with the index of its identity. No
    /// other rule can apply. `seen_from` gives the workload with the identity at an index.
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

    /// Whether knowing the workload's class of this `kind` could change whether `rule` matches.
    pub fn hinges_on(&self, rule: &Rule, kind: ClassKind) -> bool {
        let controllers = self
            .viewpoints
            .all
            .iter()
            .flat_map(|viewpoint| &self.documents[viewpoint.first].own_controllers);
        let mut of_identity = controllers
            .flat_map(|controller| &controller.components)
            .flat_map(|component| component.matcher.conditions());
        rule.conditions().any(|condition| condition.reads_class(kind))
            || of_identity.any(|condition| condition.reads_class(kind))
    }

    /// Whether the server must know the cluster's namespaces. An `owner` condition needs them too,
    /// because the server looks up owners only in a namespace that has opted in.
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
        let of_identity = controllers
            .flat_map(|controller| &controller.components)
            .map(|component| &component.matcher);
        let matches_on_priority = (rules().flat_map(Rule::conditions))
            .chain(of_identity.flat_map(Match::conditions))
            .any(|condition| condition.reads_class(ClassKind::Priority));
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

/// One YAML document of a ConfigMap or a file, checked: its rules, reservations and controllers.
pub struct Document {
    /// The name of the ConfigMap or file that the document is in.
    pub name: Text,
    pub rules: Vec<Rule>,
    pub reservations: Vec<Reservation>,
    own_controllers: Vec<Controller>,
}

impl Document {
    /// The controller definitions that the document's rules see, in the order that they are tried.
    pub fn controllers(&self) -> impl Iterator<Item = &Controller> + Clone {
        controller::visible(&self.own_controllers, built_in())
    }
}

/// A valid document, with the text that it came from and the warnings from loading it.
pub struct Loaded {
    pub document: Arc<Document>,
    /// The text that the spans of the document's rules point into.
    pub source: Arc<Source>,
    pub warnings: Vec<Diagnostic>,
}

/// Tells a rule from every other rule that is loaded. A name cannot, because names repeat across
/// documents. An id means nothing outside the process, so it is never shown or stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RuleId(u64);

impl RuleId {
    /// An id that no other rule has. Documents are compiled apart and combined in any order, so a
    /// rule's position is not known yet.
    fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// One checked rule: which workloads it applies to, and what it gives them.
#[expect(clippy::struct_excessive_bools, reason = "each is a switch of its own in the file")]
pub struct Rule {
    pub id: RuleId,
    /// The name of the ConfigMap or file that the rule is in.
    pub policy: Text,
    pub name: Text,
    /// Where the rule's name is written in its source.
    pub span: Span,
    pub matcher: Match,
    /// The rule does not apply to a workload that meets any of these.
    pub except: Box<[Match]>,
    pub settings: Vec<Setting>,
    /// Whether `settings` can be used as they are, with no variables or siblings to fill in.
    pub is_literal: bool,
    /// The variables that `settings` use. Those that need a look-up come last.
    pub variables: Box<[Variable]>,
    pub inherit_deployment: Option<Box<DeploymentRef>>,
    pub inherit_affinity: Option<bool>,
    pub inherit_namespace: bool,
    /// The fields in which the rule discards what earlier rules supplied.
    pub replace: Vec<&'static str>,
    pub on_conflict: OnConflict,
    /// Whether `onConflict` is written in the rule, and is not only the default.
    pub states_on_conflict: bool,
    pub audit: bool,
    pub skip: bool,
    pub patch_jobs: Option<bool>,
}

impl Rule {
    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.matcher.conditions().iter().chain(self.except.iter().flat_map(Match::conditions))
    }

    /// Whether the rule guards something, so that a workload which it cannot place is refused. That
    /// is a `deny` rule, or an `override` rule that sets a runtime class. The manual and the
    /// messages call such a rule mandatory.
    pub fn is_mandatory(&self) -> bool {
        let sets_sandbox =
            || self.settings.iter().any(|setting| matches!(setting, Setting::RuntimeClass(_)));
        self.on_conflict == OnConflict::Deny
            || (self.on_conflict == OnConflict::Override && sets_sandbox())
    }

    fn needs_namespace(&self) -> bool {
        self.inherit_namespace
            || self.variables.iter().any(Variable::needs_namespace)
            || self.conditions().any(Condition::reads_namespace)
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
