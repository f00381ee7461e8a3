//! Compiles one rule, and checks that its fields make sense together.

use std::collections::HashSet;

use super::identity::Known;
use super::{Compiler, NODE_SELECTOR_NOT_VALID, TOLERATION_NOT_VALID, WrittenTerms, given, list};
use crate::engine::fields::{OnConflict, Removal, Setting};
use crate::engine::kubernetes::{DeploymentRef, Labels, Syntax, TermList};
use crate::engine::pattern::Glob;
use crate::engine::policy::file::{self, Globs, MODES, ON_CONFLICT, REPLACEABLE, Word};
use crate::engine::policy::variable::{Map, Variable, has_template, is_template};
use crate::engine::policy::{Attribute, Condition, Match, Rule, RuleId};
use crate::engine::text::{Text, quoted};
use crate::engine::yaml::At;

impl Compiler<'_> {
    pub(super) fn rule(&mut self, policy: &Text, written: &file::Rule, known: &Known) -> Rule {
        use OnConflict::{Deny, Keep, Override};

        let errors_before = self.errors.len();
        let (matcher, except) = self.match_and_except(written, known);
        let strict = written.strict_tolerations.unwrap_or_else(|| names_strict(&matcher, known));
        let inherit = written.inherit_from.as_ref();
        self.variables = Some(vec![]);
        let mut settings = self.settings(written, strict);
        let mut variables = self.variables.take().unwrap_or_default();
        let mut seen = HashSet::new();
        variables.retain(|variable| seen.insert(variable.clone()));
        variables.sort_by_key(Variable::needs_namespace);
        settings.extend(written.remove.iter().flat_map(|remove| self.removals(remove)));
        settings.shrink_to_fit();
        let rule = Rule {
            id: RuleId::unique(),
            policy: policy.clone(),
            name: self.name(&written.name, Syntax::DnsLabel),
            span: written.name.span,
            matcher,
            except,
            is_literal: !settings
                .iter()
                .any(|setting| has_template(setting) || setting.means_siblings()),
            settings,
            variables: variables.into(),
            inherit_affinity: inherit.and_then(|from| Some(from.affinity.as_ref()?.value)),
            inherit_deployment: given(inherit.and_then(|from| from.deployment.as_ref()))
                .and_then(|word| self.deployment(word)),
            inherit_namespace: inherit.is_some_and(|from| from.namespace_annotations == Some(true)),
            replace: list(&written.replace)
                .iter()
                .filter_map(|word| self.choice(word, &REPLACEABLE, &REPLACEABLE))
                .map(|field| field.trim_start_matches("affinity."))
                .collect(),
            on_conflict: given(written.on_conflict.as_ref())
                .and_then(|word| self.choice(word, &ON_CONFLICT, &[Keep, Override, Deny]))
                .unwrap_or(Keep),
            states_on_conflict: given(written.on_conflict.as_ref()).is_some(),
            audit: given(written.mode.as_ref())
                .and_then(|word| self.choice(word, &MODES, &[false, true]))
                .unwrap_or(false),
            skip: written.skip == Some(true),
            patch_jobs: written.patch_jobs,
        };
        if self.errors.len() == errors_before {
            self.check_effect(&rule, written);
            self.check_variables(&rule, known);
            self.check_reach(written);
        }
        rule
    }

    /// Compiles a rule's `match`, and each entry of its `except`.
    fn match_and_except(&mut self, rule: &file::Rule, known: &Known) -> (Match, Box<[Match]>) {
        let mut named = None;
        let mut matcher = Match::default();
        if let Some(written) = &rule.r#match {
            matcher = self.matcher(written);
            named = self.check_identity(written, known, None);
        }
        let except = rule.except.iter().flat_map(At::each).map(|(written, span)| {
            let errors_before = self.errors.len();
            let except = self.matcher(written);
            if except.0.is_empty() && self.errors.len() == errors_before {
                let help = "give it a condition, or remove it";
                self.error(span, "an empty `except` excludes every workload", help);
            }
            self.check_identity(written, known, named.as_ref());
            except
        });
        (matcher, except.collect())
    }

    fn settings(&mut self, written: &file::Rule, strict: bool) -> Vec<Setting> {
        let selector =
            self.coded(NODE_SELECTOR_NOT_VALID, |this| this.labels(written.node_selector.as_ref()));
        let selector = Labels::from_iter(selector);
        self.check_renamed_labels(written, &selector);
        let mut settings: Vec<_> = selector.into_iter().map(Setting::Selector).collect();
        let affinity = written.affinity.as_deref();
        let terms = WrittenTerms {
            tolerations: list(&written.tolerations),
            node_affinity: affinity.and_then(|affinity| affinity.node_affinity.as_ref()),
            pod_affinity: affinity.and_then(|affinity| affinity.pod_affinity.as_ref()),
            pod_anti_affinity: affinity.and_then(|affinity| affinity.pod_anti_affinity.as_ref()),
            spread: list(&written.topology_spread_constraints),
        };
        settings.extend(self.terms(terms, strict));
        let mut name =
            |word: &Option<Word>| Some(self.value(given(word.as_ref())?, Syntax::DnsSubdomain));
        settings.extend(name(&written.scheduler_name).map(Setting::Scheduler));
        settings.extend(name(&written.runtime_class_name).map(Setting::RuntimeClass));
        settings.extend(name(&written.priority_class_name).map(Setting::PriorityClass));
        settings.extend(self.annotations(written.annotations.as_ref()));
        settings
    }

    /// Compiles the tolerations, affinities and spread constraints in `written`. If `strict` is
    /// set, the tolerations must meet Shipwright's restrictions.
    pub(super) fn terms(&mut self, written: WrittenTerms, strict: bool) -> Vec<Setting> {
        use TermList::{AntiPreferred, AntiRequired, Preferred, Required};
        let mut settings: Vec<_> = self.coded(TOLERATION_NOT_VALID, |this| {
            written
                .tolerations
                .iter()
                .map(|toleration| Setting::Toleration(this.toleration(toleration, strict)))
                .collect()
        });
        if let Some(affinity) = written.node_affinity {
            settings.extend(self.coded(NODE_SELECTOR_NOT_VALID, |this| this.affinity(affinity)));
        }
        settings.extend(self.pod_affinity(written.pod_affinity, [Required, Preferred]));
        settings
            .extend(self.pod_affinity(written.pod_anti_affinity, [AntiRequired, AntiPreferred]));
        settings.extend(self.spreads(written.spread));
        settings
    }

    fn removals(&mut self, written: &file::Remove) -> Vec<Setting> {
        let mut globs = |written: &Option<Globs>, may_be_empty| {
            written
                .iter()
                .flat_map(|globs| self.key_pattern(globs, may_be_empty).0)
                .collect::<Vec<_>>()
        };
        let selector = globs(&written.node_selector, false).into_iter().map(Removal::NodeSelector);
        let tolerations = globs(&written.tolerations, true).into_iter().map(Removal::Tolerations);
        let spread =
            globs(&written.topology_spread_constraints, false).into_iter().map(Removal::Spread);
        selector.chain(tolerations).chain(spread).map(Setting::Removal).collect()
    }

    fn deployment(&mut self, word: &Word) -> Option<Box<DeploymentRef>> {
        let parts = word.split_once('/').filter(|(namespace, name)| {
            Syntax::DnsLabel.allows(namespace) && Syntax::DnsSubdomain.allows(name)
        });
        if parts.is_none() {
            let message = format!("{} does not name a Deployment", quoted(word));
            let help = "write `namespace/name`, as in `cattle-fleet-system/fleet-controller`";
            self.error(word.span, message, help);
        }
        let (namespace, name) = parts?;
        Some(Box::new(DeploymentRef { namespace: namespace.into(), name: name.into() }))
    }

    /// Warns of a variable that the rule's controller never has, or that lets a Pod escape a
    /// mandatory rule.
    fn check_variables(&mut self, rule: &Rule, known: &Known) {
        let (name, controllers) = (quoted(&rule.name), rule.matcher.pattern(Attribute::Controller));
        for variable in &rule.variables {
            if matches!(variable, Variable::Attribute(attribute) if known.lack(controllers, *attribute))
            {
                let message =
                    format!("rule {name} never applies: its controller has no {variable}");
                let help = "use another variable, or define the controller with a source";
                self.warn(rule.span, message, help);
            } else if rule.is_mandatory() && can_be_left_out(variable, &rule.matcher) {
                let message =
                    format!("a Pod escapes the mandatory rule {name} by leaving out {variable}");
                let help = "use a variable of the namespace, or put a mandatory rule without it before this one";
                self.warn(rule.span, message, help);
            }
        }
    }

    /// Reports a rule, or a field of a rule, that could have no effect. Nothing is accepted and
    /// then ignored.
    fn check_effect(&mut self, rule: &Rule, written: &file::Rule) {
        let name = quoted(&rule.name);
        let supplies = !rule.settings.is_empty()
            || rule.inherit_namespace
            || rule.inherit_deployment.is_some();
        let places = supplies || !rule.replace.is_empty() || rule.patch_jobs.is_some();
        if rule.skip && places {
            let message =
                format!("rule {name} skips workloads, so its placement would never be used");
            self.error(
                rule.span,
                message,
                "remove `skip`, or move the other fields to another rule",
            );
        } else if !rule.skip && !places {
            let help = "give it a `nodeSelector`, `tolerations` or another placement, or remove it";
            self.error(rule.span, format!("rule {name} does nothing"), help);
        }
        for os in rule.settings.iter().filter_map(Setting::os).filter(|os| !is_template(os)) {
            self.check_os(&Glob::new(os), rule.span);
        }
        let inherit = written.inherit_from.as_ref().filter(|_| rule.inherit_deployment.is_none());
        if let Some(affinity) =
            inherit.and_then(|from| from.affinity.as_ref()).filter(|takes| takes.value)
        {
            let help = "add `deployment: namespace/name`, or remove `affinity`";
            self.error(
                affinity.span,
                "`inheritFrom.affinity` needs a Deployment to inherit from",
                help,
            );
        }
        if !supplies && rule.on_conflict != OnConflict::Keep {
            let message = format!("`onConflict` has no effect: rule {name} supplies no value");
            self.warn(rule.span, message, "set it on the rule that supplies the value");
        }
        if written.strict_tolerations == Some(true) && list(&written.tolerations).is_empty() {
            let message = format!("`strictTolerations` has no effect: rule {name} lists none");
            self.warn(rule.span, message, "set it on the rule that lists the tolerations");
        }
    }
}

/// Whether `matcher` names a controller with `strictTolerations`. A glob counts only if every
/// controller that it matches is strict, so `*` does not.
fn names_strict(matcher: &Match, known: &Known) -> bool {
    matcher.pattern(Attribute::Controller).iter().flat_map(|pattern| &pattern.0).any(|glob| {
        let mut named = known.named_by(glob).peekable();
        named.peek().is_some() && named.all(|controller| controller.strict_tolerations)
    })
}

/// Whether a Pod that meets `matcher` can be without `variable`.
fn can_be_left_out(variable: &Variable, matcher: &Match) -> bool {
    let ensures = |condition: &Condition| match (variable, condition) {
        (
            Variable::Attribute(Attribute::Controller | Attribute::Component),
            Condition::Attribute(tested, _),
        ) => tested.is_identity(),
        (Variable::Attribute(wanted), Condition::Attribute(tested, _)) => wanted == tested,
        (Variable::Entry(Map::Labels, key), Condition::PodLabels(selector)) => selector
            .0
            .iter()
            .any(|wanted| wanted.key == *key && !wanted.admits(None) && !wanted.admits(Some(""))),
        (Variable::Entry(Map::Annotations, key), Condition::Annotation(tested, pattern)) => {
            key == tested && !pattern.matches("")
        }
        _ => false,
    };
    !variable.is_of_namespace() && !matcher.conditions().iter().any(ensures)
}
