//! Properties of the parsers: no input makes one panic. The inputs are mostly valid text with some
//! damage, which gets much further into a parser than noise does.

use annotate_snippets::Renderer;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::generate;
use crate::engine::kubernetes::Selector;
use crate::engine::policy;
use crate::engine::yaml::{Diagnostics, Source};

const SPLINTERS: [&str; 22] = [
    "", "\n", "\r", "\t", "\0", " ", "é", "\u{feff}", "\u{2028}", "\"", "'", "{", "}", "[", "]",
    ":", "- ", "&a ", "*a", "!", "null", "<<: ",
];

pub fn damaged(text: impl Strategy<Value = String>) -> impl Strategy<Value = Vec<u8>> {
    (text, vec((any::<Index>(), 0..4_usize, select(&SPLINTERS[..])), 0..4)).prop_map(
        |(text, edits)| {
            let mut bytes = text.into_bytes();
            for (position, length, splinter) in edits {
                let start = position.index(bytes.len() + 1);
                bytes.splice(start..bytes.len().min(start + length), splinter.bytes());
            }
            bytes
        },
    )
}

fn policy_file() -> impl Strategy<Value = String> {
    (generate::policy(), 0..3).prop_map(|(policy, form)| {
        let yaml = serde_saphyr::to_string(&policy).expect("JSON is YAML");
        match form {
            0 => policy.to_string(),
            1 => yaml,
            _ => format!(
                "kind: ConfigMap\ndata:\n  policy.yaml: |\n    {}",
                yaml.replace('\n', "\n    ")
            ),
        }
    })
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn a_policy_loads_or_has_an_error_that_can_be_shown(bytes in prop_oneof![9 => damaged(policy_file()), 1 => any::<Vec<u8>>()]) {
        let source = Source::new("test", &bytes);
        if let Err(first) = policy::load("test", &source) {
            prop_assert_eq!(first.to_string().lines().count(), 1);
            let errors = policy::every_mistake(&source, first);
            prop_assert!(errors.render(&Renderer::plain()).starts_with("error"));
            prop_assert_eq!(errors.to_string().lines().count(), 1);
        }
    }

    #[test]
    fn no_mistake_is_found_in_a_policy_that_loads(bytes in damaged(policy_file())) {
        let source = Source::new("test", &bytes);
        if policy::load("test", &source).is_ok() {
            let found = policy::every_mistake(&source, Diagnostics(vec![]));
            prop_assert!(found.0.is_empty(), "{}\n{}", found, source.text());
        }
    }

    #[test]
    fn a_selector_that_parses_is_shown_as_one_that_means_the_same(text in "[ab1é/ ,()!=<>]{0,12}|a (not)?in ?\\([ab, ]{0,4}\\)") {
        if let Ok(selector) = text.parse::<Selector>() {
            prop_assert_eq!(selector.to_string().parse::<Selector>().ok(), Some(selector));
        }
    }
}
