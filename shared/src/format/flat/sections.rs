//! From a text's keys to a tree, and from a tree back to sections and lines.
//!
//! All lines of a key that comes twice are one entry, whose value is a list.

use std::{collections::BTreeMap, sync::Arc};

use indexmap::IndexMap;

use super::text::{Author, Key, Text};
use crate::{
    api::{Diagnostic, count, shorten},
    format::{
        document::{Member, Node, Scalar, Shape, Style},
        spelled::{spelling, syntax},
    },
};

/// Makes one entry of the list of a key's values. No text can have this tag.
const REPEATED: &str = "repeated";

/// The keys of each section. None is the top, which is first.
pub struct Sections<'n>(pub IndexMap<Option<&'n str>, Section<'n>>);

#[derive(Default)]
pub struct Section<'n> {
    /// As its header spells it.
    pub name: &'n str,
    pub keys: IndexMap<&'n str, &'n Node>,
}

/// One time that a key is written.
pub struct Line<'n> {
    pub name: &'n str,
    /// How many times it is written above.
    pub copy: usize,
    pub value: &'n Node,
}

/// The value of each time that a key is written.
pub fn copies(value: &Node) -> &[Node] {
    if let Shape::List(items) = &value.shape { items } else { std::slice::from_ref(value) }
}

pub fn spellings(value: &Node) -> impl Iterator<Item = &str> {
    copies(value).iter().map(spelling)
}

pub fn root_of(text: Text, author: Author, allows_repeats: bool) -> Result<Node, Diagnostic> {
    // With each section, its name and its line.
    let mut sections = IndexMap::<_, (Option<(Scalar, u32)>, IndexMap<Arc<str>, Vec<Node>>)>::new();
    for run in text.runs {
        let (name, line) = (run.section.as_ref().map(|name| name.text.clone()), count(run.header.unwrap_or(0) + 1));
        let (_, keys) = sections.entry(name).or_insert((run.section.map(|name| (name, line)), IndexMap::new()));
        for Key { name, value, .. } in run.keys {
            let values = keys.entry(name.clone()).or_insert_with(|| Vec::with_capacity(1));
            if let (Some(first), false) = (values.first(), allows_repeats || author == Author::Others) {
                let detail = format_args!("{:?} is given twice; line {} has it too", shorten(&name, 80), first.line);
                return Err(syntax(value.line, detail));
            }
            values.push(value);
        }
    }

    let mut root = IndexMap::new();
    for (header, keys) in sections.into_values() {
        let members = keys.into_iter().map(|(name, values)| member(name, values));
        let Some((key, line)) = header else {
            root.extend(members.map(|member| (member.key.text.clone(), member)));
            continue;
        };
        let value = Node::new(line, Shape::Map(members.collect()));
        if let Some(mut namesake) = root.insert(key.text.clone(), Member { key, line, value }) {
            if author != Author::Others {
                return Err(syntax(line, "this section has the name of a key above the first section"));
            }
            namesake.key.text = beside_its_namesake(&namesake.key.text).into();
            root.insert(namesake.key.text.clone(), namesake);
        }
    }
    Ok(Node::new(1, Shape::Map(root.into_values().collect())))
}

/// What a key at the top of a base is called, if a section has its name.
pub fn beside_its_namesake(name: &str) -> String {
    format!("{name}=")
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
        let mut sections = IndexMap::from([(None, Section::default())]);
        for Member { key, value, .. } in root.map(Node::members).unwrap_or_default() {
            if let Shape::Map(members) = &value.shape {
                let name = key.spelling.as_deref().map_or(&*key.text, String::as_str);
                let keys = members.iter().map(|member| (&*member.key.text, &member.value)).collect();
                sections.insert(Some(&*key.text), Section { name, keys });
            } else {
                sections[0].keys.insert(&key.text, value);
            }
        }
        Self(sections)
    }

    /// Each section has a blank line above it.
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
    /// A key's later lines stand between the keys that its own text has them between.
    pub fn lines(&self) -> Vec<Line<'n>> {
        let (mut lines, mut later, mut last_line) = (Vec::new(), BTreeMap::new(), 0);
        for (name, value) in &self.keys {
            // Where the numbers of the lines fall, another text has begun.
            let still_later = if value.line > last_line { later.split_off(&(value.line, 0)) } else { BTreeMap::new() };
            lines.extend(std::mem::replace(&mut later, still_later).into_values());
            let mut own = copies(value).iter().enumerate().map(|(copy, value)| Line { name, copy, value });
            lines.extend(own.next());
            let rank = lines.len();
            later.extend(own.map(|line| ((line.value.line, rank), line)));
            last_line = value.line;
        }
        lines.extend(later.into_values());
        lines
    }
}
