//! Lints that mainly look at a single rule.

use std::collections::HashSet;

use super::{Linter, Reach, Warning, always_holds, differ, is_open, os_of};
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Labels, NodeSet, Required, Term};
use crate::engine::placement::Layer;
use crate::engine::policy::{Attribute, Condition, Rule};
use crate::engine::text::{clipped, quoted};

const WINDOWS: Option<&str> = Some("windows");

/// The position of the last rule that keeps some Pods with no OS away from an earlier rule for
/// Windows. The first entry counts only enforced rules, and the second counts audit rules too.
pub(super) type LastToSpare = [Option<usize>; 2];

impl<'a> Linter<'a> {
    /// Warns if a rule sends every Pod that declares no OS to Windows. Most Pods declare none, and
    /// take the OS of the last rule to select one.
    pub(super) fn windows_for_all(reach: &Reach<'a>, last: LastToSpare) -> Option<Warning<'a>> {
        let rule = reach.rule;
        let catches_all = os_of(&rule.settings) == WINDOWS
            && rule.variables.is_empty()
            && rule.matcher.conditions().iter().all(always_holds)
            && rule.except.iter().all(|except| except.pattern(Attribute::Os).is_some())
            && reach.later_companions().all(|later| os_of(&later.settings).is_none())
            && last[usize::from(rule.audit)] <= Some(reach.position);
        catches_all.then(|| {
            let name = quoted(&rule.name);
            let message = format!("rule {name} sends every Pod that declares no OS to Windows");
            Warning::new(rule, message, "add `match: {os: windows}`, or another `match`")
        })
    }

    pub(super) fn last_to_spare_from_windows(&self) -> LastToSpare {
        [false, true].map(|with_audit| {
            let rules = self.parts.rules.iter().enumerate().filter(|(_, rule)| {
                (with_audit || !rule.audit) && rule.matcher.pattern(Attribute::Os).is_none()
            });
            let sparing = rules.filter_map(|(position, rule)| {
                // A rule with `skip` wins wherever it stands, so it counts as coming last.
                let skips = rule.skip.then_some(usize::MAX);
                skips.or_else(|| differ(WINDOWS, self.layer(rule).os()).then_some(position))
            });
            sparing.max()
        })
    }

    /// Warns if a rule sends Tekton's tasks to other nodes than their affinity assistant. The two
    /// must share a node, but the assistant is a separate Pod that the rule may not match.
    pub(super) fn parted_from_assistant(&self, reach: &Reach<'a>) -> Option<Warning<'a>> {
        let rule = reach.rule;
        let missed = rule.misses_assistant().filter(|_| self.is_for_tekton(rule))?;
        let shared = reach.companions().filter(|(_, wider)| wider.misses_assistant().is_none());
        let shared: Vec<_> = shared.map(|(_, wider)| self.layer(wider)).collect();
        let assistants: HashSet<_> = shared.iter().flat_map(Layer::settings).collect();
        let own = self.layer(rule);
        own.settings()
            .find(|setting| setting.constraint().is_some() && !assistants.contains(setting))?;
        let name = quoted(&rule.name);
        let message = format!("rule {name} parts Tekton's tasks from their affinity assistant");
        let help = format!(
            "the assistant has no {}, and a run with a volume claim needs both on one node; \
             match on `build`, `run` or `serviceAccount`",
            clipped(missed),
        );
        Some(Warning::new(rule, message, help))
    }

    fn is_for_tekton(&self, rule: &Rule) -> bool {
        let needs_its_label = |condition: &Condition| {
            matches!(condition, Condition::PodLabels(selector)
                if selector.0.iter().any(|wanted| wanted.key.starts_with("tekton.dev/") && !wanted.admits(None)))
        };
        let is_labelled = rule.matcher.conditions().iter().any(needs_its_label);
        rule.matcher.pattern(Attribute::Controller).map_or(is_labelled, |pattern| {
            let is_named =
                pattern.0.iter().any(|glob| glob.literal().is_some_and(|name| name == "tekton"));
            self.parts.knows_tekton(rule) && (is_named || is_labelled && pattern.matches("tekton"))
        })
    }
}

/// Warns if a term of the rule's affinity fits no node, by itself or with the rule's own selector.
pub(super) fn impossible_affinity(rule: &Rule) -> Option<Warning<'_>> {
    let selector: Labels = (rule.settings.iter())
        .filter_map(|setting| match setting {
            Setting::Selector(label) if !is_open(rule, setting) => Some(label.clone()),
            _ => None,
        })
        .collect();
    let help =
        rule.settings.iter().filter(|setting| !is_open(rule, setting)).find_map(|setting| {
            let terms = match setting {
                Setting::Required(required) => &required.terms[..],
                Setting::Preferred(preferred) => std::slice::from_ref(&preferred.preference),
                _ => return None,
            };
            if let Some(term) = terms.iter().find(|term| !can_hold(term, &Labels::new())) {
                let term = clipped(term);
                return Some(format!(
                    "no node has {term}; to allow either, list both in one `In`, or use two terms"
                ));
            }
            let ruled_out = !terms.iter().any(|term| can_hold(term, &selector));
            ruled_out.then(|| format!("its own `nodeSelector` rules out its {}", clipped(setting)))
        })?;
    let message = format!("rule {} has an affinity that cannot hold", quoted(&rule.name));
    Some(Warning::new(rule, message, help))
}

fn can_hold(term: &Term, selector: &Labels) -> bool {
    let named =
        term.match_expressions.iter().filter_map(|wanted| selector.get_key_value(&wanted.key));
    let named = named.map(|(key, value)| (key.clone(), value.clone())).collect();
    !NodeSet::new(named, Some(&Required::from(vec![term.clone()]))).is_empty()
}
