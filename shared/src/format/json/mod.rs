//! What `Json` does in its own way: it reads comments and trailing commas, and writes only what JSON has.

mod respell;

mod read;

mod gap;

mod edit;

pub use edit::edit;
pub use read::{is_json, read};
pub use respell::respell;
