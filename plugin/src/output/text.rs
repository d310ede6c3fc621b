//! One line of coloured text. Whatever goes in is made printable, so nothing from a cluster can steer the terminal.

use std::fmt::{self, Display};

use cmmc_shared::api::{KeyState, State, printable};
use owo_colors::Style;
use unicode_width::UnicodeWidthStr;

/// What a colour means. The words always say the same, for those who see no colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Warn,
    Bad,
    Hint,
}

impl Tone {
    pub fn paint(self, text: impl Display) -> Text {
        Text(vec![(self, printable(&text.to_string()))])
    }

    /// Puts this tone's symbol before the word, as in `✓ Ready`.
    pub fn mark(self, word: impl Display) -> Text {
        let symbol = match self {
            Self::Good => '✓',
            Self::Bad => '✗',
            _ => '!',
        };
        self.paint(format_args!("{symbol} {word}"))
    }

    fn style(self) -> Style {
        let style = Style::new();
        match self {
            Self::Plain => style,
            Self::Strong => style.bold(),
            Self::Faint => style.dimmed(),
            Self::Good => style.green(),
            Self::Warn => style.yellow(),
            Self::Bad => style.red().bold(),
            Self::Hint => style.cyan(),
        }
    }
}

/// Displays with its colours, which the stream takes out again unless they are wanted.
#[derive(Clone, Debug, Default)]
pub struct Text(Vec<(Tone, String)>);

impl Text {
    pub fn then(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    pub fn width(&self) -> usize {
        self.0.iter().map(|(_, text)| text.width()).sum()
    }

    /// Breaks at spaces. A longer word stays whole, so that a name can be copied.
    pub(super) fn wrap(&self, width: usize) -> Vec<Self> {
        let mut lines = Vec::new();
        let mut line = Self::default();
        let mut used = 0;
        for (tone, text) in &self.0 {
            for word in text.split_inclusive(' ') {
                if used + word.trim_end().width() > width
                    && let Some((_, last)) = line.0.last_mut()
                    && last.ends_with(' ')
                {
                    last.truncate(last.trim_end().len());
                    lines.push(std::mem::take(&mut line));
                    used = 0;
                }
                used += word.width();
                match line.0.last_mut() {
                    Some((same, last)) if same == tone => last.push_str(word),
                    _ => line.0.push((*tone, word.to_owned())),
                }
            }
        }
        lines.push(line);
        lines
    }
}

impl Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|(tone, text)| write!(f, "{}", tone.style().style(text)))
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Tone::Plain.paint(text)
    }
}

impl From<&String> for Text {
    fn from(text: &String) -> Self {
        Tone::Plain.paint(text)
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Tone::Plain.paint(text)
    }
}

/// A cell that may have nothing in it.
impl<T: Display> From<Option<T>> for Text {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(|| Tone::Faint.paint("-"), |value| Tone::Plain.paint(value))
    }
}

impl From<State> for Text {
    fn from(state: State) -> Self {
        match state {
            State::Merged => Tone::Good,
            State::Shadowed | State::Pending | State::Held | State::Pinned => Tone::Warn,
            State::Stale | State::Rejected => Tone::Bad,
            State::NoKey => Tone::Faint,
        }
        .paint(state)
    }
}

impl From<KeyState> for Text {
    fn from(state: KeyState) -> Self {
        match state {
            KeyState::Merged => Tone::Good,
            KeyState::Degraded => Tone::Warn,
            KeyState::Held => Tone::Bad,
        }
        .paint(state)
    }
}
