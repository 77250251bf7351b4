//! What set-up has made in a slot. It stays from job to job, for as long as nothing else has changed it.

use ralph_core::run::Oid;
use ralph_core::{paths, stack, text};

use super::Slot;
use crate::disk;
use crate::error::Result;

/// What tools write among the packages as they run.
const SCRATCH: &[&str] = &[".cache", ".tmp", ".vite", ".vite-temp", ".vitest", "__pycache__"];

impl Slot {
    /// Whether `command` has to run on `tree`: it has not, a manifest differs, or what it made has been changed since.
    pub fn needs_setup(&mut self, command: &str, tree: &Oid) -> bool {
        let Some((_, last)) = self.memory.setup.as_mut().filter(|(last, _)| last == command) else { return true };
        let deltas = self.tree.repo.objects.diff(&std::mem::replace(last, tree.clone()), tree);
        !deltas.is_ok_and(|deltas| deltas.iter().all(|delta| !stack::is_setup_input(&delta.path)))
            || self.memory.made.iter().any(|(path, stamp)| self.stamp(path) != *stamp)
    }

    /// Forgets the last set-up, and removes what could outlast it: what has been changed, packages that it did not install, and
    /// a virtual environment, from which pip never removes anything.
    pub fn begin_setup(&mut self, tree: &Oid) -> Result<()> {
        self.memory.setup = None;
        let is_stale = |(path, stamp): &(&String, &String)| {
            self.path().join(path).join("pyvenv.cfg").exists() || self.stamp(path) != **stamp
        };
        let mut stale: Vec<_> = self.memory.made.iter().filter(is_stale).map(|(path, _)| path.clone()).collect();
        stale.extend(self.strays()?.into_iter().filter(|path| paths::holds_packages(path)));
        for path in stale {
            if self.tree.repo.blob(tree, &path)?.is_none() {
                disk::remove(&self.path().join(path.trim_end_matches("/.")))?;
            }
            self.memory.made.remove(&path);
        }
        self.store()
    }

    /// Keeps what set-up made. Gives the tree with its changes to tracked files.
    pub fn end_setup(&mut self, tree: &Oid, succeeded: Option<&str>, copied: &[String]) -> Result<Oid> {
        let (modified, mut strays) = self.changes()?;
        self.spell_out(&mut strays)?;
        let is_made = |path: &String| {
            !copied.contains(path) && (!path.ends_with("/.") || disk::names(&self.path().join(path)).is_empty())
        };
        let made: Vec<_> = strays.into_iter().filter(is_made).map(|path| (path, String::new())).collect();
        self.memory.made.extend(made);
        let tree = if modified.is_empty() { tree.clone() } else { self.tree.absorb(&modified)? };
        self.memory.setup = succeeded.map(|command| (command.to_owned(), tree.clone()));
        self.stamp_all(|_| true).map(|()| tree)
    }

    /// Whether a folder holds packages that no manifest beside it asks for.
    pub(super) fn is_undeclared(&self, folder: &str) -> bool {
        let manifest = || {
            std::fs::read_to_string(self.path().join(paths::folder(folder)).join("package.json")).unwrap_or_default()
        };
        folder.ends_with("node_modules/") && !["ependencies", "workspaces"].iter().any(|key| manifest().contains(key))
    }

    /// Takes the files that set-up made as they are now, since gates may write to them, as to a test database.
    pub fn restamp(&mut self) -> Result<()> {
        self.stamp_all(|path| !paths::holds_packages(path))
    }

    fn stamp_all(&mut self, is_due: impl Fn(&str) -> bool) -> Result<()> {
        let stamps: Vec<_> =
            self.memory.made.keys().filter(|path| is_due(path)).map(|path| (path.clone(), self.stamp(path))).collect();
        self.memory.made.extend(stamps);
        self.store()
    }

    /// A package that an agent installed or edited by hand is not in the commit, so it must not be there for the gates.
    fn stamp(&self, path: &str) -> String {
        let folder = self.path().join(path);
        if !paths::holds_packages(path) {
            return disk::stamp(&folder);
        }
        let files = disk::files_under(&folder, &|inner| SCRATCH.contains(&paths::name(inner)))
            .into_iter()
            .filter(|inner| !inner.ends_with('/'));
        text::digest(files.map(|inner| disk::stamp(&folder.join(&inner)) + &inner).collect::<String>())
    }
}
