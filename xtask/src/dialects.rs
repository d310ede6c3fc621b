//! The manual's table of INI dialects, made from the one in the code.

use anyhow::{Context as _, Result};
use cmmc_shared::format::dialect::{DefaultSection, Form, INI, IniRules, Names};

const HEAD: &str =
    "| `dialect` | A value continues | A key twice | A key with no value | A comment after a value | Also |
|---|---|---|---|---|---|
";

/// `page` with its table replaced.
pub fn with_table(page: &str) -> Result<String> {
    let (before, rest) = page.split_once(HEAD).context("the page on edge cases has no table of dialects")?;
    let (_, after) = rest.split_once("\n\n").context("nothing follows the table of dialects")?;
    Ok([before, HEAD, &INI.iter().map(row).collect::<String>(), "\n", after].concat())
}

fn row(rules: &IniRules) -> String {
    let yes_or_no = |form| if rules.takes(form) { "yes" } else { "no" }.to_owned();
    let or_no = |text: String| if text.is_empty() { "no".to_owned() } else { text };
    let ways = [
        (Form::Indented, "on lines that are indented deeper"),
        (Form::Backslash, "after `\\`"),
        (Form::LongQuotes, "in `\"\"\"` or backticks"),
    ];
    let ways: Vec<_> = ways.into_iter().filter(|(form, _)| rules.takes(*form)).map(|(_, way)| way).collect();
    let signs: Vec<_> = rules.comment_signs.chars().map(|sign| format!("`{sign}`")).collect();
    let cells = [
        rules.dialect.map_or("none".to_owned(), |dialect| format!("`{dialect}`")),
        or_no(ways.join(", and ")),
        yes_or_no(Form::RepeatedKey),
        yes_or_no(Form::BareKey),
        or_no(signs.join(" or ")),
        remarks(rules).join("; "),
    ];
    format!("| {} |\n", cells.join(" | "))
}

fn remarks(rules: &IniRules) -> Vec<&'static str> {
    let of_keys = match rules.keys {
        Names::Unknown => Some("no quoted key, and no `:` before an `=`; names that differ only in case conflict"),
        Names::NoCase => Some("keys have no case"),
        Names::MySqlOption => Some("`-` is `_`, and `skip-x` conflicts with `x`"),
        Names::PhpKey => Some("`x[]` and `x[key]` conflict with `x`"),
        Names::Exact | Names::GitSection => None,
    };
    let of_sections = match rules.sections {
        Names::NoCase => Some("names have no case"),
        Names::GitSection => Some("checks see `[remote \"a\"]` as `remote.a`"),
        _ => None,
    };
    let of_default = match rules.default_section {
        DefaultSection::OwnersOnly => Some("`[DEFAULT]` only in the base, `init` and `footer`"),
        DefaultSection::Top => Some("`[DEFAULT]` is the top"),
        DefaultSection::Ordinary => None,
    };
    let of_forms = [
        (rules.takes(Form::QuotedKey), "quotes around a key do not count"),
        (rules.takes(Form::Expression), "a value with signs needs quotes, unless it joins constants"),
        (rules.takes(Form::SectionOnce), "no section twice"),
        (!rules.takes(Form::Colon), "only `=` ends a key"),
        (!rules.takes(Form::TopKey), "no key above the first section"),
    ];
    let of_forms = of_forms.into_iter().filter(|(applies, _)| *applies).map(|(_, remark)| remark);
    [of_keys, of_sections, of_default].into_iter().flatten().chain(of_forms).collect()
}
