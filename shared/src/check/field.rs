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

/// The path of the innermost field of `self` that contains everything that the expression reads. It is empty if that
/// is `self` as a whole.
pub fn read_by(expression: &IdedExpr) -> Vec<String> {
    let mut reads = Vec::new();
    collect(expression, &mut reads);
    let mut common = reads.pop().unwrap_or_default();
    for path in reads {
        common.truncate(common.iter().zip(&path).take_while(|(a, b)| a == b).count());
    }
    common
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
