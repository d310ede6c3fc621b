//! Chooses a key's strategy from its name and its text.

use crate::{
    api::{Dialect, KeySettings, Strategy},
    format::{Format, document},
};

/// A text of no known kind, such as a script, is only ever given to a team whole.
pub fn guess(key: &str, text: &str, dialect: Option<Dialect>) -> Strategy {
    let extension = key.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
    match extension.as_deref().unwrap_or_default() {
        "yaml" | "yml" => Strategy::Yaml,
        "json" | "jsonc" => Strategy::Json,
        "toml" => Strategy::Toml,
        "ini" | "cnf" | "gitconfig" => Strategy::Ini,
        "properties" => Strategy::Properties,
        "env" => Strategy::Env,
        "csv" | "txt" | "list" => Strategy::Lines,
        _ => by_text(text, dialect),
    }
}

fn by_text(text: &str, dialect: Option<Dialect>) -> Strategy {
    let reads_as =
        |strategy| Format::of(&KeySettings { strategy, ..KeySettings::default() }).read_fragment(&text.into()).is_ok();
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let lines: Vec<_> = lines.filter(|line| !line.is_empty() && !line.starts_with(['#', ';'])).collect();
    let Some(first) = lines.first() else { return Strategy::Copy };
    let names: Option<Vec<_>> = lines.iter().map(|line| name_in(line)).collect();
    let has_sections = lines.iter().any(|line| line.starts_with('[') && line.ends_with(']'));

    if lines.iter().any(|line| line.starts_with("-----BEGIN ")) && reads_as(Strategy::Pem) && !is_yaml_tree(text) {
        Strategy::Pem
    } else if first.starts_with(['{', '[']) && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() {
        Strategy::Json
    } else if names.is_none() && is_yaml_tree(text) {
        Strategy::Yaml
    } else if let Some(dialect) = dialect {
        dialect.strategy()
    } else if has_sections && lines.iter().any(|line| name_in(line).is_some()) {
        if reads_as(Strategy::Toml) { Strategy::Toml } else { Strategy::Ini }
    } else if let Some(names) = names.filter(|names| names.len() > 1) {
        if names.iter().all(|name| *name == name.to_uppercase()) { Strategy::Env } else { Strategy::Properties }
    } else {
        Strategy::Copy
    }
}

fn is_yaml_tree(text: &str) -> bool {
    document::parse_one(text).is_ok_and(|root| root.is_some_and(|root| root.meaning().is_none()))
}

/// The name in a line such as `name = value`.
fn name_in(line: &str) -> Option<&str> {
    let name = line.trim_start_matches("export ").split_once('=')?.0.trim_end();
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c));
    is_name.then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_decides_and_else_the_text() {
        for (key, text, strategy) in [
            ("a.YML", "{\"a\": 1}", Strategy::Yaml),
            ("policy.csv", "a: b", Strategy::Lines),
            ("mapRoles", "# roles\n- a: b\n", Strategy::Yaml),
            ("relay", "\u{feff}a:\r\n  b: 1\r\n", Strategy::Yaml),
            ("k", "[a, b]", Strategy::Yaml),
            ("k", "{\"a\": [1]}", Strategy::Json),
            ("telegraf.conf", "[[inputs.cpu]]\nall = true\n", Strategy::Toml),
            ("config", "[user]\nname = A B\n", Strategy::Ini),
            ("k", "A=1\nexport B=x: y\n", Strategy::Env),
            ("k", "a.b=1\nc = 2\n", Strategy::Properties),
            ("ca", "-----BEGIN KEY-----\nAAAA\n-----END KEY-----\n", Strategy::Pem),
            ("k", "ca: |\n  -----BEGIN KEY-----\n  AAAA\n  -----END KEY-----\n", Strategy::Yaml),
            ("accounts.shop", "apiKey, login", Strategy::Copy),
            ("url", "https://example.com/?a=b", Strategy::Copy),
            ("health", "hs = {}\nif obj.status then\nend\nreturn hs\n", Strategy::Copy),
            ("k", "", Strategy::Copy),
        ] {
            assert_eq!(guess(key, text, None), strategy, "{key}: {text}");
        }
    }
}
