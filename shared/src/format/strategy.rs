//! A key's strategy: the way from a text to entries, and from entries back to a text.

use std::{fmt, mem::discriminant, ops::Deref, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Codec, Container, Edit, Entry, Footprint, ParseCache, Pieces, Split, cache::Parsed, document::Node, has_exactly,
    stored::StoredFormat,
};
use crate::api::{Diagnostic, KeySettings, Value, first_of_each};

/// A strategy, with the settings that decide where entries begin and end. It derefs to its [`Codec`], so a method that
/// is not in this file is in that trait.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "StoredFormat", into = "StoredFormat")]
pub struct Format {
    stored: StoredFormat,
    codec: Arc<dyn Codec>,
    /// It changes no result, so it is neither stored nor compared.
    cache: ParseCache,
}

impl From<StoredFormat> for Format {
    fn from(stored: StoredFormat) -> Self {
        Self { codec: stored.codec(), stored, cache: ParseCache::default() }
    }
}

impl From<Format> for StoredFormat {
    fn from(format: Format) -> Self {
        format.stored
    }
}

impl Default for Format {
    fn default() -> Self {
        Self::of(&KeySettings::default())
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.stored == other.stored
    }
}

impl fmt::Debug for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.stored.fmt(f)
    }
}

impl Deref for Format {
    type Target = dyn Codec;

    fn deref(&self) -> &Self::Target {
        &*self.codec
    }
}

impl Format {
    pub fn of(settings: &KeySettings) -> Self {
        StoredFormat::of(settings).into()
    }

    /// From now on, it looks up what it parses in this cache.
    pub fn use_cache(&mut self, cache: &ParseCache) {
        self.cache = cache.clone();
    }

    /// Whether both write the same kind of text, whatever their settings.
    pub fn has_syntax_of(&self, other: &Self) -> bool {
        use StoredFormat::{Env, EnvDialect, Ini, IniDialect};
        match (&self.stored, &other.stored) {
            (Ini(_) | IniDialect(..), Ini(_) | IniDialect(..)) | (Env(_) | EnvDialect(..), Env(_) | EnvDialect(..)) => {
                true
            }
            (own, other) => discriminant(own) == discriminant(other),
        }
    }

    /// What entries count towards the limits on memory. A schema or a rule copies the path of each node that fails.
    pub fn cost(&self, footprint: Footprint, is_checked: bool) -> usize {
        // TOML's parser makes a tree of its own first, with larger nodes than ours.
        let parser = if matches!(self.stored, StoredFormat::Toml(_)) { footprint.structure / 2 } else { 0 };
        footprint.structure + parser + footprint.text + if is_checked { footprint.paths } else { 0 }
    }

    /// Cuts a live value or a base, keeping all that it has: duplicates, blank lines and conflicts too.
    pub fn split(&self, value: &Value) -> Result<Split, Diagnostic> {
        self.shared_split(value).map(Arc::unwrap_or_clone)
    }

    /// The same without a copy, for a caller that only reads the entries.
    pub fn shared_split(&self, value: &Value) -> Result<Arc<Split>, Diagnostic> {
        if value.is_empty() {
            return Ok(Arc::default());
        }
        let pieces = Pieces::new(&self.cache);
        let Some((key, text)) = self.cache_key("value", value) else {
            return Ok(self.cut_live(value, &pieces)?.into());
        };
        if let Some(Parsed::Value { split, .. }) = self.cache.get(key, text) {
            return Ok(split);
        }
        let split = Arc::new(self.cut_live(value, &pieces)?);
        let pieces = pieces.into_keys();
        // The cache has counted the nodes of the pieces already.
        let cost = split.entries.iter().map(if pieces.is_empty() { Entry::cost } else { Entry::own_cost }).sum();
        self.cache.insert(key, text.clone(), Parsed::Value { split: split.clone(), pieces: pieces.into() }, cost);
        Ok(split)
    }

    /// The tree of a text for an editor, by way of the cache. None if there is no cache.
    pub(super) fn cached_tree(&self, text: &str) -> Option<Node> {
        if self.cache.is_enabled() { self.shared_split(&text.into()).ok()?.root.clone() } else { None }
    }

    /// None if the value is not worth caching. A `Concat` part is only its text, and is made as fast as it is found.
    fn cache_key<'v>(&self, role: &str, value: &'v Value) -> Option<(u64, &'v Arc<str>)> {
        match value {
            Value::Text(text) if self.cache.is_enabled() && self.is_splittable() => {
                Some((self.cache.key((role, &self.stored), text), text))
            }
            _ => None,
        }
    }

    /// The entries of a fragment that was accepted before.
    pub fn cached_fragment(&self, value: &Value) -> Option<Arc<[Entry]>> {
        let (key, text) = self.cache_key("fragment", value)?;
        let Parsed::Fragment(entries) = self.cache.get(key, text)? else { return None };
        Some(entries)
    }

    /// `entries` are what [`Self::read_fragment`] gives for `value`.
    pub fn cache_fragment(&self, value: &Value, entries: &Arc<[Entry]>) {
        if let Some((key, text)) = self.cache_key("fragment", value) {
            let cost = entries.iter().map(Entry::cost).sum();
            self.cache.insert(key, text.clone(), Parsed::Fragment(entries.clone()), cost);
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
        let edited = self.try_edit(&Edit { text, entries, base, container, format: self })?;
        let is_right =
            self.reads_edits_back() || has_exactly(&self.shared_split(&edited).ok()?.entries, entries.iter().copied());
        is_right.then_some(edited)
    }

    /// Whether `value` has exactly these entries, as a base has them.
    pub fn is_text_of(&self, value: &Value, base: &[Entry]) -> bool {
        self.shared_split(value).is_ok_and(|split| has_exactly(&split.entries, base))
    }

    /// Cuts a fragment, strictly.
    pub fn read_fragment(&self, value: &Value) -> Result<Split, Diagnostic> {
        let mut split = self.cut_fragment(value)?.consistent()?;
        split.warnings = first_of_each(split.warnings);
        Ok(split)
    }

    /// Cuts `init` or `footer`.
    pub fn read(&self, value: &Value) -> Result<Split, Diagnostic> {
        self.cut_given(value)?.consistent()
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

    /// `value` with each source's entries in their own order, where writing them as a tree has lost that. `entries` are those
    /// of `value`, each with a number for its source.
    pub fn in_source_order<'a>(&self, value: Value, entries: impl Iterator<Item = (&'a Entry, usize)>) -> Value {
        self.restore_order(self, &value, &entries.collect::<Vec<_>>()).unwrap_or(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{Name, Strategy};

    /// A long text of `block`s gets lines that look like a seam and are none, or that reach across one.
    fn cuts_alike_in_pieces_and_whole(strategy: Strategy, block: &str, traps: &[&str]) {
        let format = Format::of(&KeySettings { strategy, ..KeySettings::default() });
        let mut cached = format.clone();
        cached.use_cache(&ParseCache::enabled().for_target(Name::new("a", "b")));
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
            let cut = |format: &Format| format.split(&value).map(|split| format!("{:?}", split.entries));
            let whole = cut(&format);
            assert!(cut(&cached) == whole, "{strategy}, seed {seed}");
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
