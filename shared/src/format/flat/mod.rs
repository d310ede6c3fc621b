//! Formats that are keys on lines, in sections or not. Each [`Syntax`] has a reader, and the rest is shared.

mod text;

mod env;
mod ini;
mod properties;

mod sections;

mod edit;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use sections::{Sections, root_of, spellings};
use text::{Author, Text};

use super::{
    Body, Codec, Container, Digest, Edit, Entry, Path, Pieces, Split,
    dialect::{self, Form, IniRules},
    document::{Node, Shape},
    pieces::Piece,
    scan,
    spelled::{self, syntax},
    tree::{PathRule, Purpose, Splitter},
    tree_join::Branch,
};
use crate::api::{Diagnostic, Dialect, Reason, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Syntax {
    Ini(Option<Dialect>),
    Env(Option<Dialect>),
    Properties,
}

pub struct Flat {
    pub syntax: Syntax,
    pub paths: Arc<[PathRule]>,
}

impl Syntax {
    /// `lines` may have their ends.
    fn read(self, lines: &[&str], author: Author) -> Result<Text, Diagnostic> {
        let lines: Vec<_> = lines.iter().map(|line| line.trim_end_matches(['\r', '\n'])).collect();
        match self {
            Self::Ini(dialect) => ini::read(IniRules::of(dialect), &lines, author),
            Self::Env(dialect) => env::read(dialect, &lines, author),
            Self::Properties => properties::read(&lines, author),
        }
    }

    /// The comment in a line, or what looks like one.
    fn comment(self, line: &str) -> Option<&str> {
        match self {
            Self::Ini(_) => ini::comment(line),
            Self::Env(dialect) => env::comment(dialect, line),
            Self::Properties => properties::comment(line),
        }
    }

    fn takes(self, form: Form) -> bool {
        matches!(self, Self::Ini(dialect) if IniRules::of(dialect).takes(form))
    }

    /// Whether every program reads two spellings of one entry alike.
    fn spells_alike(self, one: &Node, other: &Node) -> bool {
        let separator = |line: &str| line.chars().find(|c| "=:".contains(*c));
        match self {
            Self::Ini(_) => spellings(one).map(separator).eq(spellings(other).map(separator)),
            Self::Env(_) => spellings(one).eq(spellings(other)),
            Self::Properties => true,
        }
    }

    /// The same syntax in each dialect, if it has none.
    fn dialects(self) -> Vec<(Dialect, Self)> {
        match self {
            Self::Ini(None) => {
                let dialects = dialect::INI.iter().filter_map(|rules| rules.dialect);
                dialects.map(|dialect| (dialect, Self::Ini(Some(dialect)))).collect()
            }
            Self::Env(None) => Dialect::OF_ENV.map(|dialect| (dialect, Self::Env(Some(dialect)))).into(),
            _ => Vec::new(),
        }
    }

    fn root(self, text: &str, author: Author) -> Result<Node, Diagnostic> {
        let text = self.read(&scan::lines_with_any_ends(spelled::without_bom(text)), author)?;
        root_of(text, author, self.takes(Form::RepeatedKey))
    }

    /// The same for a live value, unless a section or a value is in two pieces.
    fn root_in_pieces(self, whole: Piece<'_>) -> Option<Node> {
        if !matches!(self, Self::Ini(_)) {
            return None;
        }
        let read_piece = |piece: &str| {
            let piece = self.read(&scan::lines_with_any_ends(spelled::without_bom(piece)), Author::Live).ok()?;
            if piece.ends_in_a_value { None } else { root_of(piece, Author::Live, true).ok() }
        };
        let mut root = Vec::new();
        for piece in whole.cut(|line| line.starts_with('[')) {
            root.extend_from_slice(piece.parse(self, read_piece)?.members());
        }
        let mut names = HashSet::default();
        let are_distinct = root.iter().all(|member| names.insert(&*member.key.text));
        are_distinct.then(|| Node::new(1, Shape::Map(root.into())))
    }

    /// Adds to a problem which dialects would take the text.
    fn with_advice(self, problem: Diagnostic, text: &str, author: Author) -> Diagnostic {
        if problem.reason != Reason::Syntax {
            return problem;
        }
        let mut taking = Vec::new();
        for (dialect, syntax) in self.dialects() {
            let spans_lines = |node: &Node| spelled::spelling(node).contains('\n');
            if let Ok(root) = syntax.root(text, author) {
                taking.push((dialect, root.find(spans_lines).is_some()));
            }
        }
        // Where one dialect continues a value, those that find two keys there read something else.
        let is_continued = taking.iter().any(|(_, spans_lines)| *spans_lines);
        taking.retain(|(_, spans_lines)| *spans_lines == is_continued);
        let names: Vec<_> = taking.iter().map(|(dialect, _)| dialect.to_string()).collect();
        if names.is_empty() {
            return problem;
        }
        let detail = format_args!(
            "{}; if the program allows it, the target's owner can set dialect to {}",
            problem.detail,
            names.join(" or ")
        );
        Diagnostic { line: problem.line, ..Diagnostic::new(Reason::Syntax, detail) }
    }
}

impl Flat {
    fn split(&self, root: &Node, purpose: Purpose) -> Result<Split, Diagnostic> {
        let mut splitter = Splitter::new(&self.paths, purpose);
        if let Syntax::Ini(dialect) = self.syntax {
            splitter.section_names = IniRules::of(dialect).sections;
            splitter.key_names = IniRules::of(dialect).keys;
        }
        splitter.add_document(root)?;
        Ok(splitter.split)
    }

    fn cut(&self, value: &Value, author: Author) -> Result<Split, Diagnostic> {
        let text = super::text(value)?;
        let root = self.syntax.root(text, author).map_err(|problem| self.syntax.with_advice(problem, text, author))?;
        self.split(&root, Purpose::Fragment)
    }

    /// The names that a value takes from other entries.
    fn references<'n>(&self, value: &'n Node) -> Vec<&'n str> {
        match self.syntax {
            Syntax::Env(dialect) => spellings(value).flat_map(|line| env::references(dialect, line)).collect(),
            _ => Vec::new(),
        }
    }
}

fn joined(entries: &[&Entry]) -> Option<Node> {
    Branch::of(entries).map(|root| root.node())
}

impl Codec for Flat {
    fn cut_live(&self, value: &Value, pieces: &Pieces<'_>) -> Result<Split, Diagnostic> {
        let text = super::text(value)?;
        let root = match pieces.parse(text, |whole| self.syntax.root_in_pieces(whole)) {
            Some(root) => root,
            None => self.syntax.root(text, Author::Live)?,
        };
        self.split(&root, Purpose::Live)
    }

    fn cut_given(&self, value: &Value) -> Result<Split, Diagnostic> {
        self.cut(value, Author::Owner)
    }

    fn cut_fragment(&self, value: &Value) -> Result<Split, Diagnostic> {
        self.cut(value, Author::Fragment)
    }

    fn write(&self, entries: &[&Entry], _: Option<Container>) -> Value {
        Sections::of(joined(entries).as_ref()).write().as_str().into()
    }

    fn try_edit(&self, edit: &Edit<'_>) -> Option<Value> {
        let Edit { text, entries, base, .. } = *edit;
        let (wanted, base, newline) = (joined(entries), joined(base), scan::usual_newline(text));
        let (wanted, base) = (Sections::of(wanted.as_ref()), Sections::of(base.as_ref()));
        let edited =
            spelled::edit_normalized(text, newline, |text| edit::edit(self.syntax, text, &wanted, &base, newline))?;
        Some(edited.as_str().into())
    }

    fn is_written_as(&self, live: &[&Entry], wanted: &[&Entry]) -> bool {
        let (live, wanted) = (joined(live), joined(wanted));
        Sections::of(live.as_ref()).matches(&Sections::of(wanted.as_ref()), |a, b| self.syntax.spells_alike(a, b))
    }

    /// A source that exports a name needs that. Otherwise the spelling that is there stays.
    fn spelling_rank(&self, entry: &Entry, live: Option<&Entry>) -> u8 {
        let Body::Leaf { node, .. } = &entry.body else { return 0 };
        let is_exported = matches!(self.syntax, Syntax::Env(_)) && spellings(node).any(env::is_exported);
        let is_live = match live.map(|live| &live.body) {
            Some(Body::Leaf { node: live, .. }) => spellings(live).eq(spellings(node)),
            _ => false,
        };
        2 * u8::from(is_exported) + u8::from(is_live)
    }

    fn slots_used_by(&self, entry: &Entry) -> Vec<Digest> {
        let Body::Leaf { node, .. } = &entry.body else { return Vec::new() };
        self.references(node).into_iter().map(|name| Path::digest_below(Path::default().digest(), name)).collect()
    }

    fn foreign_reference(&self, entries: &[Entry], init: &[Entry]) -> Option<Diagnostic> {
        if !matches!(self.syntax, Syntax::Env(_)) {
            return None;
        }
        let (own, init) = (joined(&Vec::from_iter(entries))?, joined(&Vec::from_iter(init)));
        // For each name, how many of the fragment's lines must be above one that reads it.
        let mut needs: HashMap<_, _> = own.members().iter().map(|member| &*member.key.text).zip(1..).collect();
        for member in init.iter().flat_map(Node::members) {
            let most = self.references(&member.value).iter().filter_map(|name| needs.get(name)).copied().max();
            needs.entry(&*member.key.text).or_insert(most.unwrap_or(0));
        }
        for (index, member) in own.members().iter().enumerate() {
            if self.references(&member.value).iter().any(|name| needs.get(name).is_none_or(|lines| *lines > index)) {
                let detail = "a $NAME here is set neither above this line nor by init, and could read another team's \
                              value; set it above, or ask the target's owner to put it in init";
                return Some(syntax(member.line, detail));
            }
        }
        None
    }

    fn comments<'t>(&self, text: &'t str) -> Vec<(u32, &'t str)> {
        let lines = (1..).zip(scan::lines_with_ends(spelled::without_bom(text)));
        lines.filter_map(|(at, line)| Some((at, self.syntax.comment(line)?.trim()))).collect()
    }

    fn height(&self, entry: &Entry, _: &[&str]) -> usize {
        spelled::height(entry)
    }

    fn looks_empty(&self, text: &str) -> bool {
        let mut lines = spelled::without_bom(text).split(['\n', '\r']).map(str::trim);
        lines.all(|line| line.is_empty() || self.syntax.comment(line) == Some(line))
    }

    fn follows_spelling_or_order(&self) -> bool {
        true
    }

    fn orders_keys(&self) -> bool {
        true
    }

    fn paths(&self) -> Option<&[PathRule]> {
        Some(&self.paths)
    }
}
