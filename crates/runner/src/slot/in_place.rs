//! The checkout as a slot. The untracked files that were there first are the user's: they never land, and are never lost.

use std::path::{Path, PathBuf};

use ralph_core::paths;
use ralph_core::run::Oid;

use super::{Memory, Slot};
use crate::disk;
use crate::error::Result;

/// How many of the user's files get a spare copy, and the largest.
const SPARES: (usize, u64) = (2000, 10 << 20);

impl Slot {
    fn spares(&self) -> PathBuf {
        self.folder.join("spares")
    }

    /// Takes the checkout over for `run`. Of the ignored files, `precious` get spares; `own` are ralph's to write.
    pub fn occupy(&mut self, run: &str, tip: &Oid, precious: &[String], own: &[&str]) -> Result<()> {
        self.tree.check_out(tip)?;
        self.memory = Memory { residue: std::mem::take(&mut self.memory.residue), ..Memory::default() };
        let (root, repo) = (self.path().to_owned(), self.tree.repo.clone());
        // A folder that a pattern ignores need not be listed file by file, and git lists a repository as one entry.
        let ignored = repo
            .git()
            .args(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])
            .fields()?;
        let untracked: Vec<_> =
            self.tree.unignored([])?.iter().map(|path| String::from_utf8_lossy(path).into_owned()).collect();
        self.memory.users = repo
            .shunned(ignored.iter().map(String::as_str).filter(|path| path.ends_with('/')))?
            .into_iter()
            .chain(untracked.clone())
            .collect();
        let strays = self.strays()?;
        self.memory.users.extend(
            strays.into_iter().filter(|path| !path.ends_with("/.") || disk::names(&root.join(path)).is_empty()),
        );
        disk::remove(&self.spares())?;
        let is_small = |path: &&String| {
            root.join(path).symlink_metadata().is_ok_and(|file| file.is_file() && file.len() <= SPARES.1)
        };
        precious
            .iter()
            .chain(&untracked)
            .filter(|path| !own.contains(&path.as_str()))
            .filter(is_small)
            .take(SPARES.0)
            .try_for_each(|path| disk::copy(&root.join(path), &self.spares().join(path)))?;
        self.memory.occupant = Some(run.to_owned());
        self.store()
    }

    /// Puts back the user's untracked files, and names those that had changed. What was in their place goes to `aside`.
    pub fn restore_users_files(&self, aside: &Path) -> Result<Vec<String>> {
        let mut changed = Vec::new();
        for path in disk::files_under(&self.spares(), &|_| false) {
            let (spare, file) = (self.spares().join(&path), self.path().join(&path));
            if disk::stamp(&spare) != disk::stamp(&file)
                && disk::read_input(&spare)? != disk::read_input(&file).unwrap_or(None)
            {
                let was_there = file.exists();
                was_there.then(|| disk::rename(&file, &aside.with_extension("replaced").join(&path))).transpose()?;
                disk::copy(&spare, &file)?;
                changed.extend((!paths::looks_generated(&path) && was_there).then_some(path));
            }
        }
        Ok(changed)
    }

    pub fn vacate(&mut self) -> Result<()> {
        (self.memory.occupant, self.memory.pending) = (None, None);
        self.store()?;
        disk::remove(&self.spares())
    }
}
