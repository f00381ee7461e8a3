//! Finds each rule's wider rules: the rules that match every workload that it matches. This
//! compares pairs of rules. In a very large policy a pair may be missed, but a false pair is never
//! reported.

use std::ops::Range;

use super::{Part, Parts, Reach, always_holds};
use crate::engine::kubernetes::image::DOCKER_HUB;
use crate::engine::kubernetes::{Operator, Requirement};
use crate::engine::pattern::Glob;
use crate::engine::policy::{Condition, Match, Rule};

/// Every pair of rules is compared while all the rules have at most this much text, which is over a
/// thousand ordinary rules. The work grows with the square of the text. So in a policy ten times as
/// large, each rule is compared only with its neighbours within a tenth of this many bytes.
const FULLY_COMPARED_BYTES: usize = 96 << 10;

/// The most wider rules that are kept on either side of a rule. The limit is needed because the
/// lints layer all of them for each rule.
const MAX_WIDER: usize = 32;

/// Whether `parts` are past either limit above, so that the lints may leave out some warnings.
pub fn is_past_limits(parts: &[Part]) -> bool {
    let parts = Parts::new(parts);
    let (coverage, count) = (Coverage::new(&parts), parts.rules.len());
    (0..count).any(|position| {
        let has_too_many = |side| coverage.wider_among(side, position).nth(MAX_WIDER).is_some();
        coverage.neighbours(position).len() < count
            || has_too_many(0..position)
            || has_too_many(position + 1..count)
    })
}

/// Finds the wider rules of each rule in `parts`.
pub struct Coverage<'a> {
    parts: &'a Parts<'a>,
    /// For each position, the bytes of text in the rules before that position. The total comes
    /// last.
    offsets: Vec<usize>,
    /// A rule is compared with the rules within this many bytes of text on either side.
    radius: usize,
}

impl<'a> Coverage<'a> {
    pub(super) fn new(parts: &'a Parts<'a>) -> Self {
        let (mut offsets, mut total) = (vec![0], 0);
        for rule in &parts.rules {
            total += text_bytes(rule);
            offsets.push(total);
        }
        Self { parts, offsets, radius: FULLY_COMPARED_BYTES.saturating_pow(2) / total.max(1) }
    }

    /// The rule at `position`, with the other rules whose `match` covers its own.
    pub(super) fn reach(&self, position: usize) -> Reach<'a> {
        let (rules, compared) = (&self.parts.rules, self.neighbours(position));
        let earlier = self.wider_among(compared.start..position, position);
        let mut wider: Vec<_> = earlier.rev().take(MAX_WIDER).collect();
        wider.reverse();
        wider.extend(self.wider_among(position + 1..compared.end, position).take(MAX_WIDER));
        Reach { position, rule: rules[position], wider, is_partial: compared.len() < rules.len() }
    }

    /// The positions of the rules that are near enough to be compared with the rule at `position`.
    fn neighbours(&self, position: usize) -> Range<usize> {
        let offsets = &self.offsets;
        let first = offsets.partition_point(|start| start + self.radius < offsets[position]);
        first..offsets.partition_point(|end| *end <= offsets[position + 1] + self.radius) - 1
    }

    /// The rules at `positions` whose `match` covers that of the rule at `narrow`.
    fn wider_among(
        &self,
        positions: Range<usize>,
        narrow: usize,
    ) -> impl DoubleEndedIterator<Item = (usize, &'a Rule)> {
        let narrow = self.parts.rules[narrow];
        positions.map(|position| (position, self.parts.rules[position])).filter(move |(_, wide)| {
            covers(&wide.matcher, &narrow.matcher) && self.reads_alike(wide, narrow)
        })
    }

    /// Whether the conditions of `wide` would mean the same in the document of `narrow`.
    fn reads_alike(&self, wide: &Rule, narrow: &Rule) -> bool {
        let is_identity = |condition: &Condition| matches!(condition, Condition::Attribute(attribute, _) if attribute.is_identity());
        !wide.conditions().any(is_identity)
            || self.parts.vocabulary(wide) == self.parts.vocabulary(narrow)
    }
}

/// The length of a rule's name, conditions and values as text, which measures the work to compare it.
fn text_bytes(rule: &Rule) -> usize {
    let conditions = rule.conditions().map(ToString::to_string);
    let texts = conditions.chain(rule.settings.iter().map(ToString::to_string));
    rule.name.len() + texts.map(|text| text.len()).sum::<usize>()
}

/// Whether `wide` is sure to hold where `narrow` does.
pub fn covers(wide: &Match, narrow: &Match) -> bool {
    wide.conditions().iter().all(|wide| {
        always_holds(wide)
            || narrow.conditions().iter().any(|narrow| condition_covers(wide, narrow))
    })
}

fn condition_covers(wide: &Condition, narrow: &Condition) -> bool {
    use Condition::{Attribute, NamespaceLabels, NodeSelector, PodLabels};
    match (wide, narrow) {
        (Attribute(attribute, wide), Attribute(same, narrow)) => {
            let is_covered = |narrow: &Glob| wide.0.iter().any(|wide| glob_covers(wide, narrow));
            attribute == same && narrow.0.iter().all(is_covered)
        }
        (PodLabels(wide), PodLabels(narrow))
        | (NamespaceLabels(wide), NamespaceLabels(narrow))
        | (NodeSelector(wide), NodeSelector(narrow)) => {
            wide.0.iter().all(|wide| narrow.0.iter().any(|narrow| requirement_covers(wide, narrow)))
        }
        _ => wide == narrow,
    }
}

fn glob_covers(wide: &Glob, narrow: &Glob) -> bool {
    // A glob that names Docker Hub also matches short image names, which other globs do not.
    if narrow.starts_with(DOCKER_HUB) && !wide.starts_with(DOCKER_HUB) {
        return false;
    }
    match narrow.literal() {
        Some(literal) => wide.matches(literal),
        None if wide == narrow => true,
        // The wide glob is tried on the narrow glob's text. That is sound if it has no `?`, since
        // then only its `*` can match a wildcard in that text.
        None => wide.matches(&narrow.to_string()) && !wide.to_string().contains('?'),
    }
}

fn requirement_covers(wide: &Requirement, narrow: &Requirement) -> bool {
    let admits_each = || narrow.values.iter().all(|value| wide.admits(Some(value)));
    wide == narrow || (wide.key == narrow.key && narrow.operator == Operator::In && admits_each())
}
