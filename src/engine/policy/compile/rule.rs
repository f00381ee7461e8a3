//! One rule.

use super::{Compiler, NODE_SELECTOR_NOT_VALID, TOLERATION_NOT_VALID, given, list};
use crate::engine::fields::{OnConflict, Setting};
use crate::engine::kubernetes::{DeploymentRef, Scheduling, Syntax};
use crate::engine::pattern::Glob;
use crate::engine::policy::file::{self, MODES, ON_CONFLICT, REPLACEABLE, Word};
use crate::engine::policy::{Attribute, Controller, Match, Rule};
use crate::engine::text::{Text, quoted};

impl Compiler<'_> {
    pub(super) fn rule(
        &mut self,
        policy: &Text,
        written: &file::Rule,
        known: &[&Controller],
    ) -> Rule {
        use OnConflict::{Deny, Keep, Override};

        let errors_before = self.errors.len();
        let (matcher, except) = self.scope(written, known);
        let strict = written.strict_tolerations.unwrap_or_else(|| names_strict(&matcher, known));
        let inherit = written.inherit_from.as_ref();
        let rule = Rule {
            policy: policy.clone(),
            name: self.name(&written.name, Syntax::DnsLabel),
            span: written.name.span,
            matcher,
            except,
            settings: self.settings(written, strict),
            inherit_deployment: given(inherit.and_then(|it| it.deployment.as_ref()))
                .and_then(|word| self.deployment(word)),
            inherit_namespace: inherit.is_some_and(|it| it.namespace_annotations == Some(true)),
            replace: list(&written.replace)
                .iter()
                .filter_map(|word| self.choice(word, &REPLACEABLE, &REPLACEABLE))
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
        }
        rule
    }

    fn settings(&mut self, written: &file::Rule, strict: bool) -> Vec<Setting> {
        let selector =
            self.coded(NODE_SELECTOR_NOT_VALID, |this| this.labels(written.node_selector.as_ref()));
        let tolerations = self.coded(TOLERATION_NOT_VALID, |this| {
            list(&written.tolerations).iter().map(|it| this.toleration(it, strict)).collect()
        });
        let node_selector = selector.into_iter().collect();
        let mut settings =
            Setting::all_in(&Scheduling { node_selector, tolerations, ..Scheduling::default() });
        if let Some(affinity) = written.affinity.as_ref().and_then(|it| it.node_affinity.as_ref()) {
            settings.extend(self.coded(NODE_SELECTOR_NOT_VALID, |this| this.affinity(affinity)));
        }
        let mut name =
            |word: &Option<Word>| Some(self.name(given(word.as_ref())?, Syntax::DnsSubdomain));
        settings.extend(name(&written.scheduler_name).map(Setting::Scheduler));
        settings.extend(name(&written.runtime_class_name).map(Setting::RuntimeClass));
        settings.shrink_to_fit();
        settings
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

    /// Nothing is accepted and then ignored.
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
        for os in rule.settings.iter().filter_map(Setting::os) {
            self.check_os(&Glob::new(os), rule.span);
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

/// A glob names a strict controller only if it matches no other kind, so `*` does not.
fn names_strict(matcher: &Match, known: &[&Controller]) -> bool {
    matcher.pattern(Attribute::Controller).iter().flat_map(|pattern| &pattern.0).any(|glob| {
        let mut named = known.iter().filter(|controller| glob.matches(&controller.name)).peekable();
        named.peek().is_some() && named.all(|controller| controller.strict_tolerations)
    })
}
