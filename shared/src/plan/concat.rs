//! The rules in which `Concat` differs from the other strategies.
//!
//! Its entries are whole texts, called parts, and a joined value cannot be cut into them again. So equal parts are not
//! merged into one, and the ledger finds each by its length and its position. Each function here takes the key's
//! format, and gives the ordinary answer, or none, for any other.

use foldhash::HashSet;

use super::admit::Contributor;
use crate::{
    api::{Diagnostic, Reason, Value},
    format::{Entry, Format, concat::share_a_line},
    ledger::{self, Owner, OwnerEntries, Record, Salt},
};

/// Whether `init` is written. Under `Concat`, the value that a key already had takes its place.
pub fn uses_init(format: &Format, is_key_created: bool) -> bool {
    format.is_splittable() || is_key_created
}

/// Those of `entries` that stand for an equal entry of another owner. Under `Concat`, none does.
pub fn shareable<'e>(format: &Format, entries: &'e [Entry]) -> &'e [Entry] {
    if format.is_splittable() { entries } else { &[] }
}

/// The text of parts. None for other entries, which have many texts that a person may have written.
pub fn text_of(format: &Format, parts: &[Entry]) -> Option<Value> {
    (!format.is_splittable()).then(|| format.join(parts, None))
}

/// What the ledger lists for a value. A part is found again behind the one before it, so they go in the value's order.
pub fn listed_parts<'e>(
    format: &Format,
    parts: impl Iterator<Item = (Owner, &'e Entry)>,
    salt: Salt,
) -> Option<Vec<OwnerEntries>> {
    (!format.is_splittable()).then(|| parts.filter_map(|(owner, part)| OwnerEntries::of(owner, [part], salt)).collect())
}

/// A saved base in the pieces that the record lists, if adopted parts stand between those.
pub fn pieces_of_base(format: &Format, record: &Record, salt: Salt, saved: &Value) -> Option<Vec<Entry>> {
    if format.is_splittable() || record.format != *format {
        return None;
    }
    let of_base = Some(record.of_base()).filter(|of_base| of_base.owners.len() > 1)?;
    let pieces = ledger::recover_from(&of_base, salt, saved).ok()?.foreign;
    (format.join(&pieces, None) == *saved).then_some(pieces)
}

/// A warning for each part that runs into a neighbour's line.
pub fn joined_parts(
    format: &Format,
    placed: &[(&Entry, Contributor)],
    value: &Value,
) -> Vec<(Contributor, Diagnostic)> {
    let has_lines = || value.text().is_some_and(|text| text.trim_end().contains('\n'));
    if format.is_splittable() || format.separator().is_some() || !has_lines() {
        return Vec::new();
    }
    let detail = "this has no last newline and is joined into one line with the part beside it; end it with one, or \
                  set the key's separator";
    let pairs = placed.windows(2).filter(|pair| share_a_line(pair[0].0.text(), pair[1].0.text()));
    let mut joined: Vec<_> =
        pairs.flatten().map(|(_, contributor)| *contributor).filter(|contributor| !contributor.is_base()).collect();
    joined.dedup();
    joined.into_iter().map(|contributor| (contributor, Diagnostic::new(Reason::Joined, detail))).collect()
}

/// A warning for each part that the base has too.
pub fn doubled_parts(format: &Format, placed: &[(&Entry, Contributor)]) -> Vec<(Contributor, Diagnostic)> {
    if format.is_splittable() {
        return Vec::new();
    }
    let base: String =
        placed.iter().filter(|(_, contributor)| contributor.is_base()).map(|(entry, _)| entry.text()).collect();
    if base.is_empty() {
        return Vec::new();
    }
    let gap = format.separator().unwrap_or_default();
    let pieces: HashSet<_> = if gap.is_empty() { HashSet::default() } else { base.split(gap).collect() };
    let base = base.replace("\r\n", "\n");
    let lines: HashSet<_> = base.lines().collect();
    let framed = format!("\n{base}\n");
    let is_in_base = |part: &str| match part.trim_matches('\n') {
        text if matches!(text.trim(), "" | "[]" | "{}") => false,
        text if lines.len() == 1 && !part.contains('\n') => {
            format!("{gap}{base}{gap}").contains(&format!("{gap}{text}{gap}"))
        }
        text => text.lines().all(|line| lines.contains(line)) && framed.contains(&format!("\n{text}\n")),
    };
    let detail = "the target had this text already, so it is now there twice, and removing it here leaves the other \
                  copy; the target's owner can transfer it with `kubectl cmmc adopt`";
    let mut warnings = Vec::new();
    for (part, contributor) in
        placed.iter().filter(|(part, contributor)| !contributor.is_base() && !part.says_nothing())
    {
        if pieces.contains(part.text()) || is_in_base(&part.text().replace("\r\n", "\n")) {
            warnings.push((*contributor, Diagnostic::new(Reason::Repeated, detail)));
        }
    }
    warnings
}
