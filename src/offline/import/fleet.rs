//! The rules for Fleet's top-level values and for its shards.

use std::collections::{HashMap, HashSet};

use super::draft::{Draft, RuleHeading, scalar};
use super::fields::placement;
use super::values::{HelmEntry, HelmValue, Location, Values};
use crate::engine::kubernetes::Syntax;
use crate::engine::text::{Text, quoted};
use crate::engine::yaml::Diagnostic;

/// Moves the top-level placement, and that of each shard, from `values` into rules.
pub fn translate(values: &mut Values, draft: &mut Draft) -> Result<(), Diagnostic> {
    let global = values.section("nodeSelector")?.cloned().unwrap_or_default();
    let heading = RuleHeading {
        comment: "The top-level values: for the controllers, and for their git and cleanup Jobs.",
        name: "fleet",
        scope: &["match: {controller: fleet}", "except: {component: fleet-agent}"],
    };
    let fields = placement(values, draft)?;
    draft.rule(&heading, &fields);

    let Some(HelmEntry { place, value, .. }) = values.get("shards") else { return Ok(()) };
    let malformed =
        || place.error("`shards` is not a list of shards", "write each as `- id: NAME`");
    let HelmValue::List(shards) = value else { return Err(malformed()) };
    let mut seen = HashSet::new();
    for shard in shards {
        let HelmValue::Map(shard) = shard else { return Err(malformed()) };
        let (id, at) = shard_id(shard, place)?;
        if seen.insert(id.clone()) {
            shard_rules(&id, shard, &global, draft)?;
        } else {
            let message = format!("the second shard {} is not carried over", quoted(&id));
            draft.warn(at.warning(message, "Fleet uses the first"));
            *shard = Values::default();
        }
    }
    Ok(())
}

/// Writes the rules for one shard. Where its selector and the `global` one give a key different
/// values, the shard's Deployments get the shard's value and its git Jobs the global one. That takes
/// a second rule.
fn shard_rules(
    id: &str,
    shard: &mut Values,
    global: &Values,
    draft: &mut Draft,
) -> Result<(), Diagnostic> {
    let globals: HashMap<_, _> =
        global.entries().filter_map(|label| Some((&label.key, label.value.text()?))).collect();
    let is_disputed = |label: &mut HelmEntry| {
        globals.get(&label.key).zip(label.value.text()).is_some_and(|(global, own)| *global != own)
    };
    let (mut whole, mut disputed) = (global.clone(), None);
    if let Some(selector) = shard.section("nodeSelector")? {
        whole.layer(Values(selector.entries().cloned().collect()));
        disputed = selector.0.extract_if(.., is_disputed).last();
    }
    let matcher = format!("match: {{controller: fleet, shard: {}}}", scalar(id));
    let heading = RuleHeading {
        comment: "One of `shards`, on top of the top-level values.",
        name: &format!("fleet-shard-{id}"),
        scope: &[&matcher],
    };
    let fields = placement(shard, draft)?;
    draft.rule(&heading, &fields);

    if let Some(HelmEntry { place, .. }) = disputed {
        let heading = RuleHeading {
            comment: "Where both set a key, the shard's value wins, but not for its git Jobs.",
            name: &format!("fleet-shard-{id}-controllers"),
            scope: &[&matcher, "except: {component: git-sync}", "replace: [nodeSelector]"],
        };
        let value = HelmValue::Map(whole);
        draft.rule(&heading, &[HelmEntry { key: "nodeSelector".into(), place, value }]);
    }
    Ok(())
}

/// Takes a shard's id, as the chart puts it in a label, and the place where it is written.
fn shard_id(shard: &mut Values, list: &Location) -> Result<(Text, Location), Diagnostic> {
    let Some(HelmValue::Scalar { text, is_bare, place }) = shard.take("id").map(|id| id.value)
    else {
        let at = shard.entries().next().map_or(list, |entry| &entry.place);
        return Err(at.error("a shard has no `id`", "add `id: NAME`"));
    };
    if !Syntax::LabelValue.allows(&text) {
        let message = format!("{} is not a valid shard id", quoted(&text));
        return Err(place.error(message, Syntax::LabelValue.advice()));
    }
    // Helm writes 010 as 8, 1.10 as 1.1 and 1000000 as 1e+06.
    let survives = text.parse().is_ok_and(|id: u32| id < 1_000_000 && id.to_string() == text);
    if is_bare && !survives {
        let message = format!("Helm may not spell the id {} as it is written", quoted(&text));
        return Err(place.error(message, "write the id that the shard really has, in quotes"));
    }
    Ok((text, place))
}
