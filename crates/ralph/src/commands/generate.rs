//! The commands that print what is built into ralph.

use std::path::{Path, PathBuf};

use clap::{Args, CommandFactory};
use ralph_core::schema;
use ralph_runner::{At, Error, Project, Result};

use crate::cli::Cli;
use crate::output;

#[derive(Debug, Args)]
pub struct Guide {
    /// The step whose guide to print
    #[arg(value_parser = ["prd", "design", "plan", "review", "address"])]
    step: String,
}

impl Guide {
    pub fn run(self, project: Project) -> Result<u8> {
        let name = format!("guide-{}.md", self.step);
        output::print(
            &project
                .prompts()?
                .guide(&name)
                .map_err(|fault| Error::input(&name, b"", ralph_core::Fault::new(fault.message)))?,
        );
        Ok(0)
    }
}

#[derive(Debug, Args)]
pub struct Schema {
    /// The file that it describes
    #[arg(value_parser = ["config", "prd"])]
    file: String,
}

impl Schema {
    pub fn run(self) -> u8 {
        output::print_raw(format!(
            "{:#}\n",
            if self.file == "prd" { schema::prd() } else { schema::config() }.as_value()
        ));
        0
    }
}

#[derive(Debug, Args)]
pub struct Completions {
    /// The shell to print them for
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run(self) -> u8 {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "ralph", &mut script);
        output::print_raw(script);
        0
    }
}

#[derive(Debug, Args)]
pub struct Man {
    /// The folder for a page for each command, such as ~/.local/share/man/man1 [default: print the main page]
    #[arg(value_name = "DIR")]
    pages: Option<PathBuf>,
}

impl Man {
    pub fn run(self, folder: &Path) -> Result<u8> {
        let Some(pages) = self.pages.map(|pages| folder.join(pages)) else {
            clap_mangen::Man::new(Cli::command()).render(&mut std::io::stdout()).ok();
            return Ok(0);
        };
        std::fs::create_dir_all(&pages).and_then(|()| clap_mangen::generate_to(Cli::command(), &pages)).at(&pages)?;
        say!("Wrote the man pages to {}", pages.display());
        Ok(0)
    }
}
