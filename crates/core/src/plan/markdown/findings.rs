//! A review as a plan: each finding is a task, and its resolution is the tick.

use std::ops::Range;

use super::scan::Outline;
use crate::plan::{Mark, NotesPlace, Severity, Task};
use crate::text::{self, Fences};

const FIXED: &str = " — **FIXED**";
const RESOLUTION: &str = "> **Resolution:**";
pub(crate) const ACCEPTED: &str = "Accepted as-is — ";

/// The findings under the Findings heading. `None` if the text has no such heading.
pub(crate) fn read(text: &str, outline: &Outline) -> Option<Vec<Task>> {
    let section = outline.headings.iter().find(|heading| heading.starts_with(&["findings"]))?;
    let (body, mut fences) = (section.body(), Fences::default());
    let lines = text::lines(&text[body.clone()])
        .map(|(at, line)| (body.start + at, line))
        .filter(|(_, line)| !fences.covers(line));
    let lines: Vec<_> = lines.collect();
    let starts_something = |line: &str| title(line).is_some() || regex!(r"^(#{1,6} |---+\s*$)").is_match(line);
    let finding = |(index, &(at, line)): (usize, &(usize, &str))| {
        let (id, title) = title(line)?;
        let rest = &lines[index + 1..];
        let length = rest.iter().position(|(_, line)| starts_something(line)).unwrap_or(rest.len());
        let end = at + text[at..rest.get(length).map_or(body.end, |(next, _)| *next)].trim_end().len();
        let resolution = rest[..length].iter().find(|(_, line)| regex!(r"(?i)^\s*>\s*\**resolution").is_match(line));
        Some(task(text, id, title, at..at + line.trim_end().len(), resolution.map(|(at, _)| *at), end))
    };
    Some(lines.iter().enumerate().filter_map(finding).collect())
}

/// `**C1. The till loses pennies**` as its id and its words.
fn title(line: &str) -> Option<(&str, &str)> {
    let found = regex!(r"^\s*(?:#{1,6} \*{0,2}|(?:[-*] )?\*\*)([CITcit]\d+)[.:]\*{0,2}\s*(.*)").captures(line)?;
    let words = found.get(2)?.as_str();
    Some((found.get(1)?.as_str(), words.split("**").next()?.trim_end_matches([' ', '—'])))
}

fn task(text: &str, id: &str, title: &str, line: Range<usize>, resolution: Option<usize>, end: usize) -> Task {
    let id = id.to_uppercase();
    let (severity, priority) = match &id[..1] {
        "C" => (Severity::Critical, 0.0),
        "I" => (Severity::Important, 1.0),
        _ => (Severity::Trivial, 2.0),
    };
    let fixed = text[line.clone()].rfind("**FIXED**").map(|at| {
        line.start + text[line.start..][..at].trim_end_matches([' ', '—', '-']).len()
            ..line.start + at + "**FIXED**".len()
    });
    let own_end = resolution.map_or(end, |at| text[..at].trim_end().len());
    let words = text[own_end..end]
        .trim_start()
        .lines()
        .map(|line| line.trim_start_matches(RESOLUTION).trim_start_matches('>').trim());
    let observations = words.collect::<Vec<_>>().join("\n");
    // Only a fix resolves a Critical finding, whatever a reviewer has written below it.
    let is_resolved = fixed.is_some()
        || resolution.is_some() && !(severity == Severity::Critical && observations.starts_with("Accepted"));
    Task {
        id,
        title: title.to_owned(),
        text: text::with_unix_endings(&text[line.start..own_end]),
        priority: Some(priority),
        severity: Some(severity),
        mark: if is_resolved { Mark::Done } else { Mark::Open },
        observations,
        tick: vec![(line.end..line.end, FIXED.to_owned())],
        untick: fixed.into_iter().chain(resolution.map(|_| own_end..end)).map(|range| (range, String::new())).collect(),
        notes_place: Some(NotesPlace { range: end..end, lead: "\n\n".to_owned() }),
        span: line,
        ..Task::default()
    }
}

pub(crate) fn resolution(notes: &str, accepted: bool) -> String {
    let words = match (accepted, notes.trim()) {
        (true, "") => format!("{ACCEPTED}no reason was given."),
        (true, reason) => format!("{ACCEPTED}{reason}"),
        (false, "") => "Fixed.".to_owned(),
        (false, how) => how.to_owned(),
    };
    format!("{RESOLUTION} {}", words.replace('\n', "\n> ").replace("> \n", ">\n"))
}
