//! Steering from another process. A live run finds events in its inbox; otherwise they go straight into the journal.
//!
//! Both lie in a folder that only the run's owner can enter, and that the sandbox keeps agents from.

use std::time::Duration;

use jiff::Timestamp;
use ralph_core::run::Event;

use crate::disk::{self, Lock};
use crate::error::{Error, Result};
use crate::journal::RunFolder;
use crate::ledger::Ledger;

const POLL: Duration = Duration::from_millis(20);

pub fn refuse_agents() -> Result<()> {
    match std::env::var_os("RALPH_SLOT") {
        Some(_) => Err(Error::refused("an agent or a gate cannot steer a run", "do this from your own shell")),
        None => Ok(()),
    }
}

/// Returns once the event is recorded, and says whether the run was live. One that is not cannot be paused or stopped.
pub fn send(run: &RunFolder, event: Event) -> Result<bool> {
    refuse_agents()?;
    let letter = run.inbox().join(format!("{}-{}.json", Timestamp::now().as_nanosecond(), std::process::id()));
    if run.is_live() {
        disk::swap(&letter, serde_json::to_vec(&event).expect("events are JSON"))?;
        while letter.exists() && run.is_live() {
            std::thread::sleep(POLL);
        }
        if !letter.exists() {
            return Ok(true);
        }
        disk::remove(&letter)?;
    }
    if !matches!(event, Event::Paused | Event::Resumed | Event::Stopping { .. }) {
        append(run, event)?;
    }
    Ok(false)
}

/// Records an event for a run that is not live.
pub(crate) fn append(run: &RunFolder, event: Event) -> Result<()> {
    run.path.ancestors().nth(2).into_iter().try_for_each(disk::make_private_folder)?;
    let _live =
        Lock::take(&run.lock(), Duration::from_secs(2))?.ok_or_else(|| crate::session::already_live(&run.name))?;
    let mut ledger = Ledger::open(run, None)?;
    ledger.record(event);
    ledger.require_written()
}

/// A letter is removed only after it has been recorded, which is what its sender waits for.
pub(crate) fn receive(run: &RunFolder, mut record: impl FnMut(Event)) {
    for letter in
        disk::names(&run.inbox()).iter().filter(|name| name.ends_with(".json")).map(|name| run.inbox().join(name))
    {
        let event = disk::read(&letter).ok().flatten().and_then(|bytes| serde_json::from_slice::<Event>(&bytes).ok());
        event
            .filter(|event| event.is_steering() || matches!(event, Event::Stopping { .. }))
            .into_iter()
            .for_each(&mut record);
        disk::remove(&letter).ok();
    }
}

pub fn wait_for_end(run: &RunFolder) {
    while run.is_live() {
        std::thread::sleep(POLL);
    }
}
