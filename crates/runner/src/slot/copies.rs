//! The uncommitted files of the checkout that a slot gets copies of.

use std::collections::HashSet;
use std::path::PathBuf;

use ralph_core::guard::Secrets;
use ralph_core::run::Oid;
use ralph_core::{paths, text};

use super::Slot;
use crate::disk;
use crate::error::Result;
use crate::git::Repo;

const INSTRUCTIONS: &[&str] = &["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "GEMINI.md", ralph_core::prompt::SPEC];
/// A task that names a source file means to change it, and a copy would keep that change from landing.
const DOCUMENTS: &str = "md mdx txt rst adoc pdf png jpg jpeg gif svg html json yaml yml csv";

#[derive(Debug, Default)]
pub struct Copies {
    root: PathBuf,
    /// For everything that runs in a slot.
    pub for_all: Vec<String>,
    pub for_agents: Vec<String>,
    /// What git ignores in the checkout and a slot does not get, caches aside.
    pub left_out: Vec<String>,
}

impl Copies {
    pub fn find(repo: &Repo, modified: &[String], agent_cmd: Option<&str>) -> Result<Self> {
        let others = |options: &[&str]| repo.git().args(["ls-files", "-z", "--others"]).args(options).fields();
        let ignored = others(&["--ignored", "--exclude-standard", "--directory"])?;
        let mut for_all: Vec<_> = ignored.iter().filter(|path| paths::is_dev_env_file(path)).cloned().collect();
        if repo.root.join(".worktreeinclude").is_file() {
            // A copied virtual environment would run the checkout's code.
            let is_in_venv =
                |path: &String| paths::ancestors(path).any(|folder| repo.root.join(folder).join("pyvenv.cfg").exists());
            for_all.extend(
                others(&["--ignored", "--exclude-from=.worktreeinclude"])?.into_iter().filter(|path| !is_in_venv(path)),
            );
        }
        let untracked = others(&["--exclude-standard"])?;
        let script = agent_cmd.and_then(shlex::split).unwrap_or_default();
        let is_script = |path: &String| script.iter().any(|word| word.trim_start_matches("./") == path);
        let is_for_agents = |path: &&String| INSTRUCTIONS.contains(&paths::name(path)) || is_script(path);
        let mut for_agents: Vec<_> =
            ignored.iter().chain(&untracked).chain(modified).filter(is_for_agents).cloned().collect();
        for list in [&mut for_all, &mut for_agents] {
            list.retain(|path| repo.root.join(path).is_file());
            list.sort();
            list.dedup();
        }
        let left_out = ignored
            .iter()
            .filter(|path| {
                !paths::ancestors(path).any(|folder| paths::is_cache(folder) || paths::name(folder) == "__pycache__")
                    && !for_all.contains(path)
                    && !for_agents.contains(path)
            })
            .cloned()
            .collect();
        Ok(Self { root: repo.root.clone(), for_all, for_agents, left_out })
    }

    pub fn secrets(&self) -> Result<Secrets> {
        let mut secrets = Secrets::default();
        for path in self.for_all.iter().filter(|path| paths::name(path).contains(".env")) {
            secrets.read_env_file(&text::lossy(&disk::read_input(&self.root.join(path))?.unwrap_or_default()));
        }
        Ok(secrets)
    }

    /// The documents that `text` names, that the checkout has and `tree` has not.
    pub fn named_in(&self, text: &str, repo: &Repo, tree: &Oid) -> Vec<String> {
        let is_document = |path: &&str| {
            path.rsplit_once('.')
                .is_some_and(|(_, end)| DOCUMENTS.split(' ').any(|known| known.eq_ignore_ascii_case(end)))
        };
        let is_uncommitted =
            |path: &&str| self.root.join(path).is_file() && repo.blob(tree, path).is_ok_and(|blob| blob.is_none());
        let named = paths::named_in(text).filter(is_document).filter(is_uncommitted);
        named.filter(|path| !path.starts_with(".git/")).map(str::to_owned).collect()
    }

    pub fn put(&self, slot: &Slot, paths: &[String]) -> Result<()> {
        let stamp = |path: &PathBuf| {
            path.metadata().ok().filter(|file| file.is_file()).map(|file| (file.len(), file.modified().ok()))
        };
        let pairs = paths.iter().map(|path| (self.root.join(path), slot.path().join(path)));
        pairs
            .filter(|(from, to)| stamp(from).is_some_and(|users| Some(users) != stamp(to)))
            .try_for_each(|(from, to)| disk::copy(&from, &to))
    }

    /// Whether the slot's file has been written anew, with nothing of the user's left in it.
    pub fn is_rewritten(&self, slot: &std::path::Path, path: &str) -> bool {
        let read = |folder: &std::path::Path| disk::read_input(&folder.join(path)).ok().flatten();
        read(&self.root).zip(read(slot)).is_some_and(|(users, agents)| {
            let (users, agents) = (text::lossy(&users), text::lossy(&agents));
            let lines: HashSet<_> = users.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
            users != agents && !agents.lines().any(|line| lines.contains(line.trim()))
        })
    }
}
