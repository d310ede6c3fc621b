//! An entry as a person sees it.

use super::{Body, Entry};

impl Entry {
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
