//! What a format must do, and what it may do in its own way.
//!
//! Code that merges does not ask which format it has. It asks the codec for the property that it needs.

use k8s_openapi::jiff::Timestamp;

use super::{
    Container, Digest, Document, Entry, Format, ParseCache, Path, Pieces, Split, document::Node, tree::PathRule,
};
use crate::api::{Diagnostic, Value};

/// What a codec is asked to make of a text.
pub struct Edit<'a> {
    pub(super) format: &'a Format,
    pub(super) text: &'a str,
    /// The entries that it should have.
    pub(super) entries: &'a [&'a Entry],
    /// Those of them that are another writer's.
    pub(super) base: &'a [&'a Entry],
    pub(super) container: Option<Container>,
}

/// What one format does in its own way. A new format needs the methods that have no default, and one more. If its entries
/// are a tree's, that is [`Self::paths`], since only then is a merged value read back. Otherwise it is [`Self::document`].
/// Without [`Self::try_edit`], each write lays the value out anew.
pub trait Codec: Send + Sync {
    /// Cuts a live value that is not empty, keeping all that it has.
    fn cut_live(&self, value: &Value, pieces: &Pieces<'_>) -> Result<Split, Diagnostic>;

    /// Cuts `init`, `footer` or a fragment, and refuses what is ambiguous. It may stop once there are more entries
    /// than [`MAX_ENTRIES`](super::MAX_ENTRIES).
    fn cut_given(&self, value: &Value) -> Result<Split, Diagnostic> {
        if value.is_empty() { Ok(Split::default()) } else { self.cut_live(value, &Pieces::new(&ParseCache::default())) }
    }

    /// The same for a team's fragment, where that is read more strictly than `init` and `footer`.
    fn cut_fragment(&self, value: &Value) -> Result<Split, Diagnostic> {
        self.cut_given(value)
    }

    /// The text of `entries`. With none, a tree is an empty `container`.
    fn write(&self, entries: &[&Entry], container: Option<Container>) -> Value;

    /// The text with the lines changed that make it have the entries. The caller reads the result back.
    fn try_edit(&self, _: &Edit<'_>) -> Option<Value> {
        None
    }

    /// Whether it has read its edit back itself.
    fn reads_edits_back(&self) -> bool {
        false
    }

    /// How many lines an entry covers of `text`, which it was cut from.
    fn height(&self, entry: &Entry, text: &[&str]) -> usize {
        entry.height(text)
    }

    /// Each comment in `text`, with its line. Text that only looks like one may be among them.
    fn comments<'t>(&self, _text: &'t str) -> Vec<(u32, &'t str)> {
        Vec::new()
    }

    /// The entries as a schema sees them.
    fn document(&self, entries: &[&Entry]) -> Document {
        assert!(self.is_tree(), "a codec whose entries are no tree's must say how a schema sees them");
        Document::of_tree(entries)
    }

    /// The entries as a rule sees them. None for binary data.
    fn subject(&self, entries: &[&Entry]) -> Option<Node> {
        if self.is_tree() {
            return self.document(entries).root.ok()?;
        }
        Some(Node::string(1, self.write(entries, None).text()?))
    }

    /// Whether a scan of the lines, with no parsing, finds nothing that could be an entry.
    fn looks_empty(&self, _: &str) -> bool {
        false
    }

    /// Whether a live value is in the syntax that this writes, and not just in one that it reads.
    fn is_own_syntax(&self, _: &Value) -> bool {
        true
    }

    /// Whether a written value can be cut into its entries again. Only then is an entry that several give written
    /// once. Otherwise each is found by its length, and by the [`Self::separator`] around it.
    fn is_splittable(&self) -> bool {
        true
    }

    fn separator(&self) -> Option<&str> {
        None
    }

    /// Whether one entry is the whole value, and so leaves no room for a base.
    fn has_one_entry(&self) -> bool {
        false
    }

    /// Whether a fragment's entry loses its sense when it is written only where `init` or `footer` has it.
    fn is_positional(&self) -> bool {
        false
    }

    /// The rules of `paths`, if entries are the leaves of a tree.
    fn paths(&self) -> Option<&[PathRule]> {
        None
    }

    fn is_tree(&self) -> bool {
        self.paths().is_some()
    }

    /// Whether `paths` makes one entry of all that is at this path.
    fn is_atomic(&self, path: &Path) -> bool {
        self.paths().is_some_and(|rules| PathRule::is_atomic(rules, path))
    }

    /// Whether the keys of a map are lines, whose order and spelling can mean something.
    fn orders_keys(&self) -> bool {
        false
    }

    /// Whether a fragment can change the value, and yet give the same entries.
    fn follows_spelling_or_order(&self) -> bool {
        false
    }

    /// `value` with each source's entries in their own order, if writing them as a tree has lost that. `entries` are
    /// those of `value`, each with a number for its source.
    fn restore_order(&self, _: &Format, _value: &Value, _entries: &[(&Entry, usize)]) -> Option<Value> {
        None
    }

    /// Whether a live value that has the wanted entries also has their order and spelling, as far as those count.
    fn is_written_as(&self, _live: &[&Entry], _wanted: &[&Entry]) -> bool {
        true
    }

    /// Among equal entries of several sources, the first with the highest rank is written.
    fn spelling_rank(&self, _: &Entry, _live: Option<&Entry>) -> u8 {
        0
    }

    /// The slots of the entries whose values this one reads.
    fn slots_used_by(&self, _: &Entry) -> Vec<Digest> {
        Vec::new()
    }

    /// Why a fragment's entries could read the value of another team.
    fn foreign_reference(&self, _: &[Entry], _init: &[Entry]) -> Option<Diagnostic> {
        None
    }

    /// Whether it writes a path once for each table below that, so that a short text can become a long one.
    fn repeats_paths(&self) -> bool {
        false
    }

    /// Why these entries may only go into a Secret.
    fn secret_in(&self, _: &[Entry]) -> Option<Diagnostic> {
        None
    }

    /// The last moment at which an entry is valid.
    fn expiry(&self, _: &Entry) -> Option<Timestamp> {
        None
    }
}
