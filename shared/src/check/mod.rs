//! The checks that a MergeTarget sets on each fragment alone, and on a whole value.

mod compiled;
mod field;
pub mod idle;
mod rule;
mod schema;
mod tag;
mod whole;

pub use rule::{Program, SourceFacts};
pub use schema::{Failure, Schema};
pub use whole::WholeChecks;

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
        let failures = self.schema.iter().flat_map(|schema| schema.failures(format, &references));
        let mut failed: Vec<_> = failures.map(|failure| failure.fault).take(Fault::MAX_CHECKS).collect();
        let (fits_schema, mut unevaluated) = (failed.is_empty(), Vec::new());
        if !self.rules.is_empty() {
            let binary = || Refusal::No(Fault::new(Reason::Rule, "rules need text, and this is binary data"));
            let subject = format.subject(&references);
            let judge =
                |rule: &rule::Program<'_>| subject.iter().flat_map(|it| rule.judge(it, source)).collect::<Vec<_>>();
            let mut refusals = subject.is_none().then(binary).into_iter().chain(self.rules.iter().flat_map(judge));
            while failed.len() < Fault::MAX_CHECKS
                && let Some(refusal) = refusals.next()
            {
                match refusal {
                    Refusal::No(fault) => failed.push(fault),
                    // A rule may count on the schema, and would only say in other words that it is not met.
                    Refusal::Unevaluated(fault) => unevaluated.extend(fits_schema.then_some(fault)),
                }
            }
        }
        let refusal = if failed.is_empty() { Refusal::Unevaluated } else { Refusal::No };
        Fault::of_all(failed.into_iter().chain(unevaluated)).map(refusal).map_or(Ok(()), Err)
    }
}

/// The most bytes that a fragment from this namespace may have.
pub fn max_bytes(settings: &FragmentChecks, namespace: &str) -> Option<usize> {
    settings.max_bytes.filter(|_| !exempts(settings, namespace)).map(|limit| limit as usize)
}

pub fn exempts(settings: &FragmentChecks, namespace: &str) -> bool {
    settings.exempt_namespaces.iter().any(|exempt| exempt == namespace)
}
