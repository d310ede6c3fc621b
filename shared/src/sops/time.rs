//! Timestamps, which sops signs in Go's spelling and not in the file's.

use std::{fmt, sync::LazyLock};

use k8s_openapi::jiff::civil::{self, Date, DateTime};
use regex::{Captures, Regex};

/// Go's parsers are lenient about widths, which is why `jiff` cannot parse these.
static SYNTAX: LazyLock<Regex> = LazyLock::new(|| {
    let date = r"(?<year>\d{4})-(?<month>\d\d?)-(?<day>\d\d?)";
    let clock = r"(?<hour>\d\d?):(?<minute>\d\d?):(?<second>\d\d?)(?:[.,](?<fraction>\d+))?";
    let zone = r"(?<zone>Z|(?<sign>[+-])(?<zone_hours>\d\d):(?<zone_minutes>\d\d))";
    Regex::new(&format!("(?-u)^{date}(?:(?:(?<t>[Tt])| +){clock}{zone}?)?$")).expect("the pattern is valid")
});

pub struct Time {
    local: DateTime,
    /// Minutes east of UTC.
    offset: i32,
}

impl Time {
    /// A timestamp of YAML: a date, a date with a time and a zone after `T`, or a date with a time after a space.
    pub fn of_yaml(text: &str) -> Option<Self> {
        let parts = SYNTAX.captures(text)?;
        if parts.name("t").is_some() == parts.name("zone").is_some() { Self::of(&parts) } else { None }
    }

    pub fn of_rfc3339(text: &str) -> Option<Self> {
        let parts = SYNTAX.captures(text)?;
        let has_time_and_zone = parts.name("t").is_some_and(|t| t.as_str() == "T") && parts.name("zone").is_some();
        let is_padded = || ["month", "day", "minute", "second"].into_iter().all(|name| parts[name].len() == 2);
        if has_time_and_zone && is_padded() { Self::of(&parts) } else { None }
    }

    /// A missing part is 0. Returns None if a part is out of range.
    fn of(parts: &Captures<'_>) -> Option<Self> {
        let text = |name| parts.name(name).map_or("0", |part| part.as_str());
        let number = |name| text(name).parse::<i8>().ok();
        let nanoseconds = format!("{:0<9.9}", text("fraction")).parse().ok()?;
        let date = Date::new(text("year").parse().ok()?, number("month")?, number("day")?).ok()?;
        let clock = civil::Time::new(number("hour")?, number("minute")?, number("second")?, nanoseconds).ok()?;
        let hours = number("zone_hours").filter(|hours| *hours <= 24)?;
        let minutes = number("zone_minutes").filter(|minutes| *minutes <= 60)?;
        let sign = if text("sign") == "-" { -1 } else { 1 };
        Some(Self { local: date.to_datetime(clock), offset: sign * (i32::from(hours) * 60 + i32::from(minutes)) })
    }

    /// Go reads a zone that is a day or more from UTC, but refuses to write it.
    pub fn is_writable(&self) -> bool {
        self.offset.abs() < 24 * 60
    }
}

/// A precision of 0, as in `{time:.0}`, cuts off the fraction of a second.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.local, f)?;
        let sign = if self.offset < 0 { '-' } else { '+' };
        match self.offset.abs() {
            0 => f.write_str("Z"),
            minutes => write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60),
        }
    }
}
