use clap::Args;
use ralph_core::document::{self, Kind, Question};
use ralph_core::text;
use ralph_runner::desk::Commission;
use ralph_runner::{Error, Project, Result};

use super::documents::{self, Receipt};
use crate::flags::AgentFlags;
use crate::output;

#[derive(Debug, Args)]
pub struct Design {
    /// The project, under ralph/projects/
    pub name: String,
    /// What you want built; not needed once there is a design
    pub idea: Option<String>,
    /// Ask nothing: the agent settles each open question as it recommends
    #[arg(short, long)]
    pub yes: bool,
    #[command(flatten)]
    pub agent: AgentFlags,
}

pub fn open_questions(design: &str) -> Vec<Question> {
    document::questions(design).into_iter().filter(|question| question.answer.is_none()).collect()
}

impl Design {
    pub fn run(self, mut project: Project) -> Result<u8> {
        let open = match self.settle(&mut project)? {
            Ok(open) => open,
            Err(code) => return Ok(code),
        };
        output::next(if open {
            format!("answer them in the file; then ralph design {}", self.name)
        } else {
            format!("ralph plan {}", self.name)
        });
        Ok(0)
    }

    /// Writes the design and works answers into it, until there are no new ones. Says whether questions are still open.
    pub fn settle(&self, project: &mut Project) -> Result<Result<bool, u8>> {
        let name = documents::of_project(&self.name, "design.md")?;
        let path = project.root.join(&name);
        loop {
            let (current, receipt) = (documents::read(&path)?, Receipt::of(project, &name));
            let is_new_idea = self.idea.is_some() && self.idea != receipt.idea;
            let Some(design) =
                current.as_ref().filter(|design| !document::questions_differ(design, &receipt.text) && !is_new_idea)
            else {
                match self.write(project, &name, current, receipt)? {
                    Ok(()) => continue,
                    Err(code) => return Ok(Err(code)),
                }
            };
            let open = open_questions(design);
            let ask = |question: &Question| {
                Some((
                    question.number,
                    output::ask(&format!("{}. {}\n(Enter leaves it open) >", question.number, question.text))?,
                ))
            };
            let leave = |question: &Question| Some((question.number, "As the design recommends.".to_owned()));
            let given: Vec<_> = if self.yes {
                open.iter().filter_map(leave).collect()
            } else {
                open.iter().filter(|_| output::is_interactive()).filter_map(ask).collect()
            };
            let answered = document::record_answers(design, &given);
            if answered == *design {
                if !open.is_empty() {
                    say!(
                        "{name} has {}. Replace each `_(Open)_` with `_Resolved:_` and your answer.",
                        text::count(open.len(), "open question")
                    );
                }
                open.iter().for_each(|question| say!("  {}. {}", question.number, question.text));
                return Ok(Ok(!open.is_empty()));
            }
            documents::save(project, &path, Some(design), &answered)?;
            if self.yes {
                // The design has its own recommendations in it already.
                Receipt { text: answered, ..receipt }.keep(project, &name)?;
            }
        }
    }

    fn write(
        &self,
        project: &mut Project,
        name: &str,
        current: Option<String>,
        receipt: Receipt,
    ) -> Result<Result<(), u8>> {
        let idea = self.idea.clone().or(receipt.idea).filter(|idea| !idea.trim().is_empty());
        if idea.is_none() && current.is_none() {
            return Err(Error::refused(
                format!("there is no {name} yet"),
                format!("say what you want built: `ralph design {} \"idea\"`", self.name),
            ));
        }
        let (earlier, last_written, settles) = (current.clone().unwrap_or_default(), receipt.text, self.yes);
        let check = move |design: &str| document::check_design(design, &earlier, &last_written);
        let mut commission = Commission { draft: current.clone(), ..Commission::new(Kind::Design, name, check) };
        commission.given.extend(idea.clone().map(|idea| ("The idea", idea)).into_iter().chain([documents::today()]));
        let answers: String = document::questions(current.as_deref().unwrap_or_default())
            .iter()
            .filter_map(|question| Some(format!("{}\n{}\n\n", question.text, question.answer.as_ref()?)))
            .collect();
        commission.given.extend((!answers.is_empty()).then_some(("Answers to work into the design", answers)));
        commission.given.extend(settles.then(|| {
            ("Open questions", "Nobody will answer. Resolve each with the option that you recommend.".to_owned())
        }));
        let text = match documents::write(project, &self.agent, commission)? {
            Ok(text) => text,
            Err(code) => return Ok(Err(code)),
        };
        documents::save(project, &project.root.join(name), current.as_deref(), &text)?;
        Receipt { text, idea: self.idea.clone().or(idea), versions: receipt.versions + 1 }.keep(project, name).map(Ok)
    }
}
