//! Walks the lists and maps that a rule's `each` points to.

use serde_json::Value as Json;

use crate::format::document::{Node, Shape, pointer_steps};

/// A node of a document, and where it is in that document.
pub struct Member<'n> {
    /// The line of its key, or of the item.
    pub line: u32,
    /// The keys and indices that lead to it. It is empty for the root.
    pub path: Vec<String>,
    /// Its name or index, which a rule sees as `key`.
    pub key: Json,
    pub node: &'n Node,
}

impl<'n> Member<'n> {
    pub fn root(node: &'n Node) -> Self {
        Self { line: 1, path: Vec::new(), key: Json::Null, node }
    }

    /// The nodes that a pointer leads to. A `*` is every member.
    pub fn all_at(root: &'n Node, pointer: &str) -> Vec<Self> {
        let mut found = vec![Self::root(root)];
        for step in pointer_steps(pointer) {
            found = found.iter().flat_map(|member| member.follow(&step)).collect();
        }
        found
    }

    fn follow(&self, step: &str) -> Vec<Self> {
        if step == "*" {
            return self.members();
        }
        Vec::from_iter(self.node.child(step).map(|(line, node)| self.child(line, step.into(), Json::Null, node)))
    }

    /// The items of a list, or the values of a map.
    pub fn members(&self) -> Vec<Self> {
        match &self.node.shape {
            Shape::List(items) => {
                let items = items.iter().enumerate();
                items.map(|(index, item)| self.child(item.line, index.to_string(), index.into(), item)).collect()
            }
            Shape::Map(pairs) => pairs
                .iter()
                .map(|pair| {
                    self.child(pair.line, pair.key.text.to_string(), pair.key.as_json_key().into(), &pair.value)
                })
                .collect(),
            Shape::Scalar(_) => Vec::new(),
        }
    }

    fn child(&self, line: u32, step: String, key: Json, node: &'n Node) -> Self {
        Self { line, path: self.path.iter().cloned().chain([step]).collect(), key, node }
    }
}
