//! Decrypts the values of a tree in order, and hashes them as sops does.

use sha2::{Digest as _, Sha256, Sha512};

use super::{
    Form,
    cipher::DataKey,
    comments::MarkedLines,
    leaf::Leaf,
    metadata::{Mark, Metadata},
    not_sops, problem,
};
use crate::{
    api::Diagnostic,
    format::document::{Meaning, Member, Node, Scalar, Shape, Style},
};

/// How many times its own size a file may grow through aliases. sops writes none.
const MAX_GROWTH: usize = 4;
/// Each encrypted value costs a pass over its path. This limits the sum of those passes.
const MAX_PATH_BYTES: usize = 32 << 20;

pub struct Decryptor<'a> {
    form: Form,
    metadata: &'a Metadata<'a>,
    key: DataKey,
    marked_lines: MarkedLines,
    mac: Sha512,
    /// The keys above the current value, each followed by a colon. A value decrypts only at its own path.
    path: String,
    path_bytes: usize,
    /// What is left of [`MAX_GROWTH`], in bytes.
    room: usize,
    /// The last value, which in the binary form is the only one.
    last: Leaf,
}

fn changed(line: u32) -> Diagnostic {
    problem("this value does not decrypt; the file was changed after sops wrote it").at(line)
}

impl<'a> Decryptor<'a> {
    pub fn new(file: &str, form: Form, metadata: &'a Metadata<'a>, key: DataKey) -> Result<Self, Diagnostic> {
        let marked_lines = match (&metadata.rule.mark, form) {
            (Mark::Comment(pattern), Form::Yaml) => MarkedLines::of(file, pattern)?,
            (Mark::Comment(_), Form::Dotenv | Form::Ini) => {
                return Err(problem("a rule that goes by comments is supported only in the YAML form"));
            }
            _ => MarkedLines::default(),
        };
        let mut mac = Sha512::new();
        if metadata.mac_only_encrypted {
            mac.update(Sha256::digest("sops"));
        }
        let room = file.len() * MAX_GROWTH;
        Ok(Self { form, metadata, key, marked_lines, mac, path: String::new(), path_bytes: 0, room, last: Leaf::Null })
    }

    /// A document without its metadata. Nothing of it may be used before [`Self::verify`] has passed.
    pub fn document(&mut self, document: &Node) -> Result<Node, Diagnostic> {
        let members = match &document.shape {
            Shape::Map(members) => &**members,
            _ if document.is_null() => &[],
            _ => return Err(not_sops()),
        };
        self.map(document.line, members.iter().filter(|member| &*member.key.text != "sops"), false)
    }

    /// Checks the MAC. If `clear` is in the binary form, gives its bytes, which need not be text.
    pub fn verify(self, clear: &[Node]) -> Result<Option<Vec<u8>>, Diagnostic> {
        let computed = hex::encode_upper(self.mac.finalize()).into_bytes();
        let stored = self.key.decrypt(&self.metadata.mac, &self.metadata.last_modified);
        if !stored.is_some_and(|(mac, kind)| mac == computed && kind == "str") {
            return Err(problem("the MAC is wrong; the file was changed after sops wrote it"));
        }
        let is_data = |member: &Member| &*member.key.text == "data" && matches!(member.value.shape, Shape::Scalar(_));
        Ok(match (self.form, clear, self.last) {
            (Form::Json, [Node { shape: Shape::Map(members), .. }], Leaf::String(bytes)) => {
                matches!(&**members, [member] if is_data(member)).then_some(bytes)
            }
            _ => None,
        })
    }

    fn spend(&mut self, bytes: usize, line: u32) -> Result<(), Diagnostic> {
        let too_large = || problem(format_args!("aliases make the file over {MAX_GROWTH} times as large")).at(line);
        self.room = self.room.checked_sub(bytes).ok_or_else(too_large)?;
        Ok(())
    }

    /// `marked` says whether the rule has marked a key above.
    fn map<'m>(
        &mut self,
        line: u32,
        members: impl Iterator<Item = &'m Member>,
        marked: bool,
    ) -> Result<Node, Diagnostic> {
        let mut clear = Vec::new();
        for member in members {
            let name = &*member.key.text;
            self.spend(name.len(), member.line)?;
            let key = self.written_key(member)?;
            let marked = marked
                || match &self.metadata.rule.mark {
                    Mark::KeySuffix(suffix) => name.ends_with(suffix),
                    Mark::Key(pattern) => pattern.is_match(name)?,
                    Mark::Comment(_) => false,
                };
            let outer = self.path.len();
            self.path.extend([name, ":"]);
            let value = self.node(&member.value, marked)?.ok_or_else(|| changed(member.line))?;
            self.path.truncate(outer);
            clear.push(Member { key, line: member.line, value });
        }
        Ok(Node::new(line, Shape::Map(clear.into())))
    }

    fn written_key(&self, member: &Member) -> Result<Scalar, Diagnostic> {
        let key = &member.key;
        if !matches!(Leaf::read(key, None, self.form), Some(Leaf::String(_))) {
            return Err(problem("this key is not a string, and sops takes no other; put it in quotes").at(member.line));
        }
        if self.form != Form::Yaml || &*key.text != "<<" {
            return Ok(as_string(key));
        }
        let merged = member.value.items_or_self();
        if key.style == Style::Plain && !merged.iter().all(|map| matches!(map.shape, Shape::Map(_))) {
            return Err(problem("<< needs a map, or a list of maps with no comment in it").at(member.line));
        }
        // sops writes this key as one that merges, even if it had quotes.
        Ok(Scalar::new("<<", Style::Plain))
    }

    /// None for a comment, which sops stores as an item where it stood in a list.
    fn node(&mut self, node: &Node, marked: bool) -> Result<Option<Node>, Diagnostic> {
        self.spend(1, node.line)?;
        match &node.shape {
            Shape::Map(members) => self.map(node.line, members.iter(), marked).map(Some),
            Shape::List(items) => {
                let clear = items.iter().filter_map(|item| self.node(item, marked).transpose());
                Ok(Some(Node::new(node.line, Shape::List(clear.collect::<Result<_, _>>()?))))
            }
            Shape::Scalar(scalar) => {
                self.spend(scalar.text.len(), node.line)?;
                self.scalar(node, scalar, marked || self.marked_lines.contains(node.line))
            }
        }
    }

    fn scalar(&mut self, node: &Node, scalar: &Scalar, marked: bool) -> Result<Option<Node>, Diagnostic> {
        let line = node.line;
        let unreadable = || problem("sops cannot read this value; put it in quotes").at(line);
        let is_encrypted = marked == self.metadata.rule.marks_encrypted;
        let leaf = match Leaf::read(scalar, node.tag.as_deref(), self.form).ok_or_else(unreadable)? {
            leaf if !is_encrypted || leaf.signed().is_empty() => leaf,
            Leaf::String(text) if text.starts_with(b"ENC[") => match self.decrypt(&text, line)? {
                Some(leaf) => leaf,
                None => return Ok(None),
            },
            _ => {
                let detail =
                    "this value is in the clear, and the file says that it is encrypted; edit the file with sops";
                return Err(problem(detail).at(line));
            }
        };
        if is_encrypted || !self.metadata.mac_only_encrypted {
            self.mac.update(leaf.signed());
        }
        let clear = match leaf {
            Leaf::String(_) if !is_encrypted && node.tag.is_none() => Node::new(line, Shape::Scalar(as_string(scalar))),
            _ => leaf
                .written(line, self.form)
                .ok_or_else(|| problem("this form has no way to write this value").at(line))?,
        };
        self.last = leaf;
        Ok(Some(clear))
    }

    /// None for a comment.
    fn decrypt(&mut self, value: &[u8], line: u32) -> Result<Option<Leaf>, Diagnostic> {
        self.path_bytes += self.path.len();
        if self.path_bytes > MAX_PATH_BYTES {
            return Err(problem("the keys above this value are too long for so many encrypted values").at(line));
        }
        match str::from_utf8(value).ok().and_then(|value| self.key.decrypt(value, &self.path)) {
            Some((_, "comment")) => Ok(None),
            Some((bytes, kind)) => Leaf::decrypted(bytes, kind).map(Some).ok_or_else(|| changed(line)),
            None => Err(changed(line)),
        }
    }
}

/// Quotes a scalar that sops reads as a string, if Kubernetes would read it as something else.
fn as_string(scalar: &Scalar) -> Scalar {
    let style = if scalar.meaning() == Meaning::String { scalar.style } else { Style::Double };
    Scalar { style, ..scalar.clone() }
}
