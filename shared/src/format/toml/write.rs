//! Writes a tree as new TOML text. Every key stands below a header of its own table, so none falls into another's.

use crate::format::{
    document::{Member, Node, Shape},
    spelled::MAX_OUTPUT,
};

pub fn join(path: &str, step: &str) -> String {
    if path.is_empty() { step.into() } else { format!("{path}.{step}") }
}

/// The items of a list that can be written as an array of tables.
pub fn tables(node: &Node) -> Option<&[Node]> {
    let Shape::List(items) = &node.shape else { return None };
    (!items.is_empty() && items.iter().all(|item| matches!(item.shape, Shape::Map(_)))).then_some(items)
}

/// Whether it is written below a header, and not after a `=`.
pub fn has_header(node: &Node) -> bool {
    matches!(node.shape, Shape::Map(_)) || tables(node).is_some()
}

pub fn inline(node: &Node) -> String {
    match &node.shape {
        Shape::Scalar(scalar) => scalar.as_written().into(),
        Shape::List(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Shape::Map(members) if members.is_empty() => "{}".into(),
        Shape::Map(members) => format!("{{ {} }}", members.iter().map(pair).collect::<Vec<_>>().join(", ")),
    }
}

pub fn pair(member: &Member) -> String {
    format!("{} = {}", member.key.as_written(), inline(&member.value))
}

/// Writes the values of the table at `path`, and then the tables in it. Each header has a blank line above it.
pub fn body(out: &mut String, path: &str, members: &[&Member]) {
    for member in members.iter().filter(|member| !has_header(&member.value)) {
        out.extend([&pair(member), "\n"]);
    }
    for Member { key, value, .. } in members.iter().filter(|member| has_header(&member.value)) {
        if out.len() > MAX_OUTPUT {
            return;
        }
        let path = join(path, key.as_written());
        if let Some(tables) = tables(value) {
            for table in tables {
                item(out, &path, table);
            }
            continue;
        }
        // A table that has only other tables in it needs no header.
        if value.members().is_empty() || value.members().iter().any(|member| !has_header(&member.value)) {
            out.extend(["\n[", &path, "]\n"]);
        }
        body(out, &path, &Vec::from_iter(value.members()));
    }
}

/// Writes one table of the array of tables at `path`.
pub fn item(out: &mut String, path: &str, item: &Node) {
    if out.len() > MAX_OUTPUT {
        return;
    }
    out.extend(["\n[[", path, "]]\n"]);
    // An item comes from one text, so the tables of its arrays are interleaved as they are there.
    let mut members = Vec::new();
    let mut items = Vec::new();
    for member in item.members() {
        match tables(&member.value) {
            Some(tables) => items.extend(tables.iter().map(|table| (member, table))),
            None => members.push(member),
        }
    }
    if items.is_sorted_by_key(|(_, table)| table.line) {
        return body(out, path, &Vec::from_iter(item.members()));
    }
    body(out, path, &members);
    items.sort_by_key(|(_, table)| table.line);
    for (member, table) in items {
        self::item(out, &join(path, member.key.as_written()), table);
    }
}
