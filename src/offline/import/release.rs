//! A file of Helm values, or of manifests among which a Flux `HelmRelease` holds them.

use std::sync::Arc;

use super::Chart;
use super::draft::Draft;
use super::origin::{Known, another_charts};
use super::values::{HelmValue, Place, Values};
use crate::engine::text::quoted;
use crate::engine::yaml::{Diagnostic, Source};

#[derive(Default)]
pub struct Given {
    pub values: Values,
    /// The chart, if a `HelmRelease` has named it.
    pub chart: Option<&'static Known>,
}

struct Release {
    spec: Values,
}

impl Given {
    /// Lays a file's values over those so far.
    pub fn add(
        &mut self,
        source: &Arc<Source>,
        chart: Chart,
        draft: &mut Draft,
    ) -> Result<(), Diagnostic> {
        let is_manifest =
            |it: &Values| ["apiVersion", "kind"].iter().all(|key| it.at(&[key]).is_some());
        let (manifests, bare): (Vec<_>, _) =
            Values::read(source)?.into_iter().partition(is_manifest);
        for values in bare {
            self.values.layer(values);
        }
        if manifests.is_empty() {
            return Ok(());
        }
        let mut releases = Vec::new();
        for manifest in manifests {
            collect_releases(manifest, &mut releases);
        }
        if releases.is_empty() {
            let error = Diagnostic::error(source, None, "these manifests hold no HelmRelease");
            return Err(error.with_help("give one, or the chart's values"));
        }
        // A repository's other releases are no surprise beside the right one.
        if releases.iter().any(|it| it.is_for(chart)) {
            releases.retain(|it| it.is_for(chart) || it.chart_name().is_none());
        }
        let is_alone = releases.len() == 1;
        releases.into_iter().try_for_each(|it| self.add_release(it, is_alone, chart, draft))
    }

    fn add_release(
        &mut self,
        mut release: Release,
        is_alone: bool,
        chart: Chart,
        draft: &mut Draft,
    ) -> Result<(), Diagnostic> {
        // A source's name is only the user's word for the chart.
        let is_certain = release.spec.at(&["chartRef"]).is_none() || !is_alone;
        if let Some((name, at)) = release.chart_name().filter(|_| !release.is_for(chart))
            && (is_certain || Known::named(name).is_some())
        {
            draft.warn(another_charts(name, "as the HelmRelease says", at));
            return Ok(());
        }
        if release.spec.at(&["chartRef"]).is_none() {
            self.chart = release.known().or(self.chart);
        }
        for key in ["valuesFrom", "postRenderers"] {
            if let Some(entry) = release.spec.get(key) {
                let help = match key {
                    "valuesFrom" => "give those values too, in a file before this one",
                    _ => "if a patch there places Pods, write that into a rule by hand",
                };
                draft.warn(entry.place.warning(format!("{} is not read", quoted(key)), help));
            }
        }
        self.values.layer(release.spec.section("values")?.map(std::mem::take).unwrap_or_default());
        Ok(())
    }
}

fn collect_releases(mut manifest: Values, releases: &mut Vec<Release>) {
    let is_release = manifest.at(&["kind"]).and_then(|it| it.value.text()) == Some("HelmRelease");
    match manifest.take(if is_release { "spec" } else { "items" }).map(|it| it.value) {
        Some(HelmValue::Map(spec)) if is_release => releases.push(Release { spec }),
        Some(HelmValue::List(items)) => {
            for item in items {
                if let HelmValue::Map(item) = item {
                    collect_releases(item, releases);
                }
            }
        }
        _ => {}
    }
}

impl Release {
    /// `None` in a patch to a release. The last place is that of Flux v1's Helm operator.
    fn chart_name(&self) -> Option<(&str, &Place)> {
        let places = [&["chart", "spec", "chart"][..], &["chartRef", "name"], &["chart", "name"]];
        let entry = places.iter().find_map(|path| self.spec.at(path))?;
        Some((entry.value.text()?.trim_end_matches('/').rsplit('/').next()?, &entry.place))
    }

    fn known(&self) -> Option<&'static Known> {
        Known::named(self.chart_name()?.0)
    }

    fn is_for(&self, chart: Chart) -> bool {
        self.known().is_some_and(|known| known.is_read_by(chart))
    }
}
