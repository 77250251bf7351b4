use clap::Args;
use ralph_core::plan::Mark;
use ralph_core::text;
use ralph_runner::{Error, Project, Result, Sight, housekeeping};

use crate::flags::WhichPlan;

#[derive(Debug, Args)]
pub struct Reset {
    #[command(flatten)]
    which: WhichPlan,
    /// Also reopen these tasks, or with none named, all
    #[arg(long, value_name = "TASK", num_args = 0.., value_delimiter = ',')]
    tasks: Option<Vec<String>>,
}

impl Reset {
    pub fn run(self, project: Project) -> Result<u8> {
        let sight = Sight::reviewed(&project, self.which.plan.as_deref())?;
        if sight.live {
            return Err(Error::refused(
                "the run is live",
                "end it first with `ralph stop`, or untick tasks in the plan as it runs",
            ));
        }
        let mut tasks = match self.tasks.as_deref() {
            Some([]) => sight.state.plan.tasks.iter().collect(),
            named => named.unwrap_or_default().iter().map(|task| sight.task(task)).collect::<Result<Vec<_>>>()?,
        };
        tasks.retain(|task| task.mark == Mark::Done);
        tasks.sort_by_key(|task| &task.id);
        tasks.dedup_by_key(|task| &task.id);
        if !tasks.is_empty() {
            housekeeping::reopen(&sight, &tasks)?;
        }
        if self.tasks.is_some() {
            say!("Reopened {} in {}.", text::count(tasks.len(), "task"), sight.target.plan.name);
        }
        match housekeeping::archive_progress(&sight)? {
            Some(archive) => say!(
                "Moved the notes to {}; {} keeps the pinned patterns.",
                project.name_of(&archive),
                sight.target.progress.name
            ),
            None => say!("There are no notes to archive."),
        }
        Ok(0)
    }
}
