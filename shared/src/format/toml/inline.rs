//! Edits what stands after a `=`. What stays of an array or an inline table keeps its spelling and its comments.

use std::{collections::VecDeque, ops::Range};

use foldhash::HashMap;
use toml_edit::{Array, InlineTable, Value};

use super::{read::Text, write};
use crate::format::{
    document::{self, Member, Node, Shape, places},
    scan::indentation,
};

/// An item of an array or a pair of an inline table, as it is to be written.
struct Element {
    /// Which it is of those that the text has.
    index: Option<usize>,
    text: String,
}

/// For each wanted item, the index of an equal one that is there.
pub fn pair_up(have: impl Iterator<Item = Option<Node>>, wanted: &[Node]) -> Option<Vec<Option<usize>>> {
    let have: Vec<_> = have.map(|node| Some(node?.item_digest())).collect::<Option<_>>()?;
    Some(document::pair_up(have.into_iter().map(Some), wanted.iter().map(Node::item_digest)))
}

/// The text that takes the place of `have`. None if that says `wanted` already.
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

/// None if it is to be written anew: it is empty, or has dotted keys, whose pairs do not stand together.
fn table(text: &Text<'_>, have: &InlineTable, wanted: &[Member]) -> Option<String> {
    let is_dotted = |value: &Value| value.as_inline_table().is_some_and(InlineTable::is_dotted);
    if have.is_empty() || wanted.is_empty() || have.iter().any(|(_, value)| is_dotted(value)) {
        return None;
    }
    let span = |(name, value): (&str, &Value)| Some(have.key(name)?.span()?.start..value.span()?.end);
    let spans = have.iter().map(span).collect::<Option<Vec<_>>>()?;
    let indices: HashMap<_, _> = have.iter().enumerate().map(|(index, (name, _))| (name, index)).collect();
    let extents: Vec<_> = wanted.iter().map(|member| indices.get(&*member.key.text).map(|at| *at..at + 1)).collect();
    let mut placed = Vec::new();
    for (member, place) in wanted.iter().zip(places(&extents, spans.len())) {
        let Some(&index) = indices.get(&*member.key.text) else {
            placed.push((place, Element { index: None, text: write::pair(member) }));
            continue;
        };
        let value = have.get(&member.key.text)?;
        let (key, old) = text.text[spans[index].clone()].split_at(value.span()?.start - spans[index].start);
        let pair = [key, edit(text, value, &member.value).as_deref().unwrap_or(old)].concat();
        placed.push((index, Element { index: Some(index), text: pair }));
    }
    placed.sort_by_key(|(place, element)| (*place, element.index.is_some()));
    let elements: Vec<_> = placed.into_iter().map(|(_, element)| element).collect();
    Some(lay_out(text.text, have.span()?, &spans, &elements, have.trailing_comma()))
}

/// `span` has the brackets, and `spans` what is in them now. Each element keeps what leads up to it, and the rest of its
/// line. A new one is laid out as the last.
fn lay_out(text: &str, span: Range<usize>, spans: &[Range<usize>], wanted: &[Element], trailing_comma: bool) -> String {
    let starts = spans.iter().map(|it| it.start).chain([span.end - 1]);
    let gaps = [span.start + 1].into_iter().chain(spans.iter().map(|it| it.end)).zip(starts);
    let (spaces, gaps): (Vec<_>, Vec<_>) = gaps.map(|(from, to)| around_comma(&text[from..to])).unzip();
    // The rest of a line, and what is before the next element.
    let gaps: Vec<_> = gaps.iter().map(|gap| gap.split_at(gap.find('\n').map_or(0, |at| at + 1))).collect();
    let last = spans.len();
    let is_tall = !gaps[0].0.is_empty() && !gaps[last].0.is_empty();
    let lead = |index: usize| gaps[index].1.split_at(gaps[index].1.rfind('\n').map_or(0, |at| at + 1));
    let usual = match last {
        0 if is_tall => format!("{}  ", lead(0).1),
        0 | 1 if !is_tall => " ".into(),
        _ => lead(last - 1).1.to_owned(),
    };

    let mut out = [&text[span.start..=span.start], gaps[0].0].concat();
    let mut is_gone = vec![true; last];
    wanted.iter().filter_map(|element| element.index).for_each(|index| is_gone[index] = false);
    let mut gone = (0..last).filter(|index| is_gone[*index]).collect::<VecDeque<_>>();
    for (position, element) in wanted.iter().enumerate() {
        let index = element.index;
        while let Some(before) = gone.pop_front_if(|it| Some(*it) < index) {
            out.push_str(lead(before).0);
        }
        out.push_str(index.map_or("", |index| lead(index).0));
        out.push_str(match index {
            _ if position == 0 && !is_tall && last > 0 => lead(0).1,
            _ if position == 0 && !is_tall => "",
            Some(index) if index > 0 || is_tall => lead(index).1,
            _ => &usual,
        });
        out.push_str(&element.text);
        if position + 1 < wanted.len() || trailing_comma || (last == 0 && is_tall) {
            out.extend([index.map_or("", |index| spaces[index + 1]), ","]);
        }
        out.push_str(index.map_or(if is_tall { "\n" } else { "" }, |index| gaps[index + 1].0));
    }
    out.extend(gone.into_iter().map(|index| lead(index).0));
    out + gaps[last].1 + &text[span.end - 1..span.end]
}

/// What is between two elements: the spaces before the comma, and the rest without it. One in a comment stays.
fn around_comma(gap: &str) -> (&str, String) {
    let (spaces, rest) = gap.split_once(',').filter(|(before, _)| *before == indentation(before)).unwrap_or(("", gap));
    let line = |line: &str| {
        let (code, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
        code.replace(',', "") + comment
    };
    (spaces, rest.split_inclusive('\n').map(line).collect())
}
