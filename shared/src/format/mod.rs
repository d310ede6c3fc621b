//! The formats behind the strategies. Each has a [`Codec`], and is listed in [`Format`].
//!
//! Code that merges does not ask which format it has. It asks the codec for the property that it needs.

mod certificate;
mod comments;
pub mod concat;
mod copy;
pub mod dialect;
mod digest;
pub mod document;
mod entry;
mod flat;
mod json;
pub mod kept;
mod lines;
mod memory;
mod order;
mod pem;
mod scan;
mod spelled;
mod stored;
mod toml;
mod trace;
mod tree;
mod tree_join;
mod yaml;

use std::{mem::discriminant, ops::Deref, sync::Arc};

pub(crate) use digest::{Digest, Hasher};
use document::Node;
pub(crate) use entry::*;
use flat::{Flat, Syntax};
use k8s_openapi::jiff::Timestamp;
pub use memory::{MAX_FRAGMENT_COST, MAX_PLAN_COST};
pub use order::{after_their_needs, longest_rising, says};
use serde::{Deserialize, Serialize};
use stored::StoredFormat;
pub use trace::Document;
pub use tree::{Container, empty_list_of};

use crate::api::{Diagnostic, KeySettings, Reason, Strategy, Value, first_of_each};

/// More entries than any ledger has room for.
const MAX_ENTRIES: usize = 20_000;

/// A strategy, with the settings that decide where entries begin and end.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "StoredFormat", into = "StoredFormat")]
pub enum Format {
    Concat(concat::Concat),
    Copy(copy::Whole),
    Lines(lines::Lines),
    Yaml(yaml::Yaml),
    Toml(toml::Toml),
    Flat(Flat),
    Pem(pem::Pem),
}

/// What one format does in its own way.
pub trait Codec {
    /// Cuts a live value that is not empty, keeping all that it has.
    fn cut_live(&self, value: &Value) -> Result<Split, Diagnostic>;

    /// Cuts what one owner gives. It may stop once there are more than [`MAX_ENTRIES`].
    fn cut_given(&self, value: &Value) -> Result<Split, Diagnostic> {
        if value.is_empty() { Ok(Split::default()) } else { self.cut_live(value) }
    }

    /// The same for a team's fragment, where that is read more strictly than `init` and `footer`.
    fn cut_fragment(&self, value: &Value) -> Result<Split, Diagnostic> {
        self.cut_given(value)
    }

    /// Refuses or drops what `init` and `footer` may have, and a fragment may not.
    fn restrict_fragment(&self, _: &mut Split) -> Result<(), Diagnostic> {
        Ok(())
    }

    /// The text of `entries`. With none, a tree is an empty `container`.
    fn write(&self, entries: &[&Entry], container: Option<Container>) -> Value;

    /// `text` with the lines changed that make it have `entries`. [`Format::edit_beside`] reads the result back.
    fn try_edit(&self, _text: &str, _entries: &[&Entry], _base: &[&Entry], _: Option<Container>) -> Option<Value> {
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
    fn document(&self, entries: &[&Entry]) -> Document;

    /// The entries as a rule sees them. None for binary data.
    fn subject(&self, entries: &[&Entry]) -> Option<Node> {
        self.document(entries).root.ok()?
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

    /// Whether entries are the leaves of a tree, which paths lead into.
    fn is_tree(&self) -> bool {
        false
    }

    /// Whether `paths` makes one entry of all that is at this path.
    fn is_atomic(&self, _: &Path) -> bool {
        false
    }

    /// Whether the keys of a map are lines, whose order and spelling can mean something.
    fn orders_keys(&self) -> bool {
        false
    }

    /// Whether a live value that has the wanted entries also has their order and spelling, as far as those count.
    fn is_written_as(&self, _live: &[&Entry], _wanted: &[&Entry]) -> bool {
        true
    }

    /// Among equal entries of several givers, the first with the highest rank is written.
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

/// A value that is, or was, in a target.
#[derive(Clone, Default)]
pub struct Split {
    /// In the order of the text, with the latent ones among them.
    pub entries: Vec<Entry>,
    pub container: Option<Container>,
    /// What the entries do not say as the text did.
    pub warnings: Vec<Diagnostic>,
}

/// Where a node came from.
#[derive(Clone, Copy, Debug)]
pub struct Trace {
    /// The indices of the first and last entries that have a share in it.
    pub first: usize,
    pub last: usize,
    /// Its line in the first one's own text.
    pub line: u32,
    /// Whether no later entry could add to it.
    pub enclosed: bool,
}

impl Split {
    fn of(entries: impl IntoIterator<Item = Entry>) -> Self {
        Self { entries: Vec::from_iter(entries), ..Self::default() }
    }

    pub fn present(self) -> Vec<Entry> {
        self.entries.into_iter().filter(|entry| !entry.latent).collect()
    }

    fn drop_repeats(&mut self, is_unique: impl Fn(&Entry) -> bool, detail: &str) {
        let repeats = self.entries.extract_if(.., |entry| entry.copy > 0 && is_unique(entry));
        self.warnings.extend(repeats.map(|entry| Diagnostic::new(Reason::Repeated, detail).at(entry.line)));
    }
}

impl Deref for Format {
    type Target = dyn Codec;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Concat(codec) => codec,
            Self::Copy(codec) => codec,
            Self::Lines(codec) => codec,
            Self::Yaml(codec) => codec,
            Self::Toml(codec) => codec,
            Self::Flat(codec) => codec,
            Self::Pem(codec) => codec,
        }
    }
}

impl Format {
    pub fn of(settings: &KeySettings) -> Self {
        let paths = || tree::PathRule::all(&settings.paths);
        match settings.strategy {
            Strategy::Concat => Self::Concat(concat::Concat { separator: settings.separator.clone() }),
            Strategy::Copy => Self::Copy(copy::Whole),
            Strategy::Lines => Self::Lines(lines::Lines),
            Strategy::Yaml | Strategy::Json => Self::Yaml(yaml::Yaml::of(settings)),
            Strategy::Toml => Self::Toml(toml::Toml { paths: paths() }),
            Strategy::Ini => Self::Flat(Flat { syntax: Syntax::Ini(settings.dialect), paths: paths() }),
            Strategy::Properties => Self::Flat(Flat { syntax: Syntax::Properties, paths: paths() }),
            Strategy::Env => Self::Flat(Flat { syntax: Syntax::Env(settings.dialect), paths: paths() }),
            Strategy::Pem => Self::Pem(pem::Pem { paths: paths() }),
        }
    }

    /// Whether both write the same kind of text, whatever their settings.
    pub fn has_syntax_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Flat(own), Self::Flat(other)) => discriminant(&own.syntax) == discriminant(&other.syntax),
            _ => discriminant(self) == discriminant(other),
        }
    }

    /// Whether a fragment can change the value, and yet give the same entries.
    pub fn follows_spelling_or_order(&self) -> bool {
        matches!(self, Self::Flat(_) | Self::Toml(_))
    }

    /// Cuts a live value or a base, keeping all that it has: duplicates, blank lines and conflicts too.
    pub fn split(&self, value: &Value) -> Result<Split, Diagnostic> {
        if value.is_empty() { Ok(Split::default()) } else { self.kept("live", value, || self.cut_live(value)) }
    }

    fn kept(
        &self,
        what: &str,
        value: &Value,
        cut: impl FnOnce() -> Result<Split, Diagnostic>,
    ) -> Result<Split, Diagnostic> {
        let cost = |split: &Result<Split, Diagnostic>| split.iter().flat_map(|it| &it.entries).map(Entry::cost).sum();
        let cut = || cut().inspect(|split| kept::add_cost(split.entries.iter().map(Entry::own_cost).sum()));
        // A part is only its text, and is found as fast as it is made.
        match value {
            Value::Text(text) if self.is_splittable() => kept::reading((what, self), text.clone(), cut, cost),
            _ => cut(),
        }
    }

    /// `text` with only the lines changed that make it have `entries`. None if it is to be written anew.
    pub fn edit(&self, text: &str, entries: &[&Entry], container: Option<Container>) -> Option<Value> {
        self.edit_beside(entries, text, entries, container)
    }

    /// The same, where only `base` is another writer's. What stands around the other entries alone goes when they do.
    pub fn edit_beside(
        &self,
        base: &[&Entry],
        text: &str,
        entries: &[&Entry],
        container: Option<Container>,
    ) -> Option<Value> {
        let edited = self.try_edit(text, entries, base, container)?;
        let wanted = entries.iter().copied();
        (self.reads_edits_back() || says(&self.split(&edited).ok()?.entries, wanted)).then_some(edited)
    }

    /// Whether `value` has exactly these entries, as a base has them.
    pub fn is_text_of(&self, value: &Value, base: &[Entry]) -> bool {
        self.split(value).is_ok_and(|split| says(&split.entries, base))
    }

    pub fn read_fragment(&self, value: &Value) -> Result<Split, Diagnostic> {
        self.kept("fragment", value, || {
            let mut split = agreed(self.cut_fragment(value)?)?;
            self.restrict_fragment(&mut split)?;
            split.warnings = first_of_each(split.warnings);
            Ok(split)
        })
    }

    /// Cuts what one owner gives into entries that agree with each other.
    pub fn read(&self, value: &Value) -> Result<Split, Diagnostic> {
        agreed(self.cut_given(value)?)
    }

    /// The same for entries that are in the target already, and that nobody could give today.
    pub fn read_kept(&self, value: &Value) -> Result<Split, Diagnostic> {
        self.read(value).or_else(|_| self.split(value).map(|split| Split::of(split.present())))
    }

    /// `live` with nothing but the base in it. The base's own text is best, unless another writer has laid it out anew.
    pub fn restore(&self, live: &Value, split: &Split, base: &[&Entry], base_text: &Value) -> Value {
        let entries: Vec<_> = split.entries.iter().filter(|entry| !entry.latent).collect();
        let edit = |text: &Value, entries| self.edit(text.text()?, entries, split.container);
        if self.write(&entries, split.container) == *live {
            return base_text.clone();
        }
        let Some(edited) = edit(live, base) else { return base_text.clone() };
        let is_edited = |text: &Value| text.bytes().trim_ascii_end() == edited.bytes().trim_ascii_end();
        // Our entries can leave a mark on the base, such as a list that is no longer in brackets.
        let marked = || edit(&edit(base_text, &entries)?, base);
        if is_edited(base_text) || marked().as_ref().is_some_and(is_edited) { base_text.clone() } else { edited }
    }

    /// The text of entries that are all from one text.
    pub fn join<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>, container: Option<Container>) -> Value {
        let entries = Vec::from_iter(entries);
        self.in_source_order(self.write(&entries, container), entries.iter().map(|entry| (*entry, 0)))
    }

    /// `value` with each giver's entries in its own order, where writing them as a tree has lost that. `entries` are those
    /// of `value`, each with a number for its giver.
    pub fn in_source_order<'a>(&self, value: Value, entries: impl Iterator<Item = (&'a Entry, usize)>) -> Value {
        match self {
            Self::Toml(_) => toml::in_source_order(&value, entries, || self.split(&value).ok()).unwrap_or(value),
            _ => value,
        }
    }
}

/// Numbers the copies of each entry, and refuses entries that conflict with each other.
fn agreed(mut split: Split) -> Result<Split, Diagnostic> {
    if split.entries.len() > MAX_ENTRIES {
        return Err(Diagnostic::new(Reason::TooLarge, format_args!("more than {MAX_ENTRIES} entries")));
    }
    let mut tally = Tally::default();
    split.entries.iter_mut().for_each(|entry| entry.copy = tally.add(entry.digest));
    // Several documents may say the same of one path.
    split.entries.retain(|entry| entry.copy == 0 || entry.sequence().is_some());
    let once = "this repeats an item above, and a list with an identity has each item once";
    split.drop_repeats(|entry| !entry.can_repeat(), once);

    let mut table = Table::new();
    for entry in &split.entries {
        if let Some((claim, held)) = table.clash(entry) {
            let detail = entry.describe_conflict(claim, held.value, &format!("line {}", held.occupant));
            return Err(Diagnostic::new(Reason::Conflict, detail).at(entry.line));
        }
        table.add(entry, entry.line);
    }
    Ok(split)
}

fn text(value: &Value) -> Result<&Arc<str>, Diagnostic> {
    match value {
        Value::Text(text) => Ok(text),
        Value::Binary(_) => Err(Diagnostic::new(Reason::Syntax, "binary data, which only strategy Copy takes")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Name;

    /// A long text of `block`s gets lines that look like a seam and are none, or that reach across one.
    fn cuts_alike_in_pieces_and_whole(strategy: Strategy, block: &str, traps: &[&str]) {
        let format = Format::of(&KeySettings { strategy, ..KeySettings::default() });
        let clean: String = (0..80).map(|index| block.replace('@', &index.to_string())).collect();
        let mut sound = 0;
        for seed in 0..150 {
            let (mut rng, mut lines) = (fastrand::Rng::with_seed(seed), clean.lines().collect::<Vec<_>>());
            for _ in 0..rng.usize(..3) {
                lines.insert(
                    if rng.u8(..5) == 0 { 0 } else { rng.usize(..=lines.len()) },
                    traps[rng.usize(..traps.len())],
                );
            }
            let value = Value::from(&*lines.join(if rng.u8(..5) == 0 { "\r\n" } else { "\n" }));
            let cut = || format.split(&value).map(|split| format!("{:?}", split.entries));
            let whole = cut();
            assert!(kept::with_readings_of(&Name::new("a", "b"), cut) == whole, "{strategy}, seed {seed}");
            sound += u32::from(whole.is_ok());
        }
        // An INI file is never refused.
        assert!(
            if strategy == Strategy::Ini { sound == 150 } else { (30..150).contains(&sound) },
            "{strategy}: {sound}"
        );
    }

    #[test]
    fn a_long_value_is_cut_alike_in_pieces_and_whole() {
        let toml = [
            "[all]",
            "[[all]]",
            "[all.sub]",
            "[[all.sub]]",
            "[t7]",
            "[t7.u]",
            "[x.y]",
            "[x]",
            "all = []",
            "x.z = 1",
            "s = '''",
            "'''",
            "l = [",
            "[1]]",
            "[[ all ]]",
            "['all']",
            "# note",
        ];
        cuts_alike_in_pieces_and_whole(Strategy::Toml, "[[all]]\nname = 'item @'\n[t@]\nkey = @\n", &toml);
        let ini = [
            "[s7]",
            "[new]",
            "[",
            "s7 = top",
            "key = 1",
            "x = a\\",
            "",
            " [s8]",
            "; note",
            "a = 1\r[s9]",
            "q = \"\"\"",
            "end\"\"\"",
            "b = {",
        ];
        cuts_alike_in_pieces_and_whole(Strategy::Ini, "[s@]\nkey = the value of section @\n", &ini);
        let pem = ["-----BEGIN KEY-----", "-----END KEY-----", "# -----BEGIN KEY-----", "words", "", "AAAA", "a\rb"];
        cuts_alike_in_pieces_and_whole(Strategy::Pem, "-----BEGIN KEY-----\nAAAA@\n-----END KEY-----\n", &pem);
    }
}
