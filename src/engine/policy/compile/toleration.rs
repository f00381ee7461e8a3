//! Compiles a rule's tolerations.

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
                TolerationPart::Key => written.key.as_ref().map(|word| word.span),
                TolerationPart::Operator => written.operator.as_ref().map(|word| word.span),
                TolerationPart::Value => written.value.value.as_ref().map(|word| word.span),
                TolerationPart::Effect => written.effect.as_ref().map(|word| word.span),
                TolerationPart::Seconds => written.seconds.as_ref().map(|seconds| seconds.span),
            };
            span.unwrap_or(written.span)
        };
        let value = written.value.value.as_ref().map(|word| self.sample(word)).unwrap_or_default();
        let faults = Toleration { value, ..toleration.clone() }.faults();
        for fault in &faults {
            let (part, message, help) = (&fault.part, &fault.message, &fault.help);
            // The fault's message may quote the sample value, which the user never wrote. So for a
            // value with variables, the message is made again from the written text.
            let as_written = (*part == TolerationPart::Value && is_template(&toleration.value))
                .then(|| toleration.faults().into_iter().find(|fault| fault.part == *part));
            let message =
                as_written.flatten().map_or_else(|| message.clone(), |fault| fault.message);
            let is_key = *part == TolerationPart::Key;
            let help = if is_key { advice_on(&toleration.key, help) } else { help };
            self.error(span_of(*part), message, help);
        }
        if strict {
            if toleration.effect.is_empty() {
                toleration.effect = Text::new_static("NoSchedule");
            }
            let is_sound = |part| faults.iter().all(|fault| fault.part != part);
            for (part, message) in too_loose(&toleration).filter(|(part, _)| is_sound(*part)) {
                let help = "Shipwright's rules hold here; `strictTolerations: false` lifts them";
                self.error(span_of(part), message, help);
            }
        }
        toleration
    }
}

/// The entry of `known` that equals `word` in any letter case, or else `word` as it was typed.
fn spelt(word: Option<&Word>, known: &[&'static str]) -> Text {
    let Some(word) = word else {
        return Text::default();
    };
    let usual = known.iter().find(|usual| usual.eq_ignore_ascii_case(word));
    usual.map_or_else(|| word.0.clone(), |usual| Text::new_static(usual))
}

/// The ways in which `toleration` breaks Shipwright's restrictions. `tolerationSeconds` needs
/// `NoExecute`, so the check of the effect refuses seconds too.
fn too_loose(toleration: &Toleration) -> impl Iterator<Item = (TolerationPart, String)> {
    let key = (toleration.key.is_empty())
        .then(|| (TolerationPart::Key, "this toleration needs a key".to_owned()));
    let effect = (toleration.effect != "NoSchedule").then(|| {
        let message =
            format!("the effect must be `NoSchedule`, not {}", quoted(&toleration.effect));
        (TolerationPart::Effect, message)
    });
    key.into_iter().chain(effect)
}
