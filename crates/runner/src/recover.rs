//! Mending what a killed run left. The branch says what has landed, and a slot's files are the interrupted attempt's work.

use std::sync::Arc;

use ralph_core::run::{Event, Oid};

use crate::checkout::{hand_back, move_ref};
use crate::error::Result;
use crate::git::Repo;
use crate::job;
use crate::journal::RunFolder;
use crate::ledger::Ledger;
use crate::session::Hold;
use crate::slot::{Pending, Pool, Slot};

/// Saves the work of the attempt that was interrupted in `slot`, as the start of the next.
pub fn slot(repo: &Repo, ledger: &mut Ledger, slot: &mut Slot) -> Result<()> {
    let Some(pending) = slot.pending().cloned() else { return Ok(()) };
    let tree = slot.capture(&[], &|path| pending.copied.iter().any(|copy| copy == path))?.tree;
    keep(repo, ledger, pending, &tree)?;
    slot.set_pending(None)
}

fn keep(repo: &Repo, ledger: &mut Ledger, pending: Pending, tree: &Oid) -> Result<()> {
    if *tree != repo.objects.tree_of(&pending.base)? {
        let work = job::save(&repo.objects, &format!("{}-interrupted", pending.reference), tree, &pending.base)?;
        if ledger.state.records.get(&pending.task).is_some_and(|record| record.candidate.is_none()) {
            ledger.record(Event::WorkSaved { task: pending.task, work: Some(work), unchanged: false, notes: None });
        }
    }
    ledger.require_written()
}

/// Takes the checkout back from a run that was killed while it worked there. Until then, its plan and config are the agent's.
pub fn checkout(repo: &Arc<Repo>) -> Result<()> {
    let Some(run) = Pool::occupant(repo)?.map(|name| RunFolder::named(repo, &name)) else { return Ok(()) };
    let Some(hold) = Hold::take(&run)? else { return Ok(()) };
    let mut ledger = Ledger::open(&run, None)?;
    let mut checkout = Pool::open(repo.clone(), &run.name, hold.git.clone())?.claim_checkout()?;
    let start = &ledger.state.start;
    let reference = if start.settings.commits() { format!("refs/heads/{}", start.branch) } else { run.stand_in() };
    let found = repo.objects.resolve(&reference)?;
    match ledger.state.landing.clone().filter(|(_, commit)| Some(commit) == found.as_ref()) {
        Some((_, tip)) => ledger.record(Event::BranchMoved { tip }),
        None => _ = move_ref(repo, &reference, found.as_ref(), &ledger.state.tip, &hold.git)?,
    }
    // The user may have worked there since, and nothing tells their files from the agent's.
    let files = checkout.capture(&[], &|_| false)?.tree;
    job::save(
        &repo.objects,
        &format!("{}/left-{}", run.refs(), jiff::Timestamp::now().as_millisecond()),
        &files,
        &ledger.state.tip,
    )?;
    if let Some(pending) = checkout.pending().cloned() {
        let deltas = repo.objects.diff(&pending.base, &files)?;
        let tree = repo.objects.undo(&files, deltas.iter().filter(|delta| pending.copied.contains(&delta.path)))?;
        keep(repo, &mut ledger, pending, &tree)?;
    }
    hand_back(repo, &mut ledger, &mut checkout, &hold.git)
}
