//! The dotenv and INI forms, as trees. Their metadata has a path in each name, such as `age__list_0__map_enc`.

use std::{collections::BTreeMap, fmt::Write as _};

use super::{Form, not_sops, problem};
use crate::{
    api::{Diagnostic, count},
    format::document::{Member, Node, Scalar, Shape, Style},
};

/// The section of the keys that come before any header.
const DEFAULT: &str = "DEFAULT";
/// The depth of the longest path in the metadata, `key_groups__list_0__map_kms__list_0__map_context__map_name`.
const MAX_DEPTH: usize = 6;
const TRIPLE: &str = "\"\"\"";

struct Pair<'a> {
    line: u32,
    name: &'a str,
    value: String,
}

pub fn form_of(file: &str) -> Option<Form> {
    file.lines().find_map(|line| match line.trim_end() {
        "[sops]" => Some(Form::Ini),
        line => line.starts_with("sops_mac=").then_some(Form::Dotenv),
    })
}

pub fn read_dotenv(file: &str) -> Result<Node, Diagnostic> {
    let mut values = Vec::new();
    let mut metadata = Vec::new();
    for (number, line) in numbered(file).filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        let (name, value) = line.split_once('=').ok_or_else(|| not_sops().at(number))?;
        let value = value.replace("\\n", "\n");
        match name.strip_prefix("sops_") {
            Some(name) => metadata.push(Pair { line: number, name, value }),
            None if name == "sops" => return Err(problem("a variable may not be named sops").at(number)),
            None => values.push(member(number, name, Node::string(number, &value))),
        }
    }
    values.push(member(1, "sops", unflatten(metadata, 1)));
    Ok(map(values))
}

pub fn read_ini(file: &str) -> Result<Node, Diagnostic> {
    let mut sections: Vec<(&str, Vec<Pair<'_>>)> = vec![(DEFAULT, Vec::new())];
    let mut lines = numbered(file);
    while let Some((number, whole)) = lines.next() {
        let line = whole.trim();
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            sections.push((name, Vec::new()));
        } else if !line.is_empty()
            && !line.starts_with(['#', ';'])
            && let Some((_, pairs)) = sections.last_mut()
        {
            let pair = ini_pair(whole.trim_start(), lines.by_ref().map(|(_, line)| line));
            let (name, value) = pair.ok_or_else(|| problem("this line is not as sops writes it").at(number))?;
            pairs.push(Pair { line: number, name, value });
        }
    }
    let section = |(name, pairs): (&str, Vec<Pair<'_>>)| {
        let pairs = pairs.into_iter();
        let node = if name == "sops" {
            unflatten(pairs.map(|pair| Pair { value: pair.value.replace("\\n", "\n"), ..pair }).collect(), 1)
        } else {
            map(pairs.map(|pair| member(pair.line, pair.name, Node::string(pair.line, &pair.value))).collect())
        };
        member(1, name, node)
    };
    Ok(map(sections.into_iter().map(section).collect()))
}

/// A value in quotes may go on in the `further` lines.
fn ini_pair<'a>(line: &'a str, further: impl Iterator<Item = &'a str>) -> Option<(&'a str, String)> {
    let quote_of = |text: &str| [TRIPLE, "`", "\""].into_iter().find(|quote| text.starts_with(quote));
    let (name, rest) = match quote_of(line) {
        Some(quote) => line[quote.len()..].split_once(quote)?,
        None => line.split_at(line.find(['=', ':'])?),
    };
    let rest = rest.trim_start().strip_prefix(['=', ':'])?.trim_start();
    let Some(quote @ (TRIPLE | "`")) = quote_of(rest) else {
        let bare = rest.split(['#', ';']).next()?.trim_end();
        let within = |quote| bare.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote));
        return Some((name.trim(), within('"').or_else(|| within('\'')).unwrap_or(bare).into()));
    };
    let mut value = String::new();
    for line in [&rest[quote.len()..]].into_iter().chain(further) {
        if let Some((last, _)) = line.rsplit_once(quote) {
            return Some((name.trim(), value + last));
        }
        value.extend([line, "\n"]);
    }
    None
}

fn numbered(file: &str) -> impl Iterator<Item = (u32, &str)> {
    // sops keeps a carriage return in a clear value. Only if its own lines have one was the file saved with CRLF.
    let is_crlf = file
        .split('\n')
        .any(|line| line.ends_with('\r') && (line.starts_with("sops_mac=") || line.starts_with("[sops]")));
    let lines = file.split('\n').map(move |line| if is_crlf { line.strip_suffix('\r').unwrap_or(line) } else { line });
    lines.enumerate().map(|(index, line)| (count(index + 1), line))
}

fn member(line: u32, name: &str, value: Node) -> Member {
    Member { key: Scalar::new(name, Style::Double), line, value }
}

fn map(members: Vec<Member>) -> Node {
    Node::new(1, Shape::Map(members.into()))
}

/// Builds the metadata's tree. Each name is what is left of a path. Every step but the first starts with `map_`
/// or `list_`.
fn unflatten(pairs: Vec<Pair<'_>>, depth: usize) -> Node {
    let mut children: BTreeMap<(Option<usize>, &str), Vec<Pair<'_>>> = BTreeMap::new();
    for Pair { line, name: path, value } in pairs {
        if path.is_empty() || depth > MAX_DEPTH {
            return Node::string(line, &value);
        }
        let end = ["__map_", "__list_"].into_iter().filter_map(|separator| path.find(separator)).min();
        let (step, rest) = end.map_or((path, ""), |end| (&path[..end], &path[end + 2..]));
        let index = step.strip_prefix("list_").and_then(|index| index.parse().ok());
        let name = step.strip_prefix("map_").unwrap_or(step);
        children.entry((index, name)).or_default().push(Pair { line, name: rest, value });
    }
    let is_list = depth > 1 && children.keys().all(|(index, _)| index.is_some());
    let children = children.into_iter().map(|((_, name), pairs)| member(1, name, unflatten(pairs, depth + 1)));
    if is_list {
        Node::new(1, Shape::List(children.map(|child| child.value).collect()))
    } else {
        map(children.collect())
    }
}

fn text(node: &Node) -> &str {
    if let Shape::Scalar(scalar) = &node.shape { &scalar.text } else { "" }
}

pub fn write_dotenv(document: &Node) -> String {
    let line = |member: &Member| format!("{}={}\n", member.key.text, text(&member.value).replace('\n', "\\n"));
    document.members().iter().map(line).collect()
}

/// Quotes names and values as sops does, although not every INI reader removes those quotes.
pub fn write_ini(document: &Node) -> String {
    let quoted = |quote: &str, text: &str| format!("{quote}{text}{quote}");
    let mut file = String::new();
    for (index, section) in document.members().iter().enumerate() {
        if index > 0 {
            let _ = writeln!(file, "{}[{}]", if file.is_empty() { "" } else { "\n" }, section.key.text);
        }
        for Member { key, value, .. } in section.value.members() {
            let name = match &*key.text {
                name if name.contains(['"', '=', ':']) => quoted("`", name),
                name => quoted(if name.contains('`') { TRIPLE } else { "" }, name),
            };
            let value = match text(value) {
                value if value.contains(['\n', '`']) => quoted(TRIPLE, value),
                value if value.contains(['#', ';']) => quoted("`", value),
                value => quoted(if value.trim() == value { "" } else { "\"" }, value),
            };
            let _ = writeln!(file, "{name} = {value}");
        }
    }
    file
}
