//! Reads a long text in pieces, which are kept, so that the next version of it costs only the pieces that differ.
//!
//! A text is cut at *seams*: lines at which its reader starts afresh, provided that all before them is whole. Where a
//! piece cannot be read alone, the caller reads the whole text, so no fault is ever told of a piece.

use std::{
    cell::RefCell,
    hash::{BuildHasher as _, Hash},
};

use foldhash::quality::FixedState;

use super::{Member, Node, Shape};
use crate::{
    api::count,
    format::{kept, scan},
};

/// A shorter text is read whole.
pub const LONG: usize = 2 << 10;
/// About one seam in so many is cut. The text before it decides, so that an edit moves no other cut.
const SEAMS_IN_A_PIECE: u64 = 8;

/// Some whole lines of a text.
#[derive(Clone, Copy)]
pub struct Piece<'t> {
    pub text: &'t str,
    pub lines_above: u32,
}

impl<'t> Piece<'t> {
    /// None where pieces would gain nothing, or a lone CR may end a line.
    pub fn whole(text: &'t str) -> Option<Self> {
        let has_plain_lines = || text.split('\r').skip(1).all(|rest| rest.starts_with('\n'));
        (text.len() >= LONG && kept::is_keeping() && has_plain_lines()).then_some(Self { text, lines_above: 0 })
    }

    /// The first piece also has what is above the first seam. A long run of lines without a seam is a piece by itself.
    pub fn cut(self, is_seam: impl Fn(&str) -> bool) -> Vec<Self> {
        let (mut starts, mut seams, mut at) = (vec![(0, self.lines_above)], Vec::new(), 0);
        for (line, lines_above) in scan::ended(self.text).zip(self.lines_above..) {
            seams.extend(is_seam(line).then_some((at, lines_above)));
            at += line.len();
        }
        for (index, pair) in seams.windows(2).enumerate() {
            let (before, end) = (&self.text[pair[0].0..pair[1].0], seams.get(index + 2).map_or(at, |next| next.0));
            if before.len().max(end - pair[1].0) >= LONG
                || FixedState::default().hash_one(before).is_multiple_of(SEAMS_IN_A_PIECE)
            {
                starts.push(pair[1]);
            }
        }
        let ends = starts.iter().skip(1).map(|(at, _)| *at).chain([at]);
        starts
            .iter()
            .zip(ends)
            .map(|(&(at, lines_above), end)| Self { text: &self.text[at..end], lines_above })
            .collect()
    }

    /// What `read` gives for it, with the lines of the whole text. It may depend on nothing but the text and `how`.
    pub fn read(self, how: impl Hash, read: impl FnOnce(&str) -> Option<Node>) -> Option<Node> {
        let read = || read(self.text).map(|node| std::rc::Rc::new(RefCell::new((0, node))));
        let size = |it: &Option<std::rc::Rc<RefCell<(u32, Node)>>>| it.as_ref().map_or(0, |it| it.borrow().1.cost());
        let kept = kept::reading(("piece", how), self.text, read, size)?;
        let (lines_above, node) = &mut *kept.borrow_mut();
        if *lines_above != self.lines_above {
            *node = moved(node, self.lines_above.wrapping_sub(*lines_above));
            *lines_above = self.lines_above;
        }
        Some(node.clone())
    }

    /// `bytes` is the end of a line.
    pub fn split_after(self, bytes: usize) -> (Self, Self) {
        let (head, rest) = self.text.split_at(bytes);
        let lines_above = self.lines_above + count(head.matches('\n').count());
        (Self { text: head, ..self }, Self { text: rest, lines_above })
    }
}

fn moved(node: &Node, by: u32) -> Node {
    let member =
        |it: &Member| Member { key: it.key.clone(), line: it.line.wrapping_add(by), value: moved(&it.value, by) };
    let shape = match &node.shape {
        Shape::Scalar(_) => node.shape.clone(),
        Shape::List(items) => Shape::List(items.iter().map(|item| moved(item, by)).collect()),
        Shape::Map(members) => Shape::Map(members.iter().map(member).collect()),
    };
    Node { line: node.line.wrapping_add(by), tag: node.tag.clone(), shape }
}
