//! Makes a YAML text mean another tree, by changing only the lines of what differs, and reads the result back.

use foldhash::HashSet;

use super::{
    Likeness, Node,
    editor::{Editor, Pass},
    layout::Outline,
    parse_one,
    respell::landmarks,
};
use crate::format::{Digest, spelled::without_bom};

/// An edit below an anchor changes its aliases too, and a further pass spells those out.
const PASSES: usize = 8;

/// None unless the result was read back and means exactly `wanted`.
pub fn edit(text: &str, wanted: &Node, cached_tree: impl Fn(&str) -> Option<Node>) -> Option<String> {
    let parse = |text: &str| cached_tree(text).map_or_else(|| parse_one(text), |root| Ok(Some(root)));
    let body = without_bom(text);
    let is_crlf = body.split_inclusive('\n').next().is_some_and(|line| line.ends_with("\r\n"));
    let newline = if is_crlf { "\r\n" } else { "\n" };
    let mut ending = if body.is_empty() || body.ends_with('\n') { None } else { Some(Ending::of(body, newline)) };
    let mut edited = match &ending {
        Some(ending) => [&body[..body.len() - ending.open.len()], &ending.closed].concat(),
        None => body.to_owned(),
    };
    let digest = Some(wanted.digest(Likeness::Spelling));
    let mut root = parse(&edited).ok()?;
    let mut pass = Pass { newline, gone: HashSet::default(), is_repair: false };
    for _ in 0..=PASSES {
        if root.as_ref().map(|root| root.digest(Likeness::Spelling)) == digest {
            let mut open = ending.iter().flat_map(|ending| ending.reopen(&edited, newline));
            let open = open.find(|open| parse(open).is_ok_and(|root| root.as_ref().map(Node::item_digest) == digest));
            return Some([&text[..text.len() - body.len()], open.as_ref().unwrap_or(&edited)].concat());
        }
        let mut editor = Editor::new(Outline::of(&edited, 0), &pass);
        editor.document(root.as_ref(), wanted);
        if editor.rewrote_last_flow {
            ending = None;
        }
        let out = editor.finish();
        if let Ok(next) = parse(&out) {
            (root, edited, pass.is_repair) = (next, out, true);
        } else {
            let staying: HashSet<_> = landmarks(&out).anchors.into_iter().collect();
            let gone = landmarks(&edited).anchors.into_iter().filter(|name| !staying.contains(name));
            pass.gone.extend(gone.map(str::to_owned));
        }
    }
    None
}

fn meaning(text: &str) -> Option<Digest> {
    Some(parse_one(text).ok()??.digest(Likeness::Spelling))
}

/// The end of a text that has no last newline, and an end that means the same and has one.
struct Ending<'t> {
    open: &'t str,
    closed: String,
}

impl<'t> Ending<'t> {
    fn of(text: &'t str, newline: &str) -> Self {
        let plain = Self { open: "", closed: newline.into() };
        let Some(last) = landmarks(text).block_scalars.pop().filter(|last| last.range.end == text.len()) else {
            return plain;
        };
        // A block scalar would take the newline into its value, unless its header has a `-`.
        let (above, open) = text.split_at(last.range.start);
        let (header, rest) = open.split_at(open.find([' ', '\t', '#', '\r', '\n']).unwrap_or(open.len()));
        let stripping = format!("{}-{rest}{newline}", header.replace(['+', '-'], ""));
        let same = meaning(text);
        let endings = [format!("{open}{newline}"), stripping, open.trim_end_matches(' ').into()];
        let closed = endings.into_iter().find(|closed| meaning(&[above, closed].concat()) == same);
        closed.map_or(plain, |closed| Self { open, closed })
    }

    /// The ways in which an edited text may do without its last newline again, the best first.
    fn reopen(&self, text: &str, newline: &str) -> Vec<String> {
        let as_it_was = text.strip_suffix(&self.closed).map(|above| [above, self.open].concat());
        as_it_was.into_iter().chain(text.strip_suffix(newline).map(str::to_owned)).collect()
    }
}
