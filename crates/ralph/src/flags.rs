//! The flags that several commands share. Each has a setting of the same name in the config.

use std::num::NonZeroU32;
use std::time::Duration;

use clap::Args;
use ralph_core::config::{Settings, Verify};
use ralph_core::units::{Dollars, Time, Tokens};
use ralph_runner::{Request, Source};

use crate::view::Spent;

fn filled(text: &str) -> Result<String, &'static str> {
    if text.trim().is_empty() { Err("it must not be empty") } else { Ok(text.to_owned()) }
}

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Agent")]
pub struct AgentFlags {
    /// The agent, or several in order of fallback, such as claude,codex [default: the first one installed]
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = filled)]
    agent: Option<Vec<String>>,
    /// Use any shell command as the agent: the prompt is its stdin
    #[arg(long, value_name = "CMD", conflicts_with = "agent", value_parser = filled)]
    agent_cmd: Option<String>,
    /// The model of the first agent
    #[arg(long, value_parser = filled)]
    model: Option<String>,
    /// One more argument for the first agent; may be repeated
    #[arg(long, value_name = "ARG", allow_hyphen_values = true)]
    agent_arg: Option<Vec<String>>,
    /// Let agents, gates and hooks write anywhere
    #[arg(long)]
    pub no_sandbox: bool,
    /// The longest call; 0 is no limit [default: 60m]
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    timeout: Option<Time>,
    /// The longest silence in a call [default: 20m, and none for --agent-cmd]
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    idle_timeout: Option<Time>,
    /// The longest wait for a usage limit [default: 12h]
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    max_wait: Option<Time>,
    /// Dollars for the whole run, across restarts
    #[arg(long, value_name = "DOLLARS", help_heading = "Limits")]
    max_cost: Option<Dollars>,
    /// Tokens for the whole run, such as 2M
    #[arg(long, value_name = "N", help_heading = "Limits")]
    max_tokens: Option<Tokens>,
    /// Time for the whole run, such as 8h
    #[arg(long, value_name = "TIME", help_heading = "Limits")]
    max_time: Option<Time>,
}

impl AgentFlags {
    pub fn settings(&self) -> Settings {
        Settings {
            agent: self.agent.clone(),
            agent_cmd: self.agent_cmd.clone(),
            model: self.model.clone(),
            agent_args: self.agent_arg.clone(),
            timeout: self.timeout,
            idle_timeout: self.idle_timeout,
            max_wait: self.max_wait,
            max_cost: self.max_cost,
            max_tokens: self.max_tokens,
            max_time: self.max_time,
            ..Settings::default()
        }
    }
}

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Proof")]
pub struct GateFlags {
    /// The test gate, in place of any other
    #[arg(long, value_name = "CMD", value_parser = filled)]
    test: Option<String>,
    /// Leave out the test gate
    #[arg(long, conflicts_with = "test")]
    skip_tests: bool,
    /// Leave out the lint gate
    #[arg(long)]
    skip_lint: bool,
    /// The longest gate [default: 30m]
    #[arg(long, value_name = "TIME")]
    gate_timeout: Option<Time>,
}

impl GateFlags {
    pub fn over(&self, under: Settings) -> Settings {
        Settings {
            test: self.test.clone(),
            skip_tests: self.skip_tests.then_some(true),
            skip_lint: self.skip_lint.then_some(true),
            gate_timeout: self.gate_timeout,
            ..under
        }
    }
}

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Loop")]
pub struct RunFlags {
    /// Stop after this many attempts
    #[arg(short = 'n', long, value_name = "N")]
    pub max_iterations: Option<u32>,
    /// Work on this many tasks at once [default: 1]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroU32>,
    /// Choose the number of slots from the plan, up to 4
    #[arg(long)]
    team: bool,
    /// The branch to land on [default: the plan's, or ralph/NAME]
    #[arg(long, value_name = "NAME", value_parser = filled)]
    branch: Option<String>,
    /// Work in the checkout itself, for a project that is tied to its folder
    #[arg(long)]
    in_place: bool,
    /// Leave the result as uncommitted changes, and move no branch
    #[arg(long)]
    no_commit: bool,
    /// Push the branch after each landing
    #[arg(long)]
    push: bool,
    /// Merge into the base when every task is done
    #[arg(long)]
    merge: bool,
    /// When to ask the verifier: about work without its own proof, or always [default: auto]
    #[arg(long, value_name = "WHEN", value_parser = ["auto", "always"], help_heading = "Proof")]
    verify: Option<String>,
    /// Have the other vendor's agent implement, and the first verify every task
    #[arg(long, help_heading = "Proof")]
    delegate: bool,
    /// Have an adversary write tests from the criteria alone
    #[arg(long, help_heading = "Proof")]
    red: bool,
    #[command(flatten)]
    gates: GateFlags,
    #[command(flatten)]
    pub agent: AgentFlags,
}

impl RunFlags {
    /// With what is left of each cap and budget. `None` if one is used up.
    pub fn less(&self, configured: &Settings, spent: Spent, time: Duration) -> Option<Self> {
        let (limits, mut left) = (configured.layer(None, &self.request(Source::Plan(None)).flags), self.clone());
        left.max_iterations = limits.max_iterations().map(|most| most.saturating_sub(spent.attempts));
        left.agent.max_cost = limits.max_cost.map(|most| Dollars(most.0 - spent.usage.cost_usd.unwrap_or(0.0)));
        left.agent.max_tokens =
            limits.max_tokens.map(|most| Tokens(most.0.saturating_sub(spent.usage.tokens.unwrap_or(0))));
        left.agent.max_time = limits.max_time.map(|most| Time(most.0.saturating_sub(time)));
        let AgentFlags { max_cost, max_tokens, max_time, .. } = left.agent;
        let is_used_up = left.max_iterations == Some(0)
            || max_cost.is_some_and(|left| left.0 <= 0.0)
            || max_tokens == Some(Tokens(0))
            || max_time == Some(Time(Duration::ZERO));
        (!is_used_up).then_some(left)
    }

    pub fn request(&self, source: Source) -> Request {
        let on = |flag: bool| flag.then_some(true);
        let flags = Settings {
            max_iterations: self.max_iterations,
            jobs: self.jobs,
            team: on(self.team),
            branch: self.branch.clone(),
            in_place: on(self.in_place),
            auto_commit: self.no_commit.then_some(false),
            push: on(self.push),
            merge: on(self.merge),
            verify: self.verify.as_deref().map(|when| if when == "always" { Verify::Always } else { Verify::Auto }),
            delegate: on(self.delegate),
            red: on(self.red),
            ..self.gates.over(self.agent.settings())
        };
        Request { source, flags, no_sandbox: self.agent.no_sandbox }
    }
}

#[derive(Debug, Clone, Default, Args)]
pub struct WhichPlan {
    /// A plan, a project or a run [default: the latest run]
    pub plan: Option<String>,
}

/// For commands whose own argument is something else.
#[derive(Debug, Clone, Default, Args)]
pub struct WhichRun {
    /// A plan, a project or a run [default: the latest run]
    #[arg(long)]
    pub plan: Option<String>,
}
