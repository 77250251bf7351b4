//! `--in-place`: the checkout is the slot, and is detached until it is handed back.

use ralph_core::run::Seen;
use ralph_core::text;

use super::{Checkout, note, seen, write_kept};
use crate::disk::Lock;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::ledger::Ledger;
use crate::slot::{Pool, Slot};

impl Checkout {
    /// Fails unless the checkout is free and clean. Without commits, it may hold what the run has delivered up to `tip`.
    pub fn require_free(&mut self, tip: &ralph_core::run::Oid) -> Result<()> {
        let repo = self.site.repo.clone();
        let delivered = repo
            .head_commit()?
            .filter(|_| !self.commits())
            .map(|head| repo.objects.diff(&head, tip))
            .transpose()?
            .unwrap_or_default();
        if let Some(operation) = repo.operation() {
            return Err(Error::refused(
                format!("--in-place needs a clean checkout, but this one is in the middle of {operation}"),
                "finish that, or run without --in-place",
            ));
        }
        let mut changes: Vec<_> = self
            .users_changes()
            .into_iter()
            .filter(|path| delivered.iter().all(|delta| delta.path != **path))
            .cloned()
            .collect();
        // git does not look at files that are marked assume-unchanged or skip-worktree.
        for path in repo
            .git()
            .args(["ls-files", "-z", "-v"])
            .fields()?
            .iter()
            .filter(|entry| !entry.starts_with('H'))
            .map(|entry| &entry[2..])
        {
            let blob = repo
                .root
                .join(path)
                .is_file()
                .then(|| repo.git().args(["hash-object", "--", path]).oid())
                .transpose()?;
            changes.extend(
                (blob.is_some() && blob != repo.objects.resolve(&format!("HEAD:{path}"))?).then(|| path.to_owned()),
            );
        }
        if !changes.is_empty() {
            return Err(Error::refused(
                format!("--in-place needs a clean checkout, but {} changed", text::list(&changes)),
                "commit or stash that, or run without --in-place",
            ));
        }
        if !self.commits() && repo.head()?.is_none() {
            return Err(Error::refused(
                "--in-place with --no-commit needs a branch to be checked out",
                "switch to one",
            ));
        }
        if self.claim()? {
            Ok(())
        } else {
            Err(Error::refused("another live run has this checkout", "wait for it, or run without --in-place"))
        }
    }

    pub fn occupy(&mut self, ledger: &mut Ledger, pool: &Pool) -> Result<Slot> {
        let refusal = if self.commits() { self.attach(ledger)? } else { self.deliver(ledger)? };
        refusal.map_err(|why| {
            Error::refused(
                format!("the checkout cannot be the slot: {why}"),
                "put that right, or run without --in-place",
            )
        })?;
        let (mut slot, tip) = (pool.claim_checkout()?, ledger.state.tip.clone());
        let own: Vec<_> = self.site.target.own_files().map(|file| file.name.as_str()).collect();
        slot.occupy(&self.site.run.name, &tip, &self.site.copies.for_all, &own)?;
        self.occupied = true;
        Ok(slot)
    }

    pub fn vacate(&mut self, ledger: &mut Ledger, slot: &mut Slot) -> Result<()> {
        self.look_at_branch(ledger)?;
        self.occupied = false;
        hand_back(&self.site.repo, ledger, slot, &self.git_lock)
    }
}

/// Undoes what an agent in the checkout has done to a branch.
pub fn take_back(repo: &Repo, branch: &str, git_lock: &Lock) -> Result<()> {
    let reference = format!("refs/heads/{branch}");
    match repo.before_slot_moved(&reference).flatten() {
        Some(before) => {
            repo.git().as_slot().args(["update-ref", &reference, &before.0]).holding(Some(git_lock)).run().map(drop)
        }
        None => Ok(()),
    }
}

/// Leaves the checkout with the files of the tip: on the branch, or without commits, where it was.
pub fn hand_back(repo: &Repo, ledger: &mut Ledger, slot: &mut Slot, git_lock: &Lock) -> Result<()> {
    let (tip, mut now, commits) = (ledger.state.tip.clone(), seen(ledger), ledger.state.settings().commits());
    let branch = now.head.clone().filter(|_| !commits).unwrap_or(ledger.state.start.branch.clone());
    slot.reset(&tip, &tip, &branch)?;
    slot.restore_users_files(&repo.git_dir.join("ralph/aside/last"))?;
    for (name, blob) in now.files.iter_mut().filter(|(name, _)| !now.kept.contains_key(*name)) {
        *blob = repo.blob(&tip, name)?.unwrap_or_else(|| blob.clone());
    }
    note(ledger, Seen { delivered: now.delivered.take().map(|_| tip), ..now });
    write_kept(repo, ledger, true)?;
    let git = |words: &[&str]| repo.git().as_slot().args(words).holding(Some(git_lock)).run();
    git(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")])?;
    (!commits).then(|| git(&["read-tree", "--reset", "HEAD"])).transpose()?;
    slot.vacate()
}
