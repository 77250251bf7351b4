use std::time::Duration;

use clap::Args;
use jiff::Timestamp;
use ralph_core::notes;
use ralph_core::plan::{Mark, Task};
use ralph_core::run::{JobKind, State, TaskState};
use ralph_core::text;
use ralph_core::units::Time;
use ralph_runner::{Condition, Project, Result, Sight, control};
use serde::Serialize;
use serde_json::{Value, json};

use crate::flags::WhichPlan;
use crate::output::{self, bold, cyan, dim, green, quote, red, yellow};
use crate::view::narration;
use crate::view::summary::{self, field};

/// How many done and how many pending tasks are listed.
const LISTED: usize = 12;

#[derive(Debug, Args)]
pub struct Status {
    #[command(flatten)]
    which: WhichPlan,
    /// Print it as JSON
    #[arg(long)]
    json: bool,
    /// Print all the notes
    #[arg(long, conflicts_with = "json")]
    progress: bool,
}

impl Status {
    pub fn run(self, project: Project) -> Result<u8> {
        let sight = Sight::new(&project, self.which.plan.as_deref())?;
        match () {
            _ if self.json => output::print_json(&Json::of(&sight)),
            _ if self.progress => {
                all_notes(&sight)?.iter().for_each(|(heading, note)| say!("{}\n{note}\n", bold(heading)))
            }
            _ => show(&sight)?,
        }
        // Freeing a long run's state takes longer than reading it.
        std::mem::forget(sight);
        Ok(0)
    }
}

pub fn wait(project: Project, which: WhichPlan) -> Result<u8> {
    let run = Sight::new(&project, which.plan.as_deref())?.run()?.clone();
    control::wait_for_end(&run);
    let ending = run.state()?.ending;
    say!("{} has ended: {}", run.name, ending.as_ref().map_or("it was killed".to_owned(), ToString::to_string));
    Ok(ending.map_or(2, |ending| ending.exit_code()))
}

/// At the pace so far.
pub fn time_left(sight: &Sight) -> Option<Duration> {
    let state = &sight.state;
    let landed = state.tallies.values().filter(|tally| tally.commit.is_some() && !tally.is_earlier).count() as u32;
    let open = state
        .plan
        .tasks
        .iter()
        .filter(|task| matches!(sight.task_state(task), TaskState::Pending | TaskState::Running))
        .count() as u32;
    elapsed(sight).checked_div(landed).filter(|_| open > 0).map(|each| each * open)
}

pub fn elapsed(sight: &Sight) -> Duration {
    sight.state.elapsed(if sight.live { Timestamp::now() } else { sight.state.last_event_at })
}

/// Why the run is not live.
pub fn reason(sight: &Sight) -> Option<String> {
    match (sight.condition(), &sight.state.ending) {
        (Condition::Failed, None) => Some("it was killed; the same command resumes it".to_owned()),
        (Condition::Failed | Condition::Stopped, ending) => ending.as_ref().map(ToString::to_string),
        _ => None,
    }
}

pub fn mark(state: TaskState) -> String {
    match state {
        TaskState::Done => green("✓"),
        TaskState::Running => cyan("▶"),
        TaskState::Blocked => red("■"),
        TaskState::Skipped => yellow("–"),
        TaskState::Pending => dim("·"),
    }
}

pub fn condition(condition: Condition) -> String {
    match condition {
        Condition::Complete => green(condition),
        Condition::Running => cyan(condition),
        Condition::Failed => red(condition),
        Condition::Idle => condition.to_string(),
        _ => yellow(condition),
    }
}

/// Each note with its heading, the oldest first.
fn all_notes(sight: &Sight) -> Result<Vec<(String, String)>> {
    let (progress, state) = (sight.text(&sight.target.progress)?, &sight.state);
    let written = notes::entries(&progress)
        .map(|entry| (entry.heading.trim_start_matches("Task ").to_owned(), entry.body.to_owned()));
    let observed = state.plan.tasks.iter().map(|task| (task.label(), task.observations.clone()));
    let unlanded =
        state.records.iter().map(|(task, record)| (narration::label(state, task), record.notes.join("\n\n")));
    Ok(written.chain(observed).chain(unlanded).filter(|(_, note)| !note.is_empty()).collect())
}

fn show(sight: &Sight) -> Result<()> {
    let (state, plan, now) = (&sight.state, &sight.state.plan, Timestamp::now());
    let why = reason(sight).or(narration::holdup(state, now).filter(|why| sight.live && why != "paused"));
    field(
        "State",
        format!("{}{}", condition(sight.condition()), why.map(|why| format!(": {why}")).unwrap_or_default()),
    );
    field("Plan", format!("{}: {} of {} done", sight.target.plan.name, plan.done(), plan.total()));
    field("Branch", &sight.branch);
    if let Some(run) = &sight.run {
        let cap = state.settings().max_iterations().map(|cap| format!(" of {cap}")).unwrap_or_default();
        let left = time_left(sight).map(|left| format!("; about {} left", Time(left))).unwrap_or_default();
        field(
            "Run",
            format!(
                "{}: iteration {}{cap}; {}{left}; {}",
                run.name,
                state.iteration,
                Time(elapsed(sight)),
                state.usage
            ),
        );
    }
    state
        .jobs
        .iter()
        .filter(|_| sight.live)
        .for_each(|(slot, job)| field(&format!("Slot {slot}"), narration::job(job, now)));
    state.steering.hints.iter().for_each(|hint| field("Hint", text::one_line(hint)));
    say!("");
    let (mut done_left, mut pending, mut hidden) = (plan.done(), 0, 0);
    for task in &plan.tasks {
        let task_state = sight.task_state(task);
        (done_left, pending) = (
            done_left - usize::from(task_state == TaskState::Done),
            pending + usize::from(task_state == TaskState::Pending),
        );
        if plan.tasks.len() > 3 * LISTED
            && (task_state == TaskState::Done && done_left >= LISTED
                || task_state == TaskState::Pending && pending > LISTED)
        {
            hidden += 1;
            continue;
        }
        say!("{} {} {}", mark(task_state), text::head(&task.label(), 100), dim(summary::spent(state, task)));
        summary::obstacle(state, task)
            .filter(|_| task_state == TaskState::Blocked)
            .into_iter()
            .for_each(|why| say!("{}", quote(&why)));
    }
    if hidden > 0 {
        say!("{}", dim(format!("… and {hidden} more, which --json lists")));
    }
    if let Some((heading, note)) = all_notes(sight)?.last() {
        say!("\n{} {}\n{}", bold("Latest notes"), dim(heading), quote(&text::head(note, 600)));
    }
    Ok(())
}

#[derive(Serialize)]
struct Json<'a> {
    state: Condition,
    reason: Option<String>,
    plan: &'a str,
    run: Option<&'a str>,
    branch: &'a str,
    iteration: u32,
    max_iterations: Option<u32>,
    total: usize,
    done: usize,
    cost_usd: Option<f64>,
    tokens: Option<u64>,
    seconds: u64,
    seconds_left: Option<u64>,
    waiting_until: Option<Timestamp>,
    next: Option<Value>,
    slots: Vec<Value>,
    tasks: Vec<TaskJson<'a>>,
}

#[derive(Serialize)]
struct TaskJson<'a> {
    id: &'a str,
    title: &'a str,
    state: TaskState,
    depends_on: Vec<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    blocked: Option<String>,
    #[serde(flatten)]
    tally: Option<TallyJson<'a>>,
}

#[derive(Serialize)]
struct TallyJson<'a> {
    attempts: u32,
    commit: Option<&'a ralph_core::run::Oid>,
    cost_usd: Option<f64>,
    tokens: Option<u64>,
}

impl<'a> Json<'a> {
    fn of(sight: &'a Sight) -> Self {
        let (state, plan): (&State, _) = (&sight.state, &sight.state.plan);
        let task = |task: &'a Task| TaskJson {
            id: &task.id,
            title: &task.title,
            state: sight.task_state(task),
            depends_on: task.depends_on.iter().map(|&at| plan.tasks[at].id.as_str()).collect(),
            blocked: summary::obstacle(state, task).filter(|_| task.mark != Mark::Done),
            tally: state.tallies.get(&task.id).map(|tally| TallyJson {
                attempts: tally.attempts,
                commit: tally.commit.as_ref(),
                cost_usd: tally.usage.cost_usd,
                tokens: tally.usage.tokens,
            }),
        };
        let slots = state.jobs.iter().filter(|_| sight.live).map(|(slot, job)| {
            let role = if let JobKind::Call { role, .. } = job.kind { role.to_string() } else { "gates".to_owned() };
            json!({"slot": slot, "task": job.task, "doing": role, "since": job.since, "activity": job.activity})
        });
        let is_free = |task: &&Task| {
            sight.task_state(task) == TaskState::Pending
                && task.depends_on.iter().all(|&at| !matches!(sight.task_state(&plan.tasks[at]), TaskState::Blocked))
        };
        Self {
            state: sight.condition(),
            reason: reason(sight),
            plan: &sight.target.plan.name,
            run: sight.run.as_ref().map(|run| run.name.as_str()),
            branch: &sight.branch,
            iteration: state.iteration,
            max_iterations: state.settings().max_iterations(),
            total: plan.total(),
            done: plan.done(),
            cost_usd: state.usage.cost_usd,
            tokens: state.usage.tokens,
            seconds: elapsed(sight).as_secs(),
            seconds_left: time_left(sight).map(|left| left.as_secs()),
            waiting_until: state.waiting.filter(|_| sight.live),
            next: plan.order().into_iter().find(is_free).map(|task| json!({"id": task.id, "title": task.title})),
            slots: slots.collect(),
            tasks: plan.tasks.iter().map(task).collect(),
        }
    }
}
