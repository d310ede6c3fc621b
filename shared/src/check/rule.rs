//! Evaluates a CEL rule, within a budget of steps.

use std::{cell::Cell, collections::HashMap, sync::Arc};

use cel::{Context, ExecutionError, IdedExpr, Value};

use super::{
    Member,
    budget::{self, MAX_STEPS, STEPS},
    compile::{ENV, STEP, Scope, compile},
    field,
};
use crate::{
    api::{Action, Diagnostic, LabelSet, Name, Reason, Rule, shorten},
    format::document::Node,
};

/// The library compiles a pattern at each call of `matches` or `find`, which takes about as long as this many steps.
const PATTERN_WORK: usize = 50;

thread_local! {
    static WORK: Cell<usize> = const { Cell::new(0) };
}

/// What a rule sees as `source`.
#[derive(Debug)]
pub struct SourceFacts<'a> {
    pub object: &'a Name,
    pub key: &'a str,
    pub namespace_labels: Option<&'a LabelSet>,
    /// Whether the target is a Secret. No rule sees this.
    pub feeds_a_secret: bool,
    /// Whether an undo took the text from the history. cmmc wrote it, so it may be longer than its author's.
    pub is_from_undo: bool,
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

/// One place where a rule is not true.
pub struct Violation {
    pub path: Vec<String>,
    pub problem: Diagnostic,
    /// False if the rule could not be evaluated there. That never evicts.
    pub was_evaluated: bool,
}

pub struct Program<'a> {
    rule: &'a Rule,
    expression: Arc<IdedExpr>,
}

impl<'a> Program<'a> {
    pub fn compile(rule: &'a Rule, scope: Scope) -> Result<Self, String> {
        Ok(Self { rule, expression: compile(rule, scope)? })
    }

    /// `field` names the list of rules in an error.
    pub fn compile_all(field: &str, rules: &'a [Rule], scope: Scope) -> Result<Vec<Self>, Diagnostic> {
        let invalid =
            |index, error| Diagnostic::new(Reason::InvalidSettings, format_args!("{field}[{index}]: {error}"));
        let rules = rules.iter().enumerate();
        rules.map(|(index, rule)| Self::compile(rule, scope).map_err(|error| invalid(index, error))).collect()
    }

    pub fn action(&self) -> Option<Action> {
        self.rule.action
    }

    pub fn reads_labels(&self) -> bool {
        self.rule.rule.contains("namespaceLabels")
    }

    /// Returns each member for which the rule is false, and then one for which it has no result, if there is any.
    pub fn judge(&self, subject: &Node, source: Option<&SourceFacts<'_>>) -> Vec<Violation> {
        let members = match self.members(subject) {
            Ok(members) => members,
            Err(violation) => return vec![violation],
        };
        let mut context = start_evaluation();
        if let Some(source) = source {
            context.add_variable_from_value("source", source.to_cel());
        }
        let mut violations = Vec::new();
        let mut unevaluated = None;
        for member in &members {
            let line = if member.path.is_empty() { None } else { Some(member.line) };
            let problem = |line, detail: String| Diagnostic { line, ..Diagnostic::new(Reason::Rule, detail) };
            let no_result = |cause: &str| {
                let problem = problem(line, format!("{cause}, so this could not be checked: {}", self.message()));
                Some(Violation { path: member.path.clone(), problem, was_evaluated: false })
            };
            let steps_before = STEPS.get();
            match self.evaluate(&mut context, member) {
                // The budget is checked apart from the result, since `|| true` swallows an error.
                _ if budget::is_spent() => {
                    unevaluated = no_result(&format!("the rule took more than {MAX_STEPS} steps"));
                    break;
                }
                Ok(Value::Bool(true)) => {}
                Ok(Value::Bool(false)) => {
                    // Finding the field repeats these steps, and must not count them twice.
                    let steps_after = STEPS.replace(steps_before);
                    let problem = problem(self.line_of_field(&context, member.node).or(line), self.message());
                    STEPS.set(steps_after);
                    violations.push(Violation { path: member.path.clone(), problem, was_evaluated: true });
                }
                Ok(_) => unevaluated = unevaluated.or_else(|| no_result("the rule gave neither true nor false")),
                Err(error) => unevaluated = unevaluated.or_else(|| no_result(&describe(&error))),
            }
        }
        let patterns = self.rule.rule.matches("matches").chain(self.rule.rule.matches(".find")).count();
        let work_of_a_step = 1 + PATTERN_WORK * patterns;
        WORK.set(WORK.get() + (members.len() + STEPS.get()) * work_of_a_step);
        violations.extend(unevaluated);
        violations
    }

    /// The expression's result for one member, which must be text. Of `source`, only the key is known.
    pub fn text_for(&self, member: &Member<'_>, source_key: &str) -> Result<String, String> {
        let mut context = start_evaluation();
        context.add_variable_from_value("source", HashMap::from([("key", source_key)]));
        match self.evaluate(&mut context, member) {
            _ if budget::is_spent() => Err(format!("it took more than {MAX_STEPS} steps")),
            Ok(Value::String(text)) => Ok(text.to_string()),
            Ok(_) => Err("its result is not text".into()),
            Err(ExecutionError::UndeclaredReference(name)) => Err(format!("there is no {name} here")),
            Err(error) => Err(describe(&error)),
        }
    }

    fn evaluate(&self, context: &mut Context<'_, '_>, member: &Member<'_>) -> Result<Value, ExecutionError> {
        context.add_variable_from_value("self", to_cel(member.node.to_json()));
        context.add_variable_from_value("key", to_cel(member.key.clone()));
        context.resolve(&self.expression)
    }

    /// The line of the one field that the rule's first false part reads, if there is such a field.
    fn line_of_field(&self, context: &Context<'_, '_>, node: &Node) -> Option<u32> {
        let is_false = |part: &&IdedExpr| matches!(context.resolve(part), Ok(Value::Bool(false)));
        let steps = field::read_by(field::conjuncts(&self.expression).into_iter().find(is_false)?);
        node.child(steps.first()?)?;
        Some(node.nearest(&steps).0)
    }

    fn message(&self) -> String {
        if self.rule.message.is_empty() {
            format!("failed rule {}", shorten(&self.rule.rule, 200))
        } else {
            self.rule.message.clone()
        }
    }

    /// What the rule runs on: the subject itself, or the members at `each`. If that path is missing, there are none.
    fn members<'n>(&self, subject: &'n Node) -> Result<Vec<Member<'n>>, Violation> {
        let Some(pointer) = &self.rule.each else { return Ok(vec![Member::root(subject)]) };
        let found = Member::all_at(subject, pointer);
        if let Some(scalar) = found.iter().find(|member| member.node.meaning().is_some() && !member.node.is_null()) {
            let detail = format_args!("expected a list or a map at {pointer:?}");
            let problem = Diagnostic::new(Reason::Rule, detail).at(scalar.node.line);
            return Err(Violation { path: scalar.path.clone(), problem, was_evaluated: false });
        }
        Ok(found.iter().flat_map(Member::members).collect())
    }
}

/// All the work that rules have done on this thread, in steps.
pub fn work_done() -> usize {
    WORK.get()
}

/// Resets the budget, and returns a context in which every loop stops once that is spent.
fn start_evaluation() -> Context<'static, 'static> {
    STEPS.set(0);
    let mut context = Context::with_env(ENV.clone());
    let _ = context.add_function(STEP, step);
    context
}

/// The library's own messages print maps in no fixed order, which would change the status on every plan.
fn describe(error: &ExecutionError) -> String {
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

fn step(condition: bool) -> bool {
    budget::spend(1) && condition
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
