//! The comments that one text has and another lacks.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Entry, Format, Tally, has_exactly};
use crate::api::Value;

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

/// `value` with the comments that it lacks of `text`, each above the entry that it is at or before. None if there is no
/// such comment, or if it would change the meaning.
pub fn with_comments_of(format: &Format, text: &str, value: &Value) -> Option<Value> {
    let comments = missing(format, text, value.text()?);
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
