//! Which rules apply to a workload.

use std::collections::{HashMap, HashSet};

use super::{Layer, Question};
use crate::engine::fields::{RULES, Record, Setting};
use crate::engine::kubernetes::{ClassKind, Kind, Need, Scheduling, Workload, os_selected_by};
use crate::engine::policy::{Condition, Identity, Rule, Subject};
use crate::engine::text::Text;

/// Why a rule does not apply.
#[derive(Clone, Debug, PartialEq)]
pub enum Miss {
    Unmatched,
    Excepted,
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
    /// What each document takes the workload for.
    pub identities: Vec<Option<Identity<'p>>>,
    pub applying: Vec<Layer<'p>>,
    /// One for every rule of the policy if the decision is traced, else none.
    pub verdicts: Vec<Verdict<'p>>,
}

impl<'p> Selection<'p> {
    pub(super) fn of(question: Question<'_, 'p>, own: &Scheduling) -> Result<Self, Need> {
        let Question { policy, workload, facts, options, .. } = question;
        // Kubernetes is yet to add a class's selector to the Pods of a Job.
        let class = own.runtime_class();
        let mut needed = class.and_then(|name| facts.class(&ClassKind::Runtime.named(name)).err());
        let os = (workload.os_name.as_deref().or_else(|| own.os()))
            .or_else(|| os_selected_by(&facts.added_by(class)?.node_selector));
        let anonymous = Subject { workload, own, os, identity: None, facts, presumes_owner: false };
        let restored = rules_before_restore(workload);
        let mut selection = Self::default();
        for document in &policy.documents {
            let identity = Identity::of(document, &anonymous);
            let subject = anonymous.identified_as(identity.as_ref());
            let mut consider =
                |rule| match (selection.consider(rule, &subject, &restored, question), &mut needed)
                {
                    (Ok(()), _) => {}
                    (Err(need), Some(first)) => first.include(need),
                    (Err(need), None) => needed = Some(need),
                };
            if options.trace {
                document.rules.iter().for_each(&mut consider);
            } else {
                document.candidates(&subject).for_each(&mut consider);
            }
            selection.identities.push(identity);
        }
        // A skipped workload must not wait for a look-up, nor fail with it.
        if let Some(need) = needed.filter(|_| selection.skipped_by().is_none()) {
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

    /// The last one that a rule supplies.
    pub(super) fn runtime_class(&self) -> Option<&Text> {
        self.applying.iter().flat_map(Layer::settings).rev().find_map(|setting| match setting {
            Setting::RuntimeClass(name) => Some(name),
            _ => None,
        })
    }

    pub(super) fn skipped_by(&self) -> Option<&'p Rule> {
        self.rules().find(|rule| rule.skip)
    }

    fn consider(
        &mut self,
        rule: &'p Rule,
        subject: &Subject,
        restored: &HashSet<&str>,
        question: Question,
    ) -> Result<(), Need> {
        let is_left_out = rule.audit && !question.enforces_audit_rules;
        let subject = &Subject { presumes_owner: restored.contains(&*rule.name), ..*subject };
        let mut miss = if is_left_out { Some(Miss::Audit) } else { out_of_scope(rule, subject)? };
        if miss.is_none() {
            let layer = Layer::of(rule, subject.facts)?;
            miss = other_os(layer.os(), subject.os);
            if miss.is_none() {
                self.applying.push(layer);
            }
        }
        if question.options.trace {
            let conditions = rule.matcher.conditions().iter();
            let failed = conditions.filter(|condition| condition.holds(subject) == Ok(false));
            let failed = failed.map(|it| (it, it.observed(subject))).collect();
            self.verdicts.push(Verdict { rule, miss, failed });
        }
        Ok(())
    }

    /// A workload that declares no OS takes that of the last rule to select one.
    fn keep_one_os(&mut self) {
        let os = self.applying.iter().rev().find_map(Layer::os).map(Text::from);
        let mut misses = HashMap::new();
        self.applying.retain(|layer| {
            let miss = other_os(layer.os(), os.as_deref());
            miss.map(|miss| misses.insert(std::ptr::from_ref(layer.rule), miss)).is_none()
        });
        for verdict in self.verdicts.iter_mut().filter(|verdict| verdict.miss.is_none()) {
            verdict.miss = misses.remove(&std::ptr::from_ref(verdict.rule));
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
    let excepted = rule
        .except
        .as_ref()
        .map_or(Ok(false), |except| except.holds(&Subject { presumes_owner: false, ..*subject }));
    if excepted == Ok(true) {
        return Ok(Some(Miss::Excepted));
    }
    if let Some(miss) = other_os(rule.settings.iter().rev().find_map(Setting::os), subject.os) {
        return Ok(Some(miss));
    }
    matches.and(excepted).map(|_| None)
}

fn other_os(rule: Option<&str>, workload: Option<&str>) -> Option<Miss> {
    let (rule, workload) = rule.zip(workload).filter(|(rule, workload)| rule != workload)?;
    Some(Miss::OtherOs { rule: rule.into(), workload: workload.into() })
}
