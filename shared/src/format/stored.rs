//! How the ledger stores a [`Format`]. A variant is known by its position, so a new one goes last.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Codec,
    concat::Concat,
    copy::Whole,
    flat::{Flat, Syntax},
    lines::Lines,
    pem::Pem,
    toml::Toml,
    tree::PathRule,
    yaml::Yaml,
};
use crate::api::{Dialect, KeySettings, Strategy};

/// Shared, since a ledger stores them once for all the keys of a pattern.
type Paths = Arc<[PathRule]>;

#[derive(Clone, Debug, PartialEq, Hash, Serialize, Deserialize)]
pub enum StoredFormat {
    Concat { separator: Option<String> },
    Copy,
    Lines,
    Yaml { json: bool, paths: Paths },
    Toml(Paths),
    Ini(Paths),
    Properties(Paths),
    Env(Paths),
    Pem(Paths),
    IniDialect(Dialect, Paths),
    EnvDialect(Dialect, Paths),
}

impl StoredFormat {
    pub fn of(settings: &KeySettings) -> Self {
        let paths = || PathRule::all(&settings.paths);
        match (settings.strategy, settings.dialect) {
            (Strategy::Concat, _) => Self::Concat { separator: settings.separator.clone() },
            (Strategy::Copy, _) => Self::Copy,
            (Strategy::Lines, _) => Self::Lines,
            (Strategy::Yaml, _) => Self::Yaml { json: false, paths: paths() },
            (Strategy::Json, _) => Self::Yaml { json: true, paths: paths() },
            (Strategy::Toml, _) => Self::Toml(paths()),
            (Strategy::Ini, None) => Self::Ini(paths()),
            (Strategy::Ini, Some(dialect)) => Self::IniDialect(dialect, paths()),
            (Strategy::Properties, _) => Self::Properties(paths()),
            (Strategy::Env, None) => Self::Env(paths()),
            (Strategy::Env, Some(dialect)) => Self::EnvDialect(dialect, paths()),
            (Strategy::Pem, _) => Self::Pem(paths()),
        }
    }

    pub fn codec(&self) -> Arc<dyn Codec> {
        let flat = |syntax, paths| Arc::new(Flat { syntax, paths });
        match self.clone() {
            Self::Concat { separator } => Arc::new(Concat { separator }),
            Self::Copy => Arc::new(Whole),
            Self::Lines => Arc::new(Lines),
            Self::Yaml { json, paths } => Arc::new(Yaml { json, paths }),
            Self::Toml(paths) => Arc::new(Toml { paths }),
            Self::Ini(paths) => flat(Syntax::Ini(None), paths),
            Self::IniDialect(dialect, paths) => flat(Syntax::Ini(Some(dialect)), paths),
            Self::Properties(paths) => flat(Syntax::Properties, paths),
            Self::Env(paths) => flat(Syntax::Env(None), paths),
            Self::EnvDialect(dialect, paths) => flat(Syntax::Env(Some(dialect)), paths),
            Self::Pem(paths) => Arc::new(Pem { paths }),
        }
    }
}
