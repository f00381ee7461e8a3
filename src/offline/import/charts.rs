//! Where each chart keeps its placement, and which Pods that is for.

use std::fmt::{self, Display};

use super::draft::{Draft, RuleHeading};
use super::fields::{annotations, placement};
use super::fleet;
use super::values::{HelmEntry, HelmValue, Values};
use crate::engine::yaml::Diagnostic;

/// The product whose values are imported. It may have several published charts.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Chart {
    /// The fleet and fleet-agent charts
    Fleet,
    /// The flux (v1) and flux2 charts
    Flux,
    /// The knative-operator chart
    Knative,
}

impl Display for Chart {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Fleet => "fleet",
            Self::Flux => "flux",
            Self::Knative => "knative",
        })
    }
}

/// A part of a chart's values: the keys that lead to it, and the controller and the component whose
/// Pods it places.
type Section = (&'static [&'static str], &'static str, &'static str);

const FLEET: [Section; 1] = [(&["fleetAgent"], "fleet", "fleet-agent")];
/// The keys under Fleet's `extraAnnotations`, and their components.
const FLEET_ANNOTATED: [(&str, &str); 3] =
    [("fleetController", "fleet-controller"), ("gitjob", "gitjob"), ("helmops", "helmops")];
const FLUX: [Section; 9] = [
    (&[], "flux-v1", "flux"),
    (&["memcached"], "flux-v1", "memcached"),
    (&["sourceController"], "flux", "source-controller"),
    (&["kustomizeController"], "flux", "kustomize-controller"),
    (&["helmController"], "flux", "helm-controller"),
    (&["notificationController"], "flux", "notification-controller"),
    (&["imageReflectionController"], "flux", "image-reflector-controller"),
    (&["imageAutomationController"], "flux", "image-automation-controller"),
    (&["sourceWatcher"], "flux", "source-watcher"),
];
const KNATIVE: [Section; 2] = [
    (&["knative_operator", "knative_operator"], "knative-operator", "operator"),
    (&["knative_operator", "operator_webhook"], "knative-operator", "webhook"),
];

impl Chart {
    /// The names under which the product's charts are published.
    pub fn published_names(self) -> &'static [&'static str] {
        match self {
            Self::Fleet => &["fleet", "fleet-agent"],
            Self::Flux => &["flux", "flux2"],
            Self::Knative => &["knative-operator"],
        }
    }

    /// The comment at the top of the imported policy.
    pub fn header(self) -> &'static str {
        match self {
            Self::Fleet => {
                "# From Fleet's Helm values. Label each namespace that holds GitRepos:\n\
                 #   kubectl label namespace fleet-local podplacer.io/placement=enabled"
            }
            Self::Flux => {
                "# From Flux's Helm values. Label the namespace that Flux runs in:\n\
                 #   kubectl label namespace flux-system podplacer.io/placement=enabled"
            }
            Self::Knative => {
                "# From the Knative operator's Helm values. Label the namespace that it runs in:\n\
                 #   kubectl label namespace knative-operator podplacer.io/placement=enabled"
            }
        }
    }

    /// Moves each placement that the chart knows from `values` into a rule. `chart_name` is the
    /// published chart, where a `HelmRelease` names it.
    pub fn translate(
        self,
        chart_name: Option<&str>,
        values: &mut Values,
        draft: &mut Draft,
    ) -> Result<(), Diagnostic> {
        // `annotations` is the key of a component's Pod annotations. Knative has another key for
        // them, because its `annotations` go on the Deployment.
        let (sections, annotations): (&[Section], _) = match self {
            // fleet-agent ignores a placement at the top level, which would place the rest of Fleet.
            Self::Fleet if chart_name == Some("fleet-agent") => (&FLEET, None),
            Self::Fleet => {
                fleet::translate(values, draft)?;
                fleet_annotations(values, draft);
                (&FLEET, None)
            }
            // flux2 ignores a placement at the top level, which would place Flux v1.
            Self::Flux if chart_name == Some("flux2") => (&FLUX[2..], Some("annotations")),
            Self::Flux => (&FLUX, Some("annotations")),
            Self::Knative => (&KNATIVE, Some("podAnnotations")),
        };
        sections.iter().try_for_each(|section| component(section, annotations, values, draft))
    }
}

/// Moves the placement and the Pod annotations of one section of `values` into a rule.
fn component(
    section: &Section,
    annotations_key: Option<&str>,
    mut values: &mut Values,
    draft: &mut Draft,
) -> Result<(), Diagnostic> {
    for key in section.0 {
        let Some(inner) = values.section(key)? else { return Ok(()) };
        values = inner;
    }
    let mut fields = placement(values, draft)?;
    fields.extend(annotations_key.and_then(|key| annotations(values, key, draft)));
    component_rule(*section, &fields, draft);
    Ok(())
}

fn component_rule(section: (&[&str], &str, &str), fields: &[HelmEntry], draft: &mut Draft) {
    let (path, controller, component) = section;
    let comment = match path {
        [] => {
            "The top-level values, read as Flux v1's. They do not place Flux v2 or flux-operator."
                .to_owned()
        }
        _ => format!("The values under `{}`.", path.join(".")),
    };
    let name = if component.starts_with(controller) {
        component.to_owned()
    } else {
        format!("{controller}-{component}")
    };
    let scope = format!("match: {{controller: {controller}, component: {component}}}");
    draft.rule(&RuleHeading { comment: &comment, name: &name, scope: &[&scope] }, fields);
}

/// Moves the annotations of Fleet's controllers into rules. They stand apart from the placement.
fn fleet_annotations(values: &mut Values, draft: &mut Draft) {
    const SECTION: &str = "extraAnnotations";
    let Some(HelmEntry { value: HelmValue::Map(section), .. }) = values.get(SECTION) else {
        return;
    };
    for (key, component) in FLEET_ANNOTATED {
        let field = annotations(section, key, draft);
        component_rule((&[SECTION, key], "fleet", component), field.as_slice(), draft);
    }
}
