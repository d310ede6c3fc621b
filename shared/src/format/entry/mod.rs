//! Entries, the units that are merged, and the slots that they claim.

mod footprint;
mod path;
mod slots;
mod tally;

use std::sync::Arc;

pub use footprint::{Footprint, MAX_FRAGMENT_COST, MAX_PLAN_COST};
pub use path::Path;
use path::{PathStep, ROOT};
pub use slots::{Claim, Table};
pub use tally::Tally;

use crate::{
    api::Value,
    format::{
        Digest, Hasher,
        document::{Node, Shape},
    },
};

// What a slot is claimed for, where that is not one entry's content.
const MAP: Digest = Digest(*b"is a map");
const LIST: Digest = Digest(*b"a list..");
const NULL: Digest = Digest(*b"is null.");
const FAMILY: Digest = Digest(*b"a family");
const SCALAR: Digest = Digest(*b"a scalar");

/// The smallest thing that has an owner: a part, a line, a list item or a value in a map.
#[derive(Clone, Debug)]
pub struct Entry {
    /// What it means.
    pub digest: Digest,
    /// How many equal entries its owner has before it. Entries with one digest and one number are the same entry.
    pub copy: u32,
    /// What stays the same when it is changed in place.
    pub slot: Digest,
    /// Where it starts in its own text.
    pub line: u32,
    /// Not in the text itself: a `null`, `[]` or `{}` that may have yielded to what stands at its path.
    pub latent: bool,
    /// Set if it overrides the entries of lower layers in its slot, and conflicts only with those of its own.
    pub layer: Option<i32>,
    /// Set if it cannot stand in one value with an entry of another family.
    pub family: Option<Digest>,
    pub body: Body,
}

#[derive(Clone, Debug)]
pub enum Body {
    Part(Arc<str>),
    Whole(Value),
    Line(Arc<str>),
    Leaf { path: Path, role: Role, node: Node },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An item of the list at the path.
    Item { has_identity: bool },
    /// The scalar, or the atomic subtree, at the path.
    Value,
    /// A `null`, `[]` or `{}` at the path, which yields to content.
    Vacancy,
}

impl Entry {
    pub fn new(digest: Digest, line: u32, body: Body) -> Self {
        Self { digest, copy: 0, slot: digest, line, latent: false, layer: None, family: None, body }
    }

    pub fn path(&self) -> Option<&Path> {
        if let Body::Leaf { path, .. } = &self.body { Some(path) } else { None }
    }

    pub fn claims(&self) -> impl Iterator<Item = Claim> {
        self.precautions().chain(self.own_claims())
    }

    /// Its claims against entries that cmmc could write beside it, and that the program might not take.
    fn precautions(&self) -> impl Iterator<Item = Claim> {
        let names = self.path().into_iter().flat_map(Path::steps).filter_map(|step| step.lookalike);
        names.chain(self.family.map(|value| Claim { slot: FAMILY, value }))
    }

    fn own_claims(&self) -> impl Iterator<Item = Claim> {
        let claim = |slot, value| Some(Claim { slot, value });
        let (own, path) = match &self.body {
            Body::Part(_) | Body::Line(_) => ([None, None], None),
            Body::Whole(_) => ([claim(self.slot, self.digest), None], None),
            Body::Leaf { path, role, node } => {
                let here = path.digest();
                // Null must conflict with a scalar and not with a map or list, so those two meet in a second slot.
                let beside = Digest(here.0.map(|byte| !byte));
                let own = match (role, &node.shape) {
                    (Role::Item { has_identity: true }, _) => [claim(here, LIST), claim(self.slot, self.digest)],
                    (Role::Item { .. }, _) | (Role::Vacancy, Shape::List(_)) => [claim(here, LIST), None],
                    (Role::Value, Shape::Scalar(_)) => [claim(here, self.digest), claim(beside, SCALAR)],
                    (Role::Value, _) => [claim(here, self.digest), None],
                    (Role::Vacancy, Shape::Map(_)) => [claim(here, MAP), None],
                    (Role::Vacancy, Shape::Scalar(_)) => [claim(beside, NULL), None],
                };
                (self.layer.map_or(own, |layer| self.layered(own, layer)), Some(path))
            }
        };
        let maps = path.into_iter().flat_map(Path::ancestors).map(|path| Claim { slot: path.digest(), value: MAP });
        let keys = path.into_iter().flat_map(Path::steps).filter_map(|step| step.readings).flatten();
        maps.chain(keys).chain(own.into_iter().flatten())
    }

    /// The claims of an entry that must only agree with other layers on the shape of what is at its path.
    fn layered(&self, [first, _]: [Option<Claim>; 2], layer: i32) -> [Option<Claim>; 2] {
        let slot = Hasher::new("layer").add(self.slot).add(layer.to_le_bytes()).finish();
        let shape = if self.is_vacancy() { None } else { first };
        let shape = shape.map(|claim| if claim.value == LIST { claim } else { Claim { value: SCALAR, ..claim } });
        [shape, Some(Claim { slot, value: self.digest })]
    }

    /// Says that `occupant` has something else in the slot of `claim`, which is one of this entry's.
    pub fn describe_conflict(&self, claim: Claim, held: Digest, occupant: &str) -> String {
        let Body::Leaf { path, role, .. } = &self.body else {
            return format!("{occupant} already gives the whole value");
        };
        let place = path.ancestors().find(|path| path.digest() == claim.slot).unwrap_or(path).describe();
        let shape = |value| match value {
            MAP => "a map",
            LIST => "a list",
            NULL => "null",
            _ => "a value",
        };
        if claim.slot == FAMILY {
            format!(
                "{occupant} has another kind of block, and Java refuses a bundle of certificates that has anything else"
            )
        } else if self.precautions().any(|precaution| precaution == claim) {
            format!(
                "{occupant} has a name that some programs take for one in {place}; spell it in the same way, or use another"
            )
        } else if path.steps().filter_map(|step| step.readings).flatten().any(|reading| reading == claim) {
            format!(
                "{occupant} has a key that some decoders take for one in {place}, and others do not; put both in quotes"
            )
        } else if self.layer.is_some() && claim.value == self.digest {
            format!("{occupant} has something else at {place} with the same order, and only a higher order overrides")
        } else if matches!(role, Role::Item { .. }) && claim.slot == self.slot {
            format!("{occupant} already has a different item with this identity in the list at {place}")
        } else if shape(held) == shape(claim.value) {
            format!("{occupant} already has a different value at {place}")
        } else {
            format!("{occupant} has {} at {place}, and this is {}", shape(held), shape(claim.value))
        }
    }

    /// The text of a part or a line.
    pub fn text(&self) -> &str {
        match &self.body {
            Body::Part(text) | Body::Line(text) => text,
            Body::Whole(_) | Body::Leaf { .. } => "",
        }
    }

    /// The list that this has a position in, if it has one.
    pub fn sequence(&self) -> Option<Digest> {
        match &self.body {
            Body::Leaf { path, role: Role::Item { .. }, .. } => Some(path.digest()),
            Body::Leaf { .. } => None,
            _ => Some(ROOT),
        }
    }

    /// Whether a second one means something: a line, or an item that no identity tells apart.
    pub fn can_repeat(&self) -> bool {
        matches!(self.body, Body::Line(_) | Body::Leaf { role: Role::Item { has_identity: false }, .. })
    }

    /// Whether its path and `steps` agree for as far as both go.
    pub fn lies_along(&self, steps: &[String]) -> bool {
        let Body::Leaf { path, .. } = &self.body else { return true };
        path.steps().collect::<Vec<_>>().iter().rev().zip(steps).all(|(own, step)| *own.key.text == **step)
    }

    pub fn is_vacancy(&self) -> bool {
        matches!(self.body, Body::Leaf { role: Role::Vacancy, .. })
    }

    /// A blank line, which a base keeps and which means nothing.
    pub fn is_blank(&self) -> bool {
        matches!(&self.body, Body::Line(line) if line.trim().is_empty())
    }

    /// Whether it has no content: white space, `null`, `[]` or `{}`.
    pub fn says_nothing(&self) -> bool {
        match &self.body {
            Body::Part(text) => text.trim().is_empty(),
            Body::Whole(value) => value.bytes().trim_ascii().is_empty(),
            _ => self.is_blank() || self.is_vacancy(),
        }
    }

    /// About how much memory it takes.
    pub fn cost(&self) -> usize {
        self.own_cost() + if let Body::Leaf { node, .. } = &self.body { node.cost() } else { self.weight() }
    }

    /// The same without its node, which it shares with the tree that it was cut from. A list's items share their path.
    pub fn own_cost(&self) -> usize {
        size_of::<Self>() + size_of::<Node>() + if self.sequence().is_none() { size_of::<PathStep>() } else { 0 }
    }

    /// The fewest bytes in which this can be written.
    pub fn weight(&self) -> usize {
        match &self.body {
            Body::Part(text) | Body::Line(text) => text.len(),
            Body::Whole(value) => value.len(),
            Body::Leaf { node, .. } => node.weight(),
        }
    }

    /// Its content on one line, with its path.
    pub fn summary(&self) -> String {
        match &self.body {
            Body::Leaf { path, node, .. } if path.is_root() => node.to_json().to_string(),
            Body::Leaf { path, node, .. } => format!("{}: {}", path.describe(), node.to_json()),
            Body::Whole(value) => format!("(the whole value, {} bytes)", value.len()),
            Body::Part(_) | Body::Line(_) => self.text().trim().to_owned(),
        }
    }

    /// How many lines it covers of `text`, which it was cut from.
    pub fn height(&self, text: &[&str]) -> usize {
        let first = (self.line as usize).saturating_sub(1);
        let node = match &self.body {
            Body::Part(part) => return part.lines().count(),
            Body::Whole(_) => return text.len(),
            Body::Line(_) => return 1,
            Body::Leaf { node, .. } => node,
        };
        // A node knows where its last descendant starts. What is indented below that, or closes it, belongs to it too.
        let indent = |line: &str| line.len() - line.trim_start().len();
        let Some(opening) = text.get(first) else { return 0 };
        let opens = opening.trim_end().ends_with(['{', '[']);
        let mut end = (node.last_line() as usize).max(first + 1);
        for (index, line) in text.iter().enumerate().skip(end).filter(|(_, line)| !line.trim().is_empty()) {
            let closes = opens && indent(line) == indent(opening) && line.trim_start().starts_with(['}', ']']);
            if indent(line) <= indent(opening) {
                return if closes { index + 1 } else { end } - first;
            }
            end = index + 1;
        }
        end - first
    }
}

/// Whether two owners' entries, or one's at two times, differ.
pub fn differ(a: &[Entry], b: &[Entry]) -> bool {
    !a.iter().map(|entry| entry.digest).eq(b.iter().map(|entry| entry.digest))
}
