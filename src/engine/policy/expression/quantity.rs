//! Kubernetes' CEL functions for quantities, such as `quantity('32Gi').isLessThan(other)`.

use std::sync::Arc;

use cel::extractors::This;
use cel::objects::Opaque;
use cel::{Context, DeclarationError, ExecutionError, ResolveResult, Value};

const NANOS_PER_UNIT: i128 = 1_000_000_000;
const DECIMAL_SUFFIXES: [(&str, i32); 10] = [
    ("n", -9),
    ("u", -6),
    ("m", -3),
    ("", 0),
    ("k", 3),
    ("M", 6),
    ("G", 9),
    ("T", 12),
    ("P", 15),
    ("E", 18),
];
const BINARY_SUFFIXES: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// An amount in billionths, which is as fine as Kubernetes counts. A float would tell `1.1G` from
/// `1100M`.
#[derive(Debug, PartialEq, Eq)]
struct Quantity(i128);

impl Opaque for Quantity {
    fn runtime_type_name(&self) -> &'static str {
        "kubernetes.Quantity"
    }
}

pub(super) fn declare(context: &mut Context) -> Result<(), DeclarationError> {
    context.add_function("isQuantity", |text: Arc<String>| parse(&text).is_some())?;
    context.add_function("quantity", |text: Arc<String>| {
        or_failure("quantity", parse(&text).map(quantity))
    })?;
    context.add_function("asInteger", |This(amount): This<Value>| {
        let whole = nanos(&amount).filter(|nanos| nanos % NANOS_PER_UNIT == 0);
        or_failure(
            "asInteger",
            whole.and_then(|nanos| Some(Value::Int((nanos / NANOS_PER_UNIT).try_into().ok()?))),
        )
    })?;
    let mut method = |name: &'static str, apply: fn(i128, i128) -> Option<Value>| {
        context.add_function(name, move |This(ours): This<Value>, theirs: Value| {
            or_failure(
                name,
                nanos(&ours).zip(nanos(&theirs)).and_then(|(ours, theirs)| apply(ours, theirs)),
            )
        })
    };
    method("isGreaterThan", |ours, theirs| Some((ours > theirs).into()))?;
    method("isLessThan", |ours, theirs| Some((ours < theirs).into()))?;
    method("compareTo", |ours, theirs| Some(Value::Int(ours.cmp(&theirs) as i64)))?;
    method("add", |ours, theirs| ours.checked_add(theirs).map(quantity))?;
    method("sub", |ours, theirs| ours.checked_sub(theirs).map(quantity))
}

fn or_failure(function: &str, value: Option<Value>) -> ResolveResult {
    value.ok_or_else(|| ExecutionError::function_error(function, "not a usable quantity"))
}

fn quantity(nanos: i128) -> Value {
    Value::Opaque(Arc::new(Quantity(nanos)))
}

fn nanos(value: &Value) -> Option<i128> {
    match value {
        Value::Opaque(opaque) => Some(opaque.downcast_ref::<Quantity>()?.0),
        Value::Int(units) => Some(i128::from(*units) * NANOS_PER_UNIT),
        _ => None,
    }
}

/// The billionths in `text`, rounded away from zero as Kubernetes rounds them.
fn parse(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let end = unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let mut digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let mut exponent = 9 - i32::try_from(fraction.len()).ok()?;
    if let Some(position) = BINARY_SUFFIXES.iter().position(|binary| *binary == suffix) {
        digits = digits.checked_mul(1 << (10 * (position + 1)))?;
    } else {
        let named =
            DECIMAL_SUFFIXES.iter().find(|(name, _)| *name == suffix).map(|(_, power)| *power);
        exponent = exponent
            .checked_add(named.or_else(|| suffix.strip_prefix(['e', 'E'])?.parse().ok())?)?;
    }
    let scale = 10_u128.checked_pow(exponent.unsigned_abs())?;
    let size = if exponent < 0 { digits.div_ceil(scale) } else { digits.checked_mul(scale)? };
    i128::try_from(size).ok().map(|size| if text.starts_with('-') { -size } else { size })
}
