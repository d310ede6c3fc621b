//! Formats that are keys on lines, in sections or not. A [`Dialect`] only reads them, and the rest is here.

use std::{any::type_name, ops::Range, rc::Rc, sync::Arc};

use foldhash::HashSet;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{
    Codec, Container, Document, MAX_ENTRIES, Split, flat_edit,
    spelled::{self, spelling, syntax},
    text,
    tree::{self, PathRule, Purpose},
    tree_join::Branch,
};
use crate::{
    count::count,
    document::{Member, Node, Piece, Scalar, Shape, Style},
    entry::{Entry, Path},
    lines,
    object::Value,
    problem::{Fault, Reason, shorten},
};

pub trait Dialect {
    /// Whether another spelling of the same entry is written.
    const MINDS_SPELLING: bool = false;
    /// Whether a line that starts with `[` always starts a section.
    const HAS_SECTIONS: bool = false;

    /// Reads what starts at `lines[at]`, and says how many lines that has. The lines have no ends.
    fn statement(&self, lines: &[&str], at: usize, purpose: Purpose) -> Result<(Statement, usize), Fault>;

    /// The comment in a line, or what looks like one.
    fn comment<'t>(&self, line: &'t str) -> Option<&'t str>;
}

pub enum Statement {
    Nothing,
    Section(Rc<str>),
    /// The value's spelling is all of its lines, without indentation or comment.
    Key(Rc<str>, Node),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Flat<D> {
    dialect: D,
    paths: Arc<[PathRule]>,
}

/// One header and the keys below it. The first run has the keys that are before any section.
#[derive(Default)]
pub struct Run {
    pub section: Option<(Rc<str>, usize)>,
    pub keys: Vec<(Member, Range<usize>)>,
}

/// The keys of each section. None is the top.
pub type Sections<'n> = IndexMap<Option<&'n str>, Keys<'n>>;
pub type Keys<'n> = IndexMap<&'n str, &'n Node>;

fn key(name: Rc<str>) -> Scalar {
    Scalar { text: name, style: Style::Double, spelling: None }
}

fn sections(root: Option<&Node>) -> Sections<'_> {
    let mut sections = Sections::from([(None, IndexMap::new())]);
    for Member { key, value, .. } in root.map(Node::members).unwrap_or_default() {
        if let Shape::Map(own) = &value.shape {
            sections.insert(Some(&key.text), own.iter().map(|it| (&*it.key.text, &it.value)).collect());
        } else {
            sections[0].insert(&key.text, value);
        }
    }
    sections
}

/// Each section has a blank line above it, which goes with it.
fn append(out: &mut String, sections: &Sections<'_>) {
    for (name, keys) in sections {
        if let Some(name) = name {
            out.extend([if out.is_empty() { "[" } else { "\n[" }, name, "]\n"]);
        }
        out.extend(keys.values().flat_map(|value| [spelling(value), "\n"]));
    }
}

impl<D: Dialect> Flat<D> {
    pub fn new(dialect: D, paths: Arc<[PathRule]>) -> Self {
        Self { dialect, paths }
    }

    fn runs(&self, lines: &[&str], purpose: Purpose) -> Result<Vec<Run>, Fault> {
        let lines: Vec<_> = lines.iter().map(|line| line.trim_end_matches(['\r', '\n'])).collect();
        let (mut runs, mut run, mut at, mut statements) = (Vec::new(), Run::default(), 0, 0);
        while at < lines.len() {
            let (statement, height) = self.dialect.statement(&lines, at, purpose)?;
            statements += usize::from(!matches!(statement, Statement::Nothing));
            match statement {
                _ if purpose == Purpose::Fragment && statements > 2 * MAX_ENTRIES => {
                    return Err(Fault::new(Reason::TooLarge, format_args!("more than {MAX_ENTRIES} entries")));
                }
                Statement::Nothing => {}
                Statement::Section(name) => {
                    runs.push(std::mem::replace(&mut run, Run { section: Some((name, at)), keys: Vec::new() }));
                }
                Statement::Key(name, value) => {
                    let is_hidden = |c: &char| (c.is_control() && !"\t\n\x0c".contains(*c)) || *c == '\u{feff}';
                    if let Some(c) = spelling(&value).chars().find(is_hidden).filter(|_| purpose == Purpose::Fragment) {
                        return Err(syntax(value.line, format_args!("the invisible character U+{:04X}", u32::from(c))));
                    }
                    run.keys.push((Member { key: key(name), line: value.line, value }, at..at + height));
                }
            }
            at += height;
        }
        runs.push(run);
        Ok(runs)
    }

    fn root(&self, text: &str, purpose: Purpose) -> Result<Node, Fault> {
        let mut sections = IndexMap::<_, (u32, IndexMap<_, Member>)>::new();
        for Run { section, keys } in self.runs(&lines::ended_by_any(spelled::without_bom(text)), purpose)? {
            let (name, at) = section.unzip();
            let (_, members) = sections.entry(name).or_insert((count(at.unwrap_or(0) + 1), IndexMap::new()));
            for (member, _) in keys {
                let line = member.line;
                if let Some(first) = members.insert(member.key.text.clone(), member) {
                    let name = shorten(&first.key.text, 80);
                    return Err(syntax(line, format_args!("{name:?} is given twice; line {} has it too", first.line)));
                }
            }
        }
        let mut root = IndexMap::new();
        for (name, (line, members)) in sections {
            let Some(name) = name else {
                root = members;
                continue;
            };
            let value = Node::new(line, Shape::Map(members.into_values().collect()));
            if root.insert(name.clone(), Member { key: key(name), line, value }).is_some() {
                return Err(syntax(line, "this section has the name of a key above the first section"));
            }
        }
        Ok(Node::new(1, Shape::Map(root.into_values().collect())))
    }

    /// The same for a live value, unless a section is in two pieces.
    fn root_in_pieces(&self, text: &str) -> Option<Node> {
        let mut root = Vec::new();
        for piece in Piece::whole(text).filter(|_| D::HAS_SECTIONS)?.cut(|line| line.starts_with('[')) {
            let own = piece.read(type_name::<D>(), |text| self.root(text, Purpose::Live).ok())?;
            root.extend_from_slice(own.members());
        }
        let mut names = HashSet::default();
        let are_distinct = root.iter().all(|member| names.insert(&*member.key.text));
        are_distinct.then(|| Node::new(1, Shape::Map(root.into())))
    }
}

impl<D: Dialect> Codec for Flat<D> {
    fn cut_live(&self, value: &Value) -> Result<Split, Fault> {
        let text = text(value)?;
        let root = self.root_in_pieces(text).map_or_else(|| self.root(text, Purpose::Live), Ok)?;
        tree::split(vec![root], false, &self.paths, Purpose::Live)
    }

    fn cut_given(&self, value: &Value) -> Result<Split, Fault> {
        tree::split(vec![self.root(text(value)?, Purpose::Fragment)?], false, &self.paths, Purpose::Fragment)
    }

    fn write(&self, entries: &[&Entry], _: Option<Container>) -> Value {
        let mut out = String::new();
        append(&mut out, &sections(Branch::of(entries).map(|root| root.node()).as_ref()));
        out.as_str().into()
    }

    fn try_edit(&self, text: &str, entries: &[&Entry], _: &[&Entry], _: Option<Container>) -> Option<Value> {
        let (root, newline) = (Branch::of(entries).map(|root| root.node()), lines::usual_end(text));
        let edited = spelled::edit_plainly(text, newline, |text| {
            let lines = lines::ended_by_any(text);
            let runs = self.runs(&lines, Purpose::Live).ok()?;
            Some(flat_edit::edit::<D>(&lines, &runs, &sections(root.as_ref()), newline))
        })?;
        Some(edited.as_str().into())
    }

    fn comments<'t>(&self, text: &'t str) -> Vec<(u32, &'t str)> {
        let lines = (1..).zip(lines::ended(spelled::without_bom(text)));
        lines.filter_map(|(at, line)| Some((at, self.dialect.comment(line)?.trim()))).collect()
    }

    fn height(&self, entry: &Entry, _: &[&str]) -> usize {
        spelled::height(entry)
    }

    fn document(&self, entries: &[&Entry]) -> Document {
        Document::of_tree(entries)
    }

    fn looks_empty(&self, text: &str) -> bool {
        let mut lines = spelled::without_bom(text).split(['\n', '\r']).map(str::trim);
        lines.all(|line| line.is_empty() || self.dialect.comment(line) == Some(line))
    }

    fn minds_spelling(&self) -> bool {
        D::MINDS_SPELLING
    }

    fn is_tree(&self) -> bool {
        true
    }

    fn is_atomic(&self, path: &Path) -> bool {
        PathRule::is_atomic(&self.paths, path)
    }
}
