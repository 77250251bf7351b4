use std::path::Path;
use std::time::Duration;

use ralph_core::config::Config;
use ralph_core::gate::Gate;
use ralph_core::text;
use ralph_runner::cast::{self, Cast};
use ralph_runner::process::{Cancel, Process};
use ralph_runner::{At, Error, Project, Result, Target, disk, git, sandbox, system};

use crate::flags::WhichPlan;
use crate::output::{cyan, green, red, yellow};

#[derive(Default)]
struct Checks {
    faults: usize,
}

impl Checks {
    fn check<T>(&mut self, name: &str, result: Result<T>, describe: impl FnOnce(&T) -> String) -> Option<T> {
        match &result {
            Ok(found) => say!("{} {name:9} {}", green("✓"), describe(found)),
            Err(error) => {
                self.faults += 1;
                let help = match error {
                    Error::Refused { help, .. } => help,
                    Error::Input(_) => "`ralph validate` shows each fault in its place",
                    _ => "see that it exists, and that you may write to it",
                };
                say!("{} {name:9} {error}\n            {} {help}", red("✗"), cyan("fix:"));
            }
        }
        result.ok()
    }
}

fn caution(name: &str, text: &str) {
    say!("{} {name:9} {text}", yellow("!"));
}

pub fn run(folder: &Path, which: WhichPlan) -> Result<u8> {
    let mut checks = Checks::default();
    let Some(_) = checks.check("git", git::require_version(), String::clone) else { return Ok(2) };
    let project = Project::open(folder)?;
    checks.check("identity", git::require_identity(&project.root), |()| "git knows who you are".to_owned());
    let config = checks.check("config", project.prompts().and_then(|_| project.config()), |_| {
        if project.config_path().exists() {
            project.name_of(&project.config_path())
        } else {
            "none, and none is needed".to_owned()
        }
    });
    config
        .iter()
        .flat_map(|(_, warnings)| &warnings.faults)
        .for_each(|fault| caution("config", &format!("{fault}; {}", fault.help.as_deref().unwrap_or("it is ignored"))));
    let config = config.map(|(config, _)| config).unwrap_or_default();
    agents(&mut checks, &project, &config);
    let plan =
        ralph_runner::find(&project, which.plan.as_deref()).and_then(|found| Target::read(&project, &found.path));
    let plan = checks.check("plan", plan, |(target, plan)| {
        format!("{}: {}, {} done", target.plan.name, text::count(plan.total(), "task"), plan.done())
    });
    let (target, plan) =
        plan.unwrap_or_else(|| (Target::at(&project, &project.folder.join("prd.json"), None), Default::default()));
    let gates = super::validate::gates(&project, &config, &target, &plan)?;
    gates.iter().for_each(|gate| {
        _ = checks
            .check("gate", can_start(gate, &project), |()| format!("{}: {}", gate.name, text::one_line(&gate.command)))
    });
    if gates.is_empty() {
        caution(
            "gate",
            "there are none, so only the verifier judges the work; set `commands.test` in .ralph/config.yaml",
        );
    }
    let state = system::state_folder().and_then(|folder| {
        disk::make_private_folder(&folder).and_then(|()| tempfile::tempfile_in(&folder).at(&folder)).map(|_| folder)
    });
    checks.check("state", state, |folder| folder.display().to_string());
    match config.sandbox.enabled {
        Some(false) => caution("sandbox", "it is turned off in the config"),
        _ if sandbox::is_available() => _ = checks.check("sandbox", Ok(()), |()| "available".to_owned()),
        _ => caution("sandbox", "this system has none that ralph can use: it needs Linux 5.19 with Landlock, or macOS"),
    }
    Ok(if checks.faults > 0 { 2 } else { 0 })
}

fn agents(checks: &mut Checks, project: &Project, config: &Config) {
    for (name, definition) in cast::known(config).into_iter().filter(|(_, definition)| cast::is_installed(definition)) {
        let version = Process::new(
            vec![definition.command[0].clone(), "--version".to_owned()],
            &project.root,
            Some(Duration::from_secs(20)),
        )
        .output(&Cancel::default());
        let help = definition
            .install
            .map_or("install it again".to_owned(), |install| format!("install it again with `{install}`"));
        checks.check(
            &name,
            version.map_err(|why| Error::refused(format!("it does not start: {}", text::one_line(&why)), help)),
            |version| version.lines().next().unwrap_or_default().to_owned(),
        );
    }
    checks.check("agent", Cast::choose(config, &project.folder), |cast| {
        cast.0.values().flatten().next().map(|player| format!("a run would use {player}")).unwrap_or_default()
    });
}

fn can_start(gate: &Gate, project: &Project) -> Result<()> {
    // Set-up makes a virtual environment that has it.
    let missing = cast::missing_program(&gate.command, &project.root).filter(|program| !program.starts_with("py"));
    missing.map_or(Ok(()), |program| {
        Err(Error::refused(
            format!("`{}` needs {program}, which is not installed", gate.command),
            format!("install it, or {}", gate.how_to_skip()),
        ))
    })
}
