//! The expression that names each member's namespace, and the rules that are made from it.

use std::collections::{BTreeMap, BTreeSet};

use regex::{Captures, Regex};

use super::misuse;
use crate::{
    api::{Action, Diagnostic, Name, Reason, Rule, Strategy, shorten},
    check::{Member, Program, Scope},
    format::document::pointer_steps,
};

/// It is kept in the form that a rule can have, which says `source.key` for `dataKey`.
pub struct By {
    of_member: Rule,
    /// For a key that is shared out whole. Its `key` is `dataKey` too.
    of_whole_key: Rule,
}

impl By {
    pub fn new(expression: &str) -> Result<Self, Diagnostic> {
        let rule = |names: &[&str]| Rule { rule: with_source_key(expression, names), ..Rule::default() };
        let by = Self {
            of_member: Rule { each: Some(String::new()), ..rule(&["dataKey"]) },
            of_whole_key: rule(&["dataKey", "key"]),
        };
        by.program(Strategy::Yaml)?;
        Ok(by)
    }

    fn rule(&self, strategy: Strategy) -> &Rule {
        if strategy == Strategy::Copy { &self.of_whole_key } else { &self.of_member }
    }

    pub fn program(&self, strategy: Strategy) -> Result<Program<'_>, Diagnostic> {
        Program::compile(self.rule(strategy), Scope::Fragment).map_err(|error| misuse(format_args!("--by: {error}")))
    }

    /// Rules that warn a team which gives what the expression would give to another, or anything outside `pointers`.
    pub fn warnings(&self, strategy: Strategy, pointers: &[String]) -> Vec<Rule> {
        let warn = |each, rule, message: &str| Rule { rule, message: message.into(), each, action: Some(Action::Warn) };
        let mut is_own = format!("({}) == source.namespace", self.rule(strategy).rule);
        if strategy == Strategy::Lines {
            is_own = format!("self.trim() == '' || self.trim().startsWith('#') || {is_own}");
        }
        let not_own = "by its name or content, this entry belongs to another namespace";
        if strategy == Strategy::Copy {
            return vec![warn(None, is_own, not_own)];
        }
        let mut rules: Vec<_> =
            pointers.iter().map(|pointer| warn(Some(pointer.clone()), is_own.clone(), not_own)).collect();
        for (parent, keys) in keys_on_the_way(pointers) {
            let message = format!("teams may only add entries under {}", pointers.join(", "));
            rules.push(warn(Some(parent), format!("key in {}", serde_json::json!(keys)), &message));
        }
        rules
    }
}

/// None if the member stays with the base.
pub fn namespace_of(program: &Program<'_>, member: &Member<'_>, key: &str) -> Result<Option<String>, Diagnostic> {
    let problem = |detail: String| Diagnostic::new(Reason::Rule, detail).at(member.line);
    let namespace = program.text_for(member, key).map_err(|cause| problem(format!("--by has no result: {cause}")))?;
    if !namespace.is_empty() && Name::parse("any", &namespace).is_err() {
        return Err(problem(format!("--by gives {:?}, which is not a valid namespace name", shorten(&namespace, 80))));
    }
    Ok(Some(namespace).filter(|namespace| !namespace.is_empty()))
}

/// Replaces these variables, and leaves strings and fields of the same names alone. Drops comments.
fn with_source_key(expression: &str, variables: &[&str]) -> String {
    let tokens = Regex::new(r#"//.*|'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|(?:\.\s*)?\w+"#).expect("the pattern is valid");
    let replace = |token: &Captures<'_>| match &token[0] {
        comment if comment.starts_with("//") => String::new(),
        name if variables.contains(&name) => "source.key".to_owned(),
        other => other.to_owned(),
    };
    tokens.replace_all(expression, replace).into_owned()
}

/// Each map that the pointers lead through, with the keys that they take there. One that a `*` leaves is not listed.
fn keys_on_the_way(pointers: &[String]) -> BTreeMap<String, BTreeSet<String>> {
    let mut maps = BTreeMap::<_, BTreeSet<_>>::new();
    for pointer in pointers {
        for ((end, _), step) in pointer.match_indices('/').zip(pointer_steps(pointer)) {
            maps.entry(pointer[..end].to_owned()).or_default().insert(step);
        }
    }
    maps.retain(|_, keys| !keys.contains("*"));
    maps
}
