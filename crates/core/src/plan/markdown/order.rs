//! What a Markdown plan says about which task needs which.

use std::collections::{HashMap, HashSet};

use super::scan::{Field, Outline, strip_bullet};
use crate::plan::{MAX_NEEDS, Need, Plan, Task, too_many};
use crate::{Fault, text};

fn is_dependency_line(field: &Field) -> bool {
    field.is(&["dependson", "blockedby", "depends"])
}

/// The names on `Depends on:` lines. `Dependencies:` may as well list packages, so its "none" says nothing.
pub(super) fn needs<'f>(fields: impl IntoIterator<Item = &'f Field<'f>>) -> Vec<Need> {
    let mut needs = Vec::new();
    for field in fields.into_iter().filter(|field| is_dependency_line(field) || field.is(&["dependencies"])) {
        let need = |name: &str| Need { name: name.to_owned(), span: field.span.clone(), ..Need::default() };
        // The usual list of ids needs none of the patterns below, which are slow.
        let listed = || field.value.split(',').map(str::trim);
        if listed().all(is_plain_id) {
            needs.extend(listed().map(need));
            continue;
        }
        let value = regex!(r"\([^)]*\)").replace_all(field.value, "");
        if regex!(r"(?i)^\W*(none|nothing|n/a)\b").is_match(&value) {
            needs.extend(is_dependency_line(field).then(|| need("none")));
            continue;
        }
        let ids: Vec<_> = id_pattern().find_iter(&value).collect();
        let rest = id_pattern().replace_all(&value, "");
        let only_ids =
            rest.split(|c: char| !c.is_alphabetic()).all(|word| matches!(word, "" | "and" | "to" | "through"));
        if only_ids || ids.iter().any(|id| id.as_str().contains(char::is_alphabetic)) {
            let mut last: Option<(usize, &str)> = None;
            for id in ids {
                let gap = last.map(|(end, _)| value[end..id.start()].trim());
                let ends_range = matches!(gap, Some("-" | "–" | ".." | "to" | "through"));
                // In `Phases 1 and 2` the word holds for both numbers.
                let own = id.as_str().trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
                let word = if own.is_empty() { last.map_or("", |(_, word)| word) } else { own };
                needs.push(Need { ends_range, ..need(&format!("{word}{}", &id.as_str()[own.len()..])) });
                last = Some((id.end(), word));
            }
        } else {
            let titles = value
                .split([',', ';'])
                .map(|name| name.trim_matches(|c: char| c.is_whitespace() || "`\"*[].-–—".contains(c)));
            needs.extend(titles.filter(|name| !name.is_empty()).map(need));
        }
    }
    needs
}

/// `US-12` or `T012`.
fn is_plain_id(name: &str) -> bool {
    let word = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let letters = word.strip_suffix('-').unwrap_or(word);
    word.len() < name.len() && !letters.is_empty() && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
}

fn id_pattern() -> &'static regex_lite::Regex {
    regex!(
        r"\b((?i:tasks?|phases?|milestones?|story|stories|steps?)[ -]?|[A-Z]+-([A-Z]+-)?|[A-Z]+)?\d+(\.\d+)*[a-z]?\b"
    )
}

/// Checklist items that all start with an id of their own, such as `T001` or `**2.1**`, keep it.
pub(super) fn take_ids_from_titles(tasks: &mut [Task]) {
    fn split(title: &str) -> Option<(&str, &str)> {
        let (word, rest) = title.split_once(' ')?;
        let id = word.trim_matches(['*', '[', ']', ':', '.', '`']);
        // Spec Kit slips in later tasks as `T002a`.
        let stem = id.strip_suffix(|c: char| c.is_ascii_lowercase()).filter(|stem| stem.len() > 2).unwrap_or(id);
        let plain =
            stem.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || b".-".contains(&byte));
        let is_quantity = word.bytes().all(|byte| byte.is_ascii_digit());
        (plain && !is_quantity && stem.ends_with(|c: char| c.is_ascii_digit())).then_some((id, rest))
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
pub(super) fn read(text: &str, outline: &Outline, plan: &mut Plan) -> Result<(), Fault> {
    plan.states_order = outline.fields.iter().any(is_dependency_line);
    let Some(heading) = outline.headings.iter().find(|heading| heading.starts_with(&["execution order"])) else {
        return Ok(());
    };
    let normal = |id: &str| id.to_lowercase().replace([' ', '-'], "");
    let positions: HashMap<_, _> = plan.tasks.iter().enumerate().map(|(at, task)| (normal(&task.id), at)).collect();
    let named = |part: &str| -> Vec<usize> {
        id_pattern().find_iter(part).filter_map(|id| positions.get(&normal(id.as_str())).copied()).collect()
    };
    let (mut earlier, mut count) = (Vec::new(), 0);
    for (_, line) in text::lines(&text[heading.body()]) {
        let content = strip_bullet(line.trim());
        let is_numbered = line.trim_start().starts_with(|c: char| c.is_ascii_digit());
        let mut steps: Vec<_> =
            match regex!(r"(?i)\b(after|depends on|needs|requires)\b").splitn(content, 2).collect::<Vec<_>>()[..] {
                [later, first] if !named(later).is_empty() => vec![named(first), named(later)],
                _ => regex!(r"→|-+>|=>|\bthen\b").split(content).map(named).collect(),
            };
        steps.retain(|step| !step.is_empty());
        let Some(last) = steps.last().cloned() else { continue };
        let before: HashSet<_> = earlier.iter().copied().collect();
        if steps.len() == 1
            || is_numbered && !steps[0].iter().any(|at| before.contains(at)) && !content.contains("after")
        {
            steps.insert(0, earlier);
        }
        for pair in steps.windows(2) {
            count += pair[0].len() * pair[1].len();
            if count > MAX_NEEDS {
                return Err(too_many(MAX_NEEDS, "dependencies"));
            }
            let later: HashSet<_> = pair[1].iter().collect();
            for &at in &pair[1] {
                plan.tasks[at].depends_on.extend(pair[0].iter().filter(|need| !later.contains(need)));
            }
        }
        plan.states_order = true;
        earlier = last;
    }
    Ok(())
}
