//! Texts in every format whose entries are words that name their author, so that a scan of any text finds them.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value as Json, json};

/// How one format writes a row of words. In `entry`, `@` is the word, and `_` is where spaces may be added.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    pub strategy: &'static str,
    head: &'static str,
    entry: &'static str,
    between: &'static str,
    tail: &'static str,
    /// The path of a list whose items have an identity.
    identity_at: Option<&'static str>,
    /// Whether the words are items of a list, and not keys of a map.
    pub is_list: bool,
}

const fn list(strategy: &'static str, head: &'static str, entry: &'static str) -> Form {
    Form { strategy, head, entry, between: "", tail: "", identity_at: None, is_list: true }
}

const fn map(strategy: &'static str, head: &'static str, entry: &'static str) -> Form {
    Form { is_list: false, ..list(strategy, head, entry) }
}

pub const FORMS: [Form; 15] = [
    list("Concat", "", "@_\n"),
    list("Lines", "", "@_\n"),
    list("Yaml", "", "- _@\n"),
    Form { identity_at: Some("/routes"), ..list("Yaml", "routes:\n", "- id: _@\n") },
    map("Yaml", "limits:\n", "  @: _1\n"),
    Form { between: ",\n", tail: "\n]\n", ..list("Json", "[\n", "  _\"@\"") },
    Form { between: ",\n", tail: "\n}\n", ..map("Json", "{\n", "  \"@\": _1") },
    list("Toml", "", "[[routes]]\nid = _'@'\n"),
    Form { tail: "]\n", ..list("Toml", "routes = [\n", "  _'@',\n") },
    map("Toml", "[limits]\n", "@ = _1\n"),
    map("Ini", "[limits]\n", "@ = _1\n"),
    map("Ini", "", "[@]\nkey = _1\n"),
    map("Properties", "", "@=_1\n"),
    map("Env", "", "export _@=1\n"),
    list("Pem", "", "-----BEGIN PUBLIC KEY-----\n@\n-----END PUBLIC KEY-----\n"),
];

impl Form {
    pub fn settings(self) -> Json {
        let paths = self.identity_at.map(|path| json!([{"path": path, "identity": ["id"]}]));
        json!({"strategy": self.strategy, "paths": paths})
    }

    pub fn write(self, words: &[String]) -> String {
        self.write_with_spaces(words.iter().map(|word| (word.as_str(), 0)))
    }

    /// Each word with so many needless spaces.
    pub fn write_with_spaces<'a>(self, words: impl Iterator<Item = (&'a str, usize)>) -> String {
        let entries: Vec<_> =
            words.map(|(word, spaces)| self.entry.replace('_', &" ".repeat(spaces)).replace('@', word)).collect();
        if entries.is_empty() { String::new() } else { [self.head, &entries.join(self.between), self.tail].concat() }
    }
}

/// Makes words that no other has. Each is also a name and base64.
#[derive(Default)]
pub struct Words(usize);

impl Words {
    /// `author` is one letter.
    pub fn next(&mut self, author: &str) -> String {
        self.0 += 1;
        format!("zq{author}{:05}", self.0)
    }
}

/// The words in a text, in their order.
pub fn read(text: &str) -> Vec<String> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("zq[a-z][0-9]{5}").unwrap());
    WORD.find_iter(text).map(|word| word.as_str().to_owned()).collect()
}

pub fn is_by(word: &str, author: &str) -> bool {
    word[2..].starts_with(author)
}
