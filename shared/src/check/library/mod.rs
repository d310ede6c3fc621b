//! The functions that Kubernetes adds to CEL, under the same names.
//!
//! Each is declared with [`declare`], as a closure over Rust types. Those whose time grows with their arguments count
//! towards the rule's budget of steps.

mod duration;
mod lists;
mod network;
mod patterns;
mod quantity;
mod url;

use std::sync::Arc;

use cel::{
    Env, ExecutionError, Value,
    common::{
        functions::Function,
        types::{DYN_TYPE, INT_TYPE, LIST_TYPE, STRING_TYPE, Type},
        value::{CowVal, Val},
    },
};

use super::budget;

/// So many comparisons or copies of a value take about as long as one turn of a loop.
const OPERATIONS_A_STEP: usize = 10;

/// Why a function has no result. It quotes no argument, since that may be a Secret's.
type Failure = &'static str;
type Text = Arc<String>;
type List = Arc<Vec<Value>>;

pub fn environment() -> Env {
    let mut env = Env::stdlib();
    cel::extensions::strings(&mut env).expect("the string functions are declared once");
    cel::extensions::lists(&mut env).expect("the list functions are declared once");
    duration::declare_all(&mut env);
    lists::declare_all(&mut env);
    network::declare_all(&mut env);
    patterns::declare_all(&mut env);
    quantity::declare_all(&mut env);
    url::declare_all(&mut env);
    env
}

/// The function that the first argument of one of the CEL library's own is passed through, to check it or to count its
/// steps. A rule cannot spell these names.
pub fn guard_of(function: &str) -> Option<&'static str> {
    match function {
        "distinct" => Some("@pairs"),
        "sort" | "flatten" | "reverse" | "slice" => Some("@items"),
        "range" => Some("@count"),
        "duration" => Some("@duration"),
        _ => None,
    }
}

/// How a function is called: as `name(a, b)`, or as `a.name(b)`.
#[derive(Clone, Copy, Debug)]
enum Call {
    Global,
    Member,
}

/// Declares one overload. The body may fail with `?` and a [`Failure`].
macro_rules! declare {
    ($env:expr, $call:ident $name:literal, |$($argument:ident: $type:ty),+| $body:expr) => {{
        use $crate::check::library::{Argument, Call, add, run};
        add($env, Call::$call, $name, vec![$(<$type as Argument>::cel_type()),+], |arguments| {
            run($name, &arguments, |values| {
                $(let $argument = values.next().and_then(<$type as Argument>::of).ok_or("wrong type of argument")?;)+
                Ok(cel::Value::from($body))
            })
        })
    }};
}
use declare;

/// Makes a type of ours a value that a rule can only pass to functions and compare.
macro_rules! opaque {
    ($type:ty, $name:literal) => {
        impl cel::objects::Opaque for $type {
            fn runtime_type_name(&self) -> &'static str {
                $name
            }
        }

        impl From<$type> for cel::Value {
            fn from(value: $type) -> Self {
                Self::Opaque(std::sync::Arc::new(value))
            }
        }

        impl $crate::check::library::Argument for $type {
            fn cel_type() -> cel::common::types::Type {
                cel::common::types::Type::new_opaque_type($name)
            }

            fn of(value: cel::Value) -> Option<Self> {
                if let cel::Value::Opaque(value) = value { value.downcast_ref().cloned() } else { None }
            }
        }
    };
}
use opaque;

fn add(env: &mut Env, call: Call, name: &str, mut types: Vec<Type>, function: Function) {
    let id = format!("{call:?} {name}({})", types.iter().map(Type::name).collect::<Vec<_>>().join(","));
    let added = match call {
        Call::Global => env.add_overload(name, &id, types, function),
        Call::Member => env.add_member_overload(name, &id, types.remove(0), types, function),
    };
    added.expect("each overload is declared once");
}

fn run<'b, 'v>(
    name: &str,
    arguments: &[CowVal<'b, 'v>],
    body: fn(&mut dyn Iterator<Item = Value>) -> Result<Value, Failure>,
) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let values = arguments.iter().map(|argument| Value::try_from(argument.as_ref())).collect::<Result<Vec<_>, _>>()?;
    let result = charge(values.iter().map(size).sum()).and_then(|()| body(&mut values.into_iter()));
    let result = result.map_err(|failure| ExecutionError::function_error(name.trim_start_matches('@'), failure))?;
    Ok(CowVal::Owned(Box::<dyn Val>::try_from(result)?))
}

/// About how many operations it takes to copy or compare a value.
fn size(value: &Value) -> usize {
    match value {
        Value::List(items) => 1 + items.iter().map(size).sum::<usize>(),
        Value::Map(map) => 1 + map.map.values().map(size).sum::<usize>(),
        Value::String(text) => 1 + text.len() / 32,
        _ => 1,
    }
}

fn charge(operations: usize) -> Result<(), Failure> {
    if budget::spend(operations / OPERATIONS_A_STEP) { Ok(()) } else { Err("too many steps") }
}

/// A Rust type that a function can take.
trait Argument: Sized {
    fn cel_type() -> Type;
    fn of(value: Value) -> Option<Self>;
}

impl Argument for Value {
    fn cel_type() -> Type {
        DYN_TYPE
    }

    fn of(value: Value) -> Option<Self> {
        Some(value)
    }
}

impl Argument for Text {
    fn cel_type() -> Type {
        STRING_TYPE
    }

    fn of(value: Value) -> Option<Self> {
        if let Value::String(text) = value { Some(text) } else { None }
    }
}

impl Argument for List {
    fn cel_type() -> Type {
        LIST_TYPE
    }

    fn of(value: Value) -> Option<Self> {
        if let Value::List(items) = value { Some(items) } else { None }
    }
}

impl Argument for i64 {
    fn cel_type() -> Type {
        INT_TYPE
    }

    fn of(value: Value) -> Option<Self> {
        if let Value::Int(number) = value { Some(number) } else { None }
    }
}
