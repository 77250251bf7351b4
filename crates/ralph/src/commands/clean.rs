use clap::Args;
use indicatif::DecimalBytes;
use ralph_runner::{Project, Result, housekeeping};

use crate::output;

#[derive(Debug, Args)]
pub struct Clean {
    /// Only list what would go
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

impl Clean {
    pub fn run(self, project: Project) -> Result<u8> {
        let leftovers =
            project.repo.as_ref().map(|repo| housekeeping::leftovers(repo)).transpose()?.unwrap_or_default();
        if leftovers.is_empty() {
            say!("There is nothing to remove.");
            return Ok(0);
        }
        leftovers
            .iter()
            .for_each(|leftover| say!("{:>10}  {}", DecimalBytes(leftover.bytes).to_string(), leftover.what));
        let total = DecimalBytes(leftovers.iter().map(|leftover| leftover.bytes).sum());
        let agrees = || {
            output::ask(&format!("Remove these {total}? [y/N]"))
                .is_some_and(|answer| answer.to_lowercase().starts_with('y'))
        };
        if self.dry_run || !self.yes && output::is_interactive() && !agrees() {
            say!("Nothing was removed; {total} can go.");
            return Ok(0);
        }
        let repo = project.repo()?;
        leftovers.into_iter().try_for_each(|leftover| leftover.remove(repo))?;
        say!("Removed {total}.");
        Ok(0)
    }
}
