//! Turning a chart's Helm values into a policy. The policy is loaded before it is returned, so it passes `check`,
//! and any fault is shown on the line of the values file that it came from. `cluster` makes a policy
//! from the census of a running cluster instead.

mod charts;
mod cluster;
mod draft;
mod fields;
mod fleet;
mod release;
mod values;

use std::sync::Arc;

pub use charts::Chart;
pub use cluster::{ImportedCluster, import_cluster};

use crate::engine::text::quoted;
use crate::engine::yaml::{Diagnostic, Source};
use draft::Draft;
use release::{Given, Installation};
use values::Values;

/// The keys of Helm values that decide where a Pod runs.
const PLACEMENT_KEYS: [&str; 11] = [
    "nodeSelector",
    "tolerations",
    "affinity",
    "nodeAffinity",
    "podAffinity",
    "podAntiAffinity",
    "topologySpreadConstraints",
    "priorityClassName",
    "schedulerName",
    "runtimeClassName",
    "nodeName",
];

pub struct Imported {
    /// The policy, as YAML.
    pub policy: String,
    /// Whether the policy has no rules.
    pub is_empty: bool,
    pub warnings: Vec<Diagnostic>,
}

/// Makes a policy from the values of `chart` in `files`, which are layered as by `helm -f`.
pub fn import(chart: Chart, files: &[Arc<Source>]) -> Result<Imported, Diagnostic> {
    let (mut given, mut draft) = (Given::default(), Draft::new(chart.header()));
    for source in files {
        given.add(source)?;
    }
    for Installation { mut values, chart_name } in given.installations(chart, &mut draft)? {
        chart.translate(chart_name, &mut values, &mut draft)?;
        report_leftovers(&values, "", &mut draft);
    }
    let is_empty = draft.is_empty();
    let (policy, warnings) = draft.finish()?;
    Ok(Imported { policy, is_empty, warnings })
}

/// Warns of each placement that is still in `values`, after the rules have taken theirs out.
fn report_leftovers(values: &Values, prefix: &str, draft: &mut Draft) {
    for entry in values.entries().filter(|entry| !entry.value.is_empty()) {
        let path = format!("{prefix}{}", entry.key);
        let letters = entry.key.replace(['_', '-'], "");
        let meant = PLACEMENT_KEYS.into_iter().find(|key| key.eq_ignore_ascii_case(&letters));
        let help = match meant {
            Some(key) if entry.key != key => format!("did you mean `{key}`?"),
            Some("nodeName") => "a rule has no such field, so keep it in the chart's values".into(),
            Some("affinity") | None => {
                for (step, inner) in entry.value.maps() {
                    report_leftovers(inner, &format!("{path}{step}."), draft);
                }
                continue;
            }
            Some(_) => {
                "this chart has no such value: check the chart's name, or write a rule by hand"
                    .into()
            }
        };
        draft.warn(entry.place.warning(format!("{} is not carried over", quoted(&path)), help));
    }
}
