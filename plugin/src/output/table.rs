//! Aligned columns, as kubectl prints them.

use super::{Page, Text, Tone};

pub struct Table<'a, R> {
    rows: &'a [R],
    /// Each has its header first.
    columns: Vec<Vec<Text>>,
}

impl<'a, R> Table<'a, R> {
    pub fn of(rows: &'a [R]) -> Self {
        Self { rows, columns: Vec::new() }
    }

    pub fn column<T: Into<Text>>(self, header: &str, cell: impl Fn(&'a R) -> T) -> Self {
        self.column_if(true, header, cell)
    }

    pub fn column_if<T: Into<Text>>(mut self, shown: bool, header: &str, cell: impl Fn(&'a R) -> T) -> Self {
        if shown {
            let cells = self.rows.iter().map(|row| cell(row).into());
            self.columns.push([Tone::Faint.paint(header)].into_iter().chain(cells).collect());
        }
        self
    }

    /// A command's main table.
    pub fn write(&self, page: &mut Page, headers: bool) {
        self.each_line("", headers, |lead, last| page.line(&lead.then(last.clone())));
    }

    /// A table under a heading. Its last column wraps.
    pub fn write_section(&self, page: &mut Page) {
        self.each_line("  ", true, |lead, last| page.hanging(&lead, last));
    }

    fn each_line(&self, indent: &str, headers: bool, mut write: impl FnMut(Text, &Text)) {
        let Some((last, padded)) = self.columns.split_last() else { return };
        let first = usize::from(!headers);
        let widths: Vec<_> = padded.iter().map(|cells| cells[first..].iter().map(Text::width).max()).collect();
        for (row, last) in last.iter().enumerate().skip(first) {
            let lead = padded.iter().zip(&widths).fold(Text::from(indent), |lead, (cells, width)| {
                lead.then(cells[row].clone()).then(" ".repeat(width.unwrap_or(0) + 3 - cells[row].width()))
            });
            write(lead, last);
        }
    }
}
