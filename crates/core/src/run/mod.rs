//! The engine as a pure state machine. [`State::apply`] folds an [`Event`] in, and [`schedule`] says what to do next.
//! The runner does that, and reports back with more events.

mod decide;
mod entry;
mod event;
mod health;
mod order;
mod queue;
mod schedule;
mod setback;
mod state;
mod steering;

pub use decide::{Findings, Outcome, decide};
pub use entry::Entry;
pub use event::*;
pub use order::{Ordering, read_order};
pub use schedule::{Action, schedule, schedule_call};
pub use setback::Setback;
pub use state::{ADVERSARY_SLOTS, Adversary, Job, JobKind, Record, State, Tally, TaskState};
pub use steering::Steering;

#[cfg(test)]
mod simulation;
