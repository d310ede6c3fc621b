//! JSON with comments and trailing commas. Any other text is read as YAML.

use indexmap::IndexMap;
use jsonc_parser::{
    CollectOptions, ParseOptions, Scanner, ScannerOptions, ast::Value, common::Ranged, errors::ParseError,
    tokens::Token,
};

use crate::{
    api::{Diagnostic, Reason, count, shorten},
    format::{
        document::{self, Keys, MAX_DEPTH, MAX_VALUES, Member, Node, Scalar, Shape, Style},
        scan,
        spelled::{syntax, without_bom},
        tree::Purpose,
    },
};

const JSON_WITH_COMMENTS: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// None if the text has only comments.
pub fn parse(text: &str) -> Result<Option<Value<'_>>, ParseError> {
    Ok(jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &JSON_WITH_COMMENTS)?.value)
}

/// Each token and comment with its place, as far as the text can be read.
pub fn tokens(text: &str) -> impl Iterator<Item = (Token<'_>, std::ops::Range<usize>)> {
    let mut scanner = Scanner::new(text, &ScannerOptions::default());
    std::iter::from_fn(move || Some((scanner.scan().ok()??, scanner.token_start()..scanner.token_end())))
}

pub fn is_json(text: &str) -> bool {
    let text = without_bom(text);
    parse(text).is_ok_and(|root| root.is_none_or(|root| !has_raw_control(text, &root)))
}

/// The documents of a text.
pub fn read(text: &str, purpose: Purpose) -> Result<Vec<Node>, Diagnostic> {
    let body = without_bom(text);
    if purpose == Purpose::Fragment {
        refuse_too_many(body)?;
    }
    let error = match parse(body) {
        Ok(None) => return Ok(Vec::new()),
        Ok(Some(root)) if !has_raw_control(body, &root) => return Ok(vec![Tree::of(body, purpose).node(&root, 0)?]),
        Ok(Some(_)) => syntax(1, "a string has a line break in it; write that as \\n"),
        Err(error) => syntax(count(error.line_display()), format_args!("this is not JSON: {}", error.kind())),
    };
    let documents = match purpose {
        Purpose::Live => Keys::Named.parse_one(text).map(Vec::from_iter),
        Purpose::Fragment => Keys::Named.parse_saved(text),
    };
    // YAML would take a comment for a part of a key or a value.
    let is_comment = |(token, _): (Token<'_>, _)| matches!(token, Token::CommentLine(_) | Token::CommentBlock(_));
    let has_comment = match &documents {
        Ok(documents) => documents.iter().any(has_comment_in_it),
        Err(_) => tokens(body).any(is_comment),
    };
    let code =
        scan::lines_with_ends(body).map(str::trim).find(|line| !matches!(*line, "" | "---") && !line.starts_with('#'));
    let is_in_brackets = code.is_some_and(|line| line.starts_with(['{', '[', '/']));
    if is_in_brackets && (has_comment || only_lacks_commas(body)) { Err(error) } else { documents }
}

/// YAML would join the two values into one string.
fn only_lacks_commas(text: &str) -> bool {
    let parses = |allow_missing_commas| {
        let options = ParseOptions { allow_missing_commas, ..JSON_WITH_COMMENTS };
        jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).is_ok()
    };
    // To this parser, a word such as `0012` or `2030-01-01` is several numbers.
    let is_number = |(token, _): &(Token<'_>, _)| matches!(token, Token::Number(_));
    let mut pairs = tokens(text).filter(is_number).zip(tokens(text).filter(is_number).skip(1));
    parses(true) && !parses(false) && !pairs.any(|((_, one), (_, next))| one.end == next.start)
}

fn refuse_too_many(text: &str) -> Result<(), Diagnostic> {
    let mut values = 0_usize;
    for (token, range) in tokens(text) {
        match token {
            Token::OpenBrace => values += 2,
            // What came before it was a key.
            Token::Colon => values = values.saturating_sub(1),
            Token::OpenBracket | Token::String(_) | Token::Number(_) | Token::Boolean(_) | Token::Null => values += 1,
            _ => {}
        }
        if values > MAX_VALUES {
            return Err(document::too_many_values(count(text[..range.start].matches('\n').count() + 1)));
        }
    }
    Ok(())
}

/// The parser lets a string have these, and JSON does not. A tab does no harm.
pub fn has_raw_control(text: &str, value: &Value<'_>) -> bool {
    let has_control =
        |ranged: &dyn Ranged| text[ranged.start()..ranged.end()].bytes().any(|byte| byte < b' ' && byte != b'\t');
    match value {
        Value::StringLit(string) => has_control(string),
        Value::Array(list) => list.elements.iter().any(|item| has_raw_control(text, item)),
        Value::Object(map) => {
            map.properties.iter().any(|member| has_control(&member.name) || has_raw_control(text, &member.value))
        }
        _ => false,
    }
}

fn has_comment_in_it(node: &Node) -> bool {
    let has_comment = |scalar: &Scalar| {
        scalar.style == Style::Plain && (scalar.text.contains("/*") || scalar.text.replace("://", "").contains("//"))
    };
    match &node.shape {
        Shape::Scalar(scalar) => has_comment(scalar),
        Shape::List(items) => items.iter().any(has_comment_in_it),
        Shape::Map(members) => {
            members.iter().any(|member| has_comment(&member.key) || has_comment_in_it(&member.value))
        }
    }
}

/// Makes nodes of what the parser has found in a text.
pub struct Tree<'t> {
    text: &'t str,
    /// Where each line ends.
    ends: Vec<usize>,
    purpose: Purpose,
}

impl<'t> Tree<'t> {
    pub fn of(text: &'t str, purpose: Purpose) -> Self {
        Self { text, ends: memchr::memchr_iter(b'\n', text.as_bytes()).collect(), purpose }
    }

    fn line(&self, offset: usize) -> u32 {
        count(self.ends.partition_point(|end| *end < offset) + 1)
    }

    /// Of a key that a live value has twice, the last value counts.
    pub fn node(&self, value: &Value<'_>, depth: usize) -> Result<Node, Diagnostic> {
        let line = self.line(value.start());
        let shape = match value {
            Value::Array(_) | Value::Object(_) if depth >= MAX_DEPTH => return Err(document::too_deep(line)),
            Value::Array(list) => {
                Shape::List(list.elements.iter().map(|item| self.node(item, depth + 1)).collect::<Result<_, _>>()?)
            }
            Value::Object(map) => {
                let mut members = IndexMap::with_capacity(map.properties.len());
                for property in &map.properties {
                    let (key, line) = (property.name.as_str(), self.line(property.start()));
                    let value = self.node(&property.value, depth + 1)?;
                    let earlier = members.insert(key, Member { key: Scalar::new(key, Style::Double), line, value });
                    if let (Some(earlier), Purpose::Fragment) = (earlier, self.purpose) {
                        let (key, first) = (shorten(key, 80), earlier.line);
                        let detail = format_args!("the key {key:?} is given twice; line {first} has it too");
                        return Err(Diagnostic::new(Reason::Syntax, detail).at(line));
                    }
                }
                Shape::Map(members.into_values().collect())
            }
            Value::StringLit(string) => Shape::Scalar(Scalar::new(&string.value, Style::Double)),
            _ => Shape::Scalar(Scalar::new(&self.text[value.start()..value.end()], Style::Plain)),
        };
        Ok(Node::new(line, shape))
    }
}
