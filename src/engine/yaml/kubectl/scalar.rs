//! What kubectl takes a scalar without quotes for.

use serde_json::{Number, Value};

#[derive(Debug, PartialEq)]
pub enum Typed {
    Null,
    Bool(bool),
    /// One that fits in 64 bits, signed or not.
    Integer(i128),
    Float(f64),
    Text(String),
}

impl Typed {
    pub fn of(plain: &str) -> Self {
        match plain {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => {
                Self::Bool(true)
            }
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False"
            | "FALSE" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ => number(plain).unwrap_or_else(|| Self::Text(plain.into())),
        }
    }

    /// `None` for infinity and NaN. On its way through JSON, `1e3` becomes the integer 1000.
    pub fn into_value(self) -> Option<Value> {
        Some(match self {
            Self::Null => Value::Null,
            Self::Bool(it) => it.into(),
            Self::Integer(it) => Number::from_i128(it)?.into(),
            Self::Float(it) => match it.to_string().parse::<i64>() {
                Ok(whole) => whole.into(),
                Err(_) => Number::from_f64(it)?.into(),
            },
            Self::Text(it) => it.into(),
        })
    }

    /// A key is typed like a value, and then printed: `on` is "true", and `010` is "8".
    pub fn into_key(self) -> Option<String> {
        match self {
            Self::Null => None,
            Self::Bool(it) => Some(it.to_string()),
            Self::Integer(it) => i64::try_from(it).ok().map(|it| it.to_string()),
            #[expect(clippy::cast_possible_truncation, reason = "kubectl loses those digits too")]
            Self::Float(it) => Some(float_key(it as f32)),
            Self::Text(it) => Some(it),
        }
    }
}

/// One that is too large for a float is text, as the commit `4321e987` is.
fn number(plain: &str) -> Option<Typed> {
    let digits = plain.replace('_', "");
    let float = || digits.parse().ok().filter(|it: &f64| it.is_finite()).map(Typed::Float);
    match plain.chars().next()? {
        '0'..='9' | '+' | '-' => integer(&digits).map(Typed::Integer).or_else(float),
        // Only here must each underscore stand between two digits.
        '.' => {
            let is_between_digits = |(at, _)| {
                plain[..at].ends_with(|it: char| it.is_ascii_digit())
                    && plain[at + 1..].starts_with(|it: char| it.is_ascii_digit())
            };
            float().filter(|_| plain.match_indices('_').all(is_between_digits))
        }
        _ => None,
    }
}

fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        return i64::from_str_radix(text.strip_prefix("0b")?, 2).ok().map(i128::from);
    }
    let size = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let value = if text.starts_with('-') { -size } else { size };
    (unsigned == text || i64::try_from(value).is_ok()).then_some(value)
}

/// As Go's `%g` prints it.
fn float_key(float: f32) -> String {
    let scientific = format!("{float:e}");
    let parts = scientific.split_once('e').and_then(|(it, power)| Some((it, power.parse().ok()?)));
    match parts {
        None => scientific.to_lowercase().replace("inf", ".inf").replace("nan", ".nan"),
        Some((_, -4..6_i32)) => float.to_string(),
        Some((digits, power)) => format!("{digits}e{power:+03}"),
    }
}
