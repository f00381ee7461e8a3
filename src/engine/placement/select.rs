//! Which rules apply to a workload.

use super::Options;
use super::layer::{Origin, Supplied};
use crate::engine::kubernetes::{Facts, Need, Setting, Workload};
use crate::engine::policy::{Condition, Identity, Policy, Rule, Subject};
use crate::engine::text::Text;

/// A rule that applies, and all that it supplies, inherited values included.
pub struct Applying<'p> {
    pub rule: &'p Rule,
    pub supplies: Vec<Supplied<'p>>,
    /// What it could not inherit.
    pub notes: Vec<String>,
}

impl Applying<'_> {
    fn os(&self) -> Option<&Text> {
        self.supplies.iter().rev().find_map(|supplied| supplied.setting.os())
    }
}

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
    pub applying: Vec<Applying<'p>>,
    /// One for every rule of the policy if [`Options::trace`] is set, else none.
    pub verdicts: Vec<Verdict<'p>>,
}

impl<'p> Selection<'p> {
    /// `os` is the one that the workload declares.
    pub(super) fn of(
        policy: &'p Policy,
        workload: &Workload,
        os: Option<&Text>,
        facts: &Facts,
        options: Options,
    ) -> Result<Self, Need> {
        let mut selection = Self::default();
        let mut first_need = None;
        for document in &policy.documents {
            let anonymous = Subject { workload, os, identity: None, facts };
            let identity = Identity::of(document, &anonymous);
            let subject = Subject { identity: identity.as_ref(), ..anonymous };
            let mut consider = |rule| {
                if let Err(need) = selection.consider(rule, &subject, options) {
                    first_need.get_or_insert(need);
                }
            };
            if options.trace {
                document.rules.iter().for_each(&mut consider);
            } else {
                document.candidates(&subject).for_each(&mut consider);
            }
            selection.identities.push(identity);
        }
        // A skipped workload must not wait for a look-up, nor fail with it.
        if let Some(need) = first_need.filter(|_| selection.skipped_by().is_none()) {
            return Err(need);
        }
        selection.keep_one_os();
        Ok(selection)
    }

    pub fn rules(&self) -> impl DoubleEndedIterator<Item = &'p Rule> + Clone {
        self.applying.iter().map(|applying| applying.rule)
    }

    pub fn identity(&self) -> Option<&Identity<'p>> {
        self.identities.iter().flatten().next()
    }

    pub(super) fn skipped_by(&self) -> Option<&'p Rule> {
        self.rules().find(|rule| rule.skip)
    }

    fn consider(
        &mut self,
        rule: &'p Rule,
        subject: &Subject,
        options: Options,
    ) -> Result<(), Need> {
        let mut miss = out_of_scope(rule, subject, options)?;
        if miss.is_none() {
            let applying = inherit(rule, subject.facts)?;
            miss = other_os(applying.os(), subject.os);
            if miss.is_none() {
                self.applying.push(applying);
            }
        }
        if options.trace {
            let conditions = rule.matcher.conditions().iter();
            let failed = conditions.filter(|condition| condition.holds(subject) == Ok(false));
            let failed = failed.map(|it| (it, it.observed(subject))).collect();
            self.verdicts.push(Verdict { rule, miss, failed });
        }
        Ok(())
    }

    /// A workload that declares no OS takes that of the last rule to select one.
    fn keep_one_os(&mut self) {
        let os = self.applying.iter().rev().find_map(Applying::os).cloned();
        self.applying.retain(|applying| {
            let Some(miss) = other_os(applying.os(), os.as_ref()) else {
                return true;
            };
            let mut verdicts = self.verdicts.iter_mut();
            if let Some(verdict) = verdicts.find(|it| std::ptr::eq(it.rule, applying.rule)) {
                verdict.miss = Some(miss);
            }
            false
        });
    }
}

/// Any certain reason for a miss comes before any look-up.
fn out_of_scope(rule: &Rule, subject: &Subject, options: Options) -> Result<Option<Miss>, Need> {
    if rule.audit && !options.audit {
        return Ok(Some(Miss::Audit));
    }
    let matches = rule.matcher.holds(subject);
    if matches == Ok(false) {
        return Ok(Some(Miss::Unmatched));
    }
    let excepted = rule.except.as_ref().map_or(Ok(false), |except| except.holds(subject));
    if excepted == Ok(true) {
        return Ok(Some(Miss::Excepted));
    }
    if let Some(miss) = other_os(rule.settings.iter().rev().find_map(Setting::os), subject.os) {
        return Ok(Some(miss));
    }
    matches.and(excepted).map(|_| None)
}

fn other_os(rule: Option<&Text>, workload: Option<&Text>) -> Option<Miss> {
    let (rule, workload) = rule.zip(workload).filter(|(rule, workload)| rule != workload)?;
    Some(Miss::OtherOs { rule: rule.clone(), workload: workload.clone() })
}

fn inherit<'p>(rule: &'p Rule, facts: &Facts) -> Result<Applying<'p>, Need> {
    let (mut supplies, mut notes) = (Vec::<Supplied>::new(), Vec::new());
    let mut lay = |origin, settings: &[Setting]| {
        supplies.retain(|under| !settings.iter().any(|over| over.displaces(&under.setting)));
        supplies.extend(settings.iter().map(|it| Supplied { rule, origin, setting: it.clone() }));
    };
    let name = &rule.name;
    if let Some(deployment) = &rule.inherit_deployment {
        match facts.deployment(deployment)? {
            Some(found) => lay(Origin::Deployment, &found.0),
            None => notes.push(format!(
                "rule {name} inherits from Deployment {deployment}, which does not exist"
            )),
        }
    }
    if rule.inherit_namespace {
        let namespace = facts.namespace()?;
        lay(Origin::Namespace, &namespace.settings);
        notes.extend(namespace.faults.iter().map(|fault| format!("rule {name}: {fault}")));
    }
    lay(Origin::Rule, &rule.settings);
    Ok(Applying { rule, supplies, notes })
}
