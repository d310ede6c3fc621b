//! What the reader of each flat syntax produces: headers and keys, with the lines that they are on. A tree is made of
//! it for merging, and the editor uses it to find the lines to change.

use std::{ops::Range, sync::Arc};

use crate::{
    api::{Diagnostic, Reason, count},
    format::{
        MAX_ENTRIES,
        document::{Node, Scalar, Style},
        spelled::{scalar, spelling, syntax},
    },
};

pub const SPACE: [char; 2] = [' ', '\t'];

/// Who wrote a text, which decides how strictly it is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    /// A live value or a base. It is never refused, and a line that cannot be read is a key without a value.
    Live,
    /// The MergeTarget's `init` or `footer`.
    Owner,
    /// A fragment.
    Fragment,
}

impl Author {
    /// Refuses the line with the index `at`, unless the text is one that is never refused.
    pub fn refuse(self, at: usize, detail: &str) -> Result<(), Diagnostic> {
        if self == Self::Live { Ok(()) } else { Err(error_at(at, detail)) }
    }
}

pub struct Text {
    /// The first block has the keys above any header.
    pub blocks: Vec<Block>,
    /// Whether its last value could go on in more lines.
    pub ends_in_a_value: bool,
    /// The line at which a second document starts.
    pub second_document: Option<usize>,
    author: Author,
    statements: usize,
}

/// One header and the keys below it. A section that is opened twice has two blocks.
#[derive(Default)]
pub struct Block {
    /// `None` stands for the top level, outside all sections.
    pub section: Option<Scalar>,
    /// The index of the header's line.
    pub header: Option<usize>,
    pub keys: Vec<Key>,
}

pub struct Key {
    pub name: Arc<str>,
    /// Its spelling is all of the key's lines, without the first one's indentation and without comments.
    pub value: Node,
    pub lines: Range<usize>,
    /// Whether some program reads it as more of the value above.
    pub is_continuation: bool,
}

impl Key {
    /// A key on one line. Without a value, it is null.
    pub fn new(at: usize, name: &str, value: Option<&str>, spelling: &str) -> Self {
        let value = match value {
            Some(value) => scalar(count(at + 1), value, Style::Double, spelling),
            None => scalar(count(at + 1), "null", Style::Plain, spelling),
        };
        Self { name: name.into(), value, lines: at..at + 1, is_continuation: false }
    }

    /// Makes the key end before the line with the index `end`.
    pub fn through(self, end: usize) -> Self {
        Self { lines: self.lines.start..end, ..self }
    }
}

impl Block {
    pub fn name(&self) -> Option<&str> {
        self.section.as_ref().map(|section| &*section.text)
    }
}

impl Text {
    pub fn new(author: Author) -> Self {
        Self { blocks: vec![Block::default()], ends_in_a_value: false, second_document: None, author, statements: 0 }
    }

    pub fn add_header(&mut self, at: usize, section: Option<Scalar>) -> Result<(), Diagnostic> {
        self.blocks.push(Block { section, header: Some(at), keys: Vec::new() });
        self.count_statement()
    }

    pub fn add_key(&mut self, key: Key) -> Result<(), Diagnostic> {
        if self.author != Author::Live {
            refuse_invisible(key.lines.start, spelling(&key.value))?;
        }
        if let Some(block) = self.blocks.last_mut() {
            block.keys.push(key);
        }
        self.count_statement()
    }

    fn count_statement(&mut self) -> Result<(), Diagnostic> {
        self.statements += 1;
        if self.author != Author::Live && self.statements > 2 * MAX_ENTRIES {
            return Err(Diagnostic::new(Reason::TooLarge, format_args!("more than {MAX_ENTRIES} entries")));
        }
        Ok(())
    }
}

/// A syntax error in the line with this index.
pub fn error_at(at: usize, detail: impl std::fmt::Display) -> Diagnostic {
    syntax(count(at + 1), detail)
}

/// Some programs end a line at an invisible character, and others refuse the whole file for it.
pub fn refuse_invisible(at: usize, text: &str) -> Result<(), Diagnostic> {
    let is_invisible = |c: &char| {
        let is_noncharacter = matches!(c, '\u{fdd0}'..='\u{fdef}') || u32::from(*c) & 0xfffe == 0xfffe;
        (c.is_control() && !"\t\n\x0c".contains(*c)) || is_noncharacter || "\u{feff}\u{2028}\u{2029}".contains(*c)
    };
    match text.chars().find(is_invisible) {
        Some(c) => Err(error_at(at, format_args!("the invisible character U+{:04X}; remove it", u32::from(c)))),
        None => Ok(()),
    }
}

/// Whether a line ends in a backslash that no other escapes.
pub fn ends_in_escape(line: &str) -> bool {
    (line.len() - line.trim_end_matches('\\').len()) % 2 == 1
}

/// The positions of those of `signs` that no backslash escapes.
pub fn unescaped(text: &str, signs: &'static [char]) -> impl Iterator<Item = usize> {
    text.match_indices(signs).map(|(at, _)| at).filter(|at| !ends_in_escape(&text[..*at]))
}
