//! Plans one key: read the fragments, find what is ours, admit, and join.

use std::{
    collections::{BTreeSet, HashMap},
    rc::Rc,
};

use super::{
    KeyReport, OnWrite, Verdict,
    compiled::{Compiled, Reading},
    origin::{Listing, Origin, Past},
    outcome::{NextListing, Outcome, holders},
    release,
    route::Fragment,
    warn::{self, Leftovers, Warnings},
};
use crate::{
    admit::{Admission, End, Frame, Giver, Room, Share, Source, Standing, Terms, admit},
    api::{ForeignEntries, KeySettings, KeyState, KeyStatus, OnInvalid, Strategy, YES},
    check::idle,
    count::count,
    entry::{Entry, Tally, differ},
    ledger::{Holding, Owner, Record},
    object::Value,
    problem::{Fault, Reason, State, first_of_each},
    strategy::{Cut, says},
};

pub struct Key<'a> {
    pub name: &'a str,
    pub settings: &'a KeySettings,
    pub compiled: &'a Result<Compiled<'a>, Fault>,
    /// The pattern that covers it, unless it has settings of its own.
    pub pattern: Option<&'a str>,
    pub fragments: Vec<Fragment<'a>>,
    pub past: Past<'a>,
}

/// One run of [`Key::plan`], once the settings have compiled and the origin is known.
struct Run<'a> {
    key: &'a Key<'a>,
    compiled: &'a Compiled<'a>,
    readings: &'a [Reading],
    origin: &'a Origin<'a>,
    shares: Vec<Share>,
    base_text: Value,
}

impl Key<'_> {
    /// `hold` is a reason to hold the key that is known beforehand.
    pub fn plan(&self, room: Room, hold: Option<Fault>) -> Outcome {
        let held = |faults: Vec<Option<Fault>>, fault: Fault| {
            let verdicts = self
                .fragments
                .iter()
                .zip(faults)
                .map(|(fragment, fault)| fragment.verdict(self.name, State::Held, fault));
            let givers = self.fragments.iter().map(|fragment| fragment.member.id.clone()).collect();
            Outcome { givers, ..Outcome::held(&self.past, None, verdicts.collect(), vec![self.past.told(fault)]) }
        };
        let blameless = || vec![None; self.fragments.len()];
        let compiled = match self.compiled {
            Ok(compiled) => compiled,
            Err(fault) => return held(blameless(), fault.clone()),
        };
        if let Some(fault) = compiled.lacks(&self.fragments) {
            return held(blameless(), fault);
        }

        let readings: Vec<_> = self.fragments.iter().map(|fragment| compiled.read(fragment)).collect();
        let fragments =
            self.fragments.iter().zip(&readings).map(|(fragment, reading)| (fragment.owner, &*reading.entries));
        let own = [(Owner::Init, &*compiled.init.entries), (Owner::Footer, &*compiled.footer.entries)];
        match self.past.origin(
            &compiled.cut,
            self.keeps_foreign(),
            &own.into_iter().chain(fragments).collect::<Vec<_>>(),
        ) {
            Ok(origin) => {
                let base_text = self.past.base_text(&compiled.cut, &origin);
                let in_base = Tally::of(origin.base.iter().filter(|_| compiled.cut.unites()));
                let share = |(it, reading): (&Fragment<'_>, &Reading)| {
                    Share::of(&reading.entries, &in_base, origin.of(it.owner))
                };
                let shares = self.fragments.iter().zip(&readings).map(share).collect();
                let run = Run { key: self, compiled, readings: &readings, origin: &origin, shares, base_text };
                let outcome = run.merge(room, hold);
                let gives = |(verdict, reading): &(&Verdict, &Reading)| match verdict.state {
                    State::Rejected => false,
                    State::Stale => true,
                    _ => !reading.entries.iter().all(Entry::says_nothing),
                };
                let givers = outcome.verdicts.iter().zip(&readings).filter(gives);
                Outcome { givers: givers.map(|(verdict, _)| verdict.object.clone()).collect(), ..outcome }
            }
            Err(fault) => held(readings.into_iter().map(|reading| reading.fault).collect(), fault),
        }
    }

    /// Its item of `spec.data`.
    pub fn item(&self) -> &str {
        self.pattern.unwrap_or(self.name)
    }

    fn keeps_foreign(&self) -> bool {
        self.settings.foreign_entries() == ForeignEntries::Keep
    }
}

impl Run<'_> {
    fn merge(&self, room: Room, hold: Option<Fault>) -> Outcome {
        let Self { key, compiled, origin, .. } = self;
        let takes_over = key.settings.strategy == Strategy::Copy || (key.pattern.is_some() && !origin.adopted);
        if takes_over && origin.has_foreign_content() && origin.ours.is_empty() {
            return self.refuse_takeover();
        }

        let frame = self.frame();
        let fixed = Room { value: 0, ledger: self.record(&frame, &[]).cost(key.name) };
        let keeps = key.settings.on_invalid() != OnInvalid::Drop;
        let may_keep = |index: usize, entries: &[Entry]| {
            let fragment = &key.fragments[index];
            (keeps || fragment.keeps_regardless()) && compiled.may_keep(fragment, entries)
        };
        let terms =
            Terms { frame: &frame, schema: compiled.schema.as_ref(), room: room.minus(fixed), may_keep: &may_keep };
        let Admission { standings, failure } = admit(&terms, self.sources());

        let placed = frame.lay_out(standings.iter().map(|standing| &*standing.entries));
        let value = frame.value(&placed);
        let changes = key.past.live != Some(&value);
        let mut verdicts: Vec<_> =
            standings.iter().enumerate().map(|(index, standing)| self.verdict(index, standing, changes)).collect();
        let mut faults: Vec<_> = frame.overruled.iter().map(|fault| key.past.told(fault.clone())).collect();
        let sources = (0..standings.len()).map(|at| (&key.fragments[at], &self.readings[at], &self.shares[at]));
        let leftovers = Leftovers::find(&compiled.cut, origin, sources, !key.past.is_withheld);
        let warnings = self.warn(&frame, &placed, &value, leftovers.warnings, &mut verdicts);

        let is_rejected = standings.iter().any(|standing| standing.fault.is_some());
        let stops = |(it, standing): (&Fragment<'_>, &Standing)| standing.fault.is_some() && !it.lets_others_flow();
        let waits = key.settings.on_invalid() == OnInvalid::Hold && key.fragments.iter().zip(&standings).any(stops);
        let is_gone = origin.adopted && key.past.live.is_none();
        let hold = hold
            .or_else(|| failure.map(|fault| key.past.told(fault)))
            .or_else(|| self.obstacle(&standings))
            .or_else(|| changes.then(|| self.unsoundness(&value, &placed))?);
        if hold.is_some() || (waits && !is_gone) {
            faults.extend(hold);
            return Outcome { warnings, ..Outcome::held(&key.past, Some(self.status()), verdicts, faults) };
        }
        let gives = |(it, share): (&Standing, &Share)| {
            !it.entries.is_empty() || (it.fault.is_none() && !share.shadowed.is_empty())
        };
        if key.pattern.is_some() && !standings.iter().zip(&self.shares).any(gives) {
            return Outcome { verdicts, ..release::to_base(&key.past, &compiled.cut, origin) };
        }

        let mut record = Record { shadowed: leftovers.shadowed, ..self.record(&frame, &standings) };
        if record.cost(key.name) > room.ledger {
            record.shadowed.clear();
        }
        let mut report = self.report(&record, &value, &verdicts, is_rejected || !faults.is_empty());
        if waits {
            // The key is put back without the rejected fragments, and held from then on.
            report.status.state = Some(KeyState::Held);
            report.status.sources = Some(holders(&record));
            verdicts.iter_mut().for_each(Verdict::hold);
        }
        let listing = NextListing::Recorded(record);
        Outcome { value: Some(value), listing, report: Some(report), verdicts, faults, warnings, givers: Vec::new() }
    }

    /// Gives each accepted fragment's verdict its warnings, and returns those for the MergeTarget's owner.
    fn warn(
        &self,
        frame: &Frame<'_>,
        placed: &[(&Entry, Giver)],
        value: &Value,
        mut warnings: Warnings,
        verdicts: &mut [Verdict],
    ) -> Vec<Fault> {
        let Self { key, compiled, origin, .. } = self;
        warnings.extend(warn::of_ends(frame));
        match &compiled.cut {
            Cut::Lines => warnings.extend(warn::of_lines(frame, &self.shares)),
            Cut::Concat { separator } => {
                warnings.extend(warn::of_parts(placed, separator.is_some(), value.text().unwrap_or_default()));
            }
            _ => {}
        }
        let (mut init, mut footer) = (compiled.init.warnings.clone(), compiled.footer.warnings.clone());
        if !compiled.cut.unites() && !origin.created && !compiled.init.entries.is_empty() {
            let detail = "it is not used, because under Concat the value that the key already had takes its place";
            init.push(Fault::new(Reason::NoEffect, detail));
        }
        for (giver, warning) in warnings {
            match giver {
                Giver::Source(index) => verdicts[index].warnings.push(warning),
                Giver::Footer => footer.push(warning),
                _ => init.push(warning),
            }
        }
        for (verdict, reading) in verdicts.iter_mut().zip(self.readings) {
            let found = first_of_each(std::mem::take(&mut verdict.warnings));
            verdict.warnings.extend(reading.warnings.iter().cloned().chain(found).filter(|_| verdict.fault.is_none()));
        }
        let ends = [("init", init), ("footer", footer)].into_iter().flat_map(|(field, warnings)| {
            first_of_each(warnings).into_iter().map(|warning| warning.about(warning.reason, field))
        });
        let entries: Vec<_> = placed.iter().map(|(entry, _)| *entry).collect();
        ends.chain(idle::settings(key.settings, &compiled.cut, &entries, !key.past.is_withheld)).collect()
    }

    /// A last guard against a fault in our own writer.
    fn unsoundness(&self, value: &Value, placed: &[(&Entry, Giver)]) -> Option<Fault> {
        let cut = &self.compiled.cut;
        let wanted = placed.iter().map(|(entry, giver)| (*entry, giver.position()));
        let is_sound =
            !matches!(cut, Cut::Tree { .. }) || cut.split(value).is_ok_and(|back| says(&back.entries, wanted));
        let detail = "the merged value would not read back as its entries; please report this";
        (!is_sound).then(|| Fault::new(Reason::Unreadable, detail))
    }

    fn report(&self, record: &Record, value: &Value, verdicts: &[Verdict], is_degraded: bool) -> KeyReport {
        let Self { key, origin, .. } = self;
        let objects: BTreeSet<_> =
            verdicts.iter().filter(|verdict| verdict.state != State::Rejected).map(|verdict| &verdict.object).collect();
        let status = KeyStatus {
            sources: Some(count(objects.len())),
            bytes: Some(count(value.len())),
            state: Some(if is_degraded { KeyState::Degraded } else { KeyState::Merged }),
            ..self.status()
        };
        let unaccounted = origin.unaccounted;
        let warning = (unaccounted > 0 && key.keeps_foreign()).then(|| {
            format!("its ledger was lost; {unaccounted} entries that no fragment accounts for stay as another writer's")
        });
        let changes = key.past.live != Some(value);
        let lost_its_record = matches!(key.past.listing, Listing::Lost | Listing::Unlisted) && !key.past.is_from_go();
        let is_repair = origin.damaged || origin.record == Some(record) || (origin.adopted && lost_its_record);
        KeyReport { changes, undoes: changes && is_repair, warning, ..KeyReport::new(status, OnWrite::IsAdopted) }
    }

    fn frame(&self) -> Frame<'_> {
        let Self { key, compiled, origin, .. } = self;
        let cut = &compiled.cut;
        let init = if cut.unites() || origin.created { &*compiled.init.entries } else { &[] };
        let footer = End { given: &compiled.footer.entries, had: origin.of(Owner::Footer) };
        let mut frame = Frame::new(cut, &origin.base, End { given: init, had: origin.of(Owner::Init) }, footer);
        frame.container = compiled.init.container.or(compiled.footer.container);
        if matches!(cut, Cut::Lines | Cut::Tree { .. }) {
            let split = |live| origin.live.clone().or_else(|| cut.split(live).ok());
            frame.live = key.past.live.and_then(|live| Some((live, split(live)?)));
            frame.base_text = Some(&self.base_text);
        }
        let given = self.readings.iter().find_map(|reading| reading.container);
        frame.container = frame.live.as_ref().and_then(|(_, split)| split.container).or(frame.container).or(given);
        frame
    }

    fn sources(&self) -> Vec<Source<'_>> {
        let holdings = self.origin.record.iter().flat_map(|record| &record.holdings);
        let marks: HashMap<_, _> = holdings.map(|holding| (holding.owner, holding.marks.as_slice())).collect();
        let mut sources = Vec::with_capacity(self.readings.len());
        for ((fragment, reading), share) in self.key.fragments.iter().zip(self.readings).zip(&self.shares) {
            sources.push(Source {
                name: &fragment.member.id.name,
                given: reading.fault.clone().map_or_else(|| Ok(share.ours.clone()), Err),
                last: self.origin.of(fragment.owner).into(),
                marks: marks.get(&fragment.owner).copied().unwrap_or_default(),
            });
        }
        sources
    }

    /// A reason to hold the key that lies in what it has now.
    fn obstacle(&self, standings: &[Standing]) -> Option<Fault> {
        let Self { key, origin, .. } = self;
        if key.past.is_secret && !key.keeps_foreign() && origin.has_foreign_content() {
            let detail = "this key of the Secret is not empty, and its base cannot be stored; empty it, or use foreignEntries Keep";
            return Some(Fault::new(Reason::InvalidSettings, detail));
        }
        let mut rejected = key.fragments.iter().zip(standings).filter(|(_, standing)| standing.fault.is_some());
        rejected.find_map(|(fragment, _)| {
            let subject =
                format!("what {} has in the target cannot be read under the new settings", fragment.member.id.name);
            Some(key.past.told(origin.unreadable.get(&fragment.owner)?.about(Reason::Unreadable, &subject)))
        })
    }

    /// Neither a pattern nor `Copy` takes over a key that holds someone else's content.
    fn refuse_takeover(&self) -> Outcome {
        let key = self.key;
        let verdict = |(index, reading): (usize, &Reading)| {
            let conflict = Fault::new(
                Reason::Conflict,
                "the key holds another writer's content; remove it from the target to hand it over",
            );
            let fault = reading.fault.clone().or_else(|| self.shares[index].ours.first().map(|_| conflict));
            self.verdict(index, &Standing { fault, entries: Rc::default() }, false)
        };
        let verdicts: Vec<_> = self.readings.iter().enumerate().map(verdict).collect();
        let state =
            if verdicts.iter().any(|verdict| verdict.fault.is_some()) { KeyState::Degraded } else { KeyState::Merged };
        let status = KeyStatus { adopted: Some(false), state: Some(state), sources: Some(0), ..self.status() };
        let report = key.pattern.is_none().then(|| KeyReport::new(status, OnWrite::Stays));
        Outcome { listing: NextListing::Unlisted, report, verdicts, ..Outcome::untouched(&key.past) }
    }

    fn verdict(&self, index: usize, standing: &Standing, changes: bool) -> Verdict {
        let (key, fragment) = (self.key, &self.key.fragments[index]);
        let shadowed = self.shares[index].shadowed.iter().find(|entry| !entry.is_vacancy());
        let state = match &standing.fault {
            Some(_) if standing.entries.is_empty() => State::Rejected,
            Some(_) => State::Stale,
            None if changes && differ(self.origin.of(fragment.owner), &standing.entries) => State::Pending,
            None if shadowed.is_some() => State::Shadowed,
            None => State::Merged,
        };
        let fault =
            self.readings[index].fault.clone().or_else(|| standing.fault.clone().map(|fault| key.past.told(fault)));
        let remark = shadowed.filter(|_| fault.is_none()).map(|entry| {
            format!(
                "line {}: another writer had this entry first; delete that copy from the target once, and it is yours",
                entry.line
            )
        });
        Verdict { remark, ..fragment.verdict(key.name, state, fault) }
    }

    fn record(&self, frame: &Frame<'_>, standings: &[Standing]) -> Record {
        let keeps_foreign = self.key.keeps_foreign();
        // A base under `Keep` is not listed, but the order of the marks must tell its ending from equal entries of ours.
        let ending = Tally::of(frame.of(Giver::Ending));
        let mut leading: Vec<_> = frame.base.iter().filter(|entry| !keeps_foreign || entry.is_vacancy()).collect();
        let mut seen = Tally::default();
        leading.reverse();
        leading.retain(|entry| seen.add(entry.digest) >= ending.get(entry.digest));
        leading.reverse();

        let fragments = self.key.fragments.iter().zip(standings);
        let before = [Holding::of(Owner::Base, leading), Holding::of(Owner::Init, frame.of(Giver::Init))];
        let after = [(Owner::Footer, Giver::Footer), (Owner::Base, Giver::Ending)];
        let holdings = (before.into_iter())
            .chain(fragments.map(|(fragment, standing)| Holding::of(fragment.owner, &*standing.entries)))
            .chain(after.map(|(owner, giver)| Holding::of(owner, frame.of(giver))));
        let (cut, created) = (self.compiled.cut.clone(), self.origin.created);
        Record { cut, keeps_foreign, created, holdings: holdings.flatten().collect(), shadowed: Vec::new() }
    }

    /// The part of the key's status that later plans, and the Go controller, depend on.
    fn status(&self) -> KeyStatus {
        let Self { key, origin, .. } = self;
        let is_concat = key.settings.strategy == Strategy::Concat;
        let created = origin.created && (!is_concat || self.base_text.is_empty());
        let init = if is_concat && created { Some(key.settings.init.as_str()) } else { self.base_text.text() };
        KeyStatus {
            init: init.filter(|_| !key.past.is_secret).map(str::to_owned),
            newly_created: if created { YES.into() } else { String::new() },
            adopted: (!origin.adopted).then_some(false),
            strategy: key.settings.strategy,
            bytes: Some(count(key.past.live.map_or(0, Value::len))),
            ..KeyStatus::default()
        }
    }
}
