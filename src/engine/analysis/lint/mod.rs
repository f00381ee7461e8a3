//! Warnings about valid policies that are unlikely to do what their author meant. A warning is
//! given only where it is certain, so that `check --strict` can guard a repository.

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

/// Lints `parts` as they are layered, first to last. Returns one list for each part, in the order
/// of its lines, with the warnings about its rules and the warnings from loading it.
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

/// A rule and its wider rules, which are the rules that match every workload that it matches.
struct Reach<'a> {
    position: usize,
    rule: &'a Rule,
    /// The wider rules with their positions, in ascending order.
    wider: Vec<(usize, &'a Rule)>,
    /// Whether the policy was too large to compare this rule with every other.
    is_partial: bool,
}

impl<'a> Reach<'a> {
    /// The wider rules that are sure to apply wherever this rule does: no `except`, unset variable
    /// or audit mode takes them out.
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

    /// The wider rules that may apply together with this rule. They have the same mode, and no
    /// `except` that plainly takes out all of this rule's workloads.
    fn overlapping(&self) -> impl Iterator<Item = (usize, &'a Rule)> + Clone {
        self.wider.iter().copied().filter(|(_, wider)| {
            wider.audit == self.rule.audit
                && !wider.except.iter().any(|except| covers(except, &self.rule.matcher))
        })
    }

    /// Whether this rule gets the warning about a clash with `wider`. Of two rules that match the
    /// same workloads, only the later one does.
    fn is_told_of(&self, position: usize, wider: &Rule) -> bool {
        position < self.position || !covers(&self.rule.matcher, &wider.matcher)
    }
}

impl<'a> Linter<'a> {
    /// The rule's own values, layered over the values of its Deployment if that is known.
    fn layer(&self, rule: &'a Rule) -> Layer<'a> {
        let mut layer = Layer::written(rule);
        layer.inherit(
            Origin::Deployment,
            self.cluster.and_then(|cluster| cluster.inherited_by(rule)),
        );
        layer
    }

    /// The rule's [`layer`](Self::layer) without the values that hold variables, which could turn
    /// out to be anything.
    fn known_layer(&self, rule: &'a Rule) -> Layer<'a> {
        let mut layer = self.layer(rule);
        layer.supplies.retain(|supplied| !is_open(supplied.rule, &supplied.setting));
        layer
    }

    /// The layers of the rule in `reach` and of `others`, in the policy's order. A rule that
    /// selects another OS is left out, since the two never apply together.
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

/// Whether `setting` holds a variable, so that its value is not known until a Pod arrives.
fn is_open(rule: &Rule, setting: &Setting) -> bool {
    !rule.variables.is_empty() && has_template(setting)
}

fn os_of(settings: &[Setting]) -> Option<&str> {
    settings.iter().rev().find_map(Setting::os)
}

/// Whether two rules select different operating systems. Such rules never apply together.
fn differ(our_os: Option<&str>, their_os: Option<&str>) -> bool {
    our_os.zip(their_os).is_some_and(|(ours, theirs)| ours != theirs)
}

/// Whether `condition` is the pattern `*` on an attribute that every Pod has. No other glob matches
/// the empty string.
fn always_holds(condition: &Condition) -> bool {
    use Attribute::{Container, Image, Namespace, ServiceAccount};
    matches!(
        condition,
        Condition::Attribute(Namespace | ServiceAccount | Container | Image, pattern)
            if pattern.matches("")
    )
}
