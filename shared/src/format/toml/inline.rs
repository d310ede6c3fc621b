//! Edits what stands after a `=`. What stays of an array or an inline table keeps its spelling and its comments.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use toml_edit::{Array, InlineTable, Value};

use super::{read::Text, write};
use crate::format::{
    document::{self, Member, Node, Shape},
    scan::indentation,
    spelled::{additions, gaps_between},
};

/// An item of an array or a pair of an inline table, as it is to be written.
struct Element {
    /// Its index in the live text, unless it is new.
    index: Option<usize>,
    text: String,
}

/// For each wanted item, the index of an equal one in `have`.
pub fn pair_up(have: impl Iterator<Item = Option<Node>>, wanted: &[Node]) -> Option<Vec<Option<usize>>> {
    let have: Vec<_> = have.map(|node| Some(node?.item_digest())).collect::<Option<_>>()?;
    Some(document::pair_up(have.into_iter().map(Some), wanted.iter().map(Node::item_digest)))
}

/// The text that takes the place of `have`. Returns `None` if that means `wanted` already.
pub fn edit(text: &Text<'_>, have: &Value, wanted: &Node) -> Option<String> {
    if text.value(have, 0).is_ok_and(|have| have.item_digest() == wanted.item_digest()) {
        return None;
    }
    let edited = match (have, &wanted.shape) {
        (Value::Array(have), Shape::List(wanted)) => array(text, have, wanted),
        (Value::InlineTable(have), Shape::Map(wanted)) => table(text, have, wanted),
        _ => None,
    };
    Some(edited.unwrap_or_else(|| write::inline(wanted)))
}

fn array(text: &Text<'_>, have: &Array, wanted: &[Node]) -> Option<String> {
    let spans = have.iter().map(Value::span).collect::<Option<Vec<_>>>()?;
    let found = pair_up(have.iter().map(|item| text.value(item, 0).ok()), wanted)?;
    let element = |(item, index): (&Node, Option<usize>)| Element {
        index,
        text: index.map_or_else(|| write::inline(item), |index| text.text[spans[index].clone()].into()),
    };
    let elements: Vec<_> = wanted.iter().zip(found).map(element).collect();
    Some(lay_out(text.text, have.span()?, &spans, &elements, have.trailing_comma()))
}

/// Returns `None` if the table must be written anew: if it is empty, or has dotted keys, whose pairs may be scattered.
fn table(text: &Text<'_>, have: &InlineTable, wanted: &[Member]) -> Option<String> {
    let is_dotted = |value: &Value| value.as_inline_table().is_some_and(InlineTable::is_dotted);
    if have.is_empty() || wanted.is_empty() || have.iter().any(|(_, value)| is_dotted(value)) {
        return None;
    }
    let span = |(name, value): (&str, &Value)| Some(have.key(name)?.span()?.start..value.span()?.end);
    let spans = have.iter().map(span).collect::<Option<Vec<_>>>()?;
    let indices: HashMap<_, _> = have.iter().enumerate().map(|(index, (name, _))| (name, index)).collect();
    let mut placed = Vec::new();
    for (at, member) in additions(wanted, |key| indices.get(key).map(|at| *at..at + 1), spans.len()) {
        placed.push((at, Element { index: None, text: write::pair(member) }));
    }
    for member in wanted {
        let Some(&index) = indices.get(&*member.key.text) else { continue };
        let value = have.get(&member.key.text)?;
        let (key, old) = text.text[spans[index].clone()].split_at(value.span()?.start - spans[index].start);
        let pair = [key, edit(text, value, &member.value).as_deref().unwrap_or(old)].concat();
        placed.push((index, Element { index: Some(index), text: pair }));
    }
    placed.sort_by_key(|(at, _)| *at);
    let elements: Vec<_> = placed.into_iter().map(|(_, element)| element).collect();
    Some(lay_out(text.text, have.span()?, &spans, &elements, have.trailing_comma()))
}

/// Writes the array or table at `span` with the `wanted` elements. `spans` are the elements that it has now. Each keeps
/// the comments above it and the rest of its line, and a new one is laid out like the last.
fn lay_out(text: &str, span: Range<usize>, spans: &[Range<usize>], wanted: &[Element], trailing_comma: bool) -> String {
    let gaps: Vec<_> = gaps_between(text, &span, spans).map(Gap::of).collect();
    let last = spans.len();
    let is_multiline = !gaps[0].tail.is_empty() && !gaps[last].tail.is_empty();
    let usual_indent = match last {
        0 if is_multiline => format!("{}  ", gaps[0].indent),
        0 | 1 if !is_multiline => " ".into(),
        _ => gaps[last - 1].indent.clone(),
    };
    let staying: HashSet<_> = wanted.iter().filter_map(|element| element.index).collect();
    let mut gone = (0..last).filter(|index| !staying.contains(index)).peekable();

    let mut out = [&text[span.start..=span.start], &gaps[0].tail].concat();
    for (position, Element { index, text }) in wanted.iter().enumerate() {
        while let Some(above) = gone.next_if(|gone| index.is_some_and(|index| *gone < index)) {
            out.push_str(&gaps[above].comments);
        }
        out.push_str(index.map_or("", |index| &gaps[index].comments));
        out.push_str(match *index {
            _ if position == 0 && !is_multiline && last > 0 => &gaps[0].indent,
            _ if position == 0 && !is_multiline => "",
            Some(index) if index > 0 || is_multiline => &gaps[index].indent,
            _ => &usual_indent,
        });
        out.push_str(text);
        if position + 1 < wanted.len() || trailing_comma || (last == 0 && is_multiline) {
            out.extend([index.map_or("", |index| gaps[index + 1].before_comma), ","]);
        }
        out.push_str(index.map_or(if is_multiline { "\n" } else { "" }, |index| &gaps[index + 1].tail));
    }
    out.extend(gone.map(|index| &*gaps[index].comments));
    out + &gaps[last].comments + &gaps[last].indent + &text[span.end - 1..span.end]
}

/// What stands between two elements, without the comma.
struct Gap<'t> {
    before_comma: &'t str,
    /// The rest of the first element's line, if the second is on another.
    tail: String,
    /// The whole lines between the two.
    comments: String,
    indent: String,
}

impl<'t> Gap<'t> {
    fn of(gap: &'t str) -> Self {
        let around_comma = gap.split_once(',').filter(|(before, _)| *before == indentation(before));
        let (before_comma, rest) = around_comma.unwrap_or(("", gap));
        let without_comma = |line: &str| {
            let (code, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
            code.replace(',', "") + comment
        };
        let mut tail: String = rest.split_inclusive('\n').map(without_comma).collect();
        let indent = tail.split_off(tail.rfind('\n').map_or(0, |at| at + 1));
        let comments = tail.split_off(tail.find('\n').map_or(0, |at| at + 1));
        Self { before_comma, tail, comments, indent }
    }
}
