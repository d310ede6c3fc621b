//! Checks the text that `duration` gets. The CEL library stops at what it cannot read, so `1h1d` would be an hour.

use std::sync::LazyLock;

use cel::{Env, Value};
use regex::Regex;

use super::{Failure, declare};

/// Go's syntax, which Kubernetes uses.
static DURATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^[-+]?(0|(([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|μs|ms|s|m|h))+)$").expect("the pattern is valid")
});

pub fn declare_all(env: &mut Env) {
    declare!(env, Global "@duration", |value: Value| checked(value)?);
}

fn checked(value: Value) -> Result<Value, Failure> {
    let Value::String(text) = &value else { return Ok(value) };
    if !DURATION.is_match(text) {
        return Err("not a duration such as 1h30m; the units are h, m, s, ms, us and ns");
    }
    Ok(text.trim_start_matches('+').replace(['µ', 'μ'], "u").into())
}
