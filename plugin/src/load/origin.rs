//! Where in a file an object, a field or a fragment's line stands.

use std::rc::Rc;

use cmmc_shared::format::document::{Node, Shape, Style};

use crate::output::{Finding, Position};

#[derive(Clone)]
pub struct Origin {
    pub file: Rc<str>,
    pub(super) node: Node,
}

impl Origin {
    /// The line of a field, written as in `spec.data.policy.csv.paths[0]`, or else of its nearest parent.
    pub fn line_of(&self, path: &str) -> u32 {
        let (mut line, mut node, mut rest) = (self.node.line, &self.node, path);
        // A key may have dots in it, so the longest step that exists is taken.
        while let Some((end, child)) = (rest.match_indices(['.', '[', ']', ':']).map(|(end, _)| end))
            .chain([rest.len()])
            .rev()
            .find_map(|end| Some((end, node.child(&rest[..end])?)))
        {
            (line, node) = child;
            rest = rest[end..].trim_start_matches(['.', '[', ']']);
        }
        line
    }

    /// The file's line for a line of a value. Only a `|` block keeps its lines apart; otherwise it is the key's.
    pub fn line_of_value(&self, key: &str, line: Option<u32>) -> u32 {
        let mut fields = ["stringData", "data", "binaryData"].into_iter();
        let Some((key_line, value)) = fields.find_map(|field| self.node.child(field)?.1.child(key)) else {
            return self.node.line;
        };
        match (&value.shape, line) {
            (Shape::Scalar(scalar), Some(line)) if scalar.style == Style::Literal => value.line + line,
            _ => key_line,
        }
    }

    pub fn position(&self, path: &str) -> Position {
        Position { file: self.file.to_string(), line: self.line_of(path) }
    }

    pub(super) fn position_of(&self, finding: &Finding) -> Position {
        match (&finding.source_key, &finding.key) {
            (Some(key), _) => Position { file: self.file.to_string(), line: self.line_of_value(key, finding.line) },
            // Such a message starts with the field that it is about, if there is one.
            (None, Some(key)) => self.position(&format!("spec.data.{key}.{}", finding.message)),
            (None, None) if finding.message.starts_with("spec.") || finding.message.ends_with("unknown field") => {
                self.position(&finding.message)
            }
            (None, None) => self.position("spec.target"),
        }
    }

    /// Such as `team.yaml:12`.
    pub fn cite(&self, path: &str) -> String {
        format!("{}:{}", self.file, self.line_of(path))
    }
}
