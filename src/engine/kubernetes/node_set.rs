//! The set of all possible nodes that a selector and a required affinity admit.
//!
//! An affinity's terms are ORed and the requirements within a term are ANDed, so ANDing two
//! affinities takes their cross product.

use std::collections::HashSet;

use super::demands::Demands;
use super::storage::MAX_STORED_BYTES;
use super::{Labels, Required, Requirement, Term, current_name, with_current_names};
use crate::engine::json;
use crate::engine::text::Text;

/// The most terms that a merged affinity may have. The cross product grows fast, and the scheduler
/// reads every term for every node.
pub const MAX_TERMS: usize = 256;

pub struct NodeSet {
    selector: Labels,
    /// One clause for each term of the affinity. Without an affinity, one clause that asks for
    /// nothing.
    clauses: Vec<Clause>,
}

/// How much a set's affinity would grow if another affinity were ANDed with it.
pub struct Growth {
    pub terms_after: usize,
    /// The bytes of JSON that would be added. This may be a little too high.
    pub bytes: usize,
}

/// A term, with indexes that make it cheap to compare and to extend.
#[derive(Clone, Default)]
struct Clause {
    term: Term,
    expressions: HashSet<Requirement>,
    fields: HashSet<Requirement>,
    demands: Demands,
    bytes: usize,
    /// Whether no node matches the term, because it is empty, or contradicts itself or the
    /// selector.
    is_dead: bool,
}

impl NodeSet {
    pub fn new(selector: Labels, required: Option<&Required>) -> Self {
        let selector = with_current_names(selector);
        let clauses = match required {
            Some(required) => {
                required.terms.iter().map(|term| Clause::of(term, &selector)).collect()
            }
            None => vec![Clause::default()],
        };
        Self { selector, clauses }
    }

    pub fn all() -> Self {
        Self::new(Labels::new(), None)
    }

    pub fn with_label(key: &Text, value: &Text) -> Self {
        Self::new(Labels::from([(key.clone(), value.clone())]), None)
    }

    pub fn matching(required: &Required) -> Self {
        Self::new(Labels::new(), Some(required))
    }

    pub fn is_empty(&self) -> bool {
        self.clauses.iter().all(|clause| clause.is_dead)
    }

    /// Whether narrowing this set by `other` would leave no node. If this set is empty already,
    /// `other` is not to blame for that, so this set's terms are then taken as if they could hold.
    pub fn is_emptied_by(&self, other: &Self) -> bool {
        let differs = |(key, value)| self.selector.get(key).is_some_and(|ours| ours != value);
        let suits = |ours: &Clause| {
            let mut theirs = other.clauses.iter().filter(|theirs| !theirs.is_dead);
            other.selector.iter().all(|(key, value)| ours.demands.admit(key, value))
                && theirs.any(|theirs| theirs.demands.agree_with(&ours.demands, &self.selector))
        };
        let is_empty = self.is_empty();
        other.selector.iter().any(differs)
            || !self.clauses.iter().filter(|ours| is_empty || !ours.is_dead).any(suits)
    }

    /// How much [`narrow`](Self::narrow) would grow the affinity. `None` if the affinity would stay
    /// as it is.
    pub fn growth(&self, other: &Self) -> Option<Growth> {
        let their_bytes: usize = other.clauses.iter().map(|clause| clause.bytes).sum();
        let extra_terms = other.clauses.len().saturating_sub(1);
        let mut growing = self.clauses.iter().filter(|clause| !clause.satisfies(other)).peekable();
        growing.peek()?;
        let mut growth = Growth { terms_after: self.clauses.len(), bytes: 0 };
        for clause in growing {
            growth.terms_after += extra_terms;
            growth.bytes += their_bytes + extra_terms * clause.bytes;
            if growth.terms_after > MAX_TERMS {
                break;
            }
        }
        Some(growth)
    }

    /// Keeps the nodes that are in `other` too. Ask for the [`growth`](Self::growth) first.
    pub fn narrow(&mut self, other: &Self) {
        for (key, value) in &other.selector {
            for clause in &mut self.clauses {
                clause.is_dead |= !clause.demands.admit(key, value);
            }
            self.selector.insert(key.clone(), value.clone());
        }
        for clause in std::mem::take(&mut self.clauses) {
            // A term that satisfies `other` already is left alone, so that a second pass does not
            // grow it.
            if clause.satisfies(other) {
                self.clauses.push(clause);
                continue;
            }
            let copies = std::iter::repeat_n(clause, other.clauses.len());
            for (mut copy, theirs) in copies.zip(&other.clauses) {
                copy.extend(&theirs.term, &self.selector);
                self.clauses.push(copy);
            }
        }
    }

    pub fn into_terms(self) -> Vec<Term> {
        self.clauses.into_iter().map(|clause| clause.term).collect()
    }
}

impl Growth {
    /// Whether a Pod could hold the grown affinity, if it has grown by `grown_before` bytes
    /// already.
    pub fn is_bearable(&self, grown_before: usize) -> bool {
        self.terms_after <= MAX_TERMS && grown_before + self.bytes <= MAX_STORED_BYTES
    }
}

impl Clause {
    fn of(term: &Term, selector: &Labels) -> Self {
        let mut clause = Self { is_dead: term.is_empty(), ..Self::default() };
        clause.extend(term, selector);
        // `extend` drops repeated requirements, but a workload's own term must stay as it is.
        Self { term: term.clone(), ..clause }
    }

    fn extend(&mut self, with: &Term, selector: &Labels) {
        for requirement in &with.match_expressions {
            if self.expressions.insert(requirement.clone()) {
                let key = current_name(&requirement.key);
                let is_possible = self.demands.add(requirement)
                    && selector.get(key).is_none_or(|value| self.demands.admit(key, value));
                self.is_dead |= !is_possible;
                self.term.match_expressions.push(requirement.clone());
            }
        }
        let fields = with.match_fields.iter().filter(|field| self.fields.insert((*field).clone()));
        self.term.match_fields.extend(fields.cloned());
        if self.term.unknown.is_empty() {
            self.term.unknown.clone_from(&with.unknown);
        }
        self.bytes += json::size(with) + 1;
    }

    /// Whether narrowing by `other` leaves this clause as it is. That is so if the clause has all
    /// that one of `other`'s terms asks for, or if it is empty and must stay empty.
    fn satisfies(&self, other: &NodeSet) -> bool {
        (self.is_dead && self.term.is_empty())
            || other.clauses.iter().any(|theirs| {
                theirs.expressions.is_subset(&self.expressions)
                    && (theirs.term.unknown.is_empty() || theirs.term.unknown == self.term.unknown)
                    && theirs.fields.is_subset(&self.fields)
            })
    }
}
