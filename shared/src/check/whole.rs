//! The checks on a whole value: its schema and its rules.

use super::{Failure, Program, Schema};
use crate::{
    api::KeySettings,
    document::Likeness,
    entry::Entry,
    problem::{Fault, Reason},
    strategy::{Format, Trace},
};

pub struct WholeChecks<'a> {
    schema: Option<Schema>,
    rules: Vec<Program<'a>>,
}

impl<'a> WholeChecks<'a> {
    /// None if the key has none.
    pub fn compile(settings: &'a KeySettings) -> Result<Option<Self>, Fault> {
        let rule = |(index, rule)| {
            let broken = |error| Fault::new(Reason::InvalidSettings, format_args!("rules[{index}]: {error}"));
            Program::compile_for_whole(rule).map_err(broken)
        };
        let schema = Schema::compile("jsonSchema", &settings.json_schema)?;
        let rules: Vec<_> = settings.rules.iter().enumerate().map(rule).collect::<Result<_, _>>()?;
        Ok((schema.is_some() || !rules.is_empty()).then_some(Self { schema, rules }))
    }

    /// How the value that `entries` make fails. An empty value passes. A rule may count on the schema.
    pub fn failures(&self, format: &Format, entries: &[&Entry]) -> Vec<Failure> {
        let failures = self.schema.as_ref().map(|schema| schema.failures(format, entries)).unwrap_or_default();
        if !failures.is_empty() || self.rules.is_empty() || entries.is_empty() {
            return failures;
        }
        let Some(subject) = format.subject(entries) else {
            let fault = Fault::new(Reason::Rule, "rules need text, and this is binary data");
            return vec![Failure { fault, signature: "binary".into(), trace: None }];
        };
        let tree = std::cell::LazyCell::new(|| format.document(entries));
        let trace = |steps: &[String]| {
            if format.is_tree() {
                return tree.trace(steps);
            }
            let index: usize = steps.first()?.parse().ok()?;
            entries.get(index).map(|it| Trace { first: index, last: index, line: it.line, enclosed: true })
        };
        let mut failures = Vec::new();
        for (index, rule) in self.rules.iter().enumerate() {
            for (steps, refusal) in rule.judge_each(&subject, None, usize::MAX) {
                // An item is known by its content, since its index depends on the others.
                let member = (!steps.is_empty()).then(|| subject.nearest(&steps).1);
                let trace = member.and_then(|_| trace(&steps));
                let signature = match trace.filter(|trace| trace.enclosed) {
                    Some(_) => format!("{index} {:?}", member.map(|it| it.digest(Likeness::Spelling))),
                    None => format!("{index} {steps:?}"),
                };
                let fault = refusal.into_fault();
                let line = trace.map(|trace| fault.line.filter(|_| trace.enclosed).unwrap_or(trace.line));
                failures.push(Failure { fault: Fault { line, ..fault }, signature, trace });
            }
        }
        failures
    }
}
