//! YAML that kubectl reads back as the same objects.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::{DoubleQuoted, LitStr, SerializeError};

use super::scalar::Typed;

pub fn write(objects: &[Value]) -> Result<String, SerializeError> {
    let documents: Vec<_> = objects.iter().map(Written).collect();
    let options = serde_saphyr::ser_options!(prefer_block_scalars: false, min_fold_chars: 0);
    serde_saphyr::to_string_multiple_with_options(&documents, options)
}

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

struct OnOneLine<'a>(&'a str);

impl Serialize for OnOneLine<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self(text) = self;
        if text.chars().all(is_ordinary) && matches!(Typed::of(text), Typed::Text(_)) {
            to.serialize_str(text)
        } else {
            DoubleQuoted(text).serialize(to)
        }
    }
}

/// kubectl finds a block's indentation on its first line, and refuses a tab there.
fn suits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && text.chars().all(|it| is_ordinary(it) || matches!(it, '\n' | '\t'))
}

/// kubectl takes the others for line breaks, or refuses them unless they are escaped.
fn is_ordinary(character: char) -> bool {
    !character.is_control()
        && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
