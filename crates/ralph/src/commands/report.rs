use std::path::PathBuf;

use clap::Args;
use ralph_runner::{Project, Result, Sight, disk};

use crate::flags::WhichPlan;
use crate::output;
use crate::report::Account;

#[derive(Debug, Args)]
pub struct Report {
    #[command(flatten)]
    which: WhichPlan,
    /// Make one self-contained page. On a terminal it is saved in the run's folder; piped, it is printed
    #[arg(long)]
    html: bool,
    /// Write it to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Report {
    pub fn run(self, project: Project) -> Result<u8> {
        let sight = Sight::new(&project, self.which.plan.as_deref())?;
        let account = Account::of(&sight, self.html)?;
        let text = if self.html { account.html() } else { account.markdown() };
        let in_run_folder = (self.html && std::io::IsTerminal::is_terminal(&std::io::stdout()))
            .then_some(sight.run()?.path.join("report.html"));
        match self.output.map(|path| project.folder.join(path)).or(in_run_folder) {
            Some(path) => {
                disk::replace(&path, output::render(&text, false)).map(|()| say!("Wrote {}", path.display()))?
            }
            None => output::print(&text),
        }
        Ok(0)
    }
}
