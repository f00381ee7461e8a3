//! Strings, and how users' strings are shown in messages.

use std::collections::HashSet;
use std::fmt::{self, Display};

/// The string type for keys, values and names. Most of them fit inline, and a clone never
/// allocates.
pub type Text = smol_str::SmolStr;

/// Shows a user's text in backticks, on one line, and cut short enough to read.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 100;
    let mut shown = String::from("`");
    for character in text.chars().take(LONGEST) {
        match character {
            '"' | '\'' | '\\' => shown.push(character),
            _ => shown.extend(character.escape_debug()),
        }
    }
    if text.chars().nth(LONGEST).is_some() {
        shown.push('…');
    }
    shown + "`"
}

/// Escapes the control characters in `text`, so that a terminal cannot act on what a user wrote.
pub fn printable(text: impl Display) -> String {
    let escaped = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.into() };
    text.to_string().chars().map(escaped).collect()
}

/// The first 500 bytes of `text`. A workload's value can be megabytes long, so the rest is never
/// formatted.
pub fn clipped(text: impl Display) -> String {
    const LONGEST: usize = 500;
    struct Start(String);
    impl fmt::Write for Start {
        fn write_str(&mut self, more: &str) -> fmt::Result {
            let fitting = more.floor_char_boundary(LONGEST - self.0.len());
            self.0.push_str(&more[..fitting]);
            if fitting < more.len() { Err(fmt::Error) } else { Ok(()) }
        }
    }
    let mut start = Start(String::new());
    if fmt::write(&mut start, format_args!("{text}")).is_err() {
        start.0.push('…');
    }
    start.0
}

/// Suggests the candidate that `typed` most resembles, or else lists them all.
pub fn suggestion<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let mut seen = HashSet::new();
    let distinct: Vec<_> = candidates.into_iter().filter(|name| seen.insert(*name)).collect();
    let typed = typed.to_lowercase();
    let closest = distinct
        .iter()
        .map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match closest {
        Some((_, name)) => format!("did you mean {}?", quoted(name)),
        None => format!("use one of: {}", joined(&distinct, ", ")),
    }
}

/// `count` with `noun` in the singular or the plural, as in "1 rule" and "2 rules".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Displays `items` with `separator` between them.
pub fn joined<I>(items: I, separator: &str) -> impl Display
where
    I: IntoIterator<Item: Display> + Clone,
{
    fmt::from_fn(move |f| {
        for (position, item) in items.clone().into_iter().enumerate() {
            if position > 0 {
                f.write_str(separator)?;
            }
            item.fmt(f)?;
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_text_stays_on_one_short_line() {
        assert_eq!(quoted("a\n\u{1b}[2J \"é\""), "`a\\n\\u{1b}[2J \"é\"`");
        assert_eq!(quoted(&"x".repeat(500)).chars().count(), 103);
    }

    #[test]
    fn a_near_miss_is_named_and_a_far_one_gets_the_list() {
        let fields = ["key", "effect", "key"];
        assert_eq!(suggestion("efect", fields), "did you mean `effect`?");
        assert_eq!(suggestion("colour", fields), "use one of: key, effect");
    }
}
