//! Makes a YAML text mean another tree, by changing only the lines of what differs.
//!
//! A list or map in block style is a run of *blocks* of lines, one for each item or member, with comments and blank
//! lines between them. Blocks are kept, dropped or added. Anything else that differs is written anew, below its key.

use std::{collections::BTreeMap, ops::Range};

use foldhash::HashSet;

use super::{Likeness, Member, Node, Scalar, Shape, Style, pair_up, parse_one, to_yaml_text};
use crate::lines;

/// An edit below an anchor changes its aliases too, and a further pass spells those out.
const PASSES: usize = 4;
const BOM: &str = "\u{feff}";

/// None unless the result was read back and means exactly `wanted`.
pub fn edit(text: &str, wanted: &Node) -> Option<String> {
    // A block scalar can take in the blank lines below it, and one in quotes cannot.
    edit_as(text, wanted).or_else(|| edit_as(text, &without_blocks(wanted)))
}

fn edit_as(text: &str, wanted: &Node) -> Option<String> {
    let body = text.trim_start_matches(BOM);
    let newline = if body.split_inclusive('\n').next().is_some_and(|it| it.ends_with("\r\n")) { "\r\n" } else { "\n" };
    let mut is_open = !body.is_empty() && !body.ends_with('\n');
    let (mut edited, digest) =
        (format!("{body}{}", if is_open { newline } else { "" }), wanted.digest(Likeness::Spelling));
    let is_wanted = |root: &Option<Node>| root.as_ref().is_some_and(|root| root.digest(Likeness::Spelling) == digest);
    let (mut root, mut gone) = (parse_one(&edited).ok()?, HashSet::default());
    for _ in 0..=PASSES {
        if is_wanted(&root) {
            // A block scalar may need its newline.
            let open =
                edited.strip_suffix(newline).filter(|it| is_open && parse_one(it).is_ok_and(|it| is_wanted(&it)));
            return Some(format!("{}{}", &text[..text.len() - body.len()], open.unwrap_or(&edited)));
        }
        let lines = lines::ended(&edited).collect();
        let mut editor =
            Editor { lines, newline, gone: &gone, out: String::with_capacity(edited.len()), rewrote_last_flow: false };
        editor.document(root.as_ref(), wanted);
        let Editor { out, rewrote_last_flow, .. } = editor;
        if let Ok(next) = parse_one(&out) {
            (root, edited, is_open) = (next, out, is_open && !rewrote_last_flow);
        } else {
            let staying: HashSet<_> = names(&out, '&').collect();
            gone.extend(names(&edited, '&').filter(|name| !staying.contains(name)).map(str::to_owned));
        }
    }
    None
}

/// The anchors or the aliases in a text, and what looks like one.
fn names(text: &str, sign: char) -> impl Iterator<Item = &str> {
    text.split(sign).skip(1).filter_map(|rest| rest.split(|c: char| c.is_whitespace() || ",[]{}:".contains(c)).next())
}

fn without_blocks(node: &Node) -> Node {
    let shape = match &node.shape {
        Shape::Scalar(scalar @ Scalar { style: Style::Literal | Style::Folded, .. }) => {
            Shape::Scalar(Scalar { style: Style::Double, ..scalar.clone() })
        }
        Shape::Scalar(_) => return node.clone(),
        Shape::List(items) => Shape::List(items.iter().map(without_blocks).collect()),
        Shape::Map(members) => {
            Shape::Map(members.iter().map(|it| Member { value: without_blocks(&it.value), ..it.clone() }).collect())
        }
    };
    Node { shape, ..node.clone() }
}

struct Editor<'a> {
    lines: Vec<&'a str>,
    newline: &'a str,
    /// The anchors that go with their entries, so that their aliases have to be spelled out.
    gone: &'a HashSet<String>,
    out: String,
    /// Whether the last line was in flow style and is written anew. It then gets its newline.
    rewrote_last_flow: bool,
}

/// A list or map in block style.
struct Layout {
    column: usize,
    blocks: Vec<Block>,
    /// The comments and blank lines before the first block, and after the last.
    head: Range<usize>,
    tail: Range<usize>,
}

struct Block {
    /// The comments and blank lines since the block before.
    gap: Range<usize>,
    lines: Range<usize>,
    /// The index of its item or member. None for a `<<`.
    child: Option<usize>,
}

pub(super) fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

pub(super) fn has_content(line: &str) -> bool {
    !line.trim_ascii().is_empty() && !line.trim_ascii_start().starts_with('#')
}

fn starts_with_word(line: &str, word: &str) -> bool {
    line.strip_prefix(word).is_some_and(|rest| rest.starts_with([' ', '\t', '\r', '\n']))
}

/// A line's content, and its comment with the white space before that.
pub fn split_comment(line: &str) -> (&str, &str) {
    let (line, mut quote, mut before) = (line.trim_end_matches(['\r', '\n']), None, ' ');
    for (at, c) in line.char_indices() {
        match (quote, c) {
            (None, '#') if before.is_whitespace() => return line.split_at(line[..at].trim_end().len()),
            (None, '"' | '\'') if before.is_whitespace() || "[{,'".contains(before) => quote = Some(c),
            (Some(open), _) if c == open && !(c == '"' && before == '\\') => quote = None,
            _ => {}
        }
        before = c;
    }
    line.split_at(line.trim_end().len())
}

impl Editor<'_> {
    fn document(&mut self, have: Option<&Node>, wanted: &Node) {
        let is_marker = |line: &str| ["---", "..."].iter().any(|marker| starts_with_word(line, marker));
        let is_prologue = |line: &str| !has_content(line) || line.starts_with('%') || split_comment(line).0 == "---";
        let start = self.lines.iter().take_while(|line| is_prologue(line)).count();
        let end = (start + 1..self.lines.len()).find(|at| is_marker(self.lines[*at])).unwrap_or(self.lines.len());
        self.copy(0..start);
        match have.and_then(|have| Some((have, self.layout(have, start..end)?))) {
            Some((have, layout)) if Self::can_edit(have, wanted) => self.children(have, wanted, &layout),
            _ if start == end => self.write(wanted, 0),
            _ => self.rewrite(have, start..end, wanted),
        }
        self.copy(end..self.lines.len());
    }

    /// None unless these lines have `node` in block style.
    fn layout(&self, node: &Node, lines: Range<usize>) -> Option<Layout> {
        let first = lines.clone().find(|at| has_content(self.lines[*at]))?;
        let column = indent(self.lines[first]);
        let begins =
            |at: &usize, word| indent(self.lines[*at]) == column && starts_with_word(&self.lines[*at][column..], word);
        let mut starts: Vec<_> = match &node.shape {
            Shape::Scalar(_) => return None,
            _ if self.lines[first][column..].starts_with(['[', '{', '*', '?']) => return None,
            Shape::List(items) => {
                let dashes: Vec<_> = lines.clone().filter(|at| begins(at, "-")).zip((0..).map(Some)).collect();
                (dashes.len() == items.len()).then_some(dashes)?
            }
            Shape::Map(members) => {
                // What a `<<` brings in stands elsewhere, or deeper.
                let own = members.iter().enumerate().map(|(index, member)| (member.line as usize - 1, Some(index)));
                let own =
                    own.filter(|(at, _)| lines.contains(at) && indent(self.lines[*at]) == column && !begins(at, "<<:"));
                own.chain(lines.clone().filter(|at| begins(at, "<<:")).map(|at| (at, None))).collect()
            }
        };
        starts.sort_unstable();
        if starts.first()?.0 != first || !starts.is_sorted_by(|a, b| a.0 < b.0) {
            return None;
        }
        let (mut blocks, mut end) = (Vec::new(), first);
        for (index, (start, child)) in starts.iter().enumerate() {
            let next = starts.get(index + 1).map_or(lines.end, |(next, _)| *next);
            // A tab alone is text in a block scalar, and an error to Go anywhere else.
            let is_blank = |line: &str| line.trim_matches([' ', '\r', '\n']).is_empty();
            let is_inside = |line: &str| has_content(line) || (!is_blank(line) && indent(line) > column);
            let last = (*start..next).rfind(|at| is_inside(self.lines[*at]))?;
            blocks.push(Block { gap: end..*start, lines: *start..last + 1, child: *child });
            end = last + 1;
        }
        Some(Layout { column, blocks, head: lines.start..first, tail: end..lines.end })
    }

    /// The layout of a member's value, if that starts below its key.
    fn layout_below(&self, value: &Node, lines: &Range<usize>) -> Option<Layout> {
        let key = split_comment(self.lines[lines.start]).0;
        let is_bare = key.ends_with(':') || key.rsplit(' ').next().is_some_and(|word| word.starts_with('&'));
        self.layout(value, lines.start + 1..lines.end).filter(|_| is_bare)
    }

    fn can_edit(have: &Node, wanted: &Node) -> bool {
        let is_alike = have.tag.is_none() && wanted.tag.is_none() && !wanted.is_empty();
        is_alike
            && matches!((&have.shape, &wanted.shape), (Shape::List(_), Shape::List(_)) | (Shape::Map(_), Shape::Map(_)))
    }

    fn dangles(&self, lines: &Range<usize>) -> bool {
        let mut aliases = self.lines[lines.clone()].iter().flat_map(|line| names(line, '*'));
        !self.gone.is_empty() && aliases.any(|name| self.gone.contains(name))
    }

    fn children(&mut self, have: &Node, wanted: &Node, layout: &Layout) {
        self.copy(layout.head.clone());
        match (&have.shape, &wanted.shape) {
            (Shape::List(have), Shape::List(wanted)) => self.items(have, wanted, layout),
            (Shape::Map(have), Shape::Map(wanted)) => self.members(have, wanted, layout),
            _ => {}
        }
        self.copy(layout.tail.clone());
    }

    /// An item that moves takes along the comments above it. Those above one that goes pass to the item that takes its
    /// place, or to the next.
    fn items(&mut self, have: &[Node], wanted: &[Node], layout: &Layout) {
        let usable = |(item, block): (&Node, &Block)| (!self.dangles(&block.lines)).then(|| item.item_digest());
        let found = pair_up(have.iter().zip(&layout.blocks).map(usable), wanted.iter().map(Node::item_digest));
        let mut stays = vec![false; have.len()];
        found.iter().flatten().for_each(|index| stays[*index] = true);
        // The blocks of items that go, as long as the comments above them are not written.
        let mut gone: BTreeMap<_, _> = layout.blocks.iter().enumerate().filter(|(index, _)| !stays[*index]).collect();
        let run_before = |index: usize| stays[..index].iter().rposition(|it| *it).map_or(0, |it| it + 1)..index;
        let mut next = 0;
        for (item, index) in wanted.iter().zip(found) {
            let Some(index) = index else {
                if let Some(replaced) = gone.remove(&next) {
                    self.copy(replaced.gap.clone());
                    next += 1;
                }
                self.write(&Node::new(1, Shape::List([item.clone()].into())), layout.column);
                continue;
            };
            run_before(index).filter_map(|it| gone.remove(&it)).for_each(|block| self.copy(block.gap.clone()));
            self.copy(layout.blocks[index].gap.start..layout.blocks[index].lines.end);
            next = index + 1;
        }
        gone.into_values().for_each(|block| self.copy(block.gap.clone()));
    }

    /// Members keep their order, and new ones go last.
    fn members(&mut self, have: &[Member], wanted: &[Member], layout: &Layout) {
        let mut missing: indexmap::IndexMap<_, _> =
            wanted.iter().map(|member| (&*member.key.text, Some(member))).collect();
        // What a `<<` brings in can be overridden, and not taken away.
        let own: HashSet<_> = layout.blocks.iter().filter_map(|block| block.child).collect();
        let inherited = || have.iter().enumerate().filter(|(index, _)| !own.contains(index)).map(|(_, it)| it);
        let inherits = inherited().all(|it| missing.contains_key(&*it.key.text))
            && !layout.blocks.iter().any(|block| block.child.is_none() && self.dangles(&block.lines));
        for Block { gap, lines, child } in &layout.blocks {
            self.copy(gap.clone());
            let Some(own) = child.map(|index| &have[index]) else {
                match split_comment(self.lines[lines.start]).1.trim() {
                    _ if inherits => self.copy(lines.clone()),
                    "" => {}
                    comment => self.out.extend([&" ".repeat(layout.column), comment, self.newline]),
                }
                continue;
            };
            match missing.get_mut(&*own.key.text).and_then(Option::take) {
                Some(member) => self.member(own, &member.value, lines),
                None => self.comments_between(&own.value, lines),
            }
        }
        for member in inherited().filter(|_| inherits) {
            let wanted = missing.get_mut(&*member.key.text);
            wanted.map(|it| {
                it.take_if(|it| it.value.digest(Likeness::Spelling) == member.value.digest(Likeness::Spelling))
            });
        }
        for member in missing.into_values().flatten() {
            self.write(&Node::new(1, Shape::Map([member.clone()].into())), layout.column);
        }
    }

    fn member(&mut self, own: &Member, wanted: &Node, lines: &Range<usize>) {
        if own.value.digest(Likeness::Spelling) == wanted.digest(Likeness::Spelling) && !self.dangles(lines) {
            return self.copy(lines.clone());
        }
        match self.layout_below(&own.value, lines) {
            Some(layout) if Self::can_edit(&own.value, wanted) => {
                self.copy(lines.start..lines.start + 1);
                self.children(&own.value, wanted, &layout);
            }
            layout => {
                // A key that is left with nothing below it was most likely written bare.
                let bare = Node::new(1, Shape::Scalar(Scalar::new("", Style::Plain)));
                let value = if layout.is_some() && wanted.is_null() { bare } else { wanted.clone() };
                let member = Node::new(1, Shape::Map([Member { value, ..own.clone() }].into()));
                self.rewrite(Some(&own.value), lines.clone(), &member);
            }
        }
    }

    /// Keeps the comments of a member that goes, unless they are inside an entry.
    fn comments_between(&mut self, value: &Node, lines: &Range<usize>) {
        let Some(layout) = self.layout_below(value, lines) else { return };
        self.copy(layout.head);
        for block in layout.blocks {
            self.copy(block.gap);
            if let (Shape::Map(members), Some(index)) = (&value.shape, block.child) {
                self.comments_between(&members[index].value, &block.lines);
            }
        }
        self.copy(layout.tail);
    }

    /// Writes `wanted` in the place of these lines. Their comments stay on or beside its first line.
    fn rewrite(&mut self, have: Option<&Node>, lines: Range<usize>, wanted: &Node) {
        let (first, is_text) =
            (self.lines[lines.start], have.is_some_and(|it| it.meaning().is_some() && !it.is_null()));
        let (column, mut comments) = (indent(first), String::new());
        for line in self.lines[lines.start + 1..lines.end].iter().filter(|_| !is_text) {
            match split_comment(line).1.trim() {
                _ if !has_content(line) => comments.push_str(line),
                "" => {}
                comment => comments.extend([&" ".repeat(column), comment, self.newline]),
            }
        }
        self.rewrote_last_flow |=
            lines.end == self.lines.len() && self.lines[lines.end - 1].trim_end().ends_with([']', '}']);
        let start = self.out.len();
        self.write(wanted, column);
        let line = self.out[start..].split_inclusive('\n').next().unwrap_or_default();
        // Below a `|` they would be text, and below a dash they would go with that item.
        let is_key = line.trim_end().ends_with([':', ']', '}']) && !starts_with_word(line.trim_start(), "-");
        let (end, comment) = (start + line.len(), split_comment(first).1);
        if is_key {
            self.out.insert_str(end, &comments);
            self.out.insert_str(end - self.newline.len(), comment);
        } else {
            let own = if comment.trim().is_empty() {
                String::new()
            } else {
                format!("{:column$}{}{}", "", comment.trim(), self.newline)
            };
            self.out.insert_str(start, &(own + &comments));
        }
    }

    fn write(&mut self, node: &Node, column: usize) {
        for line in to_yaml_text(node).split_terminator('\n') {
            self.out.extend(std::iter::repeat_n(' ', if line.is_empty() { 0 } else { column }));
            self.out.extend([line, self.newline]);
        }
    }

    fn copy(&mut self, lines: Range<usize>) {
        self.out.extend(self.lines[lines].iter().copied());
    }
}
