//! Finding the Helm values in the files that `import` is given. A file holds bare values, or
//! manifests among which are Flux's `HelmRelease`s.

use std::sync::Arc;

use super::Chart;
use super::draft::Draft;
use super::values::{HelmValue, Location, Values};
use crate::engine::text::{Text, quoted};
use crate::engine::yaml::{Diagnostic, Source};

/// The contents of the files, in the order in which they are layered.
#[derive(Default)]
pub struct Given {
    /// The bare values that came before any release.
    under: Values,
    releases: Vec<Release>,
    /// The bare values that came after a release.
    over: Vec<Values>,
}

/// The values of one installation of a chart.
#[derive(Default)]
pub struct Installation {
    pub values: Values,
    /// The published name of the chart, if a `HelmRelease` gives it.
    pub chart_name: Option<&'static str>,
}

/// A `HelmRelease`, with its patches laid over it.
struct Release {
    name: Text,
    namespace: Option<Text>,
    /// Where the release's `spec` starts.
    place: Location,
    spec: Values,
}

impl Given {
    /// Adds the documents of one file, over those of the earlier files.
    pub fn add(&mut self, source: &Arc<Source>) -> Result<(), Diagnostic> {
        let is_manifest = |document: &Values| {
            ["apiVersion", "kind"].iter().all(|key| document.at(&[key]).is_some())
        };
        let (manifests, bare): (Vec<_>, _) =
            Values::read(source)?.into_iter().partition(is_manifest);
        if self.releases.is_empty() {
            for values in bare {
                self.under.layer(values);
            }
        } else {
            self.over.extend(bare);
        }
        let (has_manifests, mut releases) = (!manifests.is_empty(), Vec::new());
        for manifest in manifests {
            collect_releases(manifest, &mut releases);
        }
        if has_manifests && releases.is_empty() {
            let error = Diagnostic::error(source, None, "these manifests hold no HelmRelease");
            return Err(error.with_help("give one, or the chart's values"));
        }
        for release in releases {
            match self.releases.iter_mut().rfind(|earlier| earlier.is_patched_by(&release)) {
                Some(earlier) => earlier.spec.layer(release.spec),
                None => self.releases.push(release),
            }
        }
        Ok(())
    }

    /// The installations to translate, of which there is at least one. The bare values go with the
    /// first.
    pub fn installations(
        self,
        chart: Chart,
        draft: &mut Draft,
    ) -> Result<Vec<Installation>, Diagnostic> {
        let mut installations = Vec::new();
        for release in choose(self.releases, chart, draft) {
            installations.push(release.install(chart, draft)?);
        }
        installations.resize_with(installations.len().max(1), Installation::default);
        let first = &mut installations[0].values;
        let own = std::mem::replace(first, self.under);
        for values in [own].into_iter().chain(self.over) {
            first.layer(values);
        }
        Ok(installations)
    }
}

/// The first release of each published chart that `chart` stands for. Failing that, the only release
/// that does not say which chart it is for. Warns of the others that the user may have meant.
fn choose(releases: Vec<Release>, chart: Chart, draft: &mut Draft) -> Vec<Release> {
    let (mut chosen, mut others) = (Vec::<Release>::new(), Vec::new());
    for release in releases {
        let name = release.published_name(chart);
        if name.is_some() && chosen.iter().all(|earlier| earlier.published_name(chart) != name) {
            chosen.push(release);
        } else {
            others.push(release);
        }
    }
    let may_be_meant = |release: &Release| {
        release.stated_chart().is_none() || release.published_name(chart).is_some()
    };
    if chosen.is_empty() && others.iter().filter(|release| may_be_meant(release)).count() == 1 {
        chosen.extend(others.extract_if(.., |release| may_be_meant(release)));
    }
    for release in others {
        let help = match release.stated_chart().filter(|_| !may_be_meant(&release)) {
            // A repository's releases of other charts are no surprise beside the right one.
            Some(_) if !chosen.is_empty() => continue,
            Some(other) => format!("it is for another chart, {}", quoted(other)),
            None if release.spec.at(&["values"]).is_none() => continue,
            None => format!("if it is {chart}'s, import it by itself"),
        };
        let message = format!("HelmRelease {} is not carried over", quoted(&release.name));
        draft.warn(release.place.warning(message, help));
    }
    chosen
}

/// Adds `manifest` to `releases` if it is a `HelmRelease`, or else the releases among its `items`.
fn collect_releases(mut manifest: Values, releases: &mut Vec<Release>) {
    let text = |path: &[&str]| manifest.at(path)?.value.text().map(Text::from);
    let is_release = text(&["kind"]).is_some_and(|kind| kind == "HelmRelease");
    let (name, namespace) = (text(&["metadata", "name"]), text(&["metadata", "namespace"]));
    let Some(entry) = manifest.take(if is_release { "spec" } else { "items" }) else { return };
    match entry.value {
        HelmValue::Map(spec) if is_release => {
            releases.push(Release {
                name: name.unwrap_or_default(),
                namespace,
                place: entry.place,
                spec,
            });
        }
        HelmValue::List(items) => {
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
    /// Whether `patch` is the same release. Either may leave out the namespace and the chart.
    fn is_patched_by(&self, patch: &Self) -> bool {
        let agree = |ours: Option<&str>, theirs| ours.zip(theirs).is_none_or(|(a, b)| a == b);
        self.name == patch.name
            && agree(self.namespace.as_deref(), patch.namespace.as_deref())
            && agree(self.stated_chart(), patch.stated_chart())
    }

    /// The chart that `spec.chart` names, without its path.
    fn stated_chart(&self) -> Option<&str> {
        // Flux v1's Helm operator has the name in the second place.
        let entry = self.spec.at(&["chart", "spec", "chart"]).or(self.spec.at(&["chart", "name"]));
        entry?.value.text()?.trim_end_matches('/').rsplit('/').next()
    }

    /// Which of the published charts that `chart` stands for this release names, if any. A release
    /// with a `chartRef` names only a source, which is often called after its chart.
    fn published_name(&self, chart: Chart) -> Option<&'static str> {
        let source = || self.spec.at(&["chartRef", "name"])?.value.text();
        let name = self.stated_chart().or_else(source)?;
        chart.published_names().iter().copied().find(|published| *published == name)
    }

    /// Takes the release's values, and warns of the other places from which it may get a placement.
    fn install(mut self, chart: Chart, draft: &mut Draft) -> Result<Installation, Diagnostic> {
        for (key, help) in [
            ("valuesFrom", "give those values too, in a file before this one"),
            ("postRenderers", "if a patch there places Pods, write that into a rule by hand"),
        ] {
            if let Some(entry) = self.spec.get(key) {
                draft.warn(entry.place.warning(format!("{} is not read", quoted(key)), help));
            }
        }
        let values = self.spec.section("values")?.map(std::mem::take).unwrap_or_default();
        Ok(Installation { values, chart_name: self.published_name(chart) })
    }
}
