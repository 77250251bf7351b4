//! The engine as a pure state machine. [`State::apply`] folds an [`Event`] in, and [`schedule`] says what to do next.
//! The runner does that, and reports back with more events.

mod decide;
mod ending;
mod entry;
mod event;
mod health;
mod order;
mod queue;
mod record;
mod schedule;
mod setback;
mod state;
mod steering;

pub use decide::{Findings, Outcome, decide};
pub use ending::Ending;
pub use entry::Entry;
pub use event::*;
pub use order::{Ordering, read_order};
pub use record::{Adversary, Job, JobKind, Record, Tally, TaskState};
pub use schedule::{Action, schedule, schedule_call};
pub use setback::Setback;
pub use state::{ADVERSARY_SLOTS, State};
pub use steering::Steering;

#[cfg(test)]
mod simulation;
