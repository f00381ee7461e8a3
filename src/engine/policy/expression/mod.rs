//! `match.expression`: a condition in CEL, as in Kubernetes' `matchConditions`.

mod check;
mod cost;
mod object;
mod quantity;
mod reach;

use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use cel::common::ast::operators::LOGICAL_AND;
use cel::common::ast::{EntryExpr, Expr};
use cel::common::value::Val;
use cel::{Context, Env, ExecutionError, IdedExpr, Value};

use super::Subject;
use crate::engine::kubernetes::{Detail, Need};
use crate::engine::text::{Text, clipped, joined};
pub use check::Mistake;

const OBJECT: &str = "object";
const NAMESPACE_OBJECT: &str = "namespaceObject";

/// The library recurses, and an unoptimized build needs this much stack to parse the deepest
/// expression. That is more than a thread has.
const PARSER_STACK: usize = 16 << 20;
/// The stack that an unoptimized build needs to evaluate one level of an expression.
const STACK_PER_LEVEL: usize = 64 << 10;

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    let declared = environment.add_extension(cel::extensions::strings);
    declared.and(cost::declare(&mut environment)).expect("no function is declared twice");
    Arc::new(environment)
});

/// A checked expression. Two are equal if they are written alike.
#[derive(Clone, Debug)]
pub struct Expression {
    text: Text,
    metered: Arc<IdedExpr>,
    /// The bytes of stack that an evaluation may need.
    stack: usize,
    detail: Detail,
    pub reads_namespace: bool,
    /// A field of the Pod's spec without which the expression is sure to be false.
    pub needed_field: Option<Text>,
}

impl Expression {
    pub fn compile(text: &str) -> Result<Self, Mistake> {
        let mut tree = stacker::grow(PARSER_STACK, || check::parse(text))?;
        let reads_namespace = tree.references().has_variable(NAMESPACE_OBJECT);
        let needed_field = needed_field(&tree.expr).filter(|field| object::is_as_sent(field));
        let detail = reach::detail_for(&mut tree);
        cost::meter(&mut tree);
        let stack = depth_of(&mut tree) * STACK_PER_LEVEL;
        Ok(Self {
            text: text.into(),
            metered: Arc::new(tree),
            stack,
            detail,
            reads_namespace,
            needed_field,
        })
    }

    pub fn mentions(&self, word: &str) -> bool {
        self.text.contains(word)
    }

    /// Says what went wrong. The library's own messages quote values, which may come from the Pod's
    /// environment, and so must not reach a warning or the log.
    fn failure(&self, error: ExecutionError) -> Failure {
        match error {
            ExecutionError::NoSuchKey(key) if self.mentions(&key) => Failure::NoSuchKey(key),
            ExecutionError::NoSuchKey(_) | ExecutionError::IndexOutOfBounds(_) => {
                Failure::NoSuchEntry
            }
            ExecutionError::NoSuchOverload(types) => Failure::NoOverload(types.to_string()),
            ExecutionError::FunctionError { function, .. } => Failure::BadArgument(function),
            _ => Failure::BadOperand,
        }
    }
}

/// Why an expression gave no answer for a workload.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("its expression reads `{0}`, which is absent: use has() or `.?`")]
    NoSuchKey(Arc<String>),
    #[error("its expression reads an entry that is absent")]
    NoSuchEntry,
    #[error("its expression {0}")]
    NoOverload(String),
    #[error("its expression gives `{0}` a value that it cannot take")]
    BadArgument(String),
    #[error("its expression gives an operator a value that it cannot take")]
    BadOperand,
    #[error("its expression gives neither true nor false")]
    NotBoolean,
    #[error("its expression costs too much for a workload of this size")]
    TooCostly,
}

/// Evaluates expressions for one workload. The workload is turned into CEL's values only when an
/// expression needs it, and at most once for each [`Detail`].
#[derive(Default)]
pub struct Evaluator {
    /// The context for each detail, and whether it has the namespace yet. An expression always gets
    /// its own detail, so that its cost does not depend on which others ran before it.
    contexts: [Option<(Context<'static, 'static>, bool)>; 2],
    /// What all the expressions have cost so far.
    spent: usize,
}

impl Evaluator {
    pub fn holds(
        &mut self,
        expression: &Expression,
        subject: &Subject,
    ) -> Result<Result<bool, Failure>, Need> {
        let namespace =
            expression.reads_namespace.then(|| subject.facts.namespace()).transpose()?;
        let slot = &mut self.contexts[expression.detail as usize];
        if slot.is_none() {
            *slot = object::pod(subject, expression.detail).map(|pod| (context_with(pod), false));
        }
        let Some((context, has_namespace)) = slot else { return Ok(Err(Failure::TooCostly)) };
        if let Some(namespace) = namespace.filter(|_| !*has_namespace) {
            let namespace = object::namespace(&subject.workload.namespace, namespace);
            context.add_variable_as_val(NAMESPACE_OBJECT, namespace);
            *has_namespace = true;
        }
        let Expression { metered, stack, .. } = expression;
        let evaluate = || stacker::maybe_grow(*stack, 2 * stack, || context.resolve(metered));
        Ok(match cost::within_budget(&mut self.spent, evaluate) {
            Some(Ok(Value::Bool(holds))) => Ok(holds),
            Some(Ok(_)) => Err(Failure::NotBoolean),
            Some(Err(error)) => Err(expression.failure(error)),
            None => Err(Failure::TooCostly),
        })
    }
}

fn context_with(pod: Box<dyn Val>) -> Context<'static, 'static> {
    let mut context = Context::with_env(Arc::clone(&ENVIRONMENT));
    context.set_interrupt(&cost::is_exhausted);
    context.add_variable_as_val(OBJECT, pod);
    quantity::declare(&mut context).expect("no function is declared twice");
    context
}

impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Expression {}

impl Hash for Expression {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.text.hash(hasher);
    }
}

/// The expression on one line.
impl Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words: Vec<_> = self.text.split_whitespace().collect();
        clipped(joined(&words, " ")).fmt(f)
    }
}

/// `FIELD`, if `expression` is `has(object.spec.FIELD)` or starts with that and `&&`.
fn needed_field(expression: &Expr) -> Option<Text> {
    match expression {
        Expr::Call(call) if call.func_name == LOGICAL_AND => needed_field(&call.args.first()?.expr),
        Expr::Select(has) if has.test => {
            let Expr::Select(spec) = &has.operand.expr else { return None };
            let is_spec = spec.field == "spec" && spec.operand.expr == Expr::Ident(OBJECT.into());
            is_spec.then(|| has.field.as_str().into())
        }
        _ => None,
    }
}

fn depth_of(tree: &mut IdedExpr) -> usize {
    1 + parts_of(tree).into_iter().map(depth_of).max().unwrap_or(0)
}

/// The expressions directly inside `tree`.
fn parts_of(tree: &mut IdedExpr) -> Vec<&mut IdedExpr> {
    match &mut tree.expr {
        Expr::Call(call) => call.target.as_deref_mut().into_iter().chain(&mut call.args).collect(),
        Expr::Comprehension(each) => vec![&mut each.iter_range, &mut each.loop_step],
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => (map.entries.iter_mut())
            .flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            })
            .collect(),
        Expr::Select(select) => vec![&mut select.operand],
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => vec![],
    }
}
