//! `Pem`: an entry is a block. Checks see a list with what each block is, and not its bytes.

use std::{ops::Range, sync::Arc};

use base64::{Engine as _, prelude::BASE64_STANDARD};
use foldhash::HashSet;
use k8s_openapi::jiff::Timestamp;
use sha2::{Digest as _, Sha256};

use super::{
    Body, Codec, Container, Digest, Edit, Entry, Hasher, MAX_ENTRIES, Pieces, Role, Split, certificate,
    document::{Member, Node, Scalar, Shape, Style, pair_up},
    pieces::Piece,
    scan,
    spelled::{self, scalar, spelling, syntax},
    text,
    tree::{self, PathRule, Purpose},
};
use crate::api::{Diagnostic, Value, count};

const CERTIFICATES: Digest = Digest(*b"all x509");
const OTHER_BLOCKS: Digest = Digest(*b"no x509.");

pub struct Pem {
    pub(super) paths: Arc<[PathRule]>,
}

/// The label and the lines of each block.
fn blocks<'t>(lines: &[&'t str]) -> Result<Vec<(&'t str, Range<usize>)>, Diagnostic> {
    let (mut blocks, mut open) = (Vec::new(), None);
    for (at, line) in lines.iter().map(|line| line.trim()).enumerate() {
        let label = |word| {
            let label = line.strip_prefix(word)?.strip_suffix("-----")?;
            (!label.contains("--") && label.bytes().all(|byte| matches!(byte, b' '..=b'~'))).then_some(label)
        };
        if !line.contains('-') {
            continue;
        }
        let is_marker = !line.starts_with('#') && (line.contains("--BEGIN") || line.contains("--END"));
        match (open, label("-----BEGIN "), label("-----END ")) {
            (None, Some(label), _) => open = Some((label, at)),
            (Some((own, start)), _, Some(label)) if own == label => {
                blocks.push((label, start..at + 1));
                open = None;
            }
            (Some(_), Some(_), _) | (Some(_), _, Some(_)) => break,
            _ if is_marker => {
                return Err(syntax(
                    count(at + 1),
                    "this is not the BEGIN line of a block, or the END line of an open one",
                ));
            }
            _ => {}
        }
    }
    open.map_or(Ok(blocks), |(_, start)| Err(syntax(count(start + 1), "this block has no END line with its label")))
}

/// A block as checks see it. The spelling of its `type` is the block. What does not decode may stay in a base.
fn node(label: &str, lines: &[&str], line: u32, purpose: Purpose) -> Result<Node, Diagnostic> {
    let lines: Vec<_> = lines.iter().map(|line| line.trim()).collect();
    // An encrypted key of the old kind has headers, and a blank line below them.
    let headers = lines[1..].iter().take_while(|line| line.contains(':') && is_private(label)).count();
    let (head, body) = lines[..lines.len() - 1].split_at((headers + 1).min(lines.len() - 1));
    let body: Vec<_> =
        body.iter().filter(|line| !line.is_empty()).map(|line| line.split_whitespace().collect::<String>()).collect();
    let gap = (headers > 0).then_some("");
    let all = head.iter().copied().chain(gap).chain(body.iter().map(String::as_str)).chain(lines.last().copied());
    let mut fields = vec![("type", scalar(line, label, Style::Double, &all.collect::<Vec<_>>().join("\n")))];

    let bytes = BASE64_STANDARD.decode(body.concat()).ok().filter(|bytes| !bytes.is_empty());
    if purpose == Purpose::Fragment {
        let bytes = bytes.as_deref().ok_or_else(|| syntax(line, "this block is not base64"))?;
        certificate::check(label, bytes).map_err(|detail| syntax(line, detail))?;
    }
    let facts = bytes.as_deref().and_then(|bytes| certificate::describe(label, bytes, line));
    fields.extend(facts.into_iter().flatten());
    let sha256 = Sha256::digest(bytes.unwrap_or_else(|| body.concat().into()));
    fields.push(("sha256", Node::string(line, &hex::encode(sha256))));
    let member = |(name, value)| Member { key: Scalar::new(name, Style::Plain), line, value };
    Ok(Node::new(line, Shape::Map(fields.into_iter().map(member).collect())))
}

/// Java refuses a bundle of certificates that has any other block. A private key is in no bundle of trust.
fn family(block: &Node) -> Option<Digest> {
    match field(block, "type") {
        "CERTIFICATE" => Some(CERTIFICATES),
        label if is_private(label) => None,
        _ => Some(OTHER_BLOCKS),
    }
}

fn is_private(label: &str) -> bool {
    label.to_ascii_uppercase().contains("PRIVATE KEY")
}

fn field<'n>(block: &'n Node, name: &str) -> &'n str {
    if let Some((_, Node { shape: Shape::Scalar(scalar), .. })) = block.child(name) { &scalar.text } else { "" }
}

/// An entry's blocks: one, or all of them under an atomic path.
fn blocks_of(entry: &Entry) -> &[Node] {
    if let Body::Leaf { node, .. } = &entry.body { node.items_or_self() } else { &[] }
}

fn written(block: &Node) -> [&str; 2] {
    [block.child("type").map_or("", |(_, label)| spelling(label)), "\n"]
}

fn identity(block: &Node) -> [&str; 2] {
    ["type", "sha256"].map(|name| field(block, name))
}

/// The first line that is neither blank nor a comment.
fn first_prose(text: &str) -> Option<u32> {
    let is_prose = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    scan::lines_with_any_ends(spelled::without_bom(text)).iter().position(is_prose).map(|at| count(at + 1))
}

impl Pem {
    fn read(text: &str, purpose: Purpose) -> Result<Node, Diagnostic> {
        let lines = scan::lines_with_any_ends(spelled::without_bom(text));
        let found =
            blocks(&lines)?.into_iter().take(if purpose == Purpose::Live { usize::MAX } else { MAX_ENTRIES + 1 });
        let nodes = found.map(|(label, own)| node(label, &lines[own.clone()], count(own.start + 1), purpose));
        Ok(Node::new(1, Shape::List(nodes.collect::<Result<_, _>>()?)))
    }

    fn join_pieces(whole: Piece<'_>) -> Option<Node> {
        let mut items = Vec::new();
        for piece in whole.cut(|line| line.starts_with("-----BEGIN ")) {
            items.extend_from_slice(piece.parse("pem", |text| Self::read(text, Purpose::Live).ok())?.items_or_self());
        }
        Some(Node::new(1, Shape::List(items.into())))
    }

    fn cut(&self, root: Node, purpose: Purpose) -> Result<Split, Diagnostic> {
        let has_certificates = root.items_or_self().iter().any(|block| family(block) == Some(CERTIFICATES));
        if has_certificates
            && purpose == Purpose::Fragment
            && let Some(other) = root.items_or_self().iter().find(|block| family(block) == Some(OTHER_BLOCKS))
        {
            let detail =
                "this block is no certificate, and Java refuses a bundle of certificates that has anything else";
            return Err(syntax(other.line, detail));
        }
        let mut split = tree::split(&[root], &self.paths, purpose)?;
        for entry in &mut split.entries {
            // A live value that has both kinds takes more certificates.
            entry.family =
                blocks_of(entry).iter().find_map(family).filter(|own| *own == CERTIFICATES || !has_certificates);
            // The ledger stores this, so it must not depend on how a library words a name.
            let fields = blocks_of(entry).iter().flat_map(identity);
            entry.digest = fields.fold(&mut Hasher::new("block"), |hasher, field| hasher.add(field)).finish();
            // Without an identity of its own, a block is still unique by its bytes.
            if let Body::Leaf { role: Role::Item { has_identity: has_identity @ false }, .. } = &mut entry.body {
                *has_identity = true;
                entry.slot = entry.digest;
            }
        }
        Ok(split)
    }
}

/// `text`, whose tree is `root`, with the wanted blocks. The text above a block moves with it, and stays when it goes.
fn edit_blocks(text: &str, root: &Node, wanted: &[&Node], newline: &str) -> Option<String> {
    let lines = scan::lines_with_any_ends(text);
    let ranges: Vec<_> = blocks(&lines).ok()?.into_iter().map(|(_, range)| range).collect();
    let have = root.items_or_self().iter().map(|block| Some(identity(block)));
    let found = pair_up(have, wanted.iter().map(|block| identity(block)));
    let staying: HashSet<_> = found.iter().flatten().copied().collect();
    let mut gone = (0..ranges.len()).filter(|index| !staying.contains(index)).peekable();

    let start = |index: usize| if index == 0 { 0 } else { ranges[index - 1].end };
    let above = |index: usize| lines[start(index)..ranges[index].start].iter().copied();
    let mut out = String::with_capacity(text.len());
    // A text without blocks stays above the new ones.
    let mut tail = &lines[start(ranges.len())..];
    if ranges.is_empty() {
        out.extend(std::mem::take(&mut tail).iter().copied());
    }
    for (block, index) in wanted.iter().zip(found) {
        if let Some(index) = index {
            while let Some(removed) = gone.next_if(|removed| *removed < index) {
                out.extend(above(removed));
            }
            out.extend(lines[start(index)..ranges[index].end].iter().copied());
        } else {
            if out.is_empty() && gone.next_if_eq(&0).is_some() {
                out.extend(above(0));
            }
            out.push_str(&written(block).concat().replace('\n', newline));
        }
    }
    out.extend(gone.flat_map(above).chain(tail.iter().copied()));
    Some(out)
}

impl Codec for Pem {
    fn cut_live(&self, value: &Value, pieces: &Pieces<'_>) -> Result<Split, Diagnostic> {
        let text = text(value)?;
        let root = match pieces.parse(text, Self::join_pieces) {
            Some(root) => root,
            None => Self::read(text, Purpose::Live)?,
        };
        Ok(Split { root: Some(root.clone()), ..self.cut(root, Purpose::Live)? })
    }

    fn cut_given(&self, value: &Value) -> Result<Split, Diagnostic> {
        let text = text(value)?;
        let mut split = self.cut(Self::read(text, Purpose::Fragment)?, Purpose::Fragment)?;
        split.number_copies();
        split.drop_repeats(|_| true, "this repeats a block above, and is written once");
        if text.trim_start().starts_with(&BASE64_STANDARD.encode("-----BEGI")) {
            return Err(syntax(1, "this is PEM in base64; decode it once"));
        }
        if split.entries.is_empty()
            && let Some(line) = first_prose(text)
        {
            let detail = "this text has no -----BEGIN line; to give no block, leave only blank lines and # comments";
            return Err(syntax(line, detail));
        }
        Ok(split)
    }

    fn write(&self, entries: &[&Entry], _: Option<Container>) -> Value {
        entries.iter().flat_map(|entry| blocks_of(entry)).flat_map(written).collect::<String>().as_str().into()
    }

    fn try_edit(&self, edit: &Edit<'_>) -> Option<Value> {
        let newline = scan::usual_newline(edit.text);
        let wanted: Vec<_> = edit.entries.iter().flat_map(|entry| blocks_of(entry)).collect();
        let edited = spelled::edit_normalized(edit.text, newline, |text| {
            let root = edit.format.cached_tree(text).or_else(|| Self::read(text, Purpose::Live).ok())?;
            edit_blocks(text, &root, &wanted, newline)
        })?;
        Some(edited.as_str().into())
    }

    fn comments<'t>(&self, text: &'t str) -> Vec<(u32, &'t str)> {
        let mut lines: Vec<_> = scan::lines_with_ends(spelled::without_bom(text)).map(str::trim).collect();
        for (_, range) in blocks(&lines).unwrap_or_default() {
            lines[range].fill("");
        }
        (1..).zip(lines).filter(|(_, line)| !line.is_empty()).collect()
    }

    fn height(&self, entry: &Entry, _: &[&str]) -> usize {
        spelled::height(entry)
    }

    fn looks_empty(&self, text: &str) -> bool {
        first_prose(text).is_none()
    }

    fn paths(&self) -> Option<&[PathRule]> {
        Some(&self.paths)
    }

    fn secret_in(&self, entries: &[Entry]) -> Option<Diagnostic> {
        let key = entries.iter().flat_map(blocks_of).find(|block| is_private(field(block, "type")))?;
        Some(syntax(
            key.line,
            "this is a private key, which may only go into a Secret; treat it as leaked, and replace it",
        ))
    }

    fn expiry(&self, entry: &Entry) -> Option<Timestamp> {
        blocks_of(entry).iter().map(|block| field(block, "notAfter").parse().ok()).max()?
    }
}
