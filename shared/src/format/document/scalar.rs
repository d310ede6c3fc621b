//! Scalars, and what the plain ones mean in YAML 1.1 as Kubernetes reads it.

use std::{borrow::Cow, sync::Arc};

use crate::format::scan::has_only;

#[derive(Clone, Debug)]
pub struct Scalar {
    pub text: Arc<str>,
    pub style: Style,
    /// The text that its author wrote, in a format other than YAML and JSON.
    pub spelling: Option<Arc<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Single,
    Double,
    Literal,
    Folded,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    String,
}

impl Scalar {
    pub fn new(text: &str, style: Style) -> Self {
        Self { text: text.into(), style, spelling: None }
    }

    /// A string in the style that reads best, and that stays a string for every decoder.
    pub fn readable(text: &str) -> Self {
        let plain = Self::new(text, Style::Plain);
        let is_words =
            text.starts_with(|c: char| c.is_ascii_alphabetic()) && !text.ends_with(' ') && has_only(text, " -_./");
        if is_words && plain.meaning() == Meaning::String {
            plain
        } else if text.contains('\n') {
            Self::new(text, Style::Literal)
        } else {
            Self::new(text, if text.contains('"') { Style::Single } else { Style::Double })
        }
    }

    /// The spelling if it has one, or else the text.
    pub(crate) fn as_written(&self) -> &str {
        self.spelling.as_deref().map_or(&self.text, String::as_str)
    }

    pub fn meaning(&self) -> Meaning {
        if self.style == Style::Plain { Meaning::of_plain(&self.text) } else { Meaning::String }
    }

    /// The string that Kubernetes makes of this as a map key.
    pub fn as_json_key(&self) -> Cow<'_, str> {
        match self.meaning() {
            Meaning::Bool(value) => value.to_string().into(),
            Meaning::Int(value) => value.to_string().into(),
            Meaning::Float(value) if value.is_finite() => value.to_string().into(),
            _ => Cow::Borrowed(&self.text),
        }
    }

    pub(super) fn is_merge_key(&self) -> bool {
        self.style == Style::Plain && &*self.text == "<<"
    }

    /// Whether this would be other than a string if it had no quotes.
    pub(crate) fn resembles_non_string(&self) -> bool {
        Meaning::of_plain(&self.text) != Meaning::String
    }

    /// Whether some decoder takes this for other than a string although Kubernetes does not: a date or a time.
    pub(super) fn is_date_or_time(&self) -> bool {
        let text = self.text.trim_start_matches(['-', '+']).as_bytes();
        let date =
            text.len() >= 8 && text[..4].iter().all(u8::is_ascii_digit) && text[4] == b'-' && text[5].is_ascii_digit();
        let time = text.contains(&b':') && text.iter().all(|byte| matches!(byte, b'0'..=b'9' | b':' | b'.' | b'_'));
        self.style == Style::Plain && (date || time)
    }
}

impl Meaning {
    pub(super) fn of_plain(text: &str) -> Self {
        match text {
            "" | "~" | "null" | "Null" | "NULL" => Self::Null,
            "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Self::Bool(true),
            "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => Self::Bool(false),
            ".nan" | ".NaN" | ".NAN" => Self::Float(f64::NAN),
            ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Self::Float(f64::INFINITY),
            "-.inf" | "-.Inf" | "-.INF" => Self::Float(f64::NEG_INFINITY),
            _ if text.starts_with(|c| matches!(c, '0'..='9' | '+' | '-' | '.')) && !text.starts_with("._") => {
                let digits = text.replace('_', "");
                integer(&digits).map(Self::Int).or_else(|| float(&digits).map(Self::Float)).unwrap_or(Self::String)
            }
            _ => Self::String,
        }
    }
}

/// An integer of 64 bits, in any base that Go's syntax has. A leading zero means octal.
fn integer(text: &str) -> Option<i128> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let value = if text.starts_with('-') { -magnitude } else { magnitude };
    (unsigned == text || i64::try_from(value).is_ok()).then_some(value)
}

fn float(text: &str) -> Option<f64> {
    // Rust would also take `+inf` and `-nan`, which the filter on finite numbers turns away.
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

#[cfg(test)]
mod tests {
    use super::Meaning::{self, *};

    #[test]
    fn plain_scalars_mean_what_they_mean_to_kubernetes() {
        let table = [
            ("off", Bool(false)),
            ("Y", Bool(true)),
            ("oFF", String),
            ("010", Int(8)),
            ("019", Float(19.0)),
            ("-0x1F", Int(-31)),
            ("1_000", Int(1000)),
            ("1e3", Float(1000.0)),
            (".5", Float(0.5)),
            ("1e999", String),
            ("+inf", String),
            ("1.2.3", String),
            ("12:30", String),
            ("-", String),
            ("18446744073709551615", Int(u64::MAX.into())),
            ("18446744073709551616", Float(2f64.powi(64))),
        ];
        for (text, meaning) in table {
            assert_eq!(Meaning::of_plain(text), meaning, "{text}");
        }
    }
}
