//! The whole path. Which step is next is read from the documents, so the same command resumes.

use std::ops::ControlFlow;
use std::time::Instant;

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
use crate::{output, view};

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
        let (began, configured, mut has_run) = (Instant::now(), project.config()?.0.settings, false);
        loop {
            let Some(flags) = self.flags.less(&configured, view::spent(), began.elapsed()) else {
                say!("{} a cap or a budget is used up; the same command goes on", output::yellow("Stopped:"));
                return Ok(1);
            };
            if let ControlFlow::Break(code) = self.step(&mut project, &flags, configured.merge, &mut has_run)? {
                return Ok(code);
            }
        }
    }

    fn step(
        &self,
        project: &mut Project,
        flags: &RunFlags,
        merges: Option<bool>,
        has_run: &mut bool,
    ) -> Result<ControlFlow<u8>> {
        let unless_failed = |code: u8| if code == 0 { ControlFlow::Continue(()) } else { ControlFlow::Break(code) };
        let (name, agent) = (self.name.clone(), flags.agent.clone());
        let path = project.root.join(documents::of_project(&name, "plan.md")?);
        if !path.exists() && Sight::of_plan(project, &path).is_err() {
            let design = Design { name: name.clone(), idea: self.idea.clone(), yes: self.yes, agent: agent.clone() };
            let calls = view::spent().calls;
            return Ok(match design.settle(project)? {
                Ok(false) if view::spent().calls > calls => ControlFlow::Continue(()),
                Ok(false) => unless_failed(Plan { name, description: None, agent }.write(project)?),
                Ok(true) => {
                    output::next("answer them in the file, or add --yes; then the same command");
                    ControlFlow::Break(1)
                }
                Err(code) => ControlFlow::Break(code),
            });
        }
        let plan = Some(path.display().to_string());
        let Request { flags, no_sandbox, .. } = flags.request(Source::Plan(None));
        let step = |source| {
            run::step(project, &Request { source, flags: Settings { merge: Some(false), ..flags.clone() }, no_sandbox })
                .map(unless_failed)
        };
        if !std::mem::replace(has_run, true) {
            return step(Source::Plan(plan));
        }
        let sight = Sight::reviewed(project, plan.as_deref())?;
        let (review, versions) =
            (sight.text(&sight.target.review)?, Receipt::of(project, &sight.target.review.name).versions);
        Ok(match () {
            _ if document::findings(&review).iter().any(|finding| finding.mark == Mark::Open) => {
                step(Source::Review(plan))?
            }
            _ if review.is_empty() || review.contains("**FIXED**") && versions < ROUNDS => {
                unless_failed(review::write(&sight, &agent)?.err().unwrap_or(0))
            }
            _ if flags.merge.or(merges) == Some(true) => {
                ControlFlow::Break(merge::merge(project, plan.as_deref(), flags, no_sandbox)?)
            }
            _ => {
                output::next(format!("ralph merge {name}, or ralph pr {name}"));
                ControlFlow::Break(0)
            }
        })
    }
}
