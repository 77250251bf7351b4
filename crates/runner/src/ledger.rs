//! The one way in which a run's state changes: an event is journalled, folded in, and passed on.

use std::sync::Arc;
use std::sync::mpsc::Sender;

use jiff::Timestamp;
use ralph_core::plan::Plan;
use ralph_core::run::{Ending, Entry, Event, State};

use crate::error::{Error, Result};
use crate::journal::{RunFolder, Writer};
use crate::notify::Notifier;

/// What a view needs to keep a state of its own.
#[derive(Debug)]
pub enum Update {
    Opened(RunFolder, Box<State>),
    Plan(Arc<Plan>),
    Entry(Entry),
}

/// The channel has no bound, so that a slow view never holds a run up.
pub type Watcher = Sender<Update>;

#[derive(Debug)]
pub struct Ledger {
    pub state: State,
    writer: Writer,
    pub watcher: Option<Watcher>,
    pub notifier: Option<Notifier>,
    /// Why the journal can no longer be written.
    failure: Option<String>,
}

impl Ledger {
    /// The caller holds the run's lock.
    pub fn open(run: &RunFolder, watcher: Option<Watcher>) -> Result<Self> {
        let (writer, state) = Writer::open(run)?;
        let ledger = Self { state, writer, watcher, notifier: None, failure: None };
        ledger.tell(|| Update::Opened(run.clone(), Box::new(ledger.state.clone())));
        Ok(ledger)
    }

    fn tell(&self, update: impl FnOnce() -> Update) {
        self.watcher.as_ref().map(|watcher| watcher.send(update()).ok());
    }

    /// If the journal cannot take the event, the run starts to stop.
    pub fn record(&mut self, event: Event) {
        let entry = Entry { event, at: Timestamp::now() };
        let written = if entry.event.is_passing() { Ok(()) } else { self.writer.append(&entry) };
        self.state.apply(entry.at, &entry.event);
        self.notifier.iter_mut().for_each(|notifier| notifier.consider(&entry, &self.state));
        self.tell(|| Update::Entry(entry));
        if let Err(error) = written {
            self.failure = Some(error.to_string());
            self.break_off(&error);
        }
    }

    pub fn break_off(&mut self, error: &Error) {
        let why = match error {
            Error::Refused { message, help } => format!("{message}; {help}"),
            other => other.to_string(),
        };
        self.record(Event::Stopping { ending: Ending::Broken { why } });
    }

    /// Fails unless every event so far is in the journal.
    pub fn require_written(&self) -> Result<()> {
        self.failure
            .as_ref()
            .map_or(Ok(()), |why| Err(Error::refused(why, "put that right, and run the same command again")))
    }

    pub fn set_plan(&mut self, plan: Arc<Plan>) {
        self.tell(|| Update::Plan(plan.clone()));
        self.state.set_plan(plan);
    }
}
