//! A review as a plan: each finding is a task, and its resolution is the tick.

use std::ops::Range;

use super::scan::{Outline, strip_bullet};
use crate::plan::{MAX_TASKS, Mark, NotesPlace, Severity, Task};
use crate::text::{self, Fences};

const FIXED: &str = " — **FIXED**";
const RESOLUTION: &str = "> **Resolution:**";
pub(crate) const ACCEPTED: &str = "Accepted as-is — ";

/// A line outside fences, with its offset.
type Line<'t> = (usize, &'t str);

/// The findings under each heading of Findings or of a severity. `None` if the text has no such heading.
pub(crate) fn read(text: &str, outline: &Outline) -> Option<Vec<Task>> {
    let mut sections: Vec<_> = outline
        .headings
        .iter()
        .filter(|heading| heading.starts_with(&["findings", "critical", "important", "trivial"]))
        .collect();
    sections.dedup_by(|inner, outer| inner.span.start < outer.end);
    let mut tasks = Vec::new();
    for section in &sections {
        let (body, mut fences) = (section.body(), Fences::default());
        let lines = text::lines(&text[body.clone()]).map(|(at, line)| (body.start + at, line));
        let lines: Vec<_> = lines.filter(|(_, line)| !fences.covers(line)).collect();
        for (index, &(at, line)) in lines.iter().enumerate() {
            let Some((id, words)) = title(line).filter(|_| tasks.len() <= MAX_TASKS) else { continue };
            // A finding that is a heading keeps its own subheadings.
            let level = Some(heading_level(line)).filter(|level| *level > 0).unwrap_or(6);
            let ends =
                |(_, line): &Line| title(line).is_some() || (1..=level).contains(&heading_level(line)) || is_rule(line);
            let rest = &lines[index + 1..];
            let length = rest.iter().position(ends).unwrap_or(rest.len());
            let end = at + text[at..rest.get(length).map_or(body.end, |(next, _)| *next)].trim_end().len();
            tasks.push(task(text, id, words, at..at + line.trim_end().len(), &rest[..length], end));
        }
    }
    (!sections.is_empty()).then_some(tasks)
}

fn heading_level(line: &str) -> usize {
    let rest = line.trim_start_matches('#');
    if rest.starts_with(char::is_whitespace) { line.len() - rest.len() } else { 0 }
}

fn is_rule(line: &str) -> bool {
    line.starts_with("---") && line.trim_end().bytes().all(|byte| byte == b'-')
}

/// `**C1. The till loses pennies**` as its id and its words.
fn title(line: &str) -> Option<(&str, &str)> {
    let line = line.trim();
    let content = match heading_level(line) {
        0 => strip_bullet(line).strip_prefix("**")?,
        level => line[level..].trim_start().trim_start_matches('*'),
    };
    let number = content.strip_prefix(['C', 'I', 'T', 'c', 'i', 't'])?;
    let rest = number.trim_start_matches(|c: char| c.is_ascii_digit());
    let words = rest.trim_start_matches('*').trim_start().strip_prefix(['.', ':', ')', '—', '–', '-'])?;
    if rest.len() == number.len() || words.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let words = &words[..fixed_mark(words).map_or(words.len(), |mark| mark.start)];
    let words = words.trim_start_matches(|c: char| c == '*' || c.is_whitespace());
    Some((&content[..content.len() - rest.len()], words.split("**").next()?.trim_end()))
}

/// Where a title says that it is fixed, with the dash before that.
fn fixed_mark(line: &str) -> Option<Range<usize>> {
    let at = ["**FIXED**", "**Fixed**"].iter().find_map(|mark| line.rfind(mark))?;
    let before = line[..at].trim_end();
    let before = before.strip_suffix(['—', '–', '-']).map_or(before, str::trim_end);
    Some(before.len()..at + "**FIXED**".len())
}

/// Each quotation that starts with "Resolution:", with the gap before it, and what it says.
fn resolutions(text: &str, lines: &[Line]) -> Vec<(Range<usize>, String)> {
    fn quoted(line: &str) -> Option<&str> {
        line.trim_start().strip_prefix('>').map(str::trim)
    }
    let read = |quote: &[Line]| {
        let (label, first) = quoted(quote[0].1)?.split_once(':')?;
        label.trim_matches(['*', '_']).eq_ignore_ascii_case("resolution").then_some(())?;
        let first = first.strip_prefix("**").unwrap_or(first).trim();
        let words: Vec<_> = [first].into_iter().chain(quote[1..].iter().filter_map(|(_, line)| quoted(line))).collect();
        let (at, last) = quote[quote.len() - 1];
        Some((text[..quote[0].0].trim_end().len()..at + last.trim_end().len(), words.join("\n").trim().to_owned()))
    };
    lines.chunk_by(|(_, a), (_, b)| quoted(a).is_some() && quoted(b).is_some()).filter_map(read).collect()
}

/// Whether a resolution settles a finding that has no mark. Only a fix settles a Critical one.
fn settles(words: &str, severity: Severity) -> bool {
    let words = words.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase().replace(['\'', '’'], "");
    let is_placeholder = ["", "tbd", "todo", "pending", "open", "none", "unresolved"].contains(&&*words);
    let declines =
        ["accepted", "wont fix", "wontfix", "deferred", "not fixed"].iter().any(|start| words.starts_with(start));
    !(is_placeholder || severity == Severity::Critical && declines)
}

fn task(text: &str, id: &str, title: &str, line: Range<usize>, body: &[Line], end: usize) -> Task {
    let id = id.to_uppercase();
    let (severity, priority) = match &id[..1] {
        "C" => (Severity::Critical, 0.0),
        "I" => (Severity::Important, 1.0),
        _ => (Severity::Trivial, 2.0),
    };
    let fixed = fixed_mark(&text[line.clone()]).map(|mark| line.start + mark.start..line.start + mark.end);
    let mut resolutions = resolutions(text, body);
    // The last one goes with the mark, whatever it says.
    let last = resolutions.pop_if(|_| fixed.is_some());
    resolutions.retain(|(_, words)| settles(words, severity));
    resolutions.extend(last);
    let resolved: Vec<_> = fixed.into_iter().chain(resolutions.iter().map(|(range, _)| range.clone())).collect();
    let within = resolved.iter().map(|range| (range.start - line.start..range.end - line.start, String::new()));
    Task {
        id,
        title: title.to_owned(),
        text: text::with_unix_endings(&text::splice(&text[line.start..end], within.collect())),
        priority: Some(priority),
        severity: Some(severity),
        mark: if resolved.is_empty() { Mark::Open } else { Mark::Done },
        observations: resolutions.pop().map(|(_, words)| words).unwrap_or_default(),
        tick: vec![(line.end..line.end, FIXED.to_owned())],
        untick: resolved.into_iter().map(|range| (range, String::new())).collect(),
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
