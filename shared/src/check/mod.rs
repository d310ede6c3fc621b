//! The checks that a MergeTarget sets on each fragment alone.

pub mod idle;
mod rule;
mod schema;
mod tag;

pub use rule::SourceFacts;
pub use schema::{Failure, Schema};

use crate::{
    api::FragmentChecks,
    entry::Entry,
    problem::{Fault, Reason},
    strategy::Format,
};

pub struct Checks<'a> {
    pub settings: &'a FragmentChecks,
    schema: Option<Schema>,
    rules: Vec<rule::Program<'a>>,
}

/// Why a fragment does not pass.
pub enum Refusal {
    /// A check says no.
    No(Fault),
    /// A rule could not be evaluated, and none says no.
    Unevaluated(Fault),
}

impl Refusal {
    pub fn into_fault(self) -> Fault {
        let (Self::No(fault) | Self::Unevaluated(fault)) = self;
        fault
    }
}

impl<'a> Checks<'a> {
    pub fn compile(settings: &'a FragmentChecks) -> Result<Self, Fault> {
        let rule = |(index, rule)| {
            let broken = |error| Fault::new(Reason::InvalidSettings, format_args!("fragment.rules[{index}]: {error}"));
            rule::Program::compile(rule).map_err(broken)
        };
        let rules = settings.rules.iter().enumerate().map(rule).collect::<Result<_, _>>()?;
        Ok(Self { settings, schema: Schema::compile("fragment.jsonSchema", &settings.json_schema)?, rules })
    }

    pub fn need_labels_of(&self, namespace: &str) -> bool {
        !exempts(self.settings, namespace)
            && self.settings.rules.iter().any(|rule| rule.rule.contains("namespaceLabels"))
    }

    /// Judges the entries of one source, which are exactly what would be written for it.
    pub fn judge(&self, format: &Format, entries: &[Entry], source: &SourceFacts<'_>) -> Result<(), Refusal> {
        let has_none = self.schema.is_none() && self.rules.is_empty();
        if has_none || entries.is_empty() || exempts(self.settings, &source.object.namespace) {
            return Ok(());
        }
        let references: Vec<_> = entries.iter().collect();
        // Without a schema, only a tree is read as YAML.
        if self.schema.is_some() || format.is_tree() {
            tag::refuse_misleading(format, &references).map_err(Refusal::No)?;
        }
        let failure = self.schema.as_ref().and_then(|schema| schema.failures(format, &references).into_iter().next());
        if let Some(failure) = failure {
            return Err(Refusal::No(failure.fault));
        }
        if self.rules.is_empty() {
            return Ok(());
        }
        let binary = || Refusal::No(Fault::new(Reason::Rule, "rules need text, and this is binary data"));
        let subject = format.subject(&references).ok_or_else(binary)?;
        let mut outcome = Ok(());
        for rule in &self.rules {
            match rule.judge(&subject, source) {
                Err(Refusal::No(fault)) => return Err(Refusal::No(fault)),
                other => outcome = outcome.and(other),
            }
        }
        outcome
    }
}

/// The most bytes that a fragment from this namespace may have.
pub fn max_bytes(settings: &FragmentChecks, namespace: &str) -> Option<usize> {
    settings.max_bytes.filter(|_| !exempts(settings, namespace)).map(|limit| limit as usize)
}

fn exempts(settings: &FragmentChecks, namespace: &str) -> bool {
    settings.exempt_namespaces.iter().any(|exempt| exempt == namespace)
}
