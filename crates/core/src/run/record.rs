//! What a run knows of each slot and each task.

use jiff::Timestamp;
use serde::Serialize;

use super::queue::Candidate;
use super::{Oid, Setback, Stage, TaskRef, Work};
use crate::agent::{Role, Usage};

#[derive(Debug, Clone)]
pub struct Job {
    pub task: Option<String>,
    pub kind: JobKind,
    pub since: Timestamp,
    pub activity: String,
    /// The file in the run's log folder that its output goes to.
    pub log: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum JobKind {
    Call { role: Role, agent: String, ended: bool },
    Check { dropped: bool, exclusive: bool, stage: Stage },
}

/// How far the adversary of a `--red` run has come with a task.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Adversary {
    #[default]
    Due,
    Drafted(Work),
    /// The commit that holds its tests, if it kept any.
    Done(Option<Work>),
}

#[derive(Debug, Clone, Default)]
pub struct Record {
    pub task: TaskRef,
    /// Attempts that were judged, since the task was last given new ones.
    pub attempts: u32,
    /// The failed ones among them.
    pub failures: Vec<Setback>,
    /// Why the task last went back to its agent.
    pub setback: Option<Setback>,
    /// Where the next attempt starts.
    pub work: Option<Work>,
    /// The latest work, even if the next attempt starts clean.
    pub last_work: Option<Work>,
    pub notes: Vec<String>,
    /// The verifier's words, once it has refused the task.
    pub objection: Option<String>,
    pub diagnosis: Option<String>,
    pub blocked: Option<String>,
    pub candidate: Option<Candidate>,
    pub adversary: Adversary,
    pub(super) races: u32,
    pub(super) refused: Vec<String>,
    pub(super) slot: usize,
    pub(super) unchanged: bool,
}

/// What a task has cost, and how it landed.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    pub usage: Usage,
    pub attempts: u32,
    pub millis: u64,
    pub commit: Option<Oid>,
    /// It landed in an earlier run on this plan and branch.
    pub is_earlier: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    Pending,
    Running,
    Done,
    Blocked,
    Skipped,
}

impl Record {
    pub(super) fn give_new_attempts(&mut self) {
        (self.blocked, self.diagnosis, self.attempts, self.races) = (None, None, 0, 0);
        self.failures.clear();
        self.refused.clear();
    }

    /// The notes that land with the task.
    pub fn landing_notes(&self) -> String {
        let summary =
            self.candidate.iter().map(|candidate| &candidate.proposal.summary).filter(|summary| !summary.is_empty());
        self.notes.iter().chain(summary).map(String::as_str).collect::<Vec<_>>().join("\n\n")
    }
}
