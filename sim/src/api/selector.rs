//! Which objects a list or a watch is about.

use serde_json::Value;

use super::{Failure, failure::Result};

#[derive(Clone, Debug, Default)]
pub struct Selector(Vec<Term>);

#[derive(Clone, Debug)]
struct Term {
    subject: Subject,
    /// None is any value.
    values: Option<Vec<String>>,
    is_negated: bool,
}

#[derive(Clone, Debug)]
enum Subject {
    Label(String),
    /// A field of the metadata.
    Field(String),
}

impl Selector {
    pub fn parse(labels: &str, fields: &str) -> Result<Self> {
        let label = |key: &str| is_word(key, "/").then(|| Subject::Label(key.into()));
        let field = |path: &str| {
            let name = path.strip_prefix("metadata.").filter(|name| ["name", "namespace"].contains(name))?;
            Some(Subject::Field(name.into()))
        };
        let labels = terms(labels).map(|text| Term::parse(text, label).ok_or(text));
        let fields = terms(fields).map(|text| Term::parse(text, field).ok_or(text));
        let parsed: std::result::Result<_, _> = labels.chain(fields).collect();
        parsed.map(Self).map_err(|text| Failure::bad_request(format!("unable to parse requirement: {text}")))
    }

    pub fn matches(&self, object: &Value) -> bool {
        self.0.iter().all(|Term { subject, values, is_negated }| {
            let found = match subject {
                Subject::Label(key) => object["metadata"]["labels"][key].as_str(),
                Subject::Field(name) => object["metadata"][name].as_str(),
            };
            let is_listed = |found| values.as_ref().is_none_or(|values| values.iter().any(|value| value == found));
            found.is_some_and(is_listed) != *is_negated
        })
    }
}

/// Splits at the commas that are not in brackets.
fn terms(text: &str) -> impl Iterator<Item = &str> {
    let mut is_in_set = false;
    let ends_a_term = move |letter| {
        is_in_set = (is_in_set || letter == '(') && letter != ')';
        letter == ',' && !is_in_set
    };
    text.split(ends_a_term).map(str::trim).filter(|term| !term.is_empty())
}

fn is_word(text: &str, more: &str) -> bool {
    text.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter) || more.contains(letter))
}

impl Term {
    fn parse(text: &str, subject: impl Fn(&str) -> Option<Subject>) -> Option<Self> {
        let operators = [(" notin ", true), (" in ", false), ("!=", true), ("==", false), ("=", false)];
        let compared = operators.into_iter().find_map(|(sign, is_negated)| Some((text.split_once(sign)?, is_negated)));
        let Some(((key, values), is_negated)) = compared else {
            let subject = subject(text.trim_start_matches('!'))?;
            return Some(Self { subject, values: None, is_negated: text.starts_with('!') });
        };
        let values = values.trim().trim_matches(['(', ')']).split(',').map(str::trim);
        let values = values.map(|value| is_word(value, "").then(|| value.to_owned())).collect::<Option<_>>()?;
        Some(Self { subject: subject(key.trim())?, values: Some(values), is_negated })
    }
}
