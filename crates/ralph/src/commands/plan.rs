use clap::Args;
use ralph_core::document::{self, Kind};
use ralph_core::text;
use ralph_runner::desk::Commission;
use ralph_runner::{Error, Project, Result};

use super::{design, documents};
use crate::flags::AgentFlags;
use crate::output;

#[derive(Debug, Args)]
pub struct Plan {
    /// The project, under ralph/projects/
    pub name: String,
    /// What you want built, if there is no design
    pub description: Option<String>,
    #[command(flatten)]
    pub agent: AgentFlags,
}

impl Plan {
    pub fn run(self, mut project: Project) -> Result<u8> {
        let code = self.write(&mut project)?;
        if code == 0 {
            output::next(format!("ralph run {}", self.name));
        }
        Ok(code)
    }

    pub fn write(&self, project: &mut Project) -> Result<u8> {
        let (name, design_name) =
            (documents::of_project(&self.name, "plan.md")?, documents::of_project(&self.name, "design.md")?);
        let (path, design) = (project.root.join(&name), documents::read(&project.root.join(&design_name))?);
        documents::require_free(
            project,
            &path,
            &format!("run it with `ralph run {}`, or move it away to plan anew", self.name),
        )?;
        if let open @ [_, ..] = &design::open_questions(design.as_deref().unwrap_or_default())[..] {
            let list: String =
                open.iter().map(|question| format!("\n  {}. {}", question.number, question.text)).collect();
            return Err(Error::refused(
                format!("{design_name} has {}:{list}", text::count(open.len(), "open question")),
                format!("answer there, or with `ralph design {}`", self.name),
            ));
        }
        if design.is_none() && self.description.as_ref().is_none_or(|text| text.trim().is_empty()) {
            return Err(Error::refused(
                format!("there is no {design_name}"),
                format!(
                    "write one with `ralph design {0} \"idea\"`, or plan without: `ralph plan {0} \"description\"`",
                    self.name
                ),
            ));
        }
        let has_design = design.is_some();
        let mut commission = Commission::new(Kind::Plan, &name, move |plan| document::check_plan(plan, has_design));
        commission.given.extend(
            self.description
                .clone()
                .map(|text| (if has_design { "From the user" } else { "What to build; there is no design" }, text)),
        );
        commission
            .given
            .extend(design.as_ref().map(|design| ("The design", documents::excerpt(design, &design_name, 30_000))));
        commission.files.extend(design.map(|design| (design_name, design)));
        documents::write(project, &self.agent, commission)?
            .map_or_else(Ok, |text| documents::save(project, &path, None, &text).map(|_| 0))
    }
}
