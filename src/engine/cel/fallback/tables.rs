//! Generates the CEL that finds the matching rules. Rules that differ only in an exact value share
//! a table, which the API server compiles and reads in a fraction of the time that a test for each
//! rule would take.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::conditions::{Lookup, Tests};
use super::words::Words;
use crate::engine::cel::syntax::{all, map, string, when};
use crate::engine::policy::Rule;
use crate::engine::text::Text;

/// A table is made only for at least this many values. Fewer read better as one test each.
const MIN_VALUES: usize = 4;
/// A table that passes this size continues in another table, to stay well within the limit on an
/// expression's length.
const MAX_TABLE_BYTES: usize = 40_000;
/// The most conditions of one rule that are considered as a table's key. Considering all of them
/// would take time that grows with the square of the rule's length.
const MAX_CHOICES: usize = 8;

/// One rule, translated for the fallback.
pub struct Entry<'p> {
    pub rule: &'p Rule,
    /// The rule's position in the policy, padded with zeros so that it sorts as text.
    pub number: String,
    pub tests: Tests,
    pub words: Words,
}

/// What the rules of one table have in common: the list whose values are looked up, and the rest of
/// their tests.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Heading<'a> {
    among: &'a str,
    rest: String,
}

struct Table<'a> {
    heading: Heading<'a>,
    first: &'a Rule,
    rows: BTreeMap<&'a Text, String>,
    bytes: usize,
}

/// CEL lists that together hold the words of each rule that matches, and `''` for rules that do
/// not. Each list comes with a description for errors.
pub fn matching(entries: &[Entry]) -> Vec<(String, String)> {
    let choices: Vec<_> = entries.iter().map(Entry::choices).collect();
    let mut values = HashMap::<_, HashSet<_>>::new();
    for (heading, lookup) in choices.iter().flatten() {
        values.entry(heading).or_default().extend(&lookup.values);
    }
    let (mut lists, mut tables) = (Vec::new(), Tables::default());
    for (entry, choices) in entries.iter().zip(&choices) {
        match choices.iter().max_by_key(|(heading, _)| values[heading].len()) {
            Some((heading, lookup)) if values[heading].len() >= MIN_VALUES => {
                lookup.values.iter().for_each(|value| tables.add(heading, value, entry))
            }
            _ => lists.push((entry.alone(), format!("rule {}", entry.rule.name))),
        }
    }
    lists.extend(tables.all.into_iter().map(Table::finish));
    lists
}

impl Entry<'_> {
    /// The tables that this rule could go in, each with the rule's values for that table.
    fn choices(&self) -> Vec<(Heading<'_>, &Lookup)> {
        let Tests { needed, doubt: None } = &self.tests else { return vec![] };
        let choices = needed.iter().enumerate().filter_map(|(chosen, test)| {
            let lookup = test.lookup.as_ref()?;
            let others = needed.iter().enumerate().filter(|(place, _)| *place != chosen);
            let rest = all(others.map(|(_, test)| test.holds.clone()));
            Some((Heading { among: &lookup.among, rest }, lookup))
        });
        choices.take(MAX_CHOICES).collect()
    }

    fn numbered(&self, words: &str) -> String {
        string(&format!("{} {words}", self.number))
    }

    /// The CEL list for this rule when it is in no table.
    fn alone(&self) -> String {
        let mut words = self.numbered(self.words.when_sure());
        if let Some((doubt, _)) = &self.tests.doubt {
            words = when(doubt, self.numbered(self.words.when_in_doubt()), words);
        }
        match &*all(self.tests.needed.iter().map(|test| test.holds.clone())) {
            "true" => format!("[{words}]"),
            holds => format!("[{holds} ?\n  {words} : '']"),
        }
    }
}

#[derive(Default)]
struct Tables<'a> {
    all: Vec<Table<'a>>,
    /// How many rules have used each value under each heading. A table holds a value only once, so
    /// the second rule with that value goes in a second table.
    uses: HashMap<(&'a Heading<'a>, &'a Text), usize>,
    /// For each heading and each of those counts, the index in `all` of the table that is being
    /// filled.
    open: HashMap<(&'a Heading<'a>, usize), usize>,
}

impl<'a> Tables<'a> {
    fn add(&mut self, heading: &'a Heading, value: &'a Text, entry: &'a Entry) {
        let uses = self.uses.entry((heading, value)).or_default();
        *uses += 1;
        let place = self.open.entry((heading, *uses)).or_insert(usize::MAX);
        if self.all.get(*place).is_none_or(|table| table.bytes > MAX_TABLE_BYTES) {
            *place = self.all.len();
            let (heading, first) = (heading.clone(), entry.rule);
            self.all.push(Table { heading, first, rows: BTreeMap::new(), bytes: 0 });
        }
        let (table, words) = (&mut self.all[*place], entry.numbered(entry.words.when_sure()));
        table.bytes += value.len() + words.len();
        table.rows.insert(value, words);
    }
}

impl Table<'_> {
    fn finish(self) -> (String, String) {
        let Heading { among, rest } = self.heading;
        let (among, rows) = (when(&rest, among, "[]"), map(self.rows));
        let list = format!("{among}.map(it, {rows}[?it].orValue(''))");
        (list, format!("the table that starts with rule {}", self.first.name))
    }
}
