//! `.ralph/config.yaml`, and how flags and a resumed run's choices lie on top of it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::agent::{Definition, Role};
use crate::doc::{self, Syntax};
use crate::gate::{Gate, Origin};
use crate::units::{Dollars, Time, Tokens};
use crate::{Fault, paths, text};

pub const PATH: &str = ".ralph/config.yaml";
const MAX_BYTES: usize = 1 << 20;

/// ralph's configuration for one project.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// Sentences that go into every prompt.
    pub rules: Vec<String>,
    pub boundaries: Boundaries,
    pub commands: Commands,
    pub settings: Settings,
    /// Another agent or model for a role.
    pub roles: BTreeMap<Role, Casting>,
    /// Agents of your own, by name. One named like a preset replaces it.
    pub agents: BTreeMap<String, Definition>,
    pub sandbox: Sandbox,
    pub notify: Notify,
    /// Other tools keep the project's name here.
    #[schemars(skip)]
    project: serde::de::IgnoredAny,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Boundaries {
    /// Paths that no attempt may change, in gitignore syntax.
    pub never_touch: Vec<Pattern>,
    /// Paths that may hold what is otherwise refused: a key, a token, a dependency folder or a file over 10 MB.
    pub allow: Vec<Pattern>,
}

/// A line in gitignore syntax.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Pattern(pub String);

pub fn matcher(patterns: &[Pattern]) -> paths::Matcher {
    paths::Matcher::new(patterns.iter().map(|pattern| pattern.0.as_str()))
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(line: String) -> Result<Self, String> {
        // As a shell would have it, not as git would: nobody means `./db` to match nothing.
        let line = line.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(&line);
        paths::Matcher::check(line).map(|()| Self(line.to_owned()))
    }
}

/// `setup` prepares a slot, and `final` runs once when all tasks are done. The rest are gates: `lint`, `typecheck`, `build` and `test`, then others as they are listed.
#[derive(Debug, Clone, Default, JsonSchema)]
pub struct Commands(#[schemars(with = "BTreeMap<String, Option<String>>")] Vec<(String, String)>);

impl<'de> Deserialize<'de> for Commands {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct InOrder;
        impl<'de> serde::de::Visitor<'de> for InOrder {
            type Value = Commands;

            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("commands by name")
            }

            fn visit_map<A: serde::de::MapAccess<'de>>(self, mut map: A) -> Result<Commands, A::Error> {
                let mut commands = Vec::new();
                while let Some((name, command)) = map.next_entry::<String, Option<String>>()? {
                    commands.extend(command.map(|command| (name, command)));
                }
                Ok(Commands(commands))
            }
        }
        deserializer.deserialize_map(InOrder)
    }
}

impl Commands {
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| text::same_key(key, name)).map(|(_, command)| command.as_str())
    }

    pub fn final_gate(&self) -> Option<Gate> {
        self.get("final").map(|command| Gate::new("final", command, Origin::Config))
    }

    pub fn gates(&self) -> Vec<Gate> {
        let listed = self.0.iter().filter(|(name, _)| !text::same_key(name, "setup") && !text::same_key(name, "final"));
        let mut gates: Vec<_> = listed.map(|(name, command)| Gate::new(name, command, Origin::Config)).collect();
        gates.sort_by_key(|gate| {
            ["lint", "typecheck", "build", "test"].iter().position(|name| *name == gate.name).unwrap_or(4)
        });
        gates
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Casting {
    /// An agent's name, or several in order of fallback.
    pub agent: Option<Vec<String>>,
    pub model: Option<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sandbox {
    /// Confine agents, gates, hooks and set-up. Default: true.
    pub enabled: Option<bool>,
    /// More paths that they may write to.
    pub writable: Vec<String>,
}

/// How to tell you that a run has finished, is blocked, waits for a limit or has failed.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Notify {
    /// Show a notice on the desktop.
    pub desktop: bool,
    /// A URL to post JSON to, or `$NAME` for the variable that holds it.
    pub webhook: Option<String>,
    /// A shell command that gets the event as JSON on stdin.
    pub command: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verify {
    /// Ask the verifier only about work that does not carry its own proof.
    Auto,
    Always,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnFailure {
    /// The next attempt starts from the failed work.
    Keep,
    /// The next attempt starts from the branch.
    Revert,
}

/// The choices that flags can also make.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// An agent's name, or several in order of fallback. Default: the first one installed.
    pub agent: Option<Vec<String>>,
    /// A shell command to use as the agent.
    pub agent_cmd: Option<String>,
    /// The model of the first agent.
    pub model: Option<String>,
    /// More arguments for the first agent.
    pub agent_args: Option<Vec<String>>,
    /// The branch to land on.
    pub branch: Option<String>,
    /// The test gate, in place of any other.
    pub test: Option<String>,
    pub skip_tests: Option<bool>,
    pub skip_lint: Option<bool>,
    pub verify: Option<Verify>,
    /// The other vendor's agent implements, and the first verifies every task.
    pub delegate: Option<bool>,
    /// An adversary writes tests from the criteria alone.
    pub red: Option<bool>,
    /// The names of the gates in the order in which they run. With `verify` among them, every task is verified there.
    pub gate_order: Option<Vec<String>>,
    /// Paths whose change alone needs no gates but the task's own, in gitignore syntax.
    pub skip_gates_for: Option<Vec<Pattern>>,
    /// Further attempts after a task's first, before the architect is asked. Default: 3.
    pub max_retries: Option<u32>,
    pub on_failure: Option<OnFailure>,
    /// The pause after an agent error. Default: 5s.
    pub retry_delay: Option<Time>,
    /// Attempts in one invocation. 0 is no cap.
    pub max_iterations: Option<u32>,
    /// With false, the result ends up as uncommitted changes. Default: true.
    pub auto_commit: Option<bool>,
    /// Work in the checkout itself.
    pub in_place: Option<bool>,
    /// Push the branch after each landing.
    pub push: Option<bool>,
    /// Merge into the base when every task is done.
    pub merge: Option<bool>,
    /// The message of that merge. Default: git's.
    pub merge_message: Option<String>,
    /// The number of slots. Default: 1.
    pub jobs: Option<NonZeroU32>,
    /// Choose the number of slots from the plan, up to 4.
    pub team: Option<bool>,
    /// How many slots may run gates at once. Default: all.
    pub gate_jobs: Option<NonZeroU32>,
    /// The longest call. Default: 60m. 0 is no limit.
    pub timeout: Option<Time>,
    /// The longest silence in a call. Default: 20m, and none for an agent without an event stream.
    pub idle_timeout: Option<Time>,
    /// The longest gate. Default: 30m.
    pub gate_timeout: Option<Time>,
    /// The longest wait for a usage limit. Default: 12h.
    pub max_wait: Option<Time>,
    /// Dollars for the whole run.
    pub max_cost: Option<Dollars>,
    /// Tokens for the whole run.
    pub max_tokens: Option<Tokens>,
    /// Time for the whole run.
    pub max_time: Option<Time>,
}

impl Config {
    /// The config, and warnings about it.
    pub fn parse(bytes: &[u8]) -> Result<(Self, Vec<Fault>), Fault> {
        if bytes.len() > MAX_BYTES {
            return Err(Fault::new("the config is larger than 1 MB"));
        }
        let (text, _) = text::decode(bytes)?;
        let root =
            doc::parse(&text, Syntax::Yaml).or_else(|fault| doc::parse(&text, Syntax::Json).map_err(|_| fault))?;
        let (config, mut warnings): (Self, Vec<Fault>) = doc::deserialize(&root)?;
        let settings = serde_json::to_value(Settings::default()).unwrap_or_default();
        for (entry, warning) in root
            .entries()
            .iter()
            .filter_map(|entry| Some((entry, warnings.iter().position(|w| w.span.as_ref() == Some(&entry.key_span))?)))
            .collect::<Vec<_>>()
        {
            if settings.as_object().is_some_and(|keys| keys.keys().any(|key| text::same_key(key, &entry.key))) {
                warnings[warning].help = Some("put it under `settings:`".to_owned());
            }
        }
        let gates = config.commands.gates();
        let known = || {
            ["verify", "lint", "typecheck", "build", "test", "check"]
                .into_iter()
                .chain(gates.iter().map(|gate| gate.name.as_str()))
        };
        let unknown = config
            .settings
            .gate_order
            .iter()
            .flatten()
            .filter(|name| !known().any(|known| text::same_key(known, name)));
        warnings.extend(unknown.map(|name| {
            Fault::new(format!("`gate_order` names `{name}`, which is no gate")).suggest(text::closest(name, known()))
        }));
        Ok((config, warnings))
    }
}

/// Settings by name, as the journal keeps them.
pub type Choices = Map<String, Value>;

/// What a resumed run keeps until others are given.
const KEPT: [&str; 11] = [
    "agent",
    "agent_cmd",
    "model",
    "agent_args",
    "test",
    "verify",
    "delegate",
    "red",
    "max_cost",
    "max_tokens",
    "max_time",
];

impl Settings {
    pub fn choices(&self) -> Choices {
        let Ok(Value::Object(mut choices)) = serde_json::to_value(self) else { return Choices::new() };
        choices.retain(|_, value| !value.is_null());
        choices
    }

    /// These settings from the config, under what a resumed run chose, under `flags`. `resumed` has that run's
    /// settings and its config's: a value that was changed in the config since then counts as newly given.
    pub fn layer(&self, resumed: Option<(&Settings, &Choices)>, flags: &Settings) -> Settings {
        let mut result = self.choices();
        if let Some((chosen, configured)) = resumed {
            let mut changed = result.clone();
            changed.retain(|key, value| configured.get(key) != Some(value));
            let mut kept = chosen.choices();
            kept.retain(|key, value| KEPT.contains(&key.as_str()) && configured.get(key) != Some(value));
            overlay(&mut result, kept);
            overlay(&mut result, changed);
        }
        overlay(&mut result, flags.choices());
        serde_json::from_value(Value::Object(result)).expect("settings read back as they were written")
    }

    /// These flags, for more work on the branch of an earlier run: it has that run's gates, and happens where that did.
    pub fn after(self, run: &Settings, branch: &str) -> Settings {
        let Settings { test, skip_tests, skip_lint, in_place, .. } = run.clone();
        Settings { test, skip_tests, skip_lint, in_place, branch: Some(branch.to_owned()), ..run.agent_alone() }
            .layer(None, &self)
    }

    pub fn agent_alone(&self) -> Settings {
        let Settings { agent, agent_cmd, model, agent_args, .. } = self.clone();
        Settings { agent, agent_cmd, model, agent_args, ..Settings::default() }
    }

    pub fn jobs(&self) -> usize {
        self.jobs.map_or(1, |jobs| jobs.get() as usize)
    }

    /// The place of a gate, or of `verify`, in `gate_order`.
    pub fn place_of(&self, name: &str) -> Option<usize> {
        self.gate_order.iter().flatten().position(|listed| text::same_key(listed, name))
    }

    pub fn verifies_always(&self) -> bool {
        self.verify == Some(Verify::Always) || self.delegate == Some(true) || self.place_of("verify").is_some()
    }

    pub fn commits(&self) -> bool {
        self.auto_commit != Some(false)
    }

    pub fn max_iterations(&self) -> Option<u32> {
        self.max_iterations.filter(|cap| *cap > 0)
    }

    pub fn retry_delay(&self) -> Duration {
        self.retry_delay.map_or(Duration::from_secs(5), |time| time.0)
    }

    pub fn max_wait(&self) -> Duration {
        self.max_wait.map_or(Duration::from_hours(12), |time| time.0)
    }

    pub fn timeout(&self) -> Option<Duration> {
        limit(self.timeout, Duration::from_mins(60))
    }

    pub fn idle_timeout(&self, streams: bool) -> Option<Duration> {
        limit(self.idle_timeout, Duration::from_mins(if streams { 20 } else { 0 }))
    }

    pub fn gate_timeout(&self) -> Option<Duration> {
        limit(self.gate_timeout, Duration::from_mins(30))
    }
}

fn limit(chosen: Option<Time>, default: Duration) -> Option<Duration> {
    Some(chosen.map_or(default, |time| time.0)).filter(|limit| !limit.is_zero())
}

fn overlay(under: &mut Choices, over: Choices) {
    let agent = |choices: &Choices| {
        choices.get("agent_cmd").or(choices.get("agent")).map(|agent| agent.get(0).unwrap_or(agent).clone())
    };
    if let Some(new) = agent(&over) {
        // A model and arguments belong to the agent that they were chosen for.
        let stale = if agent(under).is_some_and(|old| old != new) { &KEPT[..4] } else { &KEPT[..2] };
        under.retain(|key, _| !stale.contains(&key.as_str()));
    }
    if over.contains_key("verify") {
        under.remove("delegate");
    }
    if over.contains_key("team") {
        under.remove("jobs");
    }
    if over.contains_key("test") {
        under.remove("skip_tests");
    }
    under.extend(over);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settings(yaml: &str) -> Settings {
        Config::parse(format!("settings: {{{yaml}}}").as_bytes()).unwrap().0.settings
    }

    #[test]
    fn keys_are_read_in_any_spelling_and_unknown_ones_get_a_suggestion() {
        let text = "\u{feff}Rules: Be kind\r\nproject: {name: x}\r\nSettings:\r\n  maxRetries: 1\r\n  verify: Always\r\n  max_retrys: 2\r\n  model:\r\npush: true\r\n";
        let (config, warnings) = Config::parse(text.as_bytes()).unwrap();
        assert_eq!(
            (config.rules, config.settings),
            (vec!["Be kind".to_owned()], settings("max_retries: 1, verify: always"))
        );
        let helps: Vec<_> = warnings.iter().filter_map(|warning| warning.help.as_deref()).collect();
        assert_eq!(helps, ["put it under `settings:`", "did you mean `max_retries`?"]);
    }

    #[test]
    fn a_bad_value_is_pointed_at() {
        for (text, bad) in [
            ("settings: {jobs: 0}", "0"),
            ("settings: {timeout: soon}", "soon"),
            ("settings: {push: maybe}", "maybe"),
            ("boundaries: {never_touch: [a, 'b{']}", "'b{'"),
        ] {
            assert_eq!(&text[Config::parse(text.as_bytes()).unwrap_err().span.unwrap()], bad);
        }
    }

    #[test]
    fn a_resumed_run_keeps_its_choices_until_others_are_given() {
        let config = settings("max_cost: 5");
        let first = config.layer(None, &settings("agent: codex, model: m, max_cost: 9, push: true"));
        let resume = |now: &Settings, flags| now.layer(Some((&first, &config.choices())), &settings(flags));
        assert_eq!(resume(&config, ""), settings("agent: codex, model: m, max_cost: 9"));
        assert_eq!(resume(&config, "agent_cmd: mine"), settings("agent_cmd: mine, max_cost: 9"));
        assert_eq!(resume(&settings("max_cost: 20"), ""), settings("agent: codex, model: m, max_cost: 20"));
    }
}
