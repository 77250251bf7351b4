//! Plans in Markdown. The unit of work is a story's section, else a phase's section, else each top-level box.

mod commands;
pub(crate) mod findings;
mod legend;
mod order;
pub(crate) mod scan;
mod sections;

use std::collections::HashSet;
use std::ops::Range;

use legend::Legend;
use scan::{BARE, Heading, Outline, TaskBox};
pub(super) use sections::story_id;

use super::{Dialect, MAX_PARTS, MAX_TASKS, Mark, NotesPlace, Plan, Task, words};
use crate::{Fault, doc, text};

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
    legend: Legend,
}

pub(super) fn read(path: &str, text: &str) -> Result<Plan, Vec<Fault>> {
    if text.matches("[ ]").chain(text.matches("[x]")).nth(MAX_PARTS).is_some() {
        return Err(super::too_many(MAX_PARTS, "boxes").into());
    }
    let mut outline = Outline::of(text);
    if let Some(span) = outline.too_deep.take() {
        return Err(doc::too_deep(span).into());
    }
    if let Some(tasks) = findings::read(text, &outline).filter(|found| is_review(path, found, &outline)) {
        return Ok(Plan { dialect: Dialect::Findings, tasks, states_order: true, ..Plan::default() });
    }
    outline.take_unusual_boxes(text);
    let left_out = std::mem::take(&mut outline.doubts);
    let mut plan = Plan { gates: commands::quality_checks(text, &outline), left_out, ..Plan::default() };
    drop_boxes_that_are_not_work(text, &mut outline, &mut plan.left_out);
    let notes: Vec<_> = outline.headings.iter().filter(|heading| is_observations(heading)).map(Heading::body).collect();
    let mut reader = Reader { text, legend: Legend::read(path, text, &outline, &notes), outline };

    let stories = reader.stories();
    let phases = if stories.is_empty() { reader.phases() } else { Vec::new() };
    let sections;
    (plan.dialect, sections) = match (stories.is_empty(), phases.is_empty()) {
        (false, _) => (Dialect::Stories, stories),
        (true, false) => (Dialect::Phases, phases),
        (true, true) => (Dialect::Checklist, Vec::new()),
    };
    plan.tasks = match plan.dialect {
        Dialect::Checklist => {
            reader.outline.take_bare_criteria(text);
            drop_boxes_that_are_not_work(text, &mut reader.outline, &mut Vec::new());
            reader.checklist(&mut plan.left_out)
        }
        _ => reader.sections(&sections, &mut plan)?,
    };
    if plan.tasks.is_empty() {
        return Err(Fault::new(super::NO_TASKS)
            .help("add a line such as `- [ ] Add a login form` for each, outside code fences, or have `ralph convert` find them")
            .into());
    }
    let mut dashes =
        reader.outline.boxes.iter().filter(|found| found.mark == '-' && reader.mark(found) == Mark::Skipped);
    plan.warnings.extend(dashes.next().map(|first| {
        let message = format!("`[-]` is taken to mean skipped, in {}", text::count(dashes.count() + 1, "place"));
        Fault::at(first.at..first.at + first.width, message)
            .help("if it does not, add a line such as `Legend: [-] in progress`")
    }));
    reader.read_preamble(&mut plan);
    if plan.dialect == Dialect::Phases {
        reader.read_summary(&mut plan);
    }
    order::read(text, &reader.outline, &mut plan)?;
    Ok(plan)
}

/// A plan may quote findings and then list its own tasks. A review may have no findings, and boxes that are not tasks.
fn is_review(path: &str, findings: &[Task], outline: &Outline) -> bool {
    let is_named_so = || {
        crate::paths::name(path) == "review.md"
            && outline.headings.iter().any(|heading| heading.starts_with(&["findings"]))
    };
    let Some(first) = findings.first() else { return is_named_so() };
    !outline.headings.iter().any(|heading| {
        heading.level <= 2
            && heading.starts_with(&["tasks", "todo", "phase"])
            && !heading.body().contains(&first.span.start)
            && !outline.boxes_in(&heading.body()).is_empty()
    })
}

fn drop_boxes_that_are_not_work(text: &str, outline: &mut Outline, left_out: &mut Vec<Fault>) {
    let mut quoted = HashSet::new();
    for heading in
        outline.headings.iter().filter(|heading| commands::is_gate_section(heading) || is_observations(heading))
    {
        let boxes = outline.boxes_in(&heading.body()).iter();
        let boxes = boxes.filter(|found| is_observations(heading) || commands::command(found.title).is_some());
        quoted.extend(boxes.map(|found| found.at));
    }
    // The list right below a `Legend:` line.
    for label in outline.fields.iter().filter(|field| field.value.is_empty() && field.is(&["legend", "statuslegend"])) {
        let mut end = label.span.end;
        for found in outline.boxes_in(&(end..text.len())) {
            let gap = text.get(std::mem::replace(&mut end, found.span.end)..found.span.start);
            let follows = gap.is_some_and(|gap| gap.trim_start().is_empty());
            if !follows || words::state(found.title).is_none() || !quoted.insert(found.at) {
                break;
            }
        }
    }
    let all_indented = outline.boxes.iter().all(|found| found.indented);
    outline.boxes.retain(|found| {
        let is_example = found.indented && !found.nested && !all_indented;
        if is_example {
            left_out.push(Fault::at(found.span.clone(), "a box that is indented as code"));
        }
        !is_example && !quoted.contains(&found.at)
    });
}

impl Reader<'_> {
    /// The boxes under headings such as Appendix. The file's own title may start with any word.
    fn asides(&self) -> HashSet<usize> {
        let is_title = |heading: &Heading| {
            heading.level == 1 && self.outline.boxes_in(&heading.body()).len() == self.outline.boxes.len()
        };
        let asides = self.outline.headings.iter().filter(|heading| heading.starts_with(ASIDES) && !is_title(heading));
        asides.flat_map(|heading| self.outline.boxes_in(&heading.body())).map(|found| found.at).collect()
    }

    fn checklist(&self, left_out: &mut Vec<Fault>) -> Vec<Task> {
        let asides = self.asides();
        let mut tasks = Vec::new();
        for found in self.outline.boxes.iter().filter(|found| !found.nested) {
            if tasks.len() > MAX_TASKS {
                break;
            }
            let words = found.title.trim_matches(|c: char| !c.is_alphanumeric());
            let is_placeholder = ["", "none", "none yet", "n/a"].iter().any(|none| words.eq_ignore_ascii_case(none));
            if asides.contains(&found.at) || is_placeholder {
                let why = if is_placeholder { "an empty box" } else { "a box in a section that lists no work" };
                left_out.push(Fault::at(found.span.clone(), why));
                continue;
            }
            let boxes = self.outline.boxes_in(&found.span);
            let mut task = self.task(found.span.clone(), boxes, found.title);
            task.span = found.at - usize::from(found.mark != BARE)..text::line_end(self.text, found.at);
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

    fn mark(&self, found: &TaskBox) -> Mark {
        self.legend.mark(found)
    }

    fn criteria<'b>(&self, boxes: impl Iterator<Item = &'b TaskBox<'b>>) -> Vec<String> {
        boxes.filter(|found| self.mark(found) != Mark::Skipped).map(|found| found.criterion(self.text)).collect()
    }

    fn task(&self, range: Range<usize>, boxes: &[TaskBox], title: &str) -> Task {
        let marked = |mark| boxes.iter().filter(move |found| self.mark(found) == mark);
        let set = |mark, to: &str| {
            let splice = |found: &TaskBox| match found.mark {
                BARE => (found.at..found.at, format!("[{to}] ")),
                _ => (found.at..found.at + found.width, to.to_owned()),
            };
            marked(mark).map(splice).collect()
        };
        let fields = self.outline.fields_in(&range);
        let value = |label| fields.iter().find(|field| field.is(&[label])).map(|field| field.value);
        Task {
            title: title.to_owned(),
            text: text::with_unix_endings(self.text[range.clone()].trim_end()),
            description: value("description").or(value("goal")).unwrap_or_default().to_owned(),
            criteria: self.criteria(boxes.iter().filter(|found| found.span != range)),
            priority: value("priority").and_then(words::priority),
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
        let is_one_remark = || notes.starts_with("<!--") || !notes.contains(['\n', '\r']);
        let is_usual = notes.starts_with('(') && notes.ends_with(')');
        match is_one_remark() && (is_usual || placeholder.is_match(notes)) && notes.matches("-->").count() <= 1 {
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
            fields.find(|field| field.is(labels))
        };
        plan.branch = field(&["branch", "branchname"]).and_then(|field| {
            let quoted = scan::code_spans(field.value).into_iter().next();
            quoted.or(Some(field.value.trim_matches(['"', '\'']).to_owned())
                .filter(|name| !name.is_empty() && !name.contains(' ')))
        });
        plan.status_line = field(&["status"]).map(|field| field.span.clone());
        plan.current_phase_line = field(&["currentphase"]).map(|field| field.span.clone());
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
