//! Taking a rule's fields out of one section of the values. Whatever would mean something else in
//! a rule is left out, with a warning.

use super::draft::{Draft, RuleHeading};
use super::values::{HelmEntry, HelmValue, Values};
use crate::engine::kubernetes::{PREFERRED, REQUIRED};
use crate::engine::text::quoted;
use crate::engine::yaml::Diagnostic;

/// Moves the placement out of `section`.
pub fn placement(section: &mut Values, draft: &mut Draft) -> Result<Vec<HelmEntry>, Diagnostic> {
    let selector = section.take_as_written("nodeSelector");
    for (_, labels) in selector.iter().flat_map(|entry| entry.value.maps()) {
        for HelmEntry { key, place, .. } in labels.0.iter().filter(|label| label.value.is_hollow())
        {
            let message = format!("{} has no value, and is not carried over", quoted(key));
            draft.warn(place.warning(message, "to select the empty value, write \"\""));
        }
    }
    let tolerations = section.take("tolerations");
    let affinity = affinity(section, draft)?;
    let mut spread = section.take("topologySpreadConstraints");
    if let Some(list) = &mut spread {
        drop_terms_without_selector(list, draft);
    }
    let fields = [selector, tolerations, affinity, spread, section.take("priorityClassName")];
    Ok(fields.into_iter().flatten().filter(|field| !field.value.is_empty()).collect())
}

fn affinity(section: &mut Values, draft: &mut Draft) -> Result<Option<HelmEntry>, Diagnostic> {
    let Some(written) = section.section("affinity")? else { return Ok(None) };
    for kind in ["podAffinity", "podAntiAffinity"] {
        let lists = written.section(kind)?.into_iter().flat_map(|lists| &mut lists.0);
        for list in lists.filter(|list| [REQUIRED, PREFERRED].contains(&list.key.as_str())) {
            drop_terms_without_selector(list, draft);
        }
    }
    let kinds = ["nodeAffinity", "podAffinity", "podAntiAffinity"].map(|key| written.take(key));
    let kinds = Values(kinds.into_iter().flatten().collect());
    let place = kinds.0.first().map(|first| first.place.clone());
    Ok(place.map(|place| HelmEntry { key: "affinity".into(), place, value: HelmValue::Map(kinds) }))
}

/// Removes the terms in `list` that have no `labelSelector`. In a Pod such a term selects nothing,
/// but in a rule it would select the Pod's siblings.
fn drop_terms_without_selector(list: &mut HelmEntry, draft: &mut Draft) {
    let HelmValue::List(terms) = &mut list.value else { return };
    terms.retain(|term| {
        let HelmValue::Map(term) = term else { return true };
        let keeps = has_selector(term);
        if !keeps {
            let place = term.entries().next().map_or(&list.place, |first| &first.place);
            let message = "a term with no `labelSelector` is not carried over";
            let help = "it selects no Pod: give it a `labelSelector`, or add it to the rule by \
                        hand, where it means the Pod's siblings";
            draft.warn(place.warning(message.into(), help));
        }
        keeps
    });
}

fn has_selector(term: &Values) -> bool {
    term.entries().any(|entry| match (entry.key.as_str(), &entry.value) {
        ("podAffinityTerm", HelmValue::Map(inner)) => has_selector(inner),
        (key, _) => key == "labelSelector",
    })
}

/// Moves the Pods' annotations, which are under `key`, out of `section`. Most have nothing to do
/// with placement, so one that a rule cannot set is no reason to fail.
pub fn annotations(section: &mut Values, key: &str, draft: &mut Draft) -> Option<HelmEntry> {
    let HelmEntry { place, value: HelmValue::Map(mut written), .. } = section.take(key)? else {
        return None;
    };
    let field = |entries| HelmEntry {
        key: "annotations".into(),
        place: place.clone(),
        value: HelmValue::Map(Values(entries)),
    };
    written.0.retain(|annotation| {
        let is_refused = !annotation.value.is_hollow() && !can_set(field(vec![annotation.clone()]));
        if is_refused {
            let message = format!("the annotation {} is not carried over", quoted(&annotation.key));
            let help = "a rule cannot set it, so keep it in the chart's values";
            draft.warn(annotation.place.warning(message, help));
        }
        !is_refused
    });
    Some(field(written.0)).filter(|field| !field.value.is_empty())
}

/// Whether a rule that sets only `field` is valid.
fn can_set(field: HelmEntry) -> bool {
    let mut trial = Draft::new("");
    trial.rule(&RuleHeading { comment: "", name: "trial", scope: &[] }, &[field]);
    trial.finish().is_ok()
}
