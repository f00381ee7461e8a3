//! Puts a workload's values in for a rule's variables. What is put in is never read again, and the
//! result is checked, so nothing that a Pod says can make a patch invalid.

use std::fmt::{self, Display};

use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Need, Syntax};
use crate::engine::policy::variable::{Piece, Variable, is_template, pieces};
use crate::engine::policy::{Rule, Subject};
use crate::engine::text::{Text, quoted};

/// No Pod could hold more, and a Pod's own annotation must not be multiplied without end.
const MAX_FILLED_BYTES: usize = 256 << 10;
/// The same for all the rules of one decision, since each holds its own copy.
const MAX_COPIED_BYTES: usize = 1 << 20;
/// Values up to this long, which is any name's limit, count against no other rule. So a Pod cannot
/// switch off a rule about its namespace by giving earlier rules too much.
const SHORT_VALUE: usize = 253;

/// Why a rule's variables cannot be filled in.
#[derive(Clone, Debug, PartialEq)]
pub enum Unfilled {
    /// It is missing or empty.
    Unset(Variable),
    Several(Variable),
    Invalid {
        template: Text,
        value: Text,
        syntax: Syntax,
    },
    TooLong(Text),
    TooLongTogether(Text),
}

/// The rule's settings for this workload. `copied` counts the bytes of long values in all rules.
pub(super) fn settings(
    rule: &Rule,
    subject: &Subject,
    copied: &mut usize,
) -> Result<Result<Vec<Setting>, Unfilled>, Need> {
    let mut several = None;
    // Those that need a look-up come last, so an unset one may spare it.
    for variable in &rule.variables {
        match subject.values_of(variable)? {
            [] => return Ok(Err(Unfilled::Unset(variable.clone()))),
            [first, others @ ..] if others.iter().all(|it| it == first) => {}
            _ => several = Some(Unfilled::Several(variable.clone())),
        }
    }
    Ok(several.map_or_else(|| fill(rule, subject, copied), Err))
}

/// Each of the rule's variables has one value by now.
fn fill(rule: &Rule, subject: &Subject, copied: &mut usize) -> Result<Vec<Setting>, Unfilled> {
    let (mut settings, mut outcome, mut room) = (rule.settings.clone(), Ok(()), MAX_FILLED_BYTES);
    for setting in &mut settings {
        setting.visit_texts(&mut |text, syntax| {
            if outcome.is_ok() && is_template(text) {
                outcome = fill_text(text, syntax, subject, &mut room, copied)
                    .map(|filled| *text = filled);
            }
        });
    }
    outcome.map(|()| settings)
}

fn fill_text(
    template: &Text,
    syntax: Syntax,
    subject: &Subject,
    room: &mut usize,
    copied: &mut usize,
) -> Result<Text, Unfilled> {
    let mut value = String::new();
    for piece in pieces(template).expect("the policy was checked") {
        let text = match &piece {
            Piece::Text(text) => text,
            Piece::Variable(variable) => {
                subject.values_of(variable).expect("it was read before")[0].as_str()
            }
        };
        *room = room.checked_sub(text.len()).ok_or_else(|| Unfilled::TooLong(template.clone()))?;
        if text.len() > SHORT_VALUE && matches!(piece, Piece::Variable(_)) {
            if *copied + text.len() > MAX_COPIED_BYTES {
                return Err(Unfilled::TooLongTogether(template.clone()));
            }
            *copied += text.len();
        }
        value.push_str(text);
    }
    if syntax.allows(&value) {
        Ok(value.into())
    } else {
        Err(Unfilled::Invalid { template: template.clone(), value: value.into(), syntax })
    }
}

impl Display for Unfilled {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unset(variable) => write!(f, "{variable} is not set"),
            Self::Several(variable) => write!(f, "{variable} has several values"),
            Self::Invalid { template, value, syntax } => {
                write!(
                    f,
                    "{} gives {}, which is not a valid {}",
                    quoted(template),
                    quoted(value),
                    syntax.noun()
                )
            }
            Self::TooLong(template) => {
                write!(f, "{} gives over {} KiB", quoted(template), MAX_FILLED_BYTES >> 10)
            }
            Self::TooLongTogether(template) => write!(
                f,
                "{} and the earlier rules' variables give over {} MiB together",
                quoted(template),
                MAX_COPIED_BYTES >> 20
            ),
        }
    }
}
