//! The comments that one text has and another lacks, and those that belong to an entry.

use std::{collections::BTreeMap, ops::Range};

use foldhash::{HashMap, HashSet};

use super::{Digest, Entry, Format, Path, Tally, has_exactly};
use crate::api::{Value, count};

/// Where a text has its entries, and the comments that have a line to themselves. Lines count from 1.
pub struct CommentLines<'t> {
    format: &'t Format,
    lines: Vec<&'t str>,
    comments: HashSet<u32>,
}

impl<'t> CommentLines<'t> {
    /// `entries` are those of `text`.
    pub fn of(format: &'t Format, text: &'t str, entries: &[Entry]) -> Self {
        let mut found = Self { format, lines: text.split_inclusive('\n').collect(), comments: HashSet::default() };
        for (line, comment) in format.comments(text) {
            if found.lines.get(line as usize - 1).is_some_and(|whole| whole.trim() == comment) {
                found.comments.insert(line);
            }
        }
        // What looks like a comment within an entry may be its text.
        for entry in entries {
            for line in found.span_of(entry) {
                found.comments.remove(&line);
            }
        }
        found
    }

    pub fn span_of(&self, entry: &Entry) -> Range<u32> {
        entry.line..entry.line + count(self.format.height(entry, &self.lines))
    }

    /// The comments directly above a line.
    pub fn above(&self, line: u32) -> impl Iterator<Item = u32> {
        (1..line).rev().take_while(|above| self.comments.contains(above))
    }

    /// The line of a YAML key whose value is below it, and the lines that are indented under it. Else no line.
    fn block_at(&self, line: u32) -> Range<u32> {
        let indent = |text: &str| text.len() - text.trim_start().len();
        let Some((first, below)) = self.lines.get(line as usize - 1..).and_then(<[_]>::split_first) else {
            return 0..0;
        };
        if !first.split(" #").next().unwrap_or_default().trim_end().ends_with(':') {
            return 0..0;
        }
        let within = below.iter().take_while(|text| text.trim().is_empty() || indent(text) > indent(first));
        line..line + 1 + count(within.count())
    }

    /// The text of these lines alone.
    pub fn select(&self, lines: impl IntoIterator<Item = u32>) -> String {
        lines.into_iter().filter_map(|line| self.lines.get((line as usize).checked_sub(1)?).copied()).collect()
    }
}

/// `value` without the comments in and directly above the entries that `next` lacks, and the maps that go with them. An
/// entry that is only changed keeps its comment. None if no comment goes.
pub fn without_those_of_leaving(format: &Format, value: &Value, next: &[&Entry]) -> Option<Value> {
    let text = value.text()?;
    let mut comments = format.comments(text);
    if comments.is_empty() {
        return None;
    }
    let entries = format.split(value).ok()?.present();
    let had = Tally::of(&entries);
    let staying = Tally::of(next.iter().copied());
    let is_new = |entry: &&&Entry| had.get(entry.digest) == 0;
    let changed: HashSet<_> = next.iter().filter(is_new).map(|entry| place_of(entry)).collect();
    let paths = next.iter().filter_map(|entry| entry.path()).flat_map(Path::steps);
    let staying_paths: HashSet<_> = paths.map(|step| step.digest).collect();

    let layout = CommentLines::of(format, text, &entries);
    let mut openings = HashSet::default();
    for entry in entries.iter().filter(|entry| staying.get(entry.digest) == 0 && !changed.contains(&place_of(entry))) {
        let steps = entry.path().into_iter().flat_map(Path::steps);
        openings.extend(steps.filter(|step| !staying_paths.contains(&step.digest)).map(|step| step.line));
        openings.insert(entry.line);
    }
    let lines = openings.into_iter().filter(|line| *line > 0);
    let leaving: HashSet<_> = lines.flat_map(|line| layout.above(line).chain(layout.block_at(line))).collect();
    comments.retain(|(line, _)| leaving.contains(line));
    if comments.is_empty() {
        return None;
    }
    let rest = Value::from(&*without(&layout.lines, &comments.into_iter().collect()));
    format.is_text_of(&rest, &entries).then_some(rest)
}

/// The text of `lines` without these comments, and without the lines that had nothing else.
fn without(lines: &[&str], comments: &HashMap<u32, &str>) -> String {
    let mut text = String::new();
    for (number, line) in (1..).zip(lines) {
        let content = line.trim_end();
        match comments.get(&number).and_then(|comment| content.strip_suffix(comment)).map(str::trim_end) {
            None => text.push_str(line),
            Some("") => {}
            Some(code) => text.extend([code, line[content.len()..].trim_start_matches([' ', '\t'])]),
        }
    }
    text
}

/// What a changed entry has in common with its former self. An item without an identity has only its list.
fn place_of(entry: &Entry) -> Digest {
    if entry.slot == entry.digest { entry.sequence().unwrap_or(entry.slot) } else { entry.slot }
}

/// The comments of `text` that `other` lacks, each with its line.
fn missing<'t>(format: &Format, text: &'t str, other: &str) -> Vec<(u32, &'t str)> {
    let mut comments = format.comments(text);
    if comments.is_empty() {
        return comments;
    }
    let mut present = HashMap::<_, usize>::default();
    for (_, comment) in format.comments(other) {
        *present.entry(comment).or_default() += 1;
    }
    comments.retain(|(_, comment)| match present.get_mut(comment) {
        Some(count) if *count > 0 => {
            *count -= 1;
            false
        }
        _ => true,
    });
    comments
}

/// Whether `value` has a comment that `other` lacks.
pub fn has_comment_beyond(format: &Format, value: &Value, other: &Value) -> bool {
    !missing(format, value.text().unwrap_or_default(), other.text().unwrap_or_default()).is_empty()
}

/// The line of a comment that `next` lacks, although no entry that it is in has gone.
pub fn lost_comment(format: &Format, live: &Value, next: &Value) -> Option<u32> {
    let text = live.text()?;
    let mut lost = HashMap::<_, Vec<u32>>::default();
    for (line, comment) in missing(format, text, next.text()?) {
        lost.entry(comment).or_default().push(line);
    }
    if lost.is_empty() {
        return None;
    }
    let lines: Vec<_> = text.lines().collect();
    let staying = Tally::of(&format.split(next).ok()?.entries);
    let mut seen = Tally::default();
    let mut is_removed = vec![false; lines.len() + 1];
    for entry in format.split(live).ok()?.present() {
        if seen.add(entry.digest) >= staying.get(entry.digest) {
            for line in is_removed.iter_mut().skip(entry.line as usize).take(format.height(&entry, &lines)) {
                *line = true;
            }
        }
    }
    // Equal comments cannot be told apart, so each that goes with an entry accounts for one.
    for (line, comment) in format.comments(text) {
        if is_removed.get(line as usize) == Some(&true)
            && let Some(lines) = lost.get_mut(comment)
        {
            lines.pop();
        }
    }
    lost.into_values().flatten().min()
}

/// `value` with the comments that it lacks of `text` at the wanted lines, each above the entry that it is at or before.
/// None if there is no such comment, or if it would change the meaning.
pub fn with_comments_of(format: &Format, text: &str, is_wanted: impl Fn(u32) -> bool, value: &Value) -> Option<Value> {
    let mut comments = missing(format, text, value.text()?);
    comments.retain(|(line, _)| is_wanted(*line));
    if comments.is_empty() {
        return None;
    }
    let own = format.split(&text.into()).ok()?.present();
    let own_lines: Vec<_> = text.lines().collect();
    let written = format.split(value).ok()?.present();
    let lines: Vec<_> = value.text()?.split_inclusive('\n').collect();
    let starts: HashMap<_, _> = written.iter().map(|entry| (entry.digest, entry.line as usize)).collect();
    let mut above = BTreeMap::<_, Vec<_>>::new();
    for (line, comment) in comments {
        let reaches = |entry: &&Entry| entry.line as usize + format.height(entry, &own_lines) > line as usize;
        let start = own.iter().find(reaches).and_then(|entry| starts.get(&entry.digest));
        above.entry(start.map_or(lines.len(), |start| start - 1)).or_default().push(comment);
    }
    let mut out = String::new();
    for (index, line) in lines.iter().chain([&""]).enumerate() {
        let indent = &line[..line.len() - line.trim_start_matches(' ').len()];
        for comment in above.remove(&index).unwrap_or_default() {
            out.extend([indent, comment, "\n"]);
        }
        out.push_str(line);
    }
    let out = Value::from(&*out);
    has_exactly(&format.split(&out).ok()?.entries, &written).then_some(out)
}
