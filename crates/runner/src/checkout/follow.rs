//! Moving branches, and the checkout with them. git itself refuses whatever would touch the user's work.

use std::path::Path;
use std::time::Duration;

use ralph_core::run::{Event, Oid, Seen};
use ralph_core::text;

use super::{Checkout, note, seen};
use crate::disk::Lock;
use crate::error::{Error, Result};
use crate::git::{Git, Repo};
use crate::ledger::Ledger;

/// What git said, if it refused.
type Refusal = Result<(), String>;

/// An editor's `git status` may hold the index for a moment.
fn patiently(command: impl Fn() -> Git) -> Result<Refusal> {
    let mut tries = 0;
    loop {
        match command().run() {
            Err(Error::Git { stderr, .. }) if stderr.contains(".lock") && tries < 20 => {
                std::thread::sleep(Duration::from_millis(50))
            }
            Err(Error::Git { stderr, .. }) => {
                return Ok(Err(text::one_line(
                    stderr.split("\nPlease ").next().unwrap_or_default().trim_start_matches("error: "),
                )));
            }
            other => return other.map(|_| Ok(())),
        }
        tries += 1;
    }
}

/// Moves the branch that is checked out in `folder`.
pub fn fast_forward(folder: &Path, to: &Oid, lock: &Lock) -> Result<Refusal> {
    let options = [
        "merge",
        "-q",
        "--ff-only",
        "--no-squash",
        "--no-stat",
        "--no-overwrite-ignore",
        "--no-autostash",
        "--no-verify-signatures",
    ];
    patiently(|| Git::new(folder).args(options).arg(to).holding(Some(lock)))
}

/// Moves a ref that this checkout is not on. False if it is no longer at `from`.
pub fn move_ref(repo: &Repo, reference: &str, from: Option<&Oid>, to: &Oid, lock: &Lock) -> Result<bool> {
    let holder = reference.strip_prefix("refs/heads/").map(|branch| repo.other_holder(branch)).transpose()?.flatten();
    let refusal = match &holder {
        Some(folder) => fast_forward(Path::new(folder), to, lock)?,
        None => patiently(|| {
            repo.git()
                .args(["update-ref", "-m", "ralph", reference, &to.0, from.map_or("", |from| &from.0)])
                .holding(Some(lock))
        })?,
    };
    match refusal {
        Err(why) if repo.objects.resolve(reference)?.as_ref() == from => {
            let help = holder.map_or("put that right, or choose another branch with --branch".to_owned(), |folder| {
                format!("it is checked out in {folder}; switch away from it there")
            });
            Err(Error::refused(format!("{reference} cannot be moved: {why}"), help))
        }
        refusal => Ok(refusal.is_ok()),
    }
}

impl Checkout {
    /// Takes the checkout for this run. False if another live run has it.
    pub fn claim(&mut self) -> Result<bool> {
        self.claim = Lock::take(&self.site.repo.git_dir.join("ralph/checkout"), Duration::ZERO)?;
        Ok(self.claim.is_some())
    }

    /// The user's uncommitted changes to tracked files, the plan's aside.
    pub(super) fn users_changes(&self) -> Vec<&String> {
        self.site.modified.iter().filter(|path| self.site.target.own_files().all(|file| file.name != **path)).collect()
    }

    /// Switches a clean checkout to the branch, or says why it is left alone.
    pub fn attach(&mut self, ledger: &mut Ledger) -> Result<Refusal> {
        let (head, is_ours) = (self.site.repo.head()?, self.claim.is_some() || self.claim()?);
        let refusal = match () {
            _ if head.as_ref() == Some(&self.branch) => Ok(()),
            _ if !is_ours => Err("another run has it".to_owned()),
            _ if let Some(operation) = self.site.repo.operation() => Err(format!("it is in the middle of {operation}")),
            _ if head.is_none() && !self.site.in_place() => Err("it is detached".to_owned()),
            _ if !self.users_changes().is_empty() => Err("it has uncommitted changes".to_owned()),
            _ => {
                let (mut now, tip) = (seen(ledger), ledger.state.tip.clone());
                let refusal = self.switch(&self.branch, &tip, &mut now)?;
                note(ledger, now);
                refusal
            }
        };
        self.claim.take_if(|_| refusal.is_err());
        Ok(refusal)
    }

    /// Moves the run's branch, and the checkout if it follows. False if the branch is no longer at the tip.
    pub(super) fn advance(&mut self, ledger: &mut Ledger, to: &Oid, now: &mut Seen) -> Result<bool> {
        let (site, from) = (self.site.clone(), ledger.state.tip.clone());
        let repo = &site.repo;
        if self.commits() && !self.occupied && repo.head()?.as_ref() == Some(&self.branch) {
            let Err(why) = self.bring(to, now, |lock| fast_forward(&repo.root, to, lock))? else { return Ok(true) };
            if repo.objects.resolve(&self.reference)?.as_ref() != Some(&from) {
                return Ok(false);
            }
            repo.git().args(["update-ref", "--no-deref", "HEAD"]).arg(&from).holding(Some(&self.git_lock)).run()?;
            (self.parked, now.head) = (Some(from.clone()), Some(from.0.clone()));
            ledger.record(Event::warning(format!(
                "the checkout is detached, as following would touch your work ({why}); catch up with `git switch {}`",
                self.branch
            )));
        }
        let has_moved = move_ref(repo, &self.reference, Some(&from), to, &self.git_lock)?;
        if has_moved {
            self.unpark(ledger, to, now)?;
        }
        Ok(has_moved)
    }

    fn unpark(&mut self, ledger: &mut Ledger, tip: &Oid, now: &mut Seen) -> Result<()> {
        let repo = &self.site.repo;
        if self.parked.is_some() && (repo.head()?.is_some() || repo.head_commit()? != self.parked) {
            self.parked = None;
        } else if self.parked.is_some() && self.switch(&self.branch, tip, now)?.is_ok() {
            self.parked = None;
            ledger.record(Event::notice("the checkout follows the run again"));
        }
        Ok(())
    }

    /// A last try to bring a checkout that ralph detached back to the branch.
    pub fn catch_up(&mut self, ledger: &mut Ledger) -> Result<()> {
        let (mut now, tip) = (seen(ledger), ledger.state.tip.clone());
        self.unpark(ledger, &tip, &mut now)?;
        note(ledger, now);
        Ok(())
    }

    /// Moves the base to a merge that has passed. A checkout that has followed the run goes to the base too.
    pub fn advance_base(&mut self, ledger: &mut Ledger, base: &str, from: &Oid, to: &Oid) -> Result<Refusal> {
        let (repo, mut now) = (&self.site.repo, seen(ledger));
        let head = repo.head()?;
        let refusal = match () {
            _ if head.as_deref() == Some(base) => {
                self.bring(to, &mut now, |lock| fast_forward(&repo.root, to, lock))?
            }
            _ if !move_ref(repo, &format!("refs/heads/{base}"), Some(from), to, &self.git_lock)? => {
                Err(format!("{base} moved while the gates ran"))
            }
            _ if head.as_ref() == Some(&self.branch) => self.switch(base, to, &mut now)?.or(Ok(())),
            _ => Ok(()),
        };
        note(ledger, now);
        Ok(refusal)
    }

    fn switch(&self, branch: &str, tip: &Oid, now: &mut Seen) -> Result<Refusal> {
        let command = |lock: &Lock| {
            patiently(|| {
                self.site.repo.git().args(["checkout", "-q", "--no-overwrite-ignore", branch, "--"]).holding(Some(lock))
            })
        };
        Ok(self.bring(tip, now, command)?.inspect(|()| now.head = Some(branch.to_owned())))
    }

    /// Runs a command that takes the checkout to `to`. Edits of the plan's own files that `to` has taken up would be in its way, so
    /// those files go first.
    fn bring(&self, to: &Oid, now: &mut Seen, command: impl FnOnce(&Lock) -> Result<Refusal>) -> Result<Refusal> {
        let (repo, head) = (&self.site.repo, self.site.repo.head_commit()?.unwrap_or_default());
        let mut arriving = Vec::new();
        for file in self.site.target.own_files().filter(|file| !file.kept) {
            let (Some(wanted), committed) = (repo.blob(to, &file.name)?, repo.blob(&head, &file.name)?) else {
                continue;
            };
            let users = now.files.get(&file.name).filter(|users| Some(*users) != committed.as_ref()).cloned();
            let is_as_seen = |users: &Oid| {
                repo.git().args(["hash-object", "--"]).arg(&file.name).oid().is_ok_and(|blob| blob == *users)
            };
            if let Some(users) = users.filter(|users| is_as_seen(users)) {
                let literal = format!(":(literal){}", file.name);
                let words: &[&str] = if users == wanted {
                    &["update-index", "--add", "--", &file.name]
                } else {
                    &["checkout", "-q", &to.0, "--", &literal]
                };
                if patiently(|| repo.git().args(words).holding(Some(&self.git_lock)))?.is_ok() {
                    now.files.insert(file.name.clone(), wanted.clone());
                }
            }
            arriving.extend((committed.as_ref() != Some(&wanted)).then(|| (file.name.clone(), wanted)));
        }
        Ok(command(&self.git_lock)?.inspect(|()| now.files.extend(arriving)))
    }
}
