//! What agents, gates, hooks and set-up commands may write to. Reading and the network are free.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "other.rs")]
mod platform;

use std::env;
use std::path::{Path, PathBuf};

pub use platform::{confine, is_available};
use ralph_core::agent::Confinement;
use ralph_core::{config, guard};

use crate::disk::{self, Lock};
use crate::error::Result;
use crate::process::Env;
use crate::system;

const DEVICES: &[&str] =
    &["/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts", "/dev/shm", "/dev/dtracehelper"];

/// The user's caches hold programs that they later run unconfined, so the toolchains get others.
const CACHES: &[(&str, &str)] = &[
    ("XDG_CACHE_HOME", ""),
    ("npm_config_cache", "npm"),
    ("UV_TOOL_DIR", "uv-tools"),
    ("PNPM_HOME", "pnpm-home"),
    ("COREPACK_HOME", "corepack"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("YARN_GLOBAL_FOLDER", "yarn-global"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("POETRY_CACHE_DIR", "pypoetry"),
    ("PRE_COMMIT_HOME", "pre-commit"),
    ("GOPATH", "go"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOCACHE", "go-build"),
    ("GRADLE_USER_HOME", "gradle"),
    ("NUGET_PACKAGES", "nuget"),
    ("DOTNET_CLI_HOME", "dotnet"),
    ("BUNDLE_PATH", "bundle"),
    ("BUNDLE_USER_CACHE", "bundle-cache"),
    ("CCACHE_DIR", "ccache"),
];

/// Browsers and models that the user has downloaded stay readable where their tools look for them.
const DOWNLOADS: &[&str] = &["ms-playwright", "Cypress", "puppeteer", "selenium", "huggingface", "torch", "whisper"];

#[derive(Debug, Default)]
pub struct Sandbox {
    pub confinement: Confinement,
    /// Beside the slot and the agent's state.
    writable: Vec<PathBuf>,
    pub env: Env,
}

impl Sandbox {
    pub fn confinement(config: &config::Sandbox) -> Confinement {
        match config.enabled {
            Some(false) => Confinement::Off,
            _ if is_available() => Confinement::Sandboxed,
            _ => Confinement::Unavailable,
        }
    }

    pub fn cache() -> Result<PathBuf> {
        Ok(system::state_folder()?.join("cache"))
    }

    /// Creates the folders that it grants: one that is missing cannot be granted.
    pub fn open(config: &config::Sandbox, root: &Path, in_place: bool) -> Result<Self> {
        let confinement = Self::confinement(config);
        if confinement != Confinement::Sandboxed {
            return Ok(Self { confinement, ..Self::default() });
        }
        let cache = Self::cache()?;
        disk::make_private_folder(&cache)?;
        for name in DOWNLOADS {
            let users = expand("$XDG_CACHE_HOME")
                .or(expand("~/.cache"))
                .map(|folder| folder.join(name))
                .filter(|folder| folder.is_dir());
            users.map(|users| system::link_folder(&users, &cache.join(name)));
        }
        let mut env: Env = CACHES.iter().map(|(name, folder)| (name.into(), Some(cache.join(folder).into()))).collect();
        // A hard link would let an edit in one slot reach the others.
        env.insert("UV_LINK_MODE".into(), Some("copy".into()));
        let maven = format!(
            "{} -Dmaven.repo.local={}",
            env::var("MAVEN_OPTS").unwrap_or_default(),
            cache.join("maven").display()
        );
        env.insert("MAVEN_OPTS".into(), Some(maven.trim_start().into()));

        if cfg!(target_os = "macos") {
            env.insert("npm_config_devdir".into(), Some(cache.join("node-gyp").into()));
        }
        if env::var_os("UV_PYTHON_INSTALL_DIR").is_none()
            && !expand("~/.local/share/uv/python").is_some_and(|folder| folder.exists())
        {
            env.insert("UV_PYTHON_INSTALL_DIR".into(), Some(cache.join("uv-python").into()));
        }
        // pnpm refuses to work on packages that came from another store.
        let store = in_place.then(|| pnpm_store(root)).flatten();
        for name in ["npm_config_store_dir", "pnpm_config_store_dir"] {
            env.extend(store.as_ref().and_then(|store| store.parent()).map(|store| (name.into(), Some(store.into()))));
        }

        let chosen: Vec<_> =
            config.writable.iter().filter_map(|path| expand(path)).map(|path| root.join(path)).chain(store).collect();
        chosen.iter().filter(|path| !path.exists()).for_each(|path| _ = std::fs::create_dir_all(path));
        let temporary = [env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        let all =
            DEVICES.iter().map(PathBuf::from).chain(temporary).chain([cache]).chain(cargo_downloads()).chain(chosen);
        Ok(Self {
            confinement,
            writable: all.filter(|path| path.exists()).map(|path| disk::resolve(&path)).collect(),
            env,
        })
    }

    /// `None` if nothing is confined.
    pub fn writable(&self, slot: &Path, agent_state: &[String]) -> Option<Vec<PathBuf>> {
        let state = agent_state
            .iter()
            .filter_map(|path| expand(path))
            .filter(|path| path.exists())
            .map(|path| disk::resolve(&path));
        (self.confinement == Confinement::Sandboxed)
            .then(|| self.writable.iter().cloned().chain([slot.to_owned()]).chain(state).collect())
    }

    /// The writable folder that holds `path`, which the sandbox therefore cannot protect.
    pub fn exposes(&self, path: &Path) -> Option<&PathBuf> {
        self.writable.iter().find(|folder| path.starts_with(folder))
    }
}

/// Creates the folders in which an agent keeps its state.
pub fn make_state(agent_state: &[String]) {
    agent_state
        .iter()
        .filter(|path| path.ends_with('/'))
        .filter_map(|path| expand(path))
        .for_each(|folder| _ = std::fs::create_dir_all(folder));
}

/// What to tell the user, if `output` looks as if the sandbox refused a write.
pub fn refusal(output: &str, writable: &[PathBuf]) -> Option<String> {
    let path = guard::refused_writes(output)
        .find(|path| !writable.iter().any(|folder| disk::resolve(Path::new(path)).starts_with(folder)))?;
    Some(format!(
        "the sandbox may have refused a write to {path}; to allow it, add it to `sandbox.writable` in {}",
        config::PATH
    ))
}

fn pnpm_store(root: &Path) -> Option<PathBuf> {
    let record = std::fs::read_to_string(root.join("node_modules/.modules.yaml")).ok()?;
    let (_, store) =
        record.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.contains("storeDir"))?;
    // An agent may have written that file.
    Some(PathBuf::from(store.trim_matches([' ', '"', ',']))).filter(|store| {
        store.join("files").is_dir()
            && disk::resolve(store).parent().is_some_and(|above| above.to_string_lossy().ends_with("store"))
    })
}

/// Cargo's downloads and their locks, but not its programs, config or credentials.
fn cargo_downloads() -> Vec<PathBuf> {
    let Some(home) = expand("$CARGO_HOME").or(expand("~/.cargo")).filter(|home| home.is_dir()) else {
        return Vec::new();
    };
    let (folders, locks) = (
        ["registry", "git"].map(|name| home.join(name)),
        [".package-cache", ".package-cache-mutate"].map(|name| home.join(name)),
    );
    folders.iter().for_each(|folder| _ = std::fs::create_dir(folder));
    locks.iter().for_each(|lock| _ = Lock::open(lock));
    [folders, locks].concat()
}

/// Fills in `~` or a leading `$NAME`. `None` if that is not set.
fn expand(path: &str) -> Option<PathBuf> {
    let (first, rest) = path.split_once('/').unwrap_or((path, ""));
    match first.strip_prefix('$') {
        Some(name) => Some(PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?).join(rest)),
        None if first == "~" => Some(system::home()?.join(rest)),
        None => Some(path.into()),
    }
}
