//! An expectation and a decision as lines of text, which are equal if the test passes.

use std::sync::Arc;

use super::file::Expect;
use crate::engine::kubernetes::{Field, Scalar, Scheduling, Setting};
use crate::engine::policy;
use crate::engine::text::Text;
use crate::engine::yaml::{Diagnostic, Source};

pub const OUTCOMES: [&str; 5] = ["patched", "unchanged", "skipped", "denied", "invalid"];

/// What a workload came to, or is expected to.
#[derive(Default)]
pub struct Placement {
    pub outcome: String,
    pub rules: Vec<String>,
    pub settings: Vec<Setting>,
}

impl Placement {
    pub fn expected(source: &Arc<Source>, expect: &Expect) -> Result<Self, Diagnostic> {
        let affinity = expect.affinity.as_ref().and_then(|it| it.node_affinity.as_ref());
        let tolerations = expect.tolerations.as_deref().unwrap_or_default();
        let mut settings =
            policy::settings(source, tolerations, affinity).map_err(|mut all| all.0.remove(0))?;
        let selector = expect.node_selector.iter().flatten();
        let others = Scheduling {
            node_selector: selector.map(|(key, value)| (key.into(), value.into())).collect(),
            scheduler_name: expect.scheduler_name.as_ref().map(Text::from),
            runtime_class_name: expect.runtime_class_name.as_ref().map(Text::from),
            ..Scheduling::default()
        };
        settings.extend(others.settings());
        let outcome = expect.outcome.as_ref().map(|it| it.to_lowercase()).unwrap_or_default();
        Ok(Self { outcome, rules: expect.rules.clone().unwrap_or_default(), settings })
    }

    /// The parts that `expect` speaks of. The order of tolerations does not count.
    pub fn lines(&self, expect: &Expect) -> Vec<String> {
        let mut lines = Vec::new();
        // Expected values say that the Pod will exist, unless the test says otherwise.
        if expect.outcome.is_some() || matches!(&*self.outcome, "denied" | "invalid") {
            lines.push(format!("outcome {}", self.outcome));
        }
        if expect.rules.is_some() {
            lines.push(format!("rules [{}]", self.rules.join(", ")));
        }
        let checked = self.settings.iter().filter(|setting| expect.checks(setting.field()));
        let mut settings: Vec<_> = checked.map(Setting::to_string).collect();
        settings.sort();
        [lines, settings].concat()
    }
}

impl Expect {
    fn checks(&self, field: Field) -> bool {
        match field {
            Field::NodeSelector => self.node_selector.is_some(),
            Field::Tolerations => self.tolerations.is_some(),
            Field::Affinity => self.affinity.is_some(),
            Field::Scalar(Scalar::SchedulerName) => self.scheduler_name.is_some(),
            Field::Scalar(Scalar::RuntimeClassName) => self.runtime_class_name.is_some(),
        }
    }

    pub fn is_empty(&self) -> bool {
        let maps = [Field::NodeSelector, Field::Tolerations, Field::Affinity];
        let mut fields = maps.into_iter().chain(Scalar::ALL.map(Field::Scalar));
        self.outcome.is_none() && self.rules.is_none() && !fields.any(|field| self.checks(field))
    }
}
