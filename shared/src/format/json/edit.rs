//! Makes a JSON text mean another tree, by changing only the elements that differ and the commas beside them.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use jsonc_parser::{
    ast::{Array, Object, Value},
    common::Ranged,
};

use super::{
    gap::{Gap, ends_in_line_comment, indent_after, is_blank},
    read::{Tree, is_json, name, parse},
    respell,
};
use crate::format::{
    Digest,
    document::{self, Member, Node, Shape, pair_up, places},
    scan,
    spelled::without_bom,
    tree::Purpose,
};

/// Writing stops here. No object holds half as much, and deep indentation could make far more.
const MAX_OUTPUT: usize = 4 << 20;

/// None if the text is not JSON.
pub fn edit(text: &str, wanted: &Node) -> Option<String> {
    let (body, newline) = (without_bom(text), scan::usual_end(text));
    let Some(root) = parse(body).ok().filter(|_| is_json(body))? else {
        let gap = if is_blank(body) || body.ends_with('\n') { "" } else { newline };
        return Some([text, gap, &document::to_json_text(wanted).replace('\n', newline)].concat());
    };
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
    editor.value(&root, wanted, Layout { indent, has_lines: first.is_none() || own.contains('\n') })?;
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

/// How the elements of a list or map stand.
#[derive(Clone, Copy)]
struct Layout<'i> {
    indent: &'i str,
    /// Whether each has a line of its own.
    has_lines: bool,
}

/// One element of the next text.
enum Element<'a> {
    /// The one of the text with this index, as it is.
    Same(usize),
    /// The same, with its value edited.
    Edited(usize, &'a Value<'a>, &'a Node),
    NewItem(&'a Node),
    NewMember(&'a Member),
}

impl Element<'_> {
    fn index(&self) -> Option<usize> {
        if let Self::Same(index) | Self::Edited(index, ..) = self { Some(*index) } else { None }
    }
}

impl<'t> Editor<'t> {
    fn digest(&self, value: &Value<'_>) -> Option<Digest> {
        Some(respell(&self.tree.node(value, 0).ok()?, &mut Vec::new()).ok()?.item_digest())
    }

    fn value(&mut self, have: &Value<'_>, wanted: &Node, around: Layout<'_>) -> Option<()> {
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

    fn write(&mut self, node: &Node, layout: Layout<'_>) {
        for (index, line) in document::to_json_text(node).lines().enumerate() {
            let code = line.trim_start_matches(' ');
            if self.out.len() > MAX_OUTPUT {
                return;
            } else if index > 0 && layout.has_lines {
                self.out.extend([self.newline, layout.indent, &self.unit.repeat((line.len() - code.len()) / 2)]);
            } else if self.out.ends_with(',') {
                self.out.push_str(self.space);
            }
            self.out.push_str(code);
        }
    }

    /// No key moves. Of one that the text has twice, the last is edited.
    fn map(&mut self, have: &Object<'_>, wanted: &[Member], around: Layout<'_>) -> Option<()> {
        let last: HashMap<_, _> = have.properties.iter().map(|property| name(&property.name)).zip(0..).collect();
        let extent = |member: &Member| last.get(&*member.key.text).map(|index| *index..index + 1);
        let extents: Vec<_> = wanted.iter().map(extent).collect();
        let mut new: Vec<Vec<_>> = (0..=have.properties.len()).map(|_| Vec::new()).collect();
        for ((member, extent), at) in wanted.iter().zip(&extents).zip(places(&extents, have.properties.len())) {
            if extent.is_none() {
                new[at].push(Element::NewMember(member));
            }
        }
        let wanted: HashMap<_, _> = wanted.iter().map(|member| (&*member.key.text, &member.value)).collect();
        let mut elements = Vec::new();
        for (index, new) in new.into_iter().enumerate() {
            elements.extend(new);
            let Some(property) = have.properties.get(index) else { break };
            match wanted.get(name(&property.name)) {
                Some(value) if last[name(&property.name)] == index => {
                    elements.push(Element::Edited(index, &property.value, value));
                }
                Some(_) => elements.push(Element::Same(index)),
                None => {}
            }
        }
        let ranges: Vec<_> = have.properties.iter().map(|property| property.start()..property.end()).collect();
        self.container(have.start()..have.end(), &ranges, &elements, around)
    }

    fn list(&mut self, have: &Array<'_>, wanted: &[Node], around: Layout<'_>) -> Option<()> {
        let found = pair_up(have.elements.iter().map(|item| self.digest(item)), wanted.iter().map(Node::item_digest));
        let element = |(item, index): (_, Option<usize>)| index.map_or(Element::NewItem(item), Element::Same);
        let elements: Vec<_> = wanted.iter().zip(found).map(element).collect();
        let ranges: Vec<_> = have.elements.iter().map(|item| item.start()..item.end()).collect();
        self.container(have.start()..have.end(), &ranges, &elements, around)
    }

    /// Writes spaces and comments. After a `//` comment, they must start with a line break.
    fn gap(&mut self, text: &str, layout: Layout<'_>) {
        if self.is_in_comment && !text.trim_start_matches([' ', '\t']).starts_with(['\r', '\n']) {
            self.out.extend([self.newline, layout.indent]);
        }
        self.out.push_str(text);
        self.is_in_comment = ends_in_line_comment(text);
    }

    /// `have` has the ranges of the elements in `whole`. The comments above one that goes stay.
    fn container(
        &mut self,
        whole: Range<usize>,
        have: &[Range<usize>],
        elements: &[Element<'_>],
        around: Layout<'_>,
    ) -> Option<()> {
        let starts = [whole.start + 1].into_iter().chain(have.iter().map(|range| range.end));
        let ends = have.iter().map(|range| range.start).chain([whole.end - 1]);
        let gaps: Vec<Gap<'t>> = starts.zip(ends).map(|(start, end)| Gap::of(&self.text[start..end])).collect();
        let (opening, closing) = (&gaps[0], &gaps[have.len()]);
        let deeper = [around.indent, self.unit].concat();
        let layout = match gaps[..have.len()].iter().find_map(|gap| indent_after(gap.lead)) {
            Some(indent) => Layout { indent, has_lines: true },
            // A comment between brackets on one line keeps them on that line.
            None if have.is_empty() && around.has_lines && (is_blank(closing.lead) || closing.lead.contains('\n')) => {
                Layout { indent: &deeper, has_lines: true }
            }
            None => Layout { has_lines: false, ..around },
        };
        let leads = Leads::of(&gaps[..have.len()], layout, self);
        let staying: HashSet<_> = elements.iter().filter_map(Element::index).collect();
        let mut gone = (0..have.len()).filter(|index| !staying.contains(index)).peekable();

        self.copy(whole.start..whole.start + 1);
        let inner_start = self.out.len();
        self.gap(opening.tail, layout);
        let is_filled = have.is_empty() && !elements.is_empty();
        if is_filled {
            self.comments(closing.lead, layout);
        }
        // The index of the element that would come next in the text.
        let mut next = 0;
        for (position, element) in elements.iter().enumerate() {
            while let Some(index) = gone.next_if(|index| *index <= element.index().unwrap_or(next)) {
                self.comments(gaps[index].lead, layout);
                next = next.max(index + 1);
            }
            let usual = if position == 0 { &leads.first } else { &leads.later };
            let own = element.index().filter(|index| (*index == 0) == (position == 0) || !is_blank(gaps[*index].lead));
            self.gap(own.map_or(usual, |index| gaps[index].lead), layout);
            self.element(element, have, layout)?;
            let after = element.index().map(|index| &gaps[index + 1]);
            let has_comma = position + 1 < elements.len() || closing.has_comma;
            self.separator(after.unwrap_or(&Gap::default()), has_comma, layout);
            next = element.index().map_or(next, |index| index + 1);
        }
        gone.for_each(|index| self.comments(gaps[index].lead, layout));

        if is_filled {
            let own_line = [self.newline, around.indent].concat();
            let spaces = if is_blank(closing.lead) { "" } else { &closing.lead[closing.lead.trim_end().len()..] };
            self.gap(if layout.has_lines { &own_line } else { spaces }, around);
        } else {
            self.gap(closing.lead, around);
        }
        if elements.is_empty() && !have.is_empty() && is_blank(&self.out[inner_start..]) {
            self.out.truncate(inner_start);
        }
        self.copy(whole.end - 1..whole.end);
        Some(())
    }

    /// Keeps only the comments of a gap.
    fn comments(&mut self, gap: &str, layout: Layout<'_>) {
        if !is_blank(gap) {
            self.gap(gap.trim_end(), layout);
        }
    }

    fn element(&mut self, element: &Element<'_>, have: &[Range<usize>], layout: Layout<'_>) -> Option<()> {
        match element {
            Element::Same(index) => self.copy(have[*index].clone()),
            Element::Edited(index, value, wanted) => {
                self.copy(have[*index].start..value.start());
                self.value(value, wanted, layout)?;
            }
            Element::NewItem(item) => self.write(item, layout),
            Element::NewMember(member) => {
                let key = document::to_json_text(&Node::string(0, &member.key.text));
                self.out.extend([key.trim_end(), ":", self.space]);
                self.write(&member.value, layout);
            }
        }
        (self.out.len() <= MAX_OUTPUT).then_some(())
    }

    /// What follows an element on its line.
    fn separator(&mut self, after: &Gap<'_>, has_comma: bool, layout: Layout<'_>) {
        if has_comma {
            self.out.extend([after.before_comma, ","]);
        } else {
            self.comments(after.before_comma, layout);
        }
        if !after.tail.is_empty() {
            self.gap(after.tail, layout);
        }
    }
}

/// The spaces before an element that has none of its own.
struct Leads {
    first: String,
    later: String,
}

impl Leads {
    /// `gaps` are those before each element of the text.
    fn of(gaps: &[Gap<'_>], layout: Layout<'_>, editor: &Editor<'_>) -> Self {
        let own_line = [editor.newline, layout.indent].concat();
        let blank = |index: usize| gaps.get(index).map(|gap| gap.lead).filter(|lead| is_blank(lead));
        if layout.has_lines {
            Self { first: blank(0).unwrap_or(&own_line).into(), later: own_line }
        } else {
            Self { first: blank(0).unwrap_or_default().into(), later: blank(1).unwrap_or(editor.space).into() }
        }
    }
}
