//! The commands.

use std::path::PathBuf;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use ralph_runner::{Project, Result};

use crate::commands::*;
use crate::flags::WhichPlan;

/// `ralph --help`: each stage with what it is for, and its commands.
const STAGES: [(&str, &str, &str); 7] = [
    ("Set up", "See it work, and get a project ready", "demo init analyze doctor validate convert"),
    ("Plan", "Have an agent write the documents", "prd design plan guide"),
    ("Run", "Work through a plan, here or in the background; or go from idea to merge", "run start ship"),
    ("Watch", "Look in on a run", "status watch logs diff report list wait"),
    ("Steer", "Correct its course", "pause resume stop steer retry skip undo"),
    ("Finish", "Review the result, merge it, and tidy up", "review address merge pr reset clean"),
    ("Fit in", "Files for agents, editors and shells", "skill schema completions man"),
];

/// Has a coding agent work through your plan unattended, and lands only proven work
#[derive(Debug, Parser)]
#[command(name = "ralph", version, arg_required_else_help = true)]
pub struct Cli {
    /// Act as if started in this folder
    #[arg(short = 'C', value_name = "DIR", global = true, default_value = ".", hide_default_value = true)]
    folder: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Run the real loop on a small new project, with a scripted agent
    Demo(demo::Demo),
    /// Write a config and a PROJECT_SPEC.md from what the project holds
    Init(init::Init),
    /// Refresh PROJECT_SPEC.md, keeping what you wrote in it
    Analyze(analyze::Analyze),
    /// Check git, the agents, the plan, the config, the gates and the state folder
    Doctor(WhichPlan),
    /// Check the plan and the config, and show how the plan is read
    Validate(validate::Validate),
    /// Write a plan as JSON, YAML or Markdown
    Convert(convert::Convert),
    /// Turn an idea into stories, in tasks/prd-NAME.md and prd.json
    Prd(prd::Prd),
    /// Write a project's design.md, or work your answers into it
    Design(design::Design),
    /// Write a project's plan.md, in phases
    Plan(plan::Plan),
    /// Print the guide of a step, for use in an interactive agent
    Guide(generate::Guide),
    /// Work through a plan, and land each task once it is proven
    Run(run::Run),
    /// As run, but in the background
    Start(run::Run),
    /// Design, plan, run, review and address, going on from the documents that exist
    Ship(ship::Ship),
    /// Show where a plan and its run stand
    Status(status::Status),
    /// Follow and steer a run on a dashboard
    Watch(WhichPlan),
    /// Print the transcript of a run, or of one task
    Logs(logs::Logs),
    /// Show a task's commit, or its last attempt
    Diff(steer::OnTask),
    /// Print each task with its evidence, or write that as a page
    Report(report::Report),
    /// List the runs of this repository
    List(list::List),
    /// Wait for the run to end, and exit with its code
    Wait(WhichPlan),
    /// Start no more calls until resumed
    Pause(WhichPlan),
    /// Go on after a pause
    Resume(WhichPlan),
    /// End the run after the attempts in flight
    Stop(steer::Stop),
    /// Add a hint to every later prompt
    Steer(steer::Steer),
    /// Give a blocked or skipped task new attempts
    Retry(steer::Retry),
    /// Set a task aside until it is retried
    Skip(steer::OnTask),
    /// Revert a task with a gated commit, and reopen it
    Undo(steer::OnTask),
    /// Write review.md; exits 1 while a Critical finding is open
    Review(review::Review),
    /// Work through the findings of the review
    Address(run::Address),
    /// Merge a finished run into its base, once the result passes the gates
    Merge(merge::Merge),
    /// Push the branch and open a pull request with gh
    Pr(pr::Pr),
    /// Archive the notes, and reopen tasks
    Reset(reset::Reset),
    /// Remove slots, and the logs and saved attempts of finished runs
    Clean(clean::Clean),
    /// Teach Claude Code and Codex to use ralph
    #[command(subcommand)]
    Skill(skill::Skill),
    /// Print the JSON Schema of the config or of prd.json
    Schema(generate::Schema),
    /// Print completions for a shell
    Completions(generate::Completions),
    /// Write man pages
    Man(generate::Man),
    #[command(hide = true)]
    DemoAgent,
}

impl Cli {
    pub fn read() -> Self {
        let stages: String = STAGES
            .iter()
            .map(|(stage, purpose, commands)| format!("{stage:8}{purpose}\n        {}\n", commands.replace(' ', "  ")))
            .collect();
        let template = format!(
            "{{about}}\n\nUsage: ralph [-C DIR] <COMMAND>\n\n{stages}\nNew here? Try `ralph demo`, then `ralph run`. `ralph COMMAND --help` says more.\n"
        );
        Self::from_arg_matches(&Self::command().help_template(template).get_matches())
            .unwrap_or_else(|error| error.exit())
    }

    /// Gives the exit code.
    pub fn run(self) -> Result<u8> {
        let project = || Project::open(&self.folder);
        match self.command {
            Command::Demo(command) => command.run(&self.folder),
            Command::Init(command) => command.run(project()?),
            Command::Analyze(command) => command.run(project()?),
            Command::Doctor(which) => doctor::run(&self.folder, which),
            Command::Validate(command) => command.run(project()?),
            Command::Convert(command) => command.run(project()?),
            Command::Prd(command) => command.run(project()?),
            Command::Design(command) => command.run(project()?),
            Command::Plan(command) => command.run(project()?),
            Command::Guide(command) => command.run(project()?),
            Command::Run(command) => command.run(project()?),
            Command::Start(command) => start::run(command, project()?),
            Command::Ship(command) => command.run(project()?),
            Command::Status(command) => command.run(project()?),
            Command::Watch(which) => crate::watch::run(project()?, which),
            Command::Logs(command) => command.run(project()?),
            Command::Diff(command) => command.diff(project()?),
            Command::Report(command) => command.run(project()?),
            Command::List(command) => command.run(project()?),
            Command::Wait(which) => status::wait(project()?, which),
            Command::Pause(which) => steer::pause(project()?, which, true),
            Command::Resume(which) => steer::pause(project()?, which, false),
            Command::Stop(command) => command.run(project()?),
            Command::Steer(command) => command.run(project()?),
            Command::Retry(command) => command.run(project()?),
            Command::Skip(command) => command.skip(project()?),
            Command::Undo(command) => command.undo(project()?),
            Command::Review(command) => command.run(project()?),
            Command::Address(command) => command.run(project()?),
            Command::Merge(command) => command.run(project()?),
            Command::Pr(command) => command.run(project()?),
            Command::Reset(command) => command.run(project()?),
            Command::Clean(command) => command.run(project()?),
            Command::Skill(command) => command.run(project()?),
            Command::Schema(command) => Ok(command.run()),
            Command::Completions(command) => Ok(command.run()),
            Command::Man(command) => command.run(&self.folder),
            Command::DemoAgent => demo::act(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_help_has_every_command_in_a_stage() {
        let cli = Cli::command();
        let shown: Vec<_> =
            cli.get_subcommands().filter(|command| !command.is_hide_set()).map(|command| command.get_name()).collect();
        assert_eq!(shown, STAGES.iter().flat_map(|(.., commands)| commands.split(' ')).collect::<Vec<_>>());
        cli.debug_assert();
    }
}
