//! A rule's tolerations.

use super::{Compiler, advice_on};
use crate::engine::kubernetes::{EFFECTS, OPERATORS, Toleration, TolerationPart};
use crate::engine::policy::file::{self, Word};
use crate::engine::policy::variable::is_template;
use crate::engine::text::{Text, quoted};
use crate::engine::yaml::At;

impl Compiler<'_> {
    pub(super) fn toleration(
        &mut self,
        written: &At<file::Toleration>,
        strict: bool,
    ) -> Toleration {
        let mut toleration = Toleration {
            key: spelt(written.key.as_ref(), &[]),
            operator: spelt(written.operator.as_ref(), &OPERATORS),
            value: spelt(written.value.value.as_ref(), &[]),
            effect: spelt(written.effect.as_ref(), &EFFECTS),
            seconds: written.seconds.as_ref().map(|seconds| seconds.value),
            ..Toleration::default()
        };
        let span_of = |part| {
            let span = match part {
                TolerationPart::Key => written.key.as_ref().map(|it| it.span),
                TolerationPart::Operator => written.operator.as_ref().map(|it| it.span),
                TolerationPart::Value => written.value.value.as_ref().map(|it| it.span),
                TolerationPart::Effect => written.effect.as_ref().map(|it| it.span),
                TolerationPart::Seconds => written.seconds.as_ref().map(|it| it.span),
            };
            span.unwrap_or(written.span)
        };
        let value = written.value.value.as_ref().map(|word| self.sample(word)).unwrap_or_default();
        if let Some(fault) = (Toleration { value, ..toleration.clone() }).fault() {
            // The message may quote the sample, which nobody wrote.
            let message = match fault.part {
                TolerationPart::Value if is_template(&toleration.value) => {
                    toleration.fault().map(|it| it.message)
                }
                _ => None,
            };
            let help = advice_on(&toleration.key, &fault.help);
            let lacks = written.key.is_none() || matches!(fault.part, TolerationPart::Seconds);
            let report = if lacks { Self::omission } else { Self::error };
            report(self, span_of(fault.part), message.unwrap_or(fault.message), help);
        } else if strict {
            if toleration.effect.is_empty() {
                toleration.effect = Text::new_static("NoSchedule");
            }
            if let Some((part, message)) = too_loose(&toleration) {
                let help = "Shipwright's rules hold here; `strictTolerations: false` lifts them";
                self.error(span_of(part), message, help);
            }
        }
        toleration
    }
}

/// The usual spelling if `word` is one of `known`, else as typed.
fn spelt(word: Option<&Word>, known: &[&'static str]) -> Text {
    let Some(word) = word else {
        return Text::default();
    };
    let usual = known.iter().find(|usual| usual.eq_ignore_ascii_case(word));
    usual.map_or_else(|| word.0.clone(), |usual| Text::new_static(usual))
}

/// `tolerationSeconds` needs `NoExecute`, so the check of the effect refuses it too.
fn too_loose(toleration: &Toleration) -> Option<(TolerationPart, String)> {
    if toleration.key.is_empty() {
        Some((TolerationPart::Key, "this toleration needs a key".into()))
    } else if toleration.effect != "NoSchedule" {
        let message =
            format!("the effect must be `NoSchedule`, not {}", quoted(&toleration.effect));
        Some((TolerationPart::Effect, message))
    } else {
        None
    }
}
