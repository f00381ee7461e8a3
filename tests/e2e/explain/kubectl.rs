//! A property: kubectl finds the same objects in what `explain -o yaml` prints as in what it was
//! given. That fails if podplacer reads a value otherwise than kubectl, or writes one so.

use std::fmt::Write;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::Value;

use crate::support::{Ran, Seeded, tool};

const HEAD: &str = "apiVersion: acme.example/v1\nkind: Sample\nmetadata: {name: sample}\n";

/// Scalars without quotes that ordinary manifests have, or that Helm and kubectl print.
fn ordinary_word() -> impl Strategy<Value = String> + Clone {
    let known = "y Y n N on On ON off yes no NO true True false = inf NaN 2026-01-02 \
                 2026-01-02T03:04:05Z 12:30:45 4321e987 1.10 1.2.3 10.0.0.1 0 -1 +1 0.5 .5 0644 0o644 \
                 0x1f 089 1e3 1e+06 1_000 9223372036854775807 100m 1Gi 25% --flag";
    select(known.split(' ').collect::<Vec<_>>()).prop_map(Into::into)
}

/// Words that some YAML reader takes for a boolean, a date or a number. As strings, they must be
/// printed so that kubectl does not.
fn word() -> impl Strategy<Value = String> + Clone {
    let known = "y Y n N on On ON oN off oFF yes yEs no NO true True tRUE false nULL = inf NaN .Nan \
                 2026-01-02 2026-01-02T03:04:05Z 12:30:45 4321e987 1.10 0644 089 1e3 1_000 0b-11 \
                 9223372036854775807 -9223372036854775809 100m 1Gi";
    let pieces = "0 0 1 1 7 8 9 _ . . e E + - 0x 0o 0b 0X f";
    let pieces = vec(select(pieces.split(' ').collect::<Vec<_>>()), 1..6);
    let number = pieces.prop_map(|pieces| pieces.concat()).prop_map(|word| match word.as_str() {
        dashes if dashes.ends_with('-') || dashes.starts_with("---") => format!("1{word}1"),
        _ => word,
    });
    prop_oneof![select(known.split(' ').collect::<Vec<_>>()).prop_map(Into::into), number]
}

/// Any string, in quotes and with every character escaped.
fn escaped() -> impl Strategy<Value = String> + Clone {
    let characters = "ab1  \n\n\t\r:#-?,[]{}&*!|>'\"%@`\\=<~.\0\x1b\x7f\u{85}\u{9b}\u{a0}é😀\u{2028}\u{feff}\u{ffff}";
    let piece = prop_oneof![
        12 => select(characters.chars().collect::<Vec<_>>()).prop_map(String::from),
        2 => select(vec!["---", "...", ": ", " #", "<<", "null"]).prop_map(String::from),
        6 => word(),
        1 => select(vec![30, 300]).prop_map(|count| "long ".repeat(count)),
    ];
    vec(piece, 0..5).prop_map(|pieces| {
        let text = pieces.concat().chars().fold(String::new(), |mut text, character| {
            write!(text, "\\U{:08x}", u32::from(character)).expect("a String takes it");
            text
        });
        format!("\"{text}\"")
    })
}

fn scalar() -> impl Strategy<Value = String> + Clone {
    let tags = select(vec!["", "", "", "", "!!str "]);
    let others = ["~", "null", "!!int '7'", "!!float 1", "!!binary aGk=", "'it''s'", "a:b"];
    prop_oneof![
        4 => (tags, ordinary_word()).prop_map(|(tag, word)| format!("{tag}{word}")),
        4 => escaped(),
        1 => select(others.to_vec()).prop_map(Into::into),
    ]
}

/// A value in flow style. A map has either one key of any spelling, or keys that repeat and that
/// override those of a `<<` above them.
fn value() -> impl Strategy<Value = String> {
    scalar().prop_recursive(3, 12, 3, |inner| {
        let merges = vec!["", "<<: *one, ", "<<: [*one, *two], ", "<<: [*two, {aa: 5}], "];
        let entry = (select(vec!["aa", "bb", "8080"]), inner.clone())
            .prop_map(|(key, value)| format!("{key}: {value}"));
        let any_key = (escaped(), inner.clone());
        prop_oneof![
            vec(inner, 0..3).prop_map(|items| format!("[{}]", items.join(", "))),
            (select(merges), vec(entry, 0..4))
                .prop_map(|(merge, entries)| format!("{{{merge}{}}}", entries.join(", "))),
            any_key.prop_map(|(key, value)| format!("{{? {key} : {value}}}")),
        ]
    })
}

fn block() -> impl Strategy<Value = String> {
    let lines =
        vec(select(vec!["", "text", "  deeper", "\ttab", "# no comment", "---", "end "]), 0..4);
    (select(vec!["|", "|-", "|+", ">", ">-", ">+"]), lines)
        .prop_map(|(header, lines)| format!("{header}\n  first\n  {}", lines.join("\n  ")))
}

fn document() -> impl Strategy<Value = String> {
    (value(), block(), select(vec!["\n", "\r\n"])).prop_map(|(value, block, line_end)| {
        let anchors = "one: &one {aa: 1, bb: 2}\ntwo: &two {bb: 3, cc: 4}";
        format!("---\n{HEAD}{anchors}\nflow: [{value}]\nblock: {block}\n").replace('\n', line_end)
    })
}

/// With `--local`, it asks no server.
fn kubectl(manifests: &str) -> Ran {
    let arguments = ["annotate", "--local", "-f", "-", "-o", "json", "read=yes"];
    Ran::with_input(tool("kubectl").args(arguments), manifests)
}

fn objects(ran: Ran) -> Vec<Value> {
    let stdout = ran.exits(0).stdout;
    serde_json::Deserializer::from_str(&stdout)
        .into_iter()
        .map(|object| object.expect("JSON"))
        .collect()
}

fn podplacer(manifests: &str) -> Ran {
    let files = [("policy.yaml", "version: 1"), ("-", manifests)];
    Ran::with_files("explain --policy policy.yaml -f - -o yaml", &files)
}

#[test]
#[ignore = "needs kubectl: make test"]
fn kubectl_reads_what_is_printed_as_it_reads_what_was_given() {
    let (mut random, strategy) = (Seeded::new(2000), document());
    let documents: Vec<_> = (0..random.cases()).map(|_| random.draw(&strategy)).collect();
    let given = objects(kubectl(&documents.concat()));
    let printed = objects(kubectl(&podplacer(&documents.concat()).exits(0).stdout));
    assert_eq!((given.len(), printed.len()), (documents.len(), documents.len()));
    for ((document, given), printed) in documents.iter().zip(given).zip(printed) {
        assert_eq!(printed, given, "{document}");
    }
}

#[test]
#[ignore = "needs kubectl: make test"]
fn a_value_that_kubectl_refuses_is_refused() {
    for line in [
        "~: a",
        "[a]: b",
        "a: !!int one",
        "a: !!binary '?'",
        "a: {<<: text}",
        "a: *absent",
        "a: &a [*a]",
    ] {
        let manifest = format!("{HEAD}{line}\n");
        assert_ne!(kubectl(&manifest).status, 0, "{line}");
        podplacer(&manifest).fails_with(&["<stdin>:4:"]);
    }
}
