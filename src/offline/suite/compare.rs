//! Turns an expectation and a decision into lines of text. The test passes if the lines are equal.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::file::Expect;
use crate::engine::analysis::Conclusion;
use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Labels, Scheduling, labels_from_api};
use crate::engine::policy;
use crate::engine::policy::WrittenTerms;
use crate::engine::text::{Text, quoted, suggestion};
use crate::engine::yaml::{At, Diagnostic, Scalar, Source};

/// The outcome and placement that a workload got, or that a test expects it to get.
#[derive(Default)]
pub struct Observed {
    pub outcome: Option<Conclusion>,
    pub is_schedulable: Option<bool>,
    pub rules: Vec<String>,
    pub settings: Vec<Setting>,
    /// The labels that stand for the Pod's siblings.
    pub siblings: Labels,
}

impl Observed {
    pub fn expected(source: &Arc<Source>, expect: &Expect) -> Result<Self, Diagnostic> {
        let affinity = expect.affinity.as_ref();
        let terms = WrittenTerms {
            tolerations: expect.tolerations.as_deref().unwrap_or_default(),
            node_affinity: affinity.and_then(|affinity| affinity.node_affinity.as_ref()),
            pod_affinity: affinity.and_then(|affinity| affinity.pod_affinity.as_ref()),
            pod_anti_affinity: affinity.and_then(|affinity| affinity.pod_anti_affinity.as_ref()),
            spread: expect.topology_spread_constraints.as_deref().unwrap_or_default(),
        };
        let mut settings = policy::settings(source, terms).map_err(|mut all| all.0.remove(0))?;
        let map = |written: &Option<BTreeMap<String, String>>| labels_from_api(written.clone());
        let others = Scheduling {
            node_selector: map(&expect.node_selector),
            scheduler_name: expect.scheduler_name.as_ref().map(Text::from),
            runtime_class_name: expect.runtime_class_name.as_ref().map(Text::from),
            priority_class_name: expect.priority_class_name.as_ref().map(Text::from),
            annotations: map(&expect.annotations),
            ..Scheduling::default()
        };
        settings.extend(Setting::all_in(&others));
        let outcome =
            expect.outcome.as_ref().map(|written| conclusion(source, written)).transpose()?;
        Ok(Self {
            outcome,
            is_schedulable: expect.schedulable.as_ref().map(|written| written.value),
            rules: expect.rules.clone().unwrap_or_default(),
            settings,
            ..Self::default()
        })
    }

    /// Gives each expected term that has no selector the siblings of the `actual` Pod, which is
    /// what such a term means in a rule.
    pub fn beside(mut self, actual: &Self) -> Self {
        for setting in &mut self.settings {
            if let Some(filled) = setting.clone().among_siblings(&actual.siblings) {
                *setting = filled;
            }
            // The expected constraint may be the Pod's own, which gets no `nodeTaintsPolicy`.
            if let Setting::Spread(spread) = setting
                && actual.settings.contains(&Setting::Spread(spread.as_written()))
            {
                *spread = spread.as_written();
            }
        }
        self
    }

    /// The lines to compare, for the parts that `expect` checks. Values are sorted, so the order of
    /// tolerations does not count.
    pub fn lines(&self, expect: &Expect) -> Vec<String> {
        let mut lines = Vec::new();
        // A refusal is always shown, since a test that expects values also expects the Pod to
        // exist.
        let outcome =
            self.outcome.filter(|outcome| expect.outcome.is_some() || outcome.is_refusal());
        lines.extend(outcome.map(|outcome| format!("outcome {outcome}")));
        let is_schedulable = self.is_schedulable.filter(|_| expect.schedulable.is_some());
        lines.extend(is_schedulable.map(|fits| format!("schedulable {fits}")));
        if expect.rules.is_some() {
            lines.push(format!("rules [{}]", self.rules.join(", ")));
        }
        let checked = self.settings.iter().filter(|setting| expect.checks(setting));
        let mut settings: Vec<_> = checked.map(Setting::to_string).collect();
        settings.sort();
        [lines, settings].concat()
    }
}

fn conclusion(source: &Arc<Source>, written: &At<Scalar>) -> Result<Conclusion, Diagnostic> {
    let names = Conclusion::ALL.map(<&str>::from);
    let position = names.iter().position(|name| name.eq_ignore_ascii_case(written));
    position.map(|position| Conclusion::ALL[position]).ok_or_else(|| {
        let message = format!("unknown outcome {}", quoted(written));
        Diagnostic::error(source, written.span, message).with_help(suggestion(written, names))
    })
}

impl Expect {
    fn checks(&self, setting: &Setting) -> bool {
        let affinity = self.affinity.as_ref();
        match setting {
            Setting::Selector(_) => self.node_selector.is_some(),
            Setting::Toleration(_) => self.tolerations.is_some(),
            Setting::Required(_) | Setting::Preferred(_) => affinity.is_some(),
            Setting::PodTerm((list, _)) if list.is_anti() => {
                affinity.is_some_and(|affinity| affinity.pod_anti_affinity.is_some())
            }
            Setting::PodTerm(_) => affinity.is_some_and(|affinity| affinity.pod_affinity.is_some()),
            Setting::Spread(_) => self.topology_spread_constraints.is_some(),
            Setting::Scheduler(_) => self.scheduler_name.is_some(),
            Setting::RuntimeClass(_) => self.runtime_class_name.is_some(),
            Setting::PriorityClass(_) => self.priority_class_name.is_some(),
            Setting::Annotation(_) => self.annotations.is_some(),
            Setting::Removal(_) => false,
        }
    }

    pub fn is_empty(&self) -> bool {
        matches!(
            self,
            Self {
                outcome: None,
                schedulable: None,
                rules: None,
                node_selector: None,
                tolerations: None,
                affinity: None,
                scheduler_name: None,
                runtime_class_name: None,
                priority_class_name: None,
                topology_spread_constraints: None,
                annotations: None,
            }
        )
    }
}
