//! Parses TOML text into a tree. The parser also takes TOML 1.1, which most programs do not, so a fragment that uses
//! it is refused.

use std::ops::Range;

use toml_edit::{Document, Item, Key, Table, TableLike, Value};
use toml_parser::{Source, lexer::TokenKind};

use crate::{
    api::{Diagnostic, Reason, count},
    format::{
        document::{Member, Node, Scalar, Shape, Style},
        spelled::{scalar, syntax},
        tree::Purpose,
    },
};

const MAX_DEPTH: usize = 64;
/// The most that the parser may allocate for a fragment.
const MAX_MEMORY: usize = 32 << 20;
// About how much the parser allocates for each kind of token.
const SIGN_MEMORY: usize = 100;
const WORD_MEMORY: usize = 350;
const TABLE_MEMORY: usize = 1100;

pub struct Text<'t> {
    pub text: &'t str,
    /// Where each line ends.
    ends: Vec<usize>,
}

pub fn tokens(text: &str) -> impl Iterator<Item = (TokenKind, Range<usize>)> {
    Source::new(text).lex().map(|token| (token.kind(), token.span().start()..token.span().end()))
}

impl<'t> Text<'t> {
    pub fn new(text: &'t str) -> Self {
        Self { text, ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect() }
    }

    pub fn line(&self, offset: usize) -> u32 {
        count(self.ends.partition_point(|end| *end < offset) + 1)
    }

    /// The whole lines that a span touches.
    pub fn lines(&self, span: Range<usize>) -> Range<usize> {
        let start = (self.line(span.start) as usize).checked_sub(2).map_or(0, |before| self.ends[before] + 1);
        start..self.ends.get(self.line(span.end) as usize - 1).map_or(self.text.len(), |end| end + 1)
    }

    pub fn parse(&self) -> Result<Document<&'t str>, Diagnostic> {
        Document::parse(self.text).map_err(|error| {
            let at = error.span().map_or(0, |span| span.start.min(self.text.trim_end().len()));
            syntax(self.line(at), error.message().trim().replace('\n', ": "))
        })
    }

    pub fn root(&self, purpose: Purpose) -> Result<Node, Diagnostic> {
        if purpose == Purpose::Fragment {
            self.check_size()?;
            self.check_tokens()?;
        }
        self.table(self.parse()?.as_table(), 1, 0)
    }

    pub fn comment_spans(&self) -> impl Iterator<Item = Range<usize>> {
        tokens(self.text).filter(|(kind, _)| *kind == TokenKind::Comment).map(|(_, span)| span)
    }

    pub fn comments(&self) -> Vec<(u32, &'t str)> {
        self.comment_spans().map(|span| (self.line(span.start), self.text[span].trim())).collect()
    }

    /// Refuses a text that the parser would take too much memory for. Each dot in a key makes a table of its own.
    fn check_size(&self) -> Result<(), Diagnostic> {
        let mut memory = 0;
        let mut last = TokenKind::Newline;
        let mut before_last = TokenKind::Newline;
        for (kind, _) in tokens(self.text).filter(|(kind, _)| *kind != TokenKind::Whitespace) {
            memory += match kind {
                // The dot of a fraction and the second bracket of `[[` make no table.
                TokenKind::Dot if before_last == TokenKind::Equals => SIGN_MEMORY,
                TokenKind::LeftSquareBracket if before_last == TokenKind::Newline && last == kind => SIGN_MEMORY,
                TokenKind::Dot | TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => TABLE_MEMORY,
                TokenKind::Atom
                | TokenKind::BasicString
                | TokenKind::LiteralString
                | TokenKind::MlBasicString
                | TokenKind::MlLiteralString => WORD_MEMORY,
                _ => SIGN_MEMORY,
            };
            if memory > MAX_MEMORY {
                let detail = format_args!(
                    "so many tables, dotted keys and values would take over {} MiB of memory to read; split the fragment",
                    MAX_MEMORY >> 20
                );
                return Err(Diagnostic::new(Reason::TooLarge, detail));
            }
            before_last = last;
            last = kind;
        }
        Ok(())
    }

    /// Refuses what only TOML 1.1 allows, and the times that some programs cannot read.
    fn check_tokens(&self) -> Result<(), Diagnostic> {
        let mut open = Vec::new();
        let mut last = TokenKind::Newline;
        for (kind, span) in tokens(self.text).filter(|(kind, _)| *kind != TokenKind::Whitespace) {
            let text = &self.text[span.clone()];
            let is_value = last != TokenKind::Newline;
            if kind == TokenKind::Atom && is_value && (text.contains(":60") || text.starts_with("0000-")) {
                let detail = "some programs refuse the whole file for a leap second, or for the year 0";
                return Err(syntax(self.line(span.start), detail));
            }
            let refuse = |what| Err(syntax(self.line(span.start), format_args!("TOML 1.0 does not allow {what}")));
            match kind {
                TokenKind::Newline if open.last() == Some(&TokenKind::LeftCurlyBracket) => {
                    return refuse("a line break inside { }");
                }
                TokenKind::RightCurlyBracket if last == TokenKind::Comma => return refuse("a comma before }"),
                TokenKind::BasicString | TokenKind::MlBasicString if has_new_escape(text) => {
                    return refuse("\\e or \\x in a string");
                }
                TokenKind::Atom if lacks_seconds(text) => return refuse("a time without seconds"),
                TokenKind::LeftCurlyBracket | TokenKind::LeftSquareBracket => open.push(kind),
                TokenKind::RightCurlyBracket | TokenKind::RightSquareBracket => drop(open.pop()),
                _ => {}
            }
            last = kind;
        }
        Ok(())
    }

    pub fn table(&self, table: &dyn TableLike, line: u32, depth: usize) -> Result<Node, Diagnostic> {
        let member = |(name, item): (&str, &Item)| {
            let key = table.key(name).and_then(Key::span);
            let line = key.clone().map_or(line, |span| self.line(span.start));
            let spelling = key.map(|span| self.text[span].to_owned().into());
            let key = Scalar { spelling, ..Scalar::new(name, Style::Double) };
            Ok(Member { key, line, value: self.item(item, line, depth + 1)? })
        };
        Ok(Node::new(line, Shape::Map(table.iter().map(member).collect::<Result<_, Diagnostic>>()?)))
    }

    fn item(&self, item: &Item, line: u32, depth: usize) -> Result<Node, Diagnostic> {
        match item {
            _ if depth > MAX_DEPTH => Err(too_deep(line)),
            Item::Value(value) => self.value(value, depth),
            Item::Table(table) => self.table(table, line, depth),
            _ => {
                let tables = item.as_array_of_tables().into_iter().flatten();
                let line_of = |table: &Table| table.span().map_or(line, |span| self.line(span.start));
                let items = tables.map(|table| self.table(table, line_of(table), depth + 1));
                Ok(Node::new(line, Shape::List(items.collect::<Result<_, _>>()?)))
            }
        }
    }

    pub fn value(&self, value: &Value, depth: usize) -> Result<Node, Diagnostic> {
        let span = value.span().unwrap_or_default();
        let line = self.line(span.start);
        let raw = &self.text[span];
        Ok(match value {
            _ if depth > MAX_DEPTH => return Err(too_deep(line)),
            Value::Array(items) => {
                let items = items.iter().map(|item| self.value(item, depth + 1));
                Node::new(line, Shape::List(items.collect::<Result<_, _>>()?))
            }
            Value::InlineTable(table) => self.table(table, line, depth)?,
            // A string means the same whether its file has CRLF or LF.
            Value::String(_) if raw.contains("\r\n") => {
                let raw = raw.replace("\r\n", "\n");
                let text: Value = raw.parse().map_err(|_| syntax(line, "a carriage return stands alone"))?;
                scalar(line, text.as_str().unwrap_or_default(), Style::Double, &raw)
            }
            Value::String(text) => scalar(line, text.value(), Style::Double, raw),
            // A plain scalar in a tree is read as YAML, which spells these two `.inf` and `.nan`.
            Value::Float(_) => scalar(line, &raw.replace("inf", ".inf").replace("nan", ".nan"), Style::Plain, raw),
            _ => scalar(line, raw, Style::Plain, raw),
        })
    }
}

fn too_deep(line: u32) -> Diagnostic {
    syntax(line, format_args!("nested more than {MAX_DEPTH} levels deep"))
}

fn has_new_escape(text: &str) -> bool {
    text.split("\\\\").any(|piece| piece.contains("\\e") || piece.contains("\\x"))
}

/// A fraction's dot ends an atom, so one that starts after it may be only an offset, as in `999-07:00`.
fn lacks_seconds(atom: &str) -> bool {
    let time = atom.rsplit(['T', 't']).next().unwrap_or_default().as_bytes();
    time.get(2) == Some(&b':') && time.get(5) != Some(&b':')
}
