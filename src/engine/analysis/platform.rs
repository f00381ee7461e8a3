//! What new reservations would do to the platform, which is whatever runs in the namespaces that
//! have not opted in. Its owners may never have heard of podplacer, and a CNI is often among it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use crate::engine::kubernetes::{Facts, Need, Workload};
use crate::engine::policy::{ANY_VALUE, Breach, Loaded, Reservation, ReservationSet};
use crate::engine::text::{Text, counted, joined, quoted};
use crate::engine::yaml::Diagnostic;

/// The most workloads that one message names. More would make it unreadable.
const NAMES_SHOWN: usize = 20;

/// Finds the platform's workloads that some reservations refuse, and those in force do not.
pub struct Trial<'p> {
    in_force: &'p [ReservationSet],
    harms: Vec<Harm<'p>>,
    reported: BTreeSet<String>,
}

/// The workloads that one reservation would refuse.
pub struct Harm<'p> {
    pub reservation: &'p Reservation,
    /// The workloads, each as `DaemonSet calico-system/calico-node`.
    workloads: BTreeSet<String>,
    /// The taint values that each refused workload's namespace would have to be allowed.
    lacking: BTreeMap<Text, BTreeSet<Text>>,
}

impl<'p> Trial<'p> {
    pub fn new(
        proposed: impl IntoIterator<Item = &'p Reservation>,
        in_force: &'p [ReservationSet],
    ) -> Self {
        let is_new = |reservation: &&Reservation| {
            !reservation.audit && !in_force.iter().any(|set| set.implies(reservation))
        };
        let harmless = |reservation| Harm { reservation, workloads: [].into(), lacking: [].into() };
        let harms = proposed.into_iter().filter(is_new).map(harmless).collect();
        Self { in_force, harms, reported: BTreeSet::new() }
    }

    /// Whether the reservations could refuse anything new. If not, nothing need be listed.
    pub fn is_needed(&self) -> bool {
        !self.harms.is_empty()
    }

    /// Judges one workload, which messages call `title`. `facts` has its namespace and its class.
    pub fn add(&mut self, title: &str, pod: &Workload, facts: &Facts) -> Result<(), Need> {
        if self.reported.contains(title) {
            return Ok(());
        }
        // Nothing tells whether a cluster adds tolerations for resources, so both kinds are tried.
        for has_plugin in [false, true] {
            let breach = |reservation| breach(reservation, pod, facts, has_plugin);
            // During an edit, the API server refuses only what every set refuses.
            let mut sets = self.in_force.iter().filter(|set| !set.is_open()).peekable();
            let mut is_refused_now = sets.peek().is_some();
            for set in sets {
                let mut breaches = set.enforced().map(breach);
                is_refused_now &= breaches.find_map(Result::transpose).transpose()?.is_some();
            }
            for harm in self.harms.iter_mut().filter(|_| !is_refused_now) {
                let accepted = harm.reservation.accept_refusals.as_ref();
                if !accepted.is_some_and(|pattern| pattern.matches(&pod.namespace))
                    && let Some(breach) = breach(harm.reservation)?
                {
                    harm.workloads.insert(title.to_owned());
                    harm.lacking.entry(pod.namespace.clone()).or_default().extend(breach.lacking);
                }
            }
        }
        Ok(())
    }

    /// Leaves out the workloads that `harms` name already.
    pub fn apart_from(mut self, harms: &[Harm]) -> Self {
        self.reported.extend(harms.iter().flat_map(|harm| harm.workloads.iter().cloned()));
        self
    }

    pub fn harms(mut self) -> Vec<Harm<'p>> {
        self.harms.retain(|harm| !harm.workloads.is_empty());
        self.harms
    }
}

/// How `pod` breaks the reservation, if it does. `has_plugin` says whether the cluster gives a Pod a
/// toleration for each resource that it requests.
fn breach<'p>(
    reservation: &'p Reservation,
    pod: &Workload,
    facts: &Facts,
    has_plugin: bool,
) -> Result<Option<Breach<'p>>, Need> {
    let of_class = facts.added_by(pod.scheduling.runtime_class()).map(|class| &class.tolerations);
    let tolerations = pod.scheduling.tolerations.iter().chain(of_class.into_iter().flatten());
    match reservation.breach(tolerations, pod.node_name.is_some(), pod, facts)? {
        None if has_plugin => reservation.breach_for_resource(pod, facts),
        found => Ok(found),
    }
}

impl Harm<'_> {
    /// The error that makes the reservation's version invalid. `None` unless it is in `loaded`.
    pub fn error(&self, loaded: &Loaded) -> Option<Diagnostic> {
        let error =
            Diagnostic::error(&loaded.source, self.reservation.span, self.message("the Pods of"));
        self.is_in(loaded).then(|| error.with_help(self.help()))
    }

    /// The warning about refusals that hold no edit back: of running Pods when they are made again,
    /// and of workloads that the reservations in force refuse already.
    pub fn warning(&self, loaded: &Loaded) -> Option<Diagnostic> {
        let message = self.message("the next Pod of");
        let warning = Diagnostic::warning(&loaded.source, self.reservation.span, message);
        self.is_in(loaded).then(|| warning.with_help(self.help()))
    }

    fn is_in(&self, loaded: &Loaded) -> bool {
        loaded.document.reservations.iter().any(|ours| std::ptr::eq(ours, self.reservation))
    }

    fn message(&self, pods: &str) -> String {
        let shown = joined(self.workloads.iter().take(NAMES_SHOWN), ", ");
        let more = match self.workloads.len().saturating_sub(NAMES_SHOWN) {
            0 => String::new(),
            count => format!(" and {}", counted(count, "more workload")),
        };
        format!("reservation {} would refuse {pods} {shown}{more}", quoted(&self.reservation.name))
    }

    /// The `allow` entries and the `acceptRefusals` list that would each mend the harm, ready to
    /// paste. Each namespace is given no more than it needs.
    fn help(&self) -> String {
        let mut by_values = BTreeMap::<String, Vec<&Text>>::new();
        for (namespace, values) in &self.lacking {
            let values = match values.iter().collect::<Vec<_>>()[..] {
                _ if values.contains(ANY_VALUE) => format!("{ANY_VALUE:?}"),
                [only] => format!("{only:?}"),
                ref several => format!("{several:?}"),
            };
            by_values.entry(values).or_default().push(namespace);
        }
        let entries = by_values.iter().map(|(values, namespaces)| {
            format!("  - {{value: {values}, namespace: {}}}", yaml_list(namespaces.iter().copied()))
        });
        format!(
            "to let them run, add this under `allow`:\n{}\n\
             or, if they are meant to be refused, give the reservation:\n  acceptRefusals: {}",
            joined(entries, "\n"),
            yaml_list(self.lacking.keys())
        )
    }
}

/// The names as a YAML list. A policy reads each as it is typed, but for `null`, which needs quotes.
fn yaml_list<'a>(namespaces: impl Iterator<Item = &'a Text> + Clone) -> String {
    let names = namespaces.map(|name| if name == "null" { "\"null\"" } else { name });
    format!("[{}]", joined(names, ", "))
}

/// Why a version that loads may not come into force. It is one line, for a log or an Event.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct Objection(String);

impl Objection {
    /// The objection that names `harms`. `None` if there are none.
    pub fn to(harms: &[Harm]) -> Option<Self> {
        let lines = harms.iter().map(|harm| {
            let help = harm.help();
            format!("{}; {}", harm.message("the Pods of"), joined(help.lines().map(str::trim), " "))
        });
        (!harms.is_empty()).then(|| Self(joined(lines, "; ").to_string()))
    }

    pub fn untried(cause: &dyn Display) -> Self {
        Self(format!(
            "this version waits until its reservations can be tried on the cluster's workloads: {cause}"
        ))
    }
}
