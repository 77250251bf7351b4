//! Starting a plan afresh, and clearing away what finished runs have left.

use std::path::PathBuf;

use ralph_core::notes;
use ralph_core::plan::Task;
use ralph_core::run::{Ending, Event};
use ralph_core::text;

use crate::control;
use crate::disk::{self, Lock};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::journal::RunFolder;
use crate::sight::Sight;
use crate::slot::Pool;
use crate::target::OwnFile;

pub fn checkouts() -> Result<Vec<PathBuf>> {
    Pool::checkouts()
}

/// Changes one of the plan's own files as the user would have, had their copy been up to date with `current`.
fn edit(sight: &Sight, file: &OwnFile, current: &[u8], edited: &[u8]) -> Result<()> {
    if let Some((run, repo)) = sight.run.as_ref().zip(sight.project.repo.as_ref()).filter(|_| !sight.live) {
        let mut seen = run.state()?.seen.unwrap_or_default();
        // What was seen on another branch says nothing about the files on this one.
        let head = repo.place()?;
        seen.files.retain(|name, _| seen.head == head || seen.kept.contains_key(name));
        seen.files.insert(file.name.clone(), repo.objects.write_blob(current)?);
        control::append(run, Event::CheckoutSeen(ralph_core::run::Seen { head, ..seen }))?;
    }
    disk::replace(&file.path, edited)
}

pub fn reopen(sight: &Sight, tasks: &[&Task]) -> Result<()> {
    let (plan, file) = (&sight.state.plan, &sight.target.plan);
    let reopened = plan.untick(tasks).map_err(|fault| Error::input(&file.name, &plan.bytes(), fault))?;
    edit(sight, file, &plan.bytes(), &reopened.bytes())
}

/// Moves the notes to an archive, and keeps the pinned ones. Gives the archive, if there were any to move.
pub fn archive_progress(sight: &Sight) -> Result<Option<PathBuf>> {
    let file = &sight.target.progress;
    let current = sight.read(file)?.unwrap_or_default();
    let pinned = notes::pinned_only(&text::with_unix_endings(&text::lossy(&current)));
    if text::lossy(&current).trim() == pinned.trim() {
        return Ok(None);
    }
    let name = format!("progress-{}-{}.txt", jiff::ZonedDateTime::now().strftime("%F"), &text::digest(&current)[..6]);
    let archive = sight.project.config_path().with_file_name("archive").join(name);
    disk::replace(&archive, &current)?;
    edit(sight, file, &current, pinned.as_bytes()).map(|()| Some(archive))
}

/// Something that can go. Its lock keeps a run from taking it up meanwhile.
#[derive(Debug)]
pub struct Leftover {
    pub what: String,
    pub bytes: u64,
    folders: Vec<PathBuf>,
    refs: Vec<String>,
    _lock: Lock,
}

pub fn leftovers(repo: &Repo) -> Result<Vec<Leftover>> {
    let leftover = |what, folders: Vec<PathBuf>, refs, lock| Leftover {
        what,
        bytes: folders.iter().map(|folder| disk::size(folder)).sum(),
        folders,
        refs,
        _lock: lock,
    };
    let mut found = Vec::new();
    for (run, _) in RunFolder::all(repo) {
        let Some(lock) = Lock::take(&run.lock(), std::time::Duration::ZERO)? else { continue };
        if run.state()?.ending == Some(Ending::Complete) {
            let refs = repo.git().args(["for-each-ref", "--format=%(refname)", &run.refs()]).text()?;
            let refs: Vec<_> = refs.lines().filter(|name| *name != run.stand_in()).map(str::to_owned).collect();
            let folders = vec![run.logs(), Pool::aside(repo, &run.name, false)?, Pool::aside(repo, &run.name, true)?];
            found.push(leftover(
                format!("the logs and {} of {}", text::count(refs.len(), "saved attempt"), run.name),
                folders,
                refs,
                lock,
            ));
        }
    }
    for step in disk::names(&repo.store().join("steps"))
        .into_iter()
        .map(|name| RunFolder { path: repo.store().join("steps").join(&name), name })
    {
        let lock = Lock::take(&step.lock(), std::time::Duration::ZERO)?;
        found.extend(
            lock.map(|lock| leftover(format!("the logs of {}", step.name), vec![step.logs()], Vec::new(), lock)),
        );
    }
    for (folder, lock) in Pool::idle(repo)? {
        let inside =
            disk::names(&folder).into_iter().filter(|name| name != "claim").map(|name| folder.join(name)).collect();
        found.push(leftover(format!("the slot {}", folder.display()), inside, Vec::new(), lock));
    }
    found.retain(|leftover| leftover.bytes > 0 || !leftover.refs.is_empty());
    Ok(found)
}

impl Leftover {
    pub fn remove(self, repo: &Repo) -> Result<()> {
        self.folders.iter().try_for_each(|folder| disk::remove(folder))?;
        repo.git()
            .args(["update-ref", "--stdin"])
            .input(self.refs.iter().map(|name| format!("delete {name}\n")).collect::<String>())
            .run()
            .map(drop)
    }
}
