//! Files of Helm values, or of manifests among which Flux `HelmRelease`s hold them.

use std::collections::HashMap;
use std::sync::Arc;

use super::Chart;
use super::draft::Draft;
use super::origin::{FLUX_1, Known, another_charts, placement_in};
use super::values::{HelmValue, Place, Values};
use crate::engine::text::{Text, quoted};
use crate::engine::yaml::{Diagnostic, Source};

#[derive(Default)]
pub struct Given {
    /// Bare values that came before any release.
    under: Values,
    releases: Vec<Release>,
    by_name: HashMap<Text, Namesakes>,
    /// Bare values that came after one.
    over: Vec<Values>,
}

/// The positions in [`Given::releases`] of those with one name.
#[derive(Default)]
struct Namesakes {
    all: Vec<usize>,
    by_namespace: HashMap<Option<Text>, Vec<usize>>,
}

/// The values of one installation of a chart.
#[derive(Default)]
pub struct Installation {
    pub values: Values,
    /// The chart, if a `HelmRelease` has named it.
    pub chart: Option<&'static Known>,
}

/// A `HelmRelease`, with its patches laid over it.
struct Release {
    name: Text,
    namespace: Option<Text>,
    /// Where its `spec` starts.
    place: Place,
    spec: Values,
}

/// What shows that a release is for the chart that is asked for, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Name,
    Marks,
    None,
    Contrary,
}

impl Given {
    pub fn add(&mut self, source: &Arc<Source>) -> Result<(), Diagnostic> {
        let is_manifest =
            |it: &Values| ["apiVersion", "kind"].iter().all(|key| it.at(&[key]).is_some());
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
            let namesakes = self.by_name.entry(release.name.clone()).or_default();
            if let Some(at) = namesakes.patched_by(&release, &self.releases) {
                self.releases[at].spec.layer(release.spec);
            } else {
                namesakes.add(&release, self.releases.len());
                self.releases.push(release);
            }
        }
        Ok(())
    }

    /// One for each chart that `chart` stands for and that has a release. The bare values go with
    /// the first.
    pub fn installations(
        mut self,
        chart: Chart,
        draft: &mut Draft,
    ) -> Result<Vec<Installation>, Diagnostic> {
        self.releases.sort_by_cached_key(|it| it.evidence(chart));
        let (is_alone, mut all) = (self.releases.len() == 1, Vec::<Installation>::new());
        for release in self.releases {
            let known = release.known();
            match release.evidence(chart) {
                Evidence::Name if all.iter().all(|it| it.chart != known) => {
                    all.push(release.install(draft)?);
                }
                Evidence::Marks if all.is_empty() => all.push(release.install(draft)?),
                Evidence::None if is_alone => {
                    if release.values().is_some_and(|it| Known::behind(it, chart).is_none()) {
                        let help = format!("they are read as {chart}'s: make sure that they are");
                        let message = "nothing shows which chart these values are for".into();
                        draft.warn(release.place.warning(message, help));
                    }
                    all.push(release.install(draft)?);
                }
                // A repository's other releases are no surprise beside the right one.
                Evidence::Contrary => {
                    if let Some((name, at)) = release.chart_name().filter(|_| all.is_empty()) {
                        draft.warn(another_charts(name, "as the HelmRelease says", at));
                    }
                }
                Evidence::None if release.values().and_then(placement_in).is_none() => {}
                Evidence::Name | Evidence::Marks | Evidence::None => {
                    let message =
                        format!("HelmRelease {} is not carried over", quoted(&release.name));
                    let help = format!("if it is {chart}'s, import it by itself");
                    draft.warn(release.place.warning(message, help));
                }
            }
        }
        all.resize_with(all.len().max(1), Installation::default);
        let own = std::mem::replace(&mut all[0].values, self.under);
        for values in [own].into_iter().chain(self.over) {
            all[0].values.layer(values);
        }
        Ok(all)
    }
}

fn collect_releases(mut manifest: Values, releases: &mut Vec<Release>) {
    let text = |path: &[&str]| manifest.at(path).and_then(|it| it.value.text()).map(Text::from);
    let is_release = text(&["kind"]).is_some_and(|it| it == "HelmRelease");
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

impl Namesakes {
    fn add(&mut self, release: &Release, at: usize) {
        self.all.push(at);
        self.by_namespace.entry(release.namespace.clone()).or_default().push(at);
    }

    /// The latest that is the same release. Either may leave out the namespace and the chart.
    fn patched_by(&self, patch: &Release, releases: &[Release]) -> Option<usize> {
        let has_its_chart = |at: &usize| {
            releases[*at].chart_name().zip(patch.chart_name()).is_none_or(|(a, b)| a.0 == b.0)
        };
        let latest = |positions: &Vec<usize>| positions.iter().copied().rfind(has_its_chart);
        if patch.namespace.is_none() {
            return latest(&self.all);
        }
        let namespaces = [&patch.namespace, &None].into_iter();
        namespaces.filter_map(|it| latest(self.by_namespace.get(it)?)).max()
    }
}

impl Release {
    /// `None` if it does not say.
    fn chart_name(&self) -> Option<(&str, &Place)> {
        let name = |path: &[&str]| {
            let entry = self.spec.at(path)?;
            Some((entry.value.text()?.trim_end_matches('/').rsplit('/').next()?, &entry.place))
        };
        // A source's name is only the user's word for the chart, and all of Flux's are called `flux`.
        let source = name(&["chartRef", "name"]);
        let source = source.filter(|(name, _)| *name != FLUX_1 && Known::named(name).is_some());
        // The second place is that of Flux v1's Helm operator.
        name(&["chart", "spec", "chart"]).or(name(&["chart", "name"])).or(source)
    }

    fn known(&self) -> Option<&'static Known> {
        Known::named(self.chart_name()?.0)
    }

    fn values(&self) -> Option<&Values> {
        if let HelmValue::Map(values) = &self.spec.at(&["values"])?.value {
            Some(values)
        } else {
            None
        }
    }

    fn evidence(&self, chart: Chart) -> Evidence {
        let marked = self.values().and_then(|values| Known::behind(values, chart));
        match self.chart_name() {
            Some(_) if self.known().is_some_and(|it| it.is_read_by(chart)) => Evidence::Name,
            Some(_) => Evidence::Contrary,
            None if marked.is_some_and(|(it, _)| it.is_read_by(chart)) => Evidence::Marks,
            None => Evidence::None,
        }
    }

    fn install(mut self, draft: &mut Draft) -> Result<Installation, Diagnostic> {
        for (key, help) in [
            ("valuesFrom", "give those values too, in a file before this one"),
            ("postRenderers", "if a patch there places Pods, write that into a rule by hand"),
        ] {
            if let Some(entry) = self.spec.get(key) {
                draft.warn(entry.place.warning(format!("{} is not read", quoted(key)), help));
            }
        }
        let values = self.spec.section("values")?.map(std::mem::take).unwrap_or_default();
        Ok(Installation { values, chart: self.known() })
    }
}
