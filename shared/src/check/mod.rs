//! The checks that a MergeTarget sets: a size limit, a JSON Schema and CEL rules.
//!
//! [`Checks`] judges one fragment alone, when it is parsed. [`WholeChecks`] judges the merged value, during admission.

mod budget;
mod cache;
mod compile;
mod failed;
mod field;
pub mod idle;
mod library;
mod member;
mod result;
mod results;
mod rule;
mod schema;
mod tag;
mod whole;

use std::cell::OnceCell;

pub use compile::Scope;
pub use failed::FailedChecks;
use failed::cause;
pub use member::Member;
pub use result::CheckResult;
pub use rule::{Program, SourceFacts, work_done};
pub use schema::{Failure, Schema};
pub use whole::WholeChecks;

use crate::{
    api::{Action, Diagnostic, FragmentChecks, LabelSet, Reason},
    format::{Digest, Entry, Format, Hasher},
};

pub struct Checks<'a> {
    settings: &'a FragmentChecks,
    schema: Option<Schema>,
    rules: Vec<Program<'a>>,
    /// A digest of the settings and the format, for the cache of results.
    digest: OnceCell<Digest>,
}

impl<'a> Checks<'a> {
    pub fn compile(settings: &'a FragmentChecks) -> Result<Self, Diagnostic> {
        let rules = Program::compile_all("fragment.rules", &settings.rules, Scope::Fragment)?;
        let schema = Schema::compile("fragment.jsonSchema", &settings.json_schema)?;
        Ok(Self { settings, schema, rules, digest: OnceCell::new() })
    }

    pub fn applies_to(&self, namespace: &str) -> bool {
        !exempts(self.settings, namespace)
    }

    pub fn needs_labels_of(&self, namespace: &str) -> bool {
        self.applies_to(namespace) && self.rules.iter().any(Program::reads_labels)
    }

    /// Whether the size limit, the schema or any rule has this action.
    pub fn has_action(&self, action: Action) -> bool {
        self.settings.action == action || self.rules.iter().any(|rule| rule.action() == Some(action))
    }

    pub fn judge_size(&self, bytes: usize, source: &SourceFacts<'_>) -> FailedChecks {
        let mut failed = FailedChecks::default();
        if let Some(limit) = max_bytes(self.settings, &source.object.namespace).filter(|limit| bytes > *limit) {
            let problem =
                Diagnostic::new(Reason::TooLarge, format_args!("{bytes} bytes, and fragment.maxBytes is {limit}"));
            failed.add(self.action(None, source), cause("size", &[]), problem);
        }
        failed
    }

    /// Whether there is a schema or a rule.
    pub fn reads_entries(&self) -> bool {
        self.schema.is_some() || !self.rules.is_empty()
    }

    /// Judges a fragment's entries. If they pass they may be kept later, so the result is cached.
    pub fn judge_new(&self, format: &Format, entries: &[Entry], source: &SourceFacts<'_>) -> FailedChecks {
        let failed = self.judge(format, entries, source);
        if self.reads_entries() && failed.rejection().is_none() {
            results::insert(self.inputs(format, entries, source), &failed);
        }
        failed
    }

    /// Judges entries that are in the target, or returns the cached result, whose lines may be of another text.
    pub fn judge_kept(&self, format: &Format, entries: &[Entry], source: &SourceFacts<'_>) -> FailedChecks {
        if !self.reads_entries() {
            return FailedChecks::default();
        }
        let inputs = self.inputs(format, entries, source);
        results::get(inputs).unwrap_or_else(|| {
            let failed = self.judge(format, entries, source);
            results::insert(inputs, &failed);
            failed
        })
    }

    /// A digest of all that a result depends on.
    fn inputs(&self, format: &Format, entries: &[Entry], source: &SourceFacts<'_>) -> Digest {
        let checks = self.digest.get_or_init(|| Digest::of("checks", format!("{format:?} {:?}", self.settings)));
        let mut hasher = Hasher::new("checked");
        hasher.add(*checks).add(format!("{source:?}"));
        for entry in entries {
            hasher.add(entry.digest);
        }
        hasher.finish()
    }

    /// Judges the entries of one source, which are exactly what would be written for it.
    fn judge(&self, format: &Format, entries: &[Entry], source: &SourceFacts<'_>) -> FailedChecks {
        let mut failed = FailedChecks::default();
        let schema_action = self.schema.as_ref().map(|_| self.action(None, source));
        let rules_action = self.rules.iter().map(|rule| self.action(rule.action(), source)).max();
        let Some(strictest) = schema_action.max(rules_action) else { return failed };
        if entries.is_empty() || !self.applies_to(&source.object.namespace) {
            return failed;
        }
        let entries: Vec<_> = entries.iter().collect();
        // A tag can hide something from any check. Without a schema, only a tree is read as YAML.
        if (self.schema.is_some() || format.is_tree())
            && let Some(problem) = tag::find_misleading(format, &entries)
        {
            failed.add(strictest, cause("tag", &[]), problem);
        }
        let schema_failures = self.schema.as_ref().map(|schema| schema.failures(format, &entries)).unwrap_or_default();
        let failed_schema_action = if schema_failures.is_empty() { None } else { schema_action };
        for failure in schema_failures {
            failed.add(self.action(None, source), failure.cause, failure.problem);
        }

        let Some(rules_action) = rules_action else { return failed };
        let Some(subject) = format.subject(&entries) else {
            let problem = Diagnostic::new(Reason::Rule, "rules need text, and this is binary data");
            failed.add(rules_action, cause("binary", &[]), problem);
            return failed;
        };
        let mut unevaluated = FailedChecks::default();
        let has_lost_labels = source.namespace_labels.is_some_and(LabelSet::is_of_deleted_namespace);
        for (index, rule) in self.rules.iter().enumerate() {
            // A pin outlives its namespace, whose labels went with it.
            if has_lost_labels && rule.reads_labels() {
                continue;
            }
            let action = self.action(rule.action(), source);
            let at_most_reject = action.min(Action::Reject);
            for violation in rule.judge(&subject, Some(source)) {
                let cause = cause(&format!("rule {index}"), &violation.path);
                // A rule may rely on the schema. If the schema has failed, the rule's error would only repeat that.
                if violation.was_evaluated {
                    failed.add(action, cause, violation.problem);
                } else if failed_schema_action < Some(at_most_reject) {
                    unevaluated.add(at_most_reject, cause, violation.problem);
                }
            }
        }
        failed.and(unevaluated)
    }

    /// What a failed check does to this source, given the check's own action. An undo restores what the target had
    /// before, so only a check that evicts can stop it.
    fn action(&self, own: Option<Action>, source: &SourceFacts<'_>) -> Action {
        match own.unwrap_or(self.settings.action) {
            Action::Reject if source.is_from_undo => Action::Warn,
            action => action,
        }
    }
}

/// The most bytes that a fragment from this namespace may have.
pub fn max_bytes(settings: &FragmentChecks, namespace: &str) -> Option<usize> {
    if exempts(settings, namespace) { None } else { settings.max_bytes.map(|limit| limit as usize) }
}

pub fn exempts(settings: &FragmentChecks, namespace: &str) -> bool {
    settings.exempt_namespaces.iter().any(|exempt| exempt == namespace)
}
