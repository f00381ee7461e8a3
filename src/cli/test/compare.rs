//! An expectation and a decision as lines of text, which are equal if the test passes.

use super::file::{self, Expect};
use crate::scheduling::{Field, Scalar, Scheduling, Setting, Toleration};
use crate::text::Text;

pub const OUTCOMES: [&str; 5] = ["patched", "unchanged", "skipped", "denied", "invalid"];

/// What a workload came to, or is expected to.
#[derive(Default)]
pub struct Placement {
    pub outcome: String,
    pub rules: Vec<String>,
    pub scheduling: Scheduling,
}

impl Placement {
    pub fn expected(expect: &Expect) -> Self {
        let affinity = expect.affinity.as_ref().and_then(|it| it.node_affinity.as_ref());
        let selector = expect.node_selector.iter().flatten();
        let scheduling = Scheduling {
            node_selector: selector.map(|(key, value)| (key.into(), value.into())).collect(),
            tolerations: expect.tolerations.iter().flatten().map(toleration).collect(),
            required: affinity.and_then(|it| it.required.clone()),
            preferred: affinity.and_then(|it| it.preferred.clone()).unwrap_or_default(),
            scheduler_name: expect.scheduler_name.as_ref().map(Text::from),
            runtime_class_name: expect.runtime_class_name.as_ref().map(Text::from),
            overhead: None,
        };
        let outcome = expect.outcome.as_ref().map(|it| it.to_lowercase()).unwrap_or_default();
        Self { outcome, rules: expect.rules.clone().unwrap_or_default(), scheduling }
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
        let mut settings = self.scheduling.settings();
        settings.retain(|setting| expect.checks(setting.field()));
        let mut settings: Vec<_> = settings.iter().map(Setting::to_string).collect();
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

fn toleration(written: &file::Toleration) -> Toleration {
    let file::Toleration { key, operator, value, effect, seconds } = written;
    let [key, operator, value, effect] =
        [key, operator, value, effect].map(|it| it.as_deref().unwrap_or_default().into());
    Toleration { key, operator, value, effect, seconds: *seconds }
}
