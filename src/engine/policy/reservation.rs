//! Rules put Pods on nodes. A reservation keeps everyone else off them, by saying which namespaces
//! may tolerate their taint.

use std::fmt::{self, Display};

use super::variable::{Map, Piece, Variable, pieces};
use crate::engine::kubernetes::{Facts, Need, Selector, Toleration};
use crate::engine::pattern::{Glob, Pattern};
use crate::engine::text::{Text, clipped, joined};
use crate::engine::yaml::Span;

/// The value that also allows `Exists`, a toleration with no key, and `nodeName`.
pub const ANY_VALUE: &str = "*";

pub struct Reservation {
    pub name: Text,
    /// Where its name is written.
    pub span: Span,
    /// A taint's key.
    pub taint: Text,
    pub allow: Vec<Allowance>,
    pub audit: bool,
}

/// It looks at the namespace only, since a Pod can claim anything else.
pub struct Allowance {
    /// Globs, which may hold variables of the namespace.
    pub values: Vec<Text>,
    pub namespace: Option<Pattern>,
    pub namespace_selector: Option<Selector>,
}

/// The values of a reserved taint that one namespace may have.
#[derive(Clone)]
pub struct Allowed(Vec<Glob>);

/// A way onto reserved nodes.
#[derive(Clone)]
pub enum Claim {
    Toleration(Toleration),
    /// It passes `NoSchedule` taints.
    NodeName,
}

/// A claim that a namespace may not make.
#[derive(Clone)]
pub struct Breach<'p> {
    pub reservation: &'p Reservation,
    namespace: Text,
    claim: Claim,
    allowed: Allowed,
}

impl Reservation {
    pub fn allowed(&self, namespace: &str, facts: &Facts) -> Result<Allowed, Need> {
        let mut globs = Vec::new();
        for allowance in &self.allow {
            if allowance.is_for(namespace, facts)? {
                for value in &allowance.values {
                    globs.extend(filled(value, namespace, facts)?);
                }
            }
        }
        Ok(Allowed(globs))
    }

    pub fn concerns(&self, toleration: &Toleration) -> bool {
        toleration.key.is_empty() || toleration.key == self.taint
    }

    /// Whether some namespace could be allowed `toleration`.
    pub fn may_allow(&self, toleration: &Toleration) -> bool {
        let as_glob = |template| {
            let pieces = pieces(template).expect("the policy was checked").into_iter();
            Glob::new(
                &pieces
                    .map(|it| if let Piece::Text(text) = it { text } else { "?*" })
                    .collect::<String>(),
            )
        };
        let mut values = self.allow.iter().flat_map(|allowance| &allowance.values);
        values.any(|it| {
            it == ANY_VALUE
                || toleration.names_one_value() && as_glob(it).matches(&toleration.value)
        })
    }

    /// The first claim that it refuses, of these tolerations and then of the `nodeName`.
    pub fn breach<'a>(
        &self,
        tolerations: impl Iterator<Item = &'a Toleration>,
        has_node_name: bool,
        namespace: &Text,
        facts: &Facts,
    ) -> Result<Option<Breach<'_>>, Need> {
        let mut asked = tolerations.filter(|it| self.concerns(it)).peekable();
        if asked.peek().is_none() && !has_node_name {
            return Ok(None);
        }
        let allowed = self.allowed(namespace, facts)?;
        if allowed.has_any_value() {
            return Ok(None);
        }
        let refused = asked.find(|it| !(it.names_one_value() && allowed.has(&it.value)));
        let claim =
            refused.cloned().map(Claim::Toleration).or(has_node_name.then_some(Claim::NodeName));
        Ok(claim.map(|claim| Breach {
            reservation: self,
            namespace: namespace.clone(),
            claim,
            allowed,
        }))
    }

    pub fn needs_namespace(&self) -> bool {
        let reads_namespace = |value: &Text| value.contains("$(namespace.");
        self.allow
            .iter()
            .any(|it| it.namespace_selector.is_some() || it.values.iter().any(reads_namespace))
    }
}

impl Allowance {
    fn is_for(&self, namespace: &str, facts: &Facts) -> Result<bool, Need> {
        if self.namespace.as_ref().is_some_and(|pattern| !pattern.matches(namespace)) {
            return Ok(false);
        }
        self.namespace_selector
            .as_ref()
            .map_or(Ok(true), |it| Ok(it.matches(&facts.namespace()?.labels)))
    }
}

/// `None` if a variable is unset, or holds what no taint's value can. That includes `*` and `?`, so
/// what is put in is literal.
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
            |it: &&str| (1..=63).contains(&it.len()) && it.chars().all(is_value_character);
        let Some(value) = value.filter(is_usable) else { return Ok(None) };
        glob.push_str(value);
    }
    Ok(Some(Glob::new(&glob)))
}

/// Whether a taint's value can hold it.
pub fn is_value_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "-_.".contains(character)
}

impl Allowed {
    pub fn has(&self, value: &str) -> bool {
        self.0.iter().any(|glob| glob.matches(value))
    }

    fn has_any_value(&self) -> bool {
        self.0.iter().any(|glob| glob.to_string() == ANY_VALUE)
    }
}

impl Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0.is_empty() {
            f.write_str("none")
        } else {
            write!(f, "[{}]", clipped(joined(&self.0, ", ")))
        }
    }
}

/// The generated admission policy says the same.
impl Display for Breach<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { reservation: Reservation { name, taint, .. }, namespace, claim, allowed } = self;
        write!(f, "reservation {name}: namespace {namespace} may not ")?;
        match claim {
            Claim::Toleration(it) => {
                let for_ever = Toleration { seconds: None, ..it.clone() };
                write!(f, "have the toleration {}", clipped(for_ever))?;
            }
            Claim::NodeName => f.write_str("set nodeName")?,
        }
        write!(f, ". The values of {taint} that it may have: {allowed}")
    }
}
