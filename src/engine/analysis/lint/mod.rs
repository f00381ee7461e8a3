//! Warnings about valid policies that are unlikely to do what their author meant. Each is given only
//! where it is certain, so that `check --strict` can guard a repository.

mod classes;
mod cluster;
mod coverage;
mod namespaces;
mod pairs;
mod parts;
mod reservations;
mod single;

pub use classes::classes_of;
pub use cluster::Inventory;
pub use coverage::is_past_limits;
pub use parts::Part;

use crate::engine::fields::Setting;
use crate::engine::placement::{Layer, Origin};
use crate::engine::policy::variable::has_template;
use crate::engine::policy::{Attribute, Condition, Rule};
use crate::engine::yaml::Diagnostic;
use coverage::{Coverage, covers};
use parts::{Parts, Warning};

/// Judges `parts` as they are layered, first to last. Each gets the warnings about its rules, with
/// those from loading it, in the order of its lines.
pub fn warnings(parts: &[Part], cluster: Option<&Inventory>) -> Vec<Vec<Diagnostic>> {
    let parts = &Parts::new(parts);
    let coverage = Coverage::new(parts);
    let mut linter = Linter { parts, cluster, overridden: vec![false; parts.rules.len()] };
    let last_to_spare = linter.last_to_spare_from_windows();
    let mut warnings = Vec::new();
    for position in 0..parts.rules.len() {
        let reach = coverage.reach(position);
        let overridden = linter.always_overridden(&reach);
        linter.overridden[position] = overridden.is_some();
        let impossible = single::impossible_affinity(reach.rule);
        let class = linter.missing_class(reach.rule).or_else(|| linter.against_class(&reach));
        let unfit =
            (impossible.is_none() && class.is_none()).then(|| linter.no_node(&reach)).flatten();
        let found = [
            overridden.or_else(|| linter.contradiction(&reach)),
            impossible,
            class,
            Linter::windows_for_all(&reach, last_to_spare),
            linter.parted_from_assistant(&reach),
            linter.missing_deployment(reach.rule),
            linter.uninherited_affinity(reach.rule),
            unfit,
        ];
        warnings.extend(found.into_iter().flatten().chain(linter.lapsed_denials(&reach)));
    }
    let reserving = parts.reservations();
    parts.hand_out(warnings, |loaded| {
        let of_reservations = reservations::about(loaded, &reserving, &parts.rules, cluster);
        [loaded.warnings.clone(), of_reservations].concat()
    })
}

struct Linter<'a> {
    parts: &'a Parts<'a>,
    cluster: Option<&'a Inventory>,
    /// For each rule seen so far, whether it is always overridden. Such a rule contradicts no other.
    overridden: Vec<bool>,
}

/// A rule, and the others whose `match` holds wherever its own does.
struct Reach<'a> {
    position: usize,
    rule: &'a Rule,
    /// With their positions, ascending.
    wider: Vec<(usize, &'a Rule)>,
    /// Whether some rules were too large to compare with it.
    is_partial: bool,
}

impl<'a> Reach<'a> {
    /// The wider rules that no `except`, unset variable or audit mode takes out again.
    fn companions(&self) -> impl Iterator<Item = (usize, &'a Rule)> + Clone {
        self.wider.iter().copied().filter(|(_, wider)| {
            wider.except.iter().all(|theirs| self.rule.except.iter().any(|ours| ours == theirs))
                && wider.variables.iter().all(|variable| self.rule.variables.contains(variable))
                && (!wider.audit || self.rule.audit)
        })
    }

    fn later_companions(&self) -> impl Iterator<Item = &'a Rule> + Clone {
        self.companions().filter(|(position, _)| *position > self.position).map(|(_, rule)| rule)
    }

    /// The wider rules in its own mode whose `except` does not plainly take out all that it matches.
    fn overlapping(&self) -> impl Iterator<Item = (usize, &'a Rule)> + Clone {
        self.wider.iter().copied().filter(|(_, wider)| {
            wider.audit == self.rule.audit
                && !wider.except.iter().any(|except| covers(except, &self.rule.matcher))
        })
    }

    /// Of two rules with the same reach, only the later one is told what stands between them.
    fn is_told_of(&self, position: usize, wider: &Rule) -> bool {
        position < self.position || !covers(&self.rule.matcher, &wider.matcher)
    }
}

impl<'a> Linter<'a> {
    /// The rule's own values, over those of its Deployment if that is known.
    fn layer(&self, rule: &'a Rule) -> Layer<'a> {
        let mut layer = Layer::written(rule);
        layer.inherit(Origin::Deployment, self.cluster.and_then(|cluster| cluster.inherited_by(rule)));
        layer
    }

    /// The same without the values that hold variables, which could turn out to be anything.
    fn known_layer(&self, rule: &'a Rule) -> Layer<'a> {
        let mut layer = self.layer(rule);
        layer.supplies.retain(|supplied| !is_open(supplied.rule, &supplied.setting));
        layer
    }

    /// The rule among those of `others` that can apply together with it, in order.
    fn layers(
        &self,
        reach: &Reach<'a>,
        others: impl Iterator<Item = (usize, &'a Rule)>,
    ) -> Vec<Layer<'a>> {
        let own = self.layer(reach.rule);
        let mut rules: Vec<_> = others.chain([(reach.position, reach.rule)]).collect();
        rules.sort_by_key(|(position, _)| *position);
        let layers = rules.into_iter().map(|(_, rule)| self.layer(rule));
        let os = own.os();
        layers.filter(|layer| !differ(os, layer.os())).collect()
    }
}

/// Whether a variable stands in it.
fn is_open(rule: &Rule, setting: &Setting) -> bool {
    !rule.variables.is_empty() && has_template(setting)
}

fn os_of(settings: &[Setting]) -> Option<&str> {
    settings.iter().rev().find_map(Setting::os)
}

/// Two rules that select different systems never apply together.
fn differ(our_os: Option<&str>, their_os: Option<&str>) -> bool {
    our_os.zip(their_os).is_some_and(|(ours, theirs)| ours != theirs)
}

/// Whether it is `*`, on an attribute that every Pod has. No other glob matches the empty string.
fn always_holds(condition: &Condition) -> bool {
    use Attribute::{Container, Image, Namespace, ServiceAccount};
    matches!(
        condition,
        Condition::Attribute(Namespace | ServiceAccount | Container | Image, pattern)
            if pattern.matches("")
    )
}
