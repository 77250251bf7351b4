//! Why a task goes back to its agent, in words for the user and for the next attempt.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Red;
use crate::text::{fenced, head, list};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Setback {
    /// No claim and no change.
    Nothing {
        message: String,
    },
    Protected {
        paths: Vec<String>,
    },
    Markers {
        files: Vec<String>,
    },
    /// It adds a secret, a dependency folder or a very large file.
    Forbidden {
        faults: Vec<String>,
    },
    CriticalAccepted,
    ContextTooLong,
    Red(Red),
    Refused {
        words: String,
    },
    RefusedBefore,
    NoVerdict,
    /// It lost a race: it conflicts with what landed meanwhile.
    Conflict {
        files: Vec<String>,
    },
    /// It lost a race: it is green alone, and red with what landed meanwhile.
    RedTogether(Red),
    /// The user changed the task while it was being worked on.
    Reworded,
}

impl Setback {
    pub fn is_race(&self) -> bool {
        matches!(self, Self::Conflict { .. } | Self::RedTogether(_))
    }

    /// Whether it is a failed attempt.
    pub fn is_charged(&self) -> bool {
        !self.is_race() && *self != Self::Reworded
    }

    pub fn red(&self) -> Option<&Red> {
        if let Self::Red(red) | Self::RedTogether(red) = self { Some(red) } else { None }
    }

    /// What the gate, the verifier or the agent said.
    pub fn quote(&self) -> &str {
        match self {
            Self::Nothing { message: quote } | Self::Refused { words: quote } => quote,
            _ => self.red().map_or("", |red| &red.output),
        }
    }

    /// For a prompt, with at most `limit` bytes of quotation.
    pub fn explain(&self, limit: usize) -> String {
        let mut text = head(&self.to_string(), 1000).into_owned() + ".";
        if !self.quote().is_empty() {
            let quote = self.quote();
            let (start, end) = quote.split_at(quote.floor_char_boundary(quote.len() / 2));
            let quote = if quote.len() <= limit {
                quote.to_owned()
            } else {
                format!("{}\n{}", head(start, limit / 2), crate::text::tail(end, limit / 2))
            };
            text += &format!("\n\n{}", fenced(&quote));
        }
        if let Some(red) = self.red().filter(|red| !red.set_aside.is_empty()) {
            text += &format!(
                "\n\nThe gates did not see these files, because git ignores them or a gate makes them, and so they are not in the commit: {}. \
                 If the project needs them, change `.gitignore` or move them.",
                head(&list(&red.set_aside), 600)
            );
        }
        text
    }
}

impl fmt::Display for Setback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let command = |red: &Red| {
            format!("the {} gate (`{}`)", red.gate.name, crate::text::one_line(&head(&red.gate.command, 200)))
        };
        match self {
            Self::Nothing { .. } => f.write_str("the agent changed nothing and did not claim to be finished"),
            Self::Protected { paths } => {
                write!(f, "the agent edited protected paths, which were put back: {}", list(paths))
            }
            Self::Forbidden { faults } => write!(f, "the change adds what must not be committed: {}", list(faults)),
            Self::CriticalAccepted => f.write_str("a Critical finding cannot be accepted; it has to be fixed"),
            Self::Markers { files } => write!(f, "conflict markers were left in {}", list(files)),
            Self::ContextTooLong => {
                f.write_str("the agent ran out of context; the task should be split into smaller ones")
            }
            Self::Red(red) => write!(f, "{} was red", command(red)),
            Self::Refused { .. } => f.write_str("the verifier refused the work"),
            Self::RefusedBefore => f.write_str("the code is the same as code that the verifier has refused"),
            Self::NoVerdict => f.write_str("the verifier gave no verdict, twice"),
            Self::Conflict { files } => write!(f, "the work conflicts with what landed meanwhile, in {}", list(files)),
            Self::RedTogether(red) => {
                write!(f, "the work is green alone, but with what landed meanwhile {} was red", command(red))
            }
            Self::Reworded => f.write_str("the task was reworded while it was being worked on"),
        }
    }
}
