//! Makes a text of keys on lines have other keys, by changing only the lines of what differs.
//!
//! No line of the base moves. A merged key or section that is out of order is taken out and added again.

use std::{borrow::Cow, ops::Range};

use foldhash::HashMap;
use indexmap::IndexMap;

use super::{
    Syntax,
    sections::{Line, Section, Sections, beside_its_namesake, copies},
    text::{Author, Key, Run, ends_in_escape},
};
use crate::{
    api::Dialect,
    format::{
        dialect::Form,
        document::{Likeness, Node, places},
        order::longest_rising,
        scan::{self, indentation},
        spelled::spelling,
    },
};

/// Every line of `text` ends. `base` is the part of `wanted` that is another writer's.
pub fn edit(syntax: Syntax, text: &str, wanted: &Sections<'_>, base: &Sections<'_>, newline: &str) -> Option<String> {
    let lines = scan::ended_by_any(text);
    let mut read = syntax.read(&lines, Author::Others).ok()?;
    for key in &mut read.runs[0].keys {
        let other_name = beside_its_namesake(&key.name);
        if wanted.0[0].keys.contains_key(&*other_name) {
            key.name = other_name.into();
        }
    }
    let mut editor = Editor {
        syntax,
        lines: &lines,
        runs: &read.runs,
        second_document: read.second_document,
        newline,
        written: lines.iter().copied().map(Cow::from).collect(),
        before: vec![String::new(); lines.len() + 1],
    };
    editor.edit_sections(wanted, base);

    let mut out = String::new();
    for (before, line) in editor.before.iter().zip(editor.written.iter().map(|line| &**line).chain([""])) {
        // A section has a blank line above it, unless it is the first thing.
        let before = if out.is_empty() { before.trim_start_matches('\n') } else { before };
        out.extend([&before.replace('\n', newline), line]);
    }
    Some(out)
}

struct Editor<'t> {
    syntax: Syntax,
    lines: &'t [&'t str],
    runs: &'t [Run],
    second_document: Option<usize>,
    newline: &'t str,
    /// What is written in the place of each line.
    written: Vec<Cow<'t, str>>,
    /// The new lines before each, which end in LF.
    before: Vec<String>,
}

/// A wanted key or section that the text has.
struct Found {
    /// Its index among those of the text.
    position: usize,
    is_base: bool,
}

/// The positions of those that keep their places: the base's, and the most that are in order with them and each other.
fn staying(found: &[Found]) -> Vec<usize> {
    let mut of_base: Vec<_> = found.iter().filter(|it| it.is_base).map(|it| it.position).collect();
    of_base.sort_unstable();
    let (mut candidates, mut base_above) = (Vec::new(), 0);
    for (index, Found { position, is_base }) in found.iter().enumerate() {
        if *is_base {
            base_above += 1;
        } else if of_base.partition_point(|base| base < position) == base_above {
            candidates.push((index, *position));
        }
    }
    of_base.extend(longest_rising(&candidates).into_iter().map(|(_, position)| position));
    of_base
}

impl<'t> Editor<'t> {
    fn is_blank(&self, at: usize) -> bool {
        self.lines.get(at).is_some_and(|line| line.trim().is_empty())
    }

    fn after_blanks(&self, at: usize) -> usize {
        (at..self.lines.len()).find(|at| !self.is_blank(*at)).unwrap_or(self.lines.len())
    }

    fn indent(&self, at: usize) -> &'t str {
        indentation(self.lines[at])
    }

    fn header(&self, run: usize) -> Option<usize> {
        self.runs.get(run)?.header
    }

    /// The run that a new line before `at` is in.
    fn run_at(&self, at: usize) -> usize {
        self.runs.partition_point(|run| run.header.is_none_or(|header| header < at)) - 1
    }

    /// Below the last key of a run, or else below its header.
    fn end_of_keys(&self, run: usize) -> usize {
        self.runs[run].keys.last().map(|key| key.lines.end).or(self.header(run).map(|at| at + 1)).unwrap_or(0)
    }

    /// Where a run ends: the comments right above the next header, and a blank line above those, are the next run's.
    fn end(&self, run: usize) -> usize {
        let Some(next) = self.header(run + 1) else { return self.lines.len() };
        let gap = self.end_of_keys(run)..next;
        gap.clone().rfind(|at| self.is_blank(*at)).unwrap_or(gap.start)
    }

    /// A key's lines, with their end.
    fn spelled(&self, indent: &str, value: &Node) -> String {
        let mut out = String::new();
        for (index, line) in spelling(value).split('\n').enumerate() {
            let is_indented = index == 0 || (self.syntax.takes(Form::Indented) && !line.is_empty());
            out.extend([if is_indented { indent } else { "" }, line, "\n"]);
        }
        out
    }

    fn remove(&mut self, lines: Range<usize>) {
        self.written[lines].fill("".into());
    }

    fn edit_sections(&mut self, wanted: &Sections<'_>, base: &Sections<'_>) {
        // The indices of each section's runs.
        let mut have = IndexMap::<_, Vec<usize>>::new();
        for (index, run) in self.runs.iter().enumerate() {
            have.entry(run.name()).or_default().push(index);
        }
        let find = |name| Some(Found { position: have.get_index_of(name)?, is_base: base.0.contains_key(name) });
        let mut stays = vec![false; have.len()];
        for position in staying(&wanted.0.keys().filter_map(find).collect::<Vec<_>>()) {
            stays[position] = true;
        }

        let mut extents = HashMap::default();
        for ((name, runs), stays) in have.iter().zip(stays) {
            match wanted.0.get(name) {
                Some(section) if stays => self.edit_keys(runs, section, base.0.get(name)),
                _ => runs.iter().for_each(|run| self.remove_run(*run)),
            }
            if stays && name.is_some() {
                extents.insert(*name, self.end(runs[0] - 1)..self.end(runs[runs.len() - 1]));
            }
        }
        let extents: Vec<_> = wanted.0.keys().skip(1).map(|name| extents.get(name).cloned()).collect();
        for ((section, extent), at) in wanted.0.values().skip(1).zip(&extents).zip(places(&extents, self.lines.len())) {
            if extent.is_none() {
                self.add_section(at, section);
            }
        }
    }

    fn remove_run(&mut self, run: usize) {
        self.runs[run].keys.iter().for_each(|key| self.remove(key.lines.clone()));
        if let Some(at) = self.header(run) {
            // A blank line that ends a dangling key stays, unless the next does that as well.
            let end = self.end_of_keys(run);
            let is_spare = at > self.end_of_keys(run - 1) || end == self.lines.len() || self.is_blank(end);
            let has_blank = at > 0 && is_spare && self.is_blank(at - 1);
            self.remove(at - usize::from(has_blank)..at + 1);
        }
    }

    /// It has a blank line above it, which goes with it.
    fn add_section(&mut self, at: usize, section: &Section<'_>) {
        let indent = self.header(self.run_at(at) + 1).map_or("", |next| self.indent(next));
        let keys: String = section.lines().iter().map(|line| self.spelled(indent, line.value)).collect();
        self.before[at].extend(["\n", indent, "[", section.name, "]\n", &keys]);
    }

    /// `runs` are those of the section.
    fn edit_keys(&mut self, runs: &[usize], wanted: &Section<'_>, base: Option<&Section<'_>>) {
        let mut have = IndexMap::<&str, Vec<&Key>>::new();
        for key in runs.iter().flat_map(|run| &self.runs[*run].keys) {
            have.entry(&key.name).or_insert_with(|| Vec::with_capacity(1)).push(key);
        }
        let is_base = |name: &str| base.is_some_and(|base| base.keys.contains_key(name));
        let find = |name: &&str| Some(Found { position: have.get_index_of(name)?, is_base: is_base(name) });
        let found: Vec<_> = wanted.keys.keys().filter_map(find).collect();

        // For each key, how many of its lines keep their places.
        let mut kept = vec![0; have.len()];
        for position in staying(&found) {
            let keys = &have[position];
            let values = copies(wanted.keys[&*keys[0].name]);
            if keys.len() == values.len() && keys.iter().zip(values).all(|(key, value)| self.is_same(&key.value, value))
            {
                kept[position] = keys.len();
            } else {
                kept[position] = 1;
                self.rewrite(keys[0], &values[0]);
            }
        }
        for (keys, kept) in have.values_mut().zip(kept) {
            keys.drain(kept..).for_each(|key| self.remove(key.lines.clone()));
        }

        let lines = wanted.lines();
        let extent = |line: &Line<'_>| Some(have.get(line.name)?.get(line.copy)?.lines.clone());
        let last = runs[runs.len() - 1];
        let otherwise = if last == 0 && have.is_empty() { self.end(0) } else { self.end_of_keys(last) };
        self.add_keys(&lines, &lines.iter().map(extent).collect::<Vec<_>>(), otherwise);
        for run in runs {
            self.fence(*run, |key| !have[&*key.name].is_empty());
        }
    }

    fn is_same(&self, have: &Node, wanted: &Node) -> bool {
        spelling(have) == spelling(wanted)
            || (self.syntax.spells_alike(have, wanted)
                && have.digest(Likeness::Spelling) == wanted.digest(Likeness::Spelling))
    }

    fn rewrite(&mut self, key: &Key, value: &Node) {
        if !self.is_same(&key.value, value) {
            self.remove(key.lines.clone());
            let new = self.spelled(self.indent(key.lines.start), value);
            self.written[key.lines.start] = new.replace('\n', self.newline).into();
        }
    }

    /// Adds each line that has no extent: below those before it, and above the first line of the next key that stays.
    fn add_keys(&mut self, lines: &[Line<'_>], extents: &[Option<Range<usize>>], otherwise: usize) {
        let (mut limits, mut limit) = (vec![usize::MAX; lines.len()], usize::MAX);
        for index in (0..lines.len()).rev() {
            if let (Some(extent), 0) = (&extents[index], lines[index].copy) {
                limit = extent.start;
            }
            limits[index] = limit;
        }
        let mut below = extents.iter().flatten().next().map_or(otherwise, |first| first.start);
        let mut settled = HashMap::default();
        for ((line, extent), limit) in lines.iter().zip(extents).zip(limits) {
            if let Some(extent) = extent {
                below = if line.copy == 0 { extent.end } else { below.max(extent.end) };
                continue;
            }
            let place = below.min(limit);
            let (at, indent) = *settled.entry(place).or_insert_with(|| self.settle(place));
            let new = self.spelled(indent, line.value);
            self.before[at].push_str(&new);
        }
    }

    /// The line and the indentation of a new key: in the first document, and in nothing that could be one value.
    fn settle(&self, mut at: usize) -> (usize, &'t str) {
        let run = self.run_at(at);
        let keys = self.keys_of_first_document(run);
        if self.second_document.is_some() {
            at = at.min(keys.last().map_or(0, |key| key.lines.end));
        }
        let mut next = keys.partition_point(|key| key.lines.start < at);
        while next < keys.len() && keys[next].is_inside {
            at = keys[next].lines.end;
            next += 1;
        }
        if next > 0 && next < keys.len() && self.dangles(&keys[next - 1]) {
            at = self.after_blanks(at);
        }
        let indent = |key: &Key| self.indent(key.lines.start);
        let above = [keys[..next].first(), keys[..next].iter().rfind(|key| !key.is_inside)];
        let least_above = above.into_iter().flatten().map(indent).min_by_key(|indent| indent.len());
        let of_header = self.header(run + 1).map(|header| self.indent(header));
        (at, keys.get(next).map(indent).or(least_above).or(of_header).unwrap_or_default())
    }

    /// Whether a line ends in a backslash that leads to the next.
    fn is_continued(&self, line: &str) -> bool {
        let line = line.trim_end_matches(['\r', '\n']);
        match self.syntax {
            // Go's reader knows no escaped backslash.
            Syntax::Ini(None | Some(Dialect::Go)) => line.ends_with('\\'),
            Syntax::Ini(_) => self.syntax.takes(Form::Backslash) && ends_in_escape(line),
            Syntax::Env(dialect) => dialect.is_none() && ends_in_escape(line),
            Syntax::Properties => ends_in_escape(line),
        }
    }

    /// Whether a key's last backslash leads to nothing but comments, a blank line or the end.
    fn dangles(&self, key: &Key) -> bool {
        let is_skipped = |line: &&&str| {
            line.trim().is_empty() || (self.syntax != Syntax::Properties && self.syntax.comment(line).is_some())
        };
        self.lines[key.lines.clone()].iter().rfind(|line| !is_skipped(line)).is_some_and(|line| self.is_continued(line))
    }

    /// The first line that is added below a dangling key brings a blank line, and the last takes it away.
    fn fence(&mut self, run: usize, stays: impl Fn(&Key) -> bool) {
        let keys = self.keys_of_first_document(run);
        let Some(last) = keys.iter().rposition(stays).filter(|last| self.dangles(&keys[*last])) else { return };
        let (end, gone) = (keys[last].lines.end, &keys[last + 1..]);
        let has_new = self.before[end..=gone.last().map_or(end, |key| key.lines.end)].iter().any(|new| !new.is_empty());
        match gone.first().map(|key| key.lines.start) {
            None if has_new => self.before[end].insert(0, '\n'),
            Some(start) if !has_new && self.is_blank(start - 1) => self.remove(start - 1..start),
            _ => {}
        }
    }

    fn keys_of_first_document(&self, run: usize) -> &'t [Key] {
        let keys = &self.runs[run].keys;
        &keys[..keys.partition_point(|key| self.second_document.is_none_or(|second| key.lines.start < second))]
    }
}
