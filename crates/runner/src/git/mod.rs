//! Every git command that ralph runs for itself is built here.

mod objects;
mod repo;

use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

pub use objects::{Delta, Objects, TreeEntry};
use ralph_core::run::Oid;
pub use repo::Repo;

use crate::disk::Lock;
use crate::error::{At, Error, Result};
use crate::process::Process;
use crate::system;

/// Variables with which a parent, such as a hook, would point git at another repository.
pub const INHERITED: &[&str] = &[
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_GRAFT_FILE",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_QUARANTINE_PATH",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_EXTERNAL_DIFF",
];

/// Who commits in the checkout while it is a slot. By it the reflog tells an agent's moves from the user's.
pub const SLOT_IDENTITY: (&str, &str) = ("GIT_COMMITTER_EMAIL", "slot@ralph.invalid");

/// Nothing that git starts on its own may outlive or surprise a run. The user's hooks are run by ralph, as gates.
const QUIET: &[&str] = &[
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "submodule.recurse=false",
];

static BINARY: LazyLock<PathBuf> = LazyLock::new(|| which::which("git").unwrap_or_else(|_| "git".into()));

pub fn binary() -> String {
    BINARY.to_string_lossy().into_owned()
}

pub fn require_version() -> Result<String> {
    let missing = |_| Error::refused("git is not installed", "install git 2.38 or later, and put it on PATH");
    let version = Git::new(Path::new(".")).arg("version").text().map_err(missing)?;
    let version = version.trim_start_matches("git version ");
    let numbers: Vec<u32> = version.split(['.', ' ']).map_while(|number| number.parse().ok()).collect();
    if numbers[..] < [2, 38][..] {
        return Err(Error::refused(format!("git {version} is too old"), "install git 2.38 or later"));
    }
    Ok(version.to_owned())
}

/// Fails unless git knows whose commits these are.
pub fn require_identity(folder: &Path) -> Result<()> {
    for who in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
        if !Git::new(folder).args(["var", who]).succeeds()? {
            return Err(Error::refused(
                "git does not know who you are, so it cannot commit",
                "run `git config --global user.name NAME` and `git config --global user.email ADDRESS`",
            ));
        }
    }
    Ok(())
}

#[must_use]
pub struct Git {
    command: Command,
    /// The subcommand and its arguments, for messages.
    words: Vec<String>,
    input: Option<Vec<u8>>,
    shielded: bool,
}

impl Git {
    pub fn new(folder: &Path) -> Self {
        Self::as_configured(folder).settings(QUIET)
    }

    /// For questions about the user's own settings.
    pub fn as_configured(folder: &Path) -> Self {
        #[allow(clippy::disallowed_methods)]
        let mut command = Command::new(&*BINARY);
        command.current_dir(folder).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        INHERITED.iter().for_each(|name| _ = command.env_remove(name));
        command.env("GIT_OPTIONAL_LOCKS", "0").env("LC_ALL", "C");
        Self { command, words: Vec::new(), input: None, shielded: true }
    }

    pub fn settings(mut self, settings: &[&str]) -> Self {
        self.command.args(settings.iter().flat_map(|setting| ["-c", setting]));
        self
    }

    pub fn arg(mut self, argument: impl AsRef<OsStr>) -> Self {
        self.words.push(argument.as_ref().to_string_lossy().into_owned());
        self.command.arg(argument);
        self
    }

    pub fn args(self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        arguments.into_iter().fold(self, Self::arg)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn as_slot(self) -> Self {
        self.env(SLOT_IDENTITY.0, SLOT_IDENTITY.1)
    }

    pub fn input(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.command.stdin(Stdio::piped());
        Self { input: Some(bytes.into()), ..self }
    }

    /// Makes the command hold `lock` until it is done, even if ralph is killed first, so that the next run waits for it.
    /// As its stdin, the lock does not pass on to a daemon that git starts.
    pub fn holding(mut self, lock: Option<&Lock>) -> Self {
        if let Some(file) = lock.and_then(|lock| lock.share().ok()) {
            self.command.stdin(file);
        }
        self
    }

    /// Leaves it the terminal, to ask for a passphrase.
    pub fn in_foreground(self) -> Self {
        Self { shielded: false, ..self }
    }

    /// For a command that starts programs of the user's, which may hang.
    pub fn kept(self, timeout: Option<Duration>) -> Process {
        let line = [self.command.get_program()]
            .into_iter()
            .chain(self.command.get_args())
            .map(|word| word.to_string_lossy().into_owned());
        let env = self.command.get_envs().map(|(name, value)| (name.to_owned(), value.map(Into::into))).collect();
        Process {
            env,
            ..Process::new(line.collect(), self.command.get_current_dir().unwrap_or(Path::new(".")), timeout)
        }
    }

    fn spawn(&mut self) -> Result<Child> {
        if self.shielded {
            system::shield(&mut self.command);
        }
        self.command.spawn().at(&*BINARY)
    }

    /// Whatever its exit status.
    pub fn output(&mut self) -> Result<Output> {
        let mut child = self.spawn()?;
        let feed = child.stdin.take().zip(self.input.take());
        std::thread::scope(|scope| {
            if let Some((mut stdin, input)) = feed {
                scope.spawn(move || stdin.write_all(&input));
            }
            child.wait_with_output().at(&*BINARY)
        })
    }

    fn failure(&self, stderr: &[u8]) -> Error {
        let command = ralph_core::text::head(&self.words.join(" "), 120).into_owned();
        Error::Git { command, stderr: String::from_utf8_lossy(stderr).trim().to_owned() }
    }

    pub fn run(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output.stderr)) }
    }

    pub fn succeeds(mut self) -> Result<bool> {
        Ok(self.output()?.status.success())
    }

    pub fn text(self) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.run()?).trim_end_matches(['\n', '\r']).to_owned())
    }

    pub fn oid(self) -> Result<Oid> {
        self.text().map(Oid)
    }

    /// The fields of `-z` output.
    pub fn fields(self) -> Result<Vec<String>> {
        Ok(fields(&self.run()?).map(|field| String::from_utf8_lossy(field).into_owned()).collect())
    }
}

pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}
