//! Parses and checks the value of each flag.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::{NonZeroU32, ParseIntError},
    path::PathBuf,
    time::Duration,
};

use cmmc_shared::api::Name;
use tracing::Level;

/// A host and a port to listen on, or None if the server is off. An empty host is every address.
#[derive(Clone, Debug, PartialEq)]
pub struct BindAddress(pub Option<(String, u16)>);

impl std::str::FromStr for BindAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if matches!(text, "0" | "") {
            Ok(Self(None))
        } else if let Some((host, port)) = text.rsplit_once(':')
            && let Ok(port) = port.parse()
        {
            Ok(Self(Some((host.trim_matches(['[', ']']).into(), port))))
        } else {
            Err("expected HOST:PORT, :PORT or 0")
        }
    }
}

fn comma_separated(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

pub fn namespace(text: &str) -> Result<String, String> {
    Name::parse("x", text).map(|_| text.to_owned()).map_err(|_| format!("{text:?} is not a namespace's name"))
}

pub fn namespaces(text: &str) -> Result<Vec<String>, String> {
    comma_separated(text).map(namespace).collect()
}

pub fn image_prefixes(text: &str) -> Result<Vec<String>, &'static str> {
    let prefixes: Vec<_> = comma_separated(text).map(str::to_owned).collect();
    if prefixes.is_empty() || prefixes.iter().any(|prefix| prefix.contains(['*', ' '])) {
        return Err("expected the starts of images' names, such as registry.example/tools/, with no wildcard");
    }
    Ok(prefixes)
}

pub fn service_account(text: &str) -> Result<String, String> {
    let is_usable = text.is_empty() || (!text.contains('/') && Name::parse(text, "x").is_ok());
    if is_usable { Ok(text.to_owned()) } else { Err(format!("{text:?} is not a service account's name")) }
}

pub fn socket(text: &str) -> Result<PathBuf, &'static str> {
    let path = text.strip_prefix("unix://").unwrap_or(text);
    if path.is_empty() || path.contains("://") { Err("expected the path of a Unix socket") } else { Ok(path.into()) }
}

/// Returns pairs of a namespace and an encryption key that it may use.
pub fn sops_keys(text: &str) -> Result<Vec<(String, String)>, String> {
    let mut grants = Vec::new();
    let mut pgp_keys = BTreeMap::<_, BTreeSet<_>>::new();
    for grant in comma_separated(text) {
        let (name, key) = grant.split_once('=').ok_or_else(|| format!("{grant:?} is not NAMESPACE=KEY"))?;
        let name = namespace(name.trim())?;
        let key = key.trim();
        // Every other kind of key is named by a URL, a path or an ARN.
        if !key.contains([':', '/']) {
            pgp_keys.entry(name.clone()).or_default().insert(key.to_uppercase());
        }
        grants.push((name, key.to_owned()));
    }
    if pgp_keys.values().collect::<BTreeSet<_>>().len() > 1 {
        let message =
            "sops tries every key of its PGP keyring, so all namespaces that have PGP keys must have the same";
        return Err(message.into());
    }
    Ok(grants)
}

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let usable = Duration::from_millis(1)..=Duration::from_hours(24 * 365);
    match humantime::parse_duration(text) {
        Ok(duration) if usable.contains(&duration) => Ok(duration),
        _ => Err("expected a duration such as 30s or 1m30s"),
    }
}

/// Reads 0 as 1, as the Go controller does.
pub fn workers(text: &str) -> Result<NonZeroU32, ParseIntError> {
    text.parse().map(|count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN))
}

pub fn rate(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.01..=1e9).contains(rate)).ok_or("expected a number from 0.01 to 1e9")
}

pub fn log_level(text: &str) -> Result<Level, &'static str> {
    match text.to_lowercase().as_str() {
        "debug" => Ok(Level::DEBUG),
        "info" => Ok(Level::INFO),
        "error" => Ok(Level::ERROR),
        number if number.parse::<NonZeroU32>().is_ok() => Ok(Level::DEBUG),
        _ => Err("expected debug, info, error or a number above 0"),
    }
}
