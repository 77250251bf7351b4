//! All that ralph prints goes through here, so that no text from a plan or an agent can drive the terminal, and a closed
//! pipe is no error.

use std::fmt::Display;
use std::io::{BufRead, IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use ralph_core::text;

macro_rules! say {
    ($($words:tt)*) => { $crate::output::print(&(format!($($words)*) + "\n")) };
}

macro_rules! complain {
    ($($words:tt)*) => { $crate::output::print_error(&(format!($($words)*) + "\n")) };
}

/// Styles travel as Unicode noncharacters, which are for a program's own use, and become escapes only after the text is clean.
const MARKS: [(char, Style); 7] = [
    ('\u{fdd0}', Style::new()),
    ('\u{fdd1}', Style::new().bold()),
    ('\u{fdd2}', Style::new().dimmed()),
    ('\u{fdd3}', AnsiColor::Green.on_default()),
    ('\u{fdd4}', AnsiColor::Red.on_default()),
    ('\u{fdd5}', AnsiColor::Yellow.on_default()),
    ('\u{fdd6}', AnsiColor::Cyan.on_default()),
];

macro_rules! styles {
    ($($name:ident = $at:literal),*) => {$(
        pub fn $name(text: impl Display) -> String {
            format!("{}{text}{}", MARKS[$at].0, MARKS[0].0)
        }
    )*};
}
styles!(bold = 1, dim = 2, green = 3, red = 4, yellow = 5, cyan = 6);

/// The parts of a text, each with its style.
pub fn spans(text: &str) -> impl Iterator<Item = (Style, &str)> {
    let style_of = |c: char| MARKS.iter().find(|(mark, _)| *mark == c).map(|(_, style)| *style);
    let styles = [Style::new()].into_iter().chain(text.chars().filter_map(style_of));
    styles.zip(text.split(move |c| style_of(c).is_some()))
}

pub fn render(text: &str, in_colour: bool) -> String {
    spans(&text::printable(text))
        .map(|(style, part)| if in_colour { format!("{style}{part}{style:#}") } else { part.to_owned() })
        .collect()
}

pub fn has_colour() -> bool {
    anstream::stdout().current_choice() != anstream::ColorChoice::Never
}

pub fn print(text: &str) {
    anstream::stdout().write_all(render(text, has_colour()).as_bytes()).ok();
}

pub fn print_error(text: &str) {
    anstream::stderr().write_all(render(text, true).as_bytes()).ok();
}

/// For what is data rather than text to read.
pub fn print_raw(bytes: impl AsRef<[u8]>) {
    std::io::stdout().write_all(bytes.as_ref()).ok();
}

pub fn print_json(value: &impl serde::Serialize) {
    print_raw(serde_json::to_string(value).expect("it is JSON") + "\n");
}

pub fn warning(text: impl Display) -> String {
    format!("{} {text}", yellow("warning:"))
}

pub fn next(command: impl Display) {
    say!("{} {}", bold("Next:"), cyan(command));
}

/// Lines of a quotation, set off from ralph's own.
pub fn quote(text: &str) -> String {
    text.lines().map(|line| format!("    {} {}", dim("│"), text::head(line, 400))).collect::<Vec<_>>().join("\n")
}

/// At most `columns` of a line, with an ellipsis if it is cut.
pub fn fit(line: &str, columns: usize) -> String {
    let width = |text: &str| ratatui::text::Span::raw(text).width();
    if width(line) <= columns {
        return line.to_owned();
    }
    let ends = line.char_indices().map(|(at, _)| at).take_while(|&at| width(&line[..at]) < columns);
    format!("{}…", &line[..ends.last().unwrap_or(0)])
}

pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stdout().is_terminal()
}

/// The line that the user types, unless it is empty.
pub fn ask(question: &str) -> Option<String> {
    print(&format!("{} ", bold(question)));
    std::io::stdout().flush().ok();
    let answer = std::io::stdin().lock().lines().next()?.ok()?;
    Some(answer.trim().to_owned()).filter(|answer| !answer.is_empty())
}

pub fn local_time(at: jiff::Timestamp, format: &str) -> String {
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime(format).to_string()
}
