//! The API server's rules for names. A patch that breaks one gets the Pod refused, even under
//! `failurePolicy: Ignore`, so every value is checked before it can reach a patch.

/// A kind of name or value, for which the API server has its own rule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Syntax {
    LabelKey,
    LabelValue,
    DnsLabel,
    DnsSubdomain,
    AnnotationKey,
    /// A whole number that `Gt` and `Lt` compare with.
    Bound,
    DeletionCost,
    AnyText,
}

impl Syntax {
    /// The syntax that the value of the annotation `key` must have.
    pub fn of_annotation(key: &str) -> Self {
        if key == "controller.kubernetes.io/pod-deletion-cost" {
            Self::DeletionCost
        } else {
            Self::AnyText
        }
    }

    pub fn allows(self, text: &str) -> bool {
        match self {
            Self::LabelKey => match text.split_once('/') {
                Some((prefix, name)) => Self::DnsSubdomain.allows(prefix) && is_name(name),
                None => is_name(text),
            },
            Self::LabelValue => text.is_empty() || is_name(text),
            Self::DnsLabel => text.len() <= 63 && is_dns_part(text),
            Self::DnsSubdomain => text.len() <= 253 && text.split('.').all(is_dns_part),
            Self::AnnotationKey => Self::LabelKey.allows(&text.to_ascii_lowercase()),
            Self::Bound => is_name(text) && text.parse::<i64>().is_ok(),
            Self::DeletionCost => text.parse().is_ok_and(|cost: i32| cost.to_string() == text),
            Self::AnyText => true,
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::LabelKey => "label key",
            Self::LabelValue => "label value",
            Self::DnsLabel | Self::DnsSubdomain => "name",
            Self::AnnotationKey => "annotation key",
            Self::Bound | Self::DeletionCost => "whole number",
            Self::AnyText => "text",
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::Bound => "write digits only",
            Self::DeletionCost => {
                "write a number that fits in 32 bits, with no `+` or leading zero"
            }
            Self::AnyText => "write any text",
            Self::LabelKey | Self::AnnotationKey => {
                "use an optional lower-case DNS prefix and `/`, then at most 63 letters, digits, \
                 `-`, `_` or `.`, with a letter or digit at each end"
            }
            Self::LabelValue => {
                "use at most 63 letters, digits, `-`, `_` or `.`, with a letter or digit at each end"
            }
            Self::DnsLabel => {
                "use at most 63 lower-case letters, digits or `-`, with a letter or digit at each end"
            }
            Self::DnsSubdomain => {
                "use at most 253 lower-case letters, digits, `-` or `.`, with a letter or digit at \
                 each end"
            }
        }
    }
}

fn is_name(text: &str) -> bool {
    text.len() <= 63 && is_word(text, |c| c.is_ascii_alphanumeric(), "-_.")
}

fn is_dns_part(text: &str) -> bool {
    is_word(text, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

fn is_word(text: &str, anywhere: fn(char) -> bool, inside: &str) -> bool {
    text.starts_with(anywhere)
        && text.ends_with(anywhere)
        && text.chars().all(|c| anywhere(c) || inside.contains(c))
}

#[cfg(test)]
mod tests {
    use super::Syntax::*;

    #[test]
    fn label_keys() {
        for key in ["a", "A_b.c-9", "example.com/Pool", &"k".repeat(63)] {
            assert!(LabelKey.allows(key), "{key}");
        }
        let long = "k".repeat(64);
        for key in ["", "/a", "a/", "a/b/c", "Ex.com/a", "a..b/c", "-a", "é", &long] {
            assert!(!LabelKey.allows(key), "{key}");
        }
    }

    #[test]
    fn values_and_names() {
        assert!(LabelValue.allows("") && LabelValue.allows("1.10"));
        assert!(!LabelValue.allows("two words") && !LabelValue.allows("a/b"));
        assert!(DnsSubdomain.allows("a.b") && !DnsLabel.allows("a.b"));
        assert!(!DnsLabel.allows("Builds") && !DnsLabel.allows(""));
    }
}
