//! Writes YAML as a person would: a short value on one line, and a long one as a block. Text from
//! the cluster stays text, in values and in comments.

use serde_json::Value;

use crate::engine::text::joined;
use crate::offline::import::draft::scalar;

/// The column past which a line is broken, where it can be.
const WIDTH: usize = 120;

#[derive(Default)]
pub struct Writer(pub String);

impl Writer {
    pub fn line(&mut self, indent: usize, text: &str) {
        self.0.extend([&" ".repeat(indent), text, "\n"]);
    }

    /// Writes a comment. YAML readers differ on what ends a line, so all but ASCII is escaped.
    pub fn comment(&mut self, indent: usize, text: &str) {
        let escaped = |c: char| match c {
            ' '..='~' => c.to_string(),
            _ => c.escape_default().to_string(),
        };
        let text: String = text.chars().map(escaped).collect();
        self.words(indent, "# ", text.split(' ').map(str::to_owned));
    }

    /// Writes `value` as an item of a list, whose dashes stand at `indent`.
    pub fn item(&mut self, indent: usize, value: &Value) {
        if !self.on_one_line(indent, "-", value) {
            self.block_item(indent, value);
        }
    }

    /// Writes an item of a list with each of its fields on a new line.
    pub fn block_item(&mut self, indent: usize, value: &Value) {
        let dash = self.0.len() + indent;
        self.block(indent + 2, value);
        self.0.replace_range(dash..=dash, "-");
    }

    /// Writes `lead` and `value` on one line, unless that would be too long and can be avoided.
    fn on_one_line(&mut self, indent: usize, lead: &str, value: &Value) -> bool {
        let line = format!("{lead} {}", flow(value));
        let fits = indent + line.len() <= WIDTH || !(value.is_object() || value.is_array());
        if fits {
            self.line(indent, &line);
        }
        fits
    }

    fn block(&mut self, indent: usize, value: &Value) {
        match value {
            Value::Object(fields) if !fields.is_empty() => {
                for (key, value) in fields {
                    let lead = format!("{}:", scalar(key));
                    if !self.on_one_line(indent, &lead, value) {
                        self.line(indent, &lead);
                        self.block(indent + 2, value);
                    }
                }
            }
            Value::Array(items) if items.iter().any(Value::is_object) => {
                for item in items {
                    self.item(indent, item);
                }
            }
            // The names in a long list hold no space, so the line may be broken at any.
            Value::Array(_) => self.words(indent, "", flow(value).split(' ').map(str::to_owned)),
            _ => self.line(indent, &flow(value)),
        }
    }

    /// Fills lines with `words`, and starts each line with `lead`.
    fn words(&mut self, indent: usize, lead: &str, mut words: impl Iterator<Item = String>) {
        let mut line = format!("{lead}{}", words.next().unwrap_or_default());
        for word in words {
            if indent + line.len() + word.len() < WIDTH {
                line.extend([" ", &word]);
            } else {
                self.line(indent, &std::mem::replace(&mut line, format!("{lead}{word}")));
            }
        }
        self.line(indent, &line);
    }
}

fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => scalar(text),
        Value::Array(items) => format!("[{}]", joined(items.iter().map(flow), ", ")),
        Value::Object(fields) => {
            let fields =
                fields.iter().map(|(key, value)| format!("{}: {}", scalar(key), flow(value)));
            format!("{{{}}}", joined(fields, ", "))
        }
        other => other.to_string(),
    }
}
