//! Formats that are keys on lines, in sections or not. A [`Dialect`] only reads them, and the rest is here.

use std::{any::type_name, ops::Range, rc::Rc, sync::Arc};

use foldhash::HashSet;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{
    Codec, Container, Document, MAX_ENTRIES, Split,
    spelled::{self, spelling, syntax},
    text,
    tree::{self, PathRule, Purpose},
    tree_join::Branch,
};
use crate::{
    count::count,
    document::{Likeness, Member, Node, Piece, Scalar, Shape, Style},
    entry::{Entry, Path},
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
struct Run {
    section: Option<(Rc<str>, usize)>,
    keys: Vec<(Member, Range<usize>)>,
}

/// The keys of each section. None is the top.
type Sections<'n> = IndexMap<Option<&'n str>, IndexMap<&'n str, &'n Node>>;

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
        for Run { section, keys } in self.runs(&spelled::lines(spelled::without_bom(text)), purpose)? {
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

    fn edit_lines(&self, text: &str, wanted: &Sections<'_>) -> Option<String> {
        let lines = spelled::lines(text);
        let runs = self.runs(&lines, Purpose::Live).ok()?;
        let indent = |at: usize| &lines[at][..lines[at].len() - lines[at].trim_start_matches([' ', '\t']).len()];
        let is_blank = |at: usize| lines[at].trim().is_empty();
        // What is written in the place of each line, and before it.
        let (mut kept, mut before) = (vec![true; lines.len()], vec![String::new(); lines.len() + 1]);
        let names: Vec<_> = runs.iter().map(|run| run.section.as_ref().map(|(name, _)| &**name)).collect();
        for (run, name) in runs.iter().zip(&names) {
            for (member, own) in &run.keys {
                let value = wanted.get(name).and_then(|keys| keys.get(&*member.key.text));
                let is_same = |it: &&Node| {
                    spelling(it) == spelling(&member.value)
                        || (!D::MINDS_SPELLING
                            && it.digest(Likeness::Spelling) == member.value.digest(Likeness::Spelling))
                };
                if !value.is_some_and(is_same) {
                    kept[own.clone()].fill(false);
                    before[own.start].extend(value.into_iter().flat_map(|it| [indent(own.start), spelling(it), "\n"]));
                }
            }
            if let Some((_, at)) = run.section.as_ref().filter(|_| !wanted.contains_key(name)) {
                kept[at - usize::from(*at > 0 && is_blank(at - 1))..=*at].fill(false);
            }
        }
        let had = runs.iter().zip(&names).flat_map(|(run, name)| run.keys.iter().map(|it| (*name, &*it.0.key.text)));
        let (had, mut done): (HashSet<_>, _) = (had.collect(), HashSet::default());
        for (index, (run, name)) in runs.iter().zip(&names).enumerate().rev().filter(|it| done.insert(*it.1.1)) {
            let at = match (run.keys.last(), &run.section, runs.get(index + 1).and_then(|it| it.section.as_ref())) {
                (Some((_, last)), ..) => last.end,
                (None, Some((_, header)), _) => header + 1,
                // The comments right above a header are about its section.
                (None, None, Some((_, next))) => (0..*next).rfind(|at| is_blank(*at)).unwrap_or(0),
                (None, None, None) => lines.len(),
            };
            // To some programs, a line that is indented further than a key goes on with that key's value.
            let ends = run.keys.first().into_iter().chain(run.keys.last()).map(|(_, own)| indent(own.start));
            let next = runs.get(index + 1).and_then(|it| it.section.as_ref()).map(|(_, at)| indent(*at));
            let indent = ends.min_by_key(|it| it.len()).or(next).unwrap_or_default();
            let new = wanted.get(name).into_iter().flatten().filter(|(key, _)| !had.contains(&(*name, **key)));
            let new: String = new.flat_map(|(_, value)| [indent, spelling(value), "\n"]).collect();
            // A last line that ends in a backslash would go on into the new one.
            let is_continued = !new.is_empty() && at > 0 && kept[at - 1] && {
                let line = lines[at - 1].trim_end_matches(['\r', '\n']);
                (line.len() - line.trim_end_matches('\\').len()) % 2 == 1
            };
            before[at].insert_str(0, &format!("{}{new}", if is_continued { "\n" } else { "" }));
        }
        let own = lines.iter().zip(kept).map(|(line, is_kept)| if is_kept { *line } else { "" }).chain([""]);
        let mut out: String = before.iter().zip(own).flat_map(|(before, line)| [before, line]).collect();
        append(
            &mut out,
            &wanted.iter().filter(|it| !done.contains(it.0)).map(|(it, keys)| (*it, keys.clone())).collect(),
        );
        Some(out)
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

    fn try_edit(&self, text: &str, entries: &[&Entry], _: Option<Container>) -> Option<Value> {
        let root = Branch::of(entries).map(|root| root.node());
        let edited = spelled::edit_plainly(text, |text| self.edit_lines(text, &sections(root.as_ref())))?;
        Some(edited.as_str().into())
    }

    fn comments<'t>(&self, text: &'t str) -> Vec<(u32, &'t str)> {
        let lines = (1..).zip(crate::lines::ended(spelled::without_bom(text)));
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
