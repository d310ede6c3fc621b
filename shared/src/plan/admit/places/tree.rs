//! The lists and maps that a run of entries makes, each with its members in their order.

use foldhash::HashMap;
use indexmap::IndexMap;

use crate::{
    format::{Body, Digest, Entry, Path, Tally},
    ledger::{Holder, Salt},
};

/// An entry, with who gives it its place.
#[derive(Clone, Copy)]
pub struct Given<'e> {
    pub entry: &'e Entry,
    /// None is the base.
    pub holder: Option<Holder>,
    /// Whether it ends its list, wherever the others stand.
    pub is_last: bool,
}

/// An item of a list, a line, a part, or a key of a map with all that is below it.
pub struct Member {
    /// What it is known by from one write to the next.
    pub id: Digest,
    /// None is the base. A key is the base's if anything below it is, and otherwise its first giver's.
    pub holder: Option<Holder>,
    /// What an item or a value means. None for a key with others below it.
    pub digest: Option<Digest>,
    content: Content,
}

enum Content {
    Entry(usize),
    Node(Digest),
}

/// All that is at one path.
#[derive(Default)]
pub struct Node {
    pub is_list: bool,
    pub members: Vec<Member>,
    /// The indices of its value or its vacancies.
    own: Vec<usize>,
    /// Those of the items that end it.
    last: Vec<usize>,
}

/// Nodes by the digest of their path.
pub struct Tree {
    nodes: IndexMap<Digest, Node, foldhash::fast::RandomState>,
    /// Where each path is among the members of its map.
    positions: HashMap<Digest, usize>,
    salt: Salt,
}

impl Tree {
    pub fn of<'e>(entries: impl IntoIterator<Item = Given<'e>>, salt: Salt) -> Self {
        let mut tree = Self { nodes: IndexMap::default(), positions: HashMap::default(), salt };
        let (root, mut in_base) = (Path::default(), Tally::default());
        for (index, Given { entry, holder, is_last }) in entries.into_iter().enumerate() {
            let path = if let Body::Leaf { path, .. } = &entry.body { path } else { &root };
            tree.add_keys(path, holder);
            if entry.sequence().is_none() && !entry.is_vacancy() {
                tree.set_digest(path, entry.digest);
            }
            let node = tree.nodes.entry(path.digest()).or_default();
            if entry.sequence().is_none() {
                node.own.push(index);
            } else if is_last {
                node.last.push(index);
            } else {
                let id = item_id(entry, holder, &mut in_base, salt);
                node.is_list = true;
                node.members.push(Member { id, holder, digest: Some(entry.digest), content: Content::Entry(index) });
            }
        }
        tree
    }

    fn add_keys(&mut self, path: &Path, holder: Option<Holder>) {
        for (key, map) in std::iter::once(path).chain(path.ancestors()).zip(path.ancestors()) {
            let members = &mut self.nodes.entry(map.digest()).or_default().members;
            let position = *self.positions.entry(key.digest()).or_insert(members.len());
            match members.get_mut(position) {
                None => members.push(Member {
                    id: self.salt.on(key.digest()),
                    holder,
                    digest: None,
                    content: Content::Node(key.digest()),
                }),
                Some(member) if holder.is_none() && member.holder.is_some() => member.holder = None,
                Some(_) => break,
            }
        }
    }

    fn set_digest(&mut self, key: &Path, digest: Digest) {
        if let Some(map) = key.ancestors().next() {
            self.nodes[&map.digest()].members[self.positions[&key.digest()]].digest = Some(digest);
        }
    }

    /// Each list and map that has members, with its id in the ledger.
    pub fn containers(&self) -> impl Iterator<Item = (Digest, &Node)> {
        let filled = self.nodes.iter().filter(|(_, node)| !node.members.is_empty());
        filled.map(|(path, node)| (self.salt.on(*path), node))
    }

    /// The indices of all entries, from top to bottom. `orders` has, by id, the members of each container that is rearranged.
    pub fn flatten(&self, orders: &HashMap<Digest, Vec<usize>>) -> Vec<usize> {
        let mut indices = Vec::new();
        self.visit(Path::default().digest(), orders, &mut indices);
        indices
    }

    fn visit(&self, path: Digest, orders: &HashMap<Digest, Vec<usize>>, indices: &mut Vec<usize>) {
        let Some(node) = self.nodes.get(&path) else { return };
        indices.extend(&node.own);
        let order = orders.get(&self.salt.on(path));
        for position in 0..node.members.len() {
            match node.members[order.map_or(position, |order| order[position])].content {
                Content::Entry(index) => indices.push(index),
                Content::Node(below) => self.visit(below, orders, indices),
            }
        }
        indices.extend(&node.last);
    }
}

/// An item keeps its id when it is changed in place or changes hands. The base's equal items are numbered.
fn item_id(entry: &Entry, holder: Option<Holder>, in_base: &mut Tally, salt: Salt) -> Digest {
    let fingerprint = match (holder, &entry.body) {
        (None, _) => u64::from(in_base.add(entry.slot)) + 1,
        // Equal parts of two sources are each written.
        (Some(holder), Body::Part(_)) => u64::from_le_bytes(holder.object.0),
        (Some(_), _) => 0,
    };
    Digest((u64::from_le_bytes(salt.on(entry.slot).0) ^ fingerprint).to_le_bytes())
}
