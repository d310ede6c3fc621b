//! Text to trees. What decoders would read in different ways is refused.

use foldhash::HashMap;
use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Span, StrInput, StructureStyle, Tag};

use super::{
    Member, Node, Scalar, Shape, Style,
    members::MapBuilder,
    respell::{is_in_name, respell},
};
use crate::{
    api::{Diagnostic, Reason, count},
    format::spelled::{syntax, without_bom},
};

pub const MAX_DEPTH: usize = 100;
/// Aliases may expand to a little, plus a multiple of the text's own size, and to no more than a target could hold.
const FREE_EXPANSION: usize = 16 << 10;
const EXPANSION_FACTOR: usize = 64;
const MAX_EXPANSION: usize = 2 << 20;
/// What a node counts towards [`MAX_EXPANSION`] besides its text.
const NODE_COST: usize = 8;
/// The most values in a tenant's text, with those of aliases. A map counts twice, and a key not at all.
pub const MAX_VALUES: usize = 100_000;
const ANY_SIZE: usize = usize::MAX;

/// How a map's keys are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Keys {
    /// As Kubernetes reads them: `no` and `false` are one key, and `<<` merges.
    Decoded,
    /// Each key is its own text, and `<<` merges.
    Named,
    /// Each key is its own text, `<<` too.
    Verbatim,
}

/// Reads every document of `text` exactly as it stands.
pub fn parse(text: &str) -> Result<Vec<Node>, Diagnostic> {
    Ok(Keys::Decoded.read(text, ANY_SIZE)?.documents)
}

/// Also finds a tag that is in no tree, because a key replaces what `<<` brought in.
pub fn first_misleading_tag(text: &str) -> Option<Node> {
    Keys::Decoded.read(text, MAX_VALUES).ok()?.misleading
}

/// Reads a text that a person saved: uniform indentation changes nothing.
pub fn parse_saved(text: &str) -> Result<Vec<Node>, Diagnostic> {
    Keys::Decoded.parse_flush(text, ANY_SIZE)
}

/// Reads the one document of a value. A consumer would silently stop after the first, so a second is refused.
pub fn parse_one(text: &str) -> Result<Option<Node>, Diagnostic> {
    Keys::Decoded.parse_one(text)
}

impl Keys {
    fn read(self, text: &str, max_values: usize) -> Result<Stream, Diagnostic> {
        let text = without_bom(text);
        refuse_unprintable(text)?;
        let read = |text: &str| TreeBuilder::new(text, self, max_values).stream(0);
        match read(text) {
            Err(problem) if problem.reason == Reason::Syntax => read(&respell(text).ok_or(problem)?),
            result => result,
        }
    }

    /// Reads a fragment as a person saved it.
    pub fn parse_saved(self, text: &str) -> Result<Vec<Node>, Diagnostic> {
        self.parse_flush(text, MAX_VALUES)
    }

    fn parse_flush(self, text: &str, max_values: usize) -> Result<Vec<Node>, Diagnostic> {
        let parse = |text: &str| self.read(text, max_values).map(|stream| stream.documents);
        let text = without_bom(text);
        let indentation = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
        let lines = || text.split_inclusive(['\n', '\r']);
        let margin = lines().filter(|line| !line.trim().is_empty()).map(indentation).min().unwrap_or(0);
        if margin == 0 {
            return parse(text);
        }
        let flush: String = lines().map(|line| &line[margin.min(indentation(line))..]).collect();
        // Without its margin, a line of a scalar that starts with `---` would end the document.
        parse(&flush).or_else(|problem| parse(text).map_err(|_| problem))
    }

    pub fn parse_one(self, text: &str) -> Result<Option<Node>, Diagnostic> {
        only_document(self.read(text, ANY_SIZE)?.documents)
    }

    /// One document that stands `depth` levels down. None if it has an alias, whose limit is that of the whole text.
    pub(super) fn parse_piece(self, text: &str, depth: usize) -> Option<Node> {
        refuse_unprintable(text).ok()?;
        let Stream { mut documents, has_aliases, .. } = TreeBuilder::new(text, self, ANY_SIZE).stream(depth).ok()?;
        if documents.len() == 1 && !has_aliases { documents.pop() } else { None }
    }

    /// Reads a text that is merged as text, and that a schema sees as a tree. Nothing else has limited its values.
    pub fn parse_for_checks(self, text: &str) -> Result<Option<Node>, Diagnostic> {
        only_document(self.read(text, MAX_VALUES)?.documents)
    }
}

fn only_document(documents: Vec<Node>) -> Result<Option<Node>, Diagnostic> {
    let mut documents = documents.into_iter();
    let first = documents.next();
    match documents.find(|document| !document.is_null()) {
        Some(second) => Err(syntax(second.line, "a second document starts here, and only the first would be read")),
        None => Ok(first.filter(|document| !document.is_null())),
    }
}

/// Whether a character may not stand in a document as it is. YAML 1.1 also ends a line at U+0085, U+2028 and U+2029,
/// so behind one of them a Go program would see entries that no check of ours had seen.
pub(super) fn is_unprintable(c: char) -> bool {
    (c.is_control() && !matches!(c, '\t' | '\n' | '\r'))
        || matches!(c, '\u{2028}' | '\u{2029}' | '\u{fffe}' | '\u{ffff}')
}

fn refuse_unprintable(text: &str) -> Result<(), Diagnostic> {
    let Some((offset, c)) = text.char_indices().find(|(_, c)| is_unprintable(*c)) else { return Ok(()) };
    let (line, code) = (count(text[..offset].matches('\n').count() + 1), u32::from(c));
    Err(syntax(line, format_args!("the invisible character U+{code:04X}: remove it, or write \"\\u{code:04X}\"")))
}

/// A node, with what it would cost to write out and how deep it goes.
#[derive(Clone)]
struct Measured {
    node: Node,
    size: usize,
    height: usize,
    /// What it counts towards [`MAX_VALUES`].
    values: usize,
}

#[derive(Clone, Copy)]
struct Nesting {
    depth: usize,
    in_flow: bool,
}

struct Stream {
    documents: Vec<Node>,
    has_aliases: bool,
    misleading: Option<Node>,
}

struct TreeBuilder<'a> {
    text: &'a str,
    keys: Keys,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Measured>,
    expansion: usize,
    values: usize,
    max_values: usize,
    misleading: Option<Node>,
}

impl<'a> TreeBuilder<'a> {
    fn new(text: &'a str, keys: Keys, max_values: usize) -> Self {
        let options = granit_parser::options! {
            emit_comments: false,
            emit_anchor_events: true,
            block_scalar_eof_without_line_feed: true,
            block_scalar_indent_at_least_one: true,
        };
        let parser = Parser::new_from_str_with_options(text, options);
        Self { text, keys, parser, anchors: HashMap::default(), expansion: 0, values: 0, max_values, misleading: None }
    }

    fn stream(mut self, depth: usize) -> Result<Stream, Diagnostic> {
        let mut documents = Vec::new();
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => {
                    return Ok(Stream { documents, has_aliases: self.expansion > 0, misleading: self.misleading });
                }
                (event, span) if event.is_node() => {
                    documents.push(self.node(event, span, Nesting { depth, in_flow: false })?.node);
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span), Diagnostic> {
        loop {
            let next = self.parser.next_event().ok_or_else(|| syntax(1, "the text ends too early"))?;
            match next.map_err(|error| self.scan_problem(&error))? {
                // To Go, `&a:b c` is the text `:b c` with the anchor `a`.
                (Event::Anchor { name, .. }, span) => {
                    if matches!(name.bytes().find(|byte| !is_in_name(*byte)), Some(b':' | b'?')) {
                        let detail = "parsers disagree on a ? or : in an anchor's name; use letters, digits, - and _";
                        return Err(syntax(count(span.start.line()), detail));
                    }
                }
                other => return Ok(other),
            }
        }
    }

    fn scan_problem(&self, error: &ScanError) -> Diagnostic {
        let line = count(error.marker().line().min(self.text.lines().count()).max(1));
        // Text pasted from a web page has such spaces. The parser takes one for a letter, and may fail a line later.
        let near = self.text.lines().zip(1..=line).filter(|(_, number)| line - number <= 1);
        let code = near.flat_map(|(text, _)| text.split('#').next().unwrap_or_default().chars());
        match (error.kind(), code.filter(|c| c.is_whitespace() && !c.is_ascii()).map(u32::from).next()) {
            (ErrorKind::RecursionLimitExceeded, _) => too_deep(line),
            (_, Some(space)) => {
                let hint = format!("there is a U+{space:04X} here or just above, which is not a space");
                syntax(line, format_args!("{}; {hint}", error.info()))
            }
            (_, None) => syntax(line, error.info()),
        }
    }

    fn node(&mut self, event: Event<'a>, span: Span, nesting: Nesting) -> Result<Measured, Diagnostic> {
        let (line, values_before) = (count(span.start.line()), self.values);
        let inside = |style| Nesting { depth: nesting.depth + 1, in_flow: style == StructureStyle::Flow };
        let (anchor, tag, mut measured) = match event {
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, line, nesting),
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                (anchor_id, tag, self.scalar(&value, style, span, nesting)?)
            }
            _ if nesting.depth >= MAX_DEPTH => return Err(too_deep(line)),
            Event::SequenceStart { style, anchor_id, tag, .. } => (anchor_id, tag, self.list(line, inside(style))?),
            Event::MappingStart { style, anchor_id, tag, .. } => (anchor_id, tag, self.map(line, inside(style))?),
            _ => return Err(syntax(line, "a value is missing")),
        };
        self.count_values(if matches!(measured.node.shape, Shape::Map(_)) { 2 } else { 1 }, line)?;
        measured.values = self.values - values_before;
        if let Some(tag) = tag {
            let end = span.tag_span().and_then(|tag| tag.end.byte_offset());
            if matches!(end.and_then(|end| self.text.as_bytes().get(end)), Some(b',' | b']')) {
                return Err(syntax(line, "parsers disagree on where this tag ends; put a space after it"));
            }
            apply_tag(&mut measured.node, &tag)?;
            if self.misleading.is_none() && super::has_misleading_tag(&measured.node) {
                self.misleading = Some(measured.node.clone());
            }
        }
        if anchor != 0 {
            self.anchors.insert(anchor, measured.clone());
        }
        Ok(measured)
    }

    fn count_values(&mut self, more: usize, line: u32) -> Result<(), Diagnostic> {
        self.values += more;
        if self.values > self.max_values {
            return Err(too_many_values(line));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, line: u32, nesting: Nesting) -> Result<Measured, Diagnostic> {
        let mut copy = self.anchors.get(&anchor).ok_or_else(|| syntax(line, "an alias inside its own anchor"))?.clone();
        self.expansion += copy.size;
        let limit = (FREE_EXPANSION + EXPANSION_FACTOR * self.text.len()).min(MAX_EXPANSION);
        if self.expansion > limit {
            return Err(syntax(
                line,
                format_args!("aliases expand to more than {limit} bytes, the most for this text"),
            ));
        }
        if nesting.depth + copy.height > MAX_DEPTH {
            return Err(too_deep(line));
        }
        self.count_values(copy.values, line)?;
        copy.node.line = line;
        // Only a `<<` that is written out merges.
        if matches!(&copy.node.shape, Shape::Scalar(scalar) if scalar.is_merge_key()) {
            copy.node.shape = Shape::Scalar(Scalar::new("<<", Style::Double));
        }
        Ok(copy)
    }

    fn scalar(&self, text: &str, style: ScalarStyle, span: Span, nesting: Nesting) -> Result<Measured, Diagnostic> {
        let mut line = count(span.start.line());
        let style = match style {
            ScalarStyle::Plain { .. } => Style::Plain,
            ScalarStyle::SingleQuoted { .. } => Style::Single,
            ScalarStyle::Literal { .. } => Style::Literal,
            ScalarStyle::Folded { .. } => Style::Folded,
            _ => Style::Double,
        };
        // The parser fills in `~` for a value that was left out.
        let text = if style == Style::Plain && text == "~" && span.slice(self.text) != Some("~") { "" } else { text };
        if style == Style::Plain && nesting.in_flow && !text.is_empty() {
            let after = span.byte_range().and_then(|range| self.text.as_bytes().get(range.end..));
            let after = after.unwrap_or_default().trim_ascii_start();
            if text.starts_with(['?', ':']) || matches!(after, [b':', b',' | b']' | b'}', ..]) {
                return Err(syntax(line, "parsers disagree on this ? or : inside brackets; add quotes or a space"));
            }
        }
        if matches!(style, Style::Literal | Style::Folded) {
            // The node starts at its `|` or `>`. The span starts at what follows, unless nothing does.
            let (before, rest) = self.text.split_at(span.byte_range().map_or(0, |range| range.start));
            let is_at_header = text.trim().is_empty() && rest.starts_with(['|', '>']);
            let gap = if is_at_header { "" } else { &before[before.trim_ascii_end().len()..] };
            line = line.saturating_sub(count(gap.replace("\r\n", "\n").matches(['\n', '\r']).count())).max(1);
        }
        let node = Node::new(line, Shape::Scalar(Scalar::new(text, style)));
        Ok(Measured { node, size: text.len() + NODE_COST, height: 0, values: 0 })
    }

    /// The next node of a collection, if it has one more.
    fn child(&mut self, nesting: Nesting) -> Result<Option<Measured>, Diagnostic> {
        match self.next()? {
            (Event::SequenceEnd { .. } | Event::MappingEnd { .. }, _) => Ok(None),
            (event, span) => self.node(event, span, nesting).map(Some),
        }
    }

    fn list(&mut self, line: u32, nesting: Nesting) -> Result<Measured, Diagnostic> {
        let mut items = Vec::new();
        let (mut size, mut height) = (NODE_COST, 0);
        while let Some(item) = self.child(nesting)? {
            size += item.size;
            height = height.max(item.height);
            items.push(item.node);
        }
        Ok(Measured { node: Node::new(line, Shape::List(items.into())), size, height: height + 1, values: 0 })
    }

    fn map(&mut self, line: u32, nesting: Nesting) -> Result<Measured, Diagnostic> {
        let mut members = MapBuilder::default();
        let (mut size, mut height) = (NODE_COST, 0);
        while let Some(key) = self.child(nesting)? {
            let line = key.node.line;
            self.values -= key.values;
            let scalar = match &key.node.shape {
                Shape::Scalar(_) if key.node.is_null() => return Err(syntax(line, "a key is null; put it in quotes")),
                Shape::Scalar(_) if key.node.tag.is_some() => return Err(syntax(line, "a key has a tag")),
                Shape::Scalar(scalar) => scalar.clone(),
                _ => return Err(syntax(line, "a key is a map or a list; put a {{ template }} in quotes")),
            };
            let value = self.child(nesting)?.ok_or_else(|| syntax(line, "a value is missing"))?;
            size += key.size + value.size;
            height = height.max(value.height);
            members.add(Member { key: scalar, line, value: value.node }, self.keys)?;
        }
        if self.keys == Keys::Decoded {
            members.refuse_synonyms()?;
        }
        Ok(Measured { node: Node::new(line, members.into_shape()), size, height: height + 1, values: 0 })
    }
}

pub fn too_many_values(line: u32) -> Diagnostic {
    Diagnostic::new(Reason::TooLarge, format_args!("more than {MAX_VALUES} values, of which a map counts as two"))
        .at(line)
}

pub fn too_deep(line: u32) -> Diagnostic {
    syntax(line, format_args!("nested more than {MAX_DEPTH} levels deep"))
}

fn apply_tag(node: &mut Node, tag: &Tag) -> Result<(), Diagnostic> {
    let name = match (tag.core_suffix(), tag.parts()) {
        (Some(suffix), _) | (None, ("tag:yaml.org,2002:", suffix)) => format!("!!{suffix}"),
        (None, (handle, suffix)) => format!("{handle}{suffix}"),
    };
    match (name.as_str(), &mut node.shape) {
        ("!!str", Shape::Scalar(scalar)) if scalar.style == Style::Plain => scalar.style = Style::Double,
        // yq and sops spell out the tag that a plain `<<` has anyway.
        ("!!merge", Shape::Scalar(scalar)) if &*scalar.text == "<<" => scalar.style = Style::Plain,
        ("!!str", Shape::Scalar(_)) | ("!!map", Shape::Map(_)) | ("!!seq", Shape::List(_)) => {}
        (name, _) => {
            let word = name.strip_prefix("!!").or_else(|| name.strip_prefix('!')).unwrap_or_default();
            if word.is_empty() || !word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:/".contains(c)) {
                return Err(syntax(node.line, "only simple tags such as !name are supported"));
            }
            node.tag = Some(name.into());
        }
    }
    Ok(())
}
