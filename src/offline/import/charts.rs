//! Where each chart keeps its placement, and which Pods that is for.

use std::fmt::{self, Display};

use super::draft::{Draft, Heading};
use super::fields::{annotations, placement};
use super::fleet;
use super::origin::{FLEET_AGENT, FLUX_2, Known};
use super::values::{Entry, HelmValue, Values};
use crate::engine::yaml::Diagnostic;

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

/// The path to a component's values, its controller and its name.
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

    /// Moves what it can from `values` into rules. `known` is their chart, if that is known.
    pub fn translate(
        self,
        known: Option<&Known>,
        values: &mut Values,
        draft: &mut Draft,
    ) -> Result<(), Diagnostic> {
        // The key of a component's Pod annotations. Knative's `annotations` are its Deployment's.
        let (sections, annotations): (&[Section], _) = match self {
            // That chart ignores a placement at the top level, which would be a rule for the rest of Fleet.
            Self::Fleet if known.is_some_and(|it| it.name == FLEET_AGENT) => (&FLEET, None),
            Self::Fleet => {
                fleet::translate(values, draft)?;
                fleet_annotations(values, draft);
                (&FLEET, None)
            }
            // That chart ignores a placement at the top level, which would be a rule for Flux v1.
            Self::Flux if known.is_some_and(|it| it.name == FLUX_2) => {
                (&FLUX[2..], Some("annotations"))
            }
            Self::Flux => (&FLUX, Some("annotations")),
            Self::Knative => (&KNATIVE, Some("podAnnotations")),
        };
        sections.iter().try_for_each(|section| component(section, annotations, values, draft))
    }
}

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

fn component_rule(section: (&[&str], &str, &str), fields: &[Entry], draft: &mut Draft) {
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
    draft.rule(&Heading { comment: &comment, name: &name, scope: &[&scope] }, fields);
}

fn fleet_annotations(values: &mut Values, draft: &mut Draft) {
    const SECTION: &str = "extraAnnotations";
    let Some(Entry { value: HelmValue::Map(section), .. }) = values.get(SECTION) else { return };
    for (key, component) in FLEET_ANNOTATED {
        let field = annotations(section, key, draft);
        component_rule((&[SECTION, key], "fleet", component), field.as_slice(), draft);
    }
}
