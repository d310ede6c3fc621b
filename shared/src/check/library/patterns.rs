//! `find` and `findAll`.

use cel::Env;
use regex::Regex;

use super::{Failure, Text, charge, declare};

pub fn declare_all(env: &mut Env) {
    declare!(env, Member "find", |text: Text, pattern: Text| find(&text, &pattern, 1)?.pop().unwrap_or_default());
    declare!(env, Member "findAll", |text: Text, pattern: Text| find(&text, &pattern, -1)?);
    declare!(env, Member "findAll", |text: Text, pattern: Text, limit: i64| find(&text, &pattern, limit)?);
}

/// The first `limit` matches, or all if that is negative.
fn find(text: &str, pattern: &str, limit: i64) -> Result<Vec<String>, Failure> {
    let pattern = Regex::new(pattern).map_err(|_| "not a regular expression")?;
    let mut found = Vec::new();
    for hit in pattern.find_iter(text).take(usize::try_from(limit).unwrap_or(usize::MAX)) {
        // The search for each match may read the rest of the text.
        charge(10 + (text.len() - hit.start()) / 100)?;
        found.push(hit.as_str().to_owned());
    }
    Ok(found)
}
