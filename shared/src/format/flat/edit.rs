//! Edits a live INI, env or properties text to have the merged keys, and changes only the lines that differ.
//!
//! No line of the base moves. A merged key or section that is out of order is taken out and added again.

use std::{borrow::Cow, hash::Hash, ops::Range};

use foldhash::{HashMap, HashSet};

use super::{
    Syntax,
    sections::{CLASH_SUFFIX, Occurrence, Section, Sections},
    text::{Author, Block, Key, ends_in_escape},
};
use crate::{
    api::Dialect,
    format::{
        dialect::Form,
        document::{Likeness, Node, places},
        order::{OrderedMap, longest_rising},
        scan::{self, indentation},
        spelled::spelling,
    },
};

/// Every line of `text` must be ended. `base` is the part of `wanted` that other writers put there.
pub fn edit(syntax: Syntax, text: &str, wanted: &Sections<'_>, base: &Sections<'_>, newline: &str) -> Option<String> {
    let lines = scan::lines_with_any_ends(text);
    let mut read = syntax.read(&lines, Author::Live).ok()?;
    let mut clashing: HashSet<_> = wanted.0[0].keys.keys().filter_map(|name| name.strip_suffix(CLASH_SUFFIX)).collect();
    // Under `Properties`, which has no sections, a name can end in that suffix by itself.
    clashing.retain(|name| read.blocks.iter().any(|block| block.name() == Some(name)));
    for key in read.blocks[0].keys.iter_mut().filter(|key| clashing.contains(&*key.name)) {
        key.name = format!("{}{CLASH_SUFFIX}", key.name).into();
    }
    let mut editor = Editor {
        syntax,
        lines: &lines,
        blocks: &read.blocks,
        second_document: read.second_document,
        newline,
        written: lines.iter().copied().map(Cow::from).collect(),
        before: vec![String::new(); lines.len() + 1],
    };
    editor.edit_sections(wanted, base);

    let mut out = String::with_capacity(text.len());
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
    blocks: &'t [Block],
    second_document: Option<usize>,
    newline: &'t str,
    /// What is written in the place of each line.
    written: Vec<Cow<'t, str>>,
    /// The new lines that go before each line, and after the last. They end in LF.
    before: Vec<String>,
}

/// For each key or section that the text has, whether it keeps its place. Those of the base do, and so do as many of
/// the other wanted ones as are in order with the base and with each other.
fn staying<K: Hash + Eq, H, W>(
    have: &OrderedMap<K, H>,
    wanted: &OrderedMap<K, W>,
    base: Option<&OrderedMap<K, W>>,
) -> Vec<bool> {
    let is_base = |name: &K| base.is_some_and(|base| base.contains_key(name));
    let mut stays: Vec<_> = have.keys().map(|name| is_base(name) && wanted.contains_key(name)).collect();
    let base_positions: Vec<_> = (0..have.len()).filter(|position| stays[*position]).collect();
    let mut candidates = Vec::new();
    let mut base_above = 0;
    for (index, position) in wanted.keys().filter_map(|name| have.get_index_of(name)).enumerate() {
        if stays[position] {
            base_above += 1;
        } else if base_positions.partition_point(|base| *base < position) == base_above {
            candidates.push((index, position));
        }
    }
    for (_, position) in longest_rising(&candidates) {
        stays[position] = true;
    }
    stays
}

/// Whether a section has the wanted keys already, once each and in order. At an edit, most sections do.
fn is_unchanged(keys: &[Key], wanted: &Section<'_>) -> bool {
    keys.len() == wanted.keys.len()
        && keys.iter().zip(&wanted.keys).all(|(key, (name, value))| {
            &*key.name == *name && matches!(value.items_or_self(), [only] if spelling(only) == spelling(&key.value))
        })
}

impl<'t> Editor<'t> {
    fn is_blank(&self, at: usize) -> bool {
        self.lines.get(at).is_some_and(|line| line.trim().is_empty())
    }

    fn indent(&self, at: usize) -> &'t str {
        indentation(self.lines[at])
    }

    fn header(&self, block: usize) -> Option<usize> {
        self.blocks.get(block)?.header
    }

    /// The block that a new line before `at` is in.
    fn block_at(&self, at: usize) -> usize {
        self.blocks.partition_point(|block| block.header.is_none_or(|header| header < at)) - 1
    }

    /// The line below the last key of a block, or else below its header.
    fn end_of_keys(&self, block: usize) -> usize {
        self.blocks[block].keys.last().map(|key| key.lines.end).or(self.header(block).map(|at| at + 1)).unwrap_or(0)
    }

    /// Where a block ends. The comments right above the next header, and a blank line above those, are not in it.
    fn end(&self, block: usize) -> usize {
        let Some(next) = self.header(block + 1) else { return self.lines.len() };
        let gap = self.end_of_keys(block)..next;
        gap.clone().rfind(|at| self.is_blank(*at)).unwrap_or(gap.start)
    }

    /// The lines of a key at this indentation, each ended by LF.
    fn key_text(&self, indent: &str, value: &Node) -> String {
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
        // The indices of each section's blocks.
        let mut have = OrderedMap::<_, Vec<usize>>::default();
        for (index, block) in self.blocks.iter().enumerate() {
            have.entry(block.name()).or_default().push(index);
        }
        let stays = staying(&have, &wanted.0, Some(&base.0));
        for ((name, blocks), stays) in have.iter().zip(&stays) {
            if *stays {
                self.edit_keys(blocks, &wanted.0[name], base.0.get(name));
                continue;
            }
            for block in blocks {
                self.remove_block(*block);
            }
        }

        let extent = |name| {
            let (position, _, blocks) = have.get_full(name)?;
            stays[position].then(|| self.end(blocks[0] - 1)..self.end(blocks[blocks.len() - 1]))
        };
        let extents: Vec<_> = wanted.0.keys().skip(1).map(extent).collect();
        for ((section, extent), at) in wanted.0.values().skip(1).zip(&extents).zip(places(&extents, self.lines.len())) {
            if extent.is_none() {
                self.add_section(at, section);
            }
        }
    }

    fn remove_block(&mut self, block: usize) {
        for key in &self.blocks[block].keys {
            self.remove(key.lines.clone());
        }
        if let Some(at) = self.header(block) {
            // The blank line above the header goes too, unless it may be needed to end the value above it.
            let end = self.end_of_keys(block);
            let is_spare = at > self.end_of_keys(block - 1) || end == self.lines.len() || self.is_blank(end);
            let has_blank = at > 0 && is_spare && self.is_blank(at - 1);
            self.remove(at - usize::from(has_blank)..at + 1);
        }
    }

    /// A new section has a blank line above it, which is removed when the section is.
    fn add_section(&mut self, at: usize, section: &Section<'_>) {
        let indent = self.header(self.block_at(at) + 1).map_or("", |next| self.indent(next));
        let keys: String = section.lines().iter().map(|line| self.key_text(indent, line.value)).collect();
        self.before[at].extend(["\n", indent, "[", section.name, "]\n", &keys]);
    }

    /// Edits one section, which is made of `blocks`.
    fn edit_keys(&mut self, blocks: &[usize], wanted: &Section<'_>, base: Option<&Section<'_>>) {
        if matches!(blocks, [only] if is_unchanged(&self.blocks[*only].keys, wanted)) {
            return;
        }
        let mut have = OrderedMap::<&str, Vec<&Key>>::default();
        for key in blocks.iter().flat_map(|block| &self.blocks[*block].keys) {
            have.entry(&key.name).or_insert_with(|| Vec::with_capacity(1)).push(key);
        }
        let stays = staying(&have, &wanted.keys, base.map(|base| &base.keys));
        for ((name, keys), stays) in have.iter_mut().zip(stays) {
            let kept = if stays { self.update(keys, wanted.keys[*name].items_or_self()) } else { 0 };
            for key in keys.drain(kept..) {
                self.remove(key.lines.clone());
            }
        }

        let lines = wanted.lines();
        let extent = |line: &Occurrence<'_>| Some(have.get(line.name)?.get(line.copy)?.lines.clone());
        let last = blocks[blocks.len() - 1];
        let otherwise = if last == 0 && have.is_empty() { self.end(0) } else { self.end_of_keys(last) };
        self.add_keys(&lines, &lines.iter().map(extent).collect::<Vec<_>>(), otherwise);
        for block in blocks {
            self.end_open_value(*block, |key| !have[&*key.name].is_empty());
        }
    }

    fn is_same(&self, have: &Node, wanted: &Node) -> bool {
        spelling(have) == spelling(wanted)
            || (self.syntax.spells_alike(have, wanted)
                && have.digest(Likeness::Spelling) == wanted.digest(Likeness::Spelling))
    }

    /// Updates the occurrences of one key, and returns how many of them stay: all if none differs, or else the first.
    fn update(&mut self, keys: &[&Key], values: &[Node]) -> usize {
        if keys.len() == values.len() && keys.iter().zip(values).all(|(key, value)| self.is_same(&key.value, value)) {
            return keys.len();
        }
        let first = keys[0];
        if !self.is_same(&first.value, &values[0]) {
            self.remove(first.lines.clone());
            let new = self.key_text(self.indent(first.lines.start), &values[0]);
            self.written[first.lines.start] = new.replace('\n', self.newline).into();
        }
        1
    }

    /// Adds each line that is not in the text, and so has no extent. It goes below the lines that come before it, and
    /// above the next key that stays. If no key stays, it goes to `otherwise`.
    fn add_keys(&mut self, lines: &[Occurrence<'_>], extents: &[Option<Range<usize>>], otherwise: usize) {
        let mut limit = usize::MAX;
        let mut limits = vec![limit; lines.len()];
        for index in (0..lines.len()).rev() {
            if lines[index].copy == 0
                && let Some(extent) = &extents[index]
            {
                limit = extent.start;
            }
            limits[index] = limit;
        }
        let mut below = extents.iter().flatten().next().map_or(otherwise, |first| first.start);
        let mut safe_places = HashMap::default();
        for ((line, extent), limit) in lines.iter().zip(extents).zip(limits) {
            if let Some(extent) = extent {
                below = if line.copy == 0 { extent.end } else { below.max(extent.end) };
                continue;
            }
            let place = below.min(limit);
            let (at, indent) = *safe_places.entry(place).or_insert_with(|| self.safe_place(place));
            let new = self.key_text(indent, line.value);
            self.before[at].push_str(&new);
        }
    }

    /// The line near `at` where a new key can go, and its indentation. It is in the first document, and not within
    /// lines that some program reads as one value.
    fn safe_place(&self, mut at: usize) -> (usize, &'t str) {
        let block = self.block_at(at);
        let keys = self.keys_of_first_document(block);
        if self.second_document.is_some() {
            at = at.min(keys.last().map_or(0, |key| key.lines.end));
        }
        let mut next = keys.partition_point(|key| key.lines.start < at);
        while next < keys.len() && keys[next].is_continuation {
            at = keys[next].lines.end;
            next += 1;
        }
        if next > 0 && next < keys.len() && self.is_open(&keys[next - 1]) {
            while self.is_blank(at) {
                at += 1;
            }
        }
        let indent = |key: &Key| self.indent(key.lines.start);
        let first_above = keys[..next].first();
        let last_above = keys[..next].iter().rfind(|key| !key.is_continuation);
        let least_above = first_above.into_iter().chain(last_above).map(indent).min_by_key(|indent| indent.len());
        let of_header = self.header(block + 1).map(|header| self.indent(header));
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

    /// Whether a key ends in a backslash that would make the next key a part of its value.
    fn is_open(&self, key: &Key) -> bool {
        let is_skipped = |line: &&&str| {
            line.trim().is_empty() || (self.syntax != Syntax::Properties && self.syntax.comment(line).is_some())
        };
        self.lines[key.lines.clone()].iter().rfind(|line| !is_skipped(line)).is_some_and(|line| self.is_continued(line))
    }

    /// A blank line must end an open value before another key can follow it. So the first key that is added below such
    /// a value adds a blank line, and the removal of the last one removes it.
    fn end_open_value(&mut self, block: usize, stays: impl Fn(&Key) -> bool) {
        let keys = self.keys_of_first_document(block);
        let Some(last) = keys.iter().rposition(stays).filter(|last| self.is_open(&keys[*last])) else { return };
        let end = keys[last].lines.end;
        let gone = &keys[last + 1..];
        let has_new = self.before[end..=gone.last().map_or(end, |key| key.lines.end)].iter().any(|new| !new.is_empty());
        match gone.first().map(|key| key.lines.start) {
            None if has_new => self.before[end].insert(0, '\n'),
            Some(start) if !has_new && self.is_blank(start - 1) => self.remove(start - 1..start),
            _ => {}
        }
    }

    fn keys_of_first_document(&self, block: usize) -> &'t [Key] {
        let keys = &self.blocks[block].keys;
        &keys[..keys.partition_point(|key| self.second_document.is_none_or(|second| key.lines.start < second))]
    }
}
