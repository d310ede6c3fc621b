//! Turns the keys of a text into a tree for merging, and a merged tree back into sections and lines.
//!
//! All lines of a key that comes twice are one entry, whose value is a list.

use std::{collections::BTreeMap, sync::Arc};

use super::text::{Author, Key, Text};
use crate::{
    api::{Diagnostic, count, shorten},
    format::{
        document::{Member, Node, Scalar, Shape, Style},
        order::OrderedMap,
        spelled::{spelling, syntax},
    },
};

/// This tag makes the list of a repeated key's values one entry. No text can have it.
const REPEATED: &str = "repeated";

/// In a tree, this is added to the name of a base's top-level key if a section has the same name.
pub const CLASH_SUFFIX: char = '=';

/// The keys of each section. The first is the top level, whose name is `None`.
pub struct Sections<'n>(pub OrderedMap<Option<&'n str>, Section<'n>>);

#[derive(Default)]
pub struct Section<'n> {
    /// The name as its header spells it.
    pub name: &'n str,
    pub keys: OrderedMap<&'n str, &'n Node>,
}

/// One occurrence of a key.
pub struct Occurrence<'n> {
    pub name: &'n str,
    /// How many times the key occurs above.
    pub copy: usize,
    pub value: &'n Node,
}

/// The spelling of each occurrence of a key.
pub fn spellings(value: &Node) -> impl Iterator<Item = &str> {
    value.items_or_self().iter().map(spelling)
}

/// All blocks of one section.
struct Gathered {
    name: Option<Scalar>,
    line: u32,
    keys: OrderedMap<Arc<str>, Vec<Node>>,
}

/// The tree of a text: a map of its top-level keys and its sections.
pub fn root_of(text: Text, author: Author, allows_repeats: bool) -> Result<Node, Diagnostic> {
    let refuses_repeats = !allows_repeats && author != Author::Live;
    let mut sections = OrderedMap::default();
    for block in text.blocks {
        let line = count(block.header.unwrap_or(0) + 1);
        let section = sections.entry(block.section.as_ref().map(|name| name.text.clone()));
        let keys = &mut section.or_insert(Gathered { name: block.section, line, keys: OrderedMap::default() }).keys;
        for Key { name, value, .. } in block.keys {
            let values = keys.entry(name.clone()).or_insert_with(|| Vec::with_capacity(1));
            if refuses_repeats && let Some(first) = values.first() {
                let detail = format_args!("{:?} is given twice; line {} has it too", shorten(&name, 80), first.line);
                return Err(syntax(value.line, detail));
            }
            values.push(value);
        }
    }

    let mut root = OrderedMap::default();
    for Gathered { name, line, keys } in sections.into_values() {
        let members = keys.into_iter().map(|(name, values)| member(name, values));
        let Some(key) = name else {
            root.extend(members.map(|member| (member.key.text.clone(), member)));
            continue;
        };
        let value = Node::new(line, Shape::Map(members.collect()));
        if let Some(mut top_key) = root.insert(key.text.clone(), Member { key, line, value }) {
            if author != Author::Live {
                return Err(syntax(line, "this section has the name of a key above the first section"));
            }
            top_key.key.text = format!("{}{CLASH_SUFFIX}", top_key.key.text).into();
            root.insert(top_key.key.text.clone(), top_key);
        }
    }
    Ok(Node::new(1, Shape::Map(root.into_values().collect())))
}

fn member(name: Arc<str>, mut values: Vec<Node>) -> Member {
    let line = values[0].line;
    let value = match values.len() {
        1 => values.swap_remove(0),
        _ => Node { tag: Some(REPEATED.into()), ..Node::new(line, Shape::List(values.into())) },
    };
    Member { key: Scalar { text: name, style: Style::Double, spelling: None }, line, value }
}

impl<'n> Sections<'n> {
    pub fn of(root: Option<&'n Node>) -> Self {
        let mut sections = OrderedMap::from_iter([(None, Section::default())]);
        for Member { key, value, .. } in root.map(Node::members).unwrap_or_default() {
            if let Shape::Map(members) = &value.shape {
                let keys = members.iter().map(|member| (&*member.key.text, &member.value)).collect();
                sections.insert(Some(&*key.text), Section { name: key.as_written(), keys });
            } else {
                sections[0].keys.insert(&key.text, value);
            }
        }
        Self(sections)
    }

    /// Writes a new text, with a blank line between the sections.
    pub fn write(&self) -> String {
        let mut out = String::new();
        for (name, section) in &self.0 {
            if name.is_some() {
                out.extend([if out.is_empty() { "[" } else { "\n[" }, section.name, "]\n"]);
            }
            out.extend(section.lines().iter().flat_map(|line| [spelling(line.value), "\n"]));
        }
        out
    }

    /// Whether both have the same keys in the same order, and their values are `alike`.
    pub fn matches(&self, other: &Self, alike: impl Fn(&Node, &Node) -> bool) -> bool {
        let has_same_keys = |(own, other): (&Section<'_>, &Section<'_>)| {
            own.keys.keys().eq(other.keys.keys())
                && own.keys.values().zip(other.keys.values()).all(|(a, b)| alike(a, b))
        };
        self.0.keys().eq(other.0.keys()) && self.0.values().zip(other.0.values()).all(has_same_keys)
    }
}

impl<'n> Section<'n> {
    /// The lines to write. The repeats of a key stand between the same keys as in the text that they came from.
    pub fn lines(&self) -> Vec<Occurrence<'n>> {
        let mut lines = Vec::with_capacity(self.keys.len());
        // The repeats that are still to be written, by their line in their own text.
        let mut repeats = BTreeMap::new();
        let mut last_line = 0;
        for (name, value) in &self.keys {
            // Where the line numbers fall, another text has begun, and all repeats of the last one are due.
            let not_due = if value.line > last_line { repeats.split_off(&(value.line, 0)) } else { BTreeMap::new() };
            lines.extend(repeats.into_values());
            repeats = not_due;
            let mut own =
                value.items_or_self().iter().enumerate().map(|(copy, value)| Occurrence { name, copy, value });
            lines.extend(own.next());
            repeats.extend(own.map(|line| ((line.value.line, lines.len()), line)));
            last_line = value.line;
        }
        lines.extend(repeats.into_values());
        lines
    }
}
