//! Reads the value of an INI key: which lines it has, and what the dialect's program makes of them.

use std::sync::LazyLock;

use regex::Regex;

use super::{comment, depth, names::is_php_word, next_statement, unclosed_quote};
use crate::{
    api::Diagnostic,
    format::{
        dialect::{Form, IniRules},
        flat::text::{SPACE, ends_in_escape, error_at},
    },
};

const OPEN_QUOTE: &str = "a quote does not close on this line, and some programs would read on into the next";

/// A string in quotes, constants that are joined by operators, or text without a sign that means something to PHP.
static PHP_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let variable = r"\$\{[A-Za-z0-9_.]+\}";
    let word = "[~!]?[A-Za-z0-9_]+";
    let constant = format!(r"(?:{word}|[~!]?\( *{word}(?: *[|&^] *{word})* *\))");
    let double = format!(r#""(?:[^"\\$]|\\[^$]|{variable}|\$[A-Za-z0-9])*""#);
    let plain = format!(r#"(?:[^="'|&~!()^$]|{variable}|\$[A-Za-z0-9])*"#);
    Regex::new(&format!("^(?:{double}|'[^']*'|{constant}(?: *[|&^] *{constant})*|{plain})$"))
        .expect("the pattern is sound")
});

#[derive(Default)]
pub struct IniValue {
    /// The value as checks see it.
    pub text: String,
    /// The quote, or `""` for none, if it decides how the program reads the text.
    pub quote: Option<String>,
    /// The key's lines, without comments.
    pub spelling: String,
    /// The index of the line after them.
    pub end: usize,
    /// Whether it would take in more lines, if the text had any.
    pub is_open: bool,
    /// Why a fragment may not have this value, if it may not.
    pub problem: Option<Diagnostic>,
}

/// The part of a value that has been read so far, and the quote that is open.
#[derive(Default)]
struct Scan {
    text: String,
    /// The length of `text` without the spaces at its end that are neither quoted nor escaped.
    length: usize,
    quote: Option<char>,
    has_unknown_escape: bool,
}

impl IniValue {
    /// The value starts `start` bytes after the indentation of `lines[at]`.
    pub fn read(rules: &IniRules, lines: &[&str], at: usize, start: usize) -> Self {
        let (key, raw) = lines[at].trim_start().split_at(start);
        let mut value = Self { spelling: key.into(), end: at + 1, ..Self::default() };
        let long_quote = ["\"\"\"", "`"].into_iter().find(|quote| raw.trim_start().starts_with(quote));
        match long_quote {
            Some(quote) if rules.takes(Form::LongQuotes) => value.read_quoted(lines, raw, quote),
            _ => value.read_plain(rules, lines, raw),
        }
        if rules.takes(Form::Indented) {
            value.read_indented(lines, depth(lines[at]));
        }
        if rules.dialect.is_none() {
            value.refuse_continuation(lines, at);
        }
        value
    }

    /// Records a problem in the last line that has been read, unless there is an earlier one.
    fn refuse(&mut self, detail: &str) {
        self.problem.get_or_insert_with(|| error_at(self.end - 1, detail));
    }

    fn read_quoted(&mut self, lines: &[&str], raw: &str, quote: &str) {
        let (opening, first) = raw.split_at(raw.len() - raw.trim_start().len() + quote.len());
        let rest = std::iter::once(first).chain(lines[self.end..].iter().copied());
        let Some(more_lines) = rest.clone().position(|line| line.contains(quote)) else {
            self.refuse("this quote is never closed");
            self.is_open = true;
            self.spelling.push_str(raw.trim_end());
            return;
        };
        let body = rest.take(more_lines + 1).collect::<Vec<_>>().join("\n");
        let (text, after) = body.rsplit_once(quote).unwrap_or_default();
        self.end += more_lines;
        self.text = text.into();
        self.spelling.extend([opening, text, quote]);
        if !after.trim().is_empty() && comment(after).is_none() {
            self.refuse("only a comment may follow the closing quote");
        }
    }

    fn read_plain(&mut self, rules: &IniRules, lines: &[&str], raw: &str) {
        let mut scan = Scan::default();
        let mut piece = raw;
        let first_end = self.end;
        loop {
            let is_continued = is_continued(rules, &scan, piece);
            // Go's reader trims each line of a continued value, and looks for no comment or quote in it.
            let is_verbatim = rules.takes(Form::LongQuotes) && (is_continued || self.end > first_end);
            let code = if is_continued { piece.trim_end().strip_suffix('\\').unwrap_or(piece) } else { piece };
            let length = if is_verbatim {
                for c in code.trim_start().chars() {
                    scan.push_plain(c);
                }
                code.len()
            } else {
                scan.read(rules, code)
            };
            if length < code.len() {
                self.refuse_if_cut_short(rules, &code[..length], &code[length..]);
            }
            // PHP reads a string on to its closing quote.
            let is_closed_below = |quote: char| lines[self.end..].iter().any(|line| line.contains(quote));
            if rules.takes(Form::Expression) && scan.quote.is_some_and(is_closed_below) {
                self.refuse(OPEN_QUOTE);
                self.spelling.extend([code, "\n"]);
                scan.push('\n');
                piece = lines[self.end];
                self.end += 1;
                continue;
            }
            if !is_continued {
                self.spelling.push_str(code[..length].trim_end_matches(SPACE));
                break;
            }
            self.spelling.extend([code, "\\\n"]);
            if rules.takes(Form::CommentsInValue) {
                scan.push_plain(' ');
                self.end += lines[self.end..].iter().take_while(|line| comment(line).is_some()).count();
            }
            let next = lines.get(self.end);
            if next.is_none_or(|next| next.trim().is_empty()) {
                self.refuse("this backslash leads to no more of the value; remove it");
            }
            self.is_open = next.is_none();
            let Some(next) = next else { break };
            piece = next;
            self.end += 1;
        }
        self.finish(rules, &scan, self.end == first_end);
    }

    /// `comment` is what follows `code` in its line.
    fn refuse_if_cut_short(&mut self, rules: &IniRules, code: &str, comment: &str) {
        let value = code.trim_start();
        let is_attached = if value.is_empty() {
            comment[1..].starts_with(|c: char| !c.is_whitespace())
        } else {
            !code.ends_with(SPACE)
        };
        let is_in_quotes =
            ['"', '\''].into_iter().any(|quote| value.starts_with(quote) && value.matches(quote).count() == 1);
        if is_attached || is_in_quotes {
            let quotes = if rules.takes(Form::LongQuotes) { "backticks" } else { "quotes" };
            self.refuse(&format!("the program reads the rest of this value as a comment; put the value in {quotes}"));
        }
    }

    fn finish(&mut self, rules: &IniRules, scan: &Scan, is_one_line: bool) {
        if scan.quote.is_some() {
            self.refuse(OPEN_QUOTE);
        }
        if scan.has_unknown_escape && rules.takes(Form::QuotesAnywhere) {
            self.refuse("the program refuses the whole file for this backslash; write it as \\\\");
        }
        // Without the space or the comment that followed it, a last backslash would lead to the next line.
        let last_line = self.spelling.rsplit('\n').next().unwrap_or_default();
        if is_continued(rules, &Scan::default(), last_line) {
            self.refuse("a backslash ends this value, and not its line; remove it, or what follows it");
        }
        if rules.takes(Form::Expression) {
            let raw = self.spelling.split_once('=').unwrap_or_default().1.trim_matches(SPACE);
            self.quote = Some(raw.chars().take(1).filter(|c| "\"'".contains(*c)).collect());
            if !is_php_value(raw) {
                self.refuse("PHP would not read this as text; put the value in single quotes");
            }
        }
        let mut text = &scan.text[..scan.length];
        if is_one_line && rules.takes(Form::QuotedValue) {
            let within = |quote: char| text.strip_prefix(quote)?.strip_suffix(quote);
            // Where quotes guard nothing, they count only if the value has no others.
            let counts = |quote: &char| rules.guarding_quotes.contains(*quote) || text.matches(*quote).count() == 2;
            text = ['"', '\''].into_iter().filter(counts).find_map(within).unwrap_or(text);
        }
        self.text = text.into();
    }

    /// Takes in the lines that are deeper than the key, and the blank lines between them.
    fn read_indented(&mut self, lines: &[&str], key_depth: usize) {
        while let Some(next) = next_statement(lines, self.end).filter(|next| depth(lines[*next]) > key_depth) {
            for line in lines[self.end..=next].iter().filter(|line| comment(line).is_none()) {
                self.text.extend(["\n", line.trim()]);
                self.spelling.push('\n');
                self.spelling.extend(line.trim_end_matches(SPACE).chars().skip(key_depth));
            }
            self.end = next + 1;
        }
    }

    /// Without a dialect, no program may find more of a value in the next line.
    fn refuse_continuation(&mut self, lines: &[&str], at: usize) {
        if unclosed_quote(&self.text).is_some() {
            self.refuse(OPEN_QUOTE);
        }
        if self.text.ends_with(['\\', '{']) {
            self.refuse(
                "some programs would read on into the next line; put the value on one line, with no \\ or { at its end",
            );
        }
        if let Some(next) = next_statement(lines, self.end).filter(|next| depth(lines[*next]) > depth(lines[at])) {
            let detail = "some programs read this indented line as more of the value above; put a value on one line";
            self.problem.get_or_insert_with(|| error_at(next, detail));
        }
    }
}

/// Whether a line of a value leads to the next.
fn is_continued(rules: &IniRules, scan: &Scan, line: &str) -> bool {
    if !rules.takes(Form::Backslash) {
        false
    } else if rules.takes(Form::LongQuotes) {
        line.trim_end().ends_with('\\')
    } else {
        let mut trial = Scan { quote: scan.quote, ..Scan::default() };
        ends_in_escape(line) && trial.read(rules, line) == line.len()
    }
}

impl Scan {
    /// Adds a character that is a part of the value even if it is a space.
    fn push(&mut self, c: char) {
        self.text.push(c);
        self.length = self.text.len();
    }

    /// Adds a character that is neither quoted nor escaped. Such a space does not count at either end of the value.
    fn push_plain(&mut self, c: char) {
        if !c.is_whitespace() {
            self.push(c);
        } else if !self.text.is_empty() {
            self.text.push(c);
        }
    }

    /// Reads up to a comment, and returns the number of bytes read.
    fn read(&mut self, rules: &IniRules, line: &str) -> usize {
        let mut chars = line.char_indices().peekable();
        while let Some((at, c)) = chars.next() {
            let next = chars.peek().map(|(_, next)| *next);
            // Where quotes only surround a value, a backslash does not keep one from opening.
            let may_open = self.quote.is_none() && !rules.takes(Form::QuotesAnywhere);
            let opens_quote = may_open && next.is_some_and(|next| rules.guarding_quotes.contains(next));
            if c == '\\' && !opens_quote {
                if let Some((_, meaning)) = rules.escapes.iter().find(|(sign, _)| next == Some(*sign)) {
                    self.push(*meaning);
                    chars.next();
                } else {
                    self.has_unknown_escape = true;
                    self.push(c);
                }
            } else if self.quote.is_none() && rules.comment_signs.contains(c) {
                return at;
            } else if self.quote == Some(c) || (self.quote.is_none() && rules.guarding_quotes.contains(c)) {
                self.quote = self.quote.xor(Some(c));
                if !rules.takes(Form::QuotesAnywhere) {
                    self.push(c);
                }
            } else if self.quote.is_some() {
                self.push(c);
            } else {
                self.push_plain(c);
            }
        }
        line.len()
    }
}

/// A constant such as `on` must stand alone. Beside other words, it makes PHP refuse the rest of the file.
fn is_php_value(raw: &str) -> bool {
    let mut words = raw.split(|c: char| c.is_whitespace() || "|&^~!${}()".contains(c));
    let has_stray_word = !raw.starts_with(['"', '\'']) && !is_php_word(raw) && words.any(is_php_word);
    !has_stray_word && PHP_VALUE.is_match(raw)
}
