//! The slots of one repository, which all its runs share so that caches stay warm.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ralph_core::text;

use super::{Memory, Slot};
use crate::disk::{self, Lock};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::system;

/// Far longer than a keeper takes to end a tree.
const KEEPER: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct Pool {
    repo: Arc<Repo>,
    folder: PathBuf,
    run: String,
    git_lock: Arc<Lock>,
}

impl Pool {
    pub fn folder_of(repo: &Repo) -> Result<PathBuf> {
        let name = text::slug(&repo.root.file_name().unwrap_or_default().to_string_lossy(), 24);
        Ok(system::state_folder()?
            .join(format!("{name}-{}", &text::digest(repo.root.to_string_lossy().as_bytes())[..8])))
    }

    /// On the same file system as the slots.
    pub fn aside(repo: &Repo, run: &str, in_place: bool) -> Result<PathBuf> {
        Ok(if in_place { repo.git_dir.join("ralph") } else { Self::folder_of(repo)? }.join("aside").join(run))
    }

    /// The checkouts that have had a run, and are still there.
    pub fn checkouts() -> Result<Vec<PathBuf>> {
        let state = system::state_folder()?;
        let root = |name: &String| {
            Some(PathBuf::from(
                std::fs::read_to_string(state.join(name).join("repository")).ok()?.trim_end().split_once(' ')?.1,
            ))
        };
        Ok(disk::names(&state).iter().filter_map(root).filter(|root| root.join(".git").exists()).collect())
    }

    /// The folders of the slots that no run has and that hold no unsaved work, each with the lock that keeps it so.
    pub fn idle(repo: &Repo) -> Result<Vec<(PathBuf, Lock)>> {
        let pool = Self::folder_of(repo)?;
        let mut idle = Vec::new();
        for folder in
            disk::names(&pool).into_iter().filter(|name| name.parse::<usize>().is_ok()).map(|name| pool.join(name))
        {
            let claim = Lock::take(&folder.join("claim"), Duration::ZERO)?;
            if Memory::read(&folder)?.pending.is_none() && !Lock::is_held(&folder.join("busy")) {
                idle.extend(claim.map(|claim| (folder, claim)));
            }
        }
        Ok(idle)
    }

    pub fn open(repo: Arc<Repo>, run: &str, git_lock: Arc<Lock>) -> Result<Self> {
        let folder = Self::folder_of(&repo)?;
        disk::make_private_folder(&system::state_folder()?)?;
        // Another run may be starting at the same moment.
        let _opening = Lock::take(&repo.git_dir.join("ralph/pool"), KEEPER)?;
        // A new repository at an old path must not inherit slots whose index names objects that it lacks.
        let (here, there) = (folder.join("repository"), repo.git_dir.join("ralph/id"));
        let id = match disk::read(&there)? {
            Some(id) if id.ends_with(format!(" {}\n", repo.root.display()).as_bytes()) => id,
            _ => format!("{} {}\n", jiff::Timestamp::now(), repo.root.display()).into_bytes(),
        };
        if disk::read(&here)?.as_ref() != Some(&id) {
            disk::names(&folder).iter().try_for_each(|name| disk::remove(&folder.join(name)))?;
            disk::swap(&there, &id)?;
            disk::swap(&here, &id)?;
        }
        Ok(Self { repo, folder, run: run.to_owned(), git_lock })
    }

    fn try_claim(
        &self,
        number: usize,
        folder: PathBuf,
        path: PathBuf,
        wanted: impl Fn(&Memory) -> bool,
    ) -> Result<Option<Slot>> {
        let Some(claim) = Lock::take(&folder.join("claim"), Duration::ZERO)? else { return Ok(None) };
        if !wanted(&Memory::read(&folder)?) {
            return Ok(None);
        }
        // The keepers of a killed run may still be ending what they keep.
        if Lock::take(&folder.join("busy"), KEEPER)?.is_none() {
            return Err(Error::refused(
                format!("a process of an earlier run is still at work in {}", path.display()),
                "end it, and run again",
            ));
        }
        Slot::open(self.repo.clone(), number, folder, path, claim, self.git_lock.clone()).map(Some)
    }

    fn try_numbered(&self, number: usize, wanted: impl Fn(&Memory) -> bool) -> Result<Option<Slot>> {
        let folder = self.folder.join(number.to_string());
        // Named like the checkout, as some tools name things after their folder.
        let name =
            self.repo.root.file_name().filter(|name| !["index", "busy", "claim"].map(AsRef::as_ref).contains(name));
        let path = folder.join(name.unwrap_or("work".as_ref()));
        self.try_claim(number, folder, path, wanted)
    }

    /// The first slot that no live run has, and that holds no unsaved work.
    pub fn claim(&self) -> Result<Slot> {
        (0..)
            .find_map(|number| self.try_numbered(number, |memory| memory.pending.is_none()).transpose())
            .expect("numbers do not run out")
    }

    /// The slots in which this run was killed during an attempt.
    pub fn claim_interrupted(&self) -> Result<Vec<Slot>> {
        let is_ours = |memory: &Memory| memory.pending.as_ref().is_some_and(|pending| pending.run == self.run);
        let numbers = disk::names(&self.folder).into_iter().filter_map(|name| name.parse().ok());
        numbers.filter_map(|number| self.try_numbered(number, is_ours).transpose()).collect()
    }

    /// The checkout as a slot.
    pub fn claim_checkout(&self) -> Result<Slot> {
        let slot = self.try_claim(0, Self::checkout_folder(&self.repo), self.repo.root.clone(), |_| true)?;
        slot.ok_or_else(|| {
            Error::refused("another live run is working in this checkout", "wait for it, or run without --in-place")
        })
    }

    fn checkout_folder(repo: &Repo) -> PathBuf {
        repo.git_dir.join("ralph/in-place")
    }

    /// The run that has the use of the checkout, or had when it was killed.
    pub fn occupant(repo: &Repo) -> Result<Option<String>> {
        Ok(Memory::read(&Self::checkout_folder(repo))?.occupant)
    }
}
