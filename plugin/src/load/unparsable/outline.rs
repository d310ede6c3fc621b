//! The documents, fields and items of a text that does not parse, told apart by indentation and brackets alone.

use std::ops::Range;

/// A part of a file, which starts at the first character that counts.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub text: &'a str,
    /// Where it starts in the file.
    pub offset: usize,
    /// Where it starts in its line. Within brackets that does not count.
    pub column: usize,
}

impl<'a> Part<'a> {
    pub fn documents(file: &'a str) -> Vec<Self> {
        let whole = Self { text: file, offset: 0, column: 0 };
        let markers = whole.lines().filter(|(_, column, line)| *column == 0 && is_marked(line, &["---", "..."]));
        let (mut documents, mut start) = (Vec::new(), 0);
        for end in markers.map(|(at, ..)| at).chain([file.len()]) {
            documents.extend(Self { column: if start == 0 { 0 } else { 3 }, ..whole.cut(start..end) }.trimmed());
            start = end + 3;
        }
        documents
    }

    /// The value of each field of a map that has this name.
    pub fn values(self, name: &str) -> Vec<Self> {
        let fields = self.in_brackets('{').unwrap_or_else(|| self.in_column(|line| !is_marked(line, &["-"])));
        let value = |field: Self| {
            let (key, _) = field.text.split_once(':')?;
            let rest = (key.trim_end().trim_matches(['"', '\'']) == name).then(|| field.after(key.len() + 1))?;
            Some(rest.trimmed().unwrap_or(rest))
        };
        fields.into_iter().filter_map(value).collect()
    }

    pub fn items(self) -> Vec<Self> {
        self.in_brackets('[').unwrap_or_else(|| {
            let items = self.in_column(|_| true).into_iter().filter(|item| is_marked(item.text, &["-"]));
            items.filter_map(|item| item.after(1).trimmed()).collect()
        })
    }

    /// The text of a scalar that is one word, such as a kind, with nothing but comments after it.
    pub fn word(self) -> Option<&'a str> {
        let mut lines = self.lines().filter_map(|(.., line)| line.split('#').next());
        let word = lines.next()?.trim_ascii_end().trim_matches(['"', '\'']);
        let is_word = !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "./-".contains(c));
        (is_word && lines.next().is_none()).then_some(word)
    }

    pub fn is_in_brackets(self) -> bool {
        self.text.starts_with(['{', '['])
    }

    fn cut(self, range: Range<usize>) -> Self {
        Self { offset: self.offset + range.start, text: &self.text[range], ..self }
    }

    fn after(self, length: usize) -> Self {
        Self { column: self.column + length, ..self.cut(length..self.text.len()) }
    }

    /// The offset, the column and the text of each line that is more than white space and a comment.
    fn lines(self) -> impl Iterator<Item = (usize, usize, &'a str)> {
        let mut end = 0;
        self.text.split_inclusive(['\n', '\r']).filter_map(move |whole| {
            let line = whole.trim_ascii_start();
            let column = whole.len() - line.len() + if end == 0 { self.column } else { 0 };
            end += whole.len();
            (!line.is_empty() && !line.starts_with('#')).then_some((end - line.len(), column, line))
        })
    }

    fn trimmed(self) -> Option<Self> {
        let (start, column, _) = self.lines().next()?;
        Some(Self { column, ..self.cut(start..self.text.trim_ascii_end().len()) })
    }

    /// Cuts before each line that `starts` a child and is indented no more than the first.
    fn in_column(self, starts: impl Fn(&str) -> bool) -> Vec<Self> {
        let lines = self.lines().filter(|(_, column, line)| *column <= self.column && starts(line));
        let cuts: Vec<_> = lines.map(|(at, column, _)| (at, column)).chain([(self.text.len(), 0)]).collect();
        let child = |((start, column), (end, _)): (&(usize, usize), &(usize, usize))| {
            Self { column: *column, ..self.cut(*start..*end) }.trimmed()
        };
        cuts.iter().zip(&cuts[1..]).filter_map(child).collect()
    }

    /// Cuts at the commas of the bracket that this starts with. There is no child unless that bracket ends it too.
    fn in_brackets(self, open: char) -> Option<Vec<Self>> {
        self.text.starts_with(open).then(|| self.between_commas().unwrap_or_default())
    }

    fn between_commas(self) -> Option<Vec<Self>> {
        let (mut children, mut start, mut depth, mut last) = (Vec::new(), 1, 1_usize, b'[');
        let mut bytes = self.text.bytes().enumerate().skip(1);
        while depth > 0 {
            let (at, byte) = bytes.next()?;
            match byte {
                b'#' if self.text.as_bytes()[at - 1].is_ascii_whitespace() => {
                    bytes.find(|(_, byte)| *byte == b'\n')?;
                    continue;
                }
                b'"' | b'\'' if b"[{,:'".contains(&last) => loop {
                    match bytes.next()?.1 {
                        b'\\' if byte == b'"' => _ = bytes.next(),
                        other if other == byte => break,
                        _ => {}
                    }
                },
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ if byte.is_ascii_whitespace() => continue,
                _ => {}
            }
            if depth == 0 || (depth == 1 && byte == b',') {
                children.extend(Self { column: 0, ..self.cut(start..at) }.trimmed());
                start = at + 1;
            }
            last = byte;
        }
        self.after(start).trimmed().is_none().then_some(children)
    }
}

/// Whether `line` starts with one of `markers` as a word of its own.
fn is_marked(line: &str, markers: &[&str]) -> bool {
    line.split_ascii_whitespace().next().is_some_and(|word| markers.contains(&word))
}
