//! An expectation and a decision as lines of text, which are equal if the test passes.

use std::sync::Arc;

use super::file::Expect;
use crate::engine::analysis::Conclusion;
use crate::engine::fields::{FIELD_NAMES, Setting};
use crate::engine::kubernetes::Scheduling;
use crate::engine::policy;
use crate::engine::text::{Text, quoted, suggestion};
use crate::engine::yaml::{At, Diagnostic, Scalar, Source};

/// What a workload came to, or is expected to.
#[derive(Default)]
pub struct Observed {
    pub outcome: Option<Conclusion>,
    pub rules: Vec<String>,
    pub settings: Vec<Setting>,
}

impl Observed {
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
        settings.extend(Setting::all_in(&others));
        let outcome = expect.outcome.as_ref().map(|it| conclusion(source, it)).transpose()?;
        Ok(Self { outcome, rules: expect.rules.clone().unwrap_or_default(), settings })
    }

    /// The parts that `expect` speaks of. The order of tolerations does not count.
    pub fn lines(&self, expect: &Expect) -> Vec<String> {
        let mut lines = Vec::new();
        // Expected values say that the Pod will exist, unless the test says otherwise.
        let outcome = self.outcome.filter(|it| expect.outcome.is_some() || it.is_refusal());
        lines.extend(outcome.map(|outcome| format!("outcome {outcome}")));
        if expect.rules.is_some() {
            lines.push(format!("rules [{}]", self.rules.join(", ")));
        }
        let fields = expect.fields();
        let checked = self.settings.iter().filter(|setting| fields.contains(&setting.field()));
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
    /// The placed fields that it checks.
    fn fields(&self) -> Vec<&'static str> {
        // It has one place for each registered field, so that a new one cannot be left out.
        let is_written: [bool; FIELD_NAMES.len()] = [
            self.node_selector.is_some(),
            self.tolerations.is_some(),
            self.affinity.is_some(),
            self.affinity.is_some(),
            self.scheduler_name.is_some(),
            self.runtime_class_name.is_some(),
        ];
        FIELD_NAMES.iter().zip(is_written).filter_map(|(name, it)| it.then_some(*name)).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.outcome.is_none() && self.rules.is_none() && self.fields().is_empty()
    }
}
