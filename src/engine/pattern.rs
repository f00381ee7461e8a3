//! Globs.

use std::fmt::{self, Display};

use wildmatch::WildMatch;

use crate::engine::text::{Text, joined};

/// Most globs are plain names, which compare faster and can be indexed.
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

    pub fn literal(&self) -> Option<&Text> {
        match self {
            Self::Literal(literal) => Some(literal),
            Self::Wild(_) => None,
        }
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

/// Globs of which any may hold.
#[derive(Clone, Debug, PartialEq)]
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
