//! Which field a rule is about, so that its failure can cite that field's line.

use cel::{
    IdedExpr,
    common::ast::{EntryExpr, Expr, LiteralValue, operators},
};

/// The parts of a rule that `&&` joins at the top.
pub fn conjuncts(expression: &IdedExpr) -> Vec<&IdedExpr> {
    match &expression.expr {
        Expr::Call(call) if call.func_name == operators::LOGICAL_AND => call.args.iter().flat_map(conjuncts).collect(),
        _ => vec![expression],
    }
}

/// The steps to the innermost field of `self` that has all that the expression reads. Empty for `self` as a whole.
pub fn read_by(expression: &IdedExpr) -> Vec<String> {
    let mut reads = Vec::new();
    collect(expression, &mut reads);
    let common =
        |a: Vec<String>, b: Vec<String>| a.into_iter().zip(b).map_while(|(a, b)| (a == b).then_some(a)).collect();
    reads.into_iter().reduce(common).unwrap_or_default()
}

fn collect(expression: &IdedExpr, reads: &mut Vec<Vec<String>>) {
    if let Some(steps) = steps(expression) {
        return reads.push(steps);
    }
    let children: Vec<&IdedExpr> = match &expression.expr {
        Expr::Call(call) => call.target.as_deref().into_iter().chain(&call.args).collect(),
        Expr::Comprehension(each) => vec![&each.iter_range, &each.loop_step],
        Expr::Select(select) => vec![&select.operand],
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => (map.entries.iter())
            .flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            })
            .collect(),
        _ => Vec::new(),
    };
    for child in children {
        collect(child, reads);
    }
}

/// None unless the expression is `self`, or a field of it as in `self.a['b']`.
fn steps(expression: &IdedExpr) -> Option<Vec<String>> {
    let (parent, step) = match &expression.expr {
        Expr::Ident(name) if name == "self" => return Some(Vec::new()),
        Expr::Select(select) => (&*select.operand, select.field.clone()),
        Expr::Call(call) if call.func_name == operators::INDEX => match call.args.as_slice() {
            [parent, IdedExpr { expr: Expr::Literal(LiteralValue::String(key)), .. }] => {
                (parent, key.inner().to_owned())
            }
            _ => return None,
        },
        _ => return None,
    };
    Some(steps(parent)?.into_iter().chain([step]).collect())
}
