//! What a Markdown plan says about which task needs which.

use std::collections::{HashMap, HashSet};

use super::scan::{Field, Outline, strip_bullet};
use crate::plan::{Need, Plan, Task};
use crate::text::{self, same_key};

fn is_dependency_line(field: &Field) -> bool {
    ["depends on", "blocked by"].iter().any(|label| same_key(label, field.label))
}

/// The names on `Depends on:` lines.
pub(super) fn needs<'f>(fields: impl IntoIterator<Item = &'f Field<'f>>) -> Vec<Need> {
    let mut needs = Vec::new();
    for field in fields.into_iter().filter(|field| is_dependency_line(field)) {
        let value = regex!(r"\([^)]*\)").replace_all(field.value, "");
        let ids: Vec<_> = id_pattern().find_iter(&value).map(|id| id.as_str()).collect();
        let titles = value
            .split([',', ';'])
            .map(|name| name.trim_matches(|c: char| c.is_whitespace() || "`\"*[].-–—".contains(c)));
        let says_none = regex!(r"(?i)^\W*(none|nothing|n/a)\b").is_match(&value);
        let only_ids = id_pattern()
            .replace_all(&value, "")
            .split(|c: char| !c.is_alphabetic())
            .all(|word| matches!(word, "" | "and"));
        let names = match () {
            _ if says_none => vec!["none"],
            _ if only_ids || ids.iter().any(|id| id.contains(char::is_alphabetic)) => ids,
            _ => titles.filter(|name| !name.is_empty()).collect(),
        };
        needs.extend(names.into_iter().map(|name| Need { name: name.to_owned(), span: field.span.clone() }));
    }
    needs
}

fn id_pattern() -> &'static regex_lite::Regex {
    regex!(r"\b((?i:task|phase|milestone|story)[ -]?|[A-Z]+-([A-Z]+-)?|[A-Z]+)?\d+(\.\d+)*[a-z]?\b")
}

/// Checklist items that all start with an id of their own, such as `T001` or `**2.1**`, keep it.
pub(super) fn take_ids_from_titles(tasks: &mut [Task]) {
    fn split(title: &str) -> Option<(&str, &str)> {
        let (word, rest) = title.split_once(' ')?;
        let id = word.trim_matches(['*', '[', ']', ':', '.', '`']);
        let plain = id.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || b".-".contains(&byte));
        let is_quantity = word.bytes().all(|byte| byte.is_ascii_digit());
        (plain && !is_quantity && id.ends_with(|c: char| c.is_ascii_digit())).then_some((id, rest))
    }
    let mut seen = HashSet::new();
    if !tasks.iter().all(|task| split(&task.title).is_none_or(|(id, _)| seen.insert(id))) {
        return;
    }
    // One `S3 bucket` among plain items is a word, not an id.
    if seen.len() * 2 <= tasks.len() {
        return;
    }
    for task in tasks {
        if let Some((id, rest)) = split(&task.title) {
            (task.id, task.title) = (id.to_owned(), rest.trim_start_matches([' ', '-', '–', '—']).replace("**", ""));
        }
    }
}

/// Reads an Execution Order section. Its lines are steps, one after another, and the tasks of one line run side by
/// side; but a line with arrows (`A → B, C`) or "after" (`B after A`) says all there is to say about its tasks.
pub(super) fn read(text: &str, outline: &Outline, plan: &mut Plan) {
    plan.states_order = outline.fields.iter().any(is_dependency_line);
    let Some(heading) = outline.headings.iter().find(|heading| heading.starts_with(&["execution order"])) else {
        return;
    };
    let normal = |id: &str| id.to_lowercase().replace([' ', '-'], "");
    let positions: HashMap<_, _> = plan.tasks.iter().enumerate().map(|(at, task)| (normal(&task.id), at)).collect();
    let named = |part: &str| -> Vec<usize> {
        id_pattern().find_iter(part).filter_map(|id| positions.get(&normal(id.as_str())).copied()).collect()
    };
    let mut earlier: Vec<usize> = Vec::new();
    for (at, line) in text::lines(&text[heading.body()]) {
        let span = heading.span.end + at..heading.span.end + at + line.len();
        let content = strip_bullet(line.trim());
        let is_numbered = line.trim_start().starts_with(|c: char| c.is_ascii_digit());
        let mut steps: Vec<_> =
            match regex!(r"(?i)\b(after|depends on|needs|requires)\b").splitn(content, 2).collect::<Vec<_>>()[..] {
                [later, first] if !named(later).is_empty() => vec![named(first), named(later)],
                _ => regex!(r"→|-+>|=>|\bthen\b").split(content).map(named).collect(),
            };
        steps.retain(|step| !step.is_empty());
        let Some(last) = steps.last().cloned() else { continue };
        if steps.len() == 1
            || is_numbered && !steps[0].iter().any(|at| earlier.contains(at)) && !content.contains("after")
        {
            steps.insert(0, earlier);
        }
        for pair in steps.windows(2) {
            let names: Vec<_> =
                pair[0].iter().filter(|at| !pair[1].contains(at)).map(|&at| plan.tasks[at].id.clone()).collect();
            for &at in &pair[1] {
                plan.tasks[at].needs.extend(names.iter().map(|name| Need { name: name.clone(), span: span.clone() }));
            }
        }
        plan.states_order = true;
        earlier = last;
    }
}
