//! A rule's regular expression, which is in Go's syntax.
//!
//! The `regex` crate reads some of that syntax differently: there `\w` takes any letter, `[a&&b]` is an intersection
//! and a lone `{` is an error. So an expression is rewritten, with each literal character as an escape.

use std::{cell::Cell, fmt::Write as _};

use regex::{Regex, RegexBuilder};

use super::problem;
use crate::api::Diagnostic;

/// The limit on the text's length, and on the number of atoms once each `{n}` is written out.
const MAX_SIZE: usize = 4096;
/// Go's limit on a count, and on nested counts multiplied.
const MAX_COUNT: usize = 1000;
/// Under `(?i)`, a wide class takes milliseconds to compile.
const MAX_CLASSES: usize = 32;
const MAX_COMPILED: usize = 1 << 20;
/// At worst, matching takes a step for each atom and each byte. This limits all of a file's matches together.
const MAX_STEPS: usize = 1 << 25;
const NAMED_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "word",
    "xdigit",
];

pub struct Pattern {
    /// The field of the metadata that has it.
    name: &'static str,
    /// None if Go cannot compile it. sops ignores that error, and matches nothing.
    regex: Option<Regex>,
    atoms: usize,
    steps: Cell<usize>,
}

impl Pattern {
    pub fn new(name: &'static str, text: &str) -> Result<Self, Diagnostic> {
        let mut rewriter = Rewriter { rest: text, ..Rewriter::default() };
        let compiled = rewriter.rewrite().and_then(|()| {
            let mut builder = RegexBuilder::new(&rewriter.out);
            builder.size_limit(MAX_COMPILED).dfa_size_limit(MAX_COMPILED).build().map_err(|error| match error {
                regex::Error::CompiledTooBig(_) => Stop::TooLarge,
                _ => Stop::Unsupported,
            })
        });
        let refuse = |cause| Err(problem(format_args!("sops.{name} {cause}; encrypt the file with a simpler one")));
        let regex = match compiled {
            Ok(regex) => Some(regex),
            Err(Stop::Invalid) => None,
            Err(Stop::TooLarge) => return refuse("is too large"),
            Err(Stop::Unsupported) => return refuse(r"has syntax that is not supported, such as \p or \x"),
        };
        Ok(Self { name, regex, atoms: rewriter.atoms, steps: Cell::new(0) })
    }

    pub fn is_match(&self, text: &str) -> Result<bool, Diagnostic> {
        let Some(regex) = &self.regex else { return Ok(false) };
        self.steps.set(self.steps.get().saturating_add(self.atoms.saturating_mul(text.len() + 1)));
        if self.steps.get() > MAX_STEPS {
            return Err(problem(format_args!("sops.{} is too large for a file of this size", self.name)));
        }
        Ok(regex.is_match(text))
    }
}

enum Stop {
    /// Go is sure to refuse it.
    Invalid,
    Unsupported,
    TooLarge,
}

/// What can stand both inside and outside brackets.
enum Item {
    Char(char),
    Class(&'static str),
}

#[derive(Default)]
struct Rewriter<'a> {
    rest: &'a str,
    out: String,
    atoms: usize,
    classes: usize,
    /// The atoms in what a repetition would repeat, if one may follow.
    operand: Option<usize>,
    /// The value of `atoms` at each open parenthesis.
    groups: Vec<usize>,
}

impl Rewriter<'_> {
    fn rewrite(&mut self) -> Result<(), Stop> {
        while !self.rest.is_empty() {
            if self.rest.len() > MAX_SIZE {
                return Err(Stop::TooLarge);
            }
            self.token()?;
            if self.atoms > MAX_SIZE || self.classes > MAX_CLASSES {
                return Err(Stop::TooLarge);
            }
        }
        if self.groups.is_empty() { Ok(()) } else { Err(Stop::Invalid) }
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    fn take(&mut self) -> Result<char, Stop> {
        let c = self.rest.chars().next().ok_or(Stop::Invalid)?;
        self.rest = &self.rest[c.len_utf8()..];
        Ok(c)
    }

    fn atom(&mut self, text: &str) {
        self.out += text;
        self.atoms += 1;
        self.operand = Some(1);
    }

    fn token(&mut self) -> Result<(), Stop> {
        match self.take()? {
            '(' => self.group()?,
            ')' => {
                let start = self.groups.pop().ok_or(Stop::Invalid)?;
                self.atom(")");
                self.operand = Some(self.atoms - start);
            }
            '|' => {
                self.atom("|");
                self.operand = None;
            }
            '[' => self.class()?,
            c @ ('*' | '+' | '?') => self.repeat(&c.to_string(), 1)?,
            '{' => self.count()?,
            c @ ('.' | '^' | '$') => self.atom(&c.to_string()),
            '\\' if self.eat("Q") => {
                let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                self.rest = rest;
                for c in quoted.chars() {
                    self.atom(&literal(c));
                }
            }
            '\\' if self.rest.starts_with(['A', 'z', 'b', 'B']) => {
                let assertion = self.take()?;
                self.atom(&format!(r"(?-u:\{assertion})"));
            }
            c => match self.item(c)? {
                Item::Char(c) => self.atom(&literal(c)),
                Item::Class(class) => self.atom(class),
            },
        }
        Ok(())
    }

    fn item(&mut self, first: char) -> Result<Item, Stop> {
        if first != '\\' {
            return Ok(Item::Char(first));
        }
        Ok(match self.take()? {
            'd' => Item::Class("[0-9]"),
            'D' => Item::Class("[^0-9]"),
            's' => Item::Class(r"[\t\n\f\r ]"),
            'S' => Item::Class(r"[^\t\n\f\r ]"),
            'w' => Item::Class("[0-9A-Za-z_]"),
            'W' => Item::Class("[^0-9A-Za-z_]"),
            'a' => Item::Char('\x07'),
            'f' => Item::Char('\x0c'),
            'n' => Item::Char('\n'),
            'r' => Item::Char('\r'),
            't' => Item::Char('\t'),
            'v' => Item::Char('\x0b'),
            'p' | 'P' | 'x' | '0'..='7' => return Err(Stop::Unsupported),
            c if c.is_ascii() && !c.is_ascii_alphanumeric() => Item::Char(c),
            _ => return Err(Stop::Invalid),
        })
    }

    /// Rewrites what follows `(`.
    fn group(&mut self) -> Result<(), Stop> {
        let mut flags = "";
        if self.eat("?P<") || self.eat("?<") {
            let (name, rest) = self.rest.split_once('>').ok_or(Stop::Invalid)?;
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return Err(Stop::Invalid);
            }
            self.rest = rest;
        } else if self.eat("?") {
            let rest = self.rest.trim_start_matches(['i', 'm', 's', 'U', '-']);
            flags = &self.rest[..self.rest.len() - rest.len()];
            self.rest = rest;
            match self.take()? {
                ':' => {}
                // Go repeats what stood before the flags.
                ')' if self.rest.starts_with(['*', '+', '?', '{']) && !self.out.is_empty() => {
                    return Err(Stop::Unsupported);
                }
                ')' => {
                    let _ = write!(self.out, "(?{flags})");
                    return Ok(());
                }
                _ => return Err(Stop::Invalid),
            }
        }
        let _ = write!(self.out, "(?{flags}:");
        self.groups.push(self.atoms);
        self.operand = None;
        Ok(())
    }

    /// Rewrites what follows `{`, which stands for itself unless it starts a count.
    fn count(&mut self) -> Result<(), Stop> {
        let number = |text: &str| {
            let is_number = matches!(text.as_bytes(), [b'0'] | [b'1'..=b'9', ..]);
            (is_number && text.bytes().all(|byte| byte.is_ascii_digit())).then(|| text.parse().unwrap_or(usize::MAX))
        };
        let (inside, rest) = self.rest.split_once('}').unwrap_or_default();
        let (low, high) = inside.split_once(',').unwrap_or((inside, ""));
        let (Some(low), Some(high)) = (number(low), number(if high.is_empty() { low } else { high })) else {
            self.atom(&literal('{'));
            return Ok(());
        };
        if low > high || high > MAX_COUNT {
            return Err(Stop::Invalid);
        }
        self.rest = rest;
        self.repeat(&format!("{{{inside}}}"), high.max(1))
    }

    fn repeat(&mut self, operator: &str, times: usize) -> Result<(), Stop> {
        let operand = self.operand.take().ok_or(Stop::Invalid)?;
        if times > 1 && operand * times > MAX_COUNT {
            return Err(Stop::TooLarge);
        }
        self.atoms += operand * (times - 1);
        self.out += operator;
        // Laziness changes what is matched, but not whether anything is.
        self.eat("?");
        if self.rest.starts_with(r"\Q\E") { Err(Stop::Unsupported) } else { Ok(()) }
    }

    /// Rewrites what follows `[`. A `]` that comes first stands for itself.
    fn class(&mut self) -> Result<(), Stop> {
        let negation = if self.eat("^") { "^" } else { "" };
        let mut members = self.member()?;
        while !self.eat("]") {
            members += &self.member()?;
        }
        self.classes += 1;
        self.atom(&format!("[{negation}{members}]"));
        Ok(())
    }

    fn member(&mut self) -> Result<String, Stop> {
        if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
            self.rest = rest;
            let is_known = NAMED_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name));
            return if is_known { Ok(format!("[:{name}:]")) } else { Err(Stop::Invalid) };
        }
        let first = self.take()?;
        let low = match self.item(first)? {
            Item::Class(class) => return Ok(class.into()),
            Item::Char(low) => low,
        };
        if self.rest.starts_with("-]") || !self.eat("-") {
            return Ok(literal(low));
        }
        let last = self.take()?;
        match self.item(last)? {
            Item::Char(high) if low <= high => Ok(format!("{}-{}", literal(low), literal(high))),
            _ => Err(Stop::Invalid),
        }
    }
}

fn literal(c: char) -> String {
    format!(r"\x{{{:x}}}", u32::from(c))
}
