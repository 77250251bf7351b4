//! A plan in any dialect, read into one model. Reading keeps the place of everything that ralph may change, so that an
//! edit is a splice that leaves every other byte alone.

mod convert;
mod edit;
mod graph;
pub(crate) mod markdown;
mod structured;
mod words;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

pub use convert::{Converted, convert};
pub use edit::{Landing, merge};
pub use graph::cycles;
use serde::Serialize;

use crate::Fault;
use crate::doc::Syntax;
use crate::gate::{Gate, Origin};
use crate::text::{self, Encoding, Splice};

pub const MAX_BYTES: usize = 16 << 20;
pub const MAX_TASKS: usize = 20_000;
/// Groups and ranges imply a dependency for each pair of tasks, so a small file can hold a great many.
const MAX_NEEDS: usize = 1_000_000;
/// Boxes or JSON objects. They are counted before anything is parsed, so that an absurd file is refused at once.
const MAX_PARTS: usize = 25 * MAX_TASKS;
pub const NO_TASKS: &str = "the plan has no tasks";
/// The id of the task that mends a red final gate, which is in no file.
pub const REPAIR: &str = "final-gate";
/// A task with more text or criteria than this is unlikely to fit one context.
const LARGE_TASK: (usize, usize) = (12_000, 25);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Dialect {
    Json,
    Yaml,
    Stories,
    #[default]
    Checklist,
    Phases,
    /// A review, whose tasks are its findings.
    Findings,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Critical,
    Important,
    Trivial,
}

impl std::fmt::Display for Dialect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Json => "JSON",
            Self::Yaml => "YAML",
            Self::Stories => "Markdown stories",
            Self::Checklist => "a Markdown checklist",
            Self::Phases => "Markdown phases",
            Self::Findings => "review findings",
        })
    }
}

/// What the plan itself says of a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Mark {
    #[default]
    Open,
    Done,
    /// Marked as waiting for a person: never run, and it holds up what depends on it.
    Held,
    /// Marked as not to be done: never run, and it holds nothing up.
    Skipped,
}

impl Mark {
    /// Whether nothing need wait for the task.
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Done | Self::Skipped)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Task {
    pub id: String,
    /// The file gives no id, so it was made from the title.
    pub id_is_made_up: bool,
    pub title: String,
    /// The task word for word, with all its fields.
    pub text: String,
    pub description: String,
    pub criteria: Vec<String>,
    pub priority: Option<f64>,
    /// Indexes into the plan's tasks.
    pub depends_on: Vec<usize>,
    pub gates: Vec<Gate>,
    pub mark: Mark,
    /// What a phase's Observations hold, or a finding's resolution.
    pub observations: String,
    pub severity: Option<Severity>,
    /// Where to point a person.
    pub span: Range<usize>,
    fingerprint: OnceLock<String>,
    needs: Vec<Need>,
    /// The `parallel_group`, or a step of an Execution Order section.
    group: Option<i64>,
    tick: Vec<Splice>,
    untick: Vec<Splice>,
    notes_place: Option<NotesPlace>,
}

/// A dependency as it was written.
#[derive(Debug, Clone, Default)]
struct Need {
    name: String,
    span: Range<usize>,
    /// It can only mean a task. Others may name a package or a person.
    is_firm: bool,
    /// The tasks between the dependency before and this one are needed too.
    ends_range: bool,
}

/// Where a phase's notes go: `range` is a placeholder or an empty range, and `lead` goes before the notes.
#[derive(Debug, Clone)]
struct NotesPlace {
    range: Range<usize>,
    lead: String,
}

impl Task {
    /// Changes when the task is reworded, but not when it is ticked or moved.
    pub fn fingerprint(&self) -> &str {
        self.fingerprint.get_or_init(|| {
            let unmarked = ["[x]", "[X]", "[~]", "[/]", "[>]", "[-]", "[!]", "[?]", "[WIP]"]
                .iter()
                .fold(self.text.clone(), |text, mark| text.replace(mark, "[ ]"));
            text::digest(unmarked.split_whitespace().collect::<String>())[..12].to_owned()
        })
    }

    /// `US-001: Sign up`, or the title alone where the id says nothing more.
    pub fn label(&self) -> String {
        let title = text::one_line(&self.title);
        if self.id_is_made_up { title } else { format!("{}: {title}", self.id) }
    }

    /// Unique in its plan, and the same for the same task in a later version of that plan.
    pub fn key(&self) -> (&str, &str) {
        (&self.id, &self.title)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Plan {
    pub dialect: Dialect,
    pub name: Option<String>,
    pub branch: Option<String>,
    pub overview: String,
    /// The plan's Quality Checks.
    pub gates: Vec<Gate>,
    pub tasks: Vec<Task>,
    /// Whether the plan says anything about which task needs which, if only that none does.
    pub states_order: bool,
    /// What looked like a task and was not taken as one.
    pub left_out: Vec<Fault>,
    pub warnings: Vec<Fault>,
    text: String,
    encoding: Encoding,
    /// The file's path, where it changes the reading.
    path: String,
    index: HashMap<String, usize>,
    status_line: Option<Range<usize>>,
    current_phase_line: Option<Range<usize>>,
    /// Where the Files Changed Summary takes new lines, and the lines that it has.
    summary_place: Option<NotesPlace>,
    summary: Vec<String>,
}

impl Plan {
    /// Reads a plan. Its content decides the dialect; `path` only settles whose syntax error to report.
    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self, Vec<Fault>> {
        if bytes.len() > MAX_BYTES {
            let fault = Fault::new(format!("the plan is larger than {} MB", MAX_BYTES >> 20));
            return Err(fault.help("split it into several plans").into());
        }
        let (text, encoding) = text::decode(bytes)?;
        let mut plan = read(path, &text)?;
        if plan.tasks.len() > MAX_TASKS {
            return Err(too_many(MAX_TASKS, "tasks").into());
        }
        (plan.text, plan.encoding, plan.path) = (text, encoding, path.to_owned());
        graph::link(&mut plan)?;
        Ok(plan)
    }

    pub fn source(&self) -> &str {
        &self.text
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.encoding.encode(&self.text)
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.index.get(id).copied()
    }

    pub fn task(&self, id: &str) -> Option<&Task> {
        self.position(id).map(|at| &self.tasks[at])
    }

    /// This plan's version of a task from another version of it.
    pub fn counterpart(&self, other: &Task) -> Option<&Task> {
        self.task(&other.id).filter(|task| task.key() == other.key())
    }

    pub fn done(&self) -> usize {
        self.tasks.iter().filter(|task| task.mark == Mark::Done).count()
    }

    /// The tasks that count: all but the skipped.
    pub fn total(&self) -> usize {
        self.tasks.iter().filter(|task| task.mark != Mark::Skipped).count()
    }

    pub fn is_complete(&self) -> bool {
        self.tasks.iter().all(|task| task.mark.is_settled())
    }

    /// Whether a task's notes go into the plan itself, rather than the progress file.
    pub fn holds_notes(&self) -> bool {
        matches!(self.dialect, Dialect::Phases | Dialect::Findings)
    }

    /// The plan with one more task, which is to make `gate` green.
    pub fn with_repair(&self, gate: &Gate, output: &str) -> Self {
        let title = "Make the final gate pass".to_owned();
        let text = format!(
            "{title}\n\nEvery task of the plan is done, but `{}` fails. Find the cause and fix it.\n\n{output}",
            gate.command
        );
        let gates = vec![Gate { origin: Origin::Task, ..gate.clone() }];
        let mut plan = self.clone();
        plan.index.insert(REPAIR.to_owned(), plan.tasks.len());
        plan.tasks.push(Task { id: REPAIR.to_owned(), title, text, gates, ..Task::default() });
        plan
    }

    /// What makes open tasks harder to get right.
    pub fn weaknesses(&self) -> Vec<Fault> {
        let open = || self.tasks.iter().filter(|task| task.mark == Mark::Open);
        let vague: Vec<_> = open()
            .filter(|task| task.criteria.is_empty() && task.gates.is_empty() && task.severity.is_none())
            .collect();
        let vague = vague.first().map(|first| {
            let message = format!(
                "no criteria in {}: {}",
                text::count(vague.len(), "task"),
                text::list(&vague.iter().map(|task| task.label()).collect::<Vec<_>>())
            );
            Fault::at(first.span.clone(), message)
                .help("say how to tell that each is done; the verifier has nothing else to go by")
        });
        let large = open().filter(|task| task.text.len() > LARGE_TASK.0 || task.criteria.len() > LARGE_TASK.1);
        let large = large.map(|task| {
            Fault::at(task.span.clone(), format!("{} may be too large for one context", task.label())).help("split it")
        });
        vague.into_iter().chain(large).collect()
    }

    /// The subject of a task's commit.
    pub fn subject(&self, task: &Task) -> String {
        let title = text::one_line(&task.title);
        let title = text::head(&title, 100);
        match self.dialect {
            _ if task.id == REPAIR => format!("fix: {title}"),
            Dialect::Findings => format!("fix: {} - {title}", task.id),
            Dialect::Phases => format!("{}: {title}", phase_name(task)),
            _ if task.id_is_made_up => format!("feat: {title}"),
            _ => format!("feat: {} - {title}", task.id),
        }
    }
}

fn too_many(limit: usize, what: &str) -> Fault {
    Fault::new(format!("the plan has more than {limit} {what}")).help("split it into several plans")
}

fn phase_name(task: &Task) -> String {
    task.id.replacen("phase-", "Phase ", 1)
}

fn read(path: &str, text: &str) -> Result<Plan, Vec<Fault>> {
    let extension = path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    // Not `[ ] A bare box`, nor `[A link](…)`.
    let like_json = regex!(r#"\A(\s|//.*|/\*(?s:.*?)\*/)*(\{|\[\s*[{"/]|\[\s*\]\s*\z)"#).is_match(text);
    if like_json {
        if text.matches('{').nth(MAX_PARTS).is_some() {
            return Err(too_many(MAX_PARTS, "objects").into());
        }
        return structured::read(text, Syntax::Json)
            .or_else(|faults| structured::read(text, Syntax::Yaml).map_err(|_| faults));
    }
    let as_yaml = || structured::read(text, Syntax::Yaml);
    let as_markdown = || markdown::read(path, text);
    match extension.as_str() {
        "yaml" | "yml" => as_yaml().or_else(|faults| {
            // Boxes inside a broken YAML file are not its tasks.
            if structured::looks_like_yaml(text) { Err(faults) } else { as_markdown().map_err(|_| faults) }
        }),
        "json" if !structured::looks_like_yaml(text) => as_markdown().or_else(|faults| {
            structured::read(text, Syntax::Json).map_err(|own| if text.trim().is_empty() { faults } else { own })
        }),
        _ if structured::looks_like_yaml(text) => as_yaml().or_else(|faults| {
            // Cursor keeps a plan's tasks in its front matter.
            let in_front = |_| structured::read(front_matter(text).ok_or(faults.clone())?, Syntax::Yaml);
            as_markdown().or_else(in_front)
        }),
        _ => as_markdown(),
    }
}

/// The text up to the line that closes its front matter.
fn front_matter(text: &str) -> Option<&str> {
    let mut lines = text::lines(text).filter(|(_, line)| !line.trim().is_empty());
    lines.next().filter(|(_, line)| line.trim_end() == "---")?;
    lines.find(|(_, line)| line.trim_end() == "---").map(|(at, _)| &text[..at])
}

#[cfg(test)]
mod tests;
