//! Mending what a killed run left. The branch says what has landed, and a slot's files are the interrupted attempt's work.

use std::sync::Arc;

use ralph_core::run::Event;
use ralph_core::text;

use crate::checkout::{hand_back, take_back};
use crate::error::Result;
use crate::git::{Repo, TreeEntry};
use crate::job;
use crate::journal::RunFolder;
use crate::ledger::Ledger;
use crate::session::Hold;
use crate::slot::{Capture, Pool, Slot};

/// Saves the work of the attempt that was interrupted in `slot`, as the start of the next.
pub fn slot(repo: &Repo, ledger: &mut Ledger, slot: &mut Slot, run: &RunFolder) -> Result<()> {
    let base = slot.pending().map(|pending| pending.base.clone()).unwrap_or_default();
    let files = slot.capture(&[], &mut |path| repo.untracked_dependencies(&base, path).is_some())?;
    keep(repo, ledger, slot, run, &files)?;
    slot.set_pending(None)
}

fn keep(repo: &Repo, ledger: &mut Ledger, slot: &mut Slot, run: &RunFolder, files: &Capture) -> Result<()> {
    let Some(pending) = slot.pending().cloned() else { return Ok(()) };
    let deltas = repo.objects.diff(&pending.base, &files.tree)?;
    let not_work = deltas.iter().filter(|delta| {
        pending.copied.contains(&delta.path) || delta.old.iter().chain(&delta.new).any(TreeEntry::is_submodule)
    });
    let tree = repo.objects.undo(&files.tree, not_work)?;
    if tree != repo.objects.tree_of(&pending.base)? {
        let work = job::save(&repo.objects, &format!("{}-interrupted", pending.reference), &tree, &pending.base)?;
        if ledger.state.records.get(&pending.task).is_some_and(|record| record.candidate.is_none()) {
            ledger.record(Event::WorkSaved {
                task: pending.task.clone(),
                work: Some(work),
                unchanged: false,
                notes: None,
            });
        }
    }
    ledger.require_written()?;
    if slot.is_checkout() {
        Ok(())
    } else {
        slot.set_aside(
            files,
            &Pool::aside(repo, &run.name, false)?.join(text::file_name(&pending.task)),
            &pending.copied,
        )
    }
}

/// Takes the checkout back from a run that was killed while it worked there. Until then, its plan and config are the agent's.
/// Says where the files that were in it have gone.
pub fn checkout(repo: &Arc<Repo>) -> Result<Option<String>> {
    let Some(run) = Pool::occupant(repo)?.map(|name| RunFolder::named(repo, &name)) else { return Ok(None) };
    let Some(hold) = Hold::take(&run)? else { return Ok(None) };
    let mut ledger = Ledger::open(&run, None)?;
    let mut checkout = Pool::open(repo.clone(), &run.name, hold.git.clone())?.claim_checkout()?;
    // Once the user has moved HEAD themselves, the checkout is theirs again.
    if repo.before_slot_moved("HEAD").is_none() {
        return checkout.vacate().map(|()| None);
    }
    let start = ledger.state.start.clone();
    start.base.iter().chain([&start.branch]).try_for_each(|branch| take_back(repo, branch, &hold.git))?;
    let reference = run.reference(&start.branch, start.settings.commits());
    repo.objects
        .resolve(&reference)?
        .filter(|tip| *tip != ledger.state.tip)
        .into_iter()
        .for_each(|tip| ledger.record(Event::BranchMoved { tip }));
    // The user may have worked there since, and nothing tells their files from the agent's.
    let (files, name) =
        (checkout.capture(&[], &mut |_| false)?, format!("left-{}", jiff::Timestamp::now().as_millisecond()));
    let (left, aside) = (format!("refs/ralph/{name}"), repo.git_dir.join("ralph/aside").join(&name));
    job::save(&repo.objects, &left, &files.tree, &ledger.state.tip)?;
    keep(repo, &mut ledger, &mut checkout, &run, &files)?;
    checkout.restore_users_files(&aside.join("earlier"))?;
    checkout.set_aside(&files, &aside, &[])?;
    checkout.hand_over();
    hand_back(repo, &mut ledger, &mut checkout, &hold.git)?;
    let ignored =
        if aside.exists() { format!(", or if git does not track them, in {}", aside.display()) } else { String::new() };
    Ok(Some(format!(
        "the checkout is back from a run that was killed in it; the files that it held are in {left}{ignored}"
    )))
}
