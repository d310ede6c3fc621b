//! The lists and maps that a sequence of entries makes up, each with its elements in their order.

use foldhash::HashMap;
use indexmap::IndexMap;

use crate::{
    format::{Body, Digest, Entry, Path, Tally},
    ledger::{Holder, Salt},
};

/// An entry, and the contributor whose place it has. An override has the place of what it overrides.
#[derive(Clone, Copy)]
pub struct OrderedEntry<'e> {
    pub entry: &'e Entry,
    /// None is the base.
    pub holder: Option<Holder>,
    /// Whether it ends its list, wherever the others stand.
    pub is_last: bool,
}

/// An item of a list, a line, a part, or a key of a map with all that is below it.
pub struct Element {
    /// What it is known by from one write to the next.
    pub id: Digest,
    /// None is the base. A key is the base's if anything below it is, and otherwise its first contributor's.
    pub holder: Option<Holder>,
    /// What an item or a value means. None for a key with others below it.
    pub digest: Option<Digest>,
    content: Content,
}

enum Content {
    Entry(usize),
    Branch(Digest),
}

/// All that is at one path.
#[derive(Default)]
pub struct Branch {
    pub is_list: bool,
    pub elements: Vec<Element>,
    /// The indices of its value or its vacancies.
    own: Vec<usize>,
    /// The indices of the items that always come last.
    last: Vec<usize>,
}

/// Branches by the digest of their path.
pub struct Outline {
    branches: IndexMap<Digest, Branch, foldhash::fast::RandomState>,
    /// Where each path is among the elements of its map.
    positions: HashMap<Digest, usize>,
    salt: Salt,
}

impl Outline {
    pub fn of<'e>(entries: impl IntoIterator<Item = OrderedEntry<'e>>, salt: Salt) -> Self {
        let mut outline = Self { branches: IndexMap::default(), positions: HashMap::default(), salt };
        let root = Path::default();
        let mut in_base = Tally::default();
        for (index, OrderedEntry { entry, holder, is_last }) in entries.into_iter().enumerate() {
            let path = entry.path().unwrap_or(&root);
            outline.add_keys(path, holder);
            if entry.sequence().is_none() && !entry.is_vacancy() {
                outline.set_digest(path, entry.digest);
            }
            let branch = outline.branches.entry(path.digest()).or_default();
            if entry.sequence().is_none() {
                branch.own.push(index);
            } else if is_last {
                branch.last.push(index);
            } else {
                let id = item_id(entry, holder, &mut in_base, salt);
                branch.is_list = true;
                branch.elements.push(Element {
                    id,
                    holder,
                    digest: Some(entry.digest),
                    content: Content::Entry(index),
                });
            }
        }
        outline
    }

    fn add_keys(&mut self, path: &Path, holder: Option<Holder>) {
        for (key, map) in std::iter::once(path).chain(path.ancestors()).zip(path.ancestors()) {
            let elements = &mut self.branches.entry(map.digest()).or_default().elements;
            let position = *self.positions.entry(key.digest()).or_insert(elements.len());
            match elements.get_mut(position) {
                None => elements.push(Element {
                    id: self.salt.on(key.digest()),
                    holder,
                    digest: None,
                    content: Content::Branch(key.digest()),
                }),
                Some(element) if holder.is_none() && element.holder.is_some() => element.holder = None,
                Some(_) => break,
            }
        }
    }

    fn set_digest(&mut self, key: &Path, digest: Digest) {
        if let Some(map) = key.ancestors().next() {
            self.branches[&map.digest()].elements[self.positions[&key.digest()]].digest = Some(digest);
        }
    }

    /// Each list and map that has elements, with its id in the ledger.
    pub fn containers(&self) -> impl Iterator<Item = (Digest, &Branch)> {
        let filled = self.branches.iter().filter(|(_, branch)| !branch.elements.is_empty());
        filled.map(|(path, branch)| (self.salt.on(*path), branch))
    }

    /// The indices of all entries, from top to bottom. `orders` has the new order of each rearranged list or map.
    pub fn flatten(&self, orders: &HashMap<Digest, Vec<usize>>) -> Vec<usize> {
        let mut indices = Vec::new();
        self.visit(Path::default().digest(), orders, &mut indices);
        indices
    }

    fn visit(&self, path: Digest, orders: &HashMap<Digest, Vec<usize>>, indices: &mut Vec<usize>) {
        let Some(branch) = self.branches.get(&path) else { return };
        indices.extend(&branch.own);
        let order = orders.get(&self.salt.on(path));
        for position in 0..branch.elements.len() {
            match branch.elements[order.map_or(position, |order| order[position])].content {
                Content::Entry(index) => indices.push(index),
                Content::Branch(below) => self.visit(below, orders, indices),
            }
        }
        indices.extend(&branch.last);
    }
}

/// An item keeps its id when it is changed in place or changes hands. The base's equal items are numbered.
fn item_id(entry: &Entry, holder: Option<Holder>, in_base: &mut Tally, salt: Salt) -> Digest {
    let distinction = match (holder, &entry.body) {
        (None, _) => u64::from(in_base.add(entry.slot)) + 1,
        // Equal parts of two sources are each written.
        (Some(holder), Body::Part(_)) => u64::from_le_bytes(holder.object.0),
        (Some(_), _) => 0,
    };
    Digest((u64::from_le_bytes(salt.on(entry.slot).0) ^ distinction).to_le_bytes())
}
