//! The progress file, and which of its notes a prompt gets.

use std::collections::HashSet;

use crate::plan::{Mark, Plan, Task};
use crate::text;

pub const FILE: &str = "progress.txt";
const PINNED: &str = "Codebase Patterns";
/// Starts the heading of each entry that ralph writes.
const ENTRY: &str = "Task ";
pub const MAX_NOTE: usize = 4000;

/// A note as Markdown that cannot be taken for a part of the file around it: no heading, box, fence or comment.
pub fn inert(note: &str) -> String {
    let note = text::printable(note);
    let escape = |line: &str| {
        let content = line.trim_start_matches([' ', '\t', '>', '-', '*', '+']);
        let is_rule = !line.is_empty() && line.chars().all(|c| "-=_* ".contains(c));
        let at = if is_rule { line.len() - line.trim_start().len() } else { line.len() - content.len() };
        let opens =
            is_rule || content.starts_with(['#', '<']) || content.starts_with("```") || content.starts_with("~~~");
        let line = if opens { format!("{}\\{}", &line[..at], &line[at..]) } else { line.to_owned() };
        ["[ ]", "[x]", "[X]"].iter().fold(line, |line, mark| line.replace(&format!("- {mark}"), &format!("- \\{mark}")))
    };
    note.trim().lines().map(|line| escape(line.trim_end())).collect::<Vec<_>>().join("\n")
}

/// The progress file with one more entry, in the file's own encoding and line endings.
pub fn append(file: &[u8], label: &str, note: &str) -> Vec<u8> {
    let (old, encoding) = text::decode(file).unwrap_or_else(|_| (text::lossy(file).into_owned(), text::Encoding::Utf8));
    let newline = text::line_ending(&old);
    let entry = format!("## {ENTRY}{label}\n\n{}\n", inert(note)).replace('\n', newline);
    if old.contains(&entry) {
        return file.to_vec();
    }
    let gap = newline.repeat(if old.is_empty() {
        0
    } else if old.ends_with(newline) {
        1
    } else {
        2
    });
    let mark = encoding.encode("").len();
    [file, &encoding.encode(&(gap + &entry))[mark..]].concat()
}

/// The lines of `after` that `before` lacks.
pub fn added(before: &str, after: &str) -> String {
    let known: HashSet<_> = before.lines().map(str::trim).collect();
    let new = after.lines().filter(|line| !known.contains(line.trim()) && !line.starts_with('#'));
    new.collect::<Vec<_>>().join("\n").trim().to_owned()
}

/// The user's copy of the progress file, with what was appended to `base` since.
pub fn merge(base: &[u8], user: &[u8], tip: &[u8]) -> Vec<u8> {
    let (base, tip) = (text::lossy(base), text::lossy(tip));
    let known: HashSet<_> = entries(&base).map(|entry| (entry.heading, entry.body)).collect();
    let landed = entries(&tip).filter(|entry| !known.contains(&(entry.heading, entry.body)));
    landed.fold(user.to_vec(), |file, entry| match entry.heading.strip_prefix(ENTRY) {
        Some(label) => append(&file, label, entry.body),
        None => file,
    })
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Entry<'a> {
    pub heading: &'a str,
    pub body: &'a str,
}

impl Entry<'_> {
    fn is_pinned(&self) -> bool {
        text::same_key(self.heading, PINNED)
    }
}

pub fn entries(file: &str) -> impl DoubleEndedIterator<Item = Entry<'_>> {
    let starts = file.match_indices("## ").map(|(at, _)| at).filter(|&at| at > 0 && file[..at].ends_with(['\n', '\r']));
    let bounds: Vec<_> = [0].into_iter().chain(starts).chain([file.len()]).collect();
    let entries = (1..bounds.len()).map(move |end| {
        let part = &file[bounds[end - 1]..bounds[end]];
        let (heading, body) =
            part.strip_prefix("## ").map_or(("", part), |part| part.split_once(['\n', '\r']).unwrap_or((part, "")));
        Entry { heading: heading.trim(), body: body.trim() }
    });
    entries.filter(|entry| !entry.body.is_empty())
}

/// A progress file with only the pinned patterns of `file`.
pub fn pinned_only(file: &str) -> String {
    entries(file).filter(Entry::is_pinned).map(|entry| format!("## {PINNED}\n\n{}\n", entry.body)).collect()
}

/// The notes for a task's prompt: the pinned ones, those of its dependencies, then the newest, within `budget` bytes.
/// Also says whether any were cut.
pub fn select(plan: &Plan, task: &Task, file: &str, budget: usize) -> (String, bool) {
    let needed: Vec<_> = task.depends_on.iter().rev().map(|&at| &plan.tasks[at]).collect();
    let observations = |task: &'_ Task| (task.label(), task.observations.clone());
    let written =
        |entry: Entry| (entry.heading.strip_prefix(ENTRY).unwrap_or(entry.heading).to_owned(), entry.body.to_owned());
    let labels: HashSet<_> = needed.iter().map(|task| task.label()).collect();
    let entries: Vec<_> = entries(file).rev().collect();
    let is_needed = |entry: &&Entry| entry.heading.strip_prefix(ENTRY).is_some_and(|label| labels.contains(label));

    let pinned = entries
        .iter()
        .filter(|entry| entry.is_pinned())
        .map(|entry| (PINNED.to_owned(), text::head(entry.body, budget / 2).into_owned()));
    let of_needs =
        needed.iter().copied().map(observations).chain(entries.iter().filter(is_needed).copied().map(written));
    let newest_phases =
        plan.tasks.iter().rev().filter(|other| !other.observations.is_empty() && other.id != task.id).map(observations);
    let newest =
        entries.iter().filter(|entry| !entry.is_pinned() && is_of_this_plan(entry, plan)).copied().map(written);

    let (mut chosen, mut seen, mut cut) = (String::new(), HashSet::new(), false);
    for (label, body) in pinned.chain(of_needs).chain(newest_phases).chain(newest).filter(|(_, body)| !body.is_empty())
    {
        if !seen.insert((label.clone(), body.len())) {
            continue;
        }
        let room = budget.saturating_sub(chosen.len() + label.len() + 16);
        if room < body.len().min(400) {
            return (chosen, true);
        }
        cut |= body.len() > room.min(budget / 2) || body.ends_with('…');
        let heading = if label.is_empty() { String::new() } else { format!("## {label}\n") };
        chosen += &format!("{heading}{}\n\n", text::head(&body, room.min(budget / 2)));
    }
    (chosen, cut)
}

/// False for the notes of an earlier feature, which may have used the same file and the same ids.
fn is_of_this_plan(entry: &Entry, plan: &Plan) -> bool {
    if let Some(label) = entry.heading.strip_prefix(ENTRY) {
        let by_id = label.match_indices(": ").filter_map(|(at, _)| plan.task(&label[..at]));
        return by_id.chain(plan.task(&text::file_name(label))).any(|task| task.label() == label);
    }
    // Other loops head their entries with a date and the story's id.
    let is_id = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_uppercase())
            && word.contains('-')
            && word.ends_with(|c: char| c.is_ascii_digit())
    };
    let id = entry.heading.split(|c: char| !(c.is_alphanumeric() || c == '-')).find(is_id);
    id.is_none_or(|id| plan.task(id).is_some_and(|task| task.mark == Mark::Done))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pinned_notes_come_first_then_dependencies_then_the_newest() {
        let plan = "### US-1: One\n- [x] a\n### US-2: Two\n- [x] a\n### US-3: Three\n- [x] a\n### US-4: Four\nDepends on: US-1\n- [ ] a\n";
        let plan = Plan::parse("PRD.md", plan.as_bytes()).unwrap();
        let mut file = b"## Codebase Patterns\r\npinned\r\n## 2026-01-01 - US-4\r\nof another loop's plan\r\n".to_vec();
        for (label, note) in [
            ("US-1: Old", "of an old plan"),
            ("US-1: One", "first"),
            ("US-2: Two", "second"),
            ("US-3: Three", "## third"),
        ] {
            file = append(&file, label, note);
        }
        let (notes, cut) = select(&plan, &plan.tasks[3], &text::lossy(&file), 2000);
        assert_eq!(
            notes,
            "## Codebase Patterns\npinned\n\n## US-1: One\nfirst\n\n## US-3: Three\n\\## third\n\n## US-2: Two\nsecond\n\n"
        );
        assert!(!cut && select(&plan, &plan.tasks[3], &text::lossy(&file), 60).1);
    }

    #[test]
    fn a_users_edit_keeps_the_notes_that_landed_meanwhile() {
        let base = append(b"", "A", "one");
        let merged = merge(&base, b"Mine", &append(&base, "B", "two"));
        assert_eq!(text::lossy(&merged), "Mine\n\n## Task B\n\ntwo\n");
    }
}
