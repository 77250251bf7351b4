//! What the journal holds. A change that an older journal cannot be read with needs a new [`FORMAT`] and a migration.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Ending, Ordering, Setback};
use crate::agent::{AgentError, ErrorClass, Role, Usage};
use crate::config::{Choices, Settings};
use crate::gate::{Gate, TestCounts};
use crate::message::Verdict;

pub const FORMAT: u32 = 1;

/// The id of a git object.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Oid(pub String);

impl Oid {
    pub fn short(&self) -> &str {
        self.0.get(..7).unwrap_or(&self.0)
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl AsRef<std::ffi::OsStr> for Oid {
    fn as_ref(&self) -> &std::ffi::OsStr {
        self.0.as_ref()
    }
}

/// [`super::Entry`] gives it its form in the journal.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    RunStarted(Box<Start>),
    /// The branch moved other than by a landing.
    BranchMoved {
        tip: Oid,
    },
    CheckoutSeen(Seen),
    CallStarted {
        slot: usize,
        role: Role,
        task: Option<TaskRef>,
        attempt: u32,
        agent: String,
        /// The start of the names of this call's files in the run's log folder.
        log: String,
    },
    /// The agent's process is gone. The slot stays taken until the event that says what came of the call.
    CallEnded {
        slot: usize,
        millis: u64,
        #[serde(flatten)]
        usage: Usage,
    },
    /// An attempt's files are safe under `refs/ralph/`.
    WorkSaved {
        task: String,
        work: Option<Work>,
        /// The attempt left the files as it was given them.
        unchanged: bool,
        notes: Option<String>,
    },
    Proposed {
        task: String,
        proposal: Proposal,
    },
    /// A call ended without a result, and counts against nothing.
    Interrupted {
        slot: usize,
        error: Option<AgentError>,
    },
    SentBack {
        task: String,
        setback: Setback,
    },
    Blocked {
        task: String,
        reason: String,
    },
    /// The task's record no longer applies: the task was ticked, removed or replaced.
    Withdrawn {
        task: String,
    },
    Judged {
        task: String,
        verdict: Option<Verdict>,
        words: String,
    },
    Diagnosed {
        task: String,
        diagnosis: String,
    },
    /// The adversary has written its tests from the criteria, if it wrote any.
    Drafted {
        task: String,
        draft: Option<Work>,
    },
    /// The adversary has fitted its tests to the proposal. `work` has those that it kept, if any.
    Fitted {
        task: String,
        work: Option<Work>,
    },
    /// `None` if the call gave no usable order.
    Ordered {
        order: Option<Vec<Ordering>>,
    },
    /// A call has written a document. With faults, it goes back.
    Wrote {
        slot: usize,
        path: String,
        faults: Vec<String>,
    },
    /// Gates start on a task's commit, built on `parent`; or with no task, on `parent` itself.
    CheckStarted {
        slot: usize,
        task: Option<String>,
        parent: Oid,
        stage: Stage,
    },
    Built {
        slot: usize,
        commit: Oid,
    },
    GateStarted {
        slot: usize,
        gate: Gate,
        log: String,
    },
    GateEnded {
        slot: usize,
        task: Option<String>,
        result: GateResult,
    },
    CheckEnded {
        slot: usize,
        outcome: CheckOutcome,
    },
    /// What the check was built on will not land, so its result is of no use.
    CheckDropped {
        task: String,
    },
    /// A red that may not be the task's own: it leaves the queue to be gated alone.
    Suspected {
        task: String,
    },
    /// The branch is about to move. After a crash, the branch says whether it did.
    Landing {
        task: String,
        commit: Oid,
    },
    Landed {
        task: String,
        commit: Oid,
    },
    Waiting {
        until: Timestamp,
        agent: String,
        class: ErrorClass,
    },
    Paused,
    Resumed,
    /// A hint for every later prompt. `None` clears them all.
    Steered {
        text: Option<String>,
    },
    /// The user gives a task new attempts.
    Retried {
        task: String,
        note: Option<String>,
    },
    /// The user sets a task aside until it is retried.
    Skipped {
        task: String,
    },
    /// `commit` has reverted the task.
    Undone {
        task: String,
        commit: Oid,
    },
    Notice {
        warning: bool,
        text: String,
    },
    /// Nothing more will be started.
    Stopping {
        ending: Ending,
    },
    RunEnded {
        ending: Ending,
    },
    /// What an agent is doing now.
    Activity {
        slot: usize,
        text: String,
    },
}

impl Event {
    pub fn notice(text: impl Into<String>) -> Self {
        Self::Notice { warning: false, text: text.into() }
    }

    pub fn warning(text: impl Into<String>) -> Self {
        Self::Notice { warning: true, text: text.into() }
    }

    /// Whether it comes from the user, who may steer a run that is not live.
    pub fn is_steering(&self) -> bool {
        matches!(
            self,
            Self::Paused
                | Self::Resumed
                | Self::Steered { .. }
                | Self::Retried { .. }
                | Self::Skipped { .. }
                | Self::Undone { .. }
        )
    }

    /// Whether it matters only to the live run and those watching, and so stays out of the journal.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Activity { .. } | Self::GateStarted { .. } | Self::Built { .. })
    }
}

/// Which gates a check runs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    All,
    /// Those that `gate_order` puts before the verifier.
    BeforeVerdict,
    /// The rest, on the commit that has passed the others.
    AfterVerdict(Oid),
    Final,
    Merge,
    Undo,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Start {
    pub format: u32,
    /// The earlier run on this plan and branch was complete, so this one starts from nothing.
    pub fresh: bool,
    /// The plan's path: from the repository's root, or else absolute.
    pub plan: String,
    pub branch: String,
    /// The branch that a merge goes into.
    pub base: Option<String>,
    pub tip: Oid,
    #[serde(serialize_with = "only_chosen")]
    pub settings: Settings,
    /// What the config had set.
    pub configured: Choices,
    /// The agents for each role, in order of fallback.
    pub agents: BTreeMap<Role, Vec<String>>,
    pub gates: Vec<Gate>,
    pub setup: Option<String>,
    pub final_gate: Option<Gate>,
    /// The plan that was reviewed, if this plan is its review.
    pub reviewed: Option<String>,
}

fn only_chosen<S: serde::Serializer>(settings: &Settings, serializer: S) -> Result<S::Ok, S::Error> {
    settings.choices().serialize(serializer)
}

/// The plan's own files in the checkout, as ralph last read or wrote them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    /// The branch that was checked out, or the commit if none was.
    pub head: Option<String>,
    pub files: BTreeMap<String, Oid>,
    /// The run's version of each file that is never committed.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub kept: BTreeMap<String, Oid>,
    /// Versions that were taken up before, and are no new edit when a switch of branches brings them back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub taken: Vec<Oid>,
    /// Without commits: the last commit whose changes were put into the checkout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivered: Option<Oid>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TaskRef {
    pub id: String,
    pub title: String,
    pub fingerprint: String,
}

/// An attempt's files: `commit` has them, and `base` is its parent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub base: Oid,
    pub commit: Oid,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// The same for the same change.
    pub code: String,
    /// Why the verifier has to decide.
    pub doubt: Option<String>,
    /// The end of the last message, where there are no notes.
    pub summary: String,
    /// It resolves a finding by accepting it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accepts: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GateResult {
    #[serde(flatten)]
    pub gate: Gate,
    /// `None` if ralph had to end it.
    pub status: Option<i32>,
    pub millis: u64,
    pub log: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<TestCounts>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckOutcome {
    Green { commit: Oid },
    Red(Red),
    Conflict { files: Vec<String> },
    Cancelled,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Red {
    pub gate: Gate,
    /// The useful part.
    pub output: String,
    pub log: String,
    /// Files that the attempt made and the gates did not see, as they are not in the commit.
    pub set_aside: Vec<String>,
}
