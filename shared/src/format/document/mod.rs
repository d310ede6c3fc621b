//! A YAML or JSON tree that keeps each scalar's spelling and each node's line.
//!
//! Consumers disagree on what `off` or `010` mean, so a tree never turns them into values. Only [`Node::to_json`] and
//! the JSON writer do, and they read them as Kubernetes does.

mod compare;
mod edit;
mod editor;
mod emit;
mod layout;
mod map;
mod members;
mod parse;
mod respell;
mod scalar;
mod seams;
mod tags;
mod values;

use std::sync::Arc;

pub(crate) use compare::{Likeness, pair_up, places};
pub(crate) use edit::edit;
pub use emit::{to_json_text, to_yaml_text};
pub(crate) use layout::comments;
pub use map::Map;
pub(crate) use parse::{Keys, MAX_DEPTH, MAX_VALUES, first_misleading_tag, too_deep, too_many_values};
pub use parse::{parse, parse_one, parse_saved};
pub use scalar::{Meaning, Scalar, Style};
pub(crate) use seams::join_pieces;
pub(crate) use tags::{has_misleading_tag, has_unfitting_tag};
pub(crate) use values::to_second_json;

use super::Digest;

/// Marks a JSON number that no float holds, which YAML would take for a string. No text can have this tag.
pub(crate) const HUGE_NUMBER: &str = "huge";

#[derive(Clone, Debug)]
pub struct Node {
    /// Where the node starts in its own text, from 1.
    pub line: u32,
    pub tag: Option<Arc<str>>,
    pub shape: Shape,
}

/// Collections are shared, so that an alias costs nothing.
#[derive(Clone, Debug)]
pub enum Shape {
    Scalar(Scalar),
    List(Arc<[Node]>),
    Map(Map),
}

#[derive(Clone, Debug)]
pub struct Member {
    pub key: Scalar,
    pub line: u32,
    pub value: Node,
}

impl Node {
    pub fn new(line: u32, shape: Shape) -> Self {
        Self { line, tag: None, shape }
    }

    pub fn string(line: u32, text: &str) -> Self {
        Self::new(line, Shape::Scalar(Scalar::new(text, Style::Double)))
    }

    /// What a scalar means to Kubernetes' decoder.
    pub fn meaning(&self) -> Option<Meaning> {
        let Shape::Scalar(scalar) = &self.shape else { return None };
        Some(match self.tag.as_deref() {
            None => scalar.meaning(),
            Some("!!int" | "!!float" | "!!bool" | "!!null") => Meaning::of_plain(&scalar.text),
            Some(HUGE_NUMBER) => Meaning::Float(if scalar.text.starts_with('-') { f64::MIN } else { f64::MAX }),
            Some(_) => Meaning::String,
        })
    }

    /// The value that Kubernetes' decoder gives. YAML's `.inf` and `.nan`, which it refuses, stay text.
    pub fn to_json(&self) -> serde_json::Value {
        values::to_json(self, values::StandIn::First)
    }

    pub(crate) fn digest(&self, likeness: Likeness) -> Digest {
        compare::digest(self, likeness)
    }

    /// The digest by spelling, which is the one that entries have.
    pub(crate) fn item_digest(&self) -> Digest {
        self.digest(Likeness::Spelling)
    }

    /// The first node that passes `test`: this, or one within it.
    pub(crate) fn find(&self, test: fn(&Node) -> bool) -> Option<&Node> {
        match &self.shape {
            _ if test(self) => Some(self),
            Shape::Scalar(_) => None,
            Shape::List(items) => items.iter().find_map(|item| item.find(test)),
            Shape::Map(members) => members.iter().find_map(|member| member.value.find(test)),
        }
    }

    pub fn is_null(&self) -> bool {
        self.meaning() == Some(Meaning::Null)
    }

    /// Whether this is `null`, `""`, `[]` or `{}`.
    pub fn is_empty(&self) -> bool {
        match &self.shape {
            Shape::Scalar(scalar) => scalar.text.is_empty() || self.is_null(),
            Shape::List(items) => items.is_empty(),
            Shape::Map(members) => members.is_empty(),
        }
    }

    /// Empty unless it is a map.
    pub(crate) fn members(&self) -> &[Member] {
        if let Shape::Map(members) = &self.shape { members } else { &[] }
    }

    /// The items of a list, or else the node itself.
    pub(crate) fn items_or_self(&self) -> &[Self] {
        if let Shape::List(items) = &self.shape { items } else { std::slice::from_ref(self) }
    }

    /// The member with this key, or the item at this index, and the line that introduces it.
    pub fn child(&self, step: &str) -> Option<(u32, &Node)> {
        match &self.shape {
            Shape::Scalar(_) => None,
            Shape::List(items) => items.get(step.parse::<usize>().ok()?).map(|item| (item.line, item)),
            Shape::Map(members) => members
                .iter()
                .find(|member| *member.key.text == *step)
                .or_else(|| members.iter().find(|member| member.key.as_json_key() == step))
                .map(|member| (member.line, &member.value)),
        }
    }

    /// Follows `steps` as far as they lead.
    pub fn nearest(&self, steps: &[String]) -> (u32, &Node) {
        let mut at = (self.line, self);
        for step in steps {
            let Some(child) = at.1.child(step) else { break };
            at = child;
        }
        at
    }

    /// The same tree, so many lines further down. The sum wraps, so that it can also move up.
    pub(crate) fn moved_by(&self, lines: u32) -> Self {
        let shape = match &self.shape {
            Shape::List(items) if lines != 0 => Shape::List(items.iter().map(|item| item.moved_by(lines)).collect()),
            Shape::Map(members) if lines != 0 => Shape::Map(members.moved_by(lines)),
            shape => shape.clone(),
        };
        Self { line: self.line.wrapping_add(lines), tag: self.tag.clone(), shape }
    }

    /// The line on which the last descendant starts.
    pub fn last_line(&self) -> u32 {
        let last = match &self.shape {
            Shape::Scalar(_) => None,
            Shape::List(items) => items.last(),
            Shape::Map(members) => members.last().map(|member| &member.value),
        };
        last.map_or(self.line, |last| last.last_line().max(self.line))
    }

    /// The bytes of all keys and scalars: no spelling of the node without aliases is shorter.
    pub fn weight(&self) -> usize {
        match &self.shape {
            Shape::Scalar(scalar) => scalar.text.len(),
            Shape::List(items) => items.iter().map(Self::weight).sum(),
            Shape::Map(members) => members.iter().map(|member| member.key.text.len() + member.value.weight()).sum(),
        }
    }

    /// How many nodes it has without aliases, and at least how long its text is when it stands `depth` levels down.
    pub(crate) fn extent(&self, depth: usize) -> (usize, usize) {
        let add = |(nodes, bytes), (more_nodes, more_bytes)| (nodes + more_nodes, bytes + more_bytes);
        let own = match &self.shape {
            Shape::Scalar(scalar) => {
                let breaks = if matches!(scalar.style, Style::Literal | Style::Folded) {
                    scalar.text.lines().count()
                } else {
                    1
                };
                (1, scalar.spelling.as_ref().map_or(scalar.text.len() + breaks * depth, |spelling| spelling.len()))
            }
            Shape::List(items) => {
                items.iter().map(|item| item.extent(depth + 1)).fold((1, depth * usize::from(items.is_empty())), add)
            }
            Shape::Map(members) => {
                let member = |member: &Member| add((0, member.key.text.len()), member.value.extent(depth + 1));
                members.iter().map(member).fold((1, depth * usize::from(members.is_empty())), add)
            }
        };
        add(own, (0, self.tag.as_deref().map_or(0, str::len)))
    }

    /// About how much memory it takes, besides its own place in a list or map.
    pub(crate) fn cost(&self) -> usize {
        /// For the counts of a shared value, and the allocator's own header and rounding.
        const BLOCK: usize = 32;
        let text = |scalar: &Scalar| {
            BLOCK + scalar.text.len() + scalar.spelling.as_ref().map_or(0, |spelling| 2 * BLOCK + spelling.len())
        };
        let member = |member: &Member| size_of::<Member>() + text(&member.key) + member.value.cost();
        match &self.shape {
            Shape::Scalar(scalar) => text(scalar),
            Shape::List(items) => BLOCK + items.iter().map(|item| size_of::<Self>() + item.cost()).sum::<usize>(),
            Shape::Map(members) => 3 * BLOCK + members.iter().map(member).sum::<usize>(),
        }
    }
}

/// The steps of a JSON pointer.
pub fn pointer_steps(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect()
}
