//! Rules that get in each other's way.

use std::collections::HashSet;
use std::ptr;

use super::coverage::covers;
use super::{Linter, Reach, differ_in_os, os_of};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::Facts;
use crate::engine::placement::{Layer, Layers};
use crate::engine::policy::{Attribute, Rule};
use crate::engine::text::{joined, quoted};
use crate::engine::yaml::Diagnostic;

impl Linter<'_> {
    pub(super) fn always_overridden(&self, reach: &Reach) -> Option<Diagnostic> {
        let (rule, name) = (reach.rule, quoted(&reach.rule.name));
        if rule.skip {
            return None;
        }
        if let Some((_, skipping)) = reach.companions().find(|(_, it)| it.skip) {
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
        let later = reach.later_companions().filter(|later| match os_of(&later.settings) {
            Some(os) => os_of(&rule.settings) == Some(os),
            None => !inherits(later),
        });
        let layers: Vec<_> = [rule].into_iter().chain(later).map(Layer::written).collect();
        let Layers { won, lost } = Layers::of(&layers, &Facts::default());
        if won.iter().any(|supplied| ptr::eq(supplied.rule, rule)) {
            return None;
        }
        let mut seen = HashSet::new();
        let winners = lost.iter().filter(|(supplied, to)| {
            ptr::eq(supplied.rule, rule) && !ptr::eq(*to, rule) && seen.insert(ptr::from_ref(*to))
        });
        let winners: Vec<_> = winners.map(|(_, to)| self.mention(to)).collect();
        let message = format!("rule {name} is always overridden by {}", joined(&winners, " and "));
        let help = "the later rule wins, so put the general rule first, or remove this one";
        Some(self.warning(rule, message, help))
    }

    /// Finds a wider rule that it contradicts: its controller's rule, or any rule through affinity.
    pub(super) fn contradiction(&self, reach: &Reach) -> Option<Diagnostic> {
        let rule = reach.rule;
        let ours = self.layer(rule);
        reach.wider.iter().find_map(|&(position, wider)| {
            let is_earlier = position < reach.position;
            let excluded = wider.except.iter().any(|it| covers(it, &rule.matcher));
            // Of two rules with the same reach, the later one is told.
            let told_later = !is_earlier && covers(&rule.matcher, &wider.matcher);
            if excluded || told_later || self.overridden[position] || wider.audit != rule.audit {
                return None;
            }
            let is_shard = is_shard_of(rule, wider);
            let theirs = self.layer(wider);
            if !is_shard && differ_in_os(&ours, &theirs) {
                return None;
            }
            let [earlier, later] = if is_earlier { [&theirs, &ours] } else { [&ours, &theirs] };
            let (lost, kept) = clashes(earlier, later).into_iter().find(|(lost, kept)| {
                is_shard || [lost, kept].iter().any(|it| matches!(it, Setting::Required(_)))
            })?;

            let (name, other) = (quoted(&rule.name), self.mention(wider));
            let message = if is_shard {
                format!("shard rule {name} contradicts its controller's {other}")
            } else {
                format!("rule {name} contradicts {other} through affinity")
            };
            let help = format!(
                "{lost} is dropped for {kept}\n\
                 if that is meant, give {} an `except`, or {} `replace: [{}]`",
                quoted(&wider.name),
                quoted(&later.rule.name),
                lost.field(),
            );
            Some(self.warning(rule, message, help))
        })
    }
}

fn inherits(rule: &Rule) -> bool {
    rule.inherit_namespace || rule.inherit_deployment.is_some()
}

fn is_shard_of(rule: &Rule, controller: &Rule) -> bool {
    let names = |rule: &Rule, attribute| rule.matcher.pattern(attribute).is_some();
    names(rule, Attribute::Shard)
        && !names(controller, Attribute::Shard)
        && (names(controller, Attribute::Controller) || names(controller, Attribute::Component))
}

/// The values that select nodes and that layering drops unasked, each with the one that it is
/// dropped for.
fn clashes(earlier: &Layer, later: &Layer) -> Vec<(Setting, Setting)> {
    let Layers { lost, .. } = Layers::of(&[earlier, later], &Facts::default());
    let unasked = lost.iter().filter(|(lost, _)| !later.replaces.contains(&lost.setting.field()));
    let clashes = unasked.filter_map(|(lost, _)| {
        let nodes = lost.setting.constraint()?.nodes();
        let rules_out =
            |it: &&Setting| it.constraint().is_some_and(|it| nodes.is_emptied_by(&it.nodes()));
        Some((lost.setting.clone().into_owned(), later.settings().find(rules_out)?.clone()))
    });
    clashes.collect()
}
