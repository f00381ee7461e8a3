//! Parses an expression, and finds the mistakes that show without a workload.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr, LiteralValue};

use super::{ENVIRONMENT, NAMESPACE_OBJECT, OBJECT, cost, parts_of};
use crate::engine::text::{clipped, quoted, suggestion};

const MAX_BYTES: usize = 4096;
/// Parsing and evaluating both take stack for each level.
const MAX_DEPTH: u16 = 32;

/// The names that CEL itself defines.
const BUILT_IN_NAMES: &str = "optional bool bytes double int list map null_type string type uint";

/// The functions that an expression may call. Kubernetes has each of them too.
const FUNCTIONS: &str = "size contains startsWith endsWith matches bool bytes double dyn int string type uint \
    of ofNonZeroValue none hasValue value or orValue \
    charAt indexOf lastIndexOf lowerAscii upperAscii replace split substring trim join \
    quantity isQuantity isGreaterThan isLessThan compareTo add sub asInteger";

/// What is wrong with an expression, and how to put it right.
pub struct Mistake {
    pub message: String,
    pub help: String,
}

fn mistake(message: String, help: impl Into<String>) -> Mistake {
    Mistake { message, help: help.into() }
}

pub(super) fn parse(text: &str) -> Result<IdedExpr, Mistake> {
    if text.len() > MAX_BYTES {
        let message = format!("the expression is over the limit of {MAX_BYTES} bytes");
        return Err(mistake(message, "split it among several rules"));
    }
    let parsed = ENVIRONMENT.parser().max_recursion_depth(MAX_DEPTH).parse(text);
    let mut tree = parsed.map_err(|all| {
        let first = all.errors.first();
        let (line, column) = first.map_or((1, 1), |error| error.pos);
        let message =
            format!("the expression is not valid CEL, at its line {line}, column {column}");
        mistake(message, first.map(|error| clipped(&error.msg)).unwrap_or_default())
    })?;
    // Functions come first, because the variable of an unknown macro looks like an unknown one.
    check_calls(&mut tree)?;
    let variables = [OBJECT, NAMESPACE_OBJECT];
    let is_known = |name: &str| {
        variables.into_iter().chain(BUILT_IN_NAMES.split(' ')).any(|known| known == name)
    };
    if let Some(name) =
        tree.references().variables().into_iter().filter(|name| !is_known(name)).min()
    {
        return Err(mistake(
            format!("unknown variable {}", quoted(name)),
            suggestion(name, variables),
        ));
    }
    Ok(tree)
}

fn check_calls(tree: &mut IdedExpr) -> Result<(), Mistake> {
    match &tree.expr {
        Expr::Call(call) => check_call(call)?,
        // `optMap` and `optFlatMap` bind a name of the user's, in a part that is not metered.
        Expr::Comprehension(each) if each.accu_var != "@result" => {
            let message = "the macros `optMap` and `optFlatMap` do not exist here".into();
            return Err(mistake(message, "use `.?` and `orValue`"));
        }
        Expr::Struct(_) => {
            return Err(mistake(
                "an expression cannot build an object".into(),
                "write a map instead",
            ));
        }
        _ => {}
    }
    parts_of(tree).into_iter().try_for_each(check_calls)
}

fn check_call(CallExpr { func_name: name, args, .. }: &CallExpr) -> Result<(), Mistake> {
    let is_operator = !name.starts_with(char::is_alphabetic);
    if !is_operator && !FUNCTIONS.split(' ').any(|known| known == name) {
        let help = "the policy reference lists the functions that exist, under Expressions";
        return Err(mistake(format!("unknown function {}", quoted(name)), help));
    }
    // The work of these functions is the product of two lengths, so a Pod may choose only one.
    let factor = match name.as_str() {
        "matches" => args.last(),
        "indexOf" | "lastIndexOf" | "join" => args.first(),
        "replace" => args.get(1),
        _ => None,
    };
    match factor.map(|factor| &factor.expr) {
        Some(Expr::Literal(LiteralValue::String(pattern))) if name == "matches" => {
            cost::regex(pattern.inner()).map(drop).map_err(|error| {
                let message =
                    format!("{} is not a usable regular expression", quoted(pattern.inner()));
                mistake(message, error.to_string())
            })
        }
        None | Some(Expr::Literal(_)) => Ok(()),
        Some(_) => {
            let message = format!("{} needs a literal string here", quoted(name));
            Err(mistake(message, "write the string itself, so that a Pod cannot choose the cost"))
        }
    }
}
