//! Plans in Markdown. The unit of work is a story's section, else a phase's section, else each top-level box.

mod commands;
pub(crate) mod findings;
mod order;
pub(crate) mod scan;

use std::collections::HashSet;
use std::ops::Range;

use scan::{BARE, Heading, Outline, TaskBox};

use super::{Dialect, MAX_TASKS, Mark, NotesPlace, Plan, Task, structured};
use crate::Fault;
use crate::text::{self, same_key};

/// Sections whose boxes are not work to do.
const ASIDES: &[&str] = &[
    "appendix",
    "legend",
    "status legend",
    "definition of done",
    "success criteria",
    "success metrics",
    "open questions",
    "out of scope",
    "non goals",
    "post completion",
    "deferred",
];
const OVERVIEWS: &[&str] = &["project overview", "overview", "introduction", "goal", "goals", "summary", "description"];

struct Reader<'t> {
    text: &'t str,
    outline: Outline<'t>,
    /// In Kiro's specs `[-]` means "in progress".
    dash_is_open: bool,
}

/// A heading that names a task.
struct Section<'h, 't> {
    heading: &'h Heading<'t>,
    id: String,
    title: &'t str,
}

pub(super) fn read(path: &str, text: &str) -> Result<Plan, Vec<Fault>> {
    let dash_is_open = path.split(['/', '\\']).any(|folder| folder == ".kiro");
    let mut reader = Reader { text, outline: Outline::of(text), dash_is_open };
    let mut plan = Plan { gates: commands::quality_checks(text, &reader.outline), ..Plan::default() };
    let lists_tasks = reader
        .outline
        .headings
        .iter()
        .any(|heading| heading.starts_with(&["tasks", "todo", "phase"]) && heading.level <= 2);
    if let Some(tasks) = findings::read(text, &reader.outline).filter(|findings| !findings.is_empty() && !lists_tasks) {
        return Ok(Plan { dialect: Dialect::Findings, tasks, states_order: true, ..Plan::default() });
    }
    reader.drop_boxes_that_are_not_work(&mut plan.left_out);

    let (stories, phases) = (reader.stories(), reader.phases());
    let sections;
    (plan.dialect, sections) = match (stories.is_empty(), phases.is_empty()) {
        (false, _) => (Dialect::Stories, stories),
        (true, false) => (Dialect::Phases, phases),
        (true, true) => (Dialect::Checklist, Vec::new()),
    };
    plan.tasks = match plan.dialect {
        Dialect::Checklist => {
            reader.outline.take_bare_criteria(text);
            reader.drop_boxes_that_are_not_work(&mut Vec::new());
            reader.checklist(&mut plan.left_out)
        }
        _ => reader.sections(&sections, &mut plan)?,
    };
    if plan.tasks.is_empty() {
        return Err(Fault::new(super::NO_TASKS)
            .help("add a line such as `- [ ] Add a login form` for each, outside code fences, or have `ralph convert` find them")
            .into());
    }
    reader.read_preamble(&mut plan);
    if plan.dialect == Dialect::Phases {
        reader.read_summary(&mut plan);
    }
    order::read(text, &reader.outline, &mut plan);
    Ok(plan)
}

impl<'t> Reader<'t> {
    fn drop_boxes_that_are_not_work(&mut self, left_out: &mut Vec<Fault>) {
        let outline = &self.outline;
        let not_work =
            outline.headings.iter().filter(|heading| commands::is_gate_section(heading) || is_observations(heading));
        let quoted: HashSet<_> = not_work
            .flat_map(|heading| {
                let holds_commands = !is_observations(heading);
                outline
                    .boxes_in(&heading.body())
                    .iter()
                    .filter(move |found| !holds_commands || commands::command(found.title).is_some())
            })
            .map(|found| found.at)
            .collect();
        let all_indented = outline.boxes.iter().all(|found| found.indented);
        self.outline.boxes.retain(|found| {
            let is_example = found.indented && !found.nested && !all_indented;
            if is_example {
                left_out.push(Fault::at(found.span.clone(), "a box that is indented as code"));
            }
            !is_example && !quoted.contains(&found.at)
        });
    }

    /// The outermost headings that `name` gives an id and a title.
    fn named(&self, name: impl Fn(&'t str) -> Option<(String, &'t str)>) -> Vec<Section<'_, 't>> {
        let mut sections: Vec<Section> = Vec::new();
        for heading in &self.outline.headings {
            if let Some((id, title)) = name(heading.title) {
                let has_parts = self
                    .outline
                    .subheadings(heading)
                    .iter()
                    .any(|sub| name(sub.title).is_some() && !self.outline.boxes_in(&sub.body()).is_empty());
                if !has_parts && sections.last().is_none_or(|last| last.heading.end <= heading.span.start) {
                    let title = title.trim_start_matches(|c: char| c.is_whitespace() || ":.-–—*])".contains(c));
                    sections.push(Section { heading, id, title: if title.is_empty() { heading.title } else { title } });
                }
            }
        }
        sections
    }

    fn stories(&self) -> Vec<Section<'_, 't>> {
        let mut stories = self.named(story_name);
        let boxes_in = |section: &Section| self.outline.boxes_in(&section.heading.body()).len();
        let inside: usize = stories.iter().map(boxes_in).sum();
        // A few such headings in a checklist, or a title such as `# Milestone 2`, do not make stories of it.
        let is_title = matches!(&stories[..], [only] if only.heading.level == 1);
        let asides = self.asides();
        let outside =
            self.outline.boxes.iter().filter(|found| !asides.contains(&found.at)).count().saturating_sub(inside);
        if inside == 0 || is_title || outside > 2 * inside {
            stories.clear();
        }
        stories
    }

    fn phases(&self) -> Vec<Section<'_, 't>> {
        let mut phases = self.named(|title| numbered(title, "phase"));
        let is_laid_out = |phase: &Section| {
            let mut parts = self.outline.subheadings(phase.heading).iter();
            parts.any(|part| is_observations(part) || part.title.trim_end_matches(':').eq_ignore_ascii_case("tasks"))
        };
        let has_phase_line = || self.outline.fields.iter().any(|field| same_key(field.label, "current phase"));
        let has_boxes = phases.iter().any(|phase| !self.outline.boxes_in(&phase.heading.body()).is_empty());
        if !(has_boxes && (phases.iter().any(is_laid_out) || has_phase_line())) {
            phases.clear();
        }
        phases
    }

    /// The boxes under headings such as Appendix.
    fn asides(&self) -> HashSet<usize> {
        let asides = self.outline.headings.iter().filter(|heading| heading.starts_with(ASIDES));
        asides.flat_map(|heading| self.outline.boxes_in(&heading.body())).map(|found| found.at).collect()
    }

    fn checklist(&self, left_out: &mut Vec<Fault>) -> Vec<Task> {
        let asides = self.asides();
        let mut tasks = Vec::new();
        for found in self.outline.boxes.iter().filter(|found| !found.nested).take(MAX_TASKS + 1) {
            let words = found.title.trim_matches(|c: char| !c.is_alphanumeric());
            let is_placeholder = ["", "none", "none yet", "n/a"].iter().any(|none| words.eq_ignore_ascii_case(none));
            if asides.contains(&found.at) || is_placeholder {
                let why = if is_placeholder { "an empty box" } else { "a box in a section that lists no work" };
                left_out.push(Fault::at(found.span.clone(), why));
                continue;
            }
            let boxes = self.outline.boxes_in(&found.span);
            let mut task = self.task(found.span.clone(), boxes, found.title);
            task.criteria.remove(0);
            task.span = found.at - 1..text::line_end(self.text, found.at);
            task.mark = match self.mark(found) {
                // Children that are still open reopen their parent.
                Mark::Done if task.mark == Mark::Open => Mark::Open,
                own => own,
            };
            tasks.push(task);
        }
        order::take_ids_from_titles(&mut tasks);
        tasks
    }

    fn sections(&self, sections: &[Section], plan: &mut Plan) -> Result<Vec<Task>, Vec<Fault>> {
        let (mut tasks, mut faults, mut end) = (Vec::new(), Vec::new(), 0);
        let mut leave_out = |range: Range<usize>| {
            let stray = self.outline.boxes_in(&range).iter().filter(|found| !found.nested);
            plan.left_out
                .extend(stray.map(|found| Fault::at(found.span.clone(), "a box outside every task's section")));
        };
        for Section { heading, id, title } in sections.iter().take(MAX_TASKS + 1) {
            leave_out(std::mem::replace(&mut end, heading.end)..heading.span.start);
            let range = heading.span.start..heading.end;
            let boxes = self.outline.boxes_in(&range);
            if boxes.is_empty() {
                faults.push(
                    Fault::at(heading.span.clone(), format!("{id} has no box, so it cannot be ticked"))
                        .help("give it at least one `- [ ]` line"),
                );
                continue;
            }
            let mut task =
                Task { id: id.clone(), span: heading.span.clone(), ..self.task(range.clone(), boxes, title) };
            if plan.dialect == Dialect::Phases {
                self.read_observations(heading, &mut task);
            }
            tasks.push(task);
        }
        leave_out(end..self.text.len());
        if faults.is_empty() { Ok(tasks) } else { Err(faults) }
    }

    fn mark(&self, found: &TaskBox) -> Mark {
        match found.mark {
            'x' | 'X' | '✓' | '✔' => Mark::Done,
            '!' => Mark::Held,
            '-' if !self.dash_is_open => Mark::Skipped,
            _ if found.optional => Mark::Skipped,
            _ => Mark::Open,
        }
    }

    fn task(&self, range: Range<usize>, boxes: &[TaskBox], title: &str) -> Task {
        let marked = |mark| boxes.iter().filter(move |found| self.mark(found) == mark);
        let set = |mark, to: &str| {
            let splice = |found: &TaskBox| match found.mark {
                BARE => (found.at..found.at, format!("[{to}] ")),
                ']' => (found.at..found.at, to.to_owned()),
                mark => (found.at..found.at + mark.len_utf8(), to.to_owned()),
            };
            marked(mark).map(splice).collect()
        };
        let fields = self.outline.fields_in(&range);
        let value = |label| fields.iter().find(|field| same_key(field.label, label)).map(|field| field.value);
        Task {
            title: title.to_owned(),
            text: text::with_unix_endings(self.text[range.clone()].trim_end()),
            description: value("description").or(value("goal")).unwrap_or_default().to_owned(),
            criteria: boxes.iter().map(|found| found.title.to_owned()).collect(),
            priority: value("priority").and_then(|value| structured::priority(value.split_whitespace().next()?)),
            gates: commands::of_task(fields),
            mark: [Mark::Held, Mark::Open, Mark::Done]
                .into_iter()
                .find(|&mark| marked(mark).next().is_some())
                .unwrap_or(Mark::Skipped),
            needs: order::needs(fields),
            tick: set(Mark::Open, "x"),
            untick: set(Mark::Done, " "),
            ..Task::default()
        }
    }

    /// A rule between sections stays below what is added.
    fn content_end(&self, range: Range<usize>) -> usize {
        let body = self.text[range.clone()].trim_end();
        let last_line = &body[text::line_start(body, body.len())..];
        let is_rule = last_line.len() >= 3 && last_line.chars().all(|c| "-*_".contains(c));
        range.start + if is_rule { body[..body.len() - last_line.len()].trim_end().len() } else { body.len() }
    }

    /// Where to add to a section, and what it says, less any placeholder.
    fn place_in(&self, heading: &Heading) -> (NotesPlace, String) {
        let end = self.content_end(heading.body());
        let notes = self.text[heading.span.end..end].trim_start();
        let placeholder = regex!(
            r"(?i)\A([_*]*[(\[][^\n]*[)\]][_*.]*|<!--(?s:.)*?-->|[_*]*(to be (filled|recorded|added|completed)[^\n]*|none( yet)?|tbd|n/a)[_*.]*)\z"
        );
        match placeholder.is_match(notes) && notes.matches("-->").count() <= 1 {
            true => (NotesPlace { range: end - notes.len()..end, lead: String::new() }, String::new()),
            false => (NotesPlace { range: end..end, lead: "\n\n".to_owned() }, text::with_unix_endings(notes)),
        }
    }

    fn read_summary(&self, plan: &mut Plan) {
        let Some(heading) =
            self.outline.headings.iter().rfind(|heading| heading.starts_with(&["files changed summary"]))
        else {
            return;
        };
        let (mut place, content) = self.place_in(heading);
        let is_ralphs = |line: &&str| line.starts_with("- `") && line.contains(" in Phase ");
        if content.lines().next_back().as_ref().is_some_and(is_ralphs) {
            place.lead = "\n".to_owned();
        }
        (plan.summary_place, plan.summary) =
            (Some(place), content.lines().filter(is_ralphs).map(str::to_owned).collect());
    }

    fn read_observations(&self, phase: &Heading, task: &mut Task) {
        let Some(heading) = self.outline.subheadings(phase).iter().find(|part| is_observations(part)) else {
            let end = self.content_end(phase.body());
            let lead = format!("\n\n{} Observations\n\n", "#".repeat((phase.level + 1).min(6)));
            task.notes_place = Some(NotesPlace { range: end..end, lead });
            return;
        };
        let (place, observations) = self.place_in(heading);
        (task.notes_place, task.observations) = (Some(place), observations);
        // What an agent once noted is neither a gate nor a dependency.
        let outside: Vec<_> = [phase.span.start..heading.span.start, heading.end..phase.end]
            .iter()
            .flat_map(|range| self.outline.fields_in(range))
            .collect();
        (task.gates, task.needs) = (commands::of_task(outside.iter().copied()), order::needs(outside));
    }

    fn read_preamble(&self, plan: &mut Plan) {
        let headings = &self.outline.headings;
        let first_task = plan.tasks[0].span.start;
        let field = |labels: &[&str]| {
            let mut fields = self.outline.fields_in(&(0..first_task)).iter();
            fields.find(|field| labels.iter().any(|label| same_key(label, field.label)))
        };
        plan.branch = field(&["branch", "branch name"]).and_then(|field| {
            let quoted = scan::code_spans(field.value).into_iter().next();
            quoted.or(Some(field.value.trim_matches(['"', '\'']).to_owned())
                .filter(|name| !name.is_empty() && !name.contains(' ')))
        });
        plan.status_line = field(&["status"]).map(|field| field.span.clone());
        plan.current_phase_line = field(&["current phase"]).map(|field| field.span.clone());
        plan.name = headings.first().filter(|title| title.level == 1).map(|title| title.title.to_owned());
        let before_tasks = |heading: &&Heading| heading.end <= first_task;
        let overview = match headings.iter().filter(before_tasks).find(|heading| heading.starts_with(OVERVIEWS)) {
            Some(heading) => heading.body(),
            None => {
                let start = headings
                    .first()
                    .filter(|title| title.level == 1 && title.span.end < first_task)
                    .map_or(0, |title| title.span.end);
                let next_heading = headings.iter().map(|heading| heading.span.start).find(|&at| at >= start);
                start..next_heading.unwrap_or(usize::MAX).min(text::line_start(self.text, first_task)).max(start)
            }
        };
        // Lines that change with every landing would spoil the provider's cache of the prompt.
        let changing = [&plan.status_line, &plan.current_phase_line];
        let stays = |&(at, line): &(usize, &str)| {
            let line = overview.start + at..=overview.start + at + line.len();
            !changing.iter().any(|value| value.as_ref().is_some_and(|value| line.contains(&value.start)))
        };
        let lines: Vec<_> = text::lines(&self.text[overview.clone()]).filter(stays).map(|(_, line)| line).collect();
        plan.overview = lines.join("\n").trim().to_owned();
    }
}

fn is_observations(heading: &Heading) -> bool {
    heading.title.trim_end_matches(':').eq_ignore_ascii_case("observations")
}

/// How a heading has to start for its story to get this id.
pub(super) fn story_id(id: &str) -> Option<String> {
    let spelt = id.split_once('-').map(|(word, number)| {
        format!("{}{} {number}", word.get(..1).unwrap_or_default().to_uppercase(), word.get(1..).unwrap_or_default())
    });
    [id.to_owned()]
        .into_iter()
        .chain(spelt)
        .find(|heading| story_name(&format!("{heading}: Title")).is_some_and(|(read, _)| read == id))
}

/// `US-001: Title`, `Task 3: Title` or `Milestone 2: Title`.
fn story_name(title: &str) -> Option<(String, &str)> {
    let (prefix, rest) = title.split_once('-').unwrap_or_default();
    let is_story = prefix.eq_ignore_ascii_case("us") || ["STORY", "TASK", "T", "S", "FEAT"].contains(&prefix);
    let length = rest.find(|c: char| !(c.is_ascii_alphanumeric() || ".-".contains(c))).unwrap_or(rest.len());
    let number = rest[..length].trim_end_matches(['.', '-']);
    if is_story && number.contains(|c: char| c.is_ascii_digit()) {
        let (id, title) = title.split_at(prefix.len() + 1 + number.len());
        return Some((id.to_owned(), title));
    }
    ["task", "milestone", "story"].into_iter().find_map(|word| numbered(title, word))
}

/// `Phase 2b: Title` as `phase-2b` and the rest.
fn numbered<'t>(title: &'t str, word: &str) -> Option<(String, &'t str)> {
    let (_, rest) = title.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word))?;
    let rest = rest.trim_start_matches([' ', '#', '\u{a0}']);
    let length = rest.find(|c: char| !(c.is_ascii_alphanumeric() || c == '.')).unwrap_or(rest.len());
    let number = rest[..length].trim_end_matches('.');
    let is_number =
        number.starts_with(|c: char| c.is_ascii_digit()) || number.len() == 1 && number != "s" && number != "S";
    is_number.then(|| (format!("{word}-{number}"), &rest[number.len()..]))
}
