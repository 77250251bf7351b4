//! The commands that correct a run's course, live or not.

use clap::Args;
use ralph_core::plan::{Mark, Task};
use ralph_core::run::{Ending, Event};
use ralph_core::text;
use ralph_runner::{Error, Project, Result, Sight, control};

use crate::flags::{WhichPlan, WhichRun};
use crate::output::{self, bold, cyan, green, red};
use crate::view::{View, summary};

/// A prompt has room for about this much of them.
const MAX_HINTS: usize = 2000;

/// Sends an event that outlasts the invocation, and says what it does.
fn send(sight: &Sight, event: Event, effect: &str) -> Result<u8> {
    let is_live = control::send(&sight.next_run()?, event)?;
    say!("{effect}");
    if !is_live {
        output::next(format!("ralph run {}", summary::plan_argument(&sight.project, &sight.target.plan.name)));
    }
    Ok(0)
}

fn require_room(earlier: &[String], text: &str) -> Result<()> {
    match earlier.iter().map(|hint| hint.len() + 1).sum::<usize>() + text.len() {
        _ if text.trim().is_empty() => Err(Error::refused("the text is empty", "say what the agent should know")),
        ..=MAX_HINTS => Ok(()),
        _ => Err(Error::refused(
            format!("a prompt has room for {MAX_HINTS} bytes of these, the earlier ones included"),
            "put longer text into the plan, or clear old hints with `ralph steer --clear`",
        )),
    }
}

pub fn pause(project: Project, which: WhichPlan, pauses: bool) -> Result<u8> {
    if !control::send(
        &Sight::new(&project, which.plan.as_deref())?.next_run()?,
        if pauses { Event::Paused } else { Event::Resumed },
    )? {
        return Err(Error::refused("the run is not live", "`ralph run` or `ralph start` goes on with it"));
    }
    say!(
        "{}",
        if pauses {
            "Paused: calls in flight will finish, and no more start until `ralph resume`."
        } else {
            "Resumed."
        }
    );
    Ok(0)
}

#[derive(Debug, Args)]
pub struct Stop {
    /// End the attempts in flight too, keeping their work, and return when everything has ended
    #[arg(long)]
    now: bool,
    #[command(flatten)]
    which: WhichPlan,
}

impl Stop {
    pub fn run(self, project: Project) -> Result<u8> {
        let sight = Sight::new(&project, self.which.plan.as_deref())?;
        let stop = |run| control::send(run, Event::Stopping { ending: Ending::Stopped { now: self.now } });
        match sight.run.as_ref().map(stop).transpose()? {
            Some(true) if self.now => {
                control::wait_for_end(sight.run()?);
                say!("Stopped.");
            }
            Some(true) => say!("The run will stop after the attempts in flight; `ralph wait` waits for that."),
            _ => say!("No run is live."),
        }
        Ok(0)
    }
}

#[derive(Debug, Args)]
pub struct Steer {
    /// What every later call should know
    #[arg(required_unless_present = "clear")]
    text: Option<String>,
    /// Remove all hints
    #[arg(long, conflicts_with = "text")]
    clear: bool,
    #[command(flatten)]
    which: WhichRun,
}

impl Steer {
    pub fn run(self, project: Project) -> Result<u8> {
        let sight = Sight::new(&project, self.which.plan.as_deref())?;
        self.text.iter().try_for_each(|text| require_room(&sight.state.steering.hints, text))?;
        send(
            &sight,
            Event::Steered { text: self.text },
            if self.clear {
                "The hints are cleared."
            } else {
                "Every later prompt has this hint, until `ralph steer --clear`."
            },
        )
    }
}

#[derive(Debug, Args)]
pub struct OnTask {
    /// A task's id or title, or the start of one
    task: String,
    #[command(flatten)]
    which: WhichRun,
}

fn require_open(task: &Task) -> Result<()> {
    match task.mark {
        Mark::Open => Ok(()),
        Mark::Done => Err(Error::refused(
            format!("{} is done", task.label()),
            "untick it in the plan, or take it back with `ralph undo`",
        )),
        _ => Err(Error::refused(format!("the plan itself holds {} back", task.label()), "change its mark there")),
    }
}

impl OnTask {
    fn look(&self, project: &Project) -> Result<Sight> {
        Sight::having(project, self.which.plan.as_deref(), &self.task)
    }

    pub fn skip(self, project: Project) -> Result<u8> {
        let sight = self.look(&project)?;
        let task = sight.task(&self.task)?;
        require_open(task)?;
        send(
            &sight,
            Event::Skipped { task: task.id.clone() },
            &format!("{} is set aside until `ralph retry`; tasks that depend on it wait.", task.label()),
        )
    }

    pub fn undo(self, project: Project) -> Result<u8> {
        let sight = self.look(&project)?;
        let task = sight.task(&self.task)?;
        match View::Lines.show(|watcher| ralph_runner::undo(&sight, task, watcher)).0? {
            Ok(undone) => {
                if !undone.dependents.is_empty() {
                    say!(
                        "{}",
                        output::warning(format!(
                            "these depend on it, and stay done: {}",
                            text::list(&undone.dependents)
                        ))
                    );
                }
                say!("{} is reverted by {}, and open again.", task.label(), undone.commit.short());
                Ok(0)
            }
            Err(why) => {
                say!("Nothing was undone: {why}");
                Ok(1)
            }
        }
    }

    pub fn diff(self, project: Project) -> Result<u8> {
        let sight = self.look(&project)?;
        let task = sight.task(&self.task)?;
        let patch = sight.patch_of(task, sight.commit_of(task)?.as_ref())?;
        let patch = patch.ok_or_else(|| {
            Error::refused(
                format!("{} has no commit and no saved attempt", task.label()),
                "`ralph logs` shows what has happened",
            )
        })?;
        output::print(&colour_patch(&patch));
        Ok(0)
    }
}

pub fn colour_patch(patch: &str) -> String {
    let colour = |line: &str| match line.as_bytes() {
        [b'd', ..] | [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => bold(line),
        [b'+', ..] => green(line),
        [b'-', ..] => red(line),
        [b'@', ..] => cyan(line),
        _ => line.to_owned(),
    };
    patch.lines().map(|line| colour(line) + "\n").collect()
}

#[derive(Debug, Args)]
pub struct Retry {
    #[command(flatten)]
    on: OnTask,
    /// An answer or a hint, for this task's prompts
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
}

impl Retry {
    pub fn run(self, project: Project) -> Result<u8> {
        let sight = self.on.look(&project)?;
        let task = sight.task(&self.on.task)?;
        require_open(task)?;
        self.note.iter().try_for_each(|note| require_room(&[], note))?;
        send(
            &sight,
            Event::Retried { task: task.id.clone(), note: self.note },
            &format!("{} gets new attempts.", task.label()),
        )
    }
}
