//! From Helm values to a policy. The policy is loaded before it is returned, so it passes `check`,
//! and any fault is shown on the line of the values file that it came from.

mod charts;
mod draft;
mod fields;
mod fleet;
mod origin;
mod release;
mod values;

use std::sync::Arc;

pub use charts::Chart;

use crate::engine::text::quoted;
use crate::engine::yaml::{Diagnostic, Source};
use draft::Draft;
use origin::{FLEET_AGENT, Known, another_charts, operators_image, perhaps_another_charts};
use release::{Given, Installation};
use values::Values;

/// Values that decide where a Pod runs.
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
    /// As YAML.
    pub policy: String,
    /// Whether it has no rules.
    pub is_empty: bool,
    pub warnings: Vec<Diagnostic>,
}

/// `files` are layered as by `helm -f`.
pub fn import(chart: Chart, files: &[Arc<Source>]) -> Result<Imported, Diagnostic> {
    let (mut given, mut draft) = (Given::default(), Draft::new(chart.header()));
    for source in files {
        given.add(source)?;
    }
    for Installation { mut values, chart: mut known } in given.installations(chart, &mut draft)? {
        if let Some(image) = operators_image(&values).filter(|_| known.is_none()) {
            draft.warn(another_charts("flux-operator", "to judge by the image", &image.place));
            continue;
        }
        match Known::behind(&values, chart).filter(|_| known.is_none()) {
            Some((other, mark)) if !other.is_read_by(chart) => {
                draft.warn(perhaps_another_charts(other.name, mark));
            }
            // One file often holds the values of both of Fleet's charts.
            Some((marked, _)) if marked.name != FLEET_AGENT => known = Some(marked),
            _ => {}
        }
        chart.translate(known, &mut values, &mut draft)?;
        report_leftovers(&values, "", &mut draft);
    }
    let is_empty = draft.is_empty();
    let (policy, warnings) = draft.finish()?;
    Ok(Imported { policy, is_empty, warnings })
}

/// Warns of each placement in `values`, which no longer has those that went into rules.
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
