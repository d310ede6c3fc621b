//! What one key is planned from: what was ours in it, and what is given now.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use foldhash::HashMap;
use k8s_openapi::jiff::Timestamp;

use super::{
    ownership::Ownership,
    route::{Fragment, Routes},
    stored::{StoredKey, StoredTarget},
};
use crate::{
    api::{Diagnostic, ForeignEntries, KeySettings, Quota, Value, first_of_each},
    format::{Digest, Entry, Split, Tally, concat, differ},
    fragment::{CheckResult, Reader, Reading},
    ledger::Owner,
    plan::admit::{Contribution, FixedEntries, InitOrFooter, Layers},
};

pub struct Key<'a> {
    pub name: &'a str,
    pub settings: &'a KeySettings,
    pub reader: &'a Result<Reader<'a>, Diagnostic>,
    /// The pattern that covers it, unless it has settings of its own.
    pub pattern: Option<&'a str>,
    pub fragments: Arc<Vec<Fragment<'a>>>,
    pub stored: StoredKey<'a>,
    /// Whether the target has a quota.
    pub is_metered: bool,
    /// The fragments that are past it, by index.
    pub over_quota: BTreeMap<usize, Diagnostic>,
    pub now: Timestamp,
}

/// A key whose settings compile, and in which it is known what is ours.
pub struct Inputs<'a> {
    pub key: &'a Key<'a>,
    pub reader: &'a Reader<'a>,
    pub ownership: Ownership<'a>,
    pub base_text: Value,
    /// In merge order.
    pub given: Vec<Given<'a>>,
    pub layers: Layers,
    /// The entries of `init`, in their layer.
    init: Arc<[Entry]>,
}

/// One fragment, read and set against the base.
pub struct Given<'a> {
    pub fragment: &'a Fragment<'a>,
    pub check_result: CheckResult,
    pub entries: Arc<[Entry]>,
    pub contribution: Contribution,
}

/// Why a key cannot be planned, and what is wrong with each of the fragments that were read.
pub type Unplannable = (Diagnostic, Vec<Option<Diagnostic>>);

impl<'a> Key<'a> {
    /// `item` is the key or pattern in `spec.data` that has these settings.
    pub fn new(
        name: &'a str,
        item: &'a str,
        settings: &'a KeySettings,
        reader: &'a Result<Reader<'a>, Diagnostic>,
        target: &StoredTarget<'a>,
        routes: &Routes<'a>,
    ) -> Self {
        let stored = target.key(name);
        Self {
            name,
            settings,
            reader,
            pattern: (item != name).then_some(item),
            fragments: routes.fragments(name, stored.record()),
            stored,
            is_metered: target.snapshot.merge_target.spec.per_namespace != Quota::default(),
            over_quota: BTreeMap::new(),
            now: target.snapshot.now,
        }
    }

    pub fn inputs(&self) -> Result<Inputs<'_>, Unplannable> {
        let reader = self.reader.as_ref().map_err(|problem| (problem.clone(), Vec::new()))?;
        let lacks = || self.fragments.iter().filter(|it| !it.is_frozen()).find_map(|it| reader.lacks(&it.source()));
        if let Some(problem) = reader.secret_in_ends().filter(|_| !self.stored.is_secret).or_else(lacks) {
            return Err((problem, Vec::new()));
        }
        let read = |fragment: &Fragment<'_>| {
            let mut reading = reader.read(&fragment.content, &fragment.source(), fragment.known);
            reading.check_result.problem = reading.check_result.problem.map(|problem| fragment.redact(problem));
            reading
        };
        let readings: Vec<_> = self.fragments.iter().map(read).collect();
        let problems = || readings.iter().map(|reading| reading.check_result.problem.clone()).collect();
        let mut ownership = self.ownership(reader, &readings).map_err(|problem| (problem, problems()))?;
        self.restore_kept(reader, &readings, &mut ownership);

        let in_base = Tally::of(ownership.base.iter().filter(|_| reader.format.is_splittable()));
        let layers = Layers::new(&self.settings.paths, ownership.base.iter().chain(&reader.footer.entries));
        let given = self.fragments.iter().zip(readings).map(|(fragment, Reading { check_result, entries })| {
            let (mut check_result, entries) = if fragment.is_frozen() {
                (CheckResult::default(), ownership.last(fragment.owner).into())
            } else {
                (check_result, entries)
            };
            let (entries, expired) = self.unexpired(&reader.format, entries);
            check_result.warnings.extend(first_of_each(expired));
            let entries = layers.apply(entries, Some(fragment.order));
            let contribution = Contribution::of(&entries, &in_base, ownership.of(fragment.owner));
            Given { fragment, check_result, entries, contribution }
        });
        let base_text = self.stored.base_text(&reader.format, &ownership);
        let (given, init) = (given.collect(), layers.apply(reader.init.entries.as_slice().into(), Layers::OF_INIT));
        Ok(Inputs { key: self, reader, given, base_text, ownership, layers, init })
    }

    fn ownership(&self, reader: &Reader<'_>, readings: &[Reading]) -> Result<Ownership<'_>, Diagnostic> {
        // Without a record, only its own text tells which entries a rejected fragment has in the value.
        let is_guessed = self.stored.current_record().is_none();
        let entries = |(fragment, reading): (&Fragment<'_>, &Reading)| match reading.check_result.problem {
            Some(_) if is_guessed => {
                reader.cut(&fragment.content, &fragment.source()).unwrap_or_default().entries.into()
            }
            _ => reading.entries.clone(),
        };
        let entries: Vec<Arc<[Entry]>> = self.fragments.iter().zip(readings).map(entries).collect();
        let mut parts = vec![(Owner::Init, &*reader.init.entries), (Owner::Footer, &*reader.footer.entries)];
        parts.extend(self.fragments.iter().zip(&entries).map(|(fragment, entries)| (fragment.owner, &**entries)));
        self.stored.ownership(&reader.format, self.keeps_foreign(), &parts)
    }

    /// Finds again what another writer has removed of kept entries: in the status, or in their source's own text.
    fn restore_kept(&self, reader: &Reader<'_>, readings: &[Reading], ownership: &mut Ownership<'_>) {
        if !ownership.damaged {
            return;
        }
        let saved = self.stored.status.iter().flat_map(|status| status.kept.values());
        let mut known: Vec<_> =
            saved.flat_map(|text| reader.format.read_kept(&text.as_str().into()).unwrap_or_default().entries).collect();
        for (fragment, reading) in self.fragments.iter().zip(readings) {
            if reading.check_result.failing.is_some() {
                known.extend(reader.cut(&fragment.content, &fragment.source()).unwrap_or_default().entries);
            } else if fragment.is_frozen() {
                known.extend_from_slice(&reading.entries);
            }
        }
        ownership.restore(&known, self.stored.salt);
    }

    /// Its item of `spec.data`.
    pub fn item(&self) -> &str {
        self.pattern.unwrap_or(self.name)
    }

    pub fn has_adopted(&self) -> bool {
        self.stored.current_record().is_some_and(|record| record.has_adopted)
    }

    pub fn keeps_foreign(&self) -> bool {
        self.settings.foreign_entries() == ForeignEntries::Keep
    }
}

impl Inputs<'_> {
    pub fn fixed(&self) -> FixedEntries<'_> {
        let Self { key, reader, ownership, .. } = self;
        let format = &reader.format;
        let init = if format.is_splittable() || ownership.created { &*self.init } else { &[] };
        let footer = InitOrFooter { given: &reader.footer.entries, had: ownership.of(Owner::Footer) };
        let mut fixed = FixedEntries::new(
            format,
            &ownership.base,
            InitOrFooter { given: init, had: ownership.of(Owner::Init) },
            footer,
        );
        fixed.container = reader.init.container.or(reader.footer.container);
        // Where several texts have the same entries, one that is there already is the best.
        if format.is_splittable() && !format.has_one_entry() {
            let split = |live| ownership.live.clone().or_else(|| format.split(live).ok());
            fixed.live = key.stored.live.and_then(|live| Some((live, split(live)?)));
            fixed.base_text = Some(&self.base_text);
            (fixed.follows_layout, fixed.templates) = (key.keeps_foreign(), self.templates(fixed.live.as_ref()));
            fixed.new_footer =
                if fixed.live.is_none() && self.base_text.is_empty() { &key.settings.footer } else { "" };
        }
        if format.is_tree() {
            fixed.dropped = self.dropped();
        }
        (fixed.places, fixed.holders) = (self.places(), self.holders());
        let given = self.given.iter().find_map(|given| given.check_result.container);
        fixed.container = fixed.live.as_ref().and_then(|(_, split)| split.container).or(fixed.container).or(given);
        if ownership.base_before_tree.is_some() {
            // Nothing would tell later whose a comment is, so those of the fragments go now.
            fixed.live.take_if(|(live, _)| format.has_comment_beyond(live, &self.base_text));
        }
        fixed
    }

    /// The live entries that one of their sources no longer gives.
    fn dropped(&self) -> HashMap<Digest, &Entry> {
        let given: HashMap<_, _> = self.given.iter().map(|given| (given.fragment.owner, given)).collect();
        let mut dropped = HashMap::default();
        for (owner, had) in self.ownership.ours.iter().filter(|(owner, _)| owner.is_source()) {
            let has = match given.get(owner) {
                Some(given) if given.check_result.problem.is_some() || !differ(had, &given.entries) => continue,
                Some(given) => Tally::of(&*given.entries),
                None => Tally::default(),
            };
            dropped.extend(had.iter().filter(|entry| has.get(entry.digest) == 0).map(|entry| (entry.digest, entry)));
        }
        dropped
    }

    /// A text that is as cmmc would write it, and has no base, is written anew, which is faster.
    fn templates(&self, live: Option<&(&Value, Split)>) -> Vec<Cow<'_, str>> {
        let (KeySettings { init, footer, .. }, format) = (self.key.settings, &self.reader.format);
        let has_layout = |(live, split): &(&Value, Split)| {
            let entries = split.entries.iter().filter(|entry| !entry.latent);
            self.key.has_adopted() || !self.ownership.base.is_empty() || format.join(entries, None) != **live
        };
        let live = if self.ownership.base_before_tree.is_some() { None } else { live };
        match self.key.stored.live.zip(live) {
            // The layout of one syntax is of no use in another.
            Some(_) if self.key.stored.record().is_some_and(|it| !it.format.has_syntax_of(format)) => Vec::new(),
            Some((text, live)) => text.text().filter(|_| has_layout(live)).map(Cow::from).into_iter().collect(),
            None if !self.base_text.is_empty() => {
                let saved = self.key.stored.status.map(|status| &*status.layout).filter(|text| !text.is_empty());
                saved.into_iter().chain(self.base_text.text()).map(Cow::from).collect()
            }
            None => {
                let mut texts = vec![concat::join([init.as_str(), footer], None).into(), init.into()];
                texts.retain(|text: &Cow<'_, str>| !format.comments(text).is_empty());
                texts
            }
        }
    }
}
