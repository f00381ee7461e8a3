//! Encodes what a rule supplies as one string of words, which `layer.yaml` decodes. The API server
//! takes long to type-check a map for each rule, and no time to check a string. No valid key or
//! value holds a space or a colon, so those are the separators.

use std::collections::HashSet;
use std::fmt::{self, Display};

use super::ClusterSnapshot;
use super::naming::Naming;
use crate::engine::fields::{Precision, Setting};
use crate::engine::kubernetes::{Scheduling, Toleration};
use crate::engine::placement::{Layer, Origin};
use crate::engine::policy::variable::{Piece, has_template, pieces};
use crate::engine::policy::{Rule, is_value_character};
use crate::engine::text::Text;

pub const LEGEND: &str = "\
// The rules that match. Each is its place in the policy, its name, and then any of:
//   nodeSelector:KEY:VALUE  tolerations:KEY:OPERATOR:VALUE:EFFECT:SECONDS  schedulerName:NAME
//   replace:FIELD  patchJobs:BOOL  skip  os:OS (the one that it selects)  strict (podplacer refuses a bad value)
//   pass (no rule places the workload here, unless a variable that this one `needs` is not set)
";

/// The largest `tolerationSeconds` that the fallback can set. CEL writes a larger number into a
/// patch as a string.
const MAX_SECONDS: u64 = 1 << 52;

/// Why the fallback cannot tell what a rule gives.
#[derive(Clone, Copy, PartialEq)]
pub enum Beyond {
    Field(&'static str),
    Owner,
    Expression,
    UnseenDeployment,
    InheritedAffinity,
    /// The rule inherits a namespace's annotations. This matters only in a namespace that has them.
    NamespaceAnnotations,
    OddValue,
}

/// One rule, encoded as words.
pub struct Words {
    /// The words that say what the rule supplies, or `None` if the fallback cannot carry the rule
    /// out.
    exact: Option<String>,
    /// The words that tell the fallback to leave the workload to podplacer.
    pass: String,
    pub beyond: Option<Beyond>,
    /// The keys of the rule's tolerations.
    pub tolerated: Vec<Text>,
}

impl Words {
    pub fn of(rule: &Rule, naming: &Naming, snapshot: &ClusterSnapshot) -> Self {
        let needs =
            rule.variables.iter().map(|variable| format!(" needs:$({})", naming.name_of(variable)));
        let pass = format!("rule:{} pass{}", rule.name, needs.collect::<String>());
        let written = layer(rule, snapshot).and_then(|layer| Ok((exact(&layer, naming)?, layer)));
        match written {
            Err(why) => Self { exact: None, pass, beyond: Some(why), tolerated: vec![] },
            Ok((exact, layer)) => {
                let tolerated = layer.settings().filter_map(|setting| match setting {
                    Setting::Toleration(toleration) => Some(toleration.key.clone()),
                    _ => None,
                });
                Self { exact: Some(exact), pass, beyond: None, tolerated: tolerated.collect() }
            }
        }
    }

    pub fn when_sure(&self) -> &str {
        self.exact.as_ref().unwrap_or(&self.pass)
    }

    pub fn when_in_doubt(&self) -> &str {
        &self.pass
    }
}

/// The rule's values laid over those that it inherits, with its variables not yet filled in.
fn layer<'p>(rule: &'p Rule, snapshot: &ClusterSnapshot) -> Result<Layer<'p>, Beyond> {
    let mut layer = Layer::written(rule);
    let Some(name) = rule.inherit_deployment.as_deref() else { return Ok(layer) };
    let template = snapshot.deployments.get(name).ok_or(Beyond::UnseenDeployment)?.as_deref();
    if rule.inherit_affinity == Some(true) && template.is_some_and(Scheduling::has_node_affinity) {
        return Err(Beyond::InheritedAffinity);
    }
    layer.inherit(Origin::Deployment, template);
    // If a toleration with a variable may displace an inherited toleration, the result depends on
    // the variable's value, and cannot be written down in advance.
    let slot = |setting: &Setting| setting.slot(Precision::Loose);
    let inherited = layer.supplies.iter().filter(|supplied| supplied.origin == Origin::Deployment);
    let inherited: HashSet<_> = inherited.map(|supplied| slot(&supplied.setting)).collect();
    let may_displace = |setting: &Setting| {
        matches!(setting, Setting::Toleration(_))
            && has_template(setting)
            && inherited.contains(&slot(setting))
    };
    if rule.settings.iter().any(may_displace) { Err(Beyond::OddValue) } else { Ok(layer) }
}

fn exact(layer: &Layer, naming: &Naming) -> Result<String, Beyond> {
    let rule = layer.rule;
    let mut words = vec![format!("rule:{}", rule.name)];
    for setting in layer.settings() {
        let parts = match setting {
            Setting::Selector((key, value)) => format!("{key}:{}", template(value, naming)?),
            Setting::Toleration(tolerated) => toleration(tolerated, naming)?,
            Setting::Scheduler(name) => template(name, naming)?,
            other => return Err(Beyond::Field(other.field())),
        };
        words.push(format!("{}:{parts}", setting.field()));
    }
    if let Some(os) = layer.os() {
        words.push(format!("os:{}", template(os, naming)?));
    }
    words.extend(rule.replace.iter().map(|field| format!("replace:{field}")));
    words.extend(rule.patch_jobs.map(|patches| format!("patchJobs:{patches}")));
    words.extend(rule.skip.then(|| "skip".into()));
    words.extend((rule.is_mandatory() && !rule.is_literal).then(|| "strict".into()));
    Ok(words.join(" "))
}

fn toleration(toleration: &Toleration, naming: &Naming) -> Result<String, Beyond> {
    let Toleration { key, operator, value, effect, seconds, .. } = toleration;
    if !toleration.is_understood()
        || seconds.is_some_and(|seconds| seconds.unsigned_abs() > MAX_SECONDS)
    {
        return Err(Beyond::OddValue);
    }
    let seconds = seconds.map(|seconds| seconds.to_string()).unwrap_or_default();
    Ok(format!("{key}:{operator}:{}:{effect}:{seconds}", template(value, naming)?))
}

/// Rewrites the variables in `text` to the names that they have in the generated policy.
fn template(text: &str, naming: &Naming) -> Result<String, Beyond> {
    let pieces = pieces(text).or(Err(Beyond::OddValue))?.into_iter().map(|piece| match piece {
        Piece::Variable(variable) => Ok(format!("$({})", naming.name_of(&variable))),
        Piece::Text(text) if text.chars().all(is_value_character) => Ok(text.to_owned()),
        Piece::Text(_) => Err(Beyond::OddValue),
    });
    pieces.collect()
}

impl Display for Beyond {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Field(field) => write!(f, "it has `{field}`"),
            Self::Owner => f.write_str("it matches on `owner`"),
            Self::Expression => f.write_str("it has an `expression`"),
            Self::UnseenDeployment => f.write_str("it inherits from a Deployment"),
            Self::InheritedAffinity => f.write_str("it inherits an affinity"),
            Self::NamespaceAnnotations => {
                f.write_str("it inherits from the namespace, if that has the annotations")
            }
            Self::OddValue => f.write_str("it has a toleration that only the server can merge"),
        }
    }
}
