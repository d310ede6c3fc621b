//! The comments that one text has and another lacks.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Format, says};
use crate::{
    api::Value,
    format::{Entry, Tally},
};

impl Format {
    fn comments_missing<'t>(&self, from: &'t str, other: &str) -> Vec<(u32, &'t str)> {
        let mut missing = self.comments(from);
        let mut present = HashMap::<_, usize>::default();
        for (_, comment) in if missing.is_empty() { Vec::new() } else { self.comments(other) } {
            *present.entry(comment).or_default() += 1;
        }
        missing.retain(|(_, it)| present.get_mut(it).filter(|count| **count > 0).map(|count| *count -= 1).is_none());
        missing
    }

    /// Whether `value` has a comment that `other` lacks.
    pub fn has_comment_beyond(&self, value: &Value, other: &Value) -> bool {
        !self.comments_missing(value.text().unwrap_or_default(), other.text().unwrap_or_default()).is_empty()
    }

    /// The line of a comment that `next` lacks, although no entry that it is in has gone.
    pub fn lost_comment(&self, live: &Value, next: &Value) -> Option<u32> {
        let (text, mut missing) = (live.text()?, HashMap::<_, Vec<u32>>::default());
        self.comments_missing(text, next.text()?)
            .iter()
            .for_each(|(line, it)| missing.entry(*it).or_default().push(*line));
        if missing.is_empty() {
            return None;
        }
        let (lines, staying) = (text.lines().collect::<Vec<_>>(), Tally::of(&self.split(next).ok()?.entries));
        let (mut seen, mut goes) = (Tally::default(), vec![false; lines.len() + 1]);
        for entry in self.split(live).ok()?.present().iter().filter(|it| seen.add(it.digest) >= staying.get(it.digest))
        {
            goes.iter_mut().skip(entry.line as usize).take(self.height(entry, &lines)).for_each(|line| *line = true);
        }
        // Equal comments cannot be told apart, so each that goes with an entry excuses one.
        for (_, comment) in self.comments(text).into_iter().filter(|(line, _)| goes.get(*line as usize) == Some(&true))
        {
            missing.get_mut(comment).and_then(Vec::pop);
        }
        missing.into_values().flatten().min()
    }

    /// `value` with the comments that it lacks of `text`, each above the entry that it is at or before. None if there
    /// is no such comment, or it would change the meaning.
    pub fn with_comments_of(&self, text: &str, value: &Value) -> Option<Value> {
        let missing = Some(self.comments_missing(text, value.text()?)).filter(|missing| !missing.is_empty())?;
        let (own, written) = (self.split(&text.into()).ok()?.present(), self.split(value).ok()?.present());
        let (own_lines, lines) =
            (text.lines().collect::<Vec<_>>(), value.text()?.split_inclusive('\n').collect::<Vec<_>>());
        let starts: HashMap<_, _> = written.iter().map(|entry| (entry.digest, entry.line as usize)).collect();
        let mut above = BTreeMap::<_, Vec<_>>::new();
        for (line, comment) in missing {
            let reaches = |entry: &&Entry| entry.line as usize + self.height(entry, &own_lines) > line as usize;
            let start = own.iter().find(reaches).and_then(|entry| starts.get(&entry.digest));
            above.entry(start.map_or(lines.len(), |start| start - 1)).or_default().push(comment);
        }
        let mut out = String::new();
        for (index, line) in lines.iter().chain([&""]).enumerate() {
            let indent = &line[..line.len() - line.trim_start_matches(' ').len()];
            out.extend(above.get(&index).into_iter().flatten().flat_map(|comment| [indent, comment, "\n"]));
            out.push_str(line);
        }
        let (out, wanted) = (Value::from(&*out), written.iter());
        says(&self.split(&out).ok()?.entries, wanted).then_some(out)
    }
}
