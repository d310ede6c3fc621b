//! The checks that a MergeTarget sets on each fragment alone, and on a whole value.

mod compiled;
mod failed;
mod field;
pub mod idle;
mod remembered;
mod rule;
mod schema;
mod tag;
mod whole;

use std::cell::OnceCell;

pub use failed::FailedChecks;
use failed::cause;
use remembered::Question;
pub use rule::{Program, SourceFacts, work_done};
pub use schema::{Failure, Schema};
pub use whole::WholeChecks;

use crate::{
    api::{Action, Diagnostic, FragmentChecks, LabelSet, Reason, Rule},
    format::{Digest, Entry, Format},
};

pub struct Checks<'a> {
    settings: &'a FragmentChecks,
    schema: Option<Schema>,
    rules: Vec<rule::Program<'a>>,
    /// Of the settings and the format.
    digest: OnceCell<Digest>,
}

/// Why a rule is not true.
pub enum Refusal {
    No(Diagnostic),
    /// It could not be evaluated. That never evicts.
    Unevaluated(Diagnostic),
}

impl<'a> Checks<'a> {
    pub fn compile(settings: &'a FragmentChecks) -> Result<Self, Diagnostic> {
        let rule = |(index, rule)| {
            let broken =
                |error| Diagnostic::new(Reason::InvalidSettings, format_args!("fragment.rules[{index}]: {error}"));
            rule::Program::compile(rule).map_err(broken)
        };
        let rules = settings.rules.iter().enumerate().map(rule).collect::<Result<_, _>>()?;
        Ok(Self {
            settings,
            schema: Schema::compile("fragment.jsonSchema", &settings.json_schema)?,
            rules,
            digest: OnceCell::new(),
        })
    }

    pub fn apply_to(&self, namespace: &str) -> bool {
        !exempts(self.settings, namespace)
    }

    pub fn need_labels_of(&self, namespace: &str) -> bool {
        !exempts(self.settings, namespace) && self.settings.rules.iter().any(reads_labels)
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

    /// Judges a fragment's entries. If they pass they may be kept later, so the result is remembered.
    pub fn judge_new(&self, format: &Format, entries: &[Entry], source: &SourceFacts<'_>) -> FailedChecks {
        let failed = self.judge(format, entries, source);
        if self.reads_entries() && failed.rejection().is_none() {
            self.question(format, entries, source).remember(&failed);
        }
        failed
    }

    /// Judges entries that are in the target, unless that was done lately. A fault's line may be that of another text.
    pub fn judge_kept(&self, format: &Format, entries: &[Entry], source: &SourceFacts<'_>) -> FailedChecks {
        if !self.reads_entries() {
            return FailedChecks::default();
        }
        let question = self.question(format, entries, source);
        question.recall().unwrap_or_else(|| {
            let failed = self.judge(format, entries, source);
            question.remember(&failed);
            failed
        })
    }

    fn question(&self, format: &Format, entries: &[Entry], source: &SourceFacts<'_>) -> Question {
        let checks = self.digest.get_or_init(|| Digest::of("checks", format!("{format:?} {:?}", self.settings)));
        Question::new(*checks, entries, source)
    }

    /// Judges the entries of one source, which are exactly what would be written for it.
    fn judge(&self, format: &Format, entries: &[Entry], source: &SourceFacts<'_>) -> FailedChecks {
        let mut failed = FailedChecks::default();
        let of_schema = self.schema.as_ref().map(|_| self.action(None, source));
        let of_rules = self.rules.iter().map(|rule| self.action(rule.action(), source)).max();
        let Some(strictest) = of_schema.max(of_rules) else { return failed };
        if entries.is_empty() || exempts(self.settings, &source.object.namespace) {
            return failed;
        }
        let entries: Vec<_> = entries.iter().collect();
        // A tag can hide something from any check. Without a schema, only a tree is read as YAML.
        if (self.schema.is_some() || format.is_tree())
            && let Err(problem) = tag::refuse_misleading(format, &entries)
        {
            failed.add(strictest, cause("tag", &[]), problem);
        }
        let misfits = self.schema.as_ref().map(|schema| schema.failures(format, &entries)).unwrap_or_default();
        let of_misfits = if misfits.is_empty() { None } else { of_schema };
        for misfit in misfits {
            failed.add(self.action(None, source), misfit.cause, misfit.problem);
        }

        let Some(of_rules) = of_rules else { return failed };
        let Some(subject) = format.subject(&entries) else {
            let problem = Diagnostic::new(Reason::Rule, "rules need text, and this is binary data");
            failed.add(of_rules, cause("binary", &[]), problem);
            return failed;
        };
        let mut unevaluated = FailedChecks::default();
        let has_lost_labels = source.namespace_labels.is_some_and(LabelSet::is_of_deleted_namespace);
        for (index, rule) in self.rules.iter().enumerate() {
            // A pin outlives its namespace, whose labels went with it.
            if has_lost_labels && reads_labels(&self.settings.rules[index]) {
                continue;
            }
            let (action, name) = (self.action(rule.action(), source), format!("rule {index}"));
            let short_of_evicting = action.min(Action::Reject);
            for (steps, refusal) in rule.judge(&subject, Some(source)) {
                match refusal {
                    Refusal::No(problem) => failed.add(action, cause(&name, &steps), problem),
                    // A rule may count on the schema, and would only say in other words that it is not met.
                    Refusal::Unevaluated(_) if of_misfits >= Some(short_of_evicting) => {}
                    Refusal::Unevaluated(problem) => unevaluated.add(short_of_evicting, cause(&name, &steps), problem),
                }
            }
        }
        failed.and(unevaluated)
    }

    /// What a check with this action of its own does to a source. An undo brings back what the target has had before,
    /// and is stopped only by a check that would have removed that.
    fn action(&self, own: Option<Action>, source: &SourceFacts<'_>) -> Action {
        match own.unwrap_or(self.settings.action) {
            Action::Reject if source.is_rewritten => Action::Warn,
            action => action,
        }
    }
}

fn reads_labels(rule: &Rule) -> bool {
    rule.rule.contains("namespaceLabels")
}

/// The most bytes that a fragment from this namespace may have.
pub fn max_bytes(settings: &FragmentChecks, namespace: &str) -> Option<usize> {
    settings.max_bytes.filter(|_| !exempts(settings, namespace)).map(|limit| limit as usize)
}

pub fn exempts(settings: &FragmentChecks, namespace: &str) -> bool {
    settings.exempt_namespaces.iter().any(|exempt| exempt == namespace)
}
