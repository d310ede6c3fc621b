//! A tree to TOML text. Every key stands below a header of its own table, so none falls into another's.

use crate::format::{
    document::{Member, Node, Scalar, Shape},
    spelled::spelling,
};

/// Writing stops here. No object holds half as much, and long paths in many headers could make far more.
pub const MAX_OUTPUT: usize = 4 << 20;

pub fn key(key: &Scalar) -> &str {
    key.spelling.as_deref().map_or(&key.text, String::as_str)
}

pub fn join(path: &str, step: &str) -> String {
    if path.is_empty() { step.into() } else { format!("{path}.{step}") }
}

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
        Shape::Scalar(_) => spelling(node).into(),
        Shape::List(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Shape::Map(members) if members.is_empty() => "{}".into(),
        Shape::Map(members) => format!("{{ {} }}", members.iter().map(pair).collect::<Vec<_>>().join(", ")),
    }
}

pub fn pair(member: &Member) -> String {
    format!("{} = {}", key(&member.key), inline(&member.value))
}

/// The values of the table at `path`, and then the tables in it. Each header has a blank line above it.
pub fn body(out: &mut String, path: &str, members: &[&Member]) {
    members.iter().filter(|it| !has_header(&it.value)).for_each(|it| out.extend([&pair(it), "\n"]));
    for Member { key: name, value, .. } in members.iter().filter(|it| has_header(&it.value)) {
        if out.len() > MAX_OUTPUT {
            return;
        }
        let path = join(path, key(name));
        match tables(value) {
            Some(items) => items.iter().for_each(|it| item(out, &path, it)),
            None => table(out, &path, &Vec::from_iter(value.members())),
        }
    }
}

fn table(out: &mut String, path: &str, members: &[&Member]) {
    if members.is_empty() || members.iter().any(|it| !has_header(&it.value)) {
        out.extend(["\n[", path, "]\n"]);
    }
    body(out, path, members);
}

pub fn item(out: &mut String, path: &str, item: &Node) {
    if out.len() > MAX_OUTPUT {
        return;
    }
    out.extend(["\n[[", path, "]]\n"]);
    // An item is all from one text, so the arrays in it take turns as they do there.
    let (mut members, mut items) = (Vec::new(), Vec::new());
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
    items.iter().for_each(|(member, table)| self::item(out, &join(path, key(&member.key)), table));
}
