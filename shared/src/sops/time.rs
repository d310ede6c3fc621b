//! Timestamps, which sops signs in Go's spelling and not in the file's.

use std::fmt;

pub struct Time {
    date: [u32; 3],
    clock: [u32; 3],
    nanoseconds: u32,
    /// Minutes east of UTC.
    offset: i64,
}

impl Time {
    /// A timestamp of YAML: a date, a date with a time and a zone after `T`, or a date with a time after a space.
    pub fn of_yaml(text: &str) -> Option<Self> {
        let mut rest = Cursor(text);
        let date = rest.date(1)?;
        if rest.0.is_empty() {
            Some(Self { date, clock: [0; 3], nanoseconds: 0, offset: 0 })
        } else if rest.skip(&['T', 't']).is_some() {
            Some(Self { date, clock: rest.clock(1)?, nanoseconds: rest.fraction()?, offset: rest.zone()? })
        } else {
            rest.0 = rest.0.strip_prefix(' ')?.trim_start_matches(' ');
            let time = Self { date, clock: rest.clock(1)?, nanoseconds: rest.fraction()?, offset: 0 };
            rest.0.is_empty().then_some(time)
        }
    }

    pub fn of_rfc3339(text: &str) -> Option<Self> {
        let mut rest = Cursor(text);
        let date = rest.date(2)?;
        rest.skip(&['T'])?;
        Some(Self { date, clock: rest.clock(2)?, nanoseconds: rest.fraction()?, offset: rest.zone()? })
    }

    pub fn whole_seconds(self) -> Self {
        Self { nanoseconds: 0, ..self }
    }

    /// Go reads a zone that is a day or more from UTC, but refuses to write it.
    pub fn is_writable(&self) -> bool {
        self.offset.abs() < 24 * 60
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([year, month, day], [hour, minute, second]) = (self.date, self.clock);
        write!(f, "{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}")?;
        f.write_str(format!(".{:09}", self.nanoseconds).trim_end_matches(['0', '.']))?;
        let sign = if self.offset < 0 { '-' } else { '+' };
        match self.offset.abs() {
            0 => f.write_str("Z"),
            minutes => write!(f, "{sign}{:02}:{:02}", minutes / 60, minutes % 60),
        }
    }
}

/// What is left of a text.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn skip(&mut self, any: &[char]) -> Option<()> {
        self.0 = self.0.strip_prefix(any)?;
        Some(())
    }

    fn digits(&mut self) -> &'a str {
        let (digits, rest) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
        self.0 = rest;
        digits
    }

    /// A number up to `max`, of at least `width` digits and at most two.
    fn field(&mut self, width: usize, max: u32) -> Option<u32> {
        let digits = self.digits();
        digits.parse().ok().filter(|number| (width..=2).contains(&digits.len()) && *number <= max)
    }

    fn date(&mut self, width: usize) -> Option<[u32; 3]> {
        let year: u32 = Some(self.digits()).filter(|digits| digits.len() == 4)?.parse().ok()?;
        self.skip(&['-'])?;
        let month = self.field(width, 12)?;
        self.skip(&['-'])?;
        let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
        let days = match month {
            2 => 28 + u32::from(is_leap),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        let day = self.field(width, days)?;
        (month > 0 && day > 0).then_some([year, month, day])
    }

    fn clock(&mut self, width: usize) -> Option<[u32; 3]> {
        let hour = self.field(1, 23)?;
        self.skip(&[':'])?;
        let minute = self.field(width, 59)?;
        self.skip(&[':'])?;
        Some([hour, minute, self.field(width, 59)?])
    }

    fn fraction(&mut self) -> Option<u32> {
        if self.skip(&['.', ',']).is_none() {
            return Some(0);
        }
        let digits = Some(self.digits()).filter(|digits| !digits.is_empty())?;
        format!("{digits:0<9.9}").parse().ok()
    }

    /// The zone, which must end the text.
    fn zone(&mut self) -> Option<i64> {
        if self.0 == "Z" {
            return Some(0);
        }
        let sign = if self.0.starts_with('-') { -1 } else { 1 };
        self.skip(&['+', '-'])?;
        let hours = self.field(2, 24)?;
        self.skip(&[':'])?;
        let minutes = self.field(2, 60)?;
        self.0.is_empty().then_some(sign * i64::from(hours * 60 + minutes))
    }
}
