//! Tolerations: when one is valid, and when one makes another redundant.

use std::cmp::Ordering;
use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use crate::engine::json::{Unknown, null_as_default};
use crate::engine::kubernetes::Syntax;
use crate::engine::text::{Text, quoted, suggestion};

pub const NOT_READY: &str = "node.kubernetes.io/not-ready";
pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

pub const OPERATORS: [&str; 2] = ["Equal", "Exists"];
pub const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

/// One of a Pod's tolerations. The operator and the effect are kept as text, because a workload may
/// use values that this release does not know.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Toleration {
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Text::is_empty")]
    pub key: Text,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Text::is_empty")]
    pub operator: Text,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Text::is_empty")]
    pub value: Text,
    #[serde(deserialize_with = "null_as_default", skip_serializing_if = "Text::is_empty")]
    pub effect: Text,
    #[serde(rename = "tolerationSeconds", skip_serializing_if = "Option::is_none")]
    pub seconds: Option<i64>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// The seconds of the two tolerations that the API server gives every Pod. Its flags set them.
#[derive(Clone, Copy, PartialEq)]
pub struct DefaultTolerations {
    pub not_ready_seconds: i64,
    pub unreachable_seconds: i64,
}

impl Default for DefaultTolerations {
    fn default() -> Self {
        Self { not_ready_seconds: 300, unreachable_seconds: 300 }
    }
}

/// The seconds of the [`DefaultTolerations`], as far as a flag or a Pod reveals them.
#[derive(Clone, Copy)]
pub struct KnownSeconds {
    pub not_ready: Option<i64>,
    pub unreachable: Option<i64>,
}

impl KnownSeconds {
    /// The seconds that the API server gave to a Pod which has `tolerations`, and whose template
    /// had `own`.
    pub fn given_to(tolerations: &[Toleration], own: &[Toleration]) -> Self {
        let seconds = |key| {
            let mut given = tolerations.iter().filter(|toleration| !own.contains(toleration));
            given.find(|toleration| toleration.key == key && toleration.may_be_default())?.seconds
        };
        Self { not_ready: seconds(NOT_READY), unreachable: seconds(UNREACHABLE) }
    }

    /// The default tolerations, with the seconds from `otherwise` where they are not known.
    pub fn over(self, otherwise: DefaultTolerations) -> DefaultTolerations {
        DefaultTolerations {
            not_ready_seconds: self.not_ready.unwrap_or(otherwise.not_ready_seconds),
            unreachable_seconds: self.unreachable.unwrap_or(otherwise.unreachable_seconds),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum TolerationPart {
    Key,
    Operator,
    Value,
    Effect,
    Seconds,
}

/// Why the API server would refuse a toleration.
pub struct TolerationFault {
    pub part: TolerationPart,
    pub message: String,
    pub help: String,
}

impl Toleration {
    fn operator(&self) -> &str {
        if self.operator.is_empty() { "Equal" } else { &self.operator }
    }

    pub fn any_value(&self) -> bool {
        self.operator == "Exists"
    }

    /// Whether podplacer knows the toleration's operator, its effect and all its fields.
    pub fn is_understood(&self) -> bool {
        OPERATORS.contains(&self.operator())
            && (self.effect.is_empty() || EFFECTS.contains(&&*self.effect))
            && self.unknown.is_empty()
    }

    /// Whether the toleration is for exactly one value of one key.
    pub fn names_one_value(&self) -> bool {
        !self.key.is_empty() && self.operator() == "Equal"
    }

    pub fn is_no_execute(&self) -> bool {
        self.effect == "NoExecute"
    }

    /// Whether the toleration matches the taint with this key, value and effect. This follows
    /// Kubernetes 1.35, which admits `Lt` and `Gt` only if their feature gate is on.
    pub fn tolerates(&self, key: &str, value: &str, effect: &str) -> bool {
        let order = || Some(integer(value)?.cmp(&integer(&self.value)?));
        (self.key == key || self.key.is_empty())
            && (self.effect == effect || self.effect.is_empty())
            && match self.operator() {
                "Exists" => true,
                "Equal" => self.value == value,
                "Lt" => order().is_some_and(Ordering::is_lt),
                "Gt" => order().is_some_and(Ordering::is_gt),
                _ => false,
            }
    }

    /// Whether this toleration matches every taint that `other` does. Seconds are ignored.
    pub fn spans(&self, other: &Self) -> bool {
        self.unknown.is_empty()
            && (self.any_value() || other.operator() == "Equal")
            && self.tolerates(&other.key, &other.value, &other.effect)
    }

    /// Whether this toleration matches every taint that `other` does, for at least as long.
    pub fn covers(&self, other: &Self) -> bool {
        let as_long = match self.seconds {
            Some(ours) if self.is_no_execute() => {
                other.seconds.is_some_and(|theirs| theirs <= ours)
            }
            _ => true,
        };
        self == other || (as_long && self.spans(other))
    }

    /// Whether the toleration's effect includes `NoExecute`.
    pub fn covers_eviction(&self) -> bool {
        self.is_no_execute() || self.effect.is_empty()
    }

    /// Whether there is a `NoExecute` taint that both this toleration and `other` match.
    pub fn shares_eviction_with(&self, other: &Self) -> bool {
        let key = if self.key.is_empty() { &other.key } else { &self.key };
        let value = if self.any_value() { &other.value } else { &self.value };
        [self, other]
            .iter()
            .all(|side| side.unknown.is_empty() && side.tolerates(key, value, "NoExecute"))
    }

    /// The key, operator, value and effect, which together say which taints the toleration matches.
    pub fn taints(&self) -> [&str; 4] {
        [&self.key, self.operator(), &self.value, &self.effect]
    }

    /// Whether the toleration is like one of the two that the API server gives every Pod, with any
    /// seconds.
    pub fn may_be_default(&self) -> bool {
        matches!(&*self.key, NOT_READY | UNREACHABLE)
            && self.any_value()
            && self.is_no_execute()
            && self.seconds.is_some()
    }

    pub fn is_default(&self, defaults: DefaultTolerations) -> bool {
        let seconds = if self.key == NOT_READY {
            defaults.not_ready_seconds
        } else {
            defaults.unreachable_seconds
        };
        self.may_be_default() && self.seconds == Some(seconds)
    }

    pub fn fault(&self) -> Option<TolerationFault> {
        self.faults().into_iter().next()
    }

    /// The reasons why the API server would refuse the toleration. There is at most one for each
    /// part, and none that mending another part might clear.
    pub fn faults(&self) -> Vec<TolerationFault> {
        use TolerationPart::{Effect, Key, Operator, Seconds, Value};
        let unknown = |part, noun, text: &str, known: &[&'static str]| {
            let message = format!("{} is not a toleration {noun}", quoted(text));
            (part, message, suggestion(text, known.iter().copied()))
        };
        let malformed = |part, text: &str, syntax: Syntax| {
            let message = format!("{} is not a valid {}", quoted(text), syntax.noun());
            (part, message, syntax.advice().to_owned())
        };
        let mut faults = Vec::new();
        if !OPERATORS.contains(&self.operator()) {
            faults.push(unknown(Operator, "operator", &self.operator, &OPERATORS));
        }
        let is_known_effect = self.effect.is_empty() || EFFECTS.contains(&&*self.effect);
        if !is_known_effect {
            faults.push(unknown(Effect, "effect", &self.effect, &EFFECTS));
        }
        if self.key.is_empty() && self.operator() == "Equal" {
            let help = "add a `key`, or `operator: Exists` to tolerate every taint";
            faults.push((Key, "this toleration has no key".into(), help.into()));
        } else if !self.key.is_empty() && !Syntax::LabelKey.allows(&self.key) {
            faults.push(malformed(Key, &self.key, Syntax::LabelKey));
        }
        if self.any_value() && !self.value.is_empty() {
            let message = format!("`Exists` takes no value, but has {}", quoted(&self.value));
            faults.push((Value, message, "remove `value`, or use `operator: Equal`".into()));
        } else if !Syntax::LabelValue.allows(&self.value) {
            faults.push(malformed(Value, &self.value, Syntax::LabelValue));
        }
        if self.seconds.is_some() && is_known_effect && !self.is_no_execute() {
            let message = "`tolerationSeconds` needs the effect `NoExecute`";
            let help = "set `effect: NoExecute`, or remove `tolerationSeconds`";
            faults.push((Seconds, message.into(), help.into()));
        }
        faults
            .into_iter()
            .map(|(part, message, help)| TolerationFault { part, message, help })
            .collect()
    }
}

/// Parses `text` as Kubernetes parses a number in a taint: with no `+` and no leading zero.
fn integer(text: &str) -> Option<i64> {
    text.parse().ok().filter(|number: &i64| number.to_string() == text)
}

impl PartialEq for Toleration {
    fn eq(&self, other: &Self) -> bool {
        self.taints() == other.taints()
            && self.seconds == other.seconds
            && self.unknown == other.unknown
    }
}

impl Eq for Toleration {}

impl Hash for Toleration {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        (self.taints(), self.seconds, &self.unknown).hash(hasher);
    }
}

/// Shows a toleration as `kubectl taint` writes its taint, with `*` for any key or any value.
impl Display for Toleration {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&*self.key, self.operator()) {
            ("", _) => f.write_str("*")?,
            (key, "Exists") => write!(f, "{key}=*")?,
            (key, "Equal") => write!(f, "{key}={}", self.value)?,
            (key, operator) => write!(f, "{key} {operator} {}", self.value)?,
        }
        if !self.effect.is_empty() {
            write!(f, ":{}", self.effect)?;
        }
        self.seconds.map_or(Ok(()), |seconds| write!(f, " for {seconds}s"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(wide: &str, narrow: &str) -> bool {
        let read = |yaml| serde_saphyr::from_str::<Toleration>(yaml).expect("a toleration");
        read(wide).covers(&read(narrow))
    }

    #[test]
    fn a_wider_toleration_covers_a_narrower_one_only() {
        let evict =
            |seconds| format!("{{key: k, effect: NoExecute, tolerationSeconds: {seconds}}}");
        for (wide, narrow) in [
            ("{operator: Exists}", "{key: k, operator: Exists}"),
            ("{key: k, operator: Exists}", "{key: k}"),
            ("{key: k, value: v}", "{key: k, value: v, effect: NoSchedule}"),
            ("{key: k, effect: NoExecute}", &evict(60)),
            (&evict(60), &evict(10)),
        ] {
            assert!(covers(wide, narrow) && !covers(narrow, wide), "{wide} {narrow}");
        }
    }

    #[test]
    fn equal_is_the_default_operator_and_an_unknown_one_covers_nothing_else() {
        assert!(covers("{key: k, value: v}", "{key: k, operator: Equal, value: v}"));
        assert!(!covers("{key: k, operator: Gt, value: '1'}", "{key: k, value: '1'}"));
    }
}
