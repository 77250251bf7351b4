use std::path::PathBuf;

use clap::Args;
use ralph_core::plan::{self, Dialect, Plan};
use ralph_core::text;
use ralph_runner::{Error, Project, Result, disk};

use super::documents;
use crate::flags::AgentFlags;
use crate::output;
use crate::view::summary;

#[derive(Debug, Args)]
pub struct Convert {
    /// A plan, or prose for an agent to break into tasks
    file: PathBuf,
    /// A new .json, .yaml or .md file [default: prd.json, or PRD.md for a plan in JSON]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    agent: AgentFlags,
}

impl Convert {
    pub fn run(self, mut project: Project) -> Result<u8> {
        let (name, path) = (self.file.display().to_string(), project.folder.join(&self.file));
        let bytes = disk::read_input(&path)?
            .ok_or_else(|| Error::refused(format!("there is no file at {name}"), "name the plan to convert"))?;
        let parsed = Plan::parse(&name, &bytes);
        let default =
            if parsed.as_ref().is_ok_and(|plan| plan.dialect == Dialect::Json) { "PRD.md" } else { "prd.json" };
        let output = project.folder.join(self.output.unwrap_or(default.into()));
        dialect_of(&output)?;
        documents::require_free(&project, &output, "choose another with --output")?;
        let plan = match parsed {
            Err(faults) if faults[0].message == plan::NO_TASKS && !text::lossy(&bytes).trim().is_empty() => {
                let commission = documents::tasks(
                    output.with_extension("json").file_name().unwrap_or_default().to_string_lossy().as_ref(),
                    &text::lossy(&bytes),
                );
                match documents::write(&mut project, &self.agent, commission)? {
                    Ok(written) => Plan::parse("tasks.json", written.as_bytes()).expect("it was checked"),
                    Err(code) => return Ok(code),
                }
            }
            parsed => parsed.map_err(|faults| Error::input(&name, &bytes, faults))?,
        };
        write(&project, &plan, &name, &output)
    }
}

fn dialect_of(output: &std::path::Path) -> Result<Dialect> {
    match output.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "json" => Ok(Dialect::Json),
        "yaml" | "yml" => Ok(Dialect::Yaml),
        "md" | "markdown" => Ok(Dialect::Stories),
        _ => Err(Error::refused(
            format!("ralph cannot tell what {} should hold", output.display()),
            "end its name in .json, .yaml or .md",
        )),
    }
}

/// Writes the plan that was read from `source` in the dialect of `output`.
pub fn write(project: &Project, plan: &Plan, source: &str, output: &std::path::Path) -> Result<u8> {
    let converted =
        plan::convert(plan, dialect_of(output)?).map_err(|fault| Error::input(source, &plan.bytes(), fault))?;
    converted.losses.iter().for_each(|loss| complain!("{}", output::warning(format!("not carried over: {loss}"))));
    let name = documents::save(project, output, None, &converted.text)?;
    say!("It has {}, {} done.", text::count(plan.total(), "task"), plan.done());
    output::next(format!("ralph run {}", summary::plan_argument(project, &name)));
    Ok(0)
}
