//! Agents: how each is started, and what its output means.

mod claude;
mod codex;
mod decoder;
mod gemini;
mod opencode;

use std::collections::BTreeMap;
use std::fmt;

pub use decoder::{Decoder, Progress, Reply};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::doc::{self, Syntax};
use crate::units::{Dollars, Tokens};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Implement,
    Verify,
    Architect,
    Order,
    Red,
    Prd,
    Design,
    Plan,
    Review,
    Address,
}

impl Role {
    pub const ALL: [Self; 10] = [
        Self::Implement,
        Self::Verify,
        Self::Architect,
        Self::Order,
        Self::Red,
        Self::Prd,
        Self::Design,
        Self::Plan,
        Self::Review,
        Self::Address,
    ];

    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Verify | Self::Architect | Self::Order)
    }

    /// Whether a call in this role is an attempt at a task.
    pub fn attempts(self) -> bool {
        matches!(self, Self::Implement | Self::Address)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// The form of an agent's standard output.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stream {
    /// Plain text, whose end is the last message.
    #[default]
    Text,
    Claude,
    /// Claude Code's events, but with no cost in them.
    ClaudeLike,
    Codex,
    Gemini,
    Opencode,
}

impl Stream {
    pub fn reports_cost(self) -> bool {
        matches!(self, Self::Claude | Self::Opencode)
    }
}

/// How to start an agent. The prompt is on stdin. In any argument `{prompt}`, `{prompt_file}`, `{slot}`, `{model}` and
/// `{dollars}` are filled in.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Definition {
    /// The program and its first arguments.
    pub command: Vec<String>,
    pub stream: Stream,
    /// Added for calls that may change files.
    pub write_args: Vec<String>,
    /// Used in place of `write_args` when ralph runs as root.
    pub root_write_args: Option<Vec<String>>,
    /// Used in place of `write_args` where the system has no sandbox for ralph to use.
    pub own_sandbox_args: Option<Vec<String>>,
    /// Added for calls that only read.
    pub read_only_args: Vec<String>,
    /// Used in place of `read_only_args` inside ralph's sandbox, in which the agent's own cannot start.
    pub sandboxed_read_only_args: Option<Vec<String>>,
    /// Added when a model is chosen.
    pub model_args: Vec<String>,
    /// Added when the run has a budget.
    pub budget_args: Vec<String>,
    /// Added after all others.
    pub last_args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// More variables for calls that only read.
    pub read_only_env: BTreeMap<String, String>,
    /// Files that it leaves in the slot and that are not its work, in gitignore syntax.
    pub leaves: Vec<String>,
    /// Where it keeps its login and sessions, which the sandbox lets it write. `~` and a leading `$NAME` are expanded.
    pub state: Vec<String>,
    /// The command that installs it.
    pub install: Option<String>,
    /// How to log in.
    pub login: Option<String>,
}

/// The agents that ralph knows, in order of preference.
pub fn presets() -> Vec<(String, Definition)> {
    let root = doc::parse(include_str!("presets.yaml"), Syntax::Yaml).expect("the presets are YAML");
    let preset = |entry: &doc::Entry| {
        (entry.key.to_string(), doc::deserialize(&entry.node).expect("a preset is a definition").0)
    };
    root.entries()[0].node.entries().iter().map(preset).collect()
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Confinement {
    Sandboxed,
    /// The system has no sandbox that ralph can use.
    Unavailable,
    #[default]
    Off,
}

/// What differs from one call of an agent to the next.
#[derive(Debug, Default)]
pub struct Invocation<'a> {
    pub read_only: bool,
    pub as_root: bool,
    pub confinement: Confinement,
    pub model: Option<&'a str>,
    pub dollars: Option<f64>,
    pub extra_args: &'a [String],
    pub slot: &'a str,
    pub prompt: &'a str,
    pub prompt_file: &'a str,
}

impl Definition {
    pub fn command_line(&self, call: &Invocation) -> Vec<String> {
        let when = |applies: bool, args| Option::as_ref(args).filter(|_| applies);
        let access = match call.read_only {
            true => when(call.confinement == Confinement::Sandboxed, &self.sandboxed_read_only_args)
                .unwrap_or(&self.read_only_args),
            false => when(call.confinement == Confinement::Unavailable, &self.own_sandbox_args)
                .or(when(call.as_root, &self.root_write_args))
                .unwrap_or(&self.write_args),
        };
        let dollars = format!("{:.4}", call.dollars.unwrap_or_default().max(0.0001));
        let fill = |argument: &String| {
            let filled = regex!(r"\{(prompt|prompt_file|slot|model|dollars)\}").replace_all(
                argument,
                |found: &regex_lite::Captures| match &found[1] {
                    "prompt" => call.prompt,
                    "prompt_file" => call.prompt_file,
                    "slot" => call.slot,
                    "model" => call.model.unwrap_or_default(),
                    _ => &dollars,
                },
            );
            filled.into_owned()
        };
        let chosen = self
            .model_args
            .iter()
            .filter(|_| call.model.is_some())
            .chain(self.budget_args.iter().filter(|_| call.dollars.is_some()));
        let first = self.command.iter().chain(access).chain(chosen).map(fill);
        first.chain(call.extra_args.iter().cloned()).chain(self.last_args.iter().map(fill)).collect()
    }
}

/// What calls have used. An amount that no call reported is unknown, not zero.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// Input, cached or not, and output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.tokens = self.tokens.into_iter().chain(other.tokens).reduce(u64::saturating_add);
        // Rounded, so that ten calls at $0.10 meet a budget of $1.
        self.cost_usd = self.cost_usd.into_iter().chain(other.cost_usd).reduce(|a, b| ((a + b) * 1e9).round() / 1e9);
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cost_usd {
            Some(cost) => write!(f, "{}", Dollars(cost))?,
            None => f.write_str("cost unknown")?,
        }
        self.tokens.map_or(Ok(()), |tokens| write!(f, ", {}", Tokens(tokens)))
    }
}

/// A failure that the agent's own program reported.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentError {
    pub class: ErrorClass,
    pub message: String,
    /// When a usage limit ends, if the agent says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorClass {
    UsageLimit,
    Outage,
    Login,
    Credit,
    Model,
    ContextTooLong,
    /// The call used up the dollars that it was given.
    Budget,
    Other,
}

impl ErrorClass {
    fn of_status(status: u64) -> Self {
        match status {
            401 | 403 => Self::Login,
            402 => Self::Credit,
            404 => Self::Model,
            413 => Self::ContextTooLong,
            429 => Self::UsageLimit,
            408 | 500..=599 => Self::Outage,
            _ => Self::Other,
        }
    }

    /// Whether it says nothing about the work, so that the call is never judged.
    pub fn is_beyond_the_task(self) -> bool {
        !matches!(self, Self::ContextTooLong | Self::Other)
    }
}

impl AgentError {
    pub fn new(class: ErrorClass, message: &str) -> Self {
        Self {
            class,
            message: crate::text::tail(crate::text::printable(message).trim(), 1500).into_owned(),
            resets_at: None,
        }
    }
}

#[cfg(test)]
mod tests;
