//! Which agents play which role.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use ralph_core::agent::{self, Definition, Invocation, Role};
use ralph_core::config::Config;
use ralph_core::text;

use crate::error::{Error, Result};
use crate::{disk, system};

/// What `--agent-cmd` is called in the journal.
const COMMAND: &str = "agent-cmd";
const SHELL_WORDS: &str = ". : [ case cd command echo eval exec exit export false for if printf read set source test time trap true umask while";

#[derive(Debug, Clone)]
pub struct Player {
    pub name: String,
    pub definition: Definition,
    pub model: Option<String>,
    args: Vec<String>,
    /// The script of `--agent-cmd`, which stands in for the definition's command.
    pub script: Option<String>,
}

impl Player {
    pub fn command_line(&self, call: Invocation) -> Vec<String> {
        match &self.script {
            Some(script) => system::shell(
                &self.args.iter().fold(script.clone(), |script, arg| format!("{script} {}", system::quote(arg))),
            ),
            None => self.definition.command_line(&Invocation {
                model: self.model.as_deref(),
                extra_args: &self.args,
                ..call
            }),
        }
    }
}

impl std::fmt::Display for Player {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.script.as_ref().unwrap_or(&self.name))?;
        self.model.as_ref().map_or(Ok(()), |model| write!(f, " ({model})"))
    }
}

/// The agents of each role, in order of fallback.
#[derive(Debug, Clone, Default)]
pub struct Cast(pub BTreeMap<Role, Vec<Player>>);

/// The presets and the config's own, in the order in which ralph looks for them.
pub fn known(config: &Config) -> Vec<(String, Definition)> {
    let mut known = agent::presets();
    for (name, definition) in &config.agents {
        match known.iter_mut().find(|(preset, _)| preset == name) {
            Some((_, preset)) => *preset = definition.clone(),
            None => known.push((name.clone(), definition.clone())),
        }
    }
    known
}

pub fn is_installed(definition: &Definition) -> bool {
    definition.command.first().is_some_and(|program| which::which(program).is_ok())
}

impl Cast {
    pub fn choose(config: &Config, folder: &Path) -> Result<Self> {
        let (settings, known) = (&config.settings, known(config));
        let list = |names: &[String]| {
            names
                .iter()
                .flat_map(|names| names.split(','))
                .map(str::trim)
                .filter(|name| !name.is_empty())
                .map(|name| named(&known, name))
                .collect::<Result<Vec<_>>>()
        };
        let mut usual = match (&settings.agent_cmd, &settings.agent) {
            (Some(script), _) => vec![scripted(script, &known, folder)?],
            (_, Some(names)) => list(names)?,
            _ => {
                let is_caller = |name: &str| settings.delegate == Some(true) && caller() == Some(name);
                let first = known
                    .iter()
                    .filter(|(_, definition)| is_installed(definition))
                    .min_by_key(|(name, _)| !is_caller(name));
                list(first.map(|(name, _)| std::slice::from_ref(name)).unwrap_or_default())?
            }
        };
        let first = usual.first_mut().ok_or_else(|| {
            Error::refused("no coding agent is installed", "install one, such as with `npm install -g @anthropic-ai/claude-code` or `npm install -g @openai/codex`, or name any program with --agent-cmd")
        })?;
        (first.model, first.args) = (settings.model.clone(), settings.agent_args.clone().unwrap_or_default());
        let other = match (settings.delegate, first.name.as_str()) {
            (Some(true), "codex") => Some(named(&known, "claude")?),
            (Some(true), _) => Some(named(&known, "codex")?),
            _ => None,
        };
        let mut roles = BTreeMap::new();
        for role in Role::ALL {
            let casting = config.roles.get(&role);
            let mut players = match (
                casting.and_then(|casting| casting.agent.as_deref()).filter(|names| !names.is_empty()),
                &other,
            ) {
                (Some(names), _) => list(names)?,
                (_, Some(other)) if role.attempts() => vec![other.clone()],
                _ => usual.clone(),
            };
            if let Some((first, model)) = players.first_mut().zip(casting.and_then(|casting| casting.model.clone())) {
                first.model = Some(model);
            }
            roles.insert(role, players);
        }
        match roles
            .values()
            .flatten()
            .find(|player| settings.max_cost.is_some() && !player.definition.stream.reports_cost())
        {
            Some(player) => Err(Error::refused(
                format!("{player} reports no cost, so --max-cost cannot be kept"),
                "use --max-tokens if it reports tokens, or --max-time or --max-iterations",
            )),
            None => Ok(Self(roles)),
        }
    }

    pub fn player(&self, role: Role, name: &str) -> &Player {
        self.0[&role].iter().find(|player| player.name == name).expect("the schedule picks from the cast")
    }

    pub fn names(&self) -> BTreeMap<Role, Vec<String>> {
        self.0
            .iter()
            .map(|(role, players)| (*role, players.iter().map(|player| player.name.clone()).collect()))
            .collect()
    }
}

/// The agent in whose shell ralph was started.
fn caller() -> Option<&'static str> {
    [("CLAUDECODE", "claude"), ("CODEX_THREAD_ID", "codex")]
        .into_iter()
        .find(|(variable, _)| env::var_os(variable).is_some())
        .map(|(_, name)| name)
}

fn named(known: &[(String, Definition)], name: &str) -> Result<Player> {
    let names = || known.iter().map(|(name, _)| name.as_str());
    let (name, definition) = known.iter().find(|(known, _)| text::same_key(known, name)).ok_or_else(|| {
        let all = format!(
            "ralph knows {}; any other program can be named with --agent-cmd",
            names().collect::<Vec<_>>().join(", ")
        );
        Error::refused(
            format!("there is no agent called `{name}`"),
            text::closest(name, names()).map_or(all, |close| format!("did you mean `{close}`?")),
        )
    })?;
    let mut definition = definition.clone();
    // Found now, so that no file in a slot can take its place.
    let program = definition.command.first().and_then(|program| which::which(program).ok()).ok_or_else(|| {
        let help = definition
            .install
            .as_ref()
            .map_or("install it, and put it on PATH".to_owned(), |install| format!("install it with `{install}`"));
        Error::refused(format!("{name} is not installed"), help)
    })?;
    definition.command[0] = std::path::absolute(&program).unwrap_or(program).display().to_string();
    Ok(Player { name: name.clone(), definition, model: None, args: Vec::new(), script: None })
}

/// The program that a shell script starts with, if it plainly names one that is not there.
pub fn missing_program<'s>(script: &'s str, folder: &Path) -> Option<&'s str> {
    let program = script.split_whitespace().next()?;
    let is_plain = program.chars().all(|c| c.is_alphanumeric() || "._-/".contains(c))
        && !SHELL_WORDS.split(' ').any(|word| word == program);
    (is_plain && which::which_in(program, env::var_os("PATH"), folder).is_err()).then_some(program)
}

fn scripted(script: &str, known: &[(String, Definition)], folder: &Path) -> Result<Player> {
    if let Some(program) = missing_program(script, folder) {
        return Err(Error::refused(
            format!("the agent command `{program}` is not a program that can be run"),
            "check its name, and that it is executable and on PATH",
        ));
    }
    // The script runs in a slot, which has other neighbours than the checkout.
    let anchored = |word: &str| match disk::resolve(&folder.join(word)) {
        path if word.starts_with("../") && path.exists() => system::quote(&path.to_string_lossy()),
        _ => word.to_owned(),
    };
    // It may well start any of them. Without its slash, a folder is granted and not created.
    let state = known
        .iter()
        .flat_map(|(_, definition)| &definition.state)
        .map(|path| path.trim_end_matches('/').to_owned())
        .collect();
    let script = Some(script.split(' ').map(anchored).collect::<Vec<_>>().join(" "));
    Ok(Player {
        name: COMMAND.to_owned(),
        definition: Definition { state, ..Definition::default() },
        model: None,
        args: Vec::new(),
        script,
    })
}
