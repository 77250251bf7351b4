//! The whole path. Which step is next is read from the documents, so the same command resumes.

use clap::Args;
use ralph_core::config::Settings;
use ralph_core::document;
use ralph_core::plan::Mark;
use ralph_runner::{Project, Request, Result, Sight, Source};

use super::design::Design;
use super::documents::{self, Receipt};
use super::plan::Plan;
use super::{merge, review, run};
use crate::flags::RunFlags;
use crate::output;

const ROUNDS: u32 = 2;

#[derive(Debug, Args)]
pub struct Ship {
    /// The project, under ralph/projects/
    name: String,
    /// What you want built; not needed once there is a design or a plan
    idea: Option<String>,
    /// Do not stop for open questions: the agent settles each as it recommends
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    flags: RunFlags,
}

impl Ship {
    pub fn run(self, mut project: Project) -> Result<u8> {
        let (name, agent) = (self.name.clone(), self.flags.agent.clone());
        let plan = project.root.join(documents::of_project(&name, "plan.md")?);
        if Sight::of_plan(&project, &plan).is_err() && !plan.exists() {
            match (Design { name: name.clone(), idea: self.idea.clone(), yes: self.yes, agent: agent.clone() })
                .settle(&mut project)?
            {
                Ok(false) => {}
                Ok(true) => {
                    output::next("answer them in the file, or add --yes; then the same command");
                    return Ok(1);
                }
                Err(code) => return Ok(code),
            }
            if let code @ 1.. =
                (Plan { name: name.clone(), description: None, agent: agent.clone() }).write(&mut project)?
            {
                return Ok(code);
            }
        }
        let plan = Some(plan.display().to_string());
        let Request { flags, no_sandbox, .. } = self.flags.request(Source::Plan(None));
        let step = |source| {
            run::request(
                &project,
                &Request { source, flags: Settings { merge: Some(false), ..flags.clone() }, no_sandbox },
            )
        };
        let mut code = step(Source::Plan(plan.clone()))?;
        while code == 0 {
            let sight = Sight::reviewed(&project, plan.as_deref())?;
            let review = sight.text(&sight.target.review)?;
            let has_round_left = Receipt::of(&project, &sight.target.review.name).versions < ROUNDS;
            code = match () {
                _ if document::findings(&review).iter().any(|finding| finding.mark == Mark::Open) => {
                    step(Source::Review(plan.clone()))?
                }
                _ if review.is_empty() || review.contains("**FIXED**") && has_round_left => {
                    review::write(&sight, &agent)?.err().unwrap_or(0)
                }
                _ if flags.merge.or(project.config()?.0.settings.merge) == Some(true) => {
                    return merge::merge(&project, plan.as_deref(), flags, no_sandbox);
                }
                _ => {
                    output::next(format!("ralph merge {name}, or ralph pr {name}"));
                    break;
                }
            };
        }
        Ok(code)
    }
}
