//! Fills in a rule's variables with a workload's values. A value that is put in is never searched
//! for variables itself, and each result is checked. So nothing in a Pod can make a patch invalid.

use std::fmt::{self, Display};

use crate::engine::fields::Setting;
use crate::engine::kubernetes::{Need, Syntax};
use crate::engine::policy::variable::{Piece, Variable, is_template, pieces};
use crate::engine::policy::{Rule, Subject};
use crate::engine::text::{Text, quoted};

/// The most bytes that one rule's filled values may have. No Pod could hold more, and the limit
/// keeps a rule from multiplying a Pod's long annotation without end.
const MAX_FILLED_BYTES: usize = 256 << 10;
/// The most bytes of long values that all the rules of one decision may copy together.
const MAX_COPIED_BYTES: usize = 1 << 20;
/// A value of up to this many bytes, the limit of any name, does not count towards
/// [`MAX_COPIED_BYTES`]. Otherwise a Pod could switch off a rule about its namespace by using up
/// the limit in earlier rules.
const SHORT_VALUE: usize = 253;

/// Why a rule's variables cannot be filled in.
#[derive(Clone, Debug, PartialEq)]
pub enum Unfilled {
    /// The variable's value is missing or empty.
    Unset(Variable),
    /// The variable has several different values.
    Several(Variable),
    Invalid {
        template: Text,
        value: Text,
        syntax: Syntax,
    },
    TooLong(Text),
    TooLongTogether(Text),
}

/// The settings of `rule`, with its variables filled in from `subject`. `copied` counts the bytes
/// of long values that all rules have copied so far.
pub(super) fn settings(
    rule: &Rule,
    subject: &Subject,
    copied: &mut usize,
) -> Result<Result<Vec<Setting>, Unfilled>, Need> {
    let mut several = None;
    // Variables that need a look-up come last, so an unset variable before them spares the look-up.
    for variable in &rule.variables {
        match subject.values_of(variable)? {
            [] => return Ok(Err(Unfilled::Unset(variable.clone()))),
            [first, others @ ..] if others.iter().all(|other| other == first) => {}
            _ => several = Some(Unfilled::Several(variable.clone())),
        }
    }
    Ok(several.map_or_else(|| fill(rule, subject, copied), Err))
}

/// Fills in the settings of `rule`. The caller has checked that each of its variables has one
/// value.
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
