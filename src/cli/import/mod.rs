//! `podplacer import`. The policy is loaded before it is printed, so it passes `check`, and any
//! fault is shown on the line of the values file that it came from.

mod charts;
mod draft;
mod values;

use std::path::PathBuf;

use super::output::{self, RENDERER};
use super::{Finding, input};
use crate::engine::text::quoted;
use crate::engine::yaml::Diagnostics;
use charts::Chart;
use draft::Draft;
use values::Values;

pub const EXAMPLES: &str = "\
Examples:
  podplacer import fleet values.yaml > policy.yaml
  podplacer import flux values.yaml values-prod.yaml
  helm get values knative-operator -n knative-operator -o yaml | podplacer import knative -";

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

#[derive(clap::Args)]
pub struct Args {
    /// The chart that the values are for
    #[arg(ignore_case = true)]
    chart: Chart,
    /// Helm values, layered as by `helm -f`; `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(args: &Args) -> anyhow::Result<Finding> {
    let mut values = Values::default();
    for source in input::sources(&args.files)? {
        values.layer(Values::read(&source)?);
    }
    let mut draft = Draft::new(args.chart.header());
    args.chart.translate(&mut values, &mut draft)?;
    report_leftovers(&values, "", &mut draft);
    let is_empty = draft.is_empty();
    let (policy, warnings) = draft.finish()?;

    if !warnings.is_empty() {
        output::diagnose(Diagnostics(warnings).render(&RENDERER) + "\n");
    }
    if is_empty {
        output::warn("these values have nothing to carry over, so the policy has no rules");
    }
    output::print(policy)?;
    Ok(Finding::None)
}

/// Warns of each placement in `values`, which no longer has those that went into rules.
fn report_leftovers(values: &Values, prefix: &str, draft: &mut Draft) {
    for entry in values.entries().filter(|entry| !entry.value.is_empty()) {
        let path = format!("{prefix}{}", entry.key);
        let letters = entry.key.replace(['_', '-'], "");
        let meant = PLACEMENT_KEYS.into_iter().find(|key| key.eq_ignore_ascii_case(&letters));
        let help = match meant {
            Some(key) if entry.key != key => format!("did you mean `{key}`?"),
            Some(
                "podAffinity"
                | "podAntiAffinity"
                | "topologySpreadConstraints"
                | "priorityClassName"
                | "nodeName",
            ) => "a rule has no such field, so keep it in the chart's values".to_owned(),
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
