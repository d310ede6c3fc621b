//! Lists and sets, and the cost of the list functions that the CEL library has.

use std::cmp::Ordering;

use cel::{Env, Value};

use super::{Failure, List, charge, declare, size};

pub fn declare_all(env: &mut Env) {
    declare!(env, Member "isSorted", |list: List| is_sorted(&list)?);
    declare!(env, Member "sum", |list: List| sum(&list)?);
    declare!(env, Member "min", |list: List| extreme(&list, Ordering::Less)?);
    declare!(env, Member "max", |list: List| extreme(&list, Ordering::Greater)?);
    declare!(env, Member "indexOf", |list: List, wanted: Value| index(list.iter().position(|item| *item == wanted)));
    declare!(env, Member "lastIndexOf", |list: List, wanted: Value| {
        index(list.iter().rposition(|item| *item == wanted))
    });

    declare!(env, Global "sets.contains", |a: List, b: List| count_in(&a, &b)? == b.len());
    declare!(env, Global "sets.intersects", |a: List, b: List| count_in(&a, &b)? > 0);
    declare!(env, Global "sets.equivalent", |a: List, b: List| {
        count_in(&a, &b)? == b.len() && count_in(&b, &a)? == a.len()
    });

    // Every call is charged for the size of its arguments, so this one has nothing more to do.
    declare!(env, Global "@items", |value: Value| value);
    declare!(env, Global "@pairs", |list: List| {
        charge_for_pairs(&list, &list)?;
        Value::List(list)
    });
    declare!(env, Global "@count", |count: i64| {
        charge(usize::try_from(count).unwrap_or_default())?;
        count
    });
}

fn charge_for_pairs(a: &[Value], b: &[Value]) -> Result<(), Failure> {
    charge(a.iter().map(size).sum::<usize>().saturating_mul(b.len()))
}

/// How many of `wanted` are in `set`.
fn count_in(set: &[Value], wanted: &[Value]) -> Result<usize, Failure> {
    charge_for_pairs(set, wanted)?;
    Ok(wanted.iter().filter(|item| set.contains(item)).count())
}

fn compare(a: &Value, b: &Value) -> Result<Ordering, Failure> {
    a.partial_cmp(b).ok_or("the items cannot be compared")
}

fn is_sorted(list: &[Value]) -> Result<bool, Failure> {
    for pair in list.windows(2) {
        if compare(&pair[0], &pair[1])?.is_gt() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// The least item, or the greatest.
fn extreme(list: &[Value], direction: Ordering) -> Result<Value, Failure> {
    let mut best = list.first().ok_or("the list is empty")?;
    for item in list {
        if compare(item, best)? == direction {
            best = item;
        }
    }
    Ok(best.clone())
}

fn sum(list: &[Value]) -> Result<Value, Failure> {
    const FAILURE: Failure = "the items cannot be added up";
    let Some((first, rest)) = list.split_first() else { return Ok(Value::Int(0)) };
    if !matches!(first, Value::Int(_) | Value::UInt(_) | Value::Float(_) | Value::Duration(_)) {
        return Err(FAILURE);
    }
    rest.iter().try_fold(first.clone(), |sum, item| (sum + item.clone()).map_err(|_| FAILURE))
}

fn index(position: Option<usize>) -> i64 {
    position.and_then(|position| position.try_into().ok()).unwrap_or(-1)
}
