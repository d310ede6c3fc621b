//! What entries cost a plan, estimated from their shape alone.
//!
//! A plan parses, joins, writes and reads back each entry, beside the value that it replaces. So at its peak it allocates
//! several times these figures. The tests in `tests/merge/memory.rs` hold that multiple to a bound.

use foldhash::HashSet;

use super::{Body, Entry, Path};
use crate::format::{
    Digest,
    document::{Node, Shape},
};

/// For all fragments of one plan, and for the entries of one key. A full target needs about half of it.
pub const MAX_PLAN_COST: usize = 16 << 20;
/// For one fragment.
pub const MAX_FRAGMENT_COST: usize = MAX_PLAN_COST / 2;

const ENTRY: usize = 240;
/// For an entry that is a key of a map, which has a path and a place of its own.
const KEY: usize = 256;
const SCALAR: usize = 88;
const LIST: usize = 96;
const MAP: usize = 256;
/// For each of an entry's claims, and for each level above a map, which a header repeats.
const STEP: usize = 8;
/// For each line break in a scalar.
const LINE: usize = 8;

#[derive(Clone, Copy, Default)]
pub struct Footprint {
    /// For the entries and their nodes, without any text.
    pub structure: usize,
    /// At least how long they are as cmmc writes them, without the keys above them.
    pub text: usize,
    /// The length of the path to each node, added up. One long key counts once for each node below it.
    pub paths: usize,
}

/// Where a node stands.
#[derive(Clone, Copy)]
struct Position {
    depth: usize,
    path_bytes: usize,
}

impl Position {
    fn of(path: &Path) -> Self {
        path.steps().fold(Self { depth: 0, path_bytes: 0 }, |above, step| above.below(&step.key.text))
    }

    fn below(self, key: &str) -> Self {
        Self { depth: self.depth + 1, path_bytes: self.path_bytes + key.len() }
    }
}

impl Footprint {
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let (mut footprint, mut maps) = (Self::default(), HashSet::<Digest>::default());
        for entry in entries {
            footprint.structure += ENTRY;
            let Body::Leaf { path, node, .. } = &entry.body else {
                footprint.text += entry.weight();
                continue;
            };
            let position = Position::of(path);
            footprint.structure += STEP * entry.claims().count();
            if entry.sequence().is_none() {
                footprint.structure += KEY;
            }
            footprint.text += node.extent(position.depth).1;
            footprint.add_node(node, position);
            for map in path.ancestors().take_while(|map| maps.insert(map.digest())) {
                footprint.add_map(Position::of(map));
            }
        }
        footprint
    }

    /// That of a tree that is not cut into entries.
    pub fn of_tree(root: &Node) -> Self {
        let mut footprint = Self::default();
        footprint.add_node(root, Position::of(&Path::default()));
        footprint
    }

    fn add_map(&mut self, position: Position) {
        self.structure += MAP + STEP * position.depth;
        self.paths += position.path_bytes;
    }

    fn add_node(&mut self, node: &Node, position: Position) {
        match &node.shape {
            Shape::Scalar(scalar) => {
                self.structure += SCALAR + LINE * memchr::memchr_iter(b'\n', scalar.as_written().as_bytes()).count();
                self.paths += position.path_bytes;
            }
            Shape::List(items) => {
                self.structure += LIST;
                self.paths += position.path_bytes;
                for item in items.iter() {
                    self.add_node(item, position.below(""));
                }
            }
            Shape::Map(members) => {
                self.add_map(position);
                for member in members.iter() {
                    self.add_node(&member.value, position.below(&member.key.text));
                }
            }
        }
    }
}
