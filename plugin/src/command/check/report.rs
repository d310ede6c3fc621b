//! What the checks found, and how it is shown.

use serde::Serialize;

use crate::output::{self, Page, Text, Tone};

const SHOWN: usize = 10;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Level {
    Passed,
    /// The check lacks something that it needs.
    Unknown,
    Warning,
    Failed,
}

/// One thing that a check found.
#[derive(Serialize)]
pub struct Observation {
    result: Level,
    message: String,
    remedy: Option<String>,
}

/// One check. Its result is that of its worst finding.
#[derive(Serialize)]
pub struct CheckResult {
    name: &'static str,
    result: Level,
    findings: Vec<Observation>,
}

#[derive(Serialize)]
pub struct CheckReport {
    pub result: Level,
    items: Vec<CheckResult>,
    pub warnings: Vec<String>,
}

impl Level {
    pub fn because(self, message: impl Into<String>) -> Observation {
        Observation { result: self, message: message.into(), remedy: None }
    }

    fn mark(self) -> Text {
        let tone = match self {
            Self::Passed => Tone::Good,
            Self::Unknown | Self::Warning => Tone::Warn,
            Self::Failed => Tone::Bad,
        };
        tone.mark(format_args!("{self:?}"))
    }
}

impl Observation {
    pub fn remedy(self, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), ..self }
    }
}

/// What was found, or `fallback` if nothing was.
pub fn found_or(found: Vec<Observation>, fallback: Observation) -> Vec<Observation> {
    if found.is_empty() { vec![fallback] } else { found }
}

impl CheckResult {
    pub fn new(name: &'static str, mut findings: Vec<Observation>) -> Self {
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.result));
        Self { name, result: findings.first().map_or(Level::Unknown, |worst| worst.result), findings }
    }

    fn write(&self, page: &mut Page) {
        let mark = self.result.mark();
        let gap = " ".repeat(11 - mark.width());
        let mut lead = mark.then(gap).then(Tone::Strong.paint(format_args!("{:12}", self.name)));
        let indent = Text::from(" ".repeat(lead.width()));
        let shown = &self.findings[..self.findings.len().min(SHOWN)];
        for alike in shown.chunk_by(|a, b| a.remedy == b.remedy) {
            for finding in alike {
                page.hanging(std::mem::replace(&mut lead, indent.clone()), &finding.message);
            }
            if let Some(remedy) = &alike[0].remedy {
                page.hint(indent.clone(), remedy);
            }
        }
        if self.findings.len() > SHOWN {
            page.hanging(indent, format!("and {} more, which -o yaml lists", self.findings.len() - SHOWN));
        }
    }
}

impl CheckReport {
    pub fn new(items: Vec<CheckResult>, warnings: Vec<String>) -> Self {
        Self { result: items.iter().map(|item| item.result).fold(Level::Passed, Level::max), items, warnings }
    }

    pub fn knows_nothing(&self) -> bool {
        self.items.iter().all(|item| item.result == Level::Unknown)
    }

    pub fn page(&self) -> Page {
        let words = [
            (Level::Failed, "failed"),
            (Level::Warning, "with a warning"),
            (Level::Unknown, "unknown"),
            (Level::Passed, "passed"),
        ];
        let tally = words.into_iter().filter_map(|(level, word)| {
            let count = self.items.iter().filter(|item| item.result == level).count();
            (count > 0).then(|| format!("{count} {word}"))
        });
        let tally =
            format!(": of {}, {}", output::count(self.items.len(), "check"), tally.collect::<Vec<_>>().join(", "));
        let mut page = Page::new();
        page.hanging("", self.result.mark().then(tally));
        page.gap();
        for item in &self.items {
            item.write(&mut page);
        }
        page
    }
}
