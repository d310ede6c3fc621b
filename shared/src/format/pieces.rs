//! Parses a long value in pieces that are cached, so that its next version costs only the pieces that differ.
//!
//! A text is cut at *seams*: lines at which its parser starts afresh, provided that all before them is complete. If a
//! piece cannot be parsed alone, the codec parses the whole text instead, so an error always comes from the whole text.

use std::{
    cell::RefCell,
    hash::{BuildHasher as _, Hash},
};

use foldhash::quality::FixedState;

use super::{ParseCache, cache::Parsed, document::Node, scan};
use crate::api::count;

/// A shorter text is parsed whole.
pub const LONG: usize = 2 << 10;
/// About one seam in so many is cut. The text before it decides, so that an edit moves no other cut.
const SEAMS_IN_A_PIECE: u64 = 8;

/// The pieces of one value.
pub struct Pieces<'c> {
    cache: &'c ParseCache,
    /// Their keys in the cache.
    keys: RefCell<Vec<u64>>,
}

/// Some whole lines of a text.
#[derive(Clone, Copy)]
pub struct Piece<'t> {
    pub text: &'t str,
    pub lines_above: u32,
    of: &'t Pieces<'t>,
}

impl<'c> Pieces<'c> {
    pub(super) fn new(cache: &'c ParseCache) -> Self {
        Self { cache, keys: RefCell::default() }
    }

    /// `join` cuts the text, parses the pieces and joins their trees. None if it fails, or pieces would gain nothing.
    pub(super) fn parse(&self, text: &str, join: impl FnOnce(Piece<'_>) -> Option<Node>) -> Option<Node> {
        let has_lone_return = || text.split('\r').skip(1).any(|rest| !rest.starts_with('\n'));
        if text.len() < LONG || !self.cache.is_enabled() || has_lone_return() {
            return None;
        }
        let root = join(Piece { text, lines_above: 0, of: self });
        if root.is_none() {
            self.keys.take();
        }
        root
    }

    /// Empty if the value was parsed whole.
    pub(super) fn into_keys(self) -> Vec<u64> {
        self.keys.into_inner()
    }
}

impl Piece<'_> {
    /// The first piece also has what is above the first seam. A long run of lines without a seam is a piece by itself.
    pub fn cut(self, is_seam: impl Fn(&str) -> bool) -> Vec<Self> {
        // Each seam, with all the text from there on.
        let mut seams = Vec::new();
        let mut rest = self;
        for line in scan::lines_with_ends(self.text) {
            if is_seam(line) {
                seams.push(rest);
            }
            rest.text = &rest.text[line.len()..];
            rest.lines_above += 1;
        }
        let mut pieces = Vec::new();
        let mut start = self;
        for (index, pair) in seams.windows(2).enumerate() {
            let seam = pair[1];
            let before = pair[0].up_to(seam).text;
            let after = seams.get(index + 2).map_or(seam, |next| seam.up_to(*next)).text;
            if before.len().max(after.len()) >= LONG
                || FixedState::default().hash_one(before).is_multiple_of(SEAMS_IN_A_PIECE)
            {
                pieces.push(start.up_to(seam));
                start = seam;
            }
        }
        pieces.push(start);
        pieces
    }

    /// Without `tail`, which it ends with.
    fn up_to(self, tail: Self) -> Self {
        Self { text: &self.text[..self.text.len() - tail.text.len()], ..self }
    }

    /// Its tree, with the line numbers of the whole text. `parse` may depend on nothing but the text and `settings`.
    pub fn parse(self, settings: impl Hash, parse: impl FnOnce(&str) -> Option<Node>) -> Option<Node> {
        let cache = self.of.cache;
        let key = cache.key(("piece", settings), self.text);
        self.of.keys.borrow_mut().push(key);
        let (root, lines_above) = match cache.get(key, self.text) {
            Some(Parsed::Piece { root, lines_above }) if lines_above == self.lines_above => return Some(root),
            Some(Parsed::Piece { root, lines_above }) => (root, lines_above),
            _ => (parse(self.text)?, 0),
        };
        let root = root.moved_by(self.lines_above.wrapping_sub(lines_above));
        let parsed = Parsed::Piece { root: root.clone(), lines_above: self.lines_above };
        cache.insert(key, self.text.into(), parsed, root.cost());
        Some(root)
    }

    /// `bytes` is the end of a line.
    pub fn split_after(self, bytes: usize) -> (Self, Self) {
        let (head, rest) = self.text.split_at(bytes);
        let lines_above = self.lines_above + count(head.matches('\n').count());
        (Self { text: head, ..self }, Self { text: rest, lines_above, ..self })
    }
}
