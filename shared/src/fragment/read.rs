//! Reads one fragment: check its size, decrypt, parse it into entries, and check those, in that order.
//!
//! The result depends only on the fragment, its MergeSource's keys, the key's settings and the namespace's labels.

use std::sync::Arc;

use super::FragmentText;
use crate::{
    api::{Action, Diagnostic, KeySettings, MAX_DATA_BYTES, Reason, Value, count},
    check::{self, CheckResult, Checks, FailedChecks, SourceFacts, WholeChecks},
    format::{Digest, Entry, Footprint, Format, MAX_FRAGMENT_COST, ParseCache, Split},
};

/// A quota counts a fragment's own text, unless aliases or indentation make it this many times longer in the target.
const MAX_SWELLING: usize = 4;
/// So many bytes of text, or of a fragment's cost, take about as long to read as one step of a rule.
const BYTES_A_STEP: usize = 8;
const COST_A_STEP: usize = 64;

/// One item of `spec.data`, with its checks compiled and its `init` and `footer` parsed.
pub struct FragmentReader<'a> {
    pub format: Format,
    pub whole_checks: Option<WholeChecks<'a>>,
    pub init: Split,
    pub footer: Split,
    checks: Checks<'a>,
}

pub struct Reading {
    pub check_result: CheckResult,
    /// Empty if it is rejected.
    pub entries: Arc<[Entry]>,
}

impl<'a> FragmentReader<'a> {
    pub fn new(settings: &'a KeySettings) -> Result<Self, Diagnostic> {
        if let Some(impossible) = settings.invalid_combination() {
            return Err(Diagnostic::new(Reason::InvalidSettings, impossible));
        }
        let format = Format::of(settings);
        let read = |field, text: &str| {
            format.read(&text.into()).map_err(|problem| problem.about(Reason::InvalidSettings, field))
        };
        Ok(Self {
            whole_checks: WholeChecks::compile(settings)?,
            init: read("init", &settings.init)?,
            footer: read("footer", &settings.footer)?,
            checks: Checks::compile(&settings.fragment)?,
            format,
        })
    }

    pub fn cached(settings: &'a KeySettings, cache: &ParseCache) -> Result<Self, Diagnostic> {
        let mut reader = Self::new(settings)?;
        reader.format.use_cache(cache);
        Ok(reader)
    }

    /// Why `init` or `footer` may only go into a Secret.
    pub fn secret_in_init_or_footer(&self) -> Option<Diagnostic> {
        let secret_in =
            |field, end: &Split| Some(self.format.secret_in(&end.entries)?.about(Reason::InvalidSettings, field));
        secret_in("init", &self.init).or_else(|| secret_in("footer", &self.footer))
    }

    /// What the checks need to know about a source, and is not known.
    pub fn lacks(&self, source: &SourceFacts<'_>) -> Option<Diagnostic> {
        let namespace = &source.object.namespace;
        if source.namespace_labels.is_some() || !self.checks.needs_labels_of(namespace) {
            return None;
        }
        let detail = format_args!("a rule needs the labels of namespace {namespace}, which cannot be read");
        Some(Diagnostic::new(Reason::Incomplete, detail))
    }

    /// Parses and checks a fragment. If its result is `known` already, only its entries are looked up or parsed.
    pub fn read(&self, content: &FragmentText, source: &SourceFacts<'_>, known: Option<&CheckResult>) -> Reading {
        let mut result = match known {
            Some(known) => known.clone(),
            None => CheckResult { bytes: content.bytes(), work: content.bytes() / BYTES_A_STEP, ..Default::default() },
        };
        if result.problem.is_some() {
            return Reading { check_result: result, entries: Arc::default() };
        }
        if known.is_some()
            && let Ok(value) = content.clear()
            && let Some(entries) = self.format.cached_fragment(value)
        {
            return Reading { check_result: result, entries };
        }
        let accepted = self.cut(content, source).and_then(|split| {
            if known.is_none() {
                self.check_new(&split, content, source, &mut result)?;
            }
            let entries = split.entries.into();
            self.format.cache_fragment(content.clear().map_err(Diagnostic::clone)?, &entries);
            Ok(entries)
        });
        result.problem = accepted.as_ref().err().cloned();
        Reading { check_result: result, entries: accepted.unwrap_or_default() }
    }

    /// Fills in `result`, and fails with the cause of a rejection.
    fn check_new(
        &self,
        split: &Split,
        content: &FragmentText,
        source: &SourceFacts<'_>,
        result: &mut CheckResult,
    ) -> Result<(), Diagnostic> {
        let entries = &split.entries;
        let bytes = if source.is_from_undo { result.bytes.min(weight(entries)) } else { result.bytes };
        let is_empty = entries.is_empty() && (source.is_from_undo || self.looks_empty(content));
        let size = self.checks.judge_size(if is_empty { 0 } else { bytes }, source);
        if let Some(problem) = size.rejection() {
            remember_failing(result, entries);
            return Err(problem);
        }
        result.container = split.container;
        if !source.feeds_a_secret
            && let Some(problem) = self.format.secret_in(entries)
        {
            return Err(problem);
        }
        if let Some(problem) = self.truncated_dotenv_value(entries, content) {
            return Err(problem);
        }
        if self.checks.applies_to(&source.object.namespace)
            && let Some(problem) = self.format.foreign_reference(entries, &self.init.entries)
        {
            return Err(problem);
        }
        let (counted, cost) = self.measure(entries, bytes)?;
        let work_before = check::work_done();
        let failed = size.and(self.checks.judge_new(&self.format, entries, source));
        result.work += cost / COST_A_STEP + check::work_done() - work_before;
        if let Some(problem) = failed.rejection() {
            remember_failing(result, entries);
            return Err(problem);
        }
        result.counted = counted;
        result.cost = cost;
        result.warnings.clone_from(&split.warnings);
        result.warned = failed.warning();
        Ok(())
    }

    /// To sops, all that follows the `=` in a dotenv file is the value. Finds one that would lose its end in the target.
    fn truncated_dotenv_value(&self, entries: &[Entry], content: &FragmentText) -> Option<Diagnostic> {
        if !self.format.orders_keys() || !content.is_encrypted_dotenv() {
            return None;
        }
        let written = self.format.join(entries, None);
        let mut written = written.text()?.split('\n');
        let at = content.clear().ok()?.text()?.split('\n').position(|line| written.next() != Some(line))?;
        let detail = "a part of this value would be lost as a comment or as spaces; put it in quotes, or have the \
                      target's owner set dialect to Literal";
        Some(Diagnostic::new(Reason::Syntax, detail).at(count(at + 1)))
    }

    /// What entries count towards a quota, and what they cost a plan. Those that are too much for any target are not
    /// written out to find that.
    fn measure(&self, entries: &[Entry], bytes: usize) -> Result<(usize, usize), Diagnostic> {
        let footprint = Footprint::of(entries);
        let cost = self.format.cost(footprint, self.whole_checks.is_some() || self.checks.reads_entries());
        if footprint.text > MAX_DATA_BYTES {
            return Err(too_long(footprint.text));
        }
        if cost > MAX_FRAGMENT_COST {
            let (needed, most) = (cost.div_ceil(1 << 20), MAX_FRAGMENT_COST >> 20);
            let detail = format_args!(
                "its values, and the keys above each, would need {needed} MiB of memory, and one fragment has {most} MiB"
            );
            return Err(Diagnostic::new(Reason::TooLarge, detail));
        }
        let may_swell = footprint.text > bytes || self.format.repeats_paths();
        let written = if may_swell { self.format.join(entries, None).len() } else { 0 };
        if written > MAX_DATA_BYTES {
            return Err(too_long(written));
        }
        Ok((bytes.max(written / MAX_SWELLING), cost + written.saturating_sub(bytes)))
    }

    /// A fragment's entries, whether or not they pass the checks. One that is too large is read all the same, to see
    /// whether it only revokes, unless its size evicts.
    pub fn cut(&self, content: &FragmentText, source: &SourceFacts<'_>) -> Result<Split, Diagnostic> {
        let value = content.clear().map_err(Diagnostic::clone)?;
        let size = self.checks.judge_size(value.len(), source);
        match size.rejection() {
            Some(too_large) if !source.is_from_undo => {
                if size.evicts && !self.looks_empty(content) {
                    return Err(too_large);
                }
                self.format.read_fragment(value).map_err(|_| too_large)
            }
            _ => self.format.read_fragment(value),
        }
    }

    /// Comments alone are an empty fragment, however long.
    fn looks_empty(&self, content: &FragmentText) -> bool {
        content.clear().ok().and_then(Value::text).is_some_and(|text| self.format.looks_empty(text))
    }

    /// Checks entries that are in the target against the schema and the rules.
    pub fn check(&self, entries: &[Entry], source: &SourceFacts<'_>) -> FailedChecks {
        self.checks.judge_kept(&self.format, entries, source)
    }

    /// Whether no check evicts the entries that a rejected source would keep.
    pub fn may_keep(&self, entries: &[Entry], source: &SourceFacts<'_>) -> bool {
        let is_evicted = self.checks.has_action(Action::Evict)
            && (self.checks.judge_size(weight(entries), source).evicts || self.check(entries, source).evicts);
        !is_evicted && (source.feeds_a_secret || self.format.secret_in(entries).is_none())
    }

    /// A check that kept entries fail. The size limit comes first, since it also guards against slow rules.
    pub fn failure_of_kept(&self, entries: &[Entry], source: &SourceFacts<'_>) -> Option<Diagnostic> {
        let first = |failed: FailedChecks| failed.rejection().or_else(|| failed.warning());
        first(self.checks.judge_size(weight(entries), source)).or_else(|| first(self.check(entries, source)))
    }
}

fn remember_failing(result: &mut CheckResult, entries: &[Entry]) {
    let digests: Arc<[Digest]> = entries.iter().filter(|entry| !entry.is_vacancy()).map(|entry| entry.digest).collect();
    result.cost = size_of_val(&*digests);
    result.failing = Some(digests);
}

fn too_long(bytes: usize) -> Diagnostic {
    let detail = format_args!("written out, it has {bytes} bytes or more, and a target has room for {MAX_DATA_BYTES}");
    Diagnostic::new(Reason::TooLarge, detail)
}

/// The size of entries whose own text is not known.
fn weight(entries: &[Entry]) -> usize {
    entries.iter().map(Entry::weight).sum()
}
