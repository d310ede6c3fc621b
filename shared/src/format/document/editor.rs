//! One pass of an [edit](super::edit). The blocks of a [layout](super::layout) are kept, dropped or added. Anything else
//! that differs is written anew, below its key.

use std::{collections::BTreeMap, ops::Range};

use foldhash::{HashMap, HashSet};

use super::{
    Keys, Likeness, Member, Node, Scalar, Shape, Style,
    emit::quoted,
    layout::{Block, Layout, Outline, indent},
    pair_up, places,
    respell::landmarks,
    to_yaml_text,
};

pub(super) struct Pass<'a> {
    pub newline: &'a str,
    /// The anchors that go with their entries, so that their aliases have to be spelled out.
    pub gone: HashSet<String>,
    /// Whether every entry is in its place already, and only aliases have changed their meaning.
    pub is_repair: bool,
}

pub(super) struct Editor<'a> {
    text: Outline<'a>,
    pass: &'a Pass<'a>,
    out: String,
    /// Where each piece of `out` starts. No scalar may reach from one piece into the next.
    joints: Vec<usize>,
    /// Whether the last line was in flow style and is written anew. It then gets its newline.
    pub rewrote_last_flow: bool,
}

fn is_same(one: &Node, other: &Node) -> bool {
    one.digest(Likeness::Spelling) == other.digest(Likeness::Spelling)
}

fn can_edit(have: &Node, wanted: &Node) -> bool {
    let is_alike = have.tag.is_none() && wanted.tag.is_none() && !wanted.is_empty();
    is_alike
        && matches!((&have.shape, &wanted.shape), (Shape::List(_), Shape::List(_)) | (Shape::Map(_), Shape::Map(_)))
}

/// Whether a list gets a new item in front of its first one, which stays.
fn gains_a_first_item(have: &Node, wanted: &Node) -> bool {
    let (Shape::List(have), Shape::List(wanted)) = (&have.shape, &wanted.shape) else { return false };
    let has = |items: &[Node], item: &Node| items.iter().any(|other| other.item_digest() == item.item_digest());
    have.first().is_some_and(|first| has(wanted, first)) && wanted.first().is_some_and(|first| !has(have, first))
}

fn list_of(item: &Node) -> Node {
    Node::new(1, Shape::List([item.clone()].into()))
}

fn map_of(member: Member) -> Node {
    Node::new(1, Shape::Map([member].into()))
}

/// The one-line spelling of a block scalar, with the comment on its header.
fn in_quotes(block: &str, parent: usize) -> Option<String> {
    let list = format!("{}- {block}", " ".repeat(parent));
    let root = Keys::Decoded.parse_one(&list).ok()??;
    let Shape::Scalar(scalar) = &root.child("0")?.1.shape else { return None };
    Some(quoted(&scalar.text) + Outline::of(&list, 0).lines[0].comment)
}

impl<'a> Editor<'a> {
    pub fn new(text: Outline<'a>, pass: &'a Pass<'a>) -> Self {
        Self { text, pass, out: String::new(), joints: Vec::new(), rewrote_last_flow: false }
    }

    /// The edited text. A block scalar that would take in the blank lines or comments below it is put in quotes.
    pub fn finish(self) -> String {
        let (mut out, mut copied) = (String::with_capacity(self.out.len()), 0);
        let blocks = if self.out.contains(['|', '>']) { landmarks(&self.out).block_scalars } else { Vec::new() };
        for block in blocks {
            let next = self.joints.partition_point(|joint| *joint <= block.range.start);
            if let Some(&end) = self.joints.get(next).filter(|joint| **joint < block.range.end)
                && let Some(scalar) = in_quotes(&self.out[block.range.start..end], block.parent)
            {
                out.extend([&self.out[copied..block.range.start], &scalar, self.pass.newline]);
                copied = end;
            }
        }
        out + &self.out[copied..]
    }

    pub fn document(&mut self, have: Option<&Node>, wanted: &Node) {
        let (lines, newline) = (self.text.document(), self.pass.newline);
        let laid_out = have.and_then(|have| Some((have, self.text.layout(have, lines.clone())?)));
        let is_edited = laid_out.as_ref().is_some_and(|(have, _)| can_edit(have, wanted));
        let start = if is_edited { self.text.start_with_comments(lines.start) } else { lines.start };
        self.copy(0..start);
        let mut rest = lines.end;
        match laid_out {
            Some((have, layout)) if is_edited => {
                self.children(have, wanted, Layout { head: start..layout.head.end, ..layout });
            }
            Some((have, layout)) => {
                self.write(wanted, layout.column);
                self.push(&self.text.between_entries(have, &layout, newline));
            }
            None if lines.is_empty() => self.write(wanted, 0),
            None => {
                let column = indent(self.text.lines[lines.start].text);
                rest = self.text.end_of_block(lines.clone(), column);
                // Within the new lines, they would go with the entry that they are on.
                self.push(&self.text.only_comments(lines.start..rest, column, newline));
                self.write(wanted, column);
                self.note_rewrite(&(lines.start..rest));
            }
        }
        self.copy(rest..self.text.lines.len());
    }

    /// Whether these lines may have an alias whose anchor goes.
    fn dangles(&self, lines: &Range<usize>) -> bool {
        let is_gone = |after_star: &str| {
            let name = after_star.split(|c: char| c.is_whitespace() || ",[]{}:".contains(c)).next();
            name.is_some_and(|name| self.pass.gone.contains(name))
        };
        !self.pass.gone.is_empty()
            && self.text.lines[lines.clone()].iter().any(|line| line.code.split('*').skip(1).any(is_gone))
    }

    fn children(&mut self, have: &Node, wanted: &Node, mut layout: Layout) {
        if gains_a_first_item(have, wanted) {
            // The comments directly above the item that was first stay with it. An indented one stays where it is, since
            // below the new item it would be a part of that, and go with it.
            let above = self.text.start_with_comments(layout.head.end).max(layout.head.start)..layout.head.end;
            let comments = self.text.end_of_block(above, layout.column)..layout.head.end;
            layout.head.end = comments.start;
            layout.blocks[0].gap = comments;
        }
        self.copy(layout.head.clone());
        match (&have.shape, &wanted.shape) {
            (Shape::List(have), Shape::List(wanted)) => self.items(have, wanted, &layout),
            (Shape::Map(have), Shape::Map(wanted)) => self.members(have, wanted, &layout),
            _ => {}
        }
        self.copy(layout.tail.clone());
    }

    /// An item that moves takes along the comments above it. Those above one that goes pass to the item that takes its
    /// place, or to the next.
    fn items(&mut self, have: &[Node], wanted: &[Node], layout: &Layout) {
        let found = if self.pass.is_repair && have.len() == wanted.len() {
            (0..have.len()).map(Some).collect()
        } else {
            pair_up(have.iter().map(|item| Some(item.item_digest())), wanted.iter().map(Node::item_digest))
        };
        let mut stays = vec![false; have.len()];
        for index in found.iter().flatten() {
            stays[*index] = true;
        }
        // The blocks of items that go, as long as the comments above them are not written.
        let mut gone: BTreeMap<_, _> = layout.blocks.iter().enumerate().filter(|(index, _)| !stays[*index]).collect();
        let run_before =
            |index: usize| stays[..index].iter().rposition(|stays| *stays).map_or(0, |last| last + 1)..index;
        let mut next = 0;
        for (item, index) in wanted.iter().zip(found) {
            let Some(index) = index else {
                if let Some(replaced) = gone.remove(&next) {
                    self.copy(replaced.gap.clone());
                    next += 1;
                }
                self.write(&list_of(item), layout.column);
                continue;
            };
            for block in run_before(index).filter_map(|before| gone.remove(&before)) {
                self.copy(block.gap.clone());
            }
            let Block { gap, lines, .. } = &layout.blocks[index];
            self.copy(gap.clone());
            if self.dangles(lines) || (self.pass.is_repair && !is_same(&have[index], item)) {
                self.spell_out(&have[index], item, lines, layout.column);
            } else {
                self.copy(lines.clone());
            }
            next = index + 1;
        }
        for block in gone.into_values() {
            self.copy(block.gap.clone());
        }
    }

    /// Edits an item whose aliases no longer mean what they did. Without its dash, it is a document of its own.
    fn spell_out(&mut self, have: &Node, wanted: &Node, lines: &Range<usize>, column: usize) {
        let is_dash_alone = self.text.lines[lines.start].code.trim() == "-";
        let start = lines.start + usize::from(is_dash_alone);
        let text = self.text.text(start..lines.end).replacen('-', " ", usize::from(!is_dash_alone));
        let mut inner = Editor::new(Outline::of(&text, self.text.lines_above + start), self.pass);
        inner.document(Some(have), wanted);
        let mut edited = inner.finish();
        if is_dash_alone {
            self.copy(lines.start..start);
            return self.push(&edited);
        }
        let outline = Outline::of(&edited, 0);
        let above: usize =
            outline.lines.iter().take_while(|line| !line.has_content()).map(|line| line.text.len()).sum();
        if indent(&edited[above..]) < column + 2 {
            return self.write(&list_of(wanted), column);
        }
        edited.replace_range(above + column..=above + column, "-");
        self.push(&edited);
    }

    /// Members keep their order. A new one goes beside its neighbour in `wanted`, or last if the map has a `<<`.
    fn members(&mut self, have: &[Member], wanted: &[Member], layout: &Layout) {
        let values: HashMap<_, _> = wanted.iter().map(|member| (&*member.key.text, &member.value)).collect();
        let blocks = layout.blocks.iter().enumerate();
        let own: HashMap<_, _> = blocks.filter_map(|(at, block)| Some((&*have[block.child?].key.text, at))).collect();
        let inherited = have.iter().filter(|member| !own.contains_key(&*member.key.text));
        let inherited: HashMap<_, _> = inherited.map(|member| (&*member.key.text, &member.value)).collect();
        // What a `<<` brings in can be overridden, and not taken away.
        let inherits = inherited.keys().all(|key| values.contains_key(key))
            && !layout.blocks.iter().any(|block| block.child.is_none() && self.dangles(&block.lines));

        let mut extents = vec![None; wanted.len()];
        if own.len() == layout.blocks.len() {
            extents = wanted.iter().map(|member| own.get(&*member.key.text).map(|at| *at..at + 1)).collect();
        }
        let mut new_before = vec![Vec::new(); layout.blocks.len() + 1];
        for (member, place) in wanted.iter().zip(places(&extents, layout.blocks.len())) {
            let key = &*member.key.text;
            let is_inherited = inherits && inherited.get(key).is_some_and(|value| is_same(value, &member.value));
            if !own.contains_key(key) && !is_inherited {
                new_before[place].push(member);
            }
        }

        for (at, new) in new_before.into_iter().enumerate() {
            for member in new {
                self.write(&map_of(member.clone()), layout.column);
            }
            let Some(Block { gap, lines, child }) = layout.blocks.get(at) else { break };
            self.copy(gap.clone());
            match child.map(|index| &have[index]) {
                None if inherits => self.copy(lines.clone()),
                None => self.push(&self.text.only_comments(lines.clone(), layout.column, self.pass.newline)),
                Some(member) => match values.get(&*member.key.text) {
                    Some(value) => self.member(member, value, lines),
                    None => self.push(&self.text.around_entries(&member.value, lines, self.pass.newline)),
                },
            }
        }
    }

    fn member(&mut self, own: &Member, wanted: &Node, lines: &Range<usize>) {
        if is_same(&own.value, wanted) && !self.dangles(lines) {
            return self.copy(lines.clone());
        }
        let (column, newline) = (indent(self.text.lines[lines.start].text), self.pass.newline);
        let (value, comments) = match self.text.layout_below(&own.value, lines) {
            Some(layout) if can_edit(&own.value, wanted) => {
                self.copy(lines.start..lines.start + 1);
                return self.children(&own.value, wanted, layout);
            }
            Some(layout) => {
                // A key that is left with nothing below it was most likely written bare.
                let bare = Node::new(1, Shape::Scalar(Scalar::new("", Style::Plain)));
                let value = if wanted.is_null() { bare } else { wanted.clone() };
                (value, self.text.between_entries(&own.value, &layout, newline))
            }
            None => (wanted.clone(), self.text.only_comments(lines.start + 1..lines.end, column, newline)),
        };
        let written = self.indented(&map_of(Member { value, ..own.clone() }), column);
        let (first, rest) = written.split_once(newline).unwrap_or_default();
        let comment = self.text.lines[lines.start].comment;
        let space = if comment.starts_with('#') { " " } else { "" };
        let first = [first, space, comment, newline].concat();
        // Below a `|` the comments would be text.
        let is_key = rest.is_empty() || written.lines().next().is_some_and(|line| line.ends_with(':'));
        self.push(&if is_key { [&first, &comments, rest].concat() } else { [&comments, &first, rest].concat() });
        self.note_rewrite(lines);
    }

    fn note_rewrite(&mut self, lines: &Range<usize>) {
        let last = &self.text.lines[lines.end - 1];
        self.rewrote_last_flow |=
            lines.end == self.text.lines.len() && !last.is_in_scalar && last.text.trim_end().ends_with([']', '}']);
    }

    fn indented(&self, node: &Node, column: usize) -> String {
        let mut out = String::new();
        for line in to_yaml_text(node).split_terminator('\n') {
            out.extend(std::iter::repeat_n(' ', if line.is_empty() { 0 } else { column }));
            out.extend([line, self.pass.newline]);
        }
        out
    }

    fn write(&mut self, node: &Node, column: usize) {
        self.push(&self.indented(node, column));
    }

    fn copy(&mut self, lines: Range<usize>) {
        self.joints.push(self.out.len());
        self.out.extend(self.text.lines[lines].iter().map(|line| line.text));
    }

    fn push(&mut self, text: &str) {
        self.joints.push(self.out.len());
        self.out.push_str(text);
    }
}
