//! The checks on a whole value: its schema and its rules.

use super::{Failure, Program, Refusal, Schema, failed::cause};
use crate::{
    api::{Action, Diagnostic, KeySettings, Reason},
    format::{Entry, Format, Trace, document::Likeness},
};

pub struct WholeChecks<'a> {
    schema: Option<Schema>,
    rules: Vec<Program<'a>>,
    /// That of the schema, and of a rule without its own.
    action: Action,
}

impl<'a> WholeChecks<'a> {
    /// None if the key has none.
    pub fn compile(settings: &'a KeySettings) -> Result<Option<Self>, Diagnostic> {
        let rule = |(index, rule)| {
            let broken = |error| Diagnostic::new(Reason::InvalidSettings, format_args!("rules[{index}]: {error}"));
            Program::compile_for_whole(rule).map_err(broken)
        };
        let schema = Schema::compile("jsonSchema", &settings.json_schema)?;
        let rules: Vec<_> = settings.rules.iter().enumerate().map(rule).collect::<Result<_, _>>()?;
        // Trying out a policy on fragments must not switch off what keeps the value usable.
        let action = settings.fragment.action.max(Action::Reject);
        Ok((schema.is_some() || !rules.is_empty()).then_some(Self { schema, rules, action }))
    }

    /// How the value that `entries` make fails the checks that reject. An empty value passes.
    pub fn failures(&self, format: &Format, entries: &[&Entry]) -> Vec<Failure> {
        let mut failures = self.schema.as_ref().map(|schema| schema.failures(format, entries)).unwrap_or_default();
        for failure in &mut failures {
            failure.evicts = self.action == Action::Evict;
        }
        // A rule may count on the schema. But a single entry may stay although it fails, and must not stop the rules.
        if failures.iter().all(|failure| failure.entry().is_some()) {
            failures.extend(self.rule_failures(format, entries, |action| action != Action::Warn));
        }
        failures
    }

    /// How it fails the rules that only warn.
    pub fn warnings(&self, format: &Format, entries: &[&Entry]) -> Vec<Failure> {
        self.rule_failures(format, entries, |action| action == Action::Warn)
    }

    fn rule_failures(&self, format: &Format, entries: &[&Entry], is_wanted: fn(Action) -> bool) -> Vec<Failure> {
        let action = |rule: &Program<'_>| rule.action().unwrap_or(self.action);
        let rules: Vec<_> = self.rules.iter().enumerate().filter(|(_, rule)| is_wanted(action(rule))).collect();
        if rules.is_empty() || entries.is_empty() {
            return Vec::new();
        }
        let Some(subject) = format.subject(entries) else {
            let problem = Diagnostic::new(Reason::Rule, "rules need text, and this is binary data");
            let cause = cause("binary", &[]);
            return vec![Failure { problem, signature: "binary".into(), cause, trace: None, evicts: false }];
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
        for (index, rule) in rules {
            for (steps, refusal) in rule.judge(&subject, None) {
                // An item is known by its content, since its index depends on the others.
                let member = (!steps.is_empty()).then(|| subject.nearest(&steps).1);
                let trace = member.and_then(|_| trace(&steps));
                let signature = match trace.filter(|trace| trace.enclosed) {
                    Some(_) => format!("{index} {:?}", member.map(|it| it.digest(Likeness::Spelling))),
                    None => format!("{index} {steps:?}"),
                };
                let evicts = action(rule) == Action::Evict && matches!(refusal, Refusal::No(_));
                let (Refusal::No(problem) | Refusal::Unevaluated(problem)) = refusal;
                let line = trace.map(|trace| problem.line.filter(|_| trace.enclosed).unwrap_or(trace.line));
                let cause = cause(&format!("rule {index}"), &steps);
                failures.push(Failure { problem: Diagnostic { line, ..problem }, signature, cause, trace, evicts });
            }
        }
        failures
    }
}
