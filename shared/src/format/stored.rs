//! How the ledger stores a [`Format`]. A variant is known by its position, so a new one goes last.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Format, concat, copy,
    flat::{Flat, Syntax},
    lines, pem,
    strategy::AnyCodec,
    toml,
    tree::PathRule,
    yaml,
};
use crate::api::Dialect;

#[derive(Serialize, Deserialize)]
pub enum StoredFormat {
    Concat(concat::Concat),
    Copy(copy::Whole),
    Lines(lines::Lines),
    Yaml(yaml::Yaml),
    Toml(toml::Toml),
    Ini(Arc<[PathRule]>),
    Properties(Arc<[PathRule]>),
    Env(Arc<[PathRule]>),
    Pem(pem::Pem),
    IniDialect(Dialect, Arc<[PathRule]>),
    EnvDialect(Dialect, Arc<[PathRule]>),
}

impl From<Format> for StoredFormat {
    fn from(format: Format) -> Self {
        match format.codec {
            AnyCodec::Concat(codec) => Self::Concat(codec),
            AnyCodec::Copy(codec) => Self::Copy(codec),
            AnyCodec::Lines(codec) => Self::Lines(codec),
            AnyCodec::Yaml(codec) => Self::Yaml(codec),
            AnyCodec::Toml(codec) => Self::Toml(codec),
            AnyCodec::Pem(codec) => Self::Pem(codec),
            AnyCodec::Flat(Flat { syntax, paths }) => match syntax {
                Syntax::Ini(None) => Self::Ini(paths),
                Syntax::Ini(Some(dialect)) => Self::IniDialect(dialect, paths),
                Syntax::Env(None) => Self::Env(paths),
                Syntax::Env(Some(dialect)) => Self::EnvDialect(dialect, paths),
                Syntax::Properties => Self::Properties(paths),
            },
        }
    }
}

impl From<StoredFormat> for Format {
    fn from(stored: StoredFormat) -> Self {
        let flat = |syntax, paths| AnyCodec::Flat(Flat { syntax, paths });
        let codec = match stored {
            StoredFormat::Concat(codec) => AnyCodec::Concat(codec),
            StoredFormat::Copy(codec) => AnyCodec::Copy(codec),
            StoredFormat::Lines(codec) => AnyCodec::Lines(codec),
            StoredFormat::Yaml(codec) => AnyCodec::Yaml(codec),
            StoredFormat::Toml(codec) => AnyCodec::Toml(codec),
            StoredFormat::Pem(codec) => AnyCodec::Pem(codec),
            StoredFormat::Ini(paths) => flat(Syntax::Ini(None), paths),
            StoredFormat::IniDialect(dialect, paths) => flat(Syntax::Ini(Some(dialect)), paths),
            StoredFormat::Env(paths) => flat(Syntax::Env(None), paths),
            StoredFormat::EnvDialect(dialect, paths) => flat(Syntax::Env(Some(dialect)), paths),
            StoredFormat::Properties(paths) => flat(Syntax::Properties, paths),
        };
        Self::uncached(codec)
    }
}
