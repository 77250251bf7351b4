//! The folder that ralph was started in, with its repository and config.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ralph_core::config::{self, Config};
use ralph_core::guard::Secrets;
use ralph_core::prompt::{self, Prompts};
use ralph_core::{paths, stack, text};

use crate::disk;
use crate::error::{At, Error, Faults, Result};
use crate::git::{self, Git, Repo};
use crate::slot::Copies;

#[derive(Debug, Clone)]
pub struct Project {
    pub folder: PathBuf,
    /// The top of the checkout, or without a repository the folder itself.
    pub root: PathBuf,
    pub repo: Option<Arc<Repo>>,
}

impl Project {
    pub fn open(folder: &Path) -> Result<Self> {
        let folder = dunce::canonicalize(folder).at(folder)?;
        let repo = match Repo::discover(&folder) {
            Ok(repo) => repo.map(Arc::new),
            Err(error) => return Err(git::require_version().err().unwrap_or(error)),
        };
        Ok(Self { root: repo.as_ref().map_or(&folder, |repo| &repo.root).clone(), folder, repo })
    }

    pub fn repo(&self) -> Result<&Arc<Repo>> {
        self.repo.as_ref().ok_or_else(|| {
            Error::refused("there has been no run here: this is not a git repository", "start one with `ralph run`")
        })
    }

    /// How ralph names a file: from the root, or else absolute.
    pub fn name_of(&self, path: &Path) -> String {
        disk::relative(path, &self.root).unwrap_or_else(|| path.display().to_string())
    }

    /// The nearest config, or where one would go.
    pub fn config_path(&self) -> PathBuf {
        let folders = self.folder.ancestors().take_while(|folder| folder.starts_with(&self.root));
        let mut paths = folders
            .flat_map(|folder| ["yaml", "yml"].map(|extension| folder.join(config::PATH).with_extension(extension)));
        paths.find(|path| path.is_file()).unwrap_or_else(|| self.root.join(config::PATH))
    }

    /// The config, and warnings about it.
    pub fn config(&self) -> Result<(Config, Faults)> {
        let path = self.config_path();
        let (name, bytes) = (self.name_of(&path), disk::read_input(&path)?.unwrap_or_default());
        let (config, warnings) = Config::parse(&bytes).map_err(|fault| Error::input(&name, &bytes, fault))?;
        Ok((config, Faults::new(&name, &bytes, warnings)))
    }

    pub fn prompts(&self) -> Result<Prompts> {
        let (mut prompts, folder) =
            (Prompts::default(), self.config_path().with_file_name(paths::name(prompt::FOLDER)));
        for name in disk::names(&folder).iter().filter(|name| name.ends_with(".md")) {
            let bytes = disk::read_input(&folder.join(name))?.unwrap_or_default();
            prompts
                .replace(name, text::lossy(&bytes).into_owned())
                .map_err(|fault| Error::input(&self.name_of(&folder.join(name)), &bytes, fault))?;
        }
        Ok(prompts)
    }

    /// The values that are masked in what ralph shows.
    pub fn secrets(&self) -> Result<Secrets> {
        Copies::find(self.repo()?, &[], None)?.secrets()
    }

    pub fn has_commit(&self) -> Result<bool> {
        Ok(self.repo.as_ref().map(|repo| repo.head_commit()).transpose()?.flatten().is_some())
    }

    /// Commits the folder, less secrets and dependency folders, making a repository if there is none. Says what it did.
    pub fn make_first_commit(&mut self) -> Result<String> {
        if crate::system::home().is_some_and(|home| disk::resolve(&home).starts_with(&self.root)) {
            return Err(Error::refused(
                format!("{} is not a git repository, and is too much to make one of", self.root.display()),
                "run ralph in the project's own folder",
            ));
        }
        let git = || Git::new(&self.root);
        let made = if self.repo.is_none() {
            git().args(["init", "-q"]).run().map(|_| "made a git repository and ")?
        } else {
            ""
        };
        let ignore = self.root.join(".gitignore");
        let users = disk::read(&ignore)?.unwrap_or_default();
        // The user's lines go last, so that they win.
        if !users.starts_with(paths::first_gitignore().as_bytes()) {
            disk::replace(
                &ignore,
                paths::first_gitignore() + if users.is_empty() { "" } else { "\n" } + &text::lossy(&users),
            )?;
        }
        // What has been staged so far is held to the same rules.
        git().args(["read-tree", "--empty"]).run()?;
        let mut files = git().args(["ls-files", "-z", "--others", "--exclude-standard"]).fields()?;
        let left_out: Vec<_> = files.extract_if(.., |path| path.ends_with('/') || is_unfit(&self.root, path)).collect();
        git()
            .args(["update-index", "--add", "-z", "--stdin"])
            .input(files.iter().map(|path| format!("{path}\0")).collect::<String>())
            .run()?;
        git().args(["commit", "-q", "--allow-empty", "-m", "Start the project"]).in_foreground().run()?;
        let but = if left_out.is_empty() { String::new() } else { format!(", and without {}", text::list(&left_out)) };
        *self = Self::open(&self.folder)?;
        Ok(format!("{made}committed the folder, with a .gitignore that keeps out dependencies and secrets{but}"))
    }
}

fn is_unfit(root: &Path, path: &str) -> bool {
    let text = disk::read_input(&root.join(path)).ok().flatten().unwrap_or_default();
    let change =
        ralph_core::proof::Change { path: path.to_owned(), old: None, new: Some(text::lossy(&text).into_owned()) };
    Secrets::default().fault(&change, text.len()).is_some()
}

/// The files of a folder as they are on disk.
pub struct DiskFiles<'a>(pub &'a Path);

impl stack::Files for DiskFiles<'_> {
    fn names(&self, folder: &str) -> Vec<String> {
        disk::names(&self.0.join(folder))
    }

    fn read(&self, path: &str) -> String {
        text::lossy(&disk::read_input(&self.0.join(path)).ok().flatten().unwrap_or_default()).into_owned()
    }
}
