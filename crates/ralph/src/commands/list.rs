use clap::Args;
use ralph_runner::journal::RunFolder;
use ralph_runner::{Project, Result, Sight, housekeeping};

use super::status;
use crate::output::{self, bold, dim};

#[derive(Debug, Args)]
pub struct List {
    /// The runs of every repository that you have used ralph in
    #[arg(long)]
    all: bool,
}

impl List {
    pub fn run(self, project: Project) -> Result<u8> {
        let projects = if self.all {
            housekeeping::checkouts()?.iter().filter_map(|root| Project::open(root).ok()).collect()
        } else {
            vec![project]
        };
        let mut is_empty = true;
        for project in &projects {
            let runs: Vec<_> = project.repo.iter().flat_map(|repo| RunFolder::all(repo)).collect();
            let width = runs.iter().map(|(run, _)| run.name.len()).max().unwrap_or(0);
            if self.all && !runs.is_empty() {
                say!("{}", bold(project.root.display()));
            }
            for (run, start) in runs {
                is_empty = false;
                let about = Sight::of_run(project, run.clone(), &start).map_or_else(dim, |sight| {
                    let (plan, condition) = (&sight.state.plan, sight.condition());
                    let (gap, done) =
                        (" ".repeat(8 - condition.to_string().len()), format!("{}/{}", plan.done(), plan.total()));
                    format!(
                        "{}{gap} {done:>7}  {}  {} on {}",
                        status::condition(condition),
                        output::local_time(sight.state.last_event_at, "%F %R"),
                        start.plan,
                        start.branch
                    )
                });
                say!("{:width$}  {about}", run.name);
            }
        }
        if is_empty {
            say!("There have been no runs.");
        }
        Ok(0)
    }
}
