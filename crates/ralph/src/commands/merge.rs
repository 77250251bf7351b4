use clap::Args;
use ralph_core::config::Settings;
use ralph_core::text;
use ralph_runner::{Error, Project, Request, Result, Sight, Source};

use crate::flags::{GateFlags, WhichPlan};
use crate::output;
use crate::view::summary;

#[derive(Debug, Args)]
pub struct Merge {
    #[command(flatten)]
    which: WhichPlan,
    /// The message of the merge commit
    #[arg(short, long, value_name = "TEXT")]
    message: Option<String>,
    /// Let gates and hooks write anywhere
    #[arg(long)]
    no_sandbox: bool,
    #[command(flatten)]
    gates: GateFlags,
}

impl Merge {
    pub fn run(self, project: Project) -> Result<u8> {
        merge(
            &project,
            self.which.plan.as_deref(),
            self.gates.over(Settings { merge_message: self.message, ..Settings::default() }),
            self.no_sandbox,
        )
    }
}

/// The end of a run with `--merge`.
pub fn merge(project: &Project, plan: Option<&str>, flags: Settings, no_sandbox: bool) -> Result<u8> {
    let sight = Sight::reviewed(project, plan)?;
    let (plan, repo) = (&sight.state.plan, project.repo()?);
    let tip = sight.tip.as_ref().filter(|_| sight.state.settings().commits());
    let tip = tip.ok_or_else(|| {
        Error::refused(format!("there is no branch {} to merge", sight.branch), "`ralph run` makes it")
    })?;
    if !plan.is_complete() {
        say!(
            "Nothing was merged: {} not done.",
            text::count(plan.total() - plan.done(), "task")
                + if plan.total() - plan.done() == 1 { " is" } else { " are" }
        );
        output::next(format!("ralph run {} --merge", summary::plan_argument(project, &sight.target.plan.name)));
        return Ok(1);
    }
    if let Some(base) = &sight.state.start.base
        && repo.branch(base)?.map(|base| repo.is_ancestor(tip, &base)).transpose()? == Some(true)
    {
        say!("{} is in {base} already.", sight.branch);
        return Ok(0);
    }
    let flags = Settings { merge: Some(true), ..flags }.after(sight.state.settings(), &sight.branch);
    super::run::request(
        project,
        &Request { source: Source::Plan(Some(sight.target.plan.path.display().to_string())), flags, no_sandbox },
    )
}
