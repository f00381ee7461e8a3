//! Writes YAML that kubectl reads back as the same objects.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{DoubleQuoted, LitStr, SerializeError};

/// Writes `objects` as a stream of YAML documents.
pub fn write(objects: &[Value]) -> Result<String, SerializeError> {
    let documents: Vec<_> = objects.iter().map(Written).collect();
    let options = serde_saphyr::ser_options!(prefer_block_scalars: false, min_fold_chars: 0);
    serde_saphyr::to_string_multiple_with_options(&documents, options)
}

/// A value whose strings are each written in a style that kubectl reads back unchanged.
struct Written<'a>(&'a Value);

impl Serialize for Written<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if suits_a_block(text) => LitStr(text).serialize(to),
            Value::String(text) => OnOneLine(text).serialize(to),
            Value::Array(items) => to.collect_seq(items.iter().map(Written)),
            Value::Object(map) => {
                to.collect_map(map.iter().map(|(key, value)| (OnOneLine(key), Written(value))))
            }
            other => other.serialize(to),
        }
    }
}

/// A string that is written on one line, in quotes where kubectl needs them.
struct OnOneLine<'a>(&'a str);

impl Serialize for OnOneLine<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self(text) = self;
        if text.chars().all(is_ordinary) && !may_be_number(text) {
            to.serialize_str(text)
        } else {
            DoubleQuoted(text).serialize(to)
        }
    }
}

/// Whether kubectl might take `text` for a number, were it not in quotes. The serializer quotes the
/// usual numbers itself, but kubectl also ignores underscores, and knows `0X1F`.
fn may_be_number(text: &str) -> bool {
    let digits = text.replace('_', "").to_lowercase();
    let unsigned = digits.trim_start_matches(['+', '-']);
    let has_radix = ["0x", "0o", "0b"].iter().any(|prefix| unsigned.starts_with(prefix));
    has_radix || digits.parse().is_ok_and(f64::is_finite)
}

/// Whether `text` can be written as a `|` block. kubectl finds a block's indentation on its first
/// line, and refuses a tab there.
fn suits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && text.chars().all(|character| is_ordinary(character) || matches!(character, '\n' | '\t'))
}

/// Whether `character` needs no escape. kubectl refuses the others, or takes them for line breaks.
fn is_ordinary(character: char) -> bool {
    !character.is_control()
        && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
