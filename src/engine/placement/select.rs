//! Selects the rules that apply to a workload.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::fill::{self, Unfilled};
use super::scope::{other_os, out_of_scope};
use super::{Layer, Notice, Question};
use crate::engine::fields::{RULES, Record, Setting};
use crate::engine::json;
use crate::engine::kubernetes::{
    ClassKind, ClassRef, Kind, Labels, Need, Scheduling, Workload, os_selected_by,
};
use crate::engine::policy::variable::Variable;
use crate::engine::policy::{Condition, Evaluator, Failure, Identity, Rule, Subject};
use crate::engine::text::Text;

/// The most bytes of labels that the terms for a Pod's siblings may copy in all. Each term has its
/// own copy, and etcd could store little more than this.
const MAX_SIBLING_BYTES: usize = 1 << 20;

/// Why a rule does not apply.
#[derive(Clone, Debug, PartialEq)]
pub enum Miss {
    Unmatched,
    /// The entry of `except` at this index holds.
    Excepted(usize),
    /// One of the rule's expressions gave no answer.
    Undecided(Failure),
    Unfilled(Unfilled),
    /// The reservation of this name forbids a toleration that the rule brings.
    Barred(Text),
    OtherOs {
        rule: Text,
        workload: Text,
    },
    /// The rule is an audit rule, and this decision does not enforce audit rules.
    Audit,
}

/// Whether one rule applied and if not why, for an explanation.
pub struct Verdict<'p> {
    pub rule: &'p Rule,
    pub miss: Option<Miss>,
    /// The conditions of the rule's `match` that are known to fail, each with what the workload has
    /// instead.
    pub failed: Vec<(&'p Condition, Vec<String>)>,
}

/// The rules that apply to a workload, and what was learnt while they were judged.
#[derive(Default)]
pub struct Selection<'p> {
    /// The workload's identity under each set of controller definitions in the policy.
    pub identities: Vec<Option<Identity<'p>>>,
    pub applying: Vec<Layer<'p>>,
    /// The notices about rules that would apply, but for a value that they cannot or may not use.
    pub notices: Vec<Notice<'p>>,
    /// The labels that select the Pod's siblings, if a rule has a term that needs them.
    pub siblings: Option<Labels>,
    /// How many bytes of sibling labels have been copied into terms so far.
    sibling_bytes: usize,
    /// How many bytes of long values the rules' variables have copied so far.
    copied_bytes: usize,
    /// Whether a variable has brought in a value from the Pod's environment or arguments.
    pub has_private_values: bool,
    /// The verdict on every rule of the policy if the decision is traced. Otherwise this is empty.
    pub verdicts: Vec<Verdict<'p>>,
}

impl<'p> Selection<'p> {
    pub(super) fn of(question: Question<'_, 'p>, own: &Scheduling) -> Result<Self, Need> {
        let Question { policy, workload, facts, options, .. } = question;
        // In a Job's template, Kubernetes has not added the runtime class's selector yet. So the
        // class is asked for its OS too.
        let class = own.runtime_class();
        let os = (workload.os_name.as_deref().or_else(|| own.os()))
            .or_else(|| os_selected_by(&facts.added_by(class)?.node_selector));
        let unknown: Vec<_> = (own.classes())
            .filter(|class| class.kind == ClassKind::Runtime || policy.matches_on_priority())
            .filter(|class| facts.class(class).is_err())
            .collect();
        let mut needed = unknown.first().cloned().map(Need::Class);
        let mut own_selector = Cow::Borrowed(&own.node_selector);
        if let Some(class) = facts.added_by(class) {
            own_selector.to_mut().retain(|key, value| class.node_selector.get(key) != Some(value));
        }
        let anonymous = Subject {
            workload,
            own,
            own_selector: &own_selector,
            name: workload.pod_name(options.is_stored),
            os,
            identity: None,
            facts,
            presumes_owner: false,
        };
        let restored = rules_before_restore(workload);
        let mut selection = Self::default();
        let identities = policy.identities(&anonymous);
        let seen_from = |viewpoint: usize| anonymous.identified_as(identities[viewpoint].as_ref());
        let mut evaluator = Evaluator::default();
        let mut consider = |(rule, viewpoint)| {
            let verdict = selection.consider(
                rule,
                &seen_from(viewpoint),
                &restored,
                &mut evaluator,
                question,
            );
            match (verdict, &mut needed) {
                (Ok(()), _) => {}
                (Err(need), Some(first)) => first.include(need),
                (Err(need), None) => needed = Some(need),
            }
        };
        if options.trace {
            policy.rules_with_viewpoints().for_each(&mut consider);
        } else {
            policy.candidates(&seen_from).for_each(&mut consider);
        }
        selection.identities = identities;
        // A skipped workload must neither wait for a look-up nor fail with one, unless the result
        // of the look-up could keep the skipping rule from matching.
        let surely_skips = |rule: &Rule| {
            rule.skip && !unknown.iter().any(|class| policy.hinges_on(rule, class.kind))
        };
        if let Some(need) = needed.filter(|_| !selection.rules().any(surely_skips)) {
            return Err(need);
        }
        selection.keep_one_os();
        Ok(selection)
    }

    pub fn rules(&self) -> impl DoubleEndedIterator<Item = &'p Rule> + Clone {
        self.applying.iter().map(|layer| layer.rule)
    }

    pub fn identity(&self) -> Option<&Identity<'p>> {
        self.identities.iter().flatten().next()
    }

    /// The runtime class and the priority class of the last rules that supply one.
    pub(super) fn classes(&self) -> impl Iterator<Item = ClassRef> {
        let supplied =
            || self.applying.iter().flat_map(Layer::settings).rev().filter_map(Setting::class);
        ClassKind::ALL
            .into_iter()
            .filter_map(move |kind| supplied().find(|class| class.kind == kind))
    }

    pub(super) fn skipped_by(&self) -> Option<&'p Rule> {
        self.rules().find(|rule| rule.skip)
    }

    fn consider(
        &mut self,
        rule: &'p Rule,
        subject: &Subject,
        restored: &HashSet<&str>,
        evaluator: &mut Evaluator,
        question: Question<'_, 'p>,
    ) -> Result<(), Need> {
        let is_left_out = rule.audit && !question.enforces_audit_rules;
        let subject = &Subject { presumes_owner: restored.contains(&*rule.name), ..*subject };
        let mut miss =
            if is_left_out { Some(Miss::Audit) } else { out_of_scope(rule, subject, evaluator)? };
        if let Some(Miss::Undecided(failure)) = &miss {
            self.notices.push(Notice::Undecided(rule, failure.clone()));
        }
        if miss.is_none() {
            miss = self.apply(rule, subject, question)?;
        }
        if question.options.trace {
            let conditions = rule.matcher.conditions().iter();
            let failed = conditions.filter(|condition| condition.holds(subject) == Ok(false));
            let mut failed: Vec<_> = failed.collect();
            if failed.is_empty() && miss == Some(Miss::Unmatched) {
                // Only the expression, which is the last condition, is left to have failed.
                failed.extend(rule.matcher.conditions().last());
            }
            let failed = failed
                .into_iter()
                .map(|condition| (condition, condition.observed(subject)))
                .collect();
            self.verdicts.push(Verdict { rule, miss, failed });
        }
        Ok(())
    }

    /// Adds `rule`, whose conditions hold, to the rules that apply. If its values turn out not to
    /// suit the workload, returns the reason instead.
    fn apply(
        &mut self,
        rule: &'p Rule,
        subject: &Subject,
        question: Question<'_, 'p>,
    ) -> Result<Option<Miss>, Need> {
        let is_private = |variable: &Variable| matches!((variable, subject.identity), (Variable::Attribute(attribute), Some(identity)) if identity.is_private(*attribute));
        self.has_private_values |= rule.variables.iter().any(is_private);
        let layer = if rule.is_literal {
            Layer::written(rule)
        } else {
            match fill::settings(rule, subject, &mut self.copied_bytes)? {
                Ok(settings) => {
                    Layer::filled(rule, self.among_siblings(rule, settings, question).into_iter())
                }
                Err(cause) => {
                    if !matches!(cause, Unfilled::Unset(_)) {
                        self.notices.push(Notice::BadValue(rule, cause.clone()));
                    }
                    return Ok(Some(Miss::Unfilled(cause)));
                }
            }
        };
        let layer = layer.inheriting(subject.facts)?;
        if let Some(miss) = other_os(layer.os(), subject.os) {
            return Ok(Some(miss));
        }
        if let Some(breach) = question.forbids_rule(&layer)? {
            let miss = Miss::Barred(breach.reservation.name.clone());
            self.notices.push(Notice::Barred(rule, breach));
            return Ok(Some(miss));
        }
        self.applying.push(layer);
        Ok(None)
    }

    /// Gives a selector to each of `settings` that means the Pod's siblings. Such a setting is left
    /// out if the Pod has no labels to select by, or too many.
    fn among_siblings(
        &mut self,
        rule: &'p Rule,
        mut settings: Vec<Setting>,
        Question { workload, options, .. }: Question,
    ) -> Vec<Setting> {
        let terms = settings.iter().filter(|setting| setting.means_siblings()).count();
        if terms == 0 {
            return settings;
        }
        let labels = self.siblings.get_or_insert_with(|| {
            // A running Pod may have gained labels that a new Pod would not have, so its record
            // counts.
            let recorded = options.is_stored.then(|| Record::on(&workload.scheduling)).flatten();
            let recorded =
                recorded.map(|record| record.siblings).filter(|labels| !labels.is_empty());
            workload.shared_with_siblings(recorded.unwrap_or_else(|| workload.labels.clone()))
        });
        if self.sibling_bytes <= MAX_SIBLING_BYTES {
            self.sibling_bytes += terms * json::size(labels);
        }
        if self.sibling_bytes > MAX_SIBLING_BYTES {
            self.notices.push(Notice::TooManyLabels(rule));
            settings.retain(|setting| !setting.means_siblings());
        }
        settings.into_iter().filter_map(|setting| setting.among_siblings(labels)).collect()
    }

    /// Drops the rules that select another OS than the last rule to select one does. This matters
    /// for a workload that declares no OS of its own.
    fn keep_one_os(&mut self) {
        let os = self.applying.iter().rev().find_map(Layer::os).map(Text::from);
        let mut misses = HashMap::new();
        self.applying.retain(|layer| {
            let miss = other_os(layer.os(), os.as_deref());
            miss.map(|miss| misses.insert(layer.rule.id, miss)).is_none()
        });
        for verdict in self.verdicts.iter_mut().filter(|verdict| verdict.miss.is_none()) {
            verdict.miss = misses.remove(&verdict.rule.id);
        }
    }
}

/// The names of the rules that once placed `workload`, if it is a Pod with a record but no owner. A
/// restore from backup strips a Pod's owners, and these rules may have matched on an owner.
fn rules_before_restore<'a>(workload: &'a Workload) -> HashSet<&'a str> {
    let (arrived, is_bare) =
        (&workload.scheduling, workload.kind == Kind::Pod && workload.owners.is_empty());
    let names = arrived.annotations.get(RULES).filter(|_| is_bare && Record::on(arrived).is_some());
    names.into_iter().flat_map(|names| names.split(',')).collect()
}
