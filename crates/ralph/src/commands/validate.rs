use clap::Args;
use ralph_core::config::Config;
use ralph_core::gate::{self, Gate};
use ralph_core::plan::Plan;
use ralph_core::{Fault, stack, text};
use ralph_runner::{DiskFiles, Error, Faults, Project, Result, Target};

use crate::errors;
use crate::output::{bold, green};
use crate::view::summary::field;

#[derive(Debug, Args)]
pub struct Validate {
    /// A file, or a project under ralph/projects/ [default: the one that `ralph run` would take]
    plan: Option<String>,
}

pub fn gates(project: &Project, config: &Config, target: &Target, plan: &Plan) -> Result<Vec<Gate>> {
    gate::choose(config, &plan.gates, None, || {
        Ok::<_, Error>(stack::detect(&DiskFiles(&project.root), &target.folder).gates)
    })
}

impl Validate {
    pub fn run(self, project: Project) -> Result<u8> {
        let config = project
            .prompts()
            .and_then(|_| project.config())
            .inspect_err(errors::show)
            .inspect(|(_, warnings)| errors::warn(warnings));
        let found = ralph_runner::find(&project, self.plan.as_deref())?;
        let (target, plan) = Target::read(&project, &found.path)?;
        let gates = config.as_ref().ok().map(|(config, _)| gates(&project, config, &target, &plan)).transpose()?;
        let ungated = gates.as_ref().is_some_and(Vec::is_empty).then(|| {
            Fault::new("there are no gates, so only the verifier judges the work")
                .help("set `commands.test` in .ralph/config.yaml")
        });
        errors::warn(&Faults::new(
            &target.plan.name,
            &plan.bytes(),
            [plan.warnings.clone(), plan.left_out.clone(), plan.weaknesses(), Vec::from_iter(ungated)].concat(),
        ));
        field(
            "Plan",
            format!(
                "{} as {}: {}, {} done",
                bold(&target.plan.name),
                plan.dialect,
                text::count(plan.total(), "task"),
                plan.done()
            ),
        );
        if !found.others.is_empty() {
            field("", format!("chosen over {}", text::list(&found.others)));
        }
        gates
            .iter()
            .flatten()
            .for_each(|gate| field("Gate", format!("{}: {}", gate.name, text::one_line(&gate.command))));
        super::run::list_order(&plan);
        if config.is_ok() {
            say!("{}", green("The plan and the config are valid."));
        }
        Ok(if config.is_ok() { 0 } else { 2 })
    }
}
