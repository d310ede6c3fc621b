//! Aligned columns, as kubectl prints them. A table without rows prints nothing, not even its headers.

use super::{Page, Text, Tone};

pub struct Table<'a, R> {
    rows: &'a [R],
    /// Each has its header first.
    columns: Vec<Vec<Text>>,
    hides_headers: bool,
}

impl<'a, R> Table<'a, R> {
    pub fn of(rows: &'a [R]) -> Self {
        Self { rows, columns: Vec::new(), hides_headers: false }
    }

    pub fn hide_headers_if(self, hides_headers: bool) -> Self {
        Self { hides_headers, ..self }
    }

    pub fn column<T: Into<Text>>(mut self, header: &str, cell: impl Fn(&'a R) -> T) -> Self {
        let cells = self.rows.iter().map(|row| cell(row).into());
        self.columns.push([Tone::Faint.paint(header)].into_iter().chain(cells).collect());
        self
    }

    pub fn column_if<T: Into<Text>>(self, is_shown: bool, header: &str, cell: impl Fn(&'a R) -> T) -> Self {
        if is_shown { self.column(header, cell) } else { self }
    }

    /// A page that starts with this table.
    pub fn page(&self) -> Page {
        let mut page = Page::new();
        self.write(&mut page);
        page
    }

    pub fn write(&self, page: &mut Page) {
        self.each_line("", &self.widths(self.first_line()), |lead, last| page.line(lead.then(last)));
    }

    /// Continues a table whose columns had these widths so far. A column never gets narrower.
    pub fn write_more(&self, page: &mut Page, widths: &mut Vec<usize>) {
        widths.resize(self.columns.len(), 0);
        for (width, own) in widths.iter_mut().zip(self.widths(0)) {
            *width = own.max(*width);
        }
        self.each_line("", widths, |lead, last| page.line(lead.then(last)));
    }

    /// Writes the table indented, and wraps its last column.
    pub fn write_indented(&self, page: &mut Page) {
        self.each_line("  ", &self.widths(0), |lead, last| page.hanging(lead, last));
    }

    pub fn write_under(&self, heading: &str, page: &mut Page) {
        if !self.rows.is_empty() {
            page.heading(heading);
            self.write_indented(page);
        }
    }

    fn first_line(&self) -> usize {
        usize::from(self.hides_headers || self.rows.is_empty())
    }

    fn widths(&self, first_line: usize) -> Vec<usize> {
        self.columns.iter().map(|cells| cells[first_line..].iter().map(Text::width).max().unwrap_or(0)).collect()
    }

    /// Gives `write` the padded cells of each line, and its last cell apart from them.
    fn each_line(&self, indent: &str, widths: &[usize], mut write: impl FnMut(Text, Text)) {
        let Some((last, padded)) = self.columns.split_last() else { return };
        for (line, last) in last.iter().enumerate().skip(self.first_line()) {
            let mut lead = Text::from(indent);
            for (cells, width) in padded.iter().zip(widths) {
                lead = lead.then(cells[line].clone()).then(" ".repeat(width + 3 - cells[line].width()));
            }
            write(lead, last.clone());
        }
    }
}
