//! CEL rules, with a budget of steps.

use std::{
    cell::Cell,
    collections::HashMap,
    sync::{Arc, LazyLock},
    thread,
};

use cel::{
    Context, Env, ExecutionError, IdedExpr, Value,
    common::ast::{CallExpr, EntryExpr, Expr},
};

use super::{Refusal, compiled::Compiled, field};
use crate::{
    api::{Action, Diagnostic, LabelSet, Name, Reason, Rule, shorten},
    format::document::{Node, Shape, pointer_steps},
};

/// The loop iterations that one rule may spend on one fragment, or on one whole value.
const MAX_STEPS: usize = 100_000;
/// Parsing and evaluating both recurse, so these keep a rule from exhausting the stack.
const MAX_NESTING: u16 = 32;
const MAX_DEPTH: usize = 64;
const MAX_OPERATORS: usize = 400;
/// Without optimisation, 15 levels of nesting take over 2 MiB. Only the pages that are touched cost memory.
const PARSER_STACK: usize = 32 << 20;
/// The library compiles a pattern at each call of `matches`, which takes about as long as so many steps.
const PATTERN_WORK: usize = 50;
const STEP: &str = "@step";
const TYPES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

thread_local! {
    /// Evaluation is synchronous, so a thread has one rule under way at most.
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static WORK: Cell<usize> = const { Cell::new(0) };
}

static RULES: Compiled<IdedExpr> = Compiled::new();
static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut env = Env::stdlib();
    cel::extensions::strings(&mut env).expect("the string functions are declared once");
    Arc::new(env)
});

/// What a rule sees as `source`.
#[derive(Debug)]
pub struct SourceFacts<'a> {
    pub object: &'a Name,
    pub key: &'a str,
    pub namespace_labels: Option<&'a LabelSet>,
    /// Whether the target is a Secret. No rule sees this.
    pub feeds_a_secret: bool,
    /// Whether the text is one that an undo takes from the history. cmmc wrote it, so it may be longer than its author's.
    pub is_rewritten: bool,
}

pub struct Program<'a> {
    rule: &'a Rule,
    expression: Arc<IdedExpr>,
}

/// One run of a rule.
struct Instance<'n> {
    /// The line to cite.
    line: Option<u32>,
    /// The way to it.
    steps: Vec<String>,
    key: Value,
    node: &'n Node,
}

impl<'a> Program<'a> {
    pub fn compile(rule: &'a Rule) -> Result<Self, String> {
        Self::compile_with(rule, ["self", "source"])
    }

    /// For a whole value, which has no `source`.
    pub fn compile_for_whole(rule: &'a Rule) -> Result<Self, String> {
        Self::compile_with(rule, ["self", "self"])
    }

    fn compile_with(rule: &'a Rule, variables: [&str; 2]) -> Result<Self, String> {
        if rule.rule.matches(|c| "+-*/%.[?!<>=".contains(c)).count() > MAX_OPERATORS {
            return Err("the rule is too long; split it".into());
        }
        if rule.each.as_ref().is_some_and(|each| !each.is_empty() && !each.starts_with('/')) {
            return Err("each must be empty or start with /".into());
        }
        let variables = variables.into_iter().chain(rule.each.as_ref().map(|_| "key"));
        let mut scope: Vec<_> = variables.map(str::to_owned).collect();
        let expression = RULES.get(&format!("{scope:?} {}", rule.rule), || {
            let mut expression = parse(&rule.rule)?;
            prepare(&mut expression, &mut scope, 0).map(|()| expression)
        })?;
        Ok(Self { rule, expression })
    }

    pub fn action(&self) -> Option<Action> {
        self.rule.action
    }

    /// The members for which the rule is false, and the first for which it has no result, each with the way to it.
    pub fn judge(&self, subject: &Node, source: Option<&SourceFacts<'_>>) -> Vec<(Vec<String>, Refusal)> {
        let instances = match self.instances(subject) {
            Ok(instances) => instances,
            Err((steps, problem)) => return vec![(steps, Refusal::Unevaluated(problem))],
        };
        let mut context = Context::with_env(ENV.clone());
        let _ = context.add_function(STEP, step);
        source.into_iter().for_each(|source| context.add_variable_from_value("source", source.to_cel()));
        STEPS.set(0);
        let runs = instances.len();
        let (mut failed, mut unknown) = (Vec::new(), None);
        for Instance { line, steps, key, node } in instances {
            let problem = |line, detail: String| Diagnostic { line, ..Diagnostic::new(Reason::Rule, detail) };
            let unevaluated = |cause: &str| {
                let detail = format!("{cause}, so this could not be checked: {}", self.name());
                Some((steps.clone(), Refusal::Unevaluated(problem(line, detail))))
            };
            context.add_variable_from_value("self", to_cel(node.to_json()));
            context.add_variable_from_value("key", key);
            let steps_before = STEPS.get();
            match context.resolve(&self.expression) {
                // Checked apart from the result, since `|| true` swallows an error.
                _ if STEPS.get() > MAX_STEPS => {
                    unknown = unevaluated(&format!("the rule took more than {MAX_STEPS} steps"));
                    break;
                }
                Ok(Value::Bool(true)) => {}
                Ok(Value::Bool(false)) => {
                    // The search repeats these steps, and must not count them twice.
                    let steps_after = STEPS.replace(steps_before);
                    failed
                        .push((steps, Refusal::No(problem(self.line_of_field(&context, node).or(line), self.name()))));
                    STEPS.set(steps_after);
                }
                Ok(_) => unknown = unknown.or_else(|| unevaluated("the rule gave neither true nor false")),
                Err(error) => unknown = unknown.or_else(|| unevaluated(&cause(&error))),
            }
        }
        let work_of_a_step = 1 + PATTERN_WORK * self.rule.rule.matches("matches").count();
        WORK.set(WORK.get() + (runs + STEPS.get()) * work_of_a_step);
        failed.into_iter().chain(unknown).collect()
    }

    /// The expression's result for one member, which must be text.
    pub fn text_for(&self, key: serde_json::Value, member: &Node) -> Result<String, String> {
        let mut context = Context::with_env(ENV.clone());
        let _ = context.add_function(STEP, step);
        context.add_variable_from_value("self", to_cel(member.to_json()));
        context.add_variable_from_value("key", to_cel(key));
        STEPS.set(0);
        match context.resolve(&self.expression) {
            _ if STEPS.get() > MAX_STEPS => Err(format!("it took more than {MAX_STEPS} steps")),
            Ok(Value::String(text)) => Ok(text.to_string()),
            Ok(_) => Err("its result is not text".into()),
            Err(ExecutionError::UndeclaredReference(name)) => Err(format!("there is no {name} here")),
            Err(error) => Err(cause(&error)),
        }
    }

    /// The line of the one field that the rule's first false part reads, if there is such a field.
    fn line_of_field(&self, context: &Context<'_, '_>, node: &Node) -> Option<u32> {
        let is_false = |part: &&IdedExpr| matches!(context.resolve(part), Ok(Value::Bool(false)));
        let steps = field::read_by(field::conjuncts(&self.expression).into_iter().find(is_false)?);
        node.child(steps.first()?).map(|_| node.nearest(&steps).0)
    }

    fn name(&self) -> String {
        if self.rule.message.is_empty() {
            format!("failed rule {}", shorten(&self.rule.rule, 200))
        } else {
            self.rule.message.clone()
        }
    }

    /// A fragment without the `each` path has none.
    fn instances<'n>(&self, subject: &'n Node) -> Result<Vec<Instance<'n>>, (Vec<String>, Diagnostic)> {
        let mut found = vec![Instance { line: None, steps: Vec::new(), key: Value::Null, node: subject }];
        let Some(pointer) = &self.rule.each else { return Ok(found) };
        for step in pointer_steps(pointer) {
            let follow = |it: &Instance<'n>| match it.node.child(&step) {
                _ if step == "*" => it.members(),
                child => Vec::from_iter(child.map(|(line, node)| it.below(line, step.clone(), Value::Null, node))),
            };
            found = found.iter().flat_map(follow).collect();
        }
        if let Some(Instance { steps, node, .. }) =
            found.iter().find(|it| it.node.meaning().is_some() && !it.node.is_null())
        {
            let detail = format_args!("expected a list or a map at {pointer:?}");
            return Err((steps.clone(), Diagnostic::new(Reason::Rule, detail).at(node.line)));
        }
        Ok(found.iter().flat_map(Instance::members).collect())
    }
}

impl<'n> Instance<'n> {
    fn below(&self, line: u32, step: String, key: Value, node: &'n Node) -> Self {
        Self { line: Some(line), steps: self.steps.iter().cloned().chain([step]).collect(), key, node }
    }

    fn members(&self) -> Vec<Self> {
        match &self.node.shape {
            Shape::List(items) => (items.iter().zip(0_i64..))
                .map(|(item, index)| self.below(item.line, index.to_string(), Value::Int(index), item))
                .collect(),
            Shape::Map(members) => (members.iter())
                .map(|it| self.below(it.line, it.key.text.to_string(), (&*it.key.as_json_key()).into(), &it.value))
                .collect(),
            Shape::Scalar(_) => Vec::new(),
        }
    }
}

/// All that rules have done on this thread, in steps.
pub fn work_done() -> usize {
    WORK.get()
}

/// Where one step of an `each` leads. A `*` is every member of a map, or every item of a list.
pub fn children<'n>(node: &'n Node, step: &str) -> Vec<&'n Node> {
    match &node.shape {
        Shape::Map(members) if step == "*" => members.iter().map(|member| &member.value).collect(),
        Shape::List(items) if step == "*" => items.iter().collect(),
        _ => node.child(step).map(|(_, child)| child).into_iter().collect(),
    }
}

/// Parses on a stack of its own, so that a rule does not depend on how much of the caller's is left.
fn parse(rule: &str) -> Result<IdedExpr, String> {
    let parse = || {
        ENV.parser().max_recursion_depth(MAX_NESTING).parse(rule).map_err(|errors| {
            let first = errors.errors.first().map(|error| format!("column {}: {}", error.pos.1, error.msg));
            first.unwrap_or_else(|| "does not parse".into())
        })
    };
    thread::scope(|scope| {
        let parser = thread::Builder::new().stack_size(PARSER_STACK).spawn_scoped(scope, parse);
        let parser = parser.map_err(|error| format!("the parser did not start: {error}"))?;
        parser.join().unwrap_or_else(|_| Err("does not parse".into()))
    })
}

/// The library's own messages print maps in no fixed order, which would change the status on every plan.
fn cause(error: &ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(key) => format!("the field {:?} is missing", shorten(key, 80)),
        ExecutionError::NoSuchOverload(_) | ExecutionError::FunctionError { .. } => shorten(&error.to_string(), 160),
        ExecutionError::IndexOutOfBounds(_) => "an index is out of range".into(),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) | ExecutionError::Overflow(..) => {
            "a calculation has no result".into()
        }
        _ => "a value has a type that the rule does not expect".into(),
    }
}

fn step(go_on: bool) -> bool {
    STEPS.set(STEPS.get() + 1);
    go_on && STEPS.get() <= MAX_STEPS
}

/// Refuses the unknown names that the library would only find while running, and makes every loop count its steps.
fn prepare(expression: &mut IdedExpr, scope: &mut Vec<String>, depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err("the rule is nested too deeply; split it".into());
    }
    let outer = scope.len();
    let children: Vec<&mut IdedExpr> = match &mut expression.expr {
        Expr::Ident(name) if name.starts_with('@') || scope.contains(name) || TYPES.contains(&name.as_str()) => {
            Vec::new()
        }
        Expr::Ident(name) => {
            let own =
                if scope[1] == "source" { "a rule has self, source" } else { "a rule on the whole value has self" };
            return Err(format!("unknown variable {name:?}; {own} and, with each, key"));
        }
        Expr::Call(call) => {
            let qualified = match call.target.as_ref().map(|target| &target.expr) {
                Some(Expr::Ident(namespace)) => is_function(&format!("{namespace}.{}", call.func_name)),
                _ => false,
            };
            if !qualified && call.func_name.starts_with(char::is_alphabetic) && !is_function(&call.func_name) {
                return Err(format!("unknown function {:?}", call.func_name));
            }
            call.target.as_deref_mut().filter(|_| !qualified).into_iter().chain(&mut call.args).collect()
        }
        Expr::Comprehension(each) => {
            prepare(&mut each.iter_range, scope, depth + 1)?;
            scope.extend([each.iter_var.clone(), each.accu_var.clone()].into_iter().chain(each.iter_var2.clone()));
            let args = vec![std::mem::take(&mut each.loop_cond)];
            each.loop_cond.expr = Expr::Call(CallExpr { func_name: STEP.into(), target: None, args });
            vec![&mut each.accu_init, &mut each.loop_cond, &mut each.loop_step, &mut each.result]
        }
        Expr::Select(select) => {
            let of_source =
                matches!(&select.operand.expr, Expr::Ident(name) if name == "source" && !scope[2..].contains(name));
            if of_source && !["namespace", "name", "key", "namespaceLabels"].contains(&select.field.as_str()) {
                return Err(format!(
                    "source has no {:?}; it has namespace, name, key and namespaceLabels",
                    select.field
                ));
            }
            vec![&mut select.operand]
        }
        Expr::List(list) => list.elements.iter_mut().collect(),
        Expr::Map(map) => (map.entries.iter_mut())
            .flat_map(|entry| match &mut entry.expr {
                EntryExpr::MapEntry(entry) => vec![&mut entry.key, &mut entry.value],
                EntryExpr::StructField(field) => vec![&mut field.value],
            })
            .collect(),
        Expr::Struct(_) => return Err("a rule cannot build a message".into()),
        Expr::Literal(_) | Expr::Unspecified => Vec::new(),
    };
    children.into_iter().try_for_each(|child| prepare(child, scope, depth + 1))?;
    scope.truncate(outer);
    Ok(())
}

/// The library has no look-up by name, but refuses to redeclare a function that it has.
fn is_function(name: &str) -> bool {
    Context::with_env(ENV.clone()).add_function(name, || true).is_err()
}

impl SourceFacts<'_> {
    fn to_cel(&self) -> Value {
        let mut fields: HashMap<&str, Value> = HashMap::from([
            ("namespace", (*self.object.namespace).into()),
            ("name", (*self.object.name).into()),
            ("key", self.key.into()),
        ]);
        if let Some(labels) = self.namespace_labels {
            fields.insert("namespaceLabels", labels.iter().collect::<HashMap<_, _>>().into());
        }
        fields.into()
    }
}

/// Whole numbers become `int`, as they do in Kubernetes' own rules.
fn to_cel(value: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(value),
        Json::Number(number) => {
            number.as_i64().map_or_else(|| Value::Float(number.as_f64().unwrap_or_default()), Value::Int)
        }
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(to_cel).collect::<Vec<_>>().into(),
        Json::Object(map) => map.into_iter().map(|(key, value)| (key, to_cel(value))).collect::<HashMap<_, _>>().into(),
    }
}
