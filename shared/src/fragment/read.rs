//! Reads one fragment: check its size, decrypt, parse and cut, and check its entries, in that order.
//!
//! The result depends only on the fragment, its MergeSource's keys, the key's settings and the namespace's labels.

use std::{cell::OnceCell, sync::Arc};

use crate::{
    api::{Action, Diagnostic, KeySettings, MAX_DATA_BYTES, Reason, Value, count},
    check::{self, Checks, FailedChecks, SourceFacts, WholeChecks},
    format::{Container, Digest, Entry, Footprint, Format, MAX_FRAGMENT_COST, Split},
    sops::{self, Keys, Unwrapped},
};

/// sops turns the four bytes of `- a` into some 120, and adds some 600 for each recipient.
const CIPHERTEXT_FACTOR: usize = 64;
const CIPHERTEXT_HEADER: usize = 64 << 10;
/// A quota counts a fragment's own text, unless aliases or indentation make it this many times longer in the target.
const MAX_SWELLING: usize = 4;
/// So many bytes of text, or of a fragment's cost, take about as long to read as one step of a rule.
const BYTES_A_STEP: usize = 8;
const COST_A_STEP: usize = 64;

/// What an object has under a fragment's key. It is decrypted when it is first needed.
#[derive(Clone)]
pub struct Content {
    stored: Result<Value, Diagnostic>,
    encryption: Option<Encryption>,
    clear: OnceCell<Result<Value, Diagnostic>>,
}

#[derive(Clone)]
pub struct Encryption {
    keys: Arc<Result<Keys, Diagnostic>>,
    unwrapped: Option<Arc<Unwrapped>>,
    /// The limit on the clear text, from which one on the ciphertext follows.
    max_bytes: Option<usize>,
}

/// One item of `spec.data`, made ready for use.
pub struct Reader<'a> {
    pub format: Format,
    pub whole_checks: Option<WholeChecks<'a>>,
    pub init: Split,
    pub footer: Split,
    checks: Checks<'a>,
}

pub struct Reading {
    pub check_result: CheckResult,
    /// Empty if it is rejected. Entries share their trees, and so stay on one thread.
    pub entries: Arc<[Entry]>,
}

/// All of a reading but its entries, and so all that there is to keep of a rejected fragment.
#[derive(Clone, Default)]
pub struct CheckResult {
    pub problem: Option<Diagnostic>,
    pub warnings: Vec<Diagnostic>,
    /// How it fails the checks that only warn.
    pub warned: Option<Diagnostic>,
    /// If a check rejects it, the digests of its entries. They tell whether it only revokes.
    pub failing: Option<Arc<[Digest]>>,
    pub container: Option<Container>,
    /// The size of the clear text.
    pub bytes: usize,
    /// What it counts towards a quota, in bytes.
    pub counted: usize,
    /// About how much memory its entries take in a plan.
    pub cost: usize,
    /// About how long it took to judge, in steps of a rule.
    pub work: usize,
}

const _: () = {
    const fn crosses_threads<T: Send + Sync>() {}
    crosses_threads::<CheckResult>();
};

impl Content {
    pub fn new(stored: Result<Value, Diagnostic>, encryption: Option<Encryption>) -> Self {
        Self { stored, encryption, clear: OnceCell::new() }
    }

    pub fn clear(&self) -> Result<&Value, &Diagnostic> {
        match (&self.stored, &self.encryption) {
            (Ok(value), Some(encryption)) => self.clear.get_or_init(|| encryption.open(value)).as_ref(),
            (stored, _) => stored.as_ref(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.clear().map_or(0, Value::len)
    }
}

impl Encryption {
    pub fn new(
        keys: Arc<Result<Keys, Diagnostic>>,
        unwrapped: Option<Arc<Unwrapped>>,
        settings: Option<&KeySettings>,
        namespace: &str,
    ) -> Self {
        let enforced = settings.map(|it| &it.fragment).filter(|checks| checks.action != Action::Warn);
        Self { keys, unwrapped, max_bytes: enforced.and_then(|checks| check::max_bytes(checks, namespace)) }
    }

    fn open(&self, value: &Value) -> Result<Value, Diagnostic> {
        // A blank fragment needs no encryption, so that revoking works without a key.
        if value.bytes().trim_ascii().is_empty() {
            return Ok("".into());
        }
        let bytes = value.len();
        if let Some(max) =
            self.max_bytes.filter(|max| bytes.saturating_sub(CIPHERTEXT_HEADER) / CIPHERTEXT_FACTOR > *max)
        {
            let detail = format_args!("{bytes} bytes of ciphertext, and fragment.maxBytes is {max}");
            return Err(Diagnostic::new(Reason::TooLarge, detail));
        }
        (*self.keys)
            .as_ref()
            .map_err(Diagnostic::clone)?
            .decrypt(&String::from_utf8_lossy(value.bytes()), self.unwrapped.as_deref())
    }
}

impl<'a> Reader<'a> {
    pub fn new(settings: &'a KeySettings) -> Result<Self, Diagnostic> {
        if let Some(impossible) = settings.impossibility() {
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

    /// Why `init` or `footer` may only go into a Secret.
    pub fn secret_in_ends(&self) -> Option<Diagnostic> {
        let secret = |(field, end): (_, &Split)| {
            Some(self.format.secret_in(&end.entries)?.about(Reason::InvalidSettings, field))
        };
        [("init", &self.init), ("footer", &self.footer)].into_iter().find_map(secret)
    }

    /// What the checks need to know about a source, and is not known.
    pub fn lacks(&self, source: &SourceFacts<'_>) -> Option<Diagnostic> {
        let namespace = &source.object.namespace;
        let detail = format_args!("a rule needs the labels of namespace {namespace}, which cannot be read");
        (source.namespace_labels.is_none() && self.checks.need_labels_of(namespace))
            .then(|| Diagnostic::new(Reason::Incomplete, detail))
    }

    /// `known` is the judgement of an earlier reading, which spares the checks, and for a rejected fragment all.
    pub fn read(&self, content: &Content, source: &SourceFacts<'_>, known: Option<&CheckResult>) -> Reading {
        let mut check_result = match known {
            Some(known) if known.problem.is_some() => {
                return Reading { check_result: known.clone(), entries: Arc::default() };
            }
            Some(known) => known.clone(),
            None => {
                CheckResult { bytes: content.bytes(), work: content.bytes() / BYTES_A_STEP, ..CheckResult::default() }
            }
        };
        let accepted = self.cut(content, source).and_then(|split| {
            if known.is_none() {
                self.judge(&split, content, source, &mut check_result)?;
            }
            Ok(split.entries)
        });
        check_result.problem = accepted.as_ref().err().cloned();
        Reading { check_result, entries: accepted.unwrap_or_default().into() }
    }

    fn judge(
        &self,
        split: &Split,
        content: &Content,
        source: &SourceFacts<'_>,
        check_result: &mut CheckResult,
    ) -> Result<(), Diagnostic> {
        let entries = &split.entries;
        let bytes = if source.is_rewritten { check_result.bytes.min(weight(entries)) } else { check_result.bytes };
        let is_empty = entries.is_empty() && (source.is_rewritten || self.looks_empty(content));
        let size = self.checks.judge_size(if is_empty { 0 } else { bytes }, source);
        if let Some(problem) = size.rejection() {
            return Err(check_result.reject(problem, entries));
        }
        check_result.container = split.container;
        if !source.feeds_a_secret
            && let Some(problem) = self.format.secret_in(entries)
        {
            return Err(problem);
        }
        if let Some(problem) = self.cut_short(entries, content) {
            return Err(problem);
        }
        if self.checks.apply_to(&source.object.namespace)
            && let Some(problem) = self.format.foreign_reference(entries, &self.init.entries)
        {
            return Err(problem);
        }
        let (counted, cost) = self.measure(entries, bytes)?;
        let work_before = check::work_done();
        let failed = self.checks.judge_new(&self.format, entries, source);
        check_result.work += cost / COST_A_STEP + check::work_done() - work_before;
        let failed = size.and(failed);
        if let Some(problem) = failed.rejection() {
            return Err(check_result.reject(problem, entries));
        }
        (check_result.counted, check_result.cost) = (counted, cost);
        (check_result.warnings, check_result.warned) = (split.warnings.clone(), failed.warning());
        Ok(())
    }

    /// In a dotenv file that sops has encrypted, all that follows the `=` is the value. Finds one that would lose its end.
    fn cut_short(&self, entries: &[Entry], content: &Content) -> Option<Diagnostic> {
        let stored = content.encryption.as_ref().and(content.stored.as_ref().ok())?;
        if !self.format.orders_keys() || !sops::is_dotenv(stored.text()?) {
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
    pub fn cut(&self, content: &Content, source: &SourceFacts<'_>) -> Result<Split, Diagnostic> {
        let value = content.clear().map_err(Diagnostic::clone)?;
        let size = self.checks.judge_size(value.len(), source);
        match size.rejection() {
            Some(too_large) if !source.is_rewritten => {
                if size.evicts && !self.looks_empty(content) {
                    return Err(too_large);
                }
                self.format.read_fragment(value).map_err(|_| too_large)
            }
            _ => self.format.read_fragment(value),
        }
    }

    /// Comments alone are an empty fragment, however long.
    fn looks_empty(&self, content: &Content) -> bool {
        content.clear().ok().and_then(Value::text).is_some_and(|text| self.format.looks_empty(text))
    }

    /// How entries that are in the target fare with the schema and the rules.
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

impl CheckResult {
    fn reject(&mut self, problem: Diagnostic, entries: &[Entry]) -> Diagnostic {
        let digests: Arc<[Digest]> = entries.iter().filter(|it| !it.is_vacancy()).map(|it| it.digest).collect();
        (self.cost, self.failing) = (size_of_val(&*digests), Some(digests));
        problem
    }
}

fn too_long(bytes: usize) -> Diagnostic {
    let detail = format_args!("written out, it has {bytes} bytes or more, and a target has room for {MAX_DATA_BYTES}");
    Diagnostic::new(Reason::TooLarge, detail)
}

/// The size of entries whose own text is not known.
fn weight(entries: &[Entry]) -> usize {
    entries.iter().map(Entry::weight).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ciphertext_far_over_max_bytes_is_not_decrypted() {
        let reason = |bytes: usize| {
            let keys = Arc::new(Err(Diagnostic::new(Reason::Decryption, "no keys")));
            let encryption = Encryption { keys, unwrapped: None, max_bytes: Some(100) };
            Content::new(Ok("x".repeat(bytes).as_str().into()), Some(encryption)).clear().unwrap_err().reason
        };
        assert_eq!([70_000, 80_000].map(reason), [Reason::Decryption, Reason::TooLarge]);
    }
}
