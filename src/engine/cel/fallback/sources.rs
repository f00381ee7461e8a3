//! Translates the sources of a shard, a build or a run into CEL. The result must read the same
//! values as `policy/identity.rs` does.

use std::collections::HashMap;

use crate::engine::cel::program::Program;
use crate::engine::cel::syntax::{entry, filled, matches, string};
use crate::engine::pattern::Pattern;
use crate::engine::policy::ValueSource;
use crate::engine::text::Text;

#[derive(Default)]
pub struct Sources {
    /// For each flag, the number in the names of its CEL variables.
    flags: HashMap<Text, usize>,
}

impl Sources {
    /// A CEL list of the values from the first of `sources` that has any.
    pub fn read(&mut self, program: &mut Program, sources: &[ValueSource]) -> String {
        match &sources.iter().map(|source| self.read_one(program, source)).collect::<Vec<_>>()[..] {
            [only] => only.clone(),
            all => first_filled(&format!("[\n  {}\n]", all.join(",\n  "))),
        }
    }

    fn read_one(&mut self, program: &mut Program, source: &ValueSource) -> String {
        // Each container has a list of candidates, and each candidate has a list of values.
        let in_containers = |containers: &str, candidates: &str| {
            first_filled(&format!("{containers}.map(container, {})", last_filled(candidates)))
        };
        match source {
            ValueSource::Label(key) => filled(&entry("variables.labels", key)),
            ValueSource::Annotation(key) => filled(&entry("variables.annotations", key)),
            ValueSource::Env(name) => {
                let definitions = format!(
                    "container.?env.orValue([]).map(it, it.name == {}, [it.?value.orValue('')])",
                    string(name)
                );
                let last = filled(&last_filled(&definitions));
                first_filled(&format!("variables.containers.map(container, {last})"))
            }
            ValueSource::Flag { flag, key: None } => {
                let candidates = format!("container.map(text, {})", filled("[text]"));
                in_containers(&self.define_flag(program, flag).1, &candidates)
            }
            ValueSource::Flag { flag, key: Some(key) } => {
                let (number, texts) = self.define_flag(program, flag);
                let selectors = program.define(&format!("selectors{number}"), selectors(&texts));
                let candidates = format!(
                    "container.map(selector,\n    \
                     selector.map(it, {}, it[1]).join(' ').split(' ').filter(it, it != ''))",
                    matches("it[0]", &Pattern([key.clone()].into()))
                );
                in_containers(&selectors, &candidates)
            }
        }
    }

    /// Defines a CEL variable that lists, for each container, the `v` of each `--flag=v` and
    /// `--flag v`. Returns the flag's number and the reference to that variable.
    fn define_flag(&mut self, program: &mut Program, flag: &Text) -> (usize, String) {
        let next = self.flags.len();
        let number = *self.flags.entry(flag.clone()).or_insert(next);
        let (joined, flag) = (string(&format!("{flag}=")), string(flag));
        let values = format!(
            "variables.commandLines.map(words, words.transformList(place, word,\n  \
             word.startsWith({joined}) || word == {flag} && !words[?place + 1].orValue('--').startsWith('--'),\n  \
             word == {flag} ? words[place + 1] : word.substring(size({joined}))))"
        );
        (number, program.define(&format!("flag{number}"), values))
    }
}

/// CEL that parses each of a flag's values in `texts` as a label selector, as
/// `Selector::readable_parts` does. It keeps only the requirements with `=`, `==` or `in`.
fn selectors(texts: &str) -> String {
    const CLAUSE: &str = r"([^,(]|\([^)]*\)?)+";
    const TOKEN: &str = r"==?|[(),]|[^\pZ\t-\r\x85=(),]+";
    const NAME: &str = r"[[:alnum:]]([-\w.]{0,61}[[:alnum:]])?";
    const DNS_PART: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
    let valid = format!(
        r"^({DNS_PART}([.]{DNS_PART})*/)?{NAME} (==? {NAME}|in \(( {NAME})?( ,( {NAME})?)* \))$"
    );
    format!(
        "// Each of those as a label selector: pairs of a key and the values that it wants.\n\
         {texts}.map(texts, texts.map(text,\n  \
         text.findAll({}).map(clause, clause.findAll({})).map(tokens,\n    \
         tokens.join(' ').matches({}) &&\n      tokens[0].indexOf('/') <= 253,\n    \
         [tokens[0], tokens.transformList(place, token, place > 1 && !(token in ['(', ',', ')']), token).join(' ')])))",
        string(CLAUSE),
        string(TOKEN),
        string(&valid),
    )
}

/// CEL for the first list in `lists` that is not empty.
fn first_filled(lists: &str) -> String {
    format!("{lists}.filter(values, size(values) > 0)[?0].orValue([])")
}

/// CEL for the last list in `lists` that is not empty.
fn last_filled(lists: &str) -> String {
    format!(
        "[{lists}.filter(values, size(values) > 0)].map(all, all[?size(all) - 1].orValue([]))[0]"
    )
}
