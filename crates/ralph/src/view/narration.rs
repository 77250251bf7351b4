//! Events in words.

use jiff::Timestamp;
use ralph_core::agent::{ErrorClass, Role};
use ralph_core::message::Verdict;
use ralph_core::run::{CheckOutcome, Event, GateResult, Job, JobKind, Oid, Stage, State};
use ralph_core::text;
use ralph_core::units::Time;

use crate::output::{self, bold, cyan, dim, green, quote, red, yellow};

/// How much of a gate's output or an agent's words is shown. The rest is in the logs.
const QUOTED: usize = 900;

pub fn label(state: &State, task: &str) -> String {
    text::head(&state.plan.task(task).map_or_else(|| task.to_owned(), |task| task.label()), 100).into_owned()
}

/// A line under a task's heading. With several slots the lines mingle, so each names its task.
fn under(state: &State, task: Option<&str>, line: &str) -> String {
    task.filter(|_| state.slots() > 1)
        .map_or_else(|| format!("  {line}"), |task| format!("  {} {line}", dim(text::head(task, 24))))
}

pub fn about(state: &State, slot: usize, line: &str) -> String {
    under(state, state.jobs.get(&slot).and_then(|job| job.task.as_deref()), line)
}

fn quoted(line: String, words: &str) -> String {
    if words.is_empty() { line } else { format!("{line}\n{}", quote(&text::tail(words, QUOTED))) }
}

pub fn gate(result: &GateResult) -> String {
    let mark = if result.status == Some(0) { green("✓") } else { red("✗") };
    let tests = result.tests.map(|tests| format!("{tests}, ")).unwrap_or_default();
    format!(
        "{mark} {} {}",
        result.gate.name,
        dim(format!(
            "{} ({tests}{})",
            text::head(&ralph_core::stack::shown(&result.gate.command), 70),
            Time::from_millis(result.millis)
        ))
    )
}

pub fn landed(state: &State, task: &str, commit: &Oid) -> String {
    format!("{} {} landed as {}", green("●"), label(state, task), commit.short())
}

/// `state` is the one before the event.
pub fn tell(state: &State, event: &Event) -> Option<String> {
    let of = |task: &String, line: String| under(state, Some(task), &line);
    Some(match event {
        Event::CallStarted { role, task: Some(task), attempt, agent, .. } if role.attempts() => {
            format!("{} {} {}", cyan("▶"), bold(label(state, &task.id)), dim(format!("attempt {attempt}, {agent}")))
        }
        Event::CallStarted { role, task: Some(task), agent, .. } => {
            let doubt =
                state.records.get(&task.id).and_then(|record| record.candidate.as_ref()?.proposal.doubt.as_ref());
            of(
                &task.id,
                match role {
                    Role::Verify => format!(
                        "the verifier ({agent}) decides{}",
                        doubt.map(|doubt| format!(", as {doubt}")).unwrap_or_default()
                    ),
                    Role::Architect => format!("the architect ({agent}) looks for the cause"),
                    _ => format!("the adversary ({agent}) works on its tests"),
                },
            )
        }
        Event::CallStarted { role: Role::Order, agent, .. } => {
            format!("{} {} {}", cyan("▶"), bold("Working out the order of the tasks"), dim(agent))
        }
        Event::CallStarted { agent, .. } => {
            format!("{} {} {}", cyan("▶"), bold(format!("Writing {}", state.start.plan)), dim(agent))
        }
        Event::CallEnded { slot, millis, usage } => {
            about(state, *slot, &dim(format!("the call took {} ({usage})", Time::from_millis(*millis))))
        }
        Event::Wrote { faults, .. } if !faults.is_empty() => {
            quoted(format!("  {} it has faults", red("✗")), &faults.join("\n"))
        }
        Event::Interrupted { slot, error: Some(error) } => {
            quoted(about(state, *slot, &yellow("the call failed, and counts against nothing")), &error.message)
        }
        Event::SentBack { task, setback } => quoted(
            of(
                task,
                format!("{} {setback}", if setback.is_charged() { red("not landed:") } else { yellow("goes back:") }),
            ),
            setback.quote(),
        ),
        Event::Blocked { task, reason } => {
            quoted(format!("{} {} is blocked", red("■"), bold(label(state, task))), reason)
        }
        Event::Withdrawn { task } => {
            format!("{task} is no longer an open task; what was done on it is kept under refs/ralph/")
        }
        Event::Judged { task, verdict: Some(Verdict::Pass), .. } => of(task, format!("{} verify", green("✓"))),
        Event::Judged { task, verdict, .. } => {
            of(task, format!("{} verify{}", red("✗"), if verdict.is_none() { ": no verdict" } else { "" }))
        }
        Event::Diagnosed { task, diagnosis } => quoted(of(task, "the diagnosis:".to_owned()), diagnosis),
        Event::Fitted { task, work } => {
            of(task, format!("the adversary kept {}", if work.is_some() { "tests of its own" } else { "no tests" }))
        }
        Event::Ordered { order: Some(order) } => {
            let needs = |needs: &[String]| {
                if needs.is_empty() { "can start at once".to_owned() } else { format!("after {}", text::list(needs)) }
            };
            order
                .iter()
                .map(|entry| format!("  {} {}", label(state, &entry.id), dim(needs(&entry.depends_on))))
                .collect::<Vec<_>>()
                .join("\n")
        }
        Event::CheckStarted { task: None, stage, .. } => {
            let what = match stage {
                Stage::Final => "Running the final gate",
                Stage::Merge => "Checking the merge",
                Stage::Undo => "Checking the revert",
                _ if state.start.gates.is_empty() => return None,
                _ => "Checking the base",
            };
            format!("{} {}", cyan("▶"), bold(what))
        }
        Event::GateEnded { task, result, .. } => under(state, task.as_deref(), &gate(result)),
        Event::CheckEnded { slot, outcome: CheckOutcome::Red(failure) } => {
            match state.jobs.get(slot).filter(|job| job.task.is_none())?.kind {
                JobKind::Check { stage: Stage::All, .. } => format!(
                    "{}\n{}",
                    quote(&text::tail(&failure.output, QUOTED)),
                    output::warning(format!(
                        "the {} gate is red before any work. That is usual in a new project, and the agent is told to mend it. Otherwise the slot may lack a \
                     file that git ignores (list it in .worktreeinclude), set-up (commands.setup) or the checkout's neighbours (use --in-place)",
                        failure.gate.name
                    ))
                ),
                _ => quote(&text::tail(&failure.output, QUOTED)),
            }
        }
        Event::Suspected { task } => of(task, yellow("that red may not be its own, so it is gated alone")),
        Event::Landed { task, commit } => format!(
            "{} {}",
            landed(state, task, commit),
            dim(format!("[{}/{}]", (state.plan.done() + 1).min(state.plan.total()), state.plan.total()))
        ),
        Event::Waiting { until, agent, class } => {
            let why = match class {
                ErrorClass::UsageLimit => "has met its usage limit",
                ErrorClass::Outage => "cannot reach its model",
                _ => return None,
            };
            yellow(format!("{agent} {why}; waiting until {}", output::local_time(*until, "%a %T")))
        }
        Event::Paused => yellow("paused: no more calls start until `ralph resume`"),
        Event::Resumed => "resumed".to_owned(),
        Event::Steered { text } => text
            .as_ref()
            .map_or("the hints are cleared".to_owned(), |text| format!("a hint for every later prompt: {text}")),
        Event::Retried { task, .. } => format!("{} gets new attempts", label(state, task)),
        Event::Skipped { task } if !state.steering.skipped.contains(task) => {
            format!("{} is skipped", label(state, task))
        }
        Event::Undone { task, commit } => format!("{} was undone by {}", label(state, task), commit.short()),
        Event::Notice { warning: true, text } => output::warning(text),
        Event::Notice { text, .. } => format!("{} {text}", dim("note:")),
        Event::Stopping { ending } if state.stopping.is_none() => yellow(format!("stopping: {ending}")),
        _ => return None,
    })
}

/// What a slot is doing.
pub fn job(job: &Job, now: Timestamp) -> String {
    let doing = match &job.kind {
        JobKind::Call { role, .. } => role.to_string(),
        JobKind::Check { .. } => "gates".to_owned(),
    };
    let task = job.task.as_ref().map(|task| format!("{} ", text::head(task, 24))).unwrap_or_default();
    format!("{task}{doing} {}  {}", until(job.since, now), text::one_line(&job.activity)).trim_end().to_owned()
}

pub fn until(from: Timestamp, to: Timestamp) -> Time {
    Time(from.duration_until(to).try_into().unwrap_or_default())
}

/// Why a live run starts nothing.
pub fn holdup(state: &State, now: Timestamp) -> Option<String> {
    match (&state.stopping, state.waiting) {
        (Some(_), _) => Some("stopping".to_owned()),
        _ if state.steering.paused => Some("paused".to_owned()),
        (_, waiting) => {
            waiting.filter(|end| *end > now).map(|end| format!("waiting for the agent: {} to go", until(now, end)))
        }
    }
}
