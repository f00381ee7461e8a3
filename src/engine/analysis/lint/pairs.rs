//! Rules that get in each other's way.

use super::coverage::covers;
use super::{Linter, Scope, constrains, differ_in_os, os_of};
use crate::engine::kubernetes::Setting;
use crate::engine::policy::{Fact, Rule};
use crate::engine::text::{joined, quoted};
use crate::engine::yaml::Diagnostic;

impl Linter<'_> {
    pub(super) fn always_overridden(&self, scope: &Scope) -> Option<Diagnostic> {
        let (rule, name) = (scope.rule, quoted(&scope.rule.name));
        if rule.skip {
            return None;
        }
        if let Some((_, skipping)) = scope.companions().find(|(_, it)| it.skip) {
            let skipping = self.mention(skipping);
            let message =
                format!("rule {name} never applies: {skipping} skips all that it matches");
            let help = "`skip` wins wherever it stands; give that rule an `except`";
            return Some(self.warning(rule, message, help));
        }
        if inherits(rule) || !rule.replace.is_empty() || rule.patch_jobs.is_some() {
            return None;
        }
        // A rule that selects an OS, or may inherit one, leaves the Pods of other systems to ours.
        let later = scope.later_companions().filter(|later| match os_of(&later.settings) {
            Some(os) => os_of(&rule.settings) == Some(os),
            None => !inherits(later),
        });
        let mut winners = Vec::new();
        for setting in &rule.settings {
            let winner = later.clone().find(|later| {
                later.replace.contains(&setting.field())
                    || later.settings.iter().any(|it| it.displaces(setting))
            });
            let winner = self.mention(winner?);
            if !winners.contains(&winner) {
                winners.push(winner);
            }
        }
        let message = format!("rule {name} is always overridden by {}", joined(&winners, " and "));
        let help = "the later rule wins, so put the general rule first, or remove this one";
        Some(self.warning(rule, message, help))
    }

    /// With a wider rule: as its shard, or through affinity.
    pub(super) fn contradiction(&self, scope: &Scope) -> Option<Diagnostic> {
        let rule = scope.rule;
        let settings = self.supplies(rule);
        scope.wider.iter().find_map(|&(position, wider)| {
            let is_earlier = position < scope.position;
            let excluded = wider.except.as_ref().is_some_and(|it| covers(it, &rule.matcher));
            // Of two rules with the same reach, the later one is told.
            let told_later = !is_earlier && covers(&rule.matcher, &wider.matcher);
            if excluded || told_later || self.overridden[position] || wider.audit != rule.audit {
                return None;
            }
            let is_shard = is_shard_of(rule, wider);
            let wider_settings = self.supplies(wider);
            if !is_shard && differ_in_os(&settings, &wider_settings) {
                return None;
            }
            let (ours, theirs) = clashes(&settings, &wider_settings).find(|(ours, theirs)| {
                let (later, lost) = if is_earlier { (rule, theirs) } else { (wider, ours) };
                let by_affinity =
                    [ours, theirs].iter().any(|it| matches!(it, Setting::Required(_)));
                (is_shard || by_affinity) && !later.replace.contains(&lost.field())
            })?;

            let (name, other) = (quoted(&rule.name), self.mention(wider));
            let message = if is_shard {
                format!("shard rule {name} contradicts its controller's {other}")
            } else {
                format!("rule {name} contradicts {other} through affinity")
            };
            let (later, kept, lost) =
                if is_earlier { (rule, ours, theirs) } else { (wider, theirs, ours) };
            let help = format!(
                "{lost} is dropped for {kept}\n\
                 if that is meant, give {} an `except`, or {} `replace: [{}]`",
                quoted(&wider.name),
                quoted(&later.name),
                lost.field().name(),
            );
            Some(self.warning(rule, message, help))
        })
    }
}

fn inherits(rule: &Rule) -> bool {
    rule.inherit_namespace || rule.inherit_deployment.is_some()
}

fn is_shard_of(rule: &Rule, controller: &Rule) -> bool {
    let names = |rule: &Rule, fact| rule.matcher.pattern(fact).is_some();
    names(rule, Fact::Shard)
        && !names(controller, Fact::Shard)
        && (names(controller, Fact::Controller) || names(controller, Fact::Component))
}

/// The pairs of values that no node satisfies together.
fn clashes<'s>(
    ours: &'s [Setting],
    theirs: &'s [Setting],
) -> impl Iterator<Item = (&'s Setting, &'s Setting)> {
    let ours = ours.iter().filter(|it| constrains(it));
    let pairs = ours.flat_map(move |ours| theirs.iter().map(move |theirs| (ours, theirs)));
    pairs.filter(|(ours, theirs)| ours != theirs && ours.displaces(theirs))
}
