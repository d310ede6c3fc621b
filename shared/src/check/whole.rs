//! The checks on a whole value: its schema and its rules.

use super::{Failure, Program, Schema, Scope, failed::cause, rule::Violation};
use crate::{
    api::{Action, Diagnostic, KeySettings, Reason},
    format::{Entry, Format, Trace, document::Likeness},
};

pub struct WholeChecks<'a> {
    schema: Option<Schema>,
    rules: Vec<Program<'a>>,
    /// The action of the schema, and of each rule that has none of its own.
    action: Action,
}

impl<'a> WholeChecks<'a> {
    /// Returns None if the key has neither a schema nor a rule.
    pub fn compile(settings: &'a KeySettings) -> Result<Option<Self>, Diagnostic> {
        let schema = Schema::compile("jsonSchema", &settings.json_schema)?;
        let rules = Program::compile_all("rules", &settings.rules, Scope::WholeValue)?;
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
        // A rule may rely on the schema. But one entry that fails the schema may stay, so that must not stop the rules.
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
        let trace_of = |steps: &[String]| {
            if format.is_tree() {
                return tree.trace(steps);
            }
            let index: usize = steps.first()?.parse().ok()?;
            entries.get(index).map(|entry| Trace { first: index, last: index, line: entry.line, enclosed: true })
        };
        let mut failures = Vec::new();
        for (index, rule) in rules {
            for Violation { path, problem, was_evaluated } in rule.judge(&subject, None) {
                let trace = if path.is_empty() { None } else { trace_of(&path) };
                let (signature, line) = match trace {
                    Some(trace) if trace.enclosed => {
                        // An item is identified by its content, since its index depends on the other items.
                        let content = subject.nearest(&path).1.digest(Likeness::Spelling);
                        (format!("{index} {content:?}"), problem.line.or(Some(trace.line)))
                    }
                    _ => (format!("{index} {path:?}"), trace.map(|trace| trace.line)),
                };
                let evicts = was_evaluated && action(rule) == Action::Evict;
                let cause = cause(&format!("rule {index}"), &path);
                failures.push(Failure { problem: Diagnostic { line, ..problem }, signature, cause, trace, evicts });
            }
        }
        failures
    }
}
