//! The account of a run, folded from its journal, that the Markdown and HTML reports both show.

mod timeline;

use std::collections::HashMap;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use ralph_core::document;
use ralph_core::message::Verdict;
use ralph_core::plan::{Mark, REPAIR, Task};
use ralph_core::run::{Event, GateResult, Stage, State, TaskState};
use ralph_core::text;
use ralph_core::units::Time;
use ralph_runner::{Condition, Result, Sight};
use serde::Serialize;
use timeline::{Lane, Timeline};

use crate::commands::status;
use crate::output;
use crate::view::summary;

/// How much of one task's diff a page holds, and of all together.
const MAX_DIFF: (usize, usize) = (60_000, 6_000_000);

#[derive(Debug, Serialize)]
pub struct Account {
    name: String,
    plan: String,
    branch: String,
    state: Condition,
    reason: Option<String>,
    done: usize,
    total: usize,
    calls: usize,
    time: String,
    cost: String,
    date: String,
    /// What needs a person: each with its heading.
    issues: Vec<(String, String)>,
    warnings: Vec<String>,
    final_gates: Vec<Proof>,
    lanes: Vec<Lane>,
    /// What the bars of the tasks measure.
    measure: &'static str,
    tasks: Vec<TaskAccount>,
}

#[derive(Debug, Clone, Serialize)]
struct Proof {
    name: String,
    command: String,
    status: Option<i32>,
    tests: Option<String>,
    time: String,
}

#[derive(Debug, Clone, Default, Serialize)]
struct History {
    /// The gates of the last check.
    gates: Vec<Proof>,
    verdict: Option<Verdict>,
    verifier: String,
    /// Each with what was said.
    setbacks: Vec<(String, String)>,
    notes: Vec<String>,
}

#[derive(Debug, Serialize)]
struct TaskAccount {
    number: usize,
    label: String,
    state: TaskState,
    commit: Option<String>,
    spent: String,
    /// Of the most costly task's, in percent.
    share: f64,
    #[serde(flatten)]
    history: History,
    diff: Vec<(&'static str, String)>,
}

impl From<&GateResult> for Proof {
    fn from(result: &GateResult) -> Self {
        let (name, command, time) = (
            result.gate.name.clone(),
            text::one_line(&result.gate.command),
            Time::from_millis(result.millis).to_string(),
        );
        Self { name, command, status: result.status, tests: result.tests.map(|tests| tests.to_string()), time }
    }
}

#[derive(Default)]
struct Fold {
    state: State,
    histories: HashMap<String, History>,
    timeline: Timeline,
    warnings: Vec<String>,
    final_gates: Vec<Proof>,
    calls: usize,
}

impl Fold {
    fn take(&mut self, at: jiff::Timestamp, event: &Event) {
        if let Event::RunStarted(start) = event {
            // Warnings that still hold are given again.
            self.warnings.clear();
            if start.fresh {
                (self.timeline, self.calls) = Default::default();
            }
        }
        let task = self.state.task_of(event).map(str::to_owned);
        let history = self.histories.entry(task.clone().unwrap_or_default()).or_default();
        match event {
            Event::CallStarted { task, .. } => {
                if task
                    .as_ref()
                    .and_then(|task| self.state.tallies.get(&task.id))
                    .is_some_and(|tally| tally.commit.is_some())
                {
                    *history = History::default();
                }
                self.calls += 1;
            }
            Event::CheckStarted { stage, .. } if !matches!(stage, Stage::AfterVerdict(_)) => history.gates.clear(),
            Event::GateEnded { result, .. } if result.gate.name == "final" => self.final_gates = vec![result.into()],
            Event::Landed { task, commit } if task == REPAIR => {
                self.warnings.push(format!("the final gate was red, and was repaired in {}", commit.short()))
            }
            Event::GateEnded { result, .. } => {
                // A check that runs its gates again does so on another commit.
                history.gates.retain(|earlier| {
                    earlier.name != result.gate.name || earlier.command != text::one_line(&result.gate.command)
                });
                history.gates.push(result.into());
            }
            Event::Proposed { proposal, .. } => {
                (history.verdict, history.verifier) = Default::default();
                history.notes.extend(
                    Some(proposal.summary.clone()).filter(|summary| !summary.is_empty() && history.notes.is_empty()),
                );
            }
            Event::Judged { verdict, words, .. } => (history.verdict, history.verifier) = (*verdict, words.clone()),
            Event::SentBack { setback, .. } => history.setbacks.push((setback.to_string(), setback.quote().to_owned())),
            Event::WorkSaved { notes: Some(notes), .. } if !history.notes.contains(notes) => {
                history.notes.push(notes.clone())
            }
            Event::Notice { warning: true, text } if !self.warnings.contains(text) => self.warnings.push(text.clone()),
            _ => {}
        }
        self.state.apply(at, event);
        self.timeline.take(&self.state, event, task.as_deref());
    }
}

impl Account {
    pub fn of(sight: &Sight, with_diffs: bool) -> Result<Self> {
        let (mut fold, state, plan) = (Fold::default(), &sight.state, &sight.state.plan);
        sight.run()?.reader().read(|entry| fold.take(entry.at, &entry.event))?;
        let (measure, weigh): (_, fn(&ralph_core::run::Tally) -> f64) = match state.usage {
            usage if usage.cost_usd.is_some() => ("Cost", |tally| tally.usage.cost_usd.unwrap_or(0.0)),
            usage if usage.tokens.is_some() => ("Tokens", |tally| tally.usage.tokens.unwrap_or(0) as f64),
            _ => ("Agent time", |tally| tally.millis as f64),
        };
        let (most, mut room, mut tasks) =
            (state.tallies.values().map(weigh).fold(f64::MIN_POSITIVE, f64::max), MAX_DIFF.1, Vec::new());
        for (number, task) in plan.tasks.iter().enumerate() {
            let tally = state.tallies.get(&task.id);
            let commit = tally.and_then(|tally| tally.commit.as_ref()).filter(|_| task.mark == Mark::Done);
            // After a rebase and a garbage collection, the commit is gone.
            let patch = if with_diffs && room > 0 {
                sight.patch_of(task, commit).ok().flatten().unwrap_or_default()
            } else {
                String::new()
            };
            room = room.saturating_sub(patch.len().min(MAX_DIFF.0));
            tasks.push(TaskAccount {
                number,
                label: task.label(),
                state: sight.task_state(task),
                commit: commit.map(|commit| commit.short().to_owned()),
                spent: summary::spent(state, task),
                share: (tally.map_or(0.0, weigh) / most * 1000.0).round() / 10.0,
                history: fold.histories.remove(&task.id).filter(|_| tally.is_some()).unwrap_or_default(),
                diff: diff_parts(&text::head(&patch, MAX_DIFF.0)),
            });
        }
        Ok(Self {
            name: text::one_line(plan.name.as_ref().unwrap_or(&sight.target.name)),
            plan: sight.target.plan.name.clone(),
            branch: sight.branch.clone(),
            state: sight.condition(),
            reason: status::reason(sight),
            done: plan.done(),
            total: plan.total(),
            calls: fold.calls,
            time: Time(status::elapsed(sight)).to_string(),
            cost: state.usage.to_string(),
            date: output::local_time(state.last_event_at, "%F %R"),
            issues: issues(sight)?,
            warnings: fold.warnings,
            final_gates: fold.final_gates,
            lanes: fold.timeline.lanes(plan),
            measure,
            tasks,
        })
    }

    pub fn markdown(&self) -> String {
        self.render("report.md", include_str!("../../assets/report.md"))
    }

    /// The template's name turns escaping on.
    pub fn html(&self) -> String {
        self.render("report.html", include_str!("../../assets/report.html"))
    }

    fn render(&self, name: &str, template: &str) -> String {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_syntax(
            SyntaxConfig::builder()
                .trim_blocks(true)
                .lstrip_blocks(true)
                .keep_trailing_newline(true)
                .build()
                .expect("the syntax is valid"),
        );
        templates.add_filter("fenced", |quoted: &str| text::fenced(quoted));
        templates.add_filter("code", |code: &str| {
            if code.contains('`') { format!("`` {} ``", code.replace("``", "` `")) } else { format!("`{code}`") }
        });
        // As Markdown that formats nothing, links nowhere and mentions nobody.
        templates.add_filter("plain", |words: &str| {
            text::one_line(words)
                .chars()
                .flat_map(|c| ["\\`*_[]<>&|~".contains(c).then_some('\\'), Some(c), (c == '@').then_some('\u{200b}')])
                .flatten()
                .collect::<String>()
        });
        templates.render_named_str(name, template, Serde(self)).expect("the template is valid")
    }
}

fn issues(sight: &Sight) -> Result<Vec<(String, String)>> {
    let state = &sight.state;
    let of_task = |task: &Task| match sight.task_state(task) {
        TaskState::Blocked => {
            Some((format!("{} is blocked", task.label()), summary::obstacle(state, task).unwrap_or_default()))
        }
        TaskState::Skipped if task.mark == Mark::Open => Some((format!("{} was skipped", task.label()), String::new())),
        _ => None,
    };
    let findings =
        document::findings(&sight.text(&sight.target.review)?).into_iter().filter(|finding| finding.mark == Mark::Open);
    Ok(state
        .plan
        .tasks
        .iter()
        .filter_map(of_task)
        .chain(findings.map(|finding| (format!("The review finding {} is open", finding.label()), String::new())))
        .collect())
}

/// Runs of lines of one kind.
fn diff_parts(patch: &str) -> Vec<(&'static str, String)> {
    let (mut parts, mut in_header) = (Vec::<(_, String)>::new(), false);
    for line in patch.lines() {
        in_header = line.starts_with("diff --git ") || in_header && !line.starts_with("@@");
        let (kind, line) = match line.as_bytes().first() {
            _ if line.starts_with("diff --git ") => ("file", line.rsplit_once(" b/").map_or(line, |(_, path)| path)),
            _ if in_header && !["Binary", "rename from", "deleted"].iter().any(|start| line.starts_with(start)) => {
                continue;
            }
            Some(b'+') => ("add", line),
            Some(b'-') => ("del", line),
            Some(b' ') => ("same", line),
            _ => ("hunk", line),
        };
        match parts.last_mut().filter(|(last, _)| *last == kind) {
            Some((_, text)) => text.extend(["\n", line]),
            None => parts.push((kind, line.to_owned())),
        }
    }
    parts
}
