//! Parses a CEL rule, refuses one that is too large or has an unknown name, and makes its loops count their steps.

use std::{
    sync::{Arc, LazyLock},
    thread,
};

use cel::{
    Context, Env, IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr},
};

use super::{cache::CompileCache, library};
use crate::api::Rule;

/// Parsing and evaluating both recurse, so these keep a rule from exhausting the stack.
const MAX_NESTING: u16 = 32;
const MAX_DEPTH: usize = 64;
const MAX_OPERATORS: usize = 400;
/// Without optimisation, 15 levels of nesting take over 2 MiB. Only the pages that are touched cost memory.
const PARSER_STACK: usize = 32 << 20;
/// The function that every loop's condition is wrapped in. A rule cannot spell this name.
pub const STEP: &str = "@step";
const TYPES: [&str; 10] = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];

static RULES: CompileCache<IdedExpr> = CompileCache::new();
pub static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(library::environment()));

/// What a rule checks. Only a rule on a fragment has the variable `source`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    Fragment,
    WholeValue,
}

pub fn compile(rule: &Rule, scope: Scope) -> Result<Arc<IdedExpr>, String> {
    if rule.rule.matches(|c| "+-*/%.[?!<>=".contains(c)).count() > MAX_OPERATORS {
        return Err("the rule is too long; split it".into());
    }
    if rule.each.as_ref().is_some_and(|each| !each.is_empty() && !each.starts_with('/')) {
        return Err("each must be empty or start with /".into());
    }
    let mut locals = if rule.each.is_some() { vec!["key".to_owned()] } else { Vec::new() };
    RULES.get(&format!("{scope:?} {locals:?} {}", rule.rule), || {
        let mut expression = parse(&rule.rule)?;
        prepare(&mut expression, scope, &mut locals, 0)?;
        Ok(expression)
    })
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

/// Refuses the unknown names that the library would only find while running, and makes every loop count its steps.
/// `locals` has the variables other than `self` and `source`.
fn prepare(expression: &mut IdedExpr, scope: Scope, locals: &mut Vec<String>, depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH {
        return Err("the rule is nested too deeply; split it".into());
    }
    let outer = locals.len();
    let children: Vec<&mut IdedExpr> = match &mut expression.expr {
        Expr::Ident(name) if name.starts_with('@') || locals.contains(name) || TYPES.contains(&name.as_str()) => {
            Vec::new()
        }
        Expr::Ident(name) if name == "self" || (name == "source" && scope == Scope::Fragment) => Vec::new(),
        Expr::Ident(name) => {
            let known = match scope {
                Scope::Fragment => "a rule has self, source",
                Scope::WholeValue => "a rule on the whole value has self",
            };
            return Err(format!("unknown variable {name:?}; {known} and, with each, key"));
        }
        Expr::Call(call) => {
            let qualified = match call.target.as_ref().map(|target| &target.expr) {
                Some(Expr::Ident(namespace)) => is_function(&format!("{namespace}.{}", call.func_name)),
                _ => false,
            };
            if !qualified && call.func_name.starts_with(char::is_alphabetic) && !is_function(&call.func_name) {
                return Err(format!("unknown function {:?}", call.func_name));
            }
            let is_method = !qualified && call.target.is_some();
            if let Some(guard) = library::guard_of(&call.func_name)
                && let Some(argument) = if is_method { call.target.as_deref_mut() } else { call.args.first_mut() }
            {
                wrap_in(guard, argument);
            }
            // In `strings.quote(x)`, the target is a part of the function's name.
            let target = if qualified { None } else { call.target.as_deref_mut() };
            target.into_iter().chain(&mut call.args).collect()
        }
        Expr::Comprehension(each) => {
            prepare(&mut each.iter_range, scope, locals, depth + 1)?;
            locals.extend([each.iter_var.clone(), each.accu_var.clone()].into_iter().chain(each.iter_var2.clone()));
            wrap_in(STEP, &mut each.loop_cond);
            vec![&mut each.accu_init, &mut each.loop_cond, &mut each.loop_step, &mut each.result]
        }
        Expr::Select(select) => {
            let of_source =
                matches!(&select.operand.expr, Expr::Ident(name) if name == "source" && !locals.contains(name));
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
    for child in children {
        prepare(child, scope, locals, depth + 1)?;
    }
    locals.truncate(outer);
    Ok(())
}

fn wrap_in(function: &str, expression: &mut IdedExpr) {
    let args = vec![std::mem::take(expression)];
    expression.expr = Expr::Call(CallExpr { func_name: function.into(), target: None, args });
}

/// The library has no look-up by name, but refuses to redeclare a function that it has.
fn is_function(name: &str) -> bool {
    Context::with_env(ENV.clone()).add_function(name, || true).is_err()
}
