//! The entries under a reservation's `allow`, and the values that they give one namespace.

use std::fmt::{self, Display};

use crate::engine::kubernetes::{Facts, Need, Selector};
use crate::engine::pattern::{Glob, Pattern};
use crate::engine::policy::variable::{Map, Piece, Variable, pieces};
use crate::engine::text::{Text, clipped, joined};

/// The value that also allows `Exists`, a toleration with no key, and `nodeName`.
pub const ANY_VALUE: &str = "*";

/// One entry under `allow`. An entry never looks at the Pod, since a Pod can claim anything.
pub struct Allowance {
    /// The taint values that the entry allows, as globs that may hold variables of the namespace.
    pub values: Vec<Text>,
    pub namespace: Option<Pattern>,
    pub namespace_selector: Option<Selector>,
    /// The group that the request must come from.
    pub group: Option<Text>,
}

/// The values of a reserved taint that one namespace may have.
#[derive(Clone)]
pub struct Allowed(Vec<Glob>);

impl Allowance {
    /// Whether the entry could give `value` to some namespace, whatever its variables hold.
    pub fn may_give(&self, value: &str) -> bool {
        let widest = |template: &Text| {
            let pieces = pieces(template).expect("the policy was checked").into_iter();
            let parts = pieces.map(|piece| if let Piece::Text(text) = piece { text } else { "?*" });
            Glob::new(&parts.collect::<String>())
        };
        Allowed(self.values.iter().map(widest).collect()).has(value)
    }

    /// Whether this entry plainly allows `value`, as it is written, to everyone that the entry
    /// `other` is for.
    pub(super) fn gives_as_widely(&self, value: &Text, other: &Self) -> bool {
        let names_all = |ours: &Pattern| {
            let theirs = other.namespace.as_ref();
            theirs.is_some_and(|theirs| theirs.0.iter().all(|glob| ours.0.contains(glob)))
        };
        self.values.iter().any(|ours| ours == value || ours == ANY_VALUE)
            && self.namespace.as_ref().is_none_or(names_all)
            && (self.namespace_selector.is_none()
                || self.namespace_selector == other.namespace_selector)
            && (self.group.is_none() || self.group == other.group)
    }

    pub(super) fn needs_namespace(&self) -> bool {
        self.namespace_selector.is_some()
            || self.values.iter().any(|value| value.contains("$(namespace."))
    }

    fn is_for(&self, namespace: &str, facts: &Facts) -> Result<bool, Need> {
        if self.namespace.as_ref().is_some_and(|pattern| !pattern.matches(namespace)) {
            return Ok(false);
        }
        let Some(selector) = &self.namespace_selector else { return Ok(true) };
        Ok(selector.matches(&facts.namespace()?.labels))
    }
}

impl Allowed {
    pub(super) fn by<'a>(
        entries: impl Iterator<Item = &'a Allowance>,
        namespace: &str,
        facts: &Facts,
    ) -> Result<Self, Need> {
        let mut globs = Vec::new();
        for entry in entries {
            if entry.is_for(namespace, facts)? {
                for value in &entry.values {
                    globs.extend(filled(value, namespace, facts)?);
                }
            }
        }
        Ok(Self(globs))
    }

    /// Whether the namespace may have `value`. Only [`ANY_VALUE`] itself allows [`ANY_VALUE`]: the
    /// glob `?*` does not.
    pub fn has(&self, value: &str) -> bool {
        let mut globs = self.0.iter();
        if value == ANY_VALUE {
            globs.any(|glob| glob.to_string() == ANY_VALUE)
        } else {
            globs.any(|glob| glob.matches(value))
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The glob that `template` gives a namespace. `None` if a variable is unset, or holds text that no
/// taint's value can hold. That rules out `*` and `?`, so a variable never adds a wildcard.
fn filled(template: &str, namespace: &str, facts: &Facts) -> Result<Option<Glob>, Need> {
    let mut glob = String::new();
    for piece in pieces(template).expect("the policy was checked") {
        let value = match &piece {
            Piece::Text(text) => {
                glob.push_str(text);
                continue;
            }
            Piece::Variable(Variable::Entry(Map::NamespaceLabels, key)) => {
                facts.namespace()?.labels.get(key).map(Text::as_str)
            }
            Piece::Variable(Variable::Entry(_, key)) => {
                facts.namespace()?.annotations.get(key).map(Text::as_str)
            }
            Piece::Variable(Variable::Attribute(_)) => Some(namespace),
        };
        let is_usable =
            |value: &&str| (1..=63).contains(&value.len()) && value.chars().all(is_value_character);
        let Some(value) = value.filter(is_usable) else { return Ok(None) };
        glob.push_str(value);
    }
    Ok(Some(Glob::new(&glob)))
}

/// Whether a taint's value can hold the character.
pub fn is_value_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_.".contains(character)
}

impl Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.is_empty() {
            f.write_str("none")
        } else {
            write!(f, "[{}]", clipped(joined(&self.0, ", ")))
        }
    }
}
