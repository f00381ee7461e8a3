//! Where each chart keeps its placement, and which Pods that is for.

use std::collections::{BTreeMap, HashSet};

use super::draft::{Draft, Heading, scalar};
use super::fields::{annotations, placement};
use super::values::{Entry, HelmValue, Place, Values};
use crate::engine::kubernetes::Syntax;
use crate::engine::text::{Text, quoted};
use crate::engine::yaml::Diagnostic;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Chart {
    /// The fleet and fleet-agent charts
    Fleet,
    /// The flux (v1) and flux2 charts
    Flux,
    /// The knative-operator chart
    Knative,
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

    /// Moves what it can from `values` into rules.
    pub fn translate(self, values: &mut Values, draft: &mut Draft) -> Result<(), Diagnostic> {
        // The key of a component's Pod annotations. Knative's `annotations` are its Deployment's.
        let (sections, annotations): (&[Section], _) = match self {
            Self::Fleet => {
                fleet(values, draft)?;
                fleet_annotations(values, draft);
                (&FLEET, None)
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
        [] => "The top-level values.".to_owned(),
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

fn fleet(values: &mut Values, draft: &mut Draft) -> Result<(), Diagnostic> {
    let global: BTreeMap<Text, Text> = (values.section("nodeSelector")?.iter())
        .flat_map(|selector| selector.entries())
        .filter_map(|entry| Some((entry.key.clone(), text_of(entry)?.clone())))
        .collect();
    let heading = Heading {
        comment: "The top-level values: for the controllers, and for their git and cleanup Jobs.",
        name: "fleet",
        scope: &["match: {controller: fleet}", "except: {component: fleet-agent}"],
    };
    let fields = placement(values, draft)?;
    draft.rule(&heading, &fields);

    let Some(Entry { place, value, .. }) = values.get("shards") else { return Ok(()) };
    let malformed =
        || place.error("`shards` is not a list of shards", "write each as `- id: NAME`");
    let HelmValue::List(shards) = value else { return Err(malformed()) };
    let mut seen = HashSet::new();
    for shard in shards {
        let HelmValue::Map(shard) = shard else { return Err(malformed()) };
        let (id, at) = shard_id(shard, place)?;
        if !seen.insert(id.clone()) {
            let message = format!("the second shard {} is not carried over", quoted(&id));
            draft.warn(at.warning(message, "Fleet uses the first"));
            *shard = Values::default();
            continue;
        }
        if let Some(selector) = shard.section("nodeSelector")? {
            let overruled = |it: &mut Entry| {
                global.get(&it.key).zip(text_of(it)).is_some_and(|(global, own)| global != own)
            };
            for Entry { key, place, .. } in selector.0.extract_if(.., overruled) {
                let message =
                    format!("{} of shard {} is not carried over", quoted(&key), quoted(&id));
                let help =
                    format!("Fleet lets the top-level value, {}, win", quoted(&global[&key]));
                draft.warn(place.warning(message, help));
            }
        }
        let heading = Heading {
            comment: "One of `shards`, on top of the top-level values.",
            name: &format!("fleet-shard-{id}"),
            scope: &[&format!("match: {{controller: fleet, shard: {}}}", scalar(&id))],
        };
        let fields = placement(shard, draft)?;
        draft.rule(&heading, &fields);
    }
    Ok(())
}

/// The id as the chart puts it in a label, and where it is written.
fn shard_id(shard: &mut Values, list: &Place) -> Result<(Text, Place), Diagnostic> {
    let Some(HelmValue::Scalar { text, is_bare, place }) = shard.take("id").map(|it| it.value)
    else {
        let at = shard.entries().next().map_or(list, |entry| &entry.place);
        return Err(at.error("a shard has no `id`", "add `id: NAME`"));
    };
    if !Syntax::LabelValue.allows(&text) {
        let message = format!("{} is not a valid shard id", quoted(&text));
        return Err(place.error(message, Syntax::LabelValue.advice()));
    }
    // Helm writes 010 as 8, 1.10 as 1.1 and 1000000 as 1e+06.
    let survives = text.parse().is_ok_and(|it: u32| it < 1_000_000 && it.to_string() == text);
    if is_bare && !survives {
        let message = format!("Helm may not spell the id {} as it is written", quoted(&text));
        return Err(place.error(message, "write the id that the shard really has, in quotes"));
    }
    Ok((text, place))
}

fn text_of(entry: &Entry) -> Option<&Text> {
    match &entry.value {
        HelmValue::Scalar { text, .. } => Some(text),
        _ => None,
    }
}
