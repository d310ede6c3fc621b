//! JSON Schema, for a fragment or a whole value.

use std::sync::Arc;

use foldhash::HashSet;
use jsonschema::{Draft, PatternOptions, ValidationError, Validator, error::ValidationErrorKind};
use serde_json::Value;

use super::{cache::CompileCache, failed::cause};
use crate::{
    api::{Diagnostic, Reason, shorten},
    format::{
        Digest, Document, Entry, Format, Trace,
        document::{self, pointer_steps},
    },
};

static SCHEMAS: CompileCache<Option<Schema>> = CompileCache::new();

#[derive(Clone)]
pub struct Schema(Arc<Validator>);

/// One way in which a value fails.
pub struct Failure {
    /// Its line counts in the text of the first entry of `trace`.
    pub problem: Diagnostic,
    /// Identifies this failure, so that it can be recognised in another value.
    pub signature: String,
    /// Identifies only the check and the place. It ignores which item of a list fails, and with which value.
    pub cause: Digest,
    pub trace: Option<Trace>,
    /// Whether an entry with this failure must leave the target.
    pub evicts: bool,
}

impl Failure {
    /// The index of the one entry that causes it, whatever else the value has.
    pub fn entry(&self) -> Option<usize> {
        self.trace.filter(|trace| trace.enclosed).map(|trace| trace.first)
    }
}

impl Schema {
    /// Returns None for blank text. `field` names the schema in an error.
    pub fn compile(field: &str, text: &str) -> Result<Option<Self>, Diagnostic> {
        SCHEMAS.get(text, || Self::build(field, text)).map(Arc::unwrap_or_clone)
    }

    fn build(field: &str, text: &str) -> Result<Option<Self>, Diagnostic> {
        let broken =
            |error: &dyn std::fmt::Display| Diagnostic::new(Reason::InvalidSettings, format_args!("{field}: {error}"));
        let mut schema = match serde_json::from_str::<Value>(text) {
            Ok(schema) => schema,
            Err(_) => match document::parse_one(text).map_err(|problem| broken(&problem))? {
                Some(node) => node.to_json(),
                None => return Ok(None),
            },
        };
        let declared = schema.as_object_mut().and_then(|schema| schema.remove("$schema"));
        let build = |draft| {
            let options = jsonschema::options().offline().with_pattern_options(PatternOptions::regex());
            options.with_draft(draft).should_validate_formats(true).build(&schema)
        };
        // A schema that names no draft is read as the Go controller read it: as any of drafts 4 to 7.
        let validator = match declared.as_ref().and_then(Value::as_str).and_then(draft_named) {
            Some(draft) => build(draft),
            None => build(Draft::Draft7).or_else(|error| build(Draft::Draft4).map_err(|_| error)),
        };
        validator.map(|validator| Some(Self(validator.into()))).map_err(|error| match error.kind() {
            ValidationErrorKind::Referencing(_) => {
                broken(&format_args!("a $ref must point inside the schema: {error}"))
            }
            _ if error.instance_path().as_str().is_empty() => broken(&error),
            _ => broken(&format_args!("at {}: {error}", error.instance_path().as_str())),
        })
    }

    /// How the value that `entries` make fails. An empty value passes.
    pub fn failures(&self, format: &Format, entries: &[&Entry]) -> Vec<Failure> {
        let document = format.document(entries);
        match &document.root {
            Ok(None) => Vec::new(),
            Ok(Some(root)) => {
                let mut failures = Vec::new();
                let mut places = HashSet::default();
                for value in document::to_second_json(root).into_iter().chain([root.to_json()]) {
                    if self.0.is_valid(&value) {
                        continue;
                    }
                    // A date or a NaN is checked in two JSON forms. What fails in both is reported once.
                    let reported = std::mem::take(&mut places);
                    for error in self.0.iter_errors(&value) {
                        let place = Digest::of(error.schema_path().as_str(), error.instance_path().as_str());
                        if !reported.contains(&place) {
                            failures.extend(failures_of(&error, &document));
                        }
                        places.insert(place);
                    }
                }
                failures
            }
            Err(problem) => {
                let trace = problem.line.and_then(|line| document.trace_lines(line, line));
                let problem = Diagnostic { line: trace.map(|trace| trace.line), ..problem.clone() };
                vec![Failure { problem, signature: "syntax".into(), cause: cause("syntax", &[]), trace, evicts: false }]
            }
        }
    }
}

fn draft_named(uri: &str) -> Option<Draft> {
    let drafts = [
        ("draft-04", Draft::Draft4),
        ("draft-06", Draft::Draft6),
        ("draft-07", Draft::Draft7),
        ("2019-09", Draft::Draft201909),
        ("2020-12", Draft::Draft202012),
    ];
    drafts.into_iter().find(|(name, _)| uri.contains(name)).map(|(_, draft)| draft)
}

fn failures_of(error: &ValidationError<'_>, document: &Document) -> Vec<Failure> {
    let pointer = error.instance_path().as_str();
    let steps = pointer_steps(pointer);
    let check = match error.kind() {
        ValidationErrorKind::Required { property } => format!("{} {property}", error.schema_path()),
        _ => error.schema_path().to_string(),
    };
    let failure = |detail: &str, trace: Option<Trace>| Failure {
        problem: Diagnostic { line: trace.map(|trace| trace.line), ..Diagnostic::new(Reason::Schema, detail) },
        signature: format!("{pointer} {} {detail}", error.schema_path()),
        cause: cause(&check, &steps),
        trace,
        evicts: false,
    };
    if let ValidationErrorKind::AdditionalProperties { unexpected } = error.kind() {
        let each = |name: &String| {
            let trace = document.trace(&[steps.as_slice(), std::slice::from_ref(name)].concat());
            let detail = format!("the field {:?} is not allowed", shorten(name, 80));
            failure(&detail, trace.map(|trace| Trace { enclosed: true, ..trace }))
        };
        return unexpected.iter().map(each).collect();
    }
    // A map or a list may have other teams' entries, and is too long to quote anyway.
    let value = match &**error.instance() {
        Value::Object(map) if map.len() == 1 && map.get("datetime").is_some_and(Value::is_string) => {
            "a date".to_owned()
        }
        Value::Object(_) => "a map".to_owned(),
        Value::Array(_) => "a list".to_owned(),
        scalar => shorten(&scalar.to_string(), 80),
    };
    vec![failure(&error.masked_with(value).to_string(), document.trace(&steps))]
}
