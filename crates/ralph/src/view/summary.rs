//! What a run says before its first call, and after its last.

use ralph_core::agent::{Confinement, ErrorClass, Role};
use ralph_core::plan::{Dialect, Mark, Task};
use ralph_core::run::{Ending, State, TaskState};
use ralph_core::text;
use ralph_core::units::Time;
use ralph_runner::cast::Cast;
use ralph_runner::{Prepared, Project, system};

use crate::output::{bold, dim, green, quote, red, yellow};

/// How many tasks are listed.
const LISTED: usize = 20;

pub fn field(name: &str, value: impl std::fmt::Display) {
    say!("{} {value}", dim(format!("{name:8}")));
}

pub fn header(prepared: &Prepared) {
    let (plan, settings) = (&prepared.plan, &prepared.config.settings);
    let name = if prepared.target.plan.name.ends_with("/task.json") {
        "from --task".to_owned()
    } else {
        format!("{} as {}", bold(&prepared.target.plan.name), plan.dialect)
    };
    field("Plan", format!("{name}: {}, {} done", text::count(plan.total(), "task"), plan.done()));
    if !prepared.others.is_empty() {
        field("", dim(format!("chosen over {}", text::list(&prepared.others))));
    }
    field(
        "Branch",
        if settings.commits() { &prepared.branch_name } else { "none: the result stays uncommitted in the checkout" },
    );
    let players = |role: Role| {
        prepared
            .cast
            .0
            .get(&role)
            .map(|players| players.iter().map(ToString::to_string).collect::<Vec<_>>().join(", then "))
    };
    if let Some(usual) = players(if plan.dialect == Dialect::Findings { Role::Address } else { Role::Implement }) {
        let verifier = players(Role::Verify)
            .filter(|verifier| *verifier != usual)
            .map(|verifier| format!("; {verifier} verifies"))
            .unwrap_or_default();
        let sandbox = if prepared.confinement == Confinement::Sandboxed { "in the sandbox" } else { "with no sandbox" };
        let slots = if settings.jobs() > 1 { format!(", {} slots", settings.jobs()) } else { String::new() };
        field("Agent", format!("{usual}{verifier} {}", dim(format!("({sandbox}{slots})"))));
    }
    prepared.setup().into_iter().for_each(|setup| field("Set-up", text::head(&ralph_core::stack::shown(setup), 100)));
    for (at, gate) in prepared.gates.iter().chain(&prepared.config.commands.final_gate()).enumerate() {
        field(if at == 0 { "Gates" } else { "" }, format!("{}: {}", gate.name, text::one_line(&gate.command)));
    }
    if prepared.gates.is_empty() {
        field("Gates", yellow("none found, so the verifier decides; give one with --test"));
    }
}

/// How to name the plan in a command.
pub fn plan_argument(project: &Project, plan: &str) -> String {
    let of_project = plan
        .strip_prefix(ralph_runner::PROJECTS)
        .and_then(|rest| rest.strip_suffix("/plan.md"))
        .map(|name| name.trim_start_matches('/'));
    let path = project.root.join(plan);
    system::quote(
        &of_project
            .map(str::to_owned)
            .or(ralph_runner::disk::relative(&path, &project.folder))
            .unwrap_or_else(|| path.display().to_string()),
    )
}

/// Why a task that is not done is not being worked on.
pub fn obstacle(state: &State, task: &Task) -> Option<String> {
    let held = (task.mark == Mark::Held).then(|| "the plan marks it as blocked".to_owned());
    state.record_of(task).and_then(|record| record.blocked.clone()).or(held)
}

pub fn spent(state: &State, task: &Task) -> String {
    let Some(tally) = state.tallies.get(&task.id).filter(|tally| tally.millis > 0 || tally.attempts > 0) else {
        return String::new();
    };
    format!("{}, {}, {}", text::count(tally.attempts as usize, "attempt"), Time::from_millis(tally.millis), tally.usage)
}

/// Gives the next command.
pub fn ending(project: &Project, cast: &Cast, state: &State, ending: &Ending) -> String {
    let plan = &state.plan;
    let landed: Vec<_> = plan
        .tasks
        .iter()
        .filter(|task| task.mark == Mark::Done)
        .filter_map(|task| {
            Some((task, state.tallies.get(&task.id).filter(|tally| !tally.is_earlier)?.commit.as_ref()?))
        })
        .collect();
    say!("");
    if landed.len() > LISTED {
        say!("{}", dim(format!("… {} more landed", landed.len() - LISTED)));
    }
    for (task, commit) in &landed[landed.len().saturating_sub(LISTED)..] {
        say!("{} {} {} {}", green("landed "), commit.short(), text::head(&task.label(), 80), dim(spent(state, task)));
    }
    let blocked: Vec<_> =
        plan.tasks.iter().filter(|task| state.task_state(task, false) == TaskState::Blocked).collect();
    for task in blocked.iter().take(LISTED) {
        say!("{} {}\n{}", red("blocked"), task.label(), quote(&obstacle(state, task).unwrap_or_default()));
    }
    let totals = format!(
        "{} of {} done in {}; {}",
        plan.done(),
        plan.total(),
        Time(state.elapsed(state.last_event_at)),
        state.usage
    );
    match ending.exit_code() {
        0 => say!("{} {totals}", green("Complete:")),
        2 => complain!("{} {ending}\n{totals}", red("error:")),
        _ => say!("{} {ending}\n{totals}", yellow("Stopped:")),
    }
    let head = project.repo.as_ref().and_then(|repo| repo.head().ok()?);
    let tip_is_in_head = || {
        project.repo.as_ref().is_some_and(|repo| {
            repo.head_commit().ok().flatten().is_some_and(|head| repo.is_ancestor(&state.tip, &head).unwrap_or(false))
        })
    };
    if state.settings().commits() && head.as_ref() != Some(&state.start.branch) && !tip_is_in_head() {
        say!("The work is on {}: `git switch {0}` shows it.", state.start.branch);
    }
    next_command(cast, state, ending, blocked.first().copied())
}

/// The command that was typed, less the flag that stopped it.
fn again(without: &[&str]) -> String {
    let (mut words, mut arguments) =
        (vec!["ralph".to_owned()], std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()));
    while let Some(word) = arguments.next() {
        if without.contains(&word.as_str()) {
            arguments.next();
        } else if !without.iter().any(|flag| word.starts_with(&format!("{flag}="))) {
            words.push(system::quote(&word));
        }
    }
    words.join(" ")
}

fn next_command(cast: &Cast, state: &State, ending: &Ending, blocked: Option<&Task>) -> String {
    match (ending, blocked) {
        (Ending::Complete, _) if !state.settings().commits() => "git status".to_owned(),
        (Ending::Complete, _) if state.settings().merge == Some(true) => "ralph report".to_owned(),
        (Ending::Complete, _) => "ralph review, or ralph merge".to_owned(),
        (Ending::Agent { agent, error }, _) => {
            let login = cast
                .0
                .values()
                .flatten()
                .find(|player| player.name == *agent)
                .and_then(|player| player.definition.login.clone());
            match error.class {
                ErrorClass::Login => format!("{}; then {}", login.unwrap_or_else(|| "log in".to_owned()), again(&[])),
                ErrorClass::Credit => {
                    format!("add credit to the account, or choose another --agent; then {}", again(&[]))
                }
                ErrorClass::Model => format!("{} --model ANOTHER", again(&["--model"])),
                _ => format!("put that right; then {}", again(&[])),
            }
        }
        (Ending::Undelivered { why }, _) if why.contains("`ralph address`") => "ralph address".to_owned(),
        (Ending::Undelivered { .. }, _) => format!("put that right; then {}", again(&[])),
        (Ending::Budget { flag }, _) => format!("{} {flag} MORE", again(&[flag])),
        (Ending::Blocked | Ending::ThreeBlocked, Some(task)) if task.mark == Mark::Open => {
            format!("ralph retry {} --note \"…\"; then {}", system::quote(&task.id), again(&[]))
        }
        (Ending::Blocked, _) => format!("ralph status, to see what is held up; then {}", again(&[])),
        _ => again(&[]),
    }
}
