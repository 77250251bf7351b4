use clap::{Args, ValueEnum};
use ralph_core::plan::{self, Dialect, Plan};
use ralph_core::stack::Stack;
use ralph_runner::{Project, Result, disk};

use super::analyze;
use crate::output;

#[derive(Debug, Clone, Copy, ValueEnum)]
enum Starter {
    Json,
    Stories,
    Checklist,
    Yaml,
    Phases,
}

#[derive(Debug, Args)]
pub struct Init {
    /// Also write a starter plan in this dialect
    #[arg(long, value_name = "DIALECT")]
    plan: Option<Starter>,
}

impl Init {
    pub fn run(self, project: Project) -> Result<u8> {
        let stack = analyze::stack(&project);
        say!(
            "Found {}.",
            if stack.toolchains.is_empty() {
                "no manifest that ralph knows".to_owned()
            } else {
                stack.toolchains.join(", ")
            }
        );
        let create = |name: &str, text: &str| match project.root.join(name) {
            path if path.symlink_metadata().is_ok() => {
                say!("Kept {name}, which exists");
                Ok(())
            }
            path => disk::replace(&path, text).map(|()| say!("Wrote {name}")),
        };
        create(&project.name_of(&project.config_path()), &config(&stack))?;
        create(ralph_core::prompt::SPEC, &analyze::refreshed(&project, "")?)?;
        let has_plan = ralph_runner::find(&project, None).is_ok();
        let asked = || {
            Starter::from_str(
                &output::ask("A starter plan? [json, stories, checklist, yaml, phases, or Enter for none]")?,
                true,
            )
            .ok()
        };
        let starter = self.plan.or_else(|| (!has_plan && output::is_interactive()).then(asked).flatten()).map(starter);
        starter.iter().try_for_each(|(name, text)| create(name, text))?;
        output::next(match starter {
            Some((name, _)) => format!("put your tasks into {name}; then ralph run"),
            None if has_plan => "ralph run".to_owned(),
            None => {
                "ralph prd \"your idea\", or ralph init --plan json|stories|checklist|yaml|phases for a starter plan"
                    .to_owned()
            }
        });
        Ok(0)
    }
}

fn starter(starter: Starter) -> (&'static str, String) {
    let stories = include_str!("../../assets/starters/stories.md");
    let converted = |dialect| {
        plan::convert(&Plan::parse("PRD.md", stories.as_bytes()).expect("the starter is a plan"), dialect)
            .expect("it converts")
            .text
    };
    match starter {
        Starter::Json => ("prd.json", converted(Dialect::Json)),
        Starter::Yaml => ("tasks.yaml", converted(Dialect::Yaml)),
        Starter::Stories => ("PRD.md", stories.to_owned()),
        Starter::Checklist => ("IMPLEMENTATION_PLAN.md", include_str!("../../assets/starters/checklist.md").to_owned()),
        Starter::Phases => ("ralph/projects/first/plan.md", include_str!("../../assets/starters/phases.md").to_owned()),
    }
}

fn config(stack: &Stack) -> String {
    let line = |name: &str, command: &str| format!("  {name}: {}\n", serde_json::Value::from(command));
    // Left unset, it follows the lock file as that changes.
    let setup = match stack.setup.as_deref().filter(|setup| setup.len() < 100) {
        Some(setup) => format!("  # Found from the lock file while it is unset:\n  #{}", &line("setup", setup)[1..]),
        None => "  # setup: a command that prepares a slot\n".to_owned(),
    };
    let mut names = std::collections::BTreeMap::new();
    let mut gate = |gate: &ralph_core::gate::Gate| match names
        .entry(gate.name.clone())
        .and_modify(|count| *count += 1)
        .or_insert(1)
    {
        1 => line(&gate.name, &gate.command),
        count => line(&format!("{}-{count}", gate.name), &gate.command),
    };
    let gates: String = stack.gates.iter().map(&mut gate).collect();
    let gates = if gates.is_empty() { "  # test: a command that exits 0 when all is well\n" } else { &gates };
    include_str!("../../assets/starters/config.yaml").replace("  # COMMANDS\n", &(setup + gates))
}
