//! Formats: how a text is cut into [entries](Entry), and how entries are written into a text.
//!
//! A [`Format`], in `strategy.rs`, is a key's strategy with its settings. Behind it is one [`Codec`]. Most codecs parse
//! their text into a [tree](document::Node), and share the code that cuts a tree and joins it again.
//!
//! To add a format:
//!
//! 1. Add a variant to [`Strategy`](crate::api::Strategy) in `shared/src/api/key.rs`. By default it takes `paths` and
//!    keeps foreign entries. The compiler does not point to the lists of strategies that decide this. They are in that
//!    file: in the CRD's rules, in `foreign_entries` and in `invalid_combination`, and in their messages. Name it in
//!    the comment on `KeySettings::strategy` too, which becomes the CRD's description.
//! 2. Implement [`Codec`] in a module here. `lines` is a small example, and `toml` one with a tree and an editor.
//! 3. In `stored.rs` here, add it at the end of `StoredFormat`, which the ledger stores, and to both functions there.
//! 4. Teach `guess` in `shared/src/tools/split/strategy.rs` to know it, or `split` never picks it.
//! 5. Run `cargo xtask generate`, and describe it in `docs/formats.md`.
//! 6. Test it with cases in `shared/tests/cases/`, a generator in `shared/tests/merge/formats.rs` and a row in `FORMS`
//!    in `shared/tests/merge/words.rs`. Add it to `sim/src/format.rs`, and give its parser a target in `fuzz/`.

// Trees and entries.
mod digest;
pub mod document;
mod entry;
mod order;
mod scan;
mod spelled;
mod split;
mod trace;
mod tree;
mod tree_join;

// The interface.
mod cache;
mod codec;
pub(crate) mod comments;
mod pieces;
mod stored;
mod strategy;

// The codecs.
mod certificate;
pub mod concat;
mod copy;
pub mod dialect;
mod flat;
mod json;
mod lines;
mod pem;
mod toml;
mod yaml;

use std::sync::Arc;

pub use cache::ParseCache;
pub use codec::Codec;
use codec::Edit;
pub(crate) use digest::{Digest, Hasher};
pub(crate) use entry::*;
pub(crate) use order::{has_exactly, longest_rising, topological_order};
use pieces::Pieces;
use split::MAX_ENTRIES;
pub use split::Split;
pub use strategy::Format;
pub(crate) use trace::Document;
pub(crate) use tree::{Container, empty_list_of};

use crate::api::{Diagnostic, Reason, Value};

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

fn text(value: &Value) -> Result<&Arc<str>, Diagnostic> {
    match value {
        Value::Text(text) => Ok(text),
        Value::Binary(_) => Err(Diagnostic::new(Reason::Syntax, "binary data, which only strategy Copy takes")),
    }
}
