//! Judges a workload against a reservation. `cel::reservations` has the API server do the same.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use super::{ANY_VALUE, Allowed, Reservation};
use crate::engine::kubernetes::{Container, Facts, Kind, Need, Toleration, Workload};
use crate::engine::text::{Text, clipped};

/// The most tolerations that a workload may have for one reservation. The API server matches each
/// toleration against every glob, so this bounds the cost of one request.
pub const MAX_TOLERATIONS: usize = 100;

/// Something in a workload that could get it onto reserved nodes.
#[derive(Clone)]
enum Claim {
    Toleration(Toleration),
    /// A toleration that Kubernetes adds for a requested resource, though only on some clusters.
    ForResource {
        toleration: Toleration,
        /// Whether the Pod cannot use the resource's nodes on the other clusters either.
        is_hopeless: bool,
    },
    TooManyTolerations,
    /// A `nodeName`, which gets a Pod past `NoSchedule` taints.
    NodeName,
}

/// The first claim of a workload that its namespace may not make.
#[derive(Clone)]
pub struct Breach<'p> {
    pub reservation: &'p Reservation,
    /// The values that the namespace must be allowed for all of the workload's claims to pass.
    pub lacking: BTreeSet<Text>,
    namespace: Text,
    claim: Claim,
    allowed: Allowed,
}

impl Reservation {
    /// Finds the first claim of `workload` that this reservation does not allow. The workload is
    /// judged as if it had these `tolerations`, which come before its `nodeName`.
    pub fn breach<'a>(
        &self,
        tolerations: impl Iterator<Item = &'a Toleration>,
        has_node_name: bool,
        workload: &Workload,
        facts: &Facts,
    ) -> Result<Option<Breach<'_>>, Need> {
        let asked: Vec<_> = tolerations.filter(|toleration| self.concerns(toleration)).collect();
        if asked.is_empty() && !has_node_name {
            return Ok(None);
        }
        let allowed = self.allowed(&workload.namespace, facts)?;
        if allowed.has(ANY_VALUE) {
            return Ok(None);
        }
        let mut claims = Vec::new();
        if asked.len() > MAX_TOLERATIONS {
            claims.push((Claim::TooManyTolerations, ANY_VALUE));
        } else {
            let requests_key = self.is_on_a_resource() && workload.requests(&self.taint);
            claims.extend(asked.into_iter().map(|toleration| {
                let needed = self.value_needed_for(toleration, requests_key);
                (Claim::Toleration(toleration.clone()), needed)
            }));
        }
        claims.extend(has_node_name.then_some((Claim::NodeName, ANY_VALUE)));
        claims.retain(|(_, needed)| !allowed.has(needed));
        let lacking = claims.iter().map(|(_, needed)| Text::from(*needed)).collect();
        Ok(claims.into_iter().next().map(|(claim, _)| Breach {
            reservation: self,
            lacking,
            namespace: workload.namespace.clone(),
            claim,
            allowed,
        }))
    }

    /// Judges the toleration that the admission plugin `ExtendedResourceToleration` would give the
    /// workload's Pod, if the Pod names the reserved key as a resource.
    pub fn breach_for_resource(
        &self,
        workload: &Workload,
        facts: &Facts,
    ) -> Result<Option<Breach<'_>>, Need> {
        let mut resources = workload.containers.iter().flat_map(Container::resource_names);
        if !self.is_on_a_resource() || !resources.any(|resource| resource == self.taint) {
            return Ok(None);
        }
        let toleration = self.resource_toleration();
        let breach = self.breach([&toleration].into_iter(), false, workload, facts)?;
        Ok(breach.map(|breach| {
            let is_hopeless = workload.kind == Kind::Pod
                && breach.allowed.is_empty()
                && workload.requests(&self.taint);
            Breach { claim: Claim::ForResource { toleration, is_hopeless }, ..breach }
        }))
    }

    fn resource_toleration(&self) -> Toleration {
        Toleration {
            key: self.taint.clone(),
            operator: Text::new_static("Exists"),
            effect: Text::new_static("NoSchedule"),
            ..Toleration::default()
        }
    }
}

impl Breach<'_> {
    /// Whether a preview counts the workload as refused, and not only as warned of.
    pub fn refuses(&self) -> bool {
        let may_run = matches!(self.claim, Claim::ForResource { is_hopeless: false, .. });
        !self.reservation.audit && !may_run
    }
}

/// Shows the refusal in the same words as the generated admission policy.
impl Display for Breach<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            reservation: Reservation { name, taint, .. }, namespace, claim, allowed, ..
        } = self;
        if matches!(claim, Claim::ForResource { .. }) {
            f.write_str("where the ExtendedResourceToleration plugin runs, as on EKS and GKE: ")?;
        }
        write!(f, "reservation {name}: namespace {namespace} may not ")?;
        match claim {
            Claim::Toleration(toleration) | Claim::ForResource { toleration, .. } => {
                let for_ever = Toleration { seconds: None, ..toleration.clone() };
                write!(f, "have the toleration {}", clipped(for_ever))?;
            }
            Claim::TooManyTolerations => write!(f, "have over {MAX_TOLERATIONS} such tolerations")?,
            Claim::NodeName => f.write_str("set nodeName")?,
        }
        write!(f, ". The values of {taint} that it may have: {allowed}")
    }
}
