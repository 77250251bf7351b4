//! The files that say what a gate does.

use std::collections::BTreeSet;

use super::Change;
use crate::gate::Gate;
use crate::stack::Files;
use crate::{paths, text};

/// Files that configure a runner, linter or build wherever they lie. A name that ends in `*` is a prefix.
const NAMES: &str = "Makefile makefile GNUmakefile justfile Justfile Taskfile.* Rakefile CMakeLists.txt conftest.py pytest.ini .pytest.ini pytest.toml \
    tox.ini noxfile.py setup.cfg sitecustomize.py mypy.ini .flake8 ruff.toml .ruff.toml .coveragerc jest.config.* jest.setup.* vitest.config.* vitest.workspace.* \
    vitest.setup.* vite.config.* playwright.config.* cypress.config.* karma.conf.* .mocharc* ava.config.* .eslintrc* .eslintignore eslint.config.* \
    biome.json* tsconfig* .npmrc .yarnrc* bunfig.toml deno.json* turbo.json pnpm-workspace.yaml .rspec .rubocop.yml .golangci.* clippy.toml .clippy.toml nextest.toml \
    rust-toolchain* phpunit.xml* pom.xml build.gradle* settings.gradle* gradle.properties gradlew mvnw Directory.Build.* .pre-commit-config.yaml \
    lefthook.yml .lintstagedrc* .gitattributes";
const FOLDERS: &[&str] = &[".cargo", ".husky", ".githooks", ".mvn"];
const INTERPRETERS: &str =
    "sh bash zsh dash . source python python3 node deno bun tsx ts-node ruby perl php pwsh run exec env time";
/// Scripts are followed this many calls deep.
const DEPTH: usize = 4;

/// The scripts that the gates execute, and those that these execute.
#[derive(Debug, Default)]
pub struct Definitions {
    scripts: BTreeSet<String>,
}

impl Definitions {
    /// `files` is the version before the proposal, and `folder` holds the manifests.
    pub fn of(gates: &[Gate], files: &dyn Files, folder: &str) -> Self {
        let mut scripts = BTreeSet::new();
        let mut sources: Vec<_> = gates.iter().map(|gate| (folder.to_owned(), gate.command.clone())).collect();
        let uses = |programs: &[&str]| {
            gates.iter().any(|gate| gate.command.split_whitespace().any(|word| programs.contains(&word)))
        };
        let (uses_make, uses_node) = (uses(&["make", "just"]), uses(&["npm", "pnpm", "yarn", "bun"]));
        for name in ["Makefile", "justfile"].into_iter().filter(|_| uses_make) {
            sources.push((folder.to_owned(), files.read(&format!("{folder}{name}"))));
        }
        if uses_node {
            let manifest = json(&files.read(&format!("{folder}package.json")));
            let is_run_by_gate =
                |name: &str| !["start", "dev", "serve", "watch"].iter().any(|other| name.starts_with(other));
            let commands =
                manifest["scripts"].as_object().into_iter().flatten().filter(|(name, _)| is_run_by_gate(name));
            sources.extend(commands.filter_map(|(_, command)| Some((folder.to_owned(), command.as_str()?.to_owned()))));
        }
        for _ in 0..DEPTH {
            let mut next = Vec::new();
            for (folder, source) in sources {
                for path in executed(&source).flat_map(|word| [word.clone(), format!("{folder}{word}")]) {
                    let exists = files.names(paths::folder(&path)).iter().any(|name| name == paths::name(&path));
                    if scripts.insert(path.clone()) && exists {
                        let script = files.read(&path);
                        let is_shell = path.ends_with("sh")
                            || script.lines().next().is_some_and(|line| line.starts_with("#!") && line.contains("sh"));
                        next.extend(is_shell.then(|| (paths::folder(&path).to_owned(), script)));
                    }
                }
            }
            sources = next;
        }
        Self { scripts }
    }

    pub fn is_changed_by(&self, change: &Change) -> bool {
        let name = paths::name(&change.path);
        let differs = |part: fn(&str) -> String| part(change.old()) != part(change.new_text());
        match name {
            _ if self.scripts.contains(&change.path) => true,
            "package.json" => differs(|text| {
                let manifest = json(text);
                ["scripts", "jest", "mocha", "ava", "eslintConfig", "workspaces", "lint-staged"]
                    .map(|key| manifest[key].to_string())
                    .join("\n")
            }),
            "pyproject.toml" => differs(|text| {
                toml_lines(text, |table, _| {
                    table.starts_with("[tool") && !table.starts_with("[tool.poetry") && !table.starts_with("[tool.uv")
                })
            }),
            "Cargo.toml" => differs(|text| {
                let keys = [
                    "test",
                    "doctest",
                    "autotests",
                    "harness",
                    "default-members",
                    "exclude",
                    "required-features",
                    "default",
                    "members",
                ];
                toml_lines(text, |table, key| {
                    table.contains("lints")
                        || table.starts_with("[[test")
                        || table.starts_with("[profile")
                        || keys.contains(&key)
                })
            }),
            _ => {
                NAMES
                    .split(' ')
                    .any(|known| known.strip_suffix('*').map_or(known == name, |prefix| name.starts_with(prefix)))
                    || [".mk", ".csproj", ".fsproj", ".sln", ".runsettings"].iter().any(|end| name.ends_with(end))
                    || paths::folder(&change.path).split('/').any(|folder| FOLDERS.contains(&folder))
            }
        }
    }
}

fn json(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// The lines of a TOML file whose table and key `counts` holds for. A value's further lines go with its key.
fn toml_lines(text: &str, counts: impl Fn(&str, &str) -> bool) -> String {
    let (mut table, mut key, mut kept) = ("", "", String::new());
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.split_once('=') {
            _ if line.starts_with('[') => (table, key) = (line, ""),
            Some((name, _)) if !name.starts_with(['"', '\'']) => key = name.trim(),
            _ => {}
        }
        if counts(table, key) {
            kept.extend([line, "\n"]);
        }
    }
    kept
}

/// The words of a shell text that stand where a program or its script would: not the files that `grep` or `test` read.
fn executed(source: &str) -> impl Iterator<Item = String> {
    let mut folder = String::new();
    let commands = text::lines(source).flat_map(|(_, line)| {
        line.split([';', '&', '|', '`']).flat_map(|part| part.split("$(dirname \"$0\")/").last())
    });
    commands.flat_map(|command| command.split("$(")).flat_map(move |command| {
        let is_noise = |word: &&str| {
            word.starts_with('-')
                || word.contains('=')
                || ["if", "then", "else", "do", "!", "{", "(", "", "uv", "poetry", "npx"].contains(word)
        };
        let mut words = command
            .split_whitespace()
            .map(|word| word.trim_matches(['"', '\'', '(', ')', '@']))
            .filter(|word| !is_noise(word))
            .peekable();
        if words.next_if_eq(&"cd").is_some() {
            folder = format!("{}/", words.next().unwrap_or_default().trim_start_matches("./").trim_end_matches('/'));
        }
        let word =
            words.find(|word| !INTERPRETERS.split(' ').any(|known| known == paths::name(word))).unwrap_or_default();
        // `$ROOT/scripts/x.sh` and `./scripts/x.sh` are both `scripts/x.sh`.
        let word = if word.starts_with('$') { word.split_once('/').map_or("", |(_, rest)| rest) } else { word }
            .trim_start_matches("./");
        let module = format!("{}.py", word.replace('.', "/"));
        let candidates =
            [word.to_owned(), format!("{folder}{word}")].into_iter().chain(command.contains(" -m ").then_some(module));
        candidates
            .filter(|_| !word.is_empty())
            .filter(|path| !path.starts_with('/') && !path.contains(".."))
            .collect::<Vec<_>>()
    })
}
