//! How each program reads an INI file. The manual's table is made from [`INI`].

use std::borrow::Cow;

use crate::api::Dialect;

/// A way to write something, which some programs take and others refuse or read otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A value goes on in the lines that are indented deeper than its key.
    Indented,
    /// A value goes on after a backslash at the end of a line.
    Backslash,
    /// Comment lines between the lines of such a value are skipped.
    CommentsInValue,
    /// A value in `"""` or in backticks may span lines.
    LongQuotes,
    /// A key may come twice.
    RepeatedKey,
    /// A section that is opened again is refused, or starts empty.
    SectionOnce,
    /// A key may have no value.
    BareKey,
    /// A key may stand above the first section.
    TopKey,
    /// `:` ends a key, as `=` does.
    Colon,
    /// Quotes around a key do not count.
    QuotedKey,
    /// Quotes around a whole value do not count.
    QuotedValue,
    /// Quotes do not count anywhere in a value, and an unknown escape is an error.
    QuotesAnywhere,
    /// A value without quotes is an expression, in which most signs mean something.
    Expression,
}

/// What a section named `DEFAULT` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefaultSection {
    Ordinary,
    /// Some or all programs apply its keys to every section, so no fragment may have it.
    OwnersOnly,
    /// Its keys are those above the first section.
    Top,
}

/// Which spellings of a name are one name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Names {
    Exact,
    /// The program is not known, so names that differ only in case or in quotes conflict.
    Unknown,
    /// Checks see lower case.
    NoCase,
    /// Checks see lower case, with `_` for `-`. A prefix such as `skip_` names the same option.
    MySqlOption,
    /// `[Remote "Origin"]` is `remote.Origin`.
    GitSection,
    /// `name[]` and `name[key]` are parts of the array `name`.
    PhpKey,
}

/// One row of the table.
pub struct IniRules {
    pub dialect: Option<Dialect>,
    pub forms: &'static [Form],
    pub default_section: DefaultSection,
    pub sections: Names,
    pub keys: Names,
    /// The signs that a key may have besides letters and digits. None if it may have any.
    pub key_signs: Option<&'static str>,
    /// The signs that a section's name may not have.
    pub not_in_section: &'static str,
    /// The signs that start a comment after a value.
    pub comment_signs: &'static str,
    /// The quotes within which such a sign is text.
    pub guarding_quotes: &'static str,
    /// What may follow a backslash, and what the two then stand for.
    pub escapes: &'static [(char, char)],
}

const NONE: IniRules = IniRules {
    dialect: None,
    forms: &[Form::TopKey, Form::Colon],
    default_section: DefaultSection::OwnersOnly,
    sections: Names::Unknown,
    keys: Names::Unknown,
    key_signs: None,
    not_in_section: "",
    comment_signs: "",
    guarding_quotes: "",
    escapes: &[],
};

const PLAIN: IniRules =
    IniRules { default_section: DefaultSection::Ordinary, sections: Names::Exact, keys: Names::Exact, ..NONE };

pub static INI: [IniRules; 7] = [
    NONE,
    IniRules {
        dialect: Some(Dialect::Python),
        forms: &[Form::Indented, Form::SectionOnce, Form::Colon],
        default_section: DefaultSection::OwnersOnly,
        keys: Names::NoCase,
        ..PLAIN
    },
    IniRules {
        dialect: Some(Dialect::Go),
        forms: &[Form::Backslash, Form::LongQuotes, Form::TopKey, Form::Colon, Form::QuotedKey, Form::QuotedValue],
        default_section: DefaultSection::Top,
        comment_signs: "#;",
        ..PLAIN
    },
    IniRules {
        dialect: Some(Dialect::Git),
        forms: &[Form::Backslash, Form::RepeatedKey, Form::BareKey, Form::QuotesAnywhere],
        sections: Names::GitSection,
        keys: Names::NoCase,
        key_signs: Some("-"),
        not_in_section: "\\",
        comment_signs: "#;",
        guarding_quotes: "\"",
        escapes: &[('n', '\n'), ('t', '\t'), ('b', '\x08'), ('\\', '\\'), ('"', '"')],
        ..PLAIN
    },
    IniRules {
        dialect: Some(Dialect::Systemd),
        forms: &[Form::Backslash, Form::CommentsInValue, Form::RepeatedKey],
        not_in_section: "\"'\\",
        ..PLAIN
    },
    IniRules {
        dialect: Some(Dialect::MySql),
        forms: &[Form::RepeatedKey, Form::BareKey, Form::QuotedValue],
        sections: Names::NoCase,
        keys: Names::MySqlOption,
        key_signs: Some("-_."),
        comment_signs: "#",
        guarding_quotes: "\"'",
        escapes: &[
            ('n', '\n'),
            ('t', '\t'),
            ('r', '\r'),
            ('b', '\x08'),
            ('s', ' '),
            ('\\', '\\'),
            ('"', '"'),
            ('\'', '\''),
        ],
        ..PLAIN
    },
    IniRules {
        dialect: Some(Dialect::Php),
        forms: &[Form::RepeatedKey, Form::SectionOnce, Form::TopKey, Form::QuotedValue, Form::Expression],
        keys: Names::PhpKey,
        key_signs: Some("-_."),
        not_in_section: "\"'\\$;[",
        comment_signs: ";",
        guarding_quotes: "\"'",
        escapes: &[('\\', '\\'), ('"', '"')],
        ..PLAIN
    },
];

impl IniRules {
    pub fn of(dialect: Option<Dialect>) -> &'static Self {
        INI.iter().find(|rules| rules.dialect == dialect).unwrap_or(&INI[0])
    }

    pub fn takes(&self, form: Form) -> bool {
        self.forms.contains(&form)
    }
}

/// Two different names with the same `stem` conflict, unless they also have the same `kind`.
pub(crate) struct Lookalike<'n> {
    pub stem: Cow<'n, str>,
    pub kind: &'n str,
}

impl Names {
    /// A name as checks and `paths` see it.
    pub(crate) fn canonical(self, name: &str) -> Cow<'_, str> {
        match self {
            Self::Exact | Self::Unknown | Self::PhpKey => name.into(),
            Self::NoCase => name.to_lowercase().into(),
            Self::MySqlOption => name.to_lowercase().replace('-', "_").into(),
            Self::GitSection => match name.split_once('"') {
                Some((section, rest)) => {
                    let subsection = rest.strip_suffix('"').unwrap_or(rest);
                    format!("{}.{subsection}", section.trim_end().to_lowercase()).into()
                }
                None => name.to_lowercase().into(),
            },
        }
    }

    /// What a program may confuse a canonical name with. Returns `None` if it confuses it with no other name.
    pub(crate) fn lookalike(self, name: &str) -> Option<Lookalike<'_>> {
        match self {
            Self::Exact | Self::NoCase | Self::GitSection => None,
            Self::Unknown => {
                let bare = name.trim_matches(['"', '`']);
                let stem = if bare.contains(char::is_uppercase) { bare.to_lowercase().into() } else { bare.into() };
                Some(Lookalike { stem, kind: name })
            }
            Self::MySqlOption => {
                let prefixes = ["loose_", "skip_", "enable_", "disable_"];
                let stem = prefixes.iter().fold(name, |stem, prefix| stem.strip_prefix(prefix).unwrap_or(stem));
                Some(Lookalike { stem: stem.into(), kind: name })
            }
            Self::PhpKey => Some(match name.split_once('[') {
                Some((array, "]")) => Lookalike { stem: array.into(), kind: "[]" },
                Some((array, _)) => Lookalike { stem: array.into(), kind: "[key]" },
                None => Lookalike { stem: name.into(), kind: name },
            }),
        }
    }
}
