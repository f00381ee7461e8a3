//! The API server's rules for names. A patch that breaks one gets the Pod refused, even under
//! `failurePolicy: Ignore`, so every value is checked before it can reach a patch.

/// A kind of name.
#[derive(Clone, Copy)]
pub enum Syntax {
    LabelKey,
    LabelValue,
    DnsLabel,
    DnsSubdomain,
}

impl Syntax {
    pub fn allows(self, text: &str) -> bool {
        match self {
            Self::LabelKey => match text.split_once('/') {
                Some((prefix, name)) => Self::DnsSubdomain.allows(prefix) && is_name(name),
                None => is_name(text),
            },
            Self::LabelValue => text.is_empty() || is_name(text),
            Self::DnsLabel => text.len() <= 63 && is_dns_part(text),
            Self::DnsSubdomain => text.len() <= 253 && text.split('.').all(is_dns_part),
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::LabelKey => "label key",
            Self::LabelValue => "label value",
            Self::DnsLabel | Self::DnsSubdomain => "name",
        }
    }

    pub fn advice(self) -> &'static str {
        match self {
            Self::LabelKey => {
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
