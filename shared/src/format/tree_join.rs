//! Joins entries into one tree, which the writers and the checks then read. The tree remembers where each entry went,
//! so that a problem in it can be traced back to an entry.

use super::{
    Body, Digest, Entry, Path, Role, Trace,
    document::{Member, Node, Scalar, Shape},
    order::OrderedMap,
};

pub struct Branch {
    /// The indices of the first and last entries in it.
    first: usize,
    last: usize,
    /// The line in the first entry's text.
    line: u32,
    content: Content,
}

enum Content {
    /// Nothing yet, or a `null`, `[]` or `{}` that any content replaces.
    Vacant(Option<Node>),
    Value(Node),
    /// Each item has the index of its entry.
    List(Vec<(usize, Node)>),
    /// The key is the digest of each member's path, so that a long key is not read again for each entry below it.
    Map(OrderedMap<Digest, (Scalar, Branch)>),
}

impl Branch {
    /// Maps merge by key in first-seen order, and lists append. The entries must not conflict.
    pub fn of(entries: &[&Entry]) -> Option<Self> {
        let mut root = None;
        for (index, entry) in entries.iter().enumerate() {
            root.get_or_insert_with(|| Self::new(index, entry.line)).insert(index, entry);
        }
        root
    }

    fn new(index: usize, line: u32) -> Self {
        Self { first: index, last: index, line, content: Content::Vacant(None) }
    }

    /// Finds or makes the branch at `path` for the entry with this index, unless a value or a list is in the way.
    fn branch_at(&mut self, path: &Path, index: usize) -> Option<&mut Self> {
        let Some(step) = path.steps().next() else { return Some(self) };
        let parent = self.branch_at(path.ancestors().next()?, index)?;
        parent.last = index;
        if matches!(parent.content, Content::Vacant(_)) {
            parent.content = Content::Map(OrderedMap::default());
        }
        let Content::Map(members) = &mut parent.content else { return None };
        let (_, branch) = members.entry(step.digest).or_insert_with(|| (step.key.clone(), Self::new(index, step.line)));
        Some(branch)
    }

    fn insert(&mut self, index: usize, entry: &Entry) {
        let Body::Leaf { path, role, node } = &entry.body else { return };
        let Some(branch) = self.branch_at(path, index) else { return };
        match (role, &mut branch.content) {
            (Role::Item { .. }, Content::List(items)) => items.push((index, node.clone())),
            (Role::Item { .. }, Content::Vacant(_)) => branch.content = Content::List(vec![(index, node.clone())]),
            (Role::Value, Content::Vacant(_)) => {
                *branch = Self { content: Content::Value(node.clone()), ..Self::new(index, entry.line) };
            }
            (Role::Vacancy, Content::Vacant(vacancy)) if vacancy.as_ref().is_none_or(Node::is_null) => {
                *vacancy = Some(node.clone());
            }
            _ => return,
        }
        branch.last = index;
    }

    pub fn node(&self) -> Node {
        let member =
            |(key, branch): &(Scalar, Self)| Member { key: key.clone(), line: branch.line, value: branch.node() };
        let shape = match &self.content {
            Content::Value(node) | Content::Vacant(Some(node)) => return node.clone(),
            Content::Vacant(None) => Shape::Map([].into()),
            Content::List(items) => Shape::List(items.iter().map(|(_, item)| item.clone()).collect()),
            Content::Map(members) => Shape::Map(members.values().map(member).collect()),
        };
        Node::new(self.line, shape)
    }

    pub fn trace(&self, steps: &[String]) -> Trace {
        self.trace_from(Path::default().digest(), steps)
    }

    /// `path` is the digest of this branch's path.
    fn trace_from(&self, path: Digest, steps: &[String]) -> Trace {
        let here = Trace { first: self.first, last: self.last, line: self.line, enclosed: false };
        let inside = |index, line| Trace { first: index, last: index, line, enclosed: true };
        match (&self.content, steps) {
            (Content::Value(_), []) => inside(self.first, self.line),
            (Content::Value(node), _) => inside(self.first, node.nearest(steps).0),
            (Content::Vacant(_), _) => Trace { enclosed: true, ..here },
            (_, []) => here,
            (Content::List(items), [step, rest @ ..]) => {
                let item = step.parse().ok().and_then(|position: usize| items.get(position));
                item.map_or(here, |(index, item)| inside(*index, item.nearest(rest).0))
            }
            (Content::Map(members), [step, rest @ ..]) => {
                let by_meaning = || members.iter().find(|(_, (key, _))| key.as_json_key() == *step);
                let member = members.get_key_value(&Path::digest_below(path, step)).or_else(by_meaning);
                member.map_or(here, |(path, (_, branch))| branch.trace_from(*path, rest))
            }
        }
    }
}
