//! Makes a text of keys on lines have other keys, by changing only the lines of what differs.

use std::{borrow::Cow, ops::Range};

use foldhash::HashMap;

use super::{
    flat::{Dialect, Keys, Run, Sections},
    spelled::spelling,
};
use crate::{
    document::{Likeness, Node, places},
    lines::indentation,
};

/// `runs` are those of `lines`, which all end. A new key or section goes beside its neighbour in `wanted`.
pub fn edit<D: Dialect>(lines: &[&str], runs: &[Run], wanted: &Sections<'_>, newline: &str) -> String {
    let mut editor = Editor {
        lines,
        runs,
        newline,
        has_sections: D::HAS_SECTIONS,
        written: lines.iter().copied().map(Cow::from).collect(),
        before: vec![String::new(); lines.len() + 1],
    };
    let is_same = |have: &Node, wanted: &Node| {
        spelling(have) == spelling(wanted)
            || (!D::MINDS_SPELLING && have.digest(Likeness::Spelling) == wanted.digest(Likeness::Spelling))
    };
    // The indices of each section's runs.
    let mut have = HashMap::<_, Vec<usize>>::default();
    for (index, run) in runs.iter().enumerate() {
        let name = run.section.as_ref().map(|(name, _)| &**name);
        have.entry(name).or_default().push(index);
        editor.change(index, wanted.get(&name), is_same);
    }
    for (name, keys) in wanted {
        if let Some(own) = have.get(name) {
            editor.add_keys(own, keys);
        }
    }
    editor.add_sections(&have, wanted);

    let Editor { written, before, .. } = editor;
    let mut out = String::new();
    for (before, line) in before.iter().zip(written.iter().map(|line| &**line).chain([""])) {
        // A section has a blank line above it, unless it is the first thing.
        let before = if out.is_empty() { before.trim_start_matches('\n') } else { before };
        out.extend([&before.replace('\n', newline), line]);
    }
    out
}

struct Editor<'t> {
    lines: &'t [&'t str],
    runs: &'t [Run],
    newline: &'t str,
    has_sections: bool,
    /// What is written in the place of each line.
    written: Vec<Cow<'t, str>>,
    /// The new lines before each, which end in LF.
    before: Vec<String>,
}

impl<'t> Editor<'t> {
    fn is_blank(&self, at: usize) -> bool {
        self.lines.get(at).is_some_and(|line| line.trim().is_empty())
    }

    fn indent(&self, at: usize) -> &'t str {
        indentation(self.lines[at])
    }

    fn header(&self, run: usize) -> Option<usize> {
        Some(self.runs.get(run)?.section.as_ref()?.1)
    }

    /// Below the last key of a run, or else below its header.
    fn end_of_keys(&self, run: usize) -> usize {
        self.runs[run].keys.last().map(|(_, own)| own.end).or(self.header(run).map(|at| at + 1)).unwrap_or(0)
    }

    /// Where a run ends: the comments right above the next header, and a blank line above those, are the next run's.
    fn end(&self, run: usize) -> usize {
        let Some(next) = self.header(run + 1) else { return self.lines.len() };
        let gap = self.end_of_keys(run)..next;
        gap.clone().rfind(|at| self.is_blank(*at)).unwrap_or(gap.start)
    }

    /// Removes or rewrites what a run has, and should not. `wanted` is None if its section goes.
    fn change(&mut self, run: usize, wanted: Option<&Keys<'_>>, is_same: impl Fn(&Node, &Node) -> bool) {
        for (member, own) in &self.runs[run].keys {
            let value = wanted.and_then(|keys| keys.get(&*member.key.text));
            if value.is_some_and(|value| is_same(&member.value, value)) {
                continue;
            }
            self.written[own.clone()].fill("".into());
            if let Some(value) = value {
                let new = [self.indent(own.start), spelling(value), "\n"].concat();
                self.written[own.start] = new.replace('\n', self.newline).into();
            }
        }
        if let (Some(at), None) = (self.header(run), wanted) {
            let has_blank = at > self.end_of_keys(run - 1) && self.is_blank(at - 1);
            self.written[at - usize::from(has_blank)..=at].fill("".into());
        }
    }

    /// `own` has the indices of the section's runs.
    fn add_keys(&mut self, own: &[usize], wanted: &Keys<'_>) {
        let have = own.iter().flat_map(|run| &self.runs[*run].keys);
        let have: HashMap<_, _> = have.map(|(member, lines)| (&*member.key.text, lines)).collect();
        let extents: Vec<_> = wanted.keys().map(|key| have.get(key).map(|lines| Range::clone(lines))).collect();
        let last = own[own.len() - 1];
        let otherwise = if last == 0 && have.is_empty() { self.end(0) } else { self.end_of_keys(last) };
        for ((value, extent), place) in wanted.values().zip(&extents).zip(places(&extents, otherwise)) {
            if extent.is_none() {
                let (at, indent) = self.settle(place);
                let at = self.fence(at);
                self.before[at].extend([indent, spelling(value), "\n"]);
            }
        }
    }

    /// The line and the indentation of a new key. To some programs, a line that is indented further than a key goes on
    /// with that key's value.
    fn settle(&self, at: usize) -> (usize, &'t str) {
        let run = self.runs.partition_point(|run| run.section.as_ref().is_none_or(|(_, header)| *header < at)) - 1;
        let keys = &self.runs[run].keys;
        let (above, below) = keys.split_at(keys.partition_point(|(_, own)| own.start < at));
        let [first, previous, next] =
            [above.first(), above.last(), below.first()].map(|key| key.map(|(_, own)| self.indent(own.start)));
        match (previous, next) {
            (Some(previous), Some(next)) if self.has_sections && next.len() > previous.len() => {
                self.settle(self.end_of_keys(run))
            }
            (_, Some(next)) => (at, next),
            _ => {
                let least = first.into_iter().chain(previous).min_by_key(|indent| indent.len());
                (at, least.or(self.header(run + 1).map(|next| self.indent(next))).unwrap_or_default())
            }
        }
    }

    /// A line that ends in a backslash would go on into a new one, so there must be a blank line between them.
    fn fence(&mut self, at: usize) -> usize {
        let above = at.checked_sub(1).map_or("", |above| &self.written[above]);
        let above = above.strip_suffix('\n').unwrap_or(above).trim_end_matches('\r');
        let is_continued = (above.len() - above.trim_end_matches('\\').len()) % 2 == 1;
        if is_continued && !self.has_sections && self.is_blank(at) {
            return at + 1;
        }
        if is_continued && self.before[at].is_empty() {
            self.before[at].push('\n');
        }
        at
    }

    /// Each has a blank line above it, which goes with it.
    fn add_sections(&mut self, have: &HashMap<Option<&str>, Vec<usize>>, wanted: &Sections<'_>) {
        let named: Vec<_> = wanted.iter().filter_map(|(name, keys)| Some(((*name)?, keys))).collect();
        let extent = |own: &Vec<usize>| self.end(own[0] - 1)..self.end(own[own.len() - 1]);
        let extents: Vec<_> = named.iter().map(|(name, _)| have.get(&Some(*name)).map(extent)).collect();
        for (((name, keys), extent), at) in named.iter().zip(&extents).zip(places(&extents, self.lines.len())) {
            if extent.is_none() {
                let next = self.runs.partition_point(|run| run.section.as_ref().is_none_or(|(_, header)| *header < at));
                let indent = self.header(next).map_or("", |next| self.indent(next));
                self.before[at].extend(["\n", indent, "[", *name, "]\n"]);
                self.before[at].extend(keys.values().flat_map(|value| [indent, spelling(value), "\n"]));
            }
        }
    }
}
