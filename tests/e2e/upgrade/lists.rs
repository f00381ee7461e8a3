//! This build's interfaces as lists. A line is one promise, so a later build may only add lines.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{Metrics, binary, read, stdout_of};

pub type Lines = BTreeSet<String>;

/// Each command with its flags, and their variables, defaults and choices, from its help.
pub fn commands() -> Lines {
    let overview = stdout_of(binary().arg("-h"));
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let mut lines: Lines =
        entries(&overview).flat_map(|entry| promises("podplacer", &entry)).collect();
    for name in names.filter(|name| *name != "help") {
        let help = stdout_of(binary().args([name, "-h"]));
        lines.extend(entries(&help).flat_map(|entry| promises(name, &entry)));
    }
    lines
}

/// What a help says of each flag and argument, unwrapped.
fn entries(help: &str) -> impl Iterator<Item = String> {
    let mut entries = vec![String::new()];
    for line in help.lines() {
        // What is indented further than a flag continues the line above.
        if !line.starts_with("       ") {
            entries.push(String::new());
        }
        let entry = entries.last_mut().expect("it starts with one");
        entry.extend(line.split_whitespace().flat_map(|word| [word, " "]));
    }
    entries.into_iter().filter(|entry| entry.starts_with(['-', '<']) && !entry.starts_with("- "))
}

fn promises(command: &str, entry: &str) -> Vec<String> {
    let flags = entry.split([' ', ',']).filter(|word| !word.is_empty());
    let flags: Vec<_> = flags.take_while(|word| word.starts_with('-')).collect();
    let subject = format!("{command} {}", flags.last().unwrap_or(&"ARGUMENT"));
    let mut lines: Vec<_> = flags.iter().map(|flag| format!("{command} {flag}")).collect();
    for (note, word) in [("env", "variable"), ("default", "default"), ("possible values", "takes")]
    {
        let Some((_, rest)) = entry.split_once(&format!("[{note}: ")) else { continue };
        let values = rest.split_once(']').expect("the note ends").0.trim_end_matches('=');
        // A default of several words is a description, which may be reworded.
        let values = values.split(", ").filter(|value| !value.contains(' '));
        lines.extend(values.map(|value| format!("{subject} {word} {value}")));
    }
    lines
}

/// Each value that the chart's schema allows, and the choices where it has some.
pub fn chart_values() -> Lines {
    fn collect(path: &str, schema: &Value, lines: &mut Lines) {
        for choice in schema["enum"].as_array().into_iter().flatten() {
            lines.insert(format!("{path} takes {choice}"));
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            lines.insert(format!("{path}.{name}"));
            collect(&format!("{path}.{name}"), property, lines);
        }
        if let Some(item) = schema.get("items") {
            collect(&format!("{path}[]"), item, lines);
        }
    }
    let schema = read("deploy/helm/podplacer/values.schema.json");
    let mut lines = Lines::new();
    collect("", &serde_json::from_str(&schema).expect("it is JSON"), &mut lines);
    lines
}

/// Each metric with its type and labels, and the label values that a query can rely on.
pub fn metrics(scrape: &Metrics) -> Lines {
    const FIXED_WORDS: [&str; 5] = ["le", "outcome", "reason", "resource", "watch"];
    let mut lines = Lines::new();
    for line in scrape.0.lines() {
        if let Some(name_and_type) = line.strip_prefix("# TYPE ") {
            lines.insert(name_and_type.into());
        } else if !line.starts_with('#') {
            let series = line.rsplit_once(' ').expect("a series has a value").0;
            let (name, labels) = series.split_once('{').unwrap_or((series, ""));
            let labels = labels.trim_end_matches('}').split_terminator(',').map(|pair| {
                let label = pair.split_once('=').expect("a label has a value").0;
                if FIXED_WORDS.contains(&label) { pair } else { label }
            });
            lines.insert(format!("{name}{{{}}}", labels.collect::<Vec<_>>().join(",")));
        }
    }
    lines
}

/// The path of each field, with each type that it has in `documents`.
pub fn json_fields(documents: &[Value]) -> Lines {
    fn collect(path: &str, value: &Value, lines: &mut Lines) {
        let kind = match value {
            Value::Object(fields) => {
                for (name, field) in fields {
                    collect(&format!("{path}.{name}"), field, lines);
                }
                return;
            }
            Value::Array(items) => {
                for item in items {
                    collect(&format!("{path}[]"), item, lines);
                }
                "list"
            }
            Value::Null => "null",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
        };
        lines.insert(format!("{path} {kind}"));
    }
    let mut lines = Lines::new();
    for document in documents {
        collect("", document, &mut lines);
    }
    lines
}
