use clap::Args;
use ralph_core::plan::Plan;
use ralph_core::run::{Ending, Event};
use ralph_core::text;
use ralph_runner::{Error, Prepared, Project, Request, Result, Source};

use super::documents;
use crate::errors;
use crate::flags::{RunFlags, WhichPlan};
use crate::output::{self, bold, dim};
use crate::view::{View, summary};

#[derive(Debug, Args)]
pub struct Run {
    /// A file, or a project under ralph/projects/ [default: prd.json, PRD.md, tasks.yaml, IMPLEMENTATION_PLAN.md, …]
    plan: Option<String>,
    /// Short for --max-iterations
    #[arg(value_name = "N", conflicts_with = "max_iterations")]
    cap: Option<u32>,
    /// Do this one task, with no plan
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    task: Option<String>,
    /// Show the order, the agent, the gates and the first prompt; call nothing and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Print one JSON event a line
    #[arg(long, conflicts_with = "dry_run")]
    pub json: bool,
    /// This is the ralph that `ralph start` has put in the background.
    #[arg(long, hide = true)]
    pub detached: bool,
    #[command(flatten)]
    flags: RunFlags,
}

impl Run {
    pub fn run(self, project: Project) -> Result<u8> {
        let view = if self.json { View::Json } else { View::Lines };
        self.run_with(project, view)
    }

    pub fn run_with(mut self, mut project: Project, view: View) -> Result<u8> {
        let is_number = |word: &mut String| {
            self.cap.is_none() && word.parse::<u32>().is_ok() && !project.folder.join(&word).exists()
        };
        let cap = self.plan.take_if(is_number).and_then(|number| number.parse().ok());
        self.flags.max_iterations = self.flags.max_iterations.or(self.cap).or(cap);
        let mut request = self.flags.request(match (self.task, self.plan) {
            (Some(_), Some(plan)) => {
                return Err(Error::refused(
                    format!("--task needs no plan, but `{plan}` was given as one"),
                    "put the whole task in quotes",
                ));
            }
            (Some(text), None) => Source::Task { text, plan: None },
            (None, plan) => Source::Plan(plan),
        });
        if self.dry_run {
            return dry_run(&Prepared::look(&project, &request)?);
        }
        let prepared = Prepared::new(&project, &request)?;
        let (Source::Task { text, plan }, true) =
            (&mut request.source, prepared.is_new_task && prepared.config.settings.team == Some(true))
        else {
            return execute(prepared, view);
        };
        let commission = documents::tasks("tasks.json", text);
        match documents::write_with(view, &mut project, &self.flags.agent, commission)? {
            Ok(written) => *plan = Some(written),
            Err(code) => return Ok(code),
        }
        execute(Prepared::new(&project, &request)?, view)
    }
}

#[derive(Debug, Args)]
pub struct Address {
    #[command(flatten)]
    which: WhichPlan,
    #[command(flatten)]
    flags: RunFlags,
}

impl Address {
    pub fn run(self, project: Project) -> Result<u8> {
        request(&project, &self.flags.request(Source::Review(self.which.plan)))
    }
}

pub fn request(project: &Project, request: &Request) -> Result<u8> {
    execute(Prepared::new(project, request)?, View::Lines)
}

pub fn step(project: &Project, request: &Request) -> Result<u8> {
    execute(Prepared::new(project, request)?, View::Step)
}

fn execute(prepared: Prepared, view: View) -> Result<u8> {
    if prepared.is_finished() {
        prepared.notice.iter().for_each(|notice| complain!("note: {notice}"));
        match view {
            View::Json => output::print_json(&ralph_core::run::Entry {
                event: Event::RunEnded { ending: Ending::Complete },
                at: jiff::Timestamp::now(),
            }),
            _ => say!("Nothing to do: {} has no open tasks.", prepared.target.plan.name),
        }
        return Ok(0);
    }
    prepared.warnings.iter().for_each(errors::warn);
    if view.has_lines() {
        summary::header(&prepared);
        say!("");
    }
    let (folder, cast) = (prepared.project.folder.clone(), prepared.cast.clone());
    let (ending, state) = view.show(|watcher| prepared.run(watcher).inspect(leave_after_signal));
    let ending = ending?;
    match view {
        View::Lines | View::Step => {
            let next = summary::ending(&Project::open(&folder)?, &cast, &state, &ending);
            if view == View::Lines || ending != Ending::Complete {
                output::next(next);
            }
        }
        _ if ending.exit_code() == 2 => complain!("error: {ending}"),
        _ => {}
    }
    Ok(ending.exit_code())
}

/// Whoever sent the signal must not be kept waiting by a pipe that nobody reads.
fn leave_after_signal(ending: &Ending) {
    if let Ending::Signal { .. } = ending {
        let code = ending.exit_code().into();
        std::thread::spawn(move || {
            std::thread::sleep(std::time::Duration::from_secs(2));
            std::process::exit(code)
        });
    }
}

pub fn list_order(plan: &Plan) {
    for (at, task) in plan.order().into_iter().enumerate() {
        let needs: Vec<_> = task.depends_on.iter().map(|&at| &plan.tasks[at].id).collect();
        let needs = if needs.is_empty() { String::new() } else { dim(format!(" after {}", text::list(&needs))) };
        say!("{:>4}. {}{needs}", at + 1, text::head(&task.label(), 100));
        task.gates.iter().for_each(|gate| say!("      {}", dim(format!("gate: {}", text::one_line(&gate.command)))));
    }
}

fn dry_run(prepared: &Prepared) -> Result<u8> {
    prepared.warnings.iter().for_each(errors::warn);
    summary::header(prepared);
    say!("\n{}", bold("Order"));
    list_order(&prepared.plan);
    prepared.first_prompt()?.into_iter().for_each(|prompt| say!("\n{}\n\n{prompt}", bold("First prompt")));
    Ok(0)
}
