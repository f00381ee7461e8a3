//! Bounds what expressions may cost, so that no Pod can stall a replica.
//!
//! The library counts only the turns of loops, and one turn can copy or search the whole Pod. So
//! each value that an expression reads or makes passes through a function that charges for its size.
//! The count depends on no clock, so every replica and every command gets the same answer.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use cel::common::ast::operators::{INDEX, OPT_INDEX, OPT_SELECT};
use cel::common::ast::{CallExpr, Expr, LiteralValue};
use cel::common::types::{
    CelBool, CelBytes, CelInt, CelOptional, CelString, DYN_TYPE, INT_TYPE, Kind, STRING_TYPE,
};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};
use regex::{Regex, RegexBuilder};

use super::parts_of;

/// The most that one expression may cost. A value costs 1, and a string 1 more for each
/// [`BYTES_PER_UNIT`].
const MAX_COST: usize = 250_000;
/// The most that all the expressions may cost for one workload.
const MAX_TOTAL_COST: usize = 2_500_000;
const BYTES_PER_UNIT: usize = 16;
/// What it costs to compile a regular expression, which each evaluation does once.
const REGEX_COST: usize = 1000;
const MAX_REGEX_BYTES: usize = 1 << 20;

/// No expression can call these by itself, since a name cannot be written with `@`.
const CHARGE: &str = "@charge";
const CHARGE_AHEAD: &str = "@chargeAhead";
const MATCHES: &str = "@matches";

// The library gives a function nothing but its arguments, so the state of the evaluation in progress
// belongs to the thread.
thread_local! {
    /// What is left of the budget, or `None` once that is overdrawn.
    static BUDGET: Cell<Option<usize>> = const { Cell::new(None) };
    static COMPILED: RefCell<HashMap<String, Regex>> = RefCell::default();
}

type Outcome<'b, 'v> = Result<CowVal<'b, 'v>, ExecutionError>;

/// Runs `evaluate` and adds its cost to `spent`. Returns `None` if it went over a limit.
pub(super) fn within_budget<T>(spent: &mut usize, evaluate: impl FnOnce() -> T) -> Option<T> {
    let budget = MAX_COST.min(MAX_TOTAL_COST - *spent);
    BUDGET.set(Some(budget));
    let result = evaluate();
    COMPILED.take();
    *spent += budget - BUDGET.get().unwrap_or(0);
    (!is_exhausted()).then_some(result)
}

pub(super) fn is_exhausted() -> bool {
    BUDGET.get().is_none()
}

pub(super) fn declare(environment: &mut Env) -> Result<(), DeclarationError> {
    environment.add_overload(CHARGE, CHARGE, vec![DYN_TYPE], charge)?;
    environment.add_overload(CHARGE_AHEAD, CHARGE_AHEAD, vec![DYN_TYPE, INT_TYPE], charge_ahead)?;
    environment.add_overload(MATCHES, MATCHES, vec![STRING_TYPE, STRING_TYPE], matches)
}

/// Rewrites `tree` so that it is charged for the values that it reads or makes.
pub(super) fn meter(tree: &mut IdedExpr) {
    // A loop adds to its result with a list of one, which must keep that shape.
    if meter_parts(tree) && !matches!(&tree.expr, Expr::List(list) if list.elements.len() == 1) {
        let args = vec![std::mem::take(tree)];
        tree.expr = Expr::Call(CallExpr { func_name: CHARGE.into(), target: None, args });
    }
}

/// Meters what is inside `tree`, and returns whether `tree` itself is to be charged for.
fn meter_parts(tree: &mut IdedExpr) -> bool {
    let is_look_up = match &mut tree.expr {
        Expr::Ident(name) => return name != "optional" && !name.starts_with('@'),
        Expr::Literal(_) => return false,
        Expr::Call(call) if call.func_name == "matches" => {
            call.func_name = MATCHES.into();
            call.args.splice(..0, call.target.take().map(|text| *text));
            false
        }
        Expr::Call(call) => [INDEX, OPT_INDEX, OPT_SELECT].contains(&call.func_name.as_str()),
        other => matches!(other, Expr::Select(_)),
    };
    // A loop's result so far is not charged for, since each entry was when it was added.
    let is_chargeable = !extends_loop_result(&tree.expr);
    for (position, part) in parts_of(tree).into_iter().enumerate() {
        // To look up an entry in a variable reads only that entry, and copies nothing else.
        if is_look_up && position == 0 && matches!(part.expr, Expr::Ident(_) | Expr::Select(_)) {
            meter_parts(part);
        } else {
            meter(part);
        }
    }
    if let Expr::Call(call) = &mut tree.expr
        && let Some(times) = growth(call)
        && let Some(target) = &mut call.target
    {
        let times =
            Expr::Literal(LiteralValue::Int(i64::try_from(times).unwrap_or(i64::MAX).into()));
        let args =
            vec![std::mem::take(&mut **target), IdedExpr { expr: times, ..IdedExpr::default() }];
        target.expr = Expr::Call(CallExpr { func_name: CHARGE_AHEAD.into(), target: None, args });
    }
    is_chargeable
}

/// How many times the cost of its target the result of `call` can have, if that may be many.
/// Such a result is paid for before it is made, since it could exhaust the memory.
fn growth(call: &CallExpr) -> Option<usize> {
    let length = |position: usize| match &call.args.get(position)?.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner().len()),
        _ => None,
    };
    match call.func_name.as_str() {
        "replace" => length(1),
        "join" => Some(length(0)? / BYTES_PER_UNIT),
        "split" => Some(BYTES_PER_UNIT),
        _ => None,
    }
}

/// Whether `expression` is a loop's step, or the part of a step that has the result so far. The
/// library appends in place only if such a step keeps its shape.
fn extends_loop_result(expression: &Expr) -> bool {
    match expression {
        Expr::Ident(name) => name.starts_with('@'),
        Expr::Call(call) => call.args.iter().any(|argument| extends_loop_result(&argument.expr)),
        _ => false,
    }
}

fn charge<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let value = arguments.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    pay_for(value.as_ref()).ok_or(ExecutionError::Interrupted)?;
    Ok(value)
}

/// Pays for the first argument as many times as the second says, and returns the first.
fn charge_ahead<'b, 'v>(mut arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let times = arguments.pop().and_then(|times| Some(*times.downcast_ref::<CelInt>()?.inner()));
    let value = arguments.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
    let paid = (0..times.unwrap_or(0)).try_for_each(|_| pay_for(value.as_ref()));
    paid.ok_or(ExecutionError::Interrupted)?;
    Ok(value)
}

fn pay(cost: usize) -> Option<()> {
    BUDGET.set(BUDGET.get()?.checked_sub(cost));
    BUDGET.get().map(drop)
}

/// Pays for `value` and all that it holds, and stops as soon as the budget is overdrawn.
fn pay_for(value: &dyn Val) -> Option<()> {
    let text = value.downcast_ref::<CelString>().map(|text| text.inner().len());
    let bytes = text.or_else(|| Some(value.downcast_ref::<CelBytes>()?.inner().len()));
    pay(1 + bytes.unwrap_or(0) / BYTES_PER_UNIT)?;
    if let Some(inner) = value.downcast_ref::<CelOptional>().and_then(CelOptional::inner) {
        pay_for(inner)?;
    } else if let Some(entries) = value.as_iterable() {
        let map = value.as_indexer().filter(|_| value.get_type().kind() == Kind::Map);
        let mut entries = entries.iter();
        while let Some(entry) = entries.next() {
            pay_for(entry)?;
            if let Some(Ok(mapped)) = map.map(|map| map.get(entry)) {
                pay_for(mapped.as_ref())?;
            }
        }
    }
    Some(())
}

pub(super) fn regex(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).size_limit(MAX_REGEX_BYTES).build()
}

/// CEL's `matches`. The library's own would compile the pattern again in every turn of a loop.
#[expect(clippy::needless_pass_by_value, reason = "the library sets the signature")]
fn matches<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Outcome<'b, 'v> {
    let argument =
        |position: usize| Some(arguments.get(position)?.downcast_ref::<CelString>()?.inner());
    let is_match = COMPILED.with_borrow_mut(|compiled| {
        let (text, pattern) = (argument(0)?, argument(1)?);
        if !compiled.contains_key(pattern) {
            pay(REGEX_COST)?;
            compiled.insert(pattern.to_owned(), regex(pattern).ok()?);
        }
        Some(compiled[pattern].is_match(text))
    });
    is_match
        .map(|is_match| CowVal::owned(CelBool::from(is_match)))
        .ok_or(ExecutionError::Interrupted)
}
