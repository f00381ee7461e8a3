//! Lints about rules that get in each other's way.

use std::collections::{HashMap, HashSet};

use super::{Linter, Reach, Warning, differ, os_of};
use crate::engine::fields::{Constraint, OnConflict, Setting};
use crate::engine::kubernetes::Facts;
use crate::engine::placement::{Layer, Layered};
use crate::engine::policy::{Attribute, Rule};
use crate::engine::text::{clipped, joined, quoted};

impl<'a> Linter<'a> {
    /// Warns if the rule in `reach` never has an effect, because wider rules skip its workloads or
    /// displace all its values.
    pub(super) fn always_overridden(&self, reach: &Reach<'a>) -> Option<Warning<'a>> {
        let (rule, name) = (reach.rule, quoted(&reach.rule.name));
        if rule.skip {
            return None;
        }
        if let Some((_, skipping)) = reach.companions().find(|(_, wider)| wider.skip) {
            let other = self.parts.mention(rule, skipping);
            let message = format!("rule {name} never applies: {other} skips all that it matches");
            let help = "`skip` wins wherever it stands; give that rule an `except`";
            return Some(Warning::new(rule, message, help).naming([skipping]));
        }
        if inherits(rule) || !rule.replace.is_empty() || rule.patch_jobs.is_some() {
            return None;
        }
        // A later rule that selects an OS, or may inherit one, does not override this rule for the
        // Pods of other systems.
        let later = reach.later_companions().filter(|later| match os_of(&later.settings) {
            Some(os) => os_of(&rule.settings) == Some(os),
            None => !inherits(later),
        });
        let layers: Vec<_> = [rule].into_iter().chain(later).map(Layer::written).collect();
        let mut settings = layers.iter().flat_map(Layer::settings);
        if layers.iter().any(|layer| !layer.rule.variables.is_empty())
            && settings.any(|setting| matches!(setting, Setting::Required(_)))
        {
            // Whether an affinity contradicts a value depends on what the variables hold.
            return None;
        }
        let Layered { won, lost } = Layered::of(&layers, &Facts::default());
        if won.iter().any(|supplied| supplied.rule.id == rule.id) {
            return None;
        }
        let mut seen = HashSet::new();
        let winners = lost.iter().filter(|(supplied, to)| {
            supplied.rule.id == rule.id && to.id != rule.id && seen.insert(to.id)
        });
        let winners: Vec<_> = winners.map(|(_, to)| *to).collect();
        let others: Vec<_> = winners.iter().map(|to| self.parts.mention(rule, to)).collect();
        let message = format!("rule {name} is always overridden by {}", joined(&others, " and "));
        let help = "the later rule wins, so put the general rule first, or remove this one";
        Some(Warning::new(rule, message, help).naming(winners))
    }

    /// Warns if the rule in `reach` contradicts a wider rule: a shard's rule its controller's rule
    /// in any way, or any rule another through affinity.
    pub(super) fn contradiction(&self, reach: &Reach<'a>) -> Option<Warning<'a>> {
        let rule = reach.rule;
        let ours = self.known_layer(rule);
        reach.overlapping().find_map(|(position, wider)| {
            if self.overridden[position] || !reach.is_told_of(position, wider) {
                return None;
            }
            let is_shard = is_shard_of(rule, wider);
            let theirs = self.known_layer(wider);
            if !is_shard && differ(ours.os(), theirs.os()) {
                return None;
            }
            let is_earlier = position < reach.position;
            let [earlier, later] = if is_earlier { [&theirs, &ours] } else { [&ours, &theirs] };
            let (lost, kept) = clash(earlier, later, is_shard)?;

            let (name, other) = (quoted(&rule.name), self.parts.mention(rule, wider));
            let message = if is_shard {
                format!("shard rule {name} contradicts its controller's {other}")
            } else {
                format!("rule {name} contradicts {other} through affinity")
            };
            let help = format!(
                "{} is dropped for {}\n\
                 if that is meant, give {} an `except`, or {} `replace: [{}]`",
                clipped(&lost),
                clipped(kept),
                quoted(&wider.name),
                quoted(&later.rule.name),
                lost.field(),
            );
            let warning = Warning::new(rule, message, help).naming([wider]);
            self.parts.is_wanted(&warning).then_some(warning)
        })
    }

    /// Warns where a later rule displaces a `deny` rule's value, and so lifts the `deny` without
    /// saying so. The rule in `reach` may be either of the two. The warning goes to the later rule,
    /// which is the one to change.
    pub(super) fn lapsed_denials(&self, reach: &Reach<'a>) -> Vec<Warning<'a>> {
        let denies = |rule: &Rule| rule.on_conflict == OnConflict::Deny;
        let any_denies = denies(reach.rule) || reach.wider.iter().any(|(_, wider)| denies(wider));
        if !any_denies || reach.companions().any(|(_, wider)| wider.skip) {
            return vec![];
        }
        let untold =
            reach.overlapping().filter(|(position, wider)| reach.is_told_of(*position, wider));
        let mut untold: HashSet<_> = untold.map(|(_, wider)| wider.id).collect();
        let layers = self.layers(reach, reach.overlapping());
        let Layered { mut lost, .. } = Layered::of(&layers, &Facts::default());
        lost.retain(|(lost, to)| {
            let (is_ours, is_to_us) = (lost.rule.id == reach.rule.id, to.id == reach.rule.id);
            denies(lost.rule)
                && !to.states_on_conflict
                && can_conflict(&lost.setting)
                && is_ours != is_to_us
                && untold.remove(&if is_ours { to.id } else { lost.rule.id })
        });
        let warnings = lost.into_iter().map(|(lost, to)| {
            let (name, other) = (quoted(&to.name), self.parts.mention(to, lost.rule));
            let message = format!("rule {name} lifts the `deny` of {other}");
            let help = format!(
                "it takes over {}; give it `onConflict: deny`, or `keep` if that is meant",
                clipped(&lost.setting),
            );
            Warning::new(to, message, help).naming([lost.rule])
        });
        warnings.collect()
    }
}

/// Whether `setting` can conflict with a workload. A value that is only ever added to the
/// workload's own cannot, and so never gets a workload refused.
fn can_conflict(setting: &Setting) -> bool {
    match setting {
        Setting::Toleration(toleration) => {
            toleration.effect.is_empty() || toleration.effect == "NoExecute"
        }
        other => {
            !matches!(other, Setting::Preferred(_) | Setting::PodTerm(_) | Setting::Removal(_))
        }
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

/// Finds a value of `earlier` that selects nodes, and that `later` displaces without `replace`.
/// Returns that value and the value of `later` that displaces it. A clash of two selector entries
/// counts only if `between_selectors` is set.
fn clash<'l>(
    earlier: &Layer,
    later: &'l Layer,
    between_selectors: bool,
) -> Option<(Setting, &'l Setting)> {
    let (mut selector, mut affinities) = (HashMap::new(), Vec::new());
    for setting in later.settings() {
        match setting.constraint() {
            Some(Constraint::Label(key, _)) => _ = selector.insert(key, setting),
            Some(affinity) => affinities.push((affinity.nodes(), setting)),
            None => {}
        }
    }
    let Layered { lost, .. } = Layered::of(&[earlier, later], &Facts::default());
    let mut unasked = lost.iter().map(|(lost, _)| &*lost.setting).filter(|lost| {
        ![lost.field(), lost.subfield()].iter().any(|field| later.replaces.contains(field))
    });
    unasked.find_map(|lost| {
        let constraint = lost.constraint()?;
        let nodes = constraint.nodes();
        let kept = if let Constraint::Label(key, _) = constraint {
            let by_selector = selector.get(key).filter(|kept| between_selectors && **kept != lost);
            let by_affinity = || affinities.iter().find(|(theirs, _)| theirs.is_emptied_by(&nodes));
            *by_selector.or_else(|| Some(&by_affinity()?.1))?
        } else {
            let rules_out = |theirs: Constraint| nodes.is_emptied_by(&theirs.nodes());
            later.settings().find(|setting| setting.constraint().is_some_and(rules_out))?
        };
        Some((lost.clone(), kept))
    })
}
