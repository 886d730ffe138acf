//! The styles. They use the terminal's own palette, so they suit light and dark backgrounds alike.

use ratatui::style::{Color, Style};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dim();
pub const ACCENT: Style = Style::new().fg(Color::Cyan);
pub const CHOSEN: Style = ACCENT.bold();
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const BAD: Style = Style::new().fg(Color::Red);
pub const WARN: Style = Style::new().fg(Color::Yellow);
pub const SPECIAL: Style = Style::new().fg(Color::Magenta);
