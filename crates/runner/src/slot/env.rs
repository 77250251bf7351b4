//! The environment of what runs in a slot. No variable may lead to the checkout's code or to another slot's.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ralph_core::stack::{Stack, USERS_PYTHON};

use super::Slot;
use crate::process::{Cancel, Env, Process};
use crate::{disk, git, system};

/// What an agent that started ralph tells its own commands. The agents that ralph starts are no part of its session.
const SESSION: &[&str] = &[
    "CLAUDECODE",
    "CLAUDE_PID",
    "CLAUDE_EFFORT",
    "AI_AGENT",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_PROJECT_DIR",
    "CODEX_THREAD_ID",
    "CODEX_SESSION_ID",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_CI",
    "GEMINI_CLI",
    "OPENCODE",
    "RALPH_ROLE",
    "RALPH_TASK_ID",
    "RALPH_ATTEMPT",
];
const BIN: &str = if cfg!(windows) { "Scripts" } else { "bin" };

#[derive(Debug)]
pub struct Environment {
    checkout: PathBuf,
    /// The user's virtual environment.
    venv: Option<PathBuf>,
    /// The folders of the checkout that the user's Python imports from, through editable installs.
    editable: Vec<PathBuf>,
}

impl Environment {
    pub fn new(repo: &git::Repo, manifest_folder: &str) -> Self {
        let own = repo.root.join(manifest_folder).join(".venv");
        let on_path = || {
            env::split_paths(&env::var_os("PATH")?)
                .filter_map(|folder| Some(folder.parent()?.to_owned()))
                .find(|venv| venv.starts_with(&repo.root) && venv.join("pyvenv.cfg").exists())
        };
        let venv = env::var_os("VIRTUAL_ENV")
            .map(PathBuf::from)
            .or_else(on_path)
            .or(own.is_dir().then_some(own))
            .or(env::var_os("CONDA_PREFIX").map(PathBuf::from));
        Self { checkout: repo.root.clone(), editable: editable_installs(repo, venv.as_deref()), venv }
    }

    pub fn of(&self, slot: &Slot, stack: &Stack) -> Env {
        let mut changes: Env = git::INHERITED.iter().chain(SESSION).map(|name| (name.into(), None)).collect();
        self.isolate(slot.path(), stack, &mut changes);
        changes.extend(slot.is_checkout().then(|| (git::SLOT_IDENTITY.0.into(), Some(git::SLOT_IDENTITY.1.into()))));
        // An edit of the same size within a second would run a stale `.pyc`.
        let fixed = [
            ("PYTHONDONTWRITEBYTECODE", "1".into()),
            ("RALPH_SLOT", slot.number.to_string().into()),
            ("PWD", OsString::from(slot.path())),
        ];
        changes.extend(fixed.map(|(name, value)| (name.into(), Some(value))));
        changes
    }

    /// The checkout has remotes, which a slot has not, and its config is the user's.
    pub fn forbid_push(repo: &git::Repo, changes: &mut Env) {
        let explicit = repo
            .config()
            .iter()
            .filter(|(key, _)| key.ends_with(".pushurl"))
            .map(|(_, url)| ("insteadOf", url.as_str()));
        let mut count = env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0usize);
        let mut set = |name: String, value: String| changes.insert(name.into(), Some(value.into()));
        for (key, url) in explicit.chain([("pushInsteadOf", "")]) {
            set(format!("GIT_CONFIG_KEY_{count}"), format!("url.{}.{key}", super::NO_PUSH));
            set(format!("GIT_CONFIG_VALUE_{count}"), url.to_owned());
            count += 1;
        }
        set("GIT_CONFIG_COUNT".to_owned(), count.to_string());
    }

    fn isolate(&self, slot: &Path, stack: &Stack, changes: &mut Env) {
        let project = slot.join(&stack.folder);
        let (users_venv, drop_venv) = (self.venv.as_ref(), self.venv.is_some() && stack.is_python);
        let holds_home = system::home().is_some_and(|home| disk::resolve(&home).starts_with(&self.checkout));
        let into_slot = |path: PathBuf| {
            let is_kept = holds_home || !path.is_absolute() || users_venv.is_some_and(|venv| path.starts_with(venv));
            let resolved = if is_kept { return path } else { disk::resolve(&path) };
            resolved.strip_prefix(&self.checkout).map_or(path, |inside| slot.join(inside))
        };
        for (name, value) in env::vars_os() {
            let parts: Vec<_> = env::split_paths(&value).collect();
            let moved: Vec<_> = parts.iter().cloned().map(into_slot).collect();
            if moved != parts && !changes.contains_key(&name) {
                changes.insert(name, env::join_paths(moved).ok());
            }
        }
        // Conda's folder holds more than Python, so it stays, behind the slot's own environment.
        let is_dropped = |folder: &PathBuf| {
            drop_venv && users_venv.is_some_and(|venv| *folder == venv.join(BIN) && venv.join("pyvenv.cfg").exists())
        };
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = [project.join(".venv").join(BIN)]
            .into_iter()
            .chain(env::split_paths(&inherited).filter(|folder| !is_dropped(folder)).map(into_slot));
        let python = users_venv.map(|venv| venv.join(BIN).join("python")).filter(|python| python.exists());
        let workspace = project
            .ancestors()
            .take_while(|folder| folder.starts_with(slot))
            .find(|folder| folder.join("Cargo.lock").exists());
        let target = workspace.unwrap_or(&project).join("target");
        // These come before an editable install, which would lead to the checkout.
        let imports = self
            .editable
            .iter()
            .cloned()
            .chain(env::var_os("PYTHONPATH").iter().flat_map(env::split_paths).collect::<Vec<_>>())
            .map(into_slot);
        let mut set = |name: &str, value: Option<OsString>| changes.insert(name.into(), value);
        set("PATH", env::join_paths(path).ok().or(Some(inherited.clone())));
        set(USERS_PYTHON, python.map(Into::into));
        set("POETRY_VIRTUALENVS_IN_PROJECT", Some("true".into()));
        set("UV_PROJECT_ENVIRONMENT", None);
        set("CARGO_TARGET_DIR", Some(target.clone().into()));
        set("CARGO_BUILD_BUILD_DIR", Some(target.into()));
        set("CARGO_BUILD_TARGET_DIR", None);
        if !self.editable.is_empty() {
            set("PYTHONPATH", env::join_paths(imports).ok());
        }
        if stack.toolchains.iter().any(|toolchain| toolchain.contains("pnpm")) {
            // A hard link would let an edit in one slot reach the others.
            set("npm_config_package_import_method", Some("clone-or-copy".into()));
            set("pnpm_config_package_import_method", Some("clone-or-copy".into()));
        }
        if drop_venv {
            set("VIRTUAL_ENV", None);
            set("CONDA_PREFIX", None);
        }
    }
}

fn editable_installs(repo: &git::Repo, venv: Option<&Path>) -> Vec<PathBuf> {
    let pythons: Vec<_> = venv
        .map(|venv| venv.join(BIN).join("python"))
        .into_iter()
        .chain(["python3".into()])
        .filter_map(|python| which::which(python).ok())
        .collect();
    let has_python =
        || repo.git().args(["ls-files", "*pyproject.toml", "*setup.py"]).run().is_ok_and(|found| !found.is_empty());
    if pythons.is_empty() || !has_python() {
        return Vec::new();
    }
    let script = "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep=chr(10))";
    let ask = |python: &PathBuf| {
        Process::new(
            vec![python.display().to_string(), "-I".into(), "-c".into(), script.into()],
            &repo.root,
            Some(Duration::from_secs(20)),
        )
        .output(&Cancel::default())
        .ok()
    };
    let (mut found, root) = (Vec::new(), repo.root.to_string_lossy());
    for packages in
        pythons.iter().filter_map(ask).collect::<Vec<_>>().iter().flat_map(|sites| sites.lines()).map(Path::new)
    {
        for name in disk::names(packages)
            .into_iter()
            .filter(|name| name.ends_with(".pth") || name.starts_with("__editable__") && name.ends_with(".py"))
        {
            let text = std::fs::read_to_string(packages.join(&name)).unwrap_or_default();
            // A `.pth` file names folders to import from; setuptools' finder names the packages themselves.
            let named = text
                .lines()
                .filter(|line| name.ends_with(".pth") || line.starts_with("MAPPING"))
                .flat_map(|line| line.split('\''));
            let paths = named.filter(|path| path.starts_with(&*root)).map(Path::new);
            found.extend(
                paths
                    .filter_map(|path| if name.ends_with(".pth") { Some(path) } else { path.parent() })
                    .map(Path::to_owned),
            );
        }
    }
    found.sort();
    found.dedup();
    found
}
