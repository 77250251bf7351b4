//! The headings that name a task: stories and phases.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::scan::Heading;
use super::{Reader, is_observations};
use crate::Fault;
use crate::plan::{Dialect, MAX_TASKS, Mark, Plan, Task, words};

/// A heading that names a task.
pub(super) struct Section<'h, 't> {
    heading: &'h Heading<'t>,
    /// Where the heading above it starts.
    parent: Option<usize>,
    id: String,
    title: &'t str,
}

impl<'t> Reader<'t> {
    fn boxes_of(&self, heading: &Heading) -> usize {
        self.outline.boxes_in(&heading.whole()).len()
    }

    /// The headings that `name` gives an id and a title: the innermost that hold boxes.
    fn named(&self, name: impl Fn(&'t str) -> Option<(String, &'t str)>) -> Vec<Section<'_, 't>> {
        let mut sections: Vec<Section> = Vec::new();
        let mut above: Vec<&Heading> = Vec::new();
        for heading in &self.outline.headings {
            above.retain(|outer| outer.level < heading.level);
            let parent = above.last().map(|outer| outer.span.start);
            above.push(heading);
            let Some((id, title)) = name(heading.title) else { continue };
            let mut parts = self.outline.subheadings(heading).iter();
            let has_parts = parts.any(|sub| name(sub.title).is_some() && self.boxes_of(sub) > 0);
            if !has_parts && sections.last().is_none_or(|last| last.heading.end <= heading.span.start) {
                let title = title.trim_start_matches(['.', '*', ']', ')']);
                let title = title.trim_start_matches(|c: char| c.is_whitespace() || ":：-–—*".contains(c));
                sections.push(Section {
                    heading,
                    parent,
                    id,
                    title: if title.is_empty() { heading.title } else { title },
                });
            }
        }
        sections
    }

    pub(super) fn stories(&self) -> Vec<Section<'_, 't>> {
        let mut stories = self.named(story_name);
        let inside: usize = stories.iter().map(|story| self.boxes_of(story.heading)).sum();
        // A few such headings in a checklist, or a title such as `# Milestone 2`, do not make stories of it.
        let is_title = matches!(&stories[..], [only] if only.heading.level == 1);
        let outside = self.outline.boxes.len().saturating_sub(self.asides().len() + inside);
        if inside == 0 || is_title || outside > 2 * inside {
            stories.clear();
        }
        stories
    }

    pub(super) fn phases(&self) -> Vec<Section<'_, 't>> {
        let mut phases = self.named(|title| numbered(title, "phase"));
        let is_laid_out = |phase: &Section| {
            let mut parts = self.outline.subheadings(phase.heading).iter();
            parts.any(|part| is_observations(part) || part.title.trim_end_matches(':').eq_ignore_ascii_case("tasks"))
        };
        let has_phase_line = || self.outline.fields.iter().any(|field| field.is(&["currentphase"]));
        let has_boxes = phases.iter().any(|phase| self.boxes_of(phase.heading) > 0);
        if !(has_boxes && (phases.iter().any(is_laid_out) || has_phase_line())) {
            phases.clear();
        }
        phases
    }

    /// What a section with no box says of itself, if that is that nothing is left to do.
    fn settled(&self, section: &Section) -> Option<Mark> {
        let status = self.outline.fields_in(&section.heading.body()).iter().find(|field| field.is(&["status"]));
        let line = &self.text[section.heading.span.clone()];
        let ending = section.title.rsplit_once(['(', '[', '—', '–']).or(section.title.rsplit_once(" - "));
        let said = status.map(|field| field.value).or(ending.map(|(_, end)| end)).and_then(words::state);
        said.or(line.contains('✅').then_some(Mark::Done)).filter(|mark| mark.is_settled())
    }

    pub(super) fn sections(&self, sections: &[Section], plan: &mut Plan) -> Result<Vec<Task>, Vec<Fault>> {
        let boxed = || sections.iter().filter(|section| self.boxes_of(section.heading) > 0);
        let mut parents: HashMap<&str, Vec<_>> = HashMap::new();
        boxed().for_each(|section| parents.entry(&section.id).or_default().push(section.parent));
        // Numbers that start again under each heading identify nothing.
        let restarts: HashSet<_> = parents
            .iter()
            .filter(|(id, above)| {
                above.len() > 1 && id.starts_with("task-") && above.windows(2).all(|two| two[0] != two[1])
            })
            .map(|(id, _)| *id)
            .collect();
        let kind = |id: &str| id.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default().to_lowercase();
        let kinds: HashSet<_> = boxed().map(|section| kind(&section.id)).collect();
        let stray = |range: Range<usize>| {
            let boxes = self.outline.boxes_in(&range).iter().filter(|found| !found.nested);
            boxes.map(|found| Fault::at(found.span.clone(), "a box outside every task's section"))
        };
        let (mut tasks, mut faults, mut end) = (Vec::new(), Vec::new(), 0);
        for section @ Section { heading, id, title, .. } in sections {
            if tasks.len() + faults.len() > MAX_TASKS {
                break;
            }
            plan.left_out.extend(stray(std::mem::replace(&mut end, heading.end)..heading.span.start));
            let boxes = self.outline.boxes_in(&heading.whole());
            let mut task = Task { span: heading.span.clone(), ..self.task(heading.whole(), boxes, title) };
            if boxes.is_empty() {
                // Notes on a task that stands elsewhere, or a roadmap beside the tasks.
                if parents.contains_key(id.as_str()) || !kinds.contains(&kind(id)) {
                    plan.left_out.push(Fault::at(heading.span.clone(), "a section with no box"));
                    continue;
                }
                let Some(mark) = self.settled(section) else {
                    let fault = Fault::at(heading.span.clone(), format!("{id} has no box, so it cannot be ticked"));
                    faults.push(fault.help("give it at least one `- [ ]` line"));
                    continue;
                };
                task.mark = mark;
            }
            if !restarts.contains(id.as_str()) {
                task.id = id.clone();
            }
            if plan.dialect == Dialect::Phases {
                self.read_observations(heading, &mut task);
            }
            tasks.push(task);
        }
        plan.left_out.extend(stray(end..self.text.len()));
        if faults.is_empty() { Ok(tasks) } else { Err(faults) }
    }
}

/// How a heading has to start for its story to get this id.
pub(in crate::plan) fn story_id(id: &str) -> Option<String> {
    let spelt = id.split_once('-').map(|(word, number)| {
        format!("{}{} {number}", word.get(..1).unwrap_or_default().to_uppercase(), word.get(1..).unwrap_or_default())
    });
    spelt
        .into_iter()
        .chain([id.to_owned()])
        .find(|heading| story_name(&format!("{heading}: Title")).is_some_and(|(read, _)| read == id))
}

/// `US-001: Title`, `Task 3: Title` or `Milestone 2: Title`.
fn story_name(title: &str) -> Option<(String, &str)> {
    let (prefix, rest) = title.split_at(title.find(|c: char| !c.is_ascii_alphabetic())?);
    let is_story = match rest.starts_with('-') {
        true => {
            ["us", "story", "task"].iter().any(|word| prefix.eq_ignore_ascii_case(word))
                || ["T", "S", "FEAT"].contains(&prefix)
        }
        // `US1` is how Spec Kit labels a group of tasks.
        false => prefix == "US" && rest.bytes().take_while(u8::is_ascii_digit).count() >= 3,
    };
    let length = rest.find(|c: char| !(c.is_ascii_alphanumeric() || ".-".contains(c))).unwrap_or(rest.len());
    let number = rest[..length].trim_end_matches(['.', '-']);
    if is_story && number.contains(|c: char| c.is_ascii_digit()) {
        let (id, title) = title.split_at(prefix.len() + number.len());
        return Some((id.to_owned(), title));
    }
    ["task", "milestone", "story"].into_iter().find_map(|word| numbered(title, word))
}

/// `Phase 2b: Title` as `phase-2b` and the rest. `A`, `A1`, `1.2` and `1-2` are numbers too.
fn numbered<'t>(title: &'t str, word: &str) -> Option<(String, &'t str)> {
    let (_, after) = title.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word))?;
    let rest = after.trim_start_matches([' ', '#', '\u{a0}']);
    let digit_at = |at: usize| rest.as_bytes().get(at).is_some_and(u8::is_ascii_digit);
    let belongs =
        |&(at, c): &(usize, char)| c.is_ascii_alphanumeric() || c == '.' || c == '-' && at > 0 && digit_at(at + 1);
    let number = rest[..rest.char_indices().take_while(belongs).count()].trim_end_matches('.');
    let is_lettered = rest.len() < after.len() && (number.len() == 1 || !number.is_empty() && digit_at(1));
    (digit_at(0) || is_lettered).then(|| (format!("{word}-{number}"), &rest[number.len()..]))
}
