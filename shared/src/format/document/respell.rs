//! Before parsing, rewrites the spellings that Go programs read and YAML 1.2 forbids to legal ones that mean the same.
//!
//! The parser has no option for them. A scanner finds where tokens start, so that nothing within a scalar is taken for
//! syntax, and it adds or removes no line. It refuses nothing, since the parser reads its result. It also finds the
//! comments and the scalars for the editor.

use std::ops::Range;

/// `text` with those spellings replaced, if it has any.
pub(super) fn respell(text: &str) -> Option<String> {
    let scanner = Scanner::over(text);
    (scanner.copied > 0).then(|| scanner.out + &text[scanner.copied..])
}

pub(super) fn landmarks(text: &str) -> Landmarks<'_> {
    Scanner::over(text).found
}

/// What the editor needs to know of a text, and cannot get from its tree. Positions are in bytes, and in order.
#[derive(Default)]
pub(super) struct Landmarks<'a> {
    pub comments: Vec<usize>,
    /// The scalars that have several lines.
    pub multiline_scalars: Vec<Range<usize>>,
    pub block_scalars: Vec<BlockScalar>,
    pub anchors: Vec<&'a str>,
}

pub(super) struct BlockScalar {
    /// From its `|` or `>` to the end of the last line that is a part of its value.
    pub range: Range<usize>,
    /// The column of the list or map that it is in.
    pub parent: usize,
}

#[derive(Default)]
struct Scanner<'a> {
    text: &'a str,
    at: usize,
    line_start: usize,
    /// How many brackets are open.
    brackets: usize,
    /// The columns of the block collections that are open.
    blocks: Vec<usize>,
    /// The column of what would be a key, if a `:` followed on this line.
    key: Option<usize>,
    /// Whether the last token was a `-`, `?` or `:` outside brackets.
    wants_value: bool,
    /// The new spelling of the first `copied` bytes.
    out: String,
    copied: usize,
    found: Landmarks<'a>,
}

impl<'a> Scanner<'a> {
    fn over(text: &'a str) -> Self {
        let mut scanner = Self { text, ..Self::default() };
        while scanner.skip_gap() {
            scanner.token();
        }
        scanner
    }

    /// Returns zero past the end. The reader has refused a text that has a zero in it.
    fn peek(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    fn is_gap(&self, ahead: usize) -> bool {
        matches!(self.peek(ahead), b' ' | b'\t' | b'\n' | b'\r' | 0)
    }

    fn column(&self) -> usize {
        self.at - self.line_start
    }

    /// The first column that is within the innermost block collection.
    fn inner_column(&self) -> usize {
        self.blocks.last().map_or(0, |column| column + 1)
    }

    fn at_document_marker(&self) -> bool {
        self.column() == 0 && matches!(self.text.get(self.at..self.at + 3), Some("---" | "...")) && self.is_gap(3)
    }

    fn step(&mut self) {
        if matches!(self.peek(0), b'\n' | b'\r') {
            self.line_start = self.at + 1;
            self.key = None;
        }
        self.at += 1;
    }

    fn skip_while(&mut self, wanted: impl Fn(u8) -> bool) {
        while self.peek(0) != 0 && wanted(self.peek(0)) {
            self.step();
        }
    }

    fn skip_line(&mut self) {
        self.skip_while(|byte| !matches!(byte, b'\n' | b'\r'));
    }

    /// Replaces the next `length` bytes, which are ASCII.
    fn replace(&mut self, length: usize, with: &str) {
        self.out.push_str(&self.text[self.copied..self.at]);
        self.out.push_str(with);
        self.at += length;
        self.copied = self.at;
    }

    /// Goes to the next token, if there is one.
    fn skip_gap(&mut self) -> bool {
        loop {
            match self.peek(0) {
                0 => return false,
                b'\t' if self.brackets > 0 => self.replace(1, " "),
                b'#' => self.comment(),
                _ if self.is_gap(0) => self.step(),
                _ => return true,
            }
        }
    }

    /// Go needs no space before a comment, except after a plain scalar.
    fn comment(&mut self) {
        self.found.comments.push(self.at);
        if self.column() > 0 && !self.text[..self.at].ends_with([' ', '\t']) {
            self.replace(1, " #");
        }
        self.skip_line();
    }

    fn token(&mut self) {
        let column = self.column();
        let in_flow = self.brackets > 0;
        let wants_value = std::mem::take(&mut self.wants_value);
        if !in_flow {
            self.blocks.truncate(self.blocks.partition_point(|open| *open <= column));
        }
        match self.peek(0) {
            _ if self.at_document_marker() => {
                self.at += 3;
                self.brackets = 0;
                self.blocks.clear();
            }
            b'%' if column == 0 => self.skip_line(),
            b',' | b':' | b'?' if in_flow => self.step(),
            b']' | b'}' if in_flow => {
                self.brackets -= 1;
                self.step();
            }
            b'-' if in_flow && matches!(self.peek(1), b',' | b']' | b'}') => self.replace(1, "\"-\""),
            b'-' | b'?' | b':' if !in_flow && self.is_gap(1) => {
                let start = self.key.take().unwrap_or(column);
                if start >= self.inner_column() {
                    self.blocks.push(start);
                }
                self.wants_value = true;
                self.step();
            }
            b'|' | b'>' if !in_flow => {
                // Go takes a `|` that stands right below its key.
                if wants_value && column < self.inner_column() {
                    self.replace(0, " ");
                }
                self.block_scalar();
            }
            first => {
                if !in_flow {
                    self.key.get_or_insert(column);
                }
                match first {
                    b'[' | b'{' => {
                        self.brackets += 1;
                        self.step();
                    }
                    b'"' | b'\'' => self.quoted(first),
                    b'&' | b'*' | b'!' => self.property(first),
                    _ => self.plain(),
                }
            }
        }
    }

    /// An anchor, an alias or a tag. To Go, the colon of `*name: value` is no part of the name.
    fn property(&mut self, first: u8) {
        let start = self.at;
        if first == b'*' {
            self.step();
            self.skip_while(is_in_name);
            if self.peek(0) == b':' && self.is_gap(1) {
                self.replace(0, " ");
                return;
            }
        }
        self.skip_while(|byte| !b" \t\r\n,[]{}".contains(&byte));
        if first == b'&' {
            self.found.anchors.push(&self.text[start + 1..self.at]);
        }
    }

    fn note_scalar(&mut self, range: Range<usize>) {
        if self.line_start > range.start && self.text[range.clone()].contains(['\n', '\r']) {
            self.found.multiline_scalars.push(range);
        }
    }

    /// A doubled `'` is scanned as two scalars that touch, which has the same result.
    fn quoted(&mut self, quote: u8) {
        let start = self.at;
        self.step();
        while ![quote, 0].contains(&self.peek(0)) {
            match (quote, self.peek(0), self.peek(1)) {
                (b'"', b'\\', b'\'') => self.replace(2, "'"),
                (b'"', b'\\', b'\\' | b'"') => self.at += 2,
                _ => self.step(),
            }
        }
        self.note_scalar(start..self.at);
        self.step();
    }

    /// Also skips the white space that follows, in which Go takes no tab for indentation, even within brackets.
    fn plain(&mut self) {
        let start = self.at;
        let in_flow = self.brackets > 0;
        self.step();
        let mut end = self.at;
        loop {
            match self.peek(0) {
                0 => break,
                b':' if self.is_gap(1) => break,
                b',' | b'[' | b']' | b'{' | b'}' if in_flow => break,
                _ if self.is_gap(0) => {
                    self.skip_while(|byte| b" \t\r\n".contains(&byte));
                    if self.peek(0) == b'#'
                        || self.at_document_marker()
                        || (!in_flow && self.column() < self.inner_column())
                    {
                        break;
                    }
                }
                _ => {
                    self.step();
                    end = self.at;
                }
            }
        }
        self.note_scalar(start..end);
    }

    fn block_scalar(&mut self) {
        let start = self.at;
        let parent = self.blocks.last().copied().unwrap_or(0);
        let mut indent = None;
        let mut keeps_blank_lines = false;
        self.step();
        while let indicator @ (b'+' | b'-' | b'1'..=b'9') = self.peek(0) {
            if indicator.is_ascii_digit() {
                indent = Some(parent + usize::from(indicator - b'0'));
            }
            keeps_blank_lines |= indicator == b'+';
            self.step();
        }
        self.skip_while(|byte| matches!(byte, b' ' | b'\t'));
        if self.peek(0) == b'#' {
            self.comment();
        }
        loop {
            self.skip_line();
            self.skip_while(|byte| matches!(byte, b' ' | b'\n' | b'\r'));
            if self.peek(0) == 0 || self.column() < *indent.get_or_insert(self.column().max(self.inner_column()).max(1))
            {
                break;
            }
        }
        let mut end = if self.peek(0) == 0 { self.at } else { self.line_start };
        // Spaces beyond the indentation are text.
        let is_blank = |line: &&str| {
            let line = line.trim_end_matches(['\r', '\n']);
            line.bytes().all(|byte| byte == b' ') && indent.is_none_or(|indent| line.len() <= indent)
        };
        if !keeps_blank_lines {
            let lines = crate::format::scan::lines_with_any_ends(&self.text[start..end]);
            end -= lines.into_iter().rev().take_while(is_blank).map(str::len).sum::<usize>();
        }
        self.note_scalar(start..end);
        self.found.block_scalars.push(BlockScalar { range: start..end, parent });
    }
}

/// Whether Go takes this for a part of an anchor's name.
pub(super) fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}
