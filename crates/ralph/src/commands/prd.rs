use std::path::PathBuf;

use clap::Args;
use ralph_core::document::{self, Kind};
use ralph_core::plan::Plan;
use ralph_core::text;
use ralph_runner::desk::Commission;
use ralph_runner::{Error, Project, Result};

use super::{convert, documents};
use crate::flags::AgentFlags;
use crate::output;

#[derive(Debug, Args)]
pub struct Prd {
    /// What you want built
    idea: String,
    /// The NAME in tasks/prd-NAME.md [default: from the idea]
    #[arg(long)]
    name: Option<String>,
    /// Where the plan goes
    #[arg(short, long, value_name = "FILE", default_value = "prd.json")]
    output: PathBuf,
    /// Ask no questions
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    agent: AgentFlags,
}

fn questions(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| line.starts_with(|c: char| c.is_ascii_digit())).take(5)
}

impl Prd {
    pub fn run(self, mut project: Project) -> Result<u8> {
        if self.idea.trim().is_empty() {
            return Err(Error::refused("the idea is empty", "say what you want built"));
        }
        let output = project.folder.join(&self.output);
        documents::require_free(&project, &output, "move it away, or choose another with --output")?;
        let words = self.name.as_ref().unwrap_or(&self.idea);
        let name = format!(
            "tasks/prd-{}.md",
            Some(text::slug(words, 32)).filter(|name| !name.is_empty()).unwrap_or_else(|| text::file_name(words))
        );
        let path = project.root.join(&name);
        let text = match documents::read(&path)? {
            Some(text) => (say!("{name} exists, so it is converted as it is."), text).1,
            None => match self.write(&mut project, &name)? {
                Ok(text) => documents::save(&project, &path, None, &text).map(|_| text)?,
                Err(code) => return Ok(code),
            },
        };
        let mut plan =
            Plan::parse(&name, text.as_bytes()).map_err(|faults| Error::input(&name, text.as_bytes(), faults))?;
        plan.overview += &format!("\n\nThe whole PRD, with what is out of scope, is in {name}");
        convert::write(&project, &plan, &name, &output)
    }

    fn write(&self, project: &mut Project, name: &str) -> Result<Result<String, u8>> {
        let mut given = vec![("The idea", self.idea.clone())];
        if !self.yes && output::is_interactive() {
            let check = |text: &str| {
                Vec::from_iter(questions(text).next().is_none().then(|| "It has no numbered questions.".to_owned()))
            };
            let asked = match documents::write(
                project,
                &self.agent,
                Commission { given: given.clone(), ..Commission::new(Kind::Questions, "questions.md", check) },
            )? {
                Ok(asked) => asked,
                failed => return Ok(failed),
            };
            say!("Press Enter to leave a question to the agent.");
            given.push((
                "Questions, with the user's answers",
                questions(&asked)
                    .filter_map(|question| Some(format!("{question}\n{}\n\n", output::ask(&format!("{question}\n>"))?)))
                    .collect(),
            ));
        }
        let check = |text: &str| document::check_tasks("prd.md", text).err().unwrap_or_default();
        documents::write(project, &self.agent, Commission { given, ..Commission::new(Kind::Prd, name, check) })
    }
}
