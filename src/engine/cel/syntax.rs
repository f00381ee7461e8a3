//! Builds small CEL expressions. A user's text gets into an expression only through [`string`].

use std::fmt::{Display, Write};

use crate::engine::kubernetes::{Operator, Requirement, Selector};
use crate::engine::pattern::{Glob, Pattern};
use crate::engine::text::joined;

/// `text` as a CEL string literal, with everything but printable ASCII escaped.
pub fn string(text: &str) -> String {
    let mut literal = String::from("'");
    for character in text.chars() {
        match character {
            '\'' | '\\' => literal.extend(['\\', character]),
            ' '..='~' => literal.push(character),
            _ => _ = write!(literal, "\\U{:08x}", u32::from(character)),
        }
    }
    literal + "'"
}

pub fn strings(texts: impl IntoIterator<Item: AsRef<str>>) -> String {
    list(texts.into_iter().map(|text| string(text.as_ref())))
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", items.into_iter().collect::<Vec<_>>().join(", "))
}

/// A CEL map, with one entry to a line. The keys of `entries` are text, and the values are
/// expressions.
pub fn map(entries: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> String {
    let lines =
        entries.into_iter().map(|(key, value)| format!("\n  {}: {value}", string(key.as_ref())));
    format!("{{{}\n}}", lines.collect::<Vec<_>>().join(","))
}

/// CEL for whether all of `tests` hold. Each test must bind at least as tightly as `&&`, and the
/// result does too.
pub fn all(tests: impl IntoIterator<Item = String>) -> String {
    let tests: Vec<_> = tests.into_iter().filter(|test| test != "true").collect();
    if tests.is_empty() { "true".into() } else { tests.join(" && ") }
}

pub fn any(tests: impl IntoIterator<Item = String>) -> String {
    match &tests.into_iter().collect::<Vec<_>>()[..] {
        [] => "false".into(),
        [only] => only.clone(),
        tests => format!("({})", tests.join(" || ")),
    }
}

/// CEL that gives `then` if `test` holds, and `otherwise` if it does not.
pub fn when(test: &str, then: impl Display, otherwise: impl Display) -> String {
    if test == "true" { then.to_string() } else { format!("({test} ? {then} : {otherwise})") }
}

/// CEL for whether the string expression `text` matches the pattern.
pub fn matches(text: &str, Pattern(globs): &Pattern) -> String {
    let literals: Vec<_> = globs.iter().filter_map(Glob::literal).collect();
    let wild: Vec<_> = globs.iter().filter(|glob| glob.literal().is_none()).map(regex).collect();
    let by_name = match &literals[..] {
        [] => None,
        [only] => Some(format!("{text} == {}", string(only))),
        _ => Some(format!("{text} in {}", strings(&literals))),
    };
    let by_regex = (!wild.is_empty()).then(|| string(&format!("(?s)^({})$", joined(&wild, "|"))));
    any(by_name.into_iter().chain(by_regex.map(|regex| format!("{text}.matches({regex})"))))
}

fn regex(glob: &Glob) -> String {
    let mut regex = String::new();
    for character in glob.to_string().chars() {
        match character {
            '*' => regex.push_str(".*"),
            '?' => regex.push('.'),
            '\\' | '.' | '+' | '(' | ')' | '|' | '[' | ']' | '{' | '}' | '^' | '$' => {
                regex.extend(['\\', character])
            }
            _ => regex.push(character),
        }
    }
    regex
}

/// CEL for whether the map expression `labels` meets `selector`.
pub fn selects(labels: &str, selector: &Selector) -> String {
    all(selector.0.iter().map(|Requirement { key, operator, values, .. }| {
        let key = string(key);
        let (has, value) = (format!("{key} in {labels}"), format!("{labels}[{key}]"));
        let is_listed = format!("{has} && {value} in {}", strings(values.iter()));
        let compared = |sign| {
            let bound: i64 = values.first().and_then(|text| text.parse().ok()).unwrap_or_default();
            format!("{has} && {value}.matches('^[0-9]+$') && double({value}) <= 9223372036854775807.0 && int({value}) {sign} {bound}")
        };
        match operator {
            Operator::In => is_listed,
            Operator::NotIn => format!("!({is_listed})"),
            Operator::Exists => has,
            Operator::DoesNotExist => format!("!({has})"),
            Operator::Gt => compared('>'),
            Operator::Lt => compared('<'),
            Operator::Other(_) => "true".into(),
        }
    }))
}

/// A CEL list that holds the value under `key` in the map `entries`, or is empty. CEL's own way to
/// write that, `[?value]`, makes the API server panic.
pub fn entry(entries: &str, key: &str) -> String {
    let key = string(key);
    format!("({key} in {entries} ? [{entries}[{key}]] : [])")
}

/// CEL for the strings in the list `values` that are not empty.
pub fn filled(values: &str) -> String {
    format!("{values}.map(it, it != '', string(it))")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_in_a_string_and_in_a_pattern() {
        assert_eq!(string("a'\\\n\"é"), r#"'a\'\\\U0000000a"\U000000e9'"#);
        let pattern = Pattern([Glob::new("a.b"), Glob::new("(x')+*")].into());
        assert_eq!(matches("v", &pattern), r"(v == 'a.b' || v.matches('(?s)^(\\(x\'\\)\\+.*)$'))");
    }
}
