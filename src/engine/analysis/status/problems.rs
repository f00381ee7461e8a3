//! The problems that a status shows, each with what to do about it.

use std::collections::BTreeSet;

use serde::Serialize;

use super::{InvalidConfigMap, Status, Upkept};
use crate::engine::text::{counted, joined};

#[derive(Serialize)]
pub struct Problem {
    pub code: Code,
    pub message: String,
    pub help: String,
}

/// The kinds of problem. `docs/commands/status.md` lists them.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    NotInstalled,
    TurnedOff,
    Unreachable,
    NoReplica,
    FewReplicas,
    InvalidConfigMap,
    OtherPolicy,
    ReplicasDisagree,
    EditUnderWay,
    Overlap,
    NoRules,
    NoNamespace,
    CertificateExpiring,
    ReservationsStale,
    WarningsStale,
    FallbackStale,
    FallbackGateOff,
}

impl Code {
    /// Whether the installation is healthy in spite of the problem.
    pub fn is_warning(self) -> bool {
        matches!(self, Self::FewReplicas | Self::NoNamespace | Self::WarningsStale)
    }

    /// Whether a healthy installation has the problem too, for a few seconds after a change.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::Unreachable | Self::ReplicasDisagree | Self::EditUnderWay)
    }

    /// Whether the problem means that the wanted policy is not in force everywhere.
    pub fn holds_up_policy(self) -> bool {
        !self.is_warning()
            && !matches!(
                self,
                Self::Overlap | Self::NoRules | Self::CertificateExpiring | Self::FallbackGateOff
            )
    }

    fn problem(self, message: impl Into<String>, help: impl Into<String>) -> Problem {
        Problem { code: self, message: message.into(), help: help.into() }
    }
}

impl Status {
    /// The problems, with causes before their effects. `kubectl` is the start of a command line for
    /// the same cluster.
    pub fn problems(&self, kubectl: &str) -> Vec<Problem> {
        if self.registration.exists == Some(false) && self.is_deployed == Some(false) {
            let help = "install the chart, or give --context if another cluster is meant";
            return vec![Code::NotInstalled.problem("podplacer is not installed", help)];
        }
        let (name, cluster_flags) = (&self.installation, kubectl.trim_start_matches("kubectl"));
        let check = format!("podplacer check --cluster{cluster_flags} --installation={name} -");
        let kubectl = format!("{kubectl} -n {}", self.namespace);
        let logs = format!("`{kubectl} logs deployment/{name}`");
        let mut problems = Vec::from_iter(self.problem_of_registration());
        problems.extend(self.problems_of_config_maps(&kubectl, &check));
        problems.extend(self.problem_of_replicas(&kubectl, &logs));
        problems.extend(self.problems_of_generated_policies(&logs));
        problems.extend(self.problem_of_rollout(&logs));
        problems.extend(self.problem_of_namespaces());
        if let Some((namespace, other)) = self.opted_in.as_ref().and_then(|all| all.shared.as_ref())
        {
            problems.push(Code::Overlap.problem(
                format!("installation {other} also places the Pods of namespace {namespace}, and the two undo each other's work"),
                "set each chart's namespaceSelector so that no namespace matches both",
            ));
        }
        if let Some(certificate) = self.certificate().filter(|certificate| certificate.near_end) {
            problems.push(Code::CertificateExpiring.problem(
                format!("the certificate is valid only until {}", certificate.expires),
                format!("renew it if it is your own, or look for a renewal error in {logs}"),
            ));
        }
        problems
    }

    fn problem_of_registration(&self) -> Option<Problem> {
        if self.registration.exists == Some(false) {
            return Some(Code::TurnedOff.problem(
                "podplacer is turned off: its registration is missing, so nothing is placed",
                "to turn it on, upgrade its Helm release with --reuse-values, or apply its manifests again",
            ));
        }
        (self.registration.reaches_replicas == Some(false)).then(|| {
            Code::Unreachable.problem(
                "the API server's calls do not reach the replicas",
                "let the control plane reach the replicas' webhook port, through any firewall and \
                 NetworkPolicy, and undo any edit to the registrations' clientConfig",
            )
        })
    }

    fn problems_of_config_maps(&self, kubectl: &str, check: &str) -> Vec<Problem> {
        let invalid = self.invalid_config_maps().into_iter().map(|invalid| {
            let InvalidConfigMap { name, error, has_last_good } = invalid;
            let effect =
                if *has_last_good { "its last good version holds" } else { "it adds no rules" };
            Code::InvalidConfigMap.problem(
                format!("ConfigMap {name} is invalid, so {effect}: {error}"),
                format!(
                    "mend it. For every error, run \
                     `{kubectl} get configmap {name} -o yaml | {check}`"
                ),
            )
        });
        let differences = self.config_maps.iter().flat_map(|maps| &maps.differences);
        let other = differences.map(|difference| {
            let help = "apply each file as a ConfigMap with the policy's label, and give --wait-for \
                        the file of every such ConfigMap";
            Code::OtherPolicy.problem(difference, help)
        });
        invalid.chain(other).collect()
    }

    /// The invalid ConfigMaps, each once. They come from the replicas, unless none is live. A
    /// replica still reports a ConfigMap for a moment after its deletion, and that one is left out.
    pub fn invalid_config_maps(&self) -> Vec<&InvalidConfigMap> {
        let reported = self.replicas().flat_map(|replica| &replica.invalid);
        let all = reported.chain(self.config_maps.iter().flat_map(|maps| &maps.invalid));
        let mut seen = BTreeSet::new();
        let exists = |name| self.config_maps.as_ref().is_none_or(|maps| maps.names.contains(name));
        all.filter(|invalid| exists(&invalid.name) && seen.insert(&invalid.name)).collect()
    }

    fn problem_of_replicas(&self, kubectl: &str, logs: &str) -> Option<Problem> {
        let ready = self.replicas.as_ref()?.iter().filter(|replica| replica.ready).count();
        let help = format!("see `{kubectl} describe pods` and {logs}");
        if ready == 0 {
            let message = "no replica is ready, so podplacer places no Pod";
            return Some(Code::NoReplica.problem(message, help));
        }
        let wanted = self.replicas_wanted.filter(|wanted| ready < *wanted)?;
        let verb = if ready == 1 { "is" } else { "are" };
        Some(
            Code::FewReplicas
                .problem(format!("only {ready} of {wanted} replicas {verb} ready"), help),
        )
    }

    fn problems_of_generated_policies(&self, logs: &str) -> Vec<Problem> {
        let error = |upkept: Option<&Upkept>| upkept?.error.clone();
        let help = format!(
            "if a ClusterRole is missing, upgrading the Helm release brings it back. Otherwise see {logs}"
        );
        let reservations = error(self.reservations()).map(|error| {
            Code::ReservationsStale.problem(format!("the reservations are stale: {error}"), &help)
        });
        let warnings = self.replicas().find_map(|replica| error(replica.warnings.as_ref()));
        let warnings = warnings.map(|error| {
            Code::WarningsStale
                .problem(format!("the warnings for developers are stale: {error}"), &help)
        });
        let fallback = error(self.fallback()).map(|error| {
            Code::FallbackStale.problem(format!("the fallback is stale: {error}"), &help)
        });
        let is_ignored = fallback.is_none() && self.fallback_feature_gate == Some(false);
        let gate = is_ignored.then(|| {
            Code::FallbackGateOff.problem(
                "the fallback is stored, but the API server never runs it: its feature gate is off",
                "start the API server with --feature-gates=MutatingAdmissionPolicy=true, or set the \
                 chart's fallback.enabled=false",
            )
        });
        [reservations, warnings, fallback, gate].into_iter().flatten().collect()
    }

    /// Finds out whether every replica and the API server have caught up with the ConfigMaps.
    fn problem_of_rollout(&self, logs: &str) -> Option<Problem> {
        let serving =
            self.replicas().filter_map(|replica| Some((&replica.name, replica.policy.as_ref()?)));
        let hashes: BTreeSet<_> = serving.clone().map(|(_, policy)| &policy.hash).collect();
        if hashes.len() > 1 {
            let each = serving.map(|(name, policy)| format!("{name} has {}", policy.hash));
            let stored =
                self.config_maps.iter().map(|maps| format!("the ConfigMaps are {}", maps.hash));
            return Some(Code::ReplicasDisagree.problem(
                format!(
                    "the replicas have different policies: {}",
                    joined(each.chain(stored), ", ")
                ),
                "if this lasts, delete the Pod of each replica that differs from the ConfigMaps",
            ));
        }
        let hash = hashes.first()?;
        // An invalid ConfigMap never comes into force, and is a problem of its own.
        let is_behind = self.invalid_config_maps().is_empty()
            && self.config_maps.as_ref().is_some_and(|maps| maps.hash != **hash);
        let mut generated = [self.reservations(), self.fallback()].into_iter().flatten();
        let lagging = if is_behind {
            "the replicas"
        } else if generated.any(|upkept| !upkept.current && upkept.error.is_none()) {
            "the API server"
        } else {
            return None;
        };
        Some(Code::EditUnderWay.problem(
            format!("the latest edit is not yet in force in {lagging}"),
            format!("wait for it with --wait-for. If this lasts for over a minute, see {logs}"),
        ))
    }

    fn problem_of_namespaces(&self) -> Option<Problem> {
        let opted_in = self.opted_in.as_ref().map(|count| count.enabled + count.required)?;
        let policies = self.replicas().filter_map(|replica| replica.policy.as_ref());
        match (policies.map(|policy| policy.rules).max()?, opted_in) {
            (0, 1..) => Some(Code::NoRules.problem(
                format!("no rule is in force, so nothing is placed in the {} that opted in", counted(opted_in, "namespace")),
                format!(
                    "apply a policy with rules. Its ConfigMap must be in namespace {}, with the label \
                     that the chart's watchLabelSelector names",
                    self.namespace
                ),
            )),
            (1.., 0) => Some(Code::NoNamespace.problem(
                "no namespace has opted in, so nothing is placed",
                "run `kubectl label namespace NAME podplacer.io/placement=enabled`",
            )),
            _ => None,
        }
    }
}
