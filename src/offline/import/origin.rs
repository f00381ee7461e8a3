//! Which chart some values are for. Another's would give rules that match no Pod.

use super::values::{Entry, Place, Values};
use super::{Chart, PLACEMENT_KEYS};
use crate::engine::text::quoted;
use crate::engine::yaml::Diagnostic;

/// A published chart that can be told from the others.
#[derive(PartialEq)]
pub struct Known {
    pub name: &'static str,
    /// The argument of `import` that reads it.
    read_by: Option<Chart>,
    /// Top-level values that none of the others here has. A chart that is not here may.
    marks: &'static [&'static str],
}

pub const FLEET_AGENT: &str = "fleet-agent";
pub const FLUX_1: &str = "flux";
pub const FLUX_2: &str = "flux2";

const KNOWN: [Known; 7] = [
    Known {
        name: "fleet",
        read_by: Some(Chart::Fleet),
        marks: &[
            "shards",
            "agentImage",
            "apiServerURL",
            "bootstrap",
            "gitjob",
            "gitops",
            "helmops",
        ],
    },
    Known { name: FLEET_AGENT, read_by: Some(Chart::Fleet), marks: &["fleetAgent"] },
    Known {
        name: FLUX_1,
        read_by: Some(Chart::Flux),
        marks: &["git", "helmOperator", "memcached", "registry", "syncGarbageCollection"],
    },
    Known {
        name: FLUX_2,
        read_by: Some(Chart::Flux),
        marks: &[
            "sourceController",
            "kustomizeController",
            "helmController",
            "notificationController",
            "imageReflectionController",
            "imageAutomationController",
            "sourceWatcher",
        ],
    },
    Known { name: "knative-operator", read_by: Some(Chart::Knative), marks: &["knative_operator"] },
    Known { name: "flux-instance", read_by: None, marks: &["instance"] },
    Known {
        name: "flux-operator",
        read_by: None,
        marks: &["apiPriority", "marketplace", "reporting", "web"],
    },
];

/// Many charts have these. Of the two whose placement is at the top level, flux-operator does and
/// flux does not.
const NOT_FLUX_1: [&str; 8] = [
    "commonAnnotations",
    "commonLabels",
    "extraArgs",
    "hostNetwork",
    "installCRDs",
    "logLevel",
    "multitenancy",
    "serviceMonitor",
];

impl Known {
    pub fn named(name: &str) -> Option<&'static Self> {
        KNOWN.iter().find(|known| known.name == name)
    }

    /// The chart that `values` look like, with what shows it. One that `chart` reads comes first.
    pub fn behind(values: &Values, chart: Chart) -> Option<(&'static Self, &Entry)> {
        let mark = |keys: &[&str]| {
            values.entries().find(|it| keys.contains(&it.key.as_str()) && !it.value.is_empty())
        };
        let marked = KNOWN.iter().filter_map(|known| Some((known, mark(known.marks)?)));
        marked.min_by_key(|(known, _)| !known.is_read_by(chart)).or_else(|| {
            let operator =
                Self::named("flux-operator").zip(operators_image(values).or(mark(&NOT_FLUX_1)));
            operator.filter(|_| chart == Chart::Flux && placement_in(values).is_some())
        })
    }

    pub fn is_read_by(&self, chart: Chart) -> bool {
        self.read_by == Some(chart)
    }
}

/// A placement at the top level.
pub fn placement_in(values: &Values) -> Option<&Entry> {
    values.entries().find(|it| PLACEMENT_KEYS.contains(&it.key.as_str()) && !it.value.is_empty())
}

/// Unlike a key, this leaves no doubt whose the values are.
pub fn operators_image(values: &Values) -> Option<&Entry> {
    let image = values.at(&["image", "repository"]);
    image.filter(|it| it.value.text().is_some_and(|it| it.ends_with("/flux-operator")))
}

/// `evidence` completes "these values are the chart's, …".
pub fn another_charts(name: &str, evidence: &str, at: &Place) -> Diagnostic {
    let message = format!(
        "these are the values of another chart, {}, {evidence}, so they are not carried over",
        quoted(name)
    );
    at.warning(message, advice(name))
}

pub fn perhaps_another_charts(name: &str, mark: &Entry) -> Diagnostic {
    let message = format!(
        "these may be the values of another chart, {}, to judge by {}",
        quoted(name),
        quoted(&mark.key)
    );
    mark.place.warning(message, format!("if so, {}", advice(name)))
}

fn advice(name: &str) -> String {
    match (name, Known::named(name).and_then(|it| it.read_by)) {
        (_, Some(chart)) => format!("use `podplacer import {chart}`"),
        ("flux-operator", _) => "they place only the operator: write a rule with `match: \
                                 {podSelector: app.kubernetes.io/name=flux-operator}`"
            .into(),
        ("flux-instance", _) => {
            "write what its patches set into a rule with `match: {controller: flux}`".into()
        }
        _ => "`import` does not read that chart: write a rule by hand".into(),
    }
}
