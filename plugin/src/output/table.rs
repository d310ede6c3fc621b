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
        self.each_line("", headers, &self.widths(headers), |lead, last| page.line(&lead.then(last.clone())));
    }

    /// More rows for a table whose columns had these widths so far. A column never gets narrower.
    pub fn write_more(&self, page: &mut Page, headers: bool, widths: &mut Vec<usize>) {
        widths.resize(self.columns.len(), 0);
        for (width, own) in widths.iter_mut().zip(self.widths(true)) {
            *width = own.max(*width);
        }
        self.each_line("", headers, widths, |lead, last| page.line(&lead.then(last.clone())));
    }

    /// A table under a heading. Its last column wraps.
    pub fn write_section(&self, page: &mut Page) {
        self.each_line("  ", true, &self.widths(true), |lead, last| page.hanging(&lead, last));
    }

    fn widths(&self, headers: bool) -> Vec<usize> {
        let width = |cells: &Vec<Text>| cells[usize::from(!headers)..].iter().map(Text::width).max().unwrap_or(0);
        self.columns.iter().map(width).collect()
    }

    fn each_line(&self, indent: &str, headers: bool, widths: &[usize], mut write: impl FnMut(Text, &Text)) {
        let Some((last, padded)) = self.columns.split_last() else { return };
        for (row, last) in last.iter().enumerate().skip(usize::from(!headers)) {
            let lead = padded.iter().zip(widths).fold(Text::from(indent), |lead, (cells, width)| {
                lead.then(cells[row].clone()).then(" ".repeat(width + 3 - cells[row].width()))
            });
            write(lead, last);
        }
    }
}
