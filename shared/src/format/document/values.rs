//! Converts a tree to the JSON that schemas and rules see.
//!
//! JSON has no type for a TOML date, and no number for `nan`. So a tree that has either is checked twice, with a
//! different stand-in each time, and must pass both times.

use serde_json::{Number, Value, json};

use super::{Meaning, Node, Scalar, Shape, Style};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum StandIn {
    /// A date is `{"datetime": text}`, and `nan` the largest number.
    First,
    /// A date is its text, and `nan` the smallest number.
    Second,
}

/// The value with the second stand-ins. Returns `None` if the tree needs no stand-in.
pub(crate) fn to_second_json(node: &Node) -> Option<Value> {
    let needs_stand_in =
        |node: &Node| matches!(&node.shape, Shape::Scalar(scalar) if is_date(scalar) || is_nan(scalar));
    node.find(needs_stand_in)?;
    Some(to_json(node, StandIn::Second))
}

pub(super) fn to_json(node: &Node, stand_in: StandIn) -> Value {
    let scalar = match &node.shape {
        Shape::List(items) => return items.iter().map(|item| to_json(item, stand_in)).collect(),
        Shape::Map(members) => {
            return members.iter().map(|member| (member.key.as_json_key(), to_json(&member.value, stand_in))).collect();
        }
        Shape::Scalar(scalar) => scalar,
    };
    let number = match node.meaning() {
        _ if is_date(scalar) && stand_in == StandIn::First => return json!({"datetime": &*scalar.text}),
        _ if is_nan(scalar) => Number::from_f64(if stand_in == StandIn::First { f64::MAX } else { f64::MIN }),
        Some(Meaning::Null) => return Value::Null,
        Some(Meaning::Bool(value)) => return value.into(),
        Some(Meaning::Int(value)) => Number::from_i128(value),
        Some(Meaning::Float(value)) if is_bare_toml(scalar) => Number::from_f64(value.clamp(f64::MIN, f64::MAX)),
        Some(Meaning::Float(value)) => Number::from_f64(value),
        _ => None,
    };
    number.map_or_else(|| (*scalar.text).into(), Value::Number)
}

/// Whether this is a TOML number, boolean or date. The only other plain scalar with a spelling is the null of a flat
/// format's key without a value.
fn is_bare_toml(scalar: &Scalar) -> bool {
    scalar.style == Style::Plain && scalar.spelling.is_some()
}

fn is_date(scalar: &Scalar) -> bool {
    is_bare_toml(scalar) && scalar.is_date_or_time()
}

fn is_nan(scalar: &Scalar) -> bool {
    is_bare_toml(scalar) && scalar.text.ends_with("nan")
}
