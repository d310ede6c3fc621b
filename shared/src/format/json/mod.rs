//! Where strategy `Json` differs from `Yaml`: it reads comments and trailing commas, and writes only what JSON has.

mod edit;
mod gap;
mod read;
mod respell;

pub use edit::edit;
pub use read::{is_json, read};
pub use respell::respell;
