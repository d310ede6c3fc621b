//! Seeded documents in the layouts that people and their tools write. Go reads every one of them.

use std::fmt::Write as _;

use fastrand::Rng;

use super::generate::pick;

/// Few, so that lists have repeats.
const PLAIN: [&str; 12] = ["a", "a", "--flag", "a:b", "a#b", "1", "1.0", "yes", "~", "null", "1e999", "two words"];
const CLOSED: [&str; 9] =
    ["\"a\"", "''", "[]", "{}", "'[-]'", "\"it\\'s\"", "\"x\\\"# y\"", "'un\nindented'", "\"un\\\n\tindented\""];
const KEYS: [&str; 9] = ["a", "b", "c d", "y", "off", "0x10", "'n'", "!!str 7", "'<<'"];
/// Lines of a block scalar that look like the spellings which the reader has to rewrite elsewhere.
const LINES: [&str; 8] = ["text", "[cat, -]", "\"x\"# y", "a: {", "it's", "\"\\'\"", "*a: b", "# text"];

/// A map whose one key, `spec`, has a map.
pub fn document(rng: &mut Rng) -> String {
    let mut writer = Writer { rng, out: "spec:".into(), anchors: Vec::new() };
    writer.map(2, 3);
    let Writer { rng, out, .. } = writer;
    if rng.usize(..5) == 0 { out.replace('\n', "\r\n") } else { out }
}

/// A `spec` that is a block scalar, with no newline after its last line.
pub fn unended(rng: &mut Rng, header: &str) -> String {
    format!(
        "spec: {header}\n  {}\n  {}{}",
        pick(rng, &LINES),
        pick(rng, &LINES),
        pick(rng, &["", " ", "\n  ", "\n   "])
    )
}

struct Writer<'a> {
    rng: &'a mut Rng,
    out: String,
    /// The names of the maps that are complete.
    anchors: Vec<String>,
}

impl Writer<'_> {
    fn put(&mut self, choices: &[&str]) {
        self.out.push_str(pick(self.rng, choices));
    }

    fn alias(&mut self) -> Option<String> {
        self.rng.choice(&self.anchors).map(|name| format!("*{name}"))
    }

    fn keys(&mut self) -> Vec<&'static str> {
        let mut keys = KEYS.to_vec();
        self.rng.shuffle(&mut keys);
        keys.truncate(self.rng.usize(1..4));
        keys
    }

    fn end_line(&mut self) {
        self.put(&["\n", "\n", "\n", " # it's \"[\n", "\n\n", "\n# {\n"]);
    }

    /// What follows a dash or a key in column `indent`, to the end of its last line.
    fn value(&mut self, indent: usize, depth: usize) {
        match self.rng.usize(if depth == 0 { 4..10 } else { 0..10 }) {
            0..3 => self.map(indent + 2, depth - 1),
            3 => {
                self.end_line();
                for _ in 0..self.rng.usize(1..6) {
                    let _ = write!(self.out, "{:indent$}  -", "");
                    self.value(indent + 2, depth - 1);
                }
            }
            4 => {
                self.put(&[" ", " ", &format!("\n{:indent$}", "")]);
                self.put(&["|\n", ">\n", "|-# note\n", "|+\n", ">2 # note\n"]);
                for tab in ["", "\t", ""].into_iter().take(self.rng.usize(1..4)) {
                    let _ = writeln!(self.out, "{:indent$}  {tab}{}", "", pick(self.rng, &LINES));
                }
            }
            5 => {
                self.put(&["", " a\"# b", " b [c, -]", &format!(" a\n{:indent$} \"b\"# [-]", "")]);
                self.end_line();
            }
            _ => {
                self.out.push(' ');
                if self.flow(depth) {
                    self.put(&["", "# note"]);
                }
                self.end_line();
            }
        }
    }

    fn map(&mut self, indent: usize, depth: usize) {
        let name = format!("m{}", self.out.len());
        let _ = write!(self.out, " &{name}");
        self.end_line();
        if let (Some(first), Some(second), true) = (self.alias(), self.alias(), self.rng.bool()) {
            let _ = write!(self.out, "{:indent$}{}: ", "", pick(self.rng, &["<<", "!!merge <<"]));
            self.put(&[&first, &format!("[{first}, {second}]")]);
            self.end_line();
        }
        for key in self.keys() {
            let _ = write!(self.out, "{:indent$}", "");
            self.put(&[&format!("{key}:"), &format!("{key}:"), &format!("? {key}\n{:indent$}:", "")]);
            self.value(indent, depth);
        }
        self.anchors.push(name);
    }

    /// Whether it ends with a quote or a bracket. Only then may a comment touch it, or a tab indent the next line.
    fn flow(&mut self, depth: usize) -> bool {
        match (self.rng.usize(if depth == 0 { 2..6 } else { 0..6 }), self.alias()) {
            (0, _) => self.brackets(["[", "]"], &[""; 4], depth),
            (1, _) => {
                let keys = self.keys();
                self.brackets(["{", "}"], &keys, depth);
            }
            (2, _) => self.put(&CLOSED),
            (3, Some(alias)) => {
                self.out.push_str(&alias);
                return false;
            }
            _ => {
                self.put(&PLAIN);
                return false;
            }
        }
        true
    }

    fn brackets(&mut self, [open, close]: [&str; 2], keys: &[&str], depth: usize) {
        const GAPS: [&str; 7] = ["", " ", "\t", "\n", "\n\t", "\n\t\t ", "# note\n\t"];
        self.out.push_str(open);
        for (index, key) in keys.iter().enumerate() {
            self.out.push_str(if index == 0 { "" } else { "," });
            self.put(&GAPS);
            if !key.is_empty() {
                let _ = write!(self.out, "{key}: ");
            }
            match self.rng.usize(..6) {
                0 => self.out.push('-'),
                _ if self.flow(depth - 1) => self.put(&GAPS),
                _ => self.put(&["", "\n"]),
            }
        }
        self.put(&["", ","]);
        self.out.push_str(close);
    }
}
