//! Why an invocation ends.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::agent::{AgentError, ErrorClass};
use crate::gate::Gate;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Ending {
    Complete,
    /// Every task is done, but the result could not be merged or put into the checkout.
    Undelivered {
        why: String,
    },
    Cap,
    Budget {
        flag: String,
    },
    /// All that is left is blocked, or waits for what is.
    Blocked,
    ThreeBlocked,
    BaseRed {
        gate: Gate,
    },
    LimitTooLong {
        agent: String,
        until: Timestamp,
    },
    Stopped {
        now: bool,
    },
    Signal {
        number: u8,
    },
    Agent {
        agent: String,
        error: AgentError,
    },
    /// ralph itself could not go on.
    Broken {
        why: String,
    },
}

impl Ending {
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Complete => 0,
            Self::Signal { number } => 128 + number,
            Self::Agent { .. } | Self::Broken { .. } => 2,
            _ => 1,
        }
    }

    /// Whether what is running has to be ended, rather than left to finish.
    pub fn is_urgent(&self) -> bool {
        match self {
            Self::Budget { flag } => flag == "--max-time",
            _ => matches!(self, Self::Signal { .. } | Self::Stopped { now: true } | Self::Broken { .. }),
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Complete => f.write_str("every task is done"),
            Self::Undelivered { why } => write!(f, "every task is done, but {why}"),
            Self::Cap => f.write_str("the cap on iterations was reached"),
            Self::Budget { flag } => write!(f, "the budget of {flag} is used up"),
            Self::Blocked => f.write_str("the tasks that are left are blocked or skipped, or depend on such tasks"),
            Self::ThreeBlocked => f.write_str("three tasks in a row were blocked"),
            Self::BaseRed { gate } => write!(
                f,
                "the {} gate (`{}`) was red before the run and still is; to go on without it, {}",
                gate.name,
                gate.command,
                gate.how_to_skip()
            ),
            Self::LimitTooLong { agent, until } => write!(
                f,
                "the usage limit of {agent} lasts until {} UTC, longer than --max-wait",
                until.strftime("%F %R")
            ),
            Self::Stopped { .. } => f.write_str("it was told to stop"),
            Self::Signal { number } => write!(f, "it was interrupted by signal {number}"),
            Self::Agent { agent, error } => {
                let trouble = match error.class {
                    ErrorClass::Login => "is not logged in",
                    ErrorClass::Credit => "has no credit left",
                    ErrorClass::Model => "does not know the model",
                    ErrorClass::Outage => "could not reach its model for an hour",
                    _ => "failed three times running",
                };
                write!(f, "{agent} {trouble}: {}", error.message)
            }
            Self::Broken { why } => f.write_str(why),
        }
    }
}
