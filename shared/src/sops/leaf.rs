//! A scalar as sops holds it. sops reads the value, signs one spelling of it, and writes another.

use std::{borrow::Cow, ops::Range};

use base64::{Engine as _, prelude::BASE64_STANDARD};

use super::{Form, time::Time};
use crate::format::document::{Meaning, Node, Scalar, Shape, Style};

pub enum Leaf {
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    Time(Time),
    /// It need not be UTF-8.
    String(Vec<u8>),
}

impl Leaf {
    /// Reads a scalar as sops does. None if sops cannot, as with an integer of 2^63 or a tag that does not fit.
    pub fn read(scalar: &Scalar, tag: Option<&str>, form: Form) -> Option<Self> {
        let text = &*scalar.text;
        let typed = || Self::of_plain(text);
        match (tag, scalar.style, form) {
            (None, Style::Plain, Form::Json) if text.starts_with(|c| matches!(c, '-' | '0'..='9')) => {
                // Before 3.13.2 sops rounded an integer to a float, but it then wrote the digits that it signed.
                let integer = if text == "-0" { None } else { text.parse().ok().map(Self::Int) };
                integer.or_else(|| text.parse().ok().filter(|number: &f64| number.is_finite()).map(Self::Float))
            }
            (None, Style::Plain, _) => typed(),
            (Some("!!null"), ..) => typed().filter(|leaf| matches!(leaf, Self::Null)),
            (Some("!!bool"), ..) => typed().filter(|leaf| matches!(leaf, Self::Bool(_))),
            (Some("!!int"), ..) => typed().filter(|leaf| matches!(leaf, Self::Int(_))),
            (Some("!!timestamp"), ..) => typed().filter(|leaf| matches!(leaf, Self::Time(_))),
            (Some("!!float"), ..) => match typed()? {
                Self::Int(number) => number.to_string().parse().ok().map(Self::Float),
                leaf => matches!(leaf, Self::Float(_)).then_some(leaf),
            },
            (Some("!!binary"), ..) => BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")).ok().map(Self::String),
            _ => Some(Self::String(text.into())),
        }
    }

    /// Unlike Kubernetes, sops takes `yes` and `on` for strings, and a date for a time.
    fn of_plain(text: &str) -> Option<Self> {
        if let Some(time) = Time::of_yaml(text) {
            return time.is_writable().then_some(Self::Time(time));
        }
        Some(match Scalar::new(text, Style::Plain).meaning() {
            Meaning::Null => Self::Null,
            Meaning::Bool(value) if text.eq_ignore_ascii_case(&value.to_string()) => Self::Bool(value),
            Meaning::Int(number) => Self::Int(number.try_into().ok()?),
            Meaning::Float(number) => Self::Float(number),
            Meaning::Bool(_) | Meaning::String => Self::String(text.into()),
        })
    }

    /// Parses decrypted bytes as the type that they claim to be.
    pub fn decrypted(bytes: Vec<u8>, kind: &str) -> Option<Self> {
        if kind == "str" {
            return Some(Self::String(bytes));
        }
        let text = str::from_utf8(&bytes).ok()?;
        match kind {
            "int" => text.parse().ok().map(Self::Int),
            "float" => text.parse().ok().map(Self::Float),
            "bool" => boolean(text).map(Self::Bool),
            "time" => Time::of_rfc3339(text).filter(Time::is_writable).map(Self::Time),
            _ => None,
        }
    }

    /// The bytes that the MAC covers.
    pub fn signed(&self) -> Cow<'_, [u8]> {
        let text = match self {
            Self::String(bytes) => return bytes.into(),
            Self::Null => String::new(),
            Self::Bool(value) => if *value { "True" } else { "False" }.into(),
            Self::Int(number) => number.to_string(),
            Self::Float(number) if number.is_nan() => "NaN".into(),
            Self::Float(number) if number.is_infinite() => if *number > 0.0 { "+Inf" } else { "-Inf" }.into(),
            Self::Float(number) => decimal(*number, i32::MIN..i32::MAX, 0),
            Self::Time(time) => time.to_string(),
        };
        text.into_bytes().into()
    }

    /// What sops writes for this, but with a string always in quotes. None for what the form cannot hold.
    pub fn written(&self, line: u32, form: Form) -> Option<Node> {
        let plain = |text: &str| Node::new(line, Shape::Scalar(Scalar::new(text, Style::Plain)));
        Some(match (self, form) {
            (Self::Null, _) => plain("null"),
            (Self::Bool(value), _) => plain(&value.to_string()),
            (Self::Int(number), _) => plain(&number.to_string()),
            (Self::Float(number), form) if form != Form::Yaml && number.is_finite() => {
                plain(&decimal(*number, -6..21, 1))
            }
            (Self::Float(_), Form::Json) => return None,
            (Self::Float(number), _) if number.is_nan() => plain(".nan"),
            (Self::Float(number), _) if number.is_infinite() => plain(if *number > 0.0 { ".inf" } else { "-.inf" }),
            (Self::Float(number), _) => plain(&decimal(*number, -4..6, 2)),
            (Self::Time(time), Form::Yaml) => plain(&time.to_string()),
            (Self::Time(time), _) => Node::string(line, &time.to_string()),
            (Self::String(bytes), _) => match (str::from_utf8(bytes), form) {
                (Ok(text), _) => Node::string(line, text),
                (Err(_), Form::Yaml) => Node { tag: Some("!!binary".into()), ..plain(&BASE64_STANDARD.encode(bytes)) },
                (Err(_), Form::Json) => Node::string(line, &replace_invalid(bytes)),
                (Err(_), Form::Dotenv | Form::Ini) => return None,
            },
        })
    }
}

/// A boolean in any spelling that Go's standard library takes.
pub fn boolean(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// Go writes one U+FFFD for each bad byte.
fn replace_invalid(bytes: &[u8]) -> String {
    bytes.utf8_chunks().map(|chunk| chunk.valid().to_owned() + &"\u{fffd}".repeat(chunk.invalid().len())).collect()
}

/// Writes a finite number in the fewest digits that parse back to it. An exponent is written only if it is outside
/// `unwritten`, and is padded to `width` digits.
fn decimal(number: f64, unwritten: Range<i32>, width: usize) -> String {
    let sign = if number.is_sign_negative() { "-" } else { "" };
    let shortest = format!("{:e}", number.abs());
    // Of two spellings that are equally near, Go takes the even one, as Rust does only when it is given a precision.
    let precision = shortest.find('e').unwrap_or_default().saturating_sub(2);
    let even = format!("{:.precision$e}", number.abs());
    let spelling = if even.parse() == Ok(number.abs()) { even } else { shortest };
    let (mantissa, exponent) = spelling.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or_default();
    let digits = mantissa.replace('.', "");
    let places = exponent.unsigned_abs() as usize;
    if !unwritten.contains(&exponent) {
        format!("{sign}{mantissa}e{}{places:0width$}", if exponent < 0 { '-' } else { '+' })
    } else if exponent < 0 {
        format!("{sign}0.{}{digits}", "0".repeat(places - 1))
    } else if digits.len() > places + 1 {
        format!("{sign}{}.{}", &digits[..=places], &digits[places + 1..])
    } else {
        format!("{sign}{digits}{}", "0".repeat(places + 1 - digits.len()))
    }
}
