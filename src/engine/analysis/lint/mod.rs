//! Warnings about a valid policy that is unlikely to do what its author meant. Each is given only
//! where it is certain, so that `check --strict` can guard a repository.

mod cluster;
mod coverage;
mod pairs;

pub use cluster::Inventory;

use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Labels, NodeSet, Required};
use crate::engine::placement::{Layer, Origin};
use crate::engine::policy::{Attribute, Condition, Loaded, Rule};
use crate::engine::text::quoted;
use crate::engine::yaml::Diagnostic;
use coverage::Coverage;

/// The document's warnings, those from loading it included, in the order of its lines.
pub fn warnings(loaded: &Loaded, cluster: Option<&Inventory>) -> Vec<Diagnostic> {
    let rules = &loaded.document.rules[..];
    let coverage = Coverage::new(rules);
    let mut linter = Linter { loaded, cluster, overridden: vec![false; rules.len()] };
    let mut warnings = loaded.warnings.clone();
    for (position, rule) in rules.iter().enumerate() {
        let reach = Reach { position, rule, wider: coverage.wider_than(position) };
        let overridden = linter.always_overridden(&reach);
        linter.overridden[position] = overridden.is_some();
        let impossible = linter.impossible_affinity(rule);
        let unfit = impossible.is_none().then(|| linter.no_node(&reach)).flatten();
        let found = [
            overridden.or_else(|| linter.contradiction(&reach)),
            impossible,
            linter.windows_for_all(&reach),
            linter.missing_deployment(rule),
            unfit,
        ];
        warnings.extend(found.into_iter().flatten());
    }
    warnings.sort_by_key(Diagnostic::span);
    warnings
}

struct Linter<'a> {
    loaded: &'a Loaded,
    cluster: Option<&'a Inventory>,
    /// For each rule seen so far, whether it is always overridden. Such a rule gets no other warning.
    overridden: Vec<bool>,
}

/// A rule, and the others whose `match` holds wherever its own does.
struct Reach<'a> {
    position: usize,
    rule: &'a Rule,
    /// With their positions, ascending.
    wider: Vec<(usize, &'a Rule)>,
}

impl<'a> Reach<'a> {
    /// The wider rules that neither an `except` nor audit mode takes out again.
    fn companions(&self) -> impl Iterator<Item = (usize, &'a Rule)> + Clone {
        self.wider.iter().copied().filter(|(_, wider)| {
            (wider.except.is_empty() || wider.except == self.rule.except)
                && (!wider.audit || self.rule.audit)
        })
    }

    fn later_companions(&self) -> impl Iterator<Item = &'a Rule> + Clone {
        self.companions().filter(|(position, _)| *position > self.position).map(|(_, rule)| rule)
    }
}

impl Linter<'_> {
    fn warning(&self, rule: &Rule, message: String, help: impl Into<String>) -> Diagnostic {
        Diagnostic::warning(&self.loaded.source, rule.span, message).with_help(help)
    }

    /// How a message about one rule names another.
    fn mention(&self, rule: &Rule) -> String {
        let line = self.loaded.source.excerpt(rule.span).line_number;
        format!("rule {} (line {line})", quoted(&rule.name))
    }

    /// The rule's own values, over those of its Deployment if that is known.
    fn layer<'r>(&self, rule: &'r Rule) -> Layer<'r> {
        let mut layer = Layer::written(rule);
        layer.inherit(Origin::Deployment, self.cluster.and_then(|it| it.inherited_by(rule)));
        layer
    }

    fn impossible_affinity(&self, rule: &Rule) -> Option<Diagnostic> {
        let selector: Labels = (rule.settings.iter())
            .filter_map(|setting| match setting {
                Setting::Selector(label) => Some(label.clone()),
                _ => None,
            })
            .collect();
        let possible = |terms: &[_], selector: &Labels| {
            !NodeSet::new(selector.clone(), Some(&Required::from(terms.to_vec()))).is_empty()
        };
        let help = rule.settings.iter().find_map(|setting| {
            let terms = match setting {
                Setting::Required(required) => &required.terms[..],
                Setting::Preferred(preferred) => std::slice::from_ref(&preferred.preference),
                _ => return None,
            };
            if let Some(term) =
                terms.iter().find(|term| !possible(std::slice::from_ref(term), &Labels::new()))
            {
                return Some(format!(
                    "no node has {term}; to allow either, list both in one `In`, or use two terms"
                ));
            }
            let ruled_out = !possible(terms, &selector);
            ruled_out.then(|| format!("its own `nodeSelector` rules out its {setting}"))
        })?;
        let message = format!("rule {} has an affinity that cannot hold", quoted(&rule.name));
        Some(self.warning(rule, message, help))
    }

    /// Most Pods declare no OS, and take that of the last rule to select one.
    fn windows_for_all(&self, reach: &Reach) -> Option<Diagnostic> {
        let rule = reach.rule;
        let catches_all = os_of(&rule.settings).is_some_and(|os| os == "windows")
            && rule.matcher.conditions().iter().all(always_holds)
            && rule.except.iter().all(|except| except.pattern(Attribute::Os).is_some())
            && reach.later_companions().all(|later| os_of(&later.settings).is_none())
            && !self.spares_some(reach);
        catches_all.then(|| {
            let name = quoted(&rule.name);
            let message = format!("rule {name} sends every Pod that declares no OS to Windows");
            self.warning(rule, message, "add `match: {os: windows}`, or another `match`")
        })
    }

    /// Whether some Pods that declare no OS are skipped, or get another OS from a later rule.
    fn spares_some(&self, reach: &Reach) -> bool {
        let ours = Layer::written(reach.rule);
        self.loaded.document.rules.iter().enumerate().any(|(position, other)| {
            let redirects = position > reach.position && differ_in_os(&ours, &self.layer(other));
            (other.skip || redirects)
                && (!other.audit || reach.rule.audit)
                && other.matcher.pattern(Attribute::Os).is_none()
        })
    }
}

fn os_of(settings: &[Setting]) -> Option<&str> {
    settings.iter().rev().find_map(Setting::os)
}

/// Whether the two select different systems, so that they never apply together.
fn differ_in_os(ours: &Layer, theirs: &Layer) -> bool {
    ours.os().zip(theirs.os()).is_some_and(|(ours, theirs)| ours != theirs)
}

/// Whether it is `*`, on an attribute that every Pod has. No other glob matches the empty string.
fn always_holds(condition: &Condition) -> bool {
    use Attribute::{Container, Image, Namespace, ServiceAccount};
    matches!(
        condition,
        Condition::Attribute(Namespace | ServiceAccount | Container | Image, it) if it.matches("")
    )
}
