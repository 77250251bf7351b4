//! A slot: a working copy in which attempts and gates run.
//!
//! Between jobs it holds a commit's files, what set-up made, caches, and nothing else. So a gate tests the commit.

mod copies;
mod env;
mod in_place;
mod pool;
mod setup;
mod submodules;
mod tree;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use copies::Copies;
pub use env::Environment;
pub use pool::Pool;
use ralph_core::run::Oid;
use ralph_core::{paths, stack};
use serde::{Deserialize, Serialize};
use submodules::Submodules;
use tree::{WorkTree, os_path};

use crate::disk::{self, Lock};
use crate::error::Result;
use crate::git::Repo;

/// What the address of a push is rewritten to, so that git refuses it with this in its message.
const NO_PUSH: &str = "only-ralph-pushes://";

/// What a slot remembers from one run to the next.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Memory {
    /// The attempt whose files may not be saved yet.
    pending: Option<Pending>,
    /// The set-up that last ran here, and a tree that has the manifests that it left.
    setup: Option<(String, Oid)>,
    /// What set-up made, each file with its size and time.
    made: BTreeMap<String, String>,
    /// What gates have left, each file with its hash. An agent that runs the tests leaves the same, and it is not its work.
    residue: BTreeMap<String, String>,
    /// In the checkout: the untracked files that were there first, and the run that has the use of it.
    users: BTreeSet<String>,
    occupant: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    pub run: String,
    pub task: String,
    pub base: Oid,
    /// The ref to save the work under.
    pub reference: String,
    /// The paths that ralph put there, and the plan's own files.
    pub copied: Vec<String>,
}

#[derive(Debug)]
pub struct Slot {
    /// Unique among the slots of all runs in the repository.
    pub number: usize,
    folder: PathBuf,
    tree: WorkTree,
    submodules: Submodules,
    memory: Memory,
    stored: Memory,
    known: Known,
    /// The last capture skipped a tracked file that had changed.
    differs_from_index: bool,
    /// The tree that the repository inside was last made for, and its head, unless anything has run since.
    published: Option<(Oid, Oid)>,
    _claim: Lock,
}

/// What is known of a slot's files, which says how much a reset has to look at.
#[derive(Debug, Default, PartialEq)]
enum Known {
    #[default]
    Nothing,
    NoStrays,
    /// They are this tree, with no strays among them.
    Tree(Oid),
}

/// The files of a slot after a call.
#[derive(Debug)]
pub struct Capture {
    pub tree: Oid,
    /// Submodules with edits inside.
    pub submodules: Vec<String>,
    /// New files that are taken for the gates' output.
    left_out: Vec<String>,
}

impl Slot {
    fn open(
        repo: Arc<Repo>,
        number: usize,
        folder: PathBuf,
        path: PathBuf,
        claim: Lock,
        git_lock: Arc<Lock>,
    ) -> Result<Self> {
        let memory = Memory::read(&folder)?;
        Lock::open(&folder.join("busy"))?;
        let tree = WorkTree::new(repo, path, folder.join("index"), git_lock)?;
        Ok(Self {
            number,
            folder,
            tree,
            submodules: Submodules::default(),
            stored: memory.clone(),
            memory,
            known: Known::Nothing,
            differs_from_index: false,
            published: None,
            _claim: claim,
        })
    }

    pub fn path(&self) -> &Path {
        &self.tree.path
    }

    pub fn is_checkout(&self) -> bool {
        self.tree.is_checkout()
    }

    /// The lock that keepers hold.
    pub fn busy_lock(&self) -> PathBuf {
        self.folder.join("busy")
    }

    fn store(&mut self) -> Result<()> {
        if self.memory != self.stored {
            disk::swap(
                &self.folder.join("memory.json"),
                serde_json::to_vec(&self.memory).expect("the memory is JSON"),
            )?;
            self.stored = self.memory.clone();
        }
        Ok(())
    }

    pub fn pending(&self) -> Option<&Pending> {
        self.memory.pending.as_ref()
    }

    /// To be cleared only once the journal knows of the saved work.
    pub fn set_pending(&mut self, pending: Option<Pending>) -> Result<()> {
        self.memory.pending = pending;
        self.store()
    }

    /// Notes that something is about to run here, and may change anything.
    pub fn hand_over(&mut self) {
        (self.known, self.published) = (Known::Nothing, None);
    }

    /// Makes the files those of `tree`, on top of the commit `head`.
    pub fn reset(&mut self, tree: &Oid, head: &Oid, branch: &str) -> Result<()> {
        self.set_pending(None)?;
        let tree = self.tree.repo.objects.tree_of(tree)?;
        if self.known != Known::Tree(tree.clone()) {
            let known = std::mem::take(&mut self.known);
            let is_unknown = known == Known::Nothing;
            if is_unknown {
                // A new folder named like a cache is no cache unless git ignores it.
                let strays = self.unignored(&[])?;
                strays.iter().try_for_each(|path| disk::remove(&self.path().join(os_path(path))))?;
            }
            match known {
                Known::Tree(from) => self.tree.move_to(&from, &tree)?,
                _ => self.tree.check_out(&tree)?,
            }
            self.submodules.check_out(&self.tree, &tree)?;
            if is_unknown {
                self.sweep()?;
            }
            self.known = Known::Tree(tree.clone());
        }
        let wanted = Some((tree, head.clone()));
        if self.published != wanted {
            self.tree.publish(head, branch)?;
            self.published = wanted;
        }
        Ok(())
    }

    /// Whether an untracked path stays in the slot, and out of every proposal.
    fn is_fixture(&self, path: &str) -> bool {
        let is_listed = |path: &str| self.memory.made.contains_key(path) || self.memory.users.contains(path);
        is_listed(path) || paths::ancestors(path).any(is_listed)
    }

    fn hash(&self, path: &str) -> String {
        ralph_core::text::digest(disk::read_input(&self.path().join(path)).ok().flatten().unwrap_or_default())
    }

    /// Whether a file is just what the gates once left.
    fn is_residue(&self, path: &str) -> bool {
        self.memory.residue.get(path).is_some_and(|hash| *hash == self.hash(path))
    }

    /// Whether an untracked folder stays warm. Deep among the source, one that is named like a build folder is more source.
    fn is_cache(&self, folder: &str) -> bool {
        let above = paths::folder(folder);
        let is_beside_manifest =
            || above.is_empty() || disk::names(&self.path().join(above)).iter().any(|name| stack::is_manifest(name));
        paths::is_cache(folder)
            && (!paths::is_build_folder(folder) || self.is_marked_as_cache(folder) || is_beside_manifest())
    }

    fn is_marked_as_cache(&self, folder: &str) -> bool {
        self.path().join(folder).join("CACHEDIR.TAG").exists()
    }

    /// Gives the build folders that git does not ignore file by file: they may come to hold source too.
    fn spell_out(&self, strays: &mut Vec<String>) -> Result<()> {
        let is_doubtful = |path: &str| paths::is_build_folder(path) && !self.is_marked_as_cache(path);
        if strays.iter().any(|path| is_doubtful(path)) {
            let files: Vec<_> =
                self.unignored(&[])?.iter().map(|path| String::from_utf8_lossy(path).into_owned()).collect();
            strays.retain(|path| !is_doubtful(path) || !files.iter().any(|file| file.starts_with(path)));
            strays.extend(files);
        }
        Ok(())
    }

    /// The new files that git would commit, less fixtures and caches. A path in `wanted` is never taken for either.
    fn unignored(&self, wanted: &[&str]) -> Result<Vec<Vec<u8>>> {
        let Memory { made, residue, users, .. } = &self.memory;
        let is_wanted = |path: &str| {
            !users.contains(path)
                && wanted.iter().any(|wanted| *wanted == path || path.ends_with('/') && wanted.starts_with(path))
        };
        let folders =
            made.keys().chain(residue.keys()).chain(users).filter(|path| path.ends_with('/') && !is_wanted(path));
        let literal = |folder: &String| {
            folder.chars().fold("/".to_owned(), |pattern, c| {
                pattern + if "*?[\\".contains(c) { "\\" } else { "" } + c.encode_utf8(&mut [0; 4])
            })
        };
        let cargo = self.path().join("target/CACHEDIR.TAG").exists().then(|| "/target/".to_owned());
        let mut found =
            self.tree.unignored(folders.take(500).map(literal).chain(cargo).chain(["__pycache__/".to_owned()]))?;
        found.retain(|path| {
            let path = String::from_utf8_lossy(path);
            is_wanted(&path)
                || !(self.is_fixture(&path) || paths::ancestors(&path).any(|folder| residue.contains_key(folder)))
        });
        Ok(found)
    }

    /// Takes the files as they are, whatever the agent did with git. Paths in `skipped` count as unchanged.
    pub fn capture(&mut self, wanted: &[&str], skipped: &mut dyn FnMut(&str) -> bool) -> Result<Capture> {
        let mut submodules = self.submodules.edited(&self.tree)?;
        let mut scan = loop {
            let scan = self.tree.scan(|| self.unignored(wanted))?;
            let nested: Vec<_> = scan.untracked.iter().filter(|path| path.ends_with(b"/")).collect();
            if nested.is_empty() {
                break scan;
            }
            // A `git init` in a subfolder would hide its files.
            let declared = std::fs::read_to_string(self.path().join(".gitmodules")).unwrap_or_default();
            for folder in nested {
                let name = String::from_utf8_lossy(&folder[..folder.len() - 1]).into_owned();
                let is_submodule = submodules::declared(&declared).any(|path| path == name);
                let folder = self.path().join(os_path(folder));
                disk::remove(&if is_submodule { folder } else { folder.join(".git") })?;
                submodules.extend(is_submodule.then_some(name));
            }
        };
        // A report differs each time that it is made.
        let is_report = |path: &str| self.memory.residue.contains_key(path) && paths::looks_generated(path);
        let is_left_by_gates = |path: &mut Vec<u8>| {
            str::from_utf8(path).is_ok_and(|path| !wanted.contains(&path) && (is_report(path) || self.is_residue(path)))
        };
        let left_out = scan
            .untracked
            .extract_if(.., is_left_by_gates)
            .map(|path| String::from_utf8_lossy(&path).into_owned())
            .collect();
        let mut is_skipped = |path: &mut Vec<u8>| skipped(&String::from_utf8_lossy(path));
        self.differs_from_index = scan.modified.extract_if(.., &mut is_skipped).count() > 0 || !submodules.is_empty();
        scan.untracked.retain_mut(|path| !is_skipped(path));
        let paths = [scan.modified, scan.untracked].concat();
        Ok(Capture { tree: self.tree.absorb(&paths)?, submodules, left_out })
    }

    /// The tracked files that have been touched, and the strays.
    fn changes(&self) -> Result<(Vec<Vec<u8>>, Vec<String>)> {
        let scan = self.tree.scan(|| self.tree.untracked())?;
        Ok((scan.modified, self.strays_among(scan.untracked)?))
    }

    /// Every untracked path that is not a fixture. A cache is listed as one folder.
    fn strays(&self) -> Result<Vec<String>> {
        self.strays_among(self.tree.untracked()?)
    }

    fn strays_among(&self, untracked: Vec<Vec<u8>>) -> Result<Vec<String>> {
        let mut strays = Vec::new();
        for raw in untracked {
            let path = String::from_utf8_lossy(&raw).into_owned();
            let is_whole =
                |inner: &str| self.is_cache(&format!("{path}{inner}")) || self.is_fixture(&format!("{path}{inner}"));
            if str::from_utf8(&raw).is_err() && !self.is_checkout() {
                disk::remove(&self.path().join(os_path(&raw)))?;
            } else if path.ends_with('/') && !self.is_cache(&path) && !self.is_fixture(&path) {
                let inside = disk::files_under(&self.path().join(&path), &is_whole);
                // A folder with nothing in it to keep goes as a whole: git commits no empty folder.
                let stays = inside.iter().any(|inner| {
                    is_whole(inner) && (inner.ends_with('/') || self.is_fixture(&format!("{path}{inner}")))
                });
                strays.extend(
                    inside.iter().map(|inner| format!("{path}{inner}")).chain((!stays).then(|| format!("{path}."))),
                );
            } else {
                strays.push(path);
            }
        }
        strays.retain(|path| !self.is_fixture(path));
        Ok(strays)
    }

    /// Clears the strays, keeping caches. `each` may take a file away first.
    fn clear(&self, strays: &[String], mut each: impl FnMut(&str) -> Result<()>) -> Result<()> {
        for path in strays.iter().filter(|path| !path.ends_with('/')) {
            let emptied = path.strip_suffix("/.");
            if emptied.is_none() {
                each(path)?;
            }
            disk::remove(&self.path().join(emptied.unwrap_or(path)))?;
        }
        Ok(())
    }

    fn sweep(&self) -> Result<()> {
        self.clear(&self.strays()?, |_| Ok(()))
    }

    /// Moves the files that the attempt made, and that are not in its capture, to `aside`.
    pub fn set_aside(&mut self, capture: &Capture, aside: &Path, copied: &[String]) -> Result<()> {
        let is_attempts = |path: &str| {
            !copied.iter().any(|copy| copy == path) && !self.is_residue(path) && !path.contains("__pycache__/")
        };
        let mut strays = self.strays()?;
        // A build folder with nothing tracked in it is listed as one.
        strays.extend(capture.left_out.iter().filter(|path| !strays.contains(path)).cloned().collect::<Vec<_>>());
        self.clear(&strays, |path| {
            if is_attempts(path) { disk::rename(&self.path().join(path), &aside.join(path)) } else { Ok(()) }
        })?;
        strays
            .iter()
            .filter(|path| self.is_undeclared(path))
            .try_for_each(|path| disk::remove(&self.path().join(path)))?;
        self.known = if self.differs_from_index { Known::NoStrays } else { Known::Tree(capture.tree.clone()) };
        Ok(())
    }

    /// Brings back what [`Self::set_aside`] took, for the attempt that carries on.
    pub fn bring_back(&self, aside: &Path) -> Result<()> {
        let is_free = |path: &&String| !self.path().join(path).exists();
        disk::files_under(aside, &|_| false)
            .iter()
            .filter(is_free)
            .try_for_each(|path| disk::rename(&aside.join(path), &self.path().join(path)))
    }

    /// After gates or hooks ran on `tree`: removes what they left, and gives the tree with their changes to tracked
    /// files, and with the files that they staged if `staged`.
    pub fn settle(&mut self, tree: &Oid, staged: bool, copied: &[String]) -> Result<Oid> {
        let added = if staged { self.tree.staged_beyond(tree)? } else { Vec::new() };
        let tree = if added.is_empty() { tree.clone() } else { self.tree.absorb(&added)? };
        let (modified, mut strays) = self.changes()?;
        self.spell_out(&mut strays)?;
        // Reports with a time in their names would fill the memory.
        let is_kept = |path: &&String| {
            !path.ends_with("/.")
                && !paths::is_build_folder(path)
                && !copied.contains(path)
                && (self.memory.residue.len() < 2000 || self.memory.residue.contains_key(*path))
        };
        let left: Vec<_> =
            strays.iter().filter(is_kept).take(2000).map(|path| (path.clone(), self.hash(path))).collect();
        self.memory.residue.extend(left);
        self.clear(&strays, |_| Ok(()))?;
        self.store()?;
        let tree = if modified.is_empty() { tree } else { self.tree.absorb(&modified)? };
        self.known =
            if self.submodules.edited(&self.tree)?.is_empty() { Known::Tree(tree.clone()) } else { Known::Nothing };
        Ok(tree)
    }

    /// Leaves a file where an agent can read it and git does not look. Gives its path for a prompt.
    pub fn leave_file(&mut self, name: &str, bytes: &[u8]) -> Result<String> {
        let path = self.tree.inner_repo().join(format!("ralph-{name}"));
        disk::write(&path, bytes)?;
        Ok(disk::relative(&path, self.path()).unwrap_or_else(|| path.display().to_string()))
    }

    /// The submodules that the checkout does not have, and so the slot does not either.
    pub fn missing_submodules(&self) -> &[String] {
        &self.submodules.missing
    }
}

impl Memory {
    fn read(folder: &Path) -> Result<Self> {
        Ok(disk::read(&folder.join("memory.json"))?
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default())
    }
}
