//! Globs with `*` and `?`, and the patterns that a policy makes of them.

use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};

use serde::{Serialize, Serializer};
use wildmatch::WildMatch;

use crate::engine::text::{Text, joined};

/// One glob. Most globs are plain names, which are kept apart because they compare faster and can
/// be indexed.
#[derive(Clone, Debug, PartialEq)]
pub enum Glob {
    Literal(Text),
    Wild(Box<WildMatch>),
}

impl Glob {
    pub fn new(text: &str) -> Self {
        if text.contains(['*', '?']) {
            Self::Wild(Box::new(WildMatch::new(text)))
        } else {
            Self::Literal(text.into())
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Literal(literal) => literal == text,
            Self::Wild(glob) => glob.matches(text),
        }
    }

    pub fn starts_with(&self, prefix: &str) -> bool {
        match self {
            Self::Literal(literal) => literal.starts_with(prefix),
            Self::Wild(glob) => {
                glob.pattern_chars().iter().copied().take(prefix.len()).eq(prefix.chars())
            }
        }
    }

    pub fn literal(&self) -> Option<&Text> {
        match self {
            Self::Literal(literal) => Some(literal),
            Self::Wild(_) => None,
        }
    }
}

impl Eq for Glob {}

impl Hash for Glob {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.to_string().hash(hasher);
    }
}

impl Serialize for Glob {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Literal(literal) => literal.fmt(f),
            Self::Wild(glob) => glob.fmt(f),
        }
    }
}

/// A list of globs. A text matches the pattern if it matches any one of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pattern(pub Box<[Glob]>);

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        self.0.iter().any(|glob| glob.matches(text))
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        joined(&self.0, " or ").fmt(f)
    }
}
