//! Which rules apply to a workload.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::fill::{self, Unfilled};
use super::{Layer, Notice, Question};
use crate::engine::fields::{RULES, Record, Setting};
use crate::engine::json;
use crate::engine::kubernetes::{
    ClassKind, ClassRef, Kind, Labels, Need, Scheduling, Workload, os_selected_by,
};
use crate::engine::policy::variable::{Variable, is_template};
use crate::engine::policy::{Condition, Identity, Rule, Subject};
use crate::engine::text::Text;

/// Each term for a Pod's siblings has a copy of its labels. etcd could store little more than this.
const MAX_SIBLING_BYTES: usize = 1 << 20;

/// Why a rule does not apply.
#[derive(Clone, Debug, PartialEq)]
pub enum Miss {
    Unmatched,
    /// By the entry of `except` in this place.
    Excepted(usize),
    Unfilled(Unfilled),
    /// By the reservation of this name.
    Barred(Text),
    OtherOs {
        rule: Text,
        workload: Text,
    },
    /// It is an audit rule, and this decision leaves those out.
    Audit,
}

/// How one rule fared, for an explanation.
pub struct Verdict<'p> {
    pub rule: &'p Rule,
    pub miss: Option<Miss>,
    /// The conditions of its `match` that are known to fail, and what the workload has instead.
    pub failed: Vec<(&'p Condition, Vec<String>)>,
}

#[derive(Default)]
pub struct Selection<'p> {
    /// What each set of controller definitions takes the workload for.
    pub identities: Vec<Option<Identity<'p>>>,
    pub applying: Vec<Layer<'p>>,
    /// Of the rules that would apply but for a value that they cannot or may not use.
    pub notices: Vec<Notice<'p>>,
    /// The labels that stand for the Pod's siblings, if a rule has asked for those.
    pub siblings: Option<Labels>,
    /// The bytes of those labels that terms have taken so far.
    sibling_bytes: usize,
    /// The bytes of long values that variables have given so far.
    copied_bytes: usize,
    /// Whether a variable has brought in a value from the Pod's environment or arguments.
    pub has_private_values: bool,
    /// One for every rule of the policy if the decision is traced, else none.
    pub verdicts: Vec<Verdict<'p>>,
}

impl<'p> Selection<'p> {
    pub(super) fn of(question: Question<'_, 'p>, own: &Scheduling) -> Result<Self, Need> {
        let Question { policy, workload, facts, options, .. } = question;
        // Kubernetes is yet to add a class's selector to the Pods of a Job.
        let class = own.runtime_class();
        let os = (workload.os_name.as_deref().or_else(|| own.os()))
            .or_else(|| os_selected_by(&facts.added_by(class)?.node_selector));
        let unknown: Vec<_> = (own.classes())
            .filter(|it| it.kind == ClassKind::Runtime || policy.matches_on_priority())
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
        let mut consider = |(rule, viewpoint)| {
            let verdict = selection.consider(rule, &seen_from(viewpoint), &restored, question);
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
        // A skipped workload must not wait for a look-up, nor fail with it, unless that could unskip it.
        let surely_skips =
            |rule: &Rule| rule.skip && !unknown.iter().any(|it| policy.hinges_on(rule, it.kind));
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

    /// The last class of each kind that a rule supplies.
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
        question: Question<'_, 'p>,
    ) -> Result<(), Need> {
        let is_left_out = rule.audit && !question.enforces_audit_rules;
        let subject = &Subject { presumes_owner: restored.contains(&*rule.name), ..*subject };
        let mut miss = if is_left_out { Some(Miss::Audit) } else { out_of_scope(rule, subject)? };
        if miss.is_none() {
            miss = self.apply(rule, subject, question)?;
        }
        if question.options.trace {
            let conditions = rule.matcher.conditions().iter();
            let failed = conditions.filter(|condition| condition.holds(subject) == Ok(false));
            let failed = failed.map(|it| (it, it.observed(subject))).collect();
            self.verdicts.push(Verdict { rule, miss, failed });
        }
        Ok(())
    }

    /// Takes up a rule whose conditions hold, unless its values turn out not to suit.
    fn apply(
        &mut self,
        rule: &'p Rule,
        subject: &Subject,
        question: Question<'_, 'p>,
    ) -> Result<Option<Miss>, Need> {
        let is_private = |variable: &Variable| matches!((variable, subject.identity), (Variable::Attribute(it), Some(identity)) if identity.is_private(*it));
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

    /// Gives the terms that mean the Pod's siblings a selector, or else leaves them out.
    fn among_siblings(
        &mut self,
        rule: &'p Rule,
        mut settings: Vec<Setting>,
        Question { workload, options, .. }: Question,
    ) -> Vec<Setting> {
        let terms = settings.iter().filter(|it| it.means_siblings()).count();
        if terms == 0 {
            return settings;
        }
        let labels = self.siblings.get_or_insert_with(|| {
            // A label that a running Pod has gained since would not be on a new one.
            let recorded = options.is_stored.then(|| Record::on(&workload.scheduling)).flatten();
            let recorded = recorded.map(|record| record.siblings).filter(|it| !it.is_empty());
            recorded.unwrap_or_else(|| workload.sibling_labels())
        });
        if self.sibling_bytes <= MAX_SIBLING_BYTES {
            self.sibling_bytes += terms * json::size(labels);
        }
        if self.sibling_bytes > MAX_SIBLING_BYTES {
            self.notices.push(Notice::TooManyLabels(rule));
            settings.retain(|it| !it.means_siblings());
        }
        settings.into_iter().filter_map(|it| it.among_siblings(labels)).collect()
    }

    /// A workload that declares no OS takes that of the last rule to select one.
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

/// The rules that placed a Pod which has no owner. A restore from backup strips owners, so these
/// may have matched on one.
fn rules_before_restore<'a>(workload: &'a Workload) -> HashSet<&'a str> {
    let (arrived, is_bare) =
        (&workload.scheduling, workload.kind == Kind::Pod && workload.owners.is_empty());
    let names = arrived.annotations.get(RULES).filter(|_| is_bare && Record::on(arrived).is_some());
    names.into_iter().flat_map(|names| names.split(',')).collect()
}

/// Any certain reason for a miss comes before any look-up.
fn out_of_scope(rule: &Rule, subject: &Subject) -> Result<Option<Miss>, Need> {
    let matches = rule.matcher.holds(subject);
    if matches == Ok(false) {
        return Ok(Some(Miss::Unmatched));
    }
    let (unpresumed, mut need) = (Subject { presumes_owner: false, ..*subject }, matches.err());
    for (place, except) in rule.except.iter().enumerate() {
        match except.holds(&unpresumed) {
            Ok(true) => return Ok(Some(Miss::Excepted(place))),
            other => need = need.or(other.err()),
        }
    }
    let os = rule.settings.iter().rev().find_map(Setting::os).filter(|os| !is_template(os));
    match other_os(os, subject.os) {
        None => need.map_or(Ok(None), Err),
        miss => Ok(miss),
    }
}

fn other_os(rule: Option<&str>, workload: Option<&str>) -> Option<Miss> {
    let (rule, workload) = rule.zip(workload).filter(|(rule, workload)| rule != workload)?;
    Some(Miss::OtherOs { rule: rule.into(), workload: workload.into() })
}
