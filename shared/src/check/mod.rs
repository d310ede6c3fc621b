//! The checks that a MergeTarget sets on each fragment alone.

pub mod idle;
mod rule;
mod schema;
mod tag;

pub use rule::Origin;
pub use schema::{Failure, Schema};

use crate::{
    api::FragmentChecks,
    entry::Entry,
    problem::{Fault, Reason},
    strategy::Cut,
};

pub struct Checks<'a> {
    settings: &'a FragmentChecks,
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

    pub fn exempts(&self, namespace: &str) -> bool {
        self.settings.exempt_namespaces.iter().any(|exempt| exempt == namespace)
    }

    pub fn read_namespace_labels(&self) -> bool {
        self.settings.rules.iter().any(|rule| rule.rule.contains("namespaceLabels"))
    }

    pub fn judge_size(&self, bytes: usize) -> Result<(), Fault> {
        match self.settings.max_bytes {
            Some(limit) if bytes > limit as usize => {
                Err(Fault::new(Reason::TooLarge, format_args!("{bytes} bytes, and fragment.maxBytes is {limit}")))
            }
            _ => Ok(()),
        }
    }

    /// Judges the entries of one source, which are exactly what would be written for it.
    pub fn judge(&self, cut: &Cut, entries: &[Entry], origin: &Origin<'_>) -> Result<(), Refusal> {
        if entries.is_empty() || (self.schema.is_none() && self.rules.is_empty()) {
            return Ok(());
        }
        let references: Vec<_> = entries.iter().collect();
        // Without a schema, only a tree is read as YAML.
        if self.schema.is_some() || matches!(cut, Cut::Tree { .. }) {
            tag::refuse_misleading(cut, &references).map_err(Refusal::No)?;
        }
        let failure = self.schema.as_ref().and_then(|schema| schema.failures(cut, &references).into_iter().next());
        if let Some(failure) = failure {
            return Err(Refusal::No(failure.fault));
        }
        if self.rules.is_empty() {
            return Ok(());
        }
        let subject = rule::subject(cut, &references).map_err(Refusal::No)?;
        let mut outcome = Ok(());
        for rule in &self.rules {
            match rule.judge(&subject, origin) {
                Err(Refusal::No(fault)) => return Err(Refusal::No(fault)),
                other => outcome = outcome.and(other),
            }
        }
        outcome
    }
}
