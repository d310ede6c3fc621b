//! What a merge does that its authors may not expect. A warning changes nothing that is written.

use foldhash::{HashMap, HashSet};

use super::{
    Verdict,
    backup::BASE_LOST,
    key::{Given, Inputs},
};
use crate::{
    api::{Diagnostic, Reason, Value, first_of_each, shorten},
    check::idle,
    format::{Body, Digest, Entry, Format, Tally, concat},
    ledger::{Fingerprint, OwnerEntries},
    plan::admit::{Contributor, Decision, FixedEntries, Winners},
};

/// How many entries of the base a record remembers sources to have given. It shares the ledger's room.
const MAX_SHADOWED: usize = 2000;

/// Each warning has the giver of the text that it is about.
pub type Warnings = Vec<(Contributor, Diagnostic)>;

impl Inputs<'_> {
    /// Gives each accepted fragment's verdict its warnings, and returns those for the MergeTarget's owner.
    pub fn warn(
        &self,
        fixed: &FixedEntries<'_>,
        placed: &[(&Entry, Contributor)],
        value: &Value,
        mut warnings: Warnings,
        verdicts: &mut [Verdict],
    ) -> Vec<Diagnostic> {
        let Self { key, reader, ownership, .. } = self;
        warnings.extend(of_ends(fixed));
        if reader.format.is_positional() {
            warnings.extend(of_lines(fixed, &self.given));
        }
        if !reader.format.is_splittable() {
            let separator = reader.format.separator();
            warnings
                .extend(joined(placed, value.text().unwrap_or_default()).into_iter().filter(|_| separator.is_none()));
            // Whether a text is in a secret base must not be told, or it could be guessed letter by letter.
            warnings.extend(doubled(placed, separator).into_iter().filter(|_| !key.stored.is_withheld));
        }
        let (mut init, mut footer) = (reader.init.warnings.clone(), reader.footer.warnings.clone());
        if !reader.format.is_splittable() && !ownership.created && !reader.init.entries.is_empty() {
            let detail = "it is not used, because under Concat the value that the key already had takes its place";
            init.push(Diagnostic::new(Reason::NoEffect, detail));
        }
        for (contributor, warning) in warnings {
            match contributor {
                Contributor::Source(index) => verdicts[index].warnings.push(warning),
                Contributor::Footer => footer.push(warning),
                _ => init.push(warning),
            }
        }
        for (verdict, given) in verdicts.iter_mut().zip(&self.given) {
            let found = first_of_each(std::mem::take(&mut verdict.warnings));
            verdict
                .warnings
                .extend(given.check_result.warnings.iter().cloned().chain(found).filter(|_| verdict.problem.is_none()));
        }
        let is_respelled = !reader.format.is_own_syntax(&self.base_text) && reader.format.is_own_syntax(value);
        let base = is_respelled.then(|| reader.format.split(&self.base_text).unwrap_or_default().warnings);
        let ends = [("the base", base.unwrap_or_default()), ("init", init), ("footer", footer)].into_iter().flat_map(
            |(field, warnings)| first_of_each(warnings).into_iter().map(|warning| warning.about(warning.reason, field)),
        );
        let entries: Vec<_> = placed.iter().map(|(entry, _)| *entry).collect();
        let lost = self.base_lost_at().map(|_| Diagnostic::new(Reason::BaseLost, BASE_LOST));
        lost.into_iter()
            .chain(ends)
            .chain(idle::settings(key.settings, &reader.format, &entries, !key.stored.is_withheld))
            .collect()
    }

    pub fn overridden(&self, decisions: &[Decision], winners: &Winners<'_>) -> Warnings {
        let warn = |index, entry: &Entry| {
            let ((_, Contributor::Source(by)), Body::Leaf { path, .. }) = (winners.over(entry)?, &entry.body) else {
                return None;
            };
            let place = if self.key.stored.is_withheld { "this".into() } else { shorten(&path.describe(), 100) };
            let by = &self.given[by].fragment.member.id.name;
            let detail = format_args!("{by} overrides {place} with a higher order; this returns when that goes");
            Some((Contributor::Source(index), Diagnostic::new(Reason::Overridden, detail).at(entry.line)))
        };
        let entries = decisions.iter().enumerate().flat_map(|(index, it)| it.entries.iter().map(move |it| (index, it)));
        entries.filter_map(|(index, entry)| warn(index, entry)).collect()
    }
}

/// What `init` and `footer` give in vain.
fn of_ends(fixed: &FixedEntries<'_>) -> Warnings {
    let detail = "the target had this already, so it stays another writer's, and removing it here will not remove \
                  it until `kubectl cmmc adopt --init` has handed it over";
    let shadowed = fixed.shadowed.iter().filter(|(entry, _)| !entry.is_vacancy());
    let mut warnings: Warnings = shadowed
        .map(|(entry, contributor)| (*contributor, Diagnostic::new(Reason::Foreign, detail).at(entry.line)))
        .collect();

    let (init, base) =
        (fixed.of(Contributor::Init).filter(|entry| entry.can_repeat() && !entry.is_blank()), fixed.base);
    let (init, base): (Vec<_>, _) = (init.collect(), Tally::of(base));
    if let Some(first) = init.first().filter(|_| init.iter().all(|entry| base.get(entry.digest) > 0)) {
        let detail = "the base has all of this too, in another place, so it is in the target twice";
        warnings.push((Contributor::Init, Diagnostic::new(Reason::Repeated, detail).at(first.line)));
    }
    warnings
}

/// The lines of fragments that are only written where `init` or `footer` has them.
fn of_lines(fixed: &FixedEntries<'_>, given: &[Given<'_>]) -> Warnings {
    let mut warnings = Warnings::new();
    for end in [Contributor::Init, Contributor::Footer] {
        let lines = Tally::of(fixed.of(end));
        let detail = format!("{} has this line too, and it is written only there", end.describe());
        for (index, given) in given.iter().enumerate() {
            let repeats = given.contribution.ours.iter().filter(|entry| lines.get(entry.digest) > 0);
            let warn =
                |entry: &Entry| (Contributor::Source(index), Diagnostic::new(Reason::Repeated, &detail).at(entry.line));
            warnings.extend(repeats.map(warn));
        }
    }
    warnings
}

/// The parts that run into a neighbour's line.
fn joined(placed: &[(&Entry, Contributor)], value: &str) -> Warnings {
    if !value.trim_end().contains('\n') {
        return Warnings::new();
    }
    let detail = "this has no last newline and is joined into one line with the part beside it; end it with one, or \
                  set the key's separator";
    let pairs = placed.windows(2).filter(|pair| concat::share_a_line(pair[0].0.text(), pair[1].0.text()));
    let mut joined: Vec<_> =
        pairs.flatten().map(|(_, contributor)| *contributor).filter(|contributor| !contributor.is_base()).collect();
    joined.dedup();
    joined.into_iter().map(|contributor| (contributor, Diagnostic::new(Reason::Joined, detail))).collect()
}

/// The parts that the base has too.
fn doubled(placed: &[(&Entry, Contributor)], separator: Option<&str>) -> Warnings {
    let base: String =
        placed.iter().filter(|(_, contributor)| contributor.is_base()).map(|(entry, _)| entry.text()).collect();
    if base.is_empty() {
        return Warnings::new();
    }
    let pieces: HashSet<_> = separator.into_iter().flat_map(|it| base.split(it).filter(|_| !it.is_empty())).collect();
    let base = base.replace("\r\n", "\n");
    let (lines, framed) = (base.lines().collect::<HashSet<_>>(), format!("\n{base}\n"));
    let is_in_base = |part: &str| match part.trim_matches('\n') {
        text if matches!(text.trim(), "" | "[]" | "{}") => false,
        text if lines.len() == 1 && !part.contains('\n') => {
            let gap = separator.unwrap_or_default();
            format!("{gap}{base}{gap}").contains(&format!("{gap}{text}{gap}"))
        }
        text => text.lines().all(|line| lines.contains(line)) && framed.contains(&format!("\n{text}\n")),
    };
    let detail = "the target had this text already, so it is now there twice, and removing it here leaves the other \
                  copy; the target's owner hands that over with `kubectl cmmc adopt`";
    let is_doubled = |part: &str| pieces.contains(part) || is_in_base(&part.replace("\r\n", "\n"));
    let doubled = placed
        .iter()
        .filter(|(entry, contributor)| !contributor.is_base() && !entry.says_nothing() && is_doubled(entry.text()));
    doubled.map(|(_, contributor)| (*contributor, Diagnostic::new(Reason::Repeated, detail))).collect()
}

/// The entries of the base that sources give too, or once gave, and a warning for each that its source has removed.
#[derive(Default)]
pub struct Leftovers {
    pub shadowed: Vec<OwnerEntries>,
    pub warnings: Warnings,
}

impl Leftovers {
    pub fn find(inputs: &Inputs<'_>) -> Self {
        let (format, ownership, may_quote) = (&inputs.reader.format, &inputs.ownership, !inputs.key.stored.is_withheld);
        // Digests here are as the ledger has them.
        let salt = inputs.key.stored.salt;
        let base = ownership.base.iter().filter(|entry| format.is_splittable() && !entry.says_nothing());
        let base: HashMap<Digest, &Entry> = base.map(|entry| (salt.on(entry.digest), entry)).collect();
        let mut recorded: HashMap<_, Vec<Digest>> = HashMap::default();
        for owned in ownership.record.iter().flat_map(|record| record.shadowed.iter().chain(&record.owners)) {
            for fingerprint in owned.fingerprints.iter().filter(|fingerprint| base.contains_key(&fingerprint.digest)) {
                recorded.entry(owned.owner).or_default().push(fingerprint.digest);
            }
        }

        let (mut leftovers, mut room) = (Self::default(), MAX_SHADOWED);
        for (index, Given { fragment, check_result, entries, contribution }) in inputs.given.iter().enumerate() {
            let mut digests = recorded.remove(&fragment.owner).unwrap_or_default();
            let known = contribution.shadowed.iter().chain(ownership.of(fragment.owner));
            digests.extend(known.map(|entry| salt.on(entry.digest)).filter(|digest| base.contains_key(digest)));
            digests.sort_unstable();
            digests.dedup();
            if digests.is_empty() {
                continue;
            }
            let (given, own) = (Tally::of(entries.iter()), Tally::of(contribution.ours.iter()));
            digests.retain(|digest| own.get(base[digest].digest) == 0);
            digests.truncate(room);
            room -= digests.len();
            let is_own = check_result.problem.is_none() && fragment.pin.is_none();
            for digest in digests.iter().filter(|digest| is_own && given.get(base[*digest].digest) == 0) {
                leftovers.warnings.push((Contributor::Source(index), left_behind(format, base[digest], may_quote)));
            }
            let fingerprints: Vec<_> = digests.into_iter().map(Fingerprint::bare).collect();
            leftovers
                .shadowed
                .extend((!fingerprints.is_empty()).then_some(OwnerEntries { owner: fragment.owner, fingerprints }));
        }
        leftovers
    }
}

fn left_behind(format: &Format, entry: &Entry, may_quote: bool) -> Diagnostic {
    // As JSON, since the quotes of a tree's keys follow whoever gave them first.
    let text = match &entry.body {
        Body::Line(line) => Some(line.trim().to_owned()),
        Body::Leaf { .. } => format.subject(&[entry]).map(|root| root.to_json().to_string()),
        _ => None,
    };
    let quote = text.filter(|_| may_quote).map(|text| format!(" ({})", shorten(&text, 100))).unwrap_or_default();
    let detail = format_args!(
        "an entry that this fragment no longer has is still in the target{quote}, because another writer gave it \
         too; only the target's owner can remove it"
    );
    Diagnostic::new(Reason::Foreign, detail)
}
