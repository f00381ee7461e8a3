//! Whether an installation is healthy, and has its policy in force. These types are `status -o json`,
//! so a field may be added but never changed.

mod problems;
mod replica;
mod usage;

use serde::Serialize;

use crate::engine::text::Text;
pub use problems::{Code, Problem};
pub use replica::{Certificate, InvalidConfigMap, PolicyInForce, ReplicaReport, Upkept};
pub use usage::{AuditedReservation, RuleUsage, Usage, UsageReport};

/// What a cluster shows of one installation. A part that the user has no right to see is `None`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub installation: String,
    pub namespace: String,
    pub registration: Registration,
    /// Whether the installation has a Deployment.
    #[serde(skip)]
    pub is_deployed: Option<bool>,
    pub replicas_wanted: Option<usize>,
    pub replicas: Option<Vec<ReplicaReport>>,
    pub config_maps: Option<ConfigMaps>,
    pub opted_in: Option<OptedIn>,
    /// Whether the API server runs a MutatingAdmissionPolicy. This is read only if there is a fallback.
    pub fallback_feature_gate: Option<bool>,
    /// The API server's refusal of each part that is `None` for lack of rights.
    pub missing_rights: Vec<String>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Registration {
    pub exists: Option<bool>,
    pub name: Option<String>,
    /// Whether a call from the API server got through to a replica. `None` if none was tried.
    pub reaches_replicas: Option<bool>,
}

/// The policy ConfigMaps, as they are stored now.
#[derive(Default, Serialize)]
pub struct ConfigMaps {
    pub names: Vec<Text>,
    /// The hash that a replica reports once all of them are in force.
    pub hash: String,
    pub invalid: Vec<InvalidConfigMap>,
    /// How the ConfigMaps differ from the files of `--wait-for`.
    #[serde(skip)]
    pub differences: Vec<String>,
}

/// How many of the installation's namespaces have each value of the opt-in label.
#[derive(Default, Serialize)]
pub struct OptedIn {
    pub enabled: usize,
    pub required: usize,
    /// The first of those namespaces that another installation looks after too, and that installation.
    #[serde(skip)]
    pub shared: Option<(String, String)>,
}

impl Status {
    pub fn replicas(&self) -> impl Iterator<Item = &ReplicaReport> + Clone {
        self.replicas.iter().flatten()
    }

    /// The certificate that needs renewing most, among those that the replicas present.
    pub fn certificate(&self) -> Option<&Certificate> {
        let presented = self.replicas().filter_map(|replica| replica.certificate.as_ref());
        presented.min_by_key(|certificate| (!certificate.near_end, certificate.expires))
    }

    pub fn reservations(&self) -> Option<&Upkept> {
        Upkept::worst(self.replicas().filter_map(|replica| replica.reservations.as_ref()))
    }

    pub fn fallback(&self) -> Option<&Upkept> {
        Upkept::worst(self.replicas().filter_map(|replica| replica.fallback.as_ref()))
    }
}

/// The names of the `policies` that `others` lack. Each policy is a name and a text. Texts are
/// compared without the space at the ends of their lines, which an editor, Git or Helm may change.
pub fn missing_from<'a>(others: &[(&str, &str)], policies: &[(&'a str, &str)]) -> Vec<&'a str> {
    fn lines(text: &str) -> impl Iterator<Item = &str> {
        text.trim().lines().map(str::trim_end)
    }
    let is_missing = |text| !others.iter().any(|(_, other)| lines(text).eq(lines(other)));
    policies.iter().filter(|(_, text)| is_missing(text)).map(|(name, _)| *name).collect()
}
