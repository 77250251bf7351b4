use std::time::Duration;

use clap::Args;
use ralph_core::text;
use ralph_runner::process::{Cancel, Process};
use ralph_runner::{Error, Project, Result, Sight, disk};

use crate::flags::WhichPlan;
use crate::report::Account;

/// GitHub takes 65,536 characters.
const MAX_BODY: usize = 60_000;

#[derive(Debug, Args)]
pub struct Pr {
    #[command(flatten)]
    which: WhichPlan,
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
}

impl Pr {
    pub fn run(self, project: Project) -> Result<u8> {
        let sight = Sight::reviewed(&project, self.which.plan.as_deref())?;
        let (run, repo) = (sight.run()?, project.repo()?);
        which::which("gh").map_err(|_| {
            Error::refused(
                "the GitHub CLI, gh, is not installed",
                "install it and run `gh auth login`, or paste `ralph report` into a pull request",
            )
        })?;
        let body = run.path.join("pull-request.md");
        disk::write(&body, &*text::head(&Account::of(&sight, false)?.markdown(), MAX_BODY))?;
        let remote = ralph_runner::push(repo, &sight.branch, &Cancel::default())
            .map_err(|why| Error::refused(why, "put that right, and run `ralph pr` again"))?;
        say!(
            "Pushed {} to {}.",
            sight.branch,
            remote.ok_or_else(|| Error::refused(
                "the repository has no remote",
                "add one with `git remote add origin URL`"
            ))?
        );
        let title = text::one_line(sight.state.plan.name.as_ref().unwrap_or(&sight.target.name));
        let options = [
            ("--head", Some(sight.branch.clone())),
            ("--base", sight.state.start.base.clone()),
            ("--title", Some(title)),
            ("--body-file", Some(body.display().to_string())),
        ];
        let options = options.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten();
        let command = ["gh", "pr", "create"]
            .into_iter()
            .chain(self.draft.then_some("--draft"))
            .map(str::to_owned)
            .chain(options)
            .collect();
        let said = Process::new(command, &project.root, Some(Duration::from_mins(2))).output(&Cancel::default());
        say!(
            "{}",
            said.map_err(|why| Error::refused(
                format!("gh could not open the pull request: {why}"),
                "the branch is pushed; `gh auth status` checks the login"
            ))?
        );
        Ok(0)
    }
}
