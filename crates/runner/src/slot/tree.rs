//! A folder of files, seen through the user's repository and an index of ralph's own. The repository inside the folder is
//! the agent's to use, and its config and hooks are never trusted.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_core::run::Oid;
use ralph_core::text;

use crate::disk::{self, Lock};
use crate::error::{At, Result};
use crate::git::{self, Git, Repo};
use crate::system;

/// Settings of the checkout that would hide files or changes in a slot.
const WHOLE: &[&str] = &[
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
];

#[derive(Debug)]
pub struct WorkTree {
    pub repo: Arc<Repo>,
    pub path: PathBuf,
    index: PathBuf,
    /// Held by commands that write, so that the next run waits for them.
    lock: Arc<Lock>,
    /// The files of a new private repository.
    skeleton: Option<Vec<(&'static str, Vec<u8>)>>,
}

/// How the folder differs from the index.
#[derive(Debug, Default)]
pub struct Scan {
    pub modified: Vec<Vec<u8>>,
    /// A folder's name ends in `/`.
    pub untracked: Vec<Vec<u8>>,
}

impl WorkTree {
    pub fn new(repo: Arc<Repo>, path: PathBuf, index: PathBuf, lock: Arc<Lock>) -> Result<Self> {
        std::fs::create_dir_all(&path).at(&path)?;
        disk::remove(&index.with_extension("lock"))?;
        let tree = Self { repo, path, index, lock, skeleton: None };
        if tree.is_checkout() {
            disk::copy(&tree.repo.git_dir.join("index"), &tree.index).or_else(|_| disk::remove(&tree.index))?;
        }
        Ok(tree)
    }

    /// The submodule at `path`, read from the checkout's copy, which has the user's unpushed commits.
    pub fn submodule(&self, path: &str) -> Result<Option<Self>> {
        let source = self.repo.root.join(path);
        let Some(repo) = source.join(".git").exists().then(|| Repo::discover(&source)).transpose()?.flatten() else {
            return Ok(None);
        };
        let index = self.index.with_file_name(format!("index-{}", text::file_name(&source.to_string_lossy())));
        Self::new(Arc::new(repo), self.path.join(path), index, self.lock.clone()).map(Some)
    }

    pub fn is_checkout(&self) -> bool {
        self.path == self.repo.root
    }

    fn git(&self) -> Git {
        let git = Git::new(&self.path)
            .env("GIT_DIR", &self.repo.git_dir)
            .env("GIT_WORK_TREE", &self.path)
            .env("GIT_INDEX_FILE", &self.index);
        git.settings(if self.is_checkout() { &WHOLE[1..] } else { WHOLE }).holding(Some(&self.lock))
    }

    /// Makes the tracked files those of `tree`.
    pub fn check_out(&self, tree: &Oid) -> Result<()> {
        self.git().args(["read-tree", "-u", "--reset"]).arg(tree).run().map(drop)
    }

    /// Makes the tracked files those of `tree`, given that they are as the index has them. This spares a look at each.
    pub fn move_to(&self, from: &Oid, tree: &Oid) -> Result<()> {
        self.git().args(["read-tree", "-u", "-m"]).args([from, tree]).run().map(drop).or_else(|_| self.check_out(tree))
    }

    fn list(&self, words: &[&str], more: &[String]) -> Result<Vec<Vec<u8>>> {
        Ok(git::fields(&self.git().args(words).args(more).run()?).map(<[u8]>::to_vec).collect())
    }

    /// Adds the tracked files that have been touched to a list of untracked ones, which is made meanwhile.
    pub fn scan(&self, untracked: impl FnOnce() -> Result<Vec<Vec<u8>>>) -> Result<Scan> {
        std::thread::scope(|scope| {
            let modified =
                scope.spawn(|| self.list(&["diff-files", "-z", "--name-only", "--ignore-submodules=all"], &[]));
            Ok(Scan { untracked: untracked()?, modified: modified.join().expect("git does not panic")? })
        })
    }

    /// The new files that git would commit, but for what matches `excluded`. The only folders listed are repositories.
    pub fn unignored(&self, excluded: impl IntoIterator<Item = String>) -> Result<Vec<Vec<u8>>> {
        let excluded: Vec<_> = excluded.into_iter().map(|pattern| format!("--exclude={pattern}")).collect();
        self.list(&["ls-files", "-z", "--others", "--exclude-standard"], &excluded)
    }

    /// Whether any tracked file has other content than the index.
    pub fn differs(&self) -> bool {
        self.list(&["ls-files", "-z", "--modified"], &[]).map_or(true, |paths| !paths.is_empty())
    }

    /// Ignored files too, with a folder that holds nothing tracked listed as one.
    pub fn untracked(&self) -> Result<Vec<Vec<u8>>> {
        self.list(&["ls-files", "-z", "--others", "--directory"], &[])
    }

    /// Takes these paths as they now are into the index, and gives its tree.
    pub fn absorb(&self, paths: &[Vec<u8>]) -> Result<Oid> {
        let (present, gone): (Vec<_>, Vec<_>) =
            paths.iter().map(|path| os_path(path)).partition(|path| self.holds(path));
        // A build would take a file with an old time for one that it has built already.
        for path in present
            .iter()
            .map(|path| self.path.join(path))
            .filter(|path| path.symlink_metadata().is_ok_and(|file| file.is_file() && system::may_be_backdated(&file)))
        {
            std::fs::File::options()
                .write(true)
                .open(path)
                .and_then(|file| file.set_modified(std::time::SystemTime::now()))
                .ok();
        }
        for (paths, options) in [(gone, &["--force-remove"][..]), (present, &["--add", "--remove", "--replace"])] {
            // As arguments rather than input, since stdin carries the lock.
            for batch in paths.chunks(if cfg!(windows) { 100 } else { 1000 }) {
                self.git().arg("update-index").args(options).arg("--").args(batch).run()?;
            }
        }
        // Looking up every file's object would take longer than the rest, and all were read or written here.
        self.git().args(["write-tree", "--missing-ok"]).oid()
    }

    /// Whether there is something at `path` that git can store, with no link on the way to it.
    fn holds(&self, path: &Path) -> bool {
        let kind = |path: &Path| self.path.join(path).symlink_metadata().map(|found| found.file_type());
        kind(path).is_ok_and(|kind| kind.is_file() || kind.is_symlink())
            && path.ancestors().skip(1).all(|folder| kind(folder).is_ok_and(|kind| kind.is_dir()))
    }

    /// The files that were added to the index of the repository inside, beyond those of `tree`.
    pub fn staged_beyond(&self, tree: &Oid) -> Result<Vec<Vec<u8>>> {
        let git = self.git().env("GIT_INDEX_FILE", self.inner_repo().join("index"));
        let listed = git.args(["diff-index", "--cached", "--name-only", "--diff-filter=A", "-z"]).arg(tree).run()?;
        Ok(git::fields(&listed).map(<[u8]>::to_vec).collect())
    }

    pub fn inner_repo(&self) -> PathBuf {
        if self.is_checkout() { self.repo.git_dir.clone() } else { self.path.join(".git") }
    }

    /// Makes the repository inside agree with the index, with `head` checked out. A slot's is made anew, which ends any
    /// rebase, stash, hook or setting that an agent left in it. It is on `branch`, whose name hooks may read.
    pub fn publish(&mut self, head: &Oid, branch: &str) -> Result<()> {
        let inner = self.inner_repo();
        if self.is_checkout() {
            for unfinished in ["rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD"] {
                disk::remove(&inner.join(unfinished))?;
            }
            self.repo
                .git()
                .as_slot()
                .args(["update-ref", "--create-reflog", "--no-deref", "HEAD"])
                .arg(head)
                .holding(Some(&self.lock))
                .run()?;
            disk::copy(&self.index, &inner.join("index.ralph"))?;
            return std::fs::rename(inner.join("index.ralph"), inner.join("index")).at(&inner);
        }
        disk::remove(&inner)?;
        for (name, content) in self.skeleton()? {
            disk::write(&inner.join(name), content)?;
        }
        disk::write(&inner.join("refs/heads").join(branch), format!("{head}\n"))?;
        disk::write(&inner.join("HEAD"), format!("ref: refs/heads/{branch}\n"))?;
        disk::copy(&self.index, &inner.join("index"))
    }

    /// What `git clone --shared` would write, with no remote, and with the settings that commits in a slot need.
    fn skeleton(&mut self) -> Result<&[(&'static str, Vec<u8>)]> {
        if self.skeleton.is_none() {
            let (repo, quote) =
                (&self.repo, |value: &str| value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
            let mut config =
                "[core]\nrepositoryformatversion = 1\nbare = false\n[commit]\ngpgsign = false\n[gc]\nauto = 0\n"
                    .to_owned();
            for key in [
                "user.name",
                "user.email",
                "extensions.objectformat",
                "core.filemode",
                "core.symlinks",
                "core.ignorecase",
                "core.autocrlf",
            ] {
                if let Some(((section, name), value)) = key.split_once('.').zip(repo.config().get(key)) {
                    config += &format!("[{section}]\n{name} = \"{}\"\n", quote(value));
                }
            }
            config += &format!("[url \"{}\"]\npushInsteadOf = \"\"\n", super::NO_PUSH);
            let objects = format!("{}\n", repo.common_dir.join("objects").display());
            // Version numbers are often made from tags.
            let tags = repo.git().args(["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"]).run()?;
            let mut files = vec![
                ("config", config.into_bytes()),
                ("objects/info/alternates", objects.into_bytes()),
                ("packed-refs", tags),
            ];
            for name in ["shallow", "info/exclude"] {
                let says_something =
                    |content: &Vec<u8>| text::lossy(content).lines().any(|line| !line.starts_with('#'));
                files.extend(
                    disk::read(&repo.common_dir.join(name))?.filter(says_something).map(|content| (name, content)),
                );
            }
            files.retain(|(_, content)| !content.is_empty());
            self.skeleton = Some(files);
        }
        Ok(self.skeleton.as_deref().unwrap_or_default())
    }
}

pub fn os_path(path: &[u8]) -> PathBuf {
    #[cfg(unix)]
    return Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path)).to_owned();
    #[cfg(not(unix))]
    return Path::new(&*String::from_utf8_lossy(path)).to_owned();
}
