//! Edits a live JSON text to have the merged tree, and changes only the elements that differ and their commas.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use jsonc_parser::{
    ast::{Array, Object, Value},
    common::Ranged,
};

use super::{
    gap::{Gap, ends_in_line_comment, indent_after, is_blank},
    read::{Tree, has_raw_control, parse},
    respell,
};
use crate::format::{
    Digest,
    document::{self, Member, Node, Shape, pair_up},
    scan,
    spelled::{MAX_OUTPUT, additions, by_key, gaps_between, without_bom},
    tree::Purpose,
};

/// Returns `None` if the text is not JSON, or if the result would be far too large.
pub fn edit(text: &str, wanted: &Node) -> Option<String> {
    let body = without_bom(text);
    let newline = scan::usual_newline(text);
    let Some(root) = parse(body).ok()? else {
        let gap = if is_blank(body) || body.ends_with('\n') { "" } else { newline };
        return Some([text, gap, &document::to_json_text(wanted).replace('\n', newline)].concat());
    };
    if has_raw_control(body, &root) {
        return None;
    }
    let own = &body[root.start()..root.end()];
    let first = match &root {
        Value::Object(map) => map.properties.first().map(Ranged::start),
        Value::Array(list) => list.elements.first().map(Ranged::start),
        _ => None,
    };
    let indent = indent_after(&body[..root.start()]).unwrap_or_default();
    let unit = first.and_then(|first| indent_after(&body[root.start()..first])?.strip_prefix(indent));
    let mut editor = Editor {
        text: body,
        tree: Tree::of(body, Purpose::Live),
        out: text[..text.len() - body.len() + root.start()].into(),
        newline,
        unit: unit.filter(|unit| !unit.is_empty()).unwrap_or("  "),
        space: if first.is_none() || own.contains(": ") || own.contains(", ") || own.contains('\n') { " " } else { "" },
        is_in_comment: false,
    };
    editor.value(&root, wanted, Spacing { indent, has_lines: first.is_none() || own.contains('\n') })?;
    Some(editor.out + &body[root.end()..])
}

struct Editor<'t> {
    text: &'t str,
    tree: Tree<'t>,
    out: String,
    newline: &'t str,
    /// One level of indentation.
    unit: &'t str,
    /// What follows a colon, and a comma within a line.
    space: &'t str,
    /// Whether `out` ends in a `//` comment.
    is_in_comment: bool,
}

/// How the elements of a list or map are laid out.
#[derive(Clone, Copy)]
struct Spacing<'i> {
    indent: &'i str,
    /// Whether each has a line of its own.
    has_lines: bool,
}

/// One item or member of the edited text. An index is that of the element in the live text.
enum Element<'a> {
    Same(usize),
    Edited { index: usize, have: &'a Value<'a>, wanted: &'a Node },
    NewItem(&'a Node),
    NewMember(&'a Member),
}

impl Element<'_> {
    fn index(&self) -> Option<usize> {
        if let Self::Same(index) | Self::Edited { index, .. } = self { Some(*index) } else { None }
    }
}

impl<'t> Editor<'t> {
    fn digest(&self, value: &Value<'_>) -> Option<Digest> {
        Some(respell(&self.tree.node(value, 0).ok()?, &mut Vec::new()).ok()?.item_digest())
    }

    fn value(&mut self, have: &Value<'_>, wanted: &Node, around: Spacing<'_>) -> Option<()> {
        match (have, &wanted.shape) {
            (Value::Object(have), Shape::Map(wanted)) => self.map(have, wanted, around)?,
            (Value::Array(have), Shape::List(wanted)) => self.list(have, wanted, around)?,
            _ if self.digest(have) == Some(wanted.item_digest()) => self.copy(have.start()..have.end()),
            _ => self.write(wanted, around),
        }
        (self.out.len() <= MAX_OUTPUT).then_some(())
    }

    fn copy(&mut self, range: Range<usize>) {
        self.out.push_str(&self.text[range]);
    }

    fn write(&mut self, node: &Node, spacing: Spacing<'_>) {
        for (index, line) in document::to_json_text(node).lines().enumerate() {
            let code = line.trim_start_matches(' ');
            if self.out.len() > MAX_OUTPUT {
                return;
            } else if index > 0 && spacing.has_lines {
                self.out.extend([self.newline, spacing.indent, &self.unit.repeat((line.len() - code.len()) / 2)]);
            } else if self.out.ends_with(',') {
                self.out.push_str(self.space);
            }
            self.out.push_str(code);
        }
    }

    /// No key moves. If the text has a key twice, the last one is edited.
    fn map(&mut self, have: &Object<'_>, wanted: &[Member], around: Spacing<'_>) -> Option<()> {
        let last: HashMap<_, _> = have.properties.iter().map(|property| property.name.as_str()).zip(0..).collect();
        let new = additions(wanted, |key| last.get(key).map(|index| *index..index + 1), have.properties.len());
        let mut placed: Vec<_> = new.into_iter().map(|(at, member)| (at, Element::NewMember(member))).collect();
        let values = by_key(wanted);
        for (index, property) in have.properties.iter().enumerate() {
            let Some(wanted) = values.get(property.name.as_str()) else { continue };
            let is_last = last[property.name.as_str()] == index;
            let edited = Element::Edited { index, have: &property.value, wanted };
            placed.push((index, if is_last { edited } else { Element::Same(index) }));
        }
        placed.sort_by_key(|(at, _)| *at);
        let elements: Vec<_> = placed.into_iter().map(|(_, element)| element).collect();
        let ranges: Vec<_> = have.properties.iter().map(|property| property.start()..property.end()).collect();
        self.container(have.start()..have.end(), &ranges, &elements, around)
    }

    fn list(&mut self, have: &Array<'_>, wanted: &[Node], around: Spacing<'_>) -> Option<()> {
        let found = pair_up(have.elements.iter().map(|item| self.digest(item)), wanted.iter().map(Node::item_digest));
        let element = |(item, index): (_, Option<usize>)| index.map_or(Element::NewItem(item), Element::Same);
        let elements: Vec<_> = wanted.iter().zip(found).map(element).collect();
        let ranges: Vec<_> = have.elements.iter().map(|item| item.start()..item.end()).collect();
        self.container(have.start()..have.end(), &ranges, &elements, around)
    }

    /// Writes spaces and comments. After a `//` comment, they must start with a line break.
    fn gap(&mut self, text: &str, spacing: Spacing<'_>) {
        if self.is_in_comment && !text.trim_start_matches([' ', '\t']).starts_with(['\r', '\n']) {
            self.out.extend([self.newline, spacing.indent]);
        }
        self.out.push_str(text);
        self.is_in_comment = ends_in_line_comment(text);
    }

    /// Writes the list or map at `whole` with new `elements`. `have` has the ranges of those that it has now. When an
    /// element is removed, the comments above it stay.
    fn container(
        &mut self,
        whole: Range<usize>,
        have: &[Range<usize>],
        elements: &[Element<'_>],
        around: Spacing<'_>,
    ) -> Option<()> {
        let gaps: Vec<Gap<'t>> = gaps_between(self.text, &whole, have).map(Gap::of).collect();
        let (closing, before_each) = gaps.split_last()?;
        let deeper = [around.indent, self.unit].concat();
        let spacing = match before_each.iter().find_map(|gap| indent_after(gap.lead)) {
            Some(indent) => Spacing { indent, has_lines: true },
            // A comment between brackets on one line keeps them on that line.
            None if have.is_empty() && around.has_lines && (is_blank(closing.lead) || closing.lead.contains('\n')) => {
                Spacing { indent: &deeper, has_lines: true }
            }
            None => Spacing { has_lines: false, ..around },
        };
        // An element that has no suitable spaces of its own gets one of these leads.
        let own_line = [self.newline, spacing.indent].concat();
        let blank_lead = |index: usize| before_each.get(index).map(|gap| gap.lead).filter(|lead| is_blank(lead));
        let first_lead = blank_lead(0).unwrap_or(if spacing.has_lines { &own_line } else { "" });
        let later_lead = if spacing.has_lines { &own_line } else { blank_lead(1).unwrap_or(self.space) };
        let staying: HashSet<_> = elements.iter().filter_map(Element::index).collect();
        let mut gone = (0..have.len()).filter(|index| !staying.contains(index)).peekable();

        self.copy(whole.start..whole.start + 1);
        let inner_start = self.out.len();
        self.gap(gaps[0].tail, spacing);
        let gets_first_elements = have.is_empty() && !elements.is_empty();
        if gets_first_elements {
            self.comments(closing.lead, spacing);
        }
        // The index of the element that would come next in the text.
        let mut next = 0;
        for (position, element) in elements.iter().enumerate() {
            while let Some(index) = gone.next_if(|index| *index <= element.index().unwrap_or(next)) {
                self.comments(gaps[index].lead, spacing);
                next = next.max(index + 1);
            }
            let usual = if position == 0 { first_lead } else { later_lead };
            let own = element.index().filter(|index| (*index == 0) == (position == 0) || !is_blank(gaps[*index].lead));
            self.gap(own.map_or(usual, |index| gaps[index].lead), spacing);
            self.element(element, have, spacing)?;
            let after = element.index().map(|index| gaps[index + 1]).unwrap_or_default();
            if position + 1 < elements.len() || closing.has_comma {
                self.out.extend([after.before_comma, ","]);
            } else {
                self.comments(after.before_comma, spacing);
            }
            if !after.tail.is_empty() {
                self.gap(after.tail, spacing);
            }
            next = element.index().map_or(next, |index| index + 1);
        }
        for index in gone {
            self.comments(gaps[index].lead, spacing);
        }

        if gets_first_elements {
            let last_line = [self.newline, around.indent].concat();
            let spaces = if is_blank(closing.lead) { "" } else { &closing.lead[closing.lead.trim_end().len()..] };
            self.gap(if spacing.has_lines { &last_line } else { spaces }, around);
        } else {
            self.gap(closing.lead, around);
        }
        if elements.is_empty() && !have.is_empty() && is_blank(&self.out[inner_start..]) {
            self.out.truncate(inner_start);
        }
        self.copy(whole.end - 1..whole.end);
        Some(())
    }

    /// Writes only the comments of a gap.
    fn comments(&mut self, gap: &str, spacing: Spacing<'_>) {
        if !is_blank(gap) {
            self.gap(gap.trim_end(), spacing);
        }
    }

    fn element(&mut self, element: &Element<'_>, have: &[Range<usize>], spacing: Spacing<'_>) -> Option<()> {
        match element {
            Element::Same(index) => self.copy(have[*index].clone()),
            Element::Edited { index, have: value, wanted } => {
                self.copy(have[*index].start..value.start());
                self.value(value, wanted, spacing)?;
            }
            Element::NewItem(item) => self.write(item, spacing),
            Element::NewMember(member) => {
                let key = document::to_json_text(&Node::string(0, &member.key.text));
                self.out.extend([key.trim_end(), ":", self.space]);
                self.write(&member.value, spacing);
            }
        }
        (self.out.len() <= MAX_OUTPUT).then_some(())
    }
}
