//! The user's repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ralph_core::run::Oid;

use super::{Delta, Git, Objects, TreeEntry};
use crate::disk;
use crate::error::{Error, Result};
use crate::process::Cancel;

/// Long enough to type a passphrase or touch a key.
const SIGNING: std::time::Duration = std::time::Duration::from_mins(2);

#[derive(Debug)]
pub struct Repo {
    /// The checkout.
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
    pub objects: Objects,
    config: OnceLock<HashMap<String, String>>,
}

pub struct Merged {
    /// With conflict markers in the files that conflict.
    pub tree: Oid,
    pub conflicts: Vec<String>,
}

impl Repo {
    /// The repository that `folder` is in, if any.
    pub fn discover(folder: &Path) -> Result<Option<Self>> {
        let found = Git::new(folder)
            .args(["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir"])
            .text();
        let found = match found {
            Err(Error::Git { stderr, .. }) if stderr.contains("not a git repository (or any") => return Ok(None),
            other => other?,
        };
        let [root, git_dir, common_dir] =
            found.lines().map(|line| disk::resolve(Path::new(line))).collect::<Vec<_>>().try_into().map_err(|_| {
                Error::refused(
                    "git did not say where the repository is",
                    "ralph needs git 2.38 or later, and a path without line breaks",
                )
            })?;
        let objects = Objects::new(&root, common_dir.join("ralph/scratch"));
        Ok(Some(Self { root, git_dir, common_dir, objects, config: OnceLock::new() }))
    }

    pub fn git(&self) -> Git {
        Git::new(&self.root)
    }

    /// Where the journals, logs and locks are.
    pub fn store(&self) -> PathBuf {
        self.common_dir.join("ralph")
    }

    /// The user's settings. Section and key are in lower case.
    pub fn config(&self) -> &HashMap<String, String> {
        self.config.get_or_init(|| {
            let entries = Git::as_configured(&self.root).args(["config", "--list", "-z"]).fields().unwrap_or_default();
            entries
                .iter()
                .map(|entry| entry.split_once('\n').unwrap_or((entry, "true")))
                .map(|(key, value)| (key.to_owned(), value.to_owned()))
                .collect()
        })
    }

    /// The branch that is checked out.
    pub fn head(&self) -> Result<Option<String>> {
        let file = disk::read(&self.git_dir.join("HEAD"))?.unwrap_or_default();
        let name = match String::from_utf8_lossy(&file).trim().strip_prefix("ref: ") {
            // With reftables, the file is only a sign.
            Some("refs/heads/.invalid") => self.git().args(["symbolic-ref", "-q", "HEAD"]).text().ok(),
            name => name.map(str::to_owned),
        };
        Ok(name.and_then(|name| name.strip_prefix("refs/heads/").map(str::to_owned)))
    }

    pub fn head_commit(&self) -> Result<Option<Oid>> {
        self.objects.resolve("HEAD")
    }

    pub fn branch(&self, name: &str) -> Result<Option<Oid>> {
        self.objects.resolve(&format!("refs/heads/{name}"))
    }

    pub fn blob(&self, commit: &Oid, path: &str) -> Result<Option<Oid>> {
        self.objects.resolve(&format!("{commit}:{path}"))
    }

    pub fn is_ancestor(&self, ancestor: &Oid, commit: &Oid) -> Result<bool> {
        Ok(ancestor == commit
            || self.git().args(["merge-base", "--is-ancestor"]).args([ancestor, commit]).succeeds()?)
    }

    pub fn merge_base(&self, a: &Oid, b: &Oid) -> Option<Oid> {
        if a == b { Some(a.clone()) } else { self.git().arg("merge-base").args([a, b]).oid().ok() }
    }

    /// A commit as the user would make it: with their identity, and signed if they sign.
    pub fn commit(&self, tree: &Oid, parents: &[&Oid], message: &str, cancel: &Cancel) -> Result<Oid> {
        let git = self.git().arg("commit-tree").arg(tree).args(parents.iter().flat_map(|parent| ["-p", &parent.0]));
        let signs = self
            .config()
            .get("commit.gpgsign")
            .is_some_and(|value| ["true", "yes", "on", "1"].contains(&value.to_lowercase().as_str()));
        if !signs {
            return git.input(message).oid();
        }
        // One that gpg started under the keeper would be ended with it, and forget the passphrase.
        static GPG_AGENT: std::sync::Once = std::sync::Once::new();
        if self.config().get("gpg.format").is_none_or(|format| format == "openpgp") {
            GPG_AGENT.call_once(|| {
                _ = crate::system::command(&"gpgconf".into(), &[&"--launch".into(), &"gpg-agent".into()]).output()
            });
        }
        let said = git.args(["-S", "-m", message]).kept(Some(SIGNING)).output(cancel);
        let said = said.map_err(|why| {
            Error::refused(
                format!("git could not sign the commit: {why}"),
                "load your key into its agent, so that it needs no passphrase, and run again",
            )
        })?;
        Ok(Oid(said.lines().next_back().unwrap_or_default().to_owned()))
    }

    /// The branch that is checked out, or the commit if none is.
    pub fn place(&self) -> Result<Option<String>> {
        self.head()?.map_or_else(|| Ok(self.head_commit()?.map(|commit| commit.0)), |branch| Ok(Some(branch)))
    }

    /// What the user is in the middle of.
    pub fn operation(&self) -> Option<&'static str> {
        let signs = [
            ("rebase-merge", "a rebase"),
            ("rebase-apply", "a rebase"),
            ("MERGE_HEAD", "a merge"),
            ("CHERRY_PICK_HEAD", "a cherry-pick"),
            ("REVERT_HEAD", "a revert"),
            ("BISECT_LOG", "a bisect"),
        ];
        signs.into_iter().find(|(sign, _)| self.git_dir.join(sign).exists()).map(|(_, operation)| operation)
    }

    /// Where a ref was before the latest moves, if those were made in the checkout while it was a slot.
    pub fn before_slot_moved(&self, reference: &str) -> Option<Option<Oid>> {
        let log =
            self.git().args(["log", "-g", "--no-show-signature", "--format=%H %ge", reference, "--"]).text().ok()?;
        let mut moves = log.lines().filter_map(|line| line.split_once(' '));
        moves.next().filter(|(_, who)| *who == super::SLOT_IDENTITY.1)?;
        Some(moves.find(|(_, who)| *who != super::SLOT_IDENTITY.1).map(|(commit, _)| Oid(commit.to_owned())))
    }

    /// The checkout's version of a file that `delta` changes, which goes into the repository.
    pub fn on_disk(&self, delta: &Delta) -> Result<Option<TreeEntry>> {
        let (path, like) = (self.root.join(&delta.path), delta.new.as_ref().or(delta.old.as_ref()));
        Ok(match (path.read_link(), like) {
            (Ok(target), _) => {
                Some(TreeEntry { mode: 0o120000, oid: self.objects.write_blob(target.as_os_str().as_encoded_bytes())? })
            }
            (_, Some(like)) if path.is_file() => Some(TreeEntry {
                mode: like.mode,
                oid: self.git().args(["hash-object", "-w", "--"]).arg(&delta.path).oid()?,
            }),
            _ => None,
        })
    }

    pub fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merged> {
        let mut git =
            self.git().args(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"]).args([ours, theirs]);
        let output = git.output()?;
        let mut fields = super::fields(&output.stdout).map(|field| String::from_utf8_lossy(field).into_owned());
        // A bad ref exits 1 as a conflict does, but prints no tree.
        let tree = fields.next().map(Oid).ok_or_else(|| git.failure(&output.stderr))?;
        let mut conflicts: Vec<_> = fields.collect();
        if conflicts.is_empty() && !output.status.success() {
            conflicts.push("a renamed folder".to_owned());
        }
        Ok(Merged { tree, conflicts })
    }

    /// The change from `base` to its child `commit`, applied to `onto`.
    pub fn replay(&self, base: &Oid, commit: &Oid, onto: &Oid) -> Result<Merged> {
        if base == onto {
            return Ok(Merged { tree: self.objects.tree_of(commit)?, conflicts: Vec::new() });
        }
        // A sibling makes `base` the merge base even after a rebase, without the `--merge-base` of git 2.40.
        self.merge(&self.objects.write_commit(&self.objects.tree_of(onto)?, base, "The tip")?, commit)
    }

    /// Those of the files that git will not have: it ignores them, or they lie in a submodule or outside.
    pub fn shunned<'p>(&self, paths: impl IntoIterator<Item = &'p str>) -> Result<Vec<String>> {
        let is_nested =
            |path: &str| ralph_core::paths::ancestors(path).any(|folder| self.root.join(folder).join(".git").exists());
        let (apart, inside): (Vec<_>, Vec<_>) = paths
            .into_iter()
            .partition(|path| Path::new(path).is_absolute() || path.starts_with(".git/") || is_nested(path));
        let asked: String = inside.iter().map(|path| format!("./{path}\0")).collect();
        let ignored = self.git().args(["check-ignore", "-z", "--stdin"]).input(asked).output()?.stdout;
        Ok(super::fields(&ignored)
            .map(|path| String::from_utf8_lossy(&path[2..]).into_owned())
            .chain(apart.into_iter().map(str::to_owned))
            .collect())
    }

    /// The dependency folder that `path` lies in, unless `commit` has that folder.
    pub fn untracked_dependencies<'p>(&self, commit: &Oid, path: &'p str) -> Option<&'p str> {
        ralph_core::guard::dependency_folder(path)
            .filter(|folder| self.blob(commit, folder).is_ok_and(|found| found.is_none()))
    }

    pub fn parent(&self, commit: &Oid) -> Result<Option<Oid>> {
        self.objects.resolve(&format!("{commit}^"))
    }

    /// The branch that work is usually merged into.
    pub fn default_branch(&self) -> Option<String> {
        let of_origin = self
            .git()
            .args(["symbolic-ref", "-q", "--short", "refs/remotes/origin/HEAD"])
            .text()
            .ok()
            .map(|name| name.replacen("origin/", "", 1));
        let mut names = of_origin
            .into_iter()
            .chain(self.config().get("init.defaultbranch").cloned())
            .chain(["main", "master", "trunk"].map(str::to_owned));
        names.find(|name| self.branch(name).is_ok_and(|tip| tip.is_some()))
    }

    /// The remote that `branch` is pushed to.
    pub fn remote_of(&self, branch: &str) -> Option<String> {
        let chosen =
            [format!("branch.{branch}.pushremote"), "remote.pushdefault".to_owned(), format!("branch.{branch}.remote")];
        let remotes = self.config().keys().filter_map(|key| key.strip_prefix("remote.")?.strip_suffix(".url"));
        let chosen =
            chosen.iter().find_map(|key| self.config().get(key)).map(String::as_str).filter(|remote| *remote != ".");
        chosen.or(remotes.min_by_key(|name| (*name != "origin", *name))).map(str::to_owned)
    }

    /// The tracked files with uncommitted changes.
    pub fn modified(&self) -> Result<Vec<String>> {
        let entries =
            self.git().args(["status", "--porcelain", "-z", "--untracked-files=no", "--no-renames"]).fields()?;
        Ok(entries.iter().map(|entry| entry[3..].to_owned()).collect())
    }

    /// The checkout other than this one that has `branch` checked out.
    pub fn other_holder(&self, branch: &str) -> Result<Option<String>> {
        if !self.common_dir.join("worktrees").exists() {
            return Ok(None);
        }
        let (mut folder, wanted) = (String::new(), format!("branch refs/heads/{branch}"));
        for line in self.git().args(["worktree", "list", "--porcelain", "-z"]).fields()? {
            match line.strip_prefix("worktree ") {
                Some(path) => folder = path.to_owned(),
                None if line == wanted && disk::resolve(Path::new(&folder)) != self.root => return Ok(Some(folder)),
                None => {}
            }
        }
        Ok(None)
    }
}
